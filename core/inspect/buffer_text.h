/* The inspector's records in words. */
#pragma once

#include "core/base/text.h"
#include "core/inspect/ledger.h"

/* Adds "2 NaN, the first at element 64 [1, 0]". */
void text_add_onset(struct text *out, const struct buffer_record *record, enum trouble trouble);
/* Each adds its type and latest statistics, printable and on one line; the second after its label. */
void text_add_buffer_contents(struct text *out, const struct buffer_record *record);
void text_add_buffer_record(struct text *out, const struct buffer_record *record);
/* Adds whole lines: at most `limit` problems, earliest first, and as many other buffers. Nothing if the
 * ledger is empty. */
void render_ledger(struct text *out, const struct ledger *ledger, size_t limit);
