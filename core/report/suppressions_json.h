/* Rules and their counts as JSON, in the log and the JSON report. */
#pragma once

#include "core/report/decode.h"
#include "core/report/encode.h"
#include "core/session/suppressions.h"

void encode_suppressions(struct encoder *object, const struct suppressions *suppressions);
/* The rules have their text and no fields, so they are not for matching. */
struct suppressions decode_suppressions(struct decoder *decoder, const json_t *object);
