/* Keeps this process's trace, and logs and shows it. All of this needs the state lock, unless it says
 * otherwise, and none of it needs the session to have started. */
#pragma once

#include "core/base/text.h"
#include "preload/trace/timers.h"
#include "preload/trace/touches.h"

/* These two need no lock. The second overrides GPUDBG_TRACE. */
bool journal_is_on(void);
void journal_set_on(bool is_on);

/* Adds an operation to the current part. Gives its id, or 0 when memory runs out. */
uint64_t journal_add(struct operation operation, const char *name, const struct touches *touches,
                     const struct kernel *kernel);
/* Gives an awaited operation the timer's time. Takes the lock itself. */
void journal_await(uint64_t id, struct timer *timer);

const struct trace *journal_trace(void);
/* These two give false when memory runs out. A NULL `label` ends the part. */
bool journal_begin_part(const char *label);
bool journal_set_metadata(const char *key, const char *value);
/* The log keeps what it has been given. */
void journal_clear(void);
void journal_render(struct text *out, size_t limit);

/* Logs what is ready. It makes no CUDA call. */
void journal_flush(void);
/* Logs the rest, and shows the summary. */
void journal_end(void);
