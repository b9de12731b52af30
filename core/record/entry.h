/* How `gpudbg replay` hands a recording to the preload of the same release. It is no public interface. */
#pragma once

#include "core/record/recording.h"

#define REPLAY_ENTRY gpudbg_private_replay
#define REPLAY_ENTRY_NAME "gpudbg_private_replay"

/* After the first, findings decide the exit status, as they do a program's. */
enum replay_verdict { REPLAY_DONE, REPLAY_DIFFERS, REPLAY_FAILED };

/* Takes over the recording. `diag` says why it failed. */
typedef enum replay_verdict replay_entry(const struct recording *recording, struct diag *diag);
