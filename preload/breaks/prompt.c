#include "preload/breaks/prompt.h"

#include "core/report/quiet_write.h"
#include "core/session/printable.h"
#include "core/session/word_list.h"
#include "preload/breaks/points.h"
#include "preload/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

static bool list_points(char *arguments, struct text *out, struct diag *diag)
{
    if (*arguments)
        return diag_fail(diag, "it takes nothing");
    HOLD(state_lock);
    for (const struct point *point = points; point; point = point->next) {
        text_format(out, "%s %u, %s, hits: %" PRIu64 ": ", point_noun(point), point->id,
                    point->is_enabled ? "enabled" : "disabled", point->hits);
        text_add_printable(out, point->text);
        text_add(out, "\n");
    }
    return true;
}

static bool add_point(spec_parser *parse, const char *text, struct text *out, struct diag *diag)
{
    HOLD(state_lock);
    const struct point *point = points_add(parse, text, diag);
    if (point)
        text_format(out, "added %s %u\n", point_noun(point), point->id);
    return point;
}

static bool add_breakpoint(char *arguments, struct text *out, struct diag *diag)
{
    return add_point(breakpoint_parse, arguments, out, diag);
}

static bool add_watchpoint(char *arguments, struct text *out, struct diag *diag)
{
    return add_point(watchpoint_parse, arguments, out, diag);
}

static bool switch_point(const char *arguments, bool is_enabled, struct text *out, struct diag *diag)
{
    uint64_t id;
    HOLD(state_lock);
    struct point *point = word_number(word_of(arguments), &id) ? point_with_id(id) : NULL;
    if (!point || !point->spec)
        return diag_fail(diag, "that is the id of no point; `points` lists them");
    point_set_enabled(point, is_enabled);
    text_format(out, "%s %s %u\n", is_enabled ? "enabled" : "disabled", point_noun(point), point->id);
    return true;
}

static bool enable(char *arguments, struct text *out, struct diag *diag)
{
    return switch_point(arguments, true, out, diag);
}

static bool disable(char *arguments, struct text *out, struct diag *diag)
{
    return switch_point(arguments, false, out, diag);
}

enum { COMMAND_CONTINUE, COMMAND_QUIT, COMMAND_HIT, COMMAND_STACK, COMMAND_HELP };

static const struct command {
    const char *name, *other_name, *arguments, *help;
    prompt_command *run;
} commands[] = {
    [COMMAND_CONTINUE] = {"continue", "c", "", "go on", NULL},
    [COMMAND_QUIT] = {"quit", "q", "", "end the process, with status 1", NULL},
    [COMMAND_HIT] = {"hit", "show", "", "show the hit again", NULL},
    [COMMAND_STACK] = {"stack", "bt", "", "show the host's stack at the launch", NULL},
    [COMMAND_HELP] = {"help", "?", "", "show this", NULL},
    {"allocations", "list", "", "list the live allocations", prompt_list_allocations},
    {"print", "p", "#N [TYPE] [FIRST [COUNT]]", "show elements; a TYPE is f32, i32, u8 or the like",
     prompt_print},
    {"summary", "stats", "#N [TYPE]", "show a buffer's statistics", prompt_summarise},
    {"save", "dump", "#N [TYPE] PATH", "save a buffer as a .npy file", prompt_save},
    {"points", "info", "", "list the breakpoints and watchpoints", list_points},
    {"break", "b", "PLACE [if CONDITION]", "add a breakpoint", add_breakpoint},
    {"watch", "w", "RANGE [if CONDITION]", "add a watchpoint", add_watchpoint},
    {"enable", "e", "ID", "turn a point on", enable},
    {"disable", "d", "ID", "turn a point off", disable},
};

/* Gives the command's place in the table, or -1. */
static int answer(char *line, const struct halt *halt, struct text *out)
{
    struct word whole = word_trimmed(word_of(line)), name = {whole.start, strcspn(whole.start, " \t\r\n")};
    line[whole.start - line + whole.length] = '\0';
    char *arguments = line + (word_trimmed(word_of(name.start + name.length)).start - line);
    int found = COUNT_OF(commands);
    while (--found >= 0 && !word_is(name, commands[found].name) && !word_is(name, commands[found].other_name))
        continue;
    struct diag diag;
    if (found < 0 && name.length)
        text_add(out, "no such command; `help` lists them\n");
    if (found == COMMAND_HIT || found == COMMAND_STACK)
        text_add(out, text_string(found == COMMAND_HIT ? &halt->hits : &halt->host_stack));
    for (size_t i = 0; found == COMMAND_HELP && i < COUNT_OF(commands); i++)
        text_format(out, "%-11s %-26s %s\n", commands[i].name, commands[i].arguments, commands[i].help);
    if (found >= 0 && commands[found].run && !commands[found].run(arguments, out, &diag)) {
        text_format(out, "%s: ", commands[found].name);
        text_add_printable(out, diag.message);
        text_add(out, "\n");
    }
    return found;
}

/* A byte at a time, so that nothing that is meant for the program is taken. False at the end of input. */
static bool read_line(int terminal, struct text *line)
{
    for (char byte = 0; byte != '\n';) {
        poll(&(struct pollfd){terminal, POLLIN, 0}, 1, -1);
        ssize_t count = read(terminal, &byte, 1);
        if (count == 1)
            text_append(line, &byte, 1);
        else if (!count || (errno != EINTR && errno != EAGAIN))
            return false;
    }
    return !line->failed;
}

/* It is opened anew, since the program's own descriptor may go only one way. */
static int open_terminal(void)
{
    char path[256];
    int own = isatty(STDIN_FILENO) ? STDIN_FILENO : STDERR_FILENO;
    if (!isatty(own))
        return -1;
    int terminal = ttyname_r(own, path, sizeof path) ? -1 : open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return terminal >= 0 ? terminal : fcntl(own, F_DUPFD_CLOEXEC, 0);
}

enum prompt_result prompt_run(const struct halt *halt)
{
    int terminal = open_terminal(), command = -1;
    if (terminal < 0)
        return PROMPT_NO_TERMINAL;
    AUTO_TEXT struct text out = {0};
    if (!halt->is_shown || !isatty(STDERR_FILENO))
        text_add(&out, text_string(&halt->hits));
    text_add(&out, "gpudbg: paused; `help` lists the commands\n");
    while (command != COMMAND_CONTINUE && command != COMMAND_QUIT) {
        AUTO_TEXT struct text line = {0};
        text_add(&out, "(gpudbg) ");
        quiet_write(terminal, text_string(&out), out.length);
        text_release(&out);
        command = read_line(terminal, &line) ? answer(line.data, halt, &out) : COMMAND_CONTINUE;
    }
    close(terminal);
    return command == COMMAND_QUIT ? PROMPT_QUIT : PROMPT_CONTINUE;
}
