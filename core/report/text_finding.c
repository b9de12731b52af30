#include "core/report/frames.h"
#include "core/report/source.h"
#include "core/report/text_lines.h"
#include "core/session/names.h"
#include "core/session/printable.h"

#include <inttypes.h>

enum { LONGEST_EXCERPT = 160 };

/* scale.cu:12 */
static void add_place(struct text *out, const struct frame *frame)
{
    text_add_printable(out, basename(frame->file));
    text_format(out, ":%u", frame->line);
}

/* scale.cu:12   out[i] = in[i] * k; */
static void add_quoted_place(struct text *out, const struct frame *frame)
{
    add_place(out, frame);
    AUTO_FREE char *excerpt = source_line(frame->file, frame->line);
    if (excerpt) {
        text_add(out, "   ");
        text_add_printable_up_to(out, excerpt, LONGEST_EXCERPT);
    }
}

static void add_function(struct text *out, const char *function)
{
    struct word name = name_parts(function).qualified;
    AUTO_FREE char *copy = strndup(name.start, name.length);
    text_add_printable(out, copy && *copy ? copy : function);
}

void text_add_frame(struct text *out, const struct frame *frame)
{
    bool placed = has_source_line(frame) || frame->object;
    if (frame->function) {
        add_function(out, frame->function);
        text_add(out, placed ? " " : "");
    }
    if (has_source_line(frame)) {
        add_place(out, frame);
    } else if (frame->object) {
        text_add_printable(out, basename(frame->object));
        text_format(out, "+0x%" PRIx64, frame->offset);
    } else if (!frame->function) {
        text_add(out, "an unknown place");
    }
}

static void add_python_line(struct text *out, const struct stack *stack, const struct frame *shown)
{
    const struct frame *python = users_python_frame(stack);
    if (!python || python == shown || !has_source_line(python))
        return;
    text_add(out, "    from Python at ");
    add_quoted_place(out, python);
    text_add(out, "\n");
}

static void add_host_line(struct text *out, const char *lead, const struct stack *stack, const char *kernel)
{
    const struct frame *place = users_host_place(stack, kernel);
    if (!place)
        return;
    text_add(out, lead);
    if (is_python_frame(place) && has_source_line(place))
        add_quoted_place(out, place);
    else
        text_add_frame(out, place);
    text_add(out, "\n");
    add_python_line(out, stack, place);
}

static void add_forward_line(struct text *out, const struct stack *stack)
{
    for (const struct frame *frame = stack->frames; frame && frame < stack->frames + stack->count; frame++) {
        if (!has_source_line(frame) || !frame->function || !same_text(frame->function, FORWARD_FUNCTION))
            continue;
        text_add(out, "  in the backward pass of ");
        add_quoted_place(out, frame);
        text_add(out, "\n");
    }
}

static void add_ptx_place(struct text *out, const struct frame *frame)
{
    text_format(out, "PTX line %u", frame->ptx_line);
    if (frame->instruction) {
        text_add(out, ": ");
        text_add_printable_up_to(out, frame->instruction, LONGEST_EXCERPT);
    }
}

static void add_code_line(struct text *out, const char *lead, const struct frame *frame)
{
    text_add(out, lead);
    if (has_source_line(frame))
        add_quoted_place(out, frame);
    else if (frame->ptx_line)
        add_ptx_place(out, frame);
    else
        text_add_frame(out, frame);
    text_add(out, "\n");
}

static void add_device_stack(struct text *out, const char *lead, const struct stack *stack)
{
    if (!stack->count)
        return;
    uint32_t own = users_device_frame(stack);
    add_code_line(out, lead, &stack->frames[own]);
    if (own && has_source_line(&stack->frames[0])) {
        text_add(out, "    inside ");
        text_add_frame(out, &stack->frames[0]);
        text_add(out, "\n");
    } else if (own && stack->frames[0].ptx_line) {
        add_code_line(out, "    inside ", &stack->frames[0]);
    }
    for (uint32_t i = own + 1; i < stack->count; i++)
        add_code_line(out, stack->frames[i].ptx_line ? "    called from " : "    inlined at ",
                      &stack->frames[i]);
}

static void add_stack(struct text *out, const struct finding *finding)
{
    const struct stack *stack = &finding->stack;
    if (is_device_stack(finding, stack)) {
        add_device_stack(out, "  ", stack);
    } else if (stack->count) {
        add_code_line(out, "  ", finding_place(finding));
        add_python_line(out, stack, finding_place(finding));
    }
    if (finding->kind != FINDING_NAN)
        add_device_stack(out, "  conflicts with ", &finding->other_stack);
}

static void add_headline(struct text *out, const struct finding *finding)
{
    text_format(out, "gpudbg: %s: ", severity_name(finding->severity));
    text_add_printable(out, finding->message ? finding->message : finding_kind_spelling(finding));
    if (finding->kernel) {
        text_add(out, " in ");
        text_add_kernel(out, finding->kernel);
    }
    if (finding->launch)
        text_format(out, ", launch %" PRIu64, finding->launch);
    text_add(out, "\n");
}

static void add_thread_and_repeats(struct text *out, const struct finding *finding)
{
    const uint32_t *block = finding->block, *thread = finding->thread;
    if (!finding->has_thread && finding->count <= 1)
        return;
    text_add(out, "  ");
    if (finding->has_thread)
        text_format(out, "block (%u,%u,%u) thread (%u,%u,%u)", block[0], block[1], block[2], thread[0],
                    thread[1], thread[2]);
    if (finding->count > 1) {
        text_add(out, finding->has_thread ? ", and " : "and ");
        text_add_count(out, finding->count - 1, "more time", "more times");
    }
    text_add(out, "\n");
}

static void add_detail_and_buffer(struct text *out, const struct finding *finding)
{
    const struct finding_buffer *buffer = &finding->buffer;
    if (finding->detail) {
        text_add(out, "  ");
        text_add_printable(out, finding->detail);
    }
    if (finding->has_buffer && buffer->allocated_at.count)
        add_host_line(out, finding->detail ? ", allocated at " : "  allocated at ", &buffer->allocated_at,
                      NULL);
    else if (finding->detail)
        text_add(out, "\n");
    if (finding->has_buffer)
        add_host_line(out, "  freed at ", &buffer->freed_at, NULL);
}

/* As many on a line as fit. */
static void add_values(struct text *out, const struct finding *finding)
{
    enum { WIDTH = 72 };
    size_t line_start = out->length;
    for (uint32_t i = 0; i < finding->value_count; i++) {
        const struct finding_value *value = &finding->values[i];
        text_add(out, out->length == line_start ? "  " : ", ");
        text_add_printable(out, value->name ? value->name : "?");
        text_add(out, " = ");
        text_add_printable(out, value->value ? value->value : "?");
        if (value->type && finding->kind == FINDING_BREAKPOINT) {
            text_add(out, " (");
            text_add_printable(out, value->type);
            text_add(out, ")");
        }
        if (i + 1 == finding->value_count || out->length - line_start > WIDTH) {
            text_add(out, "\n");
            line_start = out->length;
        }
    }
}

/* There may be thousands, so each line of the text is one line here, and none can pass for another kind. */
static void add_print(struct text *out, const struct finding *print)
{
    const uint32_t *block = print->block, *thread = print->thread;
    AUTO_FREE char *text = strdup(print->message ? print->message : "");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        text_add(out, "gpudbg: printf: ");
        add_function(out, print->kernel ? print->kernel : "an unknown kernel");
        text_format(out, ", launch %" PRIu64 ", block (%u,%u,%u) thread (%u,%u,%u): ", print->launch,
                    block[0], block[1], block[2], thread[0], thread[1], thread[2]);
        for (char *column; (column = strsep(&line, "\t")); text_add(out, line ? "\t" : "\n"))
            text_add_printable(out, column);
    }
}

void render_finding(struct text *out, const struct finding *finding)
{
    if (finding->kind == FINDING_PRINTF) {
        add_print(out, finding);
        return;
    }
    add_headline(out, finding);
    add_stack(out, finding);
    add_thread_and_repeats(out, finding);
    add_detail_and_buffer(out, finding);
    add_values(out, finding);
    if (finding->remark) {
        text_add(out, "  ");
        text_add_printable(out, finding->remark);
        text_add(out, "\n");
    }
    if (finding->kind == FINDING_NAN)
        add_host_line(out, "  that was at ", &finding->other_stack, NULL);
    add_host_line(out, finding->kernel ? "  launched from " : "  called from ", &finding->host_stack,
                  finding->kernel);
    add_forward_line(out, finding->host_stack.count ? &finding->host_stack : &finding->stack);
}

const char *without_label(const char *lines)
{
    for (int i = 0; i < 2 && strstr(lines, ": "); i++)
        lines = strstr(lines, ": ") + 2;
    return lines;
}
