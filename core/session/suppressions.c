#include "core/session/suppressions.h"

#include "core/report/frames.h"
#include "core/report/text_lines.h"
#include "core/session/names.h"
#include "core/session/printable.h"
#include "core/session/selection.h"

#include <fnmatch.h>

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

static bool rule_matches(char *const *fields, const struct finding *finding)
{
    const char *kernel = fields[RULE_KERNEL], *message = fields[RULE_MESSAGE];
    if (!kind_list_selects(fields[RULE_KIND], finding_kind_spelling(finding)) ||
        (kernel && !name_matches(kernel, finding->kernel)) ||
        (message && !(finding->message && text_matches(message, finding->message))))
        return false;
    return (!fields[RULE_FILE] && !fields[RULE_FUNCTION]) || stack_matches(fields, finding_where(finding)) ||
           (is_device_stack(finding, &finding->other_stack) && stack_matches(fields, &finding->other_stack));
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

void suppression_add_for(struct text *out, const struct finding *finding)
{
    const struct frame *place = finding_place(finding);
    text_add(out, "kind=");
    text_add_printable(out, finding_kind_spelling(finding));
    if (finding->kernel)
        add_name_field(out, "kernel", finding->kernel);
    if (place && place->file && *basename(place->file) && place->line) {
        add_field(out, "file", word_of(basename(place->file)));
        text_format(out, " line=%u", place->line);
        return;
    }
    if (place && place->object && place->function)
        add_name_field(out, "function", place->function);
    if (finding->message && *finding->message && !message_has_operands(finding))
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
