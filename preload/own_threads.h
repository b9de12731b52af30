/* gpudbg's background threads. They take none of the program's signals, and do not keep its process alive. */
#pragma once

#include "core/base/util.h"

/* The thread must last as long as the process. */
bool own_threads_start(void *(*run)(void *));
/* One of them calls this often, with no lock held. It ends the process if the program's last thread has gone.
 */
void own_threads_watch_program(void);
