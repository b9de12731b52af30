#pragma once

/* From now on, this process's _exit(0) gives that status instead. */
void abrupt_exit_fail_with(int status);
