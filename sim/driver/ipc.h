/* Sharing memory and events between processes. What is shared lives in a file in memory, which another
 * process of the same user opens through /proc. */
#pragma once

#include "sim/driver/event.h"

/* The first three also take an event that is not shared. */
CUresult ipc_note_record(CUevent event, CUstream stream);
CUresult ipc_hold_stream(CUevent event, CUstream stream);
bool ipc_is_pending(CUevent event);
/* Releases the lock meanwhile. */
void ipc_wait(CUevent event);
