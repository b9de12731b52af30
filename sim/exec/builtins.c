#include "sim/exec/builtins.h"
#include "sim/exec/access.h"

#include <inttypes.h>

bool read_device_bytes(struct device_reader *reader, uint64_t address, void *bytes, size_t size)
{
    const struct builtin_call *call = reader->call;
    const char *host = try_locate(call->warp, call->op, call->lane, PTX_GENERIC, address, size);
    if (host)
        memcpy(bytes, host, size);
    else
        reader->bad_address = address;
    return host != NULL;
}

bool read_device_string(struct device_reader *reader, uint64_t address, size_t limit, struct text *text)
{
    for (size_t i = 0; i < limit; i++) {
        char byte;
        if (!read_device_bytes(reader, address + i, &byte, 1))
            return false;
        if (!byte)
            break;
        text_append(text, &byte, 1);
    }
    return true;
}

/* Hands the text to the driver if all of it could be read, and releases it. */
static void publish(const struct device_reader *reader, bool was_read, struct text *text, bool is_assert)
{
    const struct builtin_call *call = reader->call;
    const struct exec_device *device = call->warp->worker->grid->device;
    bool failed = text->failed;
    if (was_read && !failed && device->print)
        device->print(device->context, text_string(text), text->length, is_assert);
    text_release(text);
    if (!was_read)
        fault(call->warp, call->op, call->lane, EXEC_ILLEGAL_ADDRESS, "%s reads illegal address 0x%" PRIx64,
              is_assert ? "assert" : "printf", reader->bad_address);
    if (failed)
        fault_worker(call->warp->worker, EXEC_OUT_OF_MEMORY, "no host memory for the text of a printf");
}

/* vprintf(format, arguments) gives the number of arguments used, or -1 without a format. */
static uint64_t call_vprintf(const struct builtin_call *call)
{
    if (!call->arguments[0])
        return UINT64_MAX;
    struct device_reader reader = {.call = call};
    struct text format = {0}, out = {0};
    int used = 0;
    bool was_read = read_device_string(&reader, call->arguments[0], SIZE_MAX, &format) &&
                    format_device_printf(&reader, text_string(&format), call->arguments[1], &out, &used);
    out.failed |= format.failed;
    text_release(&format);
    publish(&reader, was_read, &out, false);
    return (uint64_t)used;
}

/* __assertfail(condition, file, line, function, character size) */
static uint64_t call_assertfail(const struct builtin_call *call)
{
    struct device_reader reader = {.call = call};
    struct text out = {0};
    const struct warp *warp = call->warp;
    bool was_read = read_device_string(&reader, call->arguments[1], SIZE_MAX, &out);
    text_format(&out, ":%u: ", (unsigned)call->arguments[2]);
    was_read &= !call->arguments[3] || read_device_string(&reader, call->arguments[3], SIZE_MAX, &out);
    text_format(&out, ": block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `", warp->block->id[0],
                warp->block->id[1], warp->block->id[2], warp->thread_id[0][call->lane],
                warp->thread_id[1][call->lane], warp->thread_id[2][call->lane]);
    was_read &= read_device_string(&reader, call->arguments[0], SIZE_MAX, &out);
    text_add(&out, "` failed.\n");
    publish(&reader, was_read, &out, true);
    return 0;
}

static uint64_t call_malloc(const struct builtin_call *call)
{
    const struct exec_device *device = call->warp->worker->grid->device;
    return device->heap_allocate ? device->heap_allocate(device->context, call->arguments[0]) : 0;
}

static uint64_t call_free(const struct builtin_call *call)
{
    const struct exec_device *device = call->warp->worker->grid->device;
    uint64_t address = call->arguments[0];
    if (address && !(device->heap_free && device->heap_free(device->context, address)))
        fault(call->warp, call->op, call->lane, EXEC_ILLEGAL_ADDRESS,
              "free of 0x%" PRIx64 ", which malloc did not give", address);
    return 0;
}

static uint64_t call_set_conditional(const struct builtin_call *call)
{
    const struct exec_device *device = call->warp->worker->grid->device;
    if (!device->set_condition ||
        !device->set_condition(device->context, call->arguments[0], (uint32_t)call->arguments[1]))
        fault(call->warp, call->op, call->lane, EXEC_ILLEGAL_ADDRESS,
              "0x%" PRIx64 " is not a conditional handle", call->arguments[0]);
    return 0;
}

const struct builtin *find_builtin(const char *name)
{
    static const struct builtin builtins[] = {
        {"vprintf", call_vprintf, false},
        {"__assertfail", call_assertfail, true},
        {"malloc", call_malloc, false},
        {"free", call_free, false},
        {"cudaGraphSetConditional", call_set_conditional, false},
    };
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (same_text(builtins[i].name, name))
            return &builtins[i];
    return NULL;
}
