/* GPUDBG_RECORD: decides which launches to save, waits for them, and writes their files. */
#pragma once

#include "preload/record/snapshot.h"

struct take;

/* Whether any launch of that number would have to be looked at. */
bool recorder_wants(uint64_t number);
/* Just before a launch is sent. NULL unless it may be saved. */
struct take *recorder_begin(const struct subject *subject);
/* Just after, with what that gave. */
void recorder_end(struct take *take, bool was_sent);
/* Says that a launch that is wanted cannot be recorded. */
void recorder_refuse(const struct kernel *kernel, uint64_t number, const char *why);

/* These need the state lock. The first comes before GPUDBG_ON_ERROR ends or stops the process. */
void recorder_note_error(void);
void recorder_end_process(void);
/* Warns if the kernel may use what is not recorded. */
void recorder_tell_omission(const struct recorded_launch *launch);
