#include "core/session/suppressions.h"

#include "core/report/frames.h"
#include "core/report/text_lines.h"
#include "core/session/names.h"
#include "core/session/printable.h"
#include "core/session/selection.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

/* ---- Matching ---- */

/* Text that was pasted from a report may have brackets, which mean something else in a glob. */
static bool text_matches(const char *glob, const char *text)
{
    return same_text(glob, text) || fnmatch(glob, text, 0) == 0;
}

/* The glob is for the end of the path, so that a rule holds in every checkout. */
static bool file_matches(const char *glob, const char *path)
{
    glob += starts_with(glob, "./") ? 2 : 0;
    while (!text_matches(glob, path)) {
        if (!(path = strchr(path, '/')))
            return false;
        path++;
    }
    return true;
}

/* The rule's name may be mangled, or may only look so. */
static bool name_matches(const char *glob, const char *name)
{
    if (!name || name_glob_matches(glob, name))
        return name;
    AUTO_FREE char *demangled = *glob == '_' ? demangle(glob) : NULL;
    return demangled && name_glob_matches(demangled, name);
}

static bool frame_matches(char *const *fields, const struct frame *frame)
{
    const char *file = fields[RULE_FILE], *function = fields[RULE_FUNCTION];
    return launch_list_selects(fields[RULE_LINE], frame->line) &&
           (!file || (frame->file && file_matches(file, frame->file)) ||
            (frame->object && !fields[RULE_LINE] && file_matches(file, frame->object))) &&
           (!function || name_matches(function, frame->function));
}

static bool stack_matches(char *const *fields, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (frame_matches(fields, &stack->frames[i]))
            return true;
    return false;
}

static bool has_frame(char *const *fields, const struct finding *finding)
{
    return stack_matches(fields, finding_where(finding)) ||
           (is_device_stack(finding, &finding->other_stack) && stack_matches(fields, &finding->other_stack));
}

static bool has_places(const char *list, const struct finding *finding)
{
    struct word word;
    for (uint64_t number; place_list_next(&list, &word, &number);) {
        AUTO_FREE char *file = strndup(word.start, word.length), *line = text_new("%" PRIu64, number);
        if (!file || !line ||
            !has_frame((char *[RULE_FIELDS]){[RULE_FILE] = file, [RULE_LINE] = line}, finding))
            return false;
    }
    return true;
}

static bool has_argument(const struct finding *finding)
{
    return finding->has_buffer && finding->buffer.argument >= 0;
}

static bool rule_matches(char *const *fields, const struct finding *finding)
{
    const char *kernel = fields[RULE_KERNEL], *message = fields[RULE_MESSAGE],
               *argument = fields[RULE_ARGUMENT];
    if (!kind_list_selects(fields[RULE_KIND], finding_kind_spelling(finding)) ||
        (kernel && !name_matches(kernel, finding->kernel)) ||
        (message && !(finding->message && text_matches(message, finding->message))) ||
        (argument && !(has_argument(finding) && strtoll(argument, NULL, 10) == finding->buffer.argument)) ||
        (fields[RULE_ALSO] && !has_places(fields[RULE_ALSO], finding)))
        return false;
    return (!fields[RULE_FILE] && !fields[RULE_FUNCTION]) || has_frame(fields, finding);
}

bool suppressions_take(struct suppressions *suppressions, const struct finding *finding)
{
    for (size_t i = 0; i < suppressions->count && finding->kind != FINDING_PRINTF; i++) {
        if (rule_matches(suppressions->rules[i].fields, finding)) {
            suppressions->rules[i].findings++;
            return true;
        }
    }
    return false;
}

/* ---- Writing ---- */

static void add_field(struct text *out, const char *name, struct word value)
{
    AUTO_TEXT struct text escaped = {0}, printable = {0};
    for (size_t i = 0; i < value.length; i++)
        text_format(&escaped, "%s%c", strchr("\\\"", value.start[i]) ? "\\" : "", value.start[i]);
    text_add_printable(&printable, text_string(&escaped));
    /* The last starts a typographic quote, which the reader refuses outside plain ones. */
    const char *quote = strpbrk(text_string(&printable), " \\'#\xE2") ? "\"" : "";
    text_format(out, " %s=%s%s%s", name, quote, text_string(&printable), quote);
    out->failed |= escaped.failed || printable.failed;
}

/* Without template arguments and parameters, which change more often than the bug does. */
static void add_name_field(struct text *out, const char *name, const char *demangled)
{
    struct word qualified = name_parts(demangled).qualified;
    if (*demangled)
        add_field(out, name, qualified.length ? qualified : word_of(demangled));
}

/* Its numbers differ from run to run. */
static void add_message_field(struct text *out, const char *message)
{
    AUTO_TEXT struct text glob = {0};
    for (const char *at = message; *at;) {
        size_t digits = strspn(at, "0123456789");
        text_format(&glob, "%s%c", strchr("\\[*?", *at) ? "\\" : "", digits ? '*' : *at);
        at += digits ? digits : 1;
    }
    add_field(out, "message", word_of(text_string(&glob)));
    out->failed |= glob.failed;
}

static bool has_file_and_line(const struct frame *frame)
{
    return frame && has_source_line(frame) && *basename(frame->file);
}

static void add_place(struct text *list, const struct frame *frame, const struct frame *known)
{
    if (!has_file_and_line(frame) || (frame->line == known->line && same_text(frame->file, known->file)))
        return;
    text_add(list, list->length ? "," : "");
    for (const char *at = basename(frame->file); *at; at++)
        text_format(list, "%s%c", strchr("\\[*?", *at) ? "\\" : "",
                    *at == ',' || !isgraph((unsigned char)*at) ? '*' : *at);
    text_format(list, ":%u", frame->line);
}

/* Only the outermost of a function's inlined frames has its name. */
static const char *function_of(const struct frame *frame, const struct frame *end)
{
    while (frame < end && !frame->function)
        frame++;
    return frame < end ? frame->function : "";
}

/* How deep a recursion was differs from run to run, so its calls are left out. */
static void add_device_callers(struct text *list, const struct frame *place, const struct frame *end)
{
    bool is_recursion = false;
    for (const struct frame *frame = place + 1; frame < end; frame++) {
        if (frame[-1].function)
            is_recursion = same_text(frame[-1].function, function_of(frame, end));
        if (!is_recursion && !is_toolkit_file(frame->file))
            add_place(list, frame, place);
    }
}

/* Either side of these may be the one that sees it. */
static bool has_two_sides(const struct finding *finding)
{
    return finding->kind == FINDING_RACE || finding->kind == FINDING_SYNC;
}

/* What tells it from another bug at the same place: the other side of a race, or a helper's callers. */
static void add_also_field(struct text *out, const struct finding *finding, const struct frame *place)
{
    const struct stack *stack = finding_where(finding), *other = &finding->other_stack;
    const struct frame *end = stack->frames + stack->count, *caller = place + 1;
    AUTO_TEXT struct text list = {0};
    if (has_two_sides(finding) && is_device_stack(finding, other))
        add_place(&list, &other->frames[users_device_frame(other)], place);
    else if (is_device_stack(finding, stack))
        add_device_callers(&list, place, end);
    else if (caller < end && place->object && caller->object && same_text(place->object, caller->object) &&
             !is_python_frame(place) && !is_toolkit_file(caller->file))
        add_place(&list, caller, place);
    if (list.length)
        add_field(out, "also", word_of(list.data));
    out->failed |= list.failed;
}

void suppression_add_for(struct text *out, const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    text_add(out, "kind=");
    text_add_printable(out, finding_kind_spelling(finding));
    if (finding->kernel)
        add_name_field(out, "kernel", finding->kernel);
    if (has_file_and_line(place)) {
        add_field(out, "file", word_of(basename(place->file)));
        text_format(out, " line=%u", place->line);
        add_also_field(out, finding, place);
    } else if (place && place->object && place->function) {
        add_name_field(out, "function", place->function);
    }
    if (message_has_operands(finding) ||
        (has_file_and_line(place) && (has_two_sides(finding) || finding->kind == FINDING_LEAK)))
        return;
    if (has_argument(finding))
        text_format(out, " argument=%d", finding->buffer.argument);
    if (finding->message && *finding->message)
        add_message_field(out, finding->message);
}

/* ---- Counts ---- */

static void add_unused(struct text *out, const char *path, const struct suppression *rule)
{
    enum { LONGEST_RULE = 200 };
    text_add(out, "  unused: ");
    text_add_printable(out, basename(path));
    text_format(out, ":%u: ", rule->line);
    text_add_printable_up_to(out, rule->text ? rule->text : "", LONGEST_RULE);
    text_add(out, "\n");
}

void render_suppressions(struct text *out, const struct suppressions *suppressions, size_t most_named)
{
    if (!suppressions->path)
        return;
    uint64_t findings = 0, used = 0;
    for (size_t i = 0; i < suppressions->count; i++) {
        findings += suppressions->rules[i].findings;
        used += suppressions->rules[i].findings > 0;
    }
    text_add(out, "gpudbg: suppressed ");
    text_add_count(out, findings, "finding; ", "findings; ");
    text_add_count(out, used, "rule used, ", "rules used, ");
    text_add_count(out, suppressions->count - used, "unused in ", "unused in ");
    text_add_printable(out, suppressions->path);
    text_add(out, "\n");
    for (size_t i = 0, named = 0; i < suppressions->count && named < most_named; i++) {
        if (suppressions->rules[i].findings)
            continue;
        add_unused(out, suppressions->path, &suppressions->rules[i]);
        named++;
    }
}
