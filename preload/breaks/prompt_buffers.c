/* The prompt's commands that look at memory. They copy it in gpudbg's own stream. */
#include "core/breaks/spec.h"
#include "core/breaks/value_text.h"
#include "core/inspect/buffer_text.h"
#include "core/inspect/npy.h"
#include "core/session/printable.h"
#include "preload/breaks/prompt.h"
#include "preload/context.h"
#include "preload/inspect/subjects.h"
#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>
#include <utlist.h>

enum { MOST_LISTED = 200, USUALLY_PRINTED = 16, MOST_PRINTED = 4096, PRINTED_PER_LINE = 8 };

struct buffer {
    uint64_t base, size;
    CUcontext context;
    struct layout layout;
};

static struct layout known_layout(const struct allocation *owner)
{
    const struct subject *subject = subjects_of(owner);
    if (subject && subject->declared.type)
        return subject->declared;
    return (struct layout){.type = owner->element.type};
}

bool prompt_list_allocations(char *arguments, struct text *out, struct diag *diag)
{
    uint64_t first = 0, listed = 0;
    const char *at = arguments + (*arguments == '#');
    if (*arguments && (!spec_take_size(&at, &first) || *at))
        return diag_fail(diag, "it takes nothing, or the number to start from");
    HOLD(state_lock);
    for (const struct allocation *each = process.allocations.live; each; each = each->next) {
        if (each->number < first)
            continue;
        if (listed++ == MOST_LISTED) {
            text_format(out, "and more: `allocations #%" PRIu64 "` goes on\n", each->number);
            break;
        }
        AUTO_TEXT struct text name = {0};
        text_add_buffer(&name, each);
        text_add_printable(out, text_string(&name));
        enum element_type type = known_layout(each).type;
        text_format(out, " at 0x%" PRIx64 "%s%s\n", each->base, type ? ", " : "",
                    type ? element_name(type) : "");
    }
    text_add(out, listed ? "" : "there are none\n");
    return true;
}

static enum element_type take_type(const char **at)
{
    size_t length = strcspn(*at, " \t");
    AUTO_FREE char *word = strndup(*at, length);
    enum element_type type = word ? element_named(word) : ELEMENT_UNKNOWN;
    if (type)
        *at += length + strspn(*at + length, " \t");
    return type;
}

/* Takes `#N [TYPE]`. A buffer of unknown type counts bytes. */
static bool take_buffer(const char **at, struct buffer *buffer, struct diag *diag)
{
    uint64_t number = 0;
    *at += **at == '#';
    if (!spec_take_size(at, &number) || !number)
        return diag_fail(diag, "it needs an allocation's number, such as #1");
    enum element_type type = take_type(at);
    HOLD(state_lock);
    const struct allocation *owner;
    DL_SEARCH_SCALAR(process.allocations.live, owner, number, number);
    const struct allocation *root = owner ? allocations_holding(&process.allocations, owner->base) : NULL;
    if (!root)
        return diag_fail(diag, "#%" PRIu64 " is no live allocation; `allocations` lists them", number);
    *buffer = (struct buffer){owner->base, owner->size, (CUcontext)root->context,
                              type ? (struct layout){.type = type} : known_layout(owner)};
    if (!buffer->layout.rank)
        buffer->layout.count = owner->size / element_format(buffer->layout.type).bytes;
    return true;
}

static bool fetch(void *from, uint64_t offset, void *into, size_t size, struct diag *diag)
{
    const struct buffer *buffer = from;
    AUTO_VISIT struct visit visit = driver_visit(buffer->context);
    const struct context *context = context_current();
    CUresult result =
        context ? driver.cuMemcpyAsync((uintptr_t)into, buffer->base + offset, size, context->stream)
                : CUDA_ERROR_INVALID_CONTEXT;
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamSynchronize(context->stream);
    return !result || diag_fail(diag, "the driver gave %s", driver_error_name(result));
}

bool prompt_print(char *arguments, struct text *out, struct diag *diag)
{
    const char *at = arguments;
    struct buffer buffer;
    uint64_t first = 0, count = USUALLY_PRINTED, elements[MOST_PRINTED];
    if (!take_buffer(&at, &buffer, diag))
        return false;
    if ((*at && !spec_take_size(&at, &first)) || (*at && !spec_take_size(&at, &count)) || *at || !count ||
        count > MOST_PRINTED)
        return diag_fail(diag, "it takes #N [TYPE] [FIRST [COUNT]], with a count from 1 to %d", MOST_PRINTED);
    if (first >= buffer.layout.count)
        return diag_fail(diag, "the buffer has only %" PRIu64 " elements", buffer.layout.count);
    uint32_t bytes = element_format(buffer.layout.type).bytes;
    count = count < buffer.layout.count - first ? count : buffer.layout.count - first;
    if (!fetch(&buffer, first * bytes, elements, count * bytes, diag))
        return false;
    text_add(out, buffer.layout.type
                      ? ""
                      : "its type is unknown, so these are bytes; give one, such as f32, after its number\n");
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (char *)elements + i * bytes, bytes);
        if (i % PRINTED_PER_LINE == 0)
            text_format(out, "%s[%" PRIu64 "]", i ? "\n" : "", first + i);
        text_add(out, " ");
        text_add_element(out, bits, buffer.layout.type, bytes);
    }
    text_add(out, "\n");
    return true;
}

bool prompt_summarise(char *arguments, struct text *out, struct diag *diag)
{
    const char *at = arguments;
    struct buffer buffer;
    if (!take_buffer(&at, &buffer, diag))
        return false;
    if (*at || !buffer.layout.type)
        return diag_fail(diag, "it needs a type, such as f32 or i32, after the number");
    AUTO_FREE void *elements = malloc(buffer.size);
    if (!elements)
        return diag_fail(diag, "out of memory");
    if (!fetch(&buffer, 0, elements, buffer.size, diag))
        return false;
    arguments[strcspn(arguments, " \t")] = '\0';
    text_add_buffer_record(
        out, &(struct buffer_record){
                 .label = arguments,
                 .size = buffer.size,
                 .layout = buffer.layout,
                 .scans = 1,
                 .statistics = statistics_of_array(elements, buffer.layout.count, buffer.layout.type)});
    text_add(out, "\n");
    return true;
}

bool prompt_save(char *arguments, struct text *out, struct diag *diag)
{
    const char *path = arguments;
    struct buffer buffer;
    if (!take_buffer(&path, &buffer, diag))
        return false;
    if (!*path)
        return diag_fail(diag, "it needs a path");
    if (!npy_save(path, &buffer.layout, fetch, &buffer, diag))
        return false;
    text_format(out, "saved %" PRIu64 " %s\n", buffer.layout.count,
                buffer.layout.type ? "elements" : "bytes");
    return true;
}
