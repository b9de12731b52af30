#pragma once

/* From now on, this process gives that status in place of 0, and so does any program that it becomes. */
void abrupt_exit_fail_with(int status);
/* The status to exit with, when the program asks for this one. */
int abrupt_exit_status(int status);
