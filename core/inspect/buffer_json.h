/* The inspector's records as JSON, in the log and the JSON report. docs/inspecting.md describes them. */
#pragma once

#include "core/inspect/ledger.h"
#include "core/report/decode.h"
#include "core/report/encode.h"

#define NOT_FINITE_KEYS                \
    {                                  \
        "nan", "plus_inf", "minus_inf" \
    }

/* Each adds its members to `object`. */
void encode_buffer_record(struct encoder *object, const struct buffer_record *record);
void encode_inspection_gaps(struct encoder *object, const struct inspection_gaps *gaps);

/* Puts it in the ledger. */
void decode_buffer_record(struct decoder *decoder, const json_t *object, struct ledger *ledger);
struct inspection_gaps decode_inspection_gaps(struct decoder *decoder, const json_t *object);
