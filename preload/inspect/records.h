/* Keeps the ledger of buffers, and logs and shows it. All of this needs the state lock. */
#pragma once

#include "core/inspect/ledger.h"
#include "core/memory/allocation.h"
#include "preload/host_stack.h"

/* Lists a record that is new or has changed, if there is room. The log gets the first changes, then ever
 * fewer, but always one that `is_urgent`. */
void records_note(struct buffer_record *record, bool is_singled_out, bool is_urgent);
/* Gives it a scan's outcome, which is for records_note() to pass on. */
void records_set_statistics(struct buffer_record *record, const struct layout *layout,
                            const struct statistics *statistics, uint64_t launch);
/* After a scan that the program asked for: what it holds makes it a problem, unless it is one already. Gives
 * whether it did. `buffer` may be NULL. */
bool records_judge_contents(struct buffer_record *record, const struct allocation *buffer,
                            const struct host_stack *stack);
/* The first buffer to go bad in each way is a finding, and later ones add to its count. */
void records_raise_alarm(const struct buffer_record *record, enum trouble trouble,
                         const struct allocation *buffer, const struct host_stack *stack);
void records_count_missed_scan(void);

/* A scan of a host array, which is known by its address and name. It may come before the session. */
void records_note_array(uint64_t base, const char *name, const struct layout *layout,
                        const struct statistics *statistics, const struct host_stack *stack);

/* Forgets all statistics and problems, once the log has them. */
void records_clear(void);
/* Adds whole lines. */
void records_render(struct text *out);

/* Completes the log, and shows the list. */
void records_end(void);
