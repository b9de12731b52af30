#include "preload/memory/findings.h"

#include "preload/process.h"

#include <inttypes.h>

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void text_add_buffer(struct text *text, const struct allocation *buffer)
{
    allocation_add_name(text, buffer);
    text_format(text, " (%" PRIu64 " byte%s)", buffer->size, plural(buffer->size));
}

static char *copy_of(const char *string)
{
    return string && *string ? strdup(string) : NULL;
}

struct finding host_finding_describe(const struct host_finding *from)
{
    struct finding finding = {
        .kind = from->kind,
        .severity = from->severity,
        .message = copy_of(from->message),
        .detail = copy_of(from->detail),
        .remark = copy_of(from->remark),
        .kernel = copy_of(from->kernel),
        .launch = from->launch,
        .has_address = from->address != 0,
        .address = from->address,
        .has_buffer = from->buffer != NULL,
    };
    bool is_on_device = from->kernel && from->kind != FINDING_API;
    *(is_on_device ? &finding.host_stack : &finding.stack) = host_stack_resolve(from->stack);
    if (from->buffer)
        finding.buffer = (struct finding_buffer){
            .number = from->buffer->number,
            .base = from->buffer->base,
            .size = from->buffer->size,
            .argument = -1,
            .allocated_at = host_stack_resolve(from->buffer->allocated_at),
            .freed_at = host_stack_resolve(allocation_is_live(from->buffer) ? NULL : from->buffer->freed_at),
        };
    return finding;
}

void host_finding_add(struct host_finding finding)
{
    AUTO_TEXT struct text key = {0};
    text_format(&key, "host %p %d %s %s", (const void *)finding.stack, finding.severity, finding.message,
                finding.kernel ? finding.kernel : "");
    host_finding_add_as(text_string(&key), finding);
}

void host_finding_add_as(const char *key, struct host_finding finding)
{
    struct finding *known = session_find(process.session, key);
    struct finding *added =
        known ? known : session_add(process.session, key, host_finding_describe(&finding));
    if (!added)
        return;
    session_count(process.session, added, finding.count ? finding.count : 1);
    if (known)
        return;
    session_show(process.session, 0);
    if (added->severity == SEVERITY_ERROR)
        process_react_to_error();
}
