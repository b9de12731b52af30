#include "core/session/finding.h"

void stack_release(struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        struct frame *frame = &stack->frames[i];
        free(frame->function);
        free(frame->file);
        free(frame->instruction);
        free(frame->object);
        free(frame->build_id);
    }
    free(stack->frames);
    *stack = (struct stack){0};
}

void finding_release(struct finding *finding)
{
    free(finding->newer_kind);
    free(finding->message);
    free(finding->detail);
    free(finding->remark);
    free(finding->kernel);
    stack_release(&finding->buffer.allocated_at);
    stack_release(&finding->buffer.freed_at);
    stack_release(&finding->stack);
    stack_release(&finding->host_stack);
    stack_release(&finding->other_stack);
    for (uint32_t i = 0; i < finding->value_count; i++) {
        free(finding->values[i].name);
        free(finding->values[i].holder);
        free(finding->values[i].type);
        free(finding->values[i].value);
    }
    free(finding->values);
    *finding = (struct finding){0};
}

void coverage_release(struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->gap_count; i++) {
        free(coverage->gaps[i].kernel);
        free(coverage->gaps[i].reason);
    }
    free(coverage->gaps);
    *coverage = (struct coverage){0};
}

const char *severity_name(enum severity severity)
{
    static const char *const names[SEVERITY_COUNT] = {"note", "warning", "error"};
    return names[severity];
}

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[] = {
#define X(name, spelling) spelling,
        FINDING_KINDS(X)
#undef X
    };
    return kind < FINDING_KIND_COUNT ? names[kind] : "other";
}

const char *finding_kind_spelling(const struct finding *finding)
{
    return finding->newer_kind ? finding->newer_kind : finding_kind_name(finding->kind);
}

void tally_add(struct tally *tally, const struct finding *finding)
{
    tally->by_severity[finding->severity]++;
    tally->by_kind[finding->kind].findings++;
    tally->by_kind[finding->kind].times += finding->count;
}
