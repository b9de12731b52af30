/* Runs a program as a child, in such a way that whoever started this process cannot tell the two apart. */
#pragma once

#define SIGNAL_WITNESS "signal-witness"

/* Runs `start` in a child, which exits with its result if it returns. Until the child ends, signals are
 * passed on to it, this process stops when it stops, and it dies if this process is killed. Closes every
 * descriptor but stderr and `kept`. Gives the status as waitpid() does, or -1, having complained. */
int supervise(int (*start)(char **command), char **command, int kept);
/* Ends this process by that signal, with no core dump of its own. Returns what a shell would say, if it
 * lives. */
int supervisor_die_by(int signal_number);
/* The hidden command that supervise() runs beside the program. */
int command_signal_witness(char **arguments);
