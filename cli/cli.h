/* What the subcommands share. */
#pragma once

#include "core/base/text.h"
#include "core/session/options.h"

enum { EXIT_CLEAN = 0, EXIT_FOUND_ERRORS = 1, EXIT_TROUBLE = 2 };

/* Each gets the arguments after its own name, which end with NULL, and returns the exit status. */
int command_run(char **arguments);
int command_report(char **arguments);
/* The second is the first's other half, which runs under the preload. */
int command_replay(char **arguments);
int command_replay_here(char **arguments);
#define REPLAY_HERE "replay-in-this-process"
int command_ptx(char **arguments);
int command_doctor(char **arguments);
int command_complete(char **arguments);

extern const char usage_text[];
int print_help(void);

/* One line on stderr, made printable. Returns false. */
bool complain(const char *format, ...) PRINTF_LIKE(1, 2);
/* Returns false, having complained, unless all of it reached stdout. */
bool print_text(const struct text *text);

bool is_help_flag(const char *argument);
/* Whether any argument before `--` is a help flag. */
bool asks_for_help(char **arguments);
/* The length of "--name" in "--name" or "--name=value". */
size_t flag_length(const char *argument);
/* The value of the flag at `**cursor`: after its '=', or else the next argument, to which the cursor then
 * moves. NULL, having complained, if there is none. */
const char *flag_value(char ***cursor);

/* Each of these complains before it returns false. Release `options` either way. */
bool load_options(struct options *options);
/* Sets the option whose flag is at `**cursor`, which moves as for flag_value(). */
bool take_option(char ***cursor, struct options *options);
