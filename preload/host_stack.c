#include "preload/host_stack.h"

#include "core/report/build_id.h"
#include "core/session/names.h"
#include "preload/host_addresses.h"
#include "preload/process.h"
#include "preload/python_stack.h"

#include <backtrace.h>
#include <errno.h>
#include <link.h>
#include <uthash.h>

enum { MAX_DEPTH = 32, MAX_FRAMES = 2 * MAX_DEPTH, MAX_STACKS = 1 << 16 };

struct host_stack {
    UT_hash_handle hh;
    struct stack frames; /* instead of addresses */
    const struct frame **python;
    size_t depth, python_depth;
    uintptr_t addresses[]; /* each within a call instruction; then the Python marks */
};

struct capture {
    size_t depth;
    uintptr_t addresses[MAX_DEPTH + MAX_PYTHON_DEPTH * sizeof(struct python_mark) / sizeof(uintptr_t)];
};

static struct host_stack *stacks;
static const struct host_stack *stand_in;

static void name_python_frames(struct host_stack *stack, const struct python_mark *marks, size_t count)
{
    stack->python = count ? calloc(count, sizeof(struct frame *)) : NULL;
    for (size_t i = 0; stack->python && i < count; i++) {
        const struct frame *frame = python_frame(&marks[i]);
        if (frame && !(frame->file && strstr(frame->file, "/gpudbg/_glue/")))
            stack->python[stack->python_depth++] = frame;
    }
}

const struct host_stack *host_stack_capture(void)
{
    if (stand_in || process.options.host_stack == HOST_STACKS_OFF)
        return stand_in;
    struct capture capture;
    capture.depth = host_addresses_capture(capture.addresses, MAX_DEPTH);
    struct python_mark marks[MAX_PYTHON_DEPTH];
    size_t mark_count = python_capture(marks);
    memcpy(capture.addresses + capture.depth, marks, mark_count * sizeof *marks);
    size_t bytes = capture.depth * sizeof *capture.addresses + mark_count * sizeof *marks;

    HOLD(state_lock);
    struct host_stack *stack;
    HASH_FIND(hh, stacks, capture.addresses, bytes, stack);
    if (stack || HASH_COUNT(stacks) == MAX_STACKS || !(stack = malloc(sizeof *stack + bytes)))
        return stack;
    *stack = (struct host_stack){.depth = capture.depth};
    memcpy(stack->addresses, capture.addresses, bytes);
    name_python_frames(stack, marks, mark_count);
    HASH_ADD_KEYPTR(hh, stacks, stack->addresses, bytes, stack);
    return stack;
}

const struct host_stack *host_stack_of_frames(struct stack frames)
{
    struct host_stack *stack = calloc(1, sizeof *stack);
    if (stack)
        stack->frames = frames;
    return stack;
}

void host_stack_stand_in(const struct host_stack *stack)
{
    stand_in = stack;
}

static char *copy_of_string(const char *string)
{
    return string ? strdup(string) : NULL;
}

static struct frame copy_of_frame(struct frame frame)
{
    frame.function = copy_of_string(frame.function);
    frame.file = copy_of_string(frame.file);
    frame.object = copy_of_string(frame.object);
    frame.build_id = copy_of_string(frame.build_id);
    return frame;
}

static struct stack copy_of(struct stack stack)
{
    struct stack copy = {calloc(stack.count, sizeof(struct frame)), 0};
    for (; copy.frames && copy.count < stack.count; copy.count++)
        copy.frames[copy.count] = copy_of_frame(stack.frames[copy.count]);
    return copy;
}

/* /proc/self/exe goes with the main thread, which may end first. */
#define OWN_PROGRAM "/proc/thread-self/exe"

struct resolving {
    struct stack stack;
    uintptr_t address;
    const char *symbol;
    char *object, *build_id;
    uintptr_t offset; /* as the object's own symbols and line tables have it */
};

static int find_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct resolving *resolving = context;
    const ElfW(Phdr) * segment, *end = info->dlpi_phdr + info->dlpi_phnum;
    uintptr_t offset = resolving->address - info->dlpi_addr;
    for (segment = info->dlpi_phdr; segment < end; segment++)
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            break;
    if (segment == end)
        return 0;
    resolving->offset = offset;
    if (*info->dlpi_name != '/')
        resolving->object = realpath(*info->dlpi_name ? info->dlpi_name : OWN_PROGRAM, NULL);
    if (!resolving->object)
        resolving->object = strdup(*info->dlpi_name ? info->dlpi_name : program_invocation_name);
    for (segment = info->dlpi_phdr; segment < end && !resolving->build_id; segment++)
        if (segment->p_type == PT_NOTE)
            resolving->build_id = build_id_in_notes((const void *)(info->dlpi_addr + segment->p_vaddr),
                                                    segment->p_memsz, segment->p_align);
    return 1;
}

/* Code without debug information is the usual case, and no fault. */
static void ignore_error(void *context, const char *message, int number)
{
    (void)context;
    (void)message;
    (void)number;
}

static void note_symbol(void *context, uintptr_t address, const char *name, uintptr_t start, uintptr_t size)
{
    (void)address;
    (void)start;
    (void)size;
    ((struct resolving *)context)->symbol = name;
}

static int add_frame(void *context, uintptr_t address, const char *file, int line, const char *function)
{
    (void)address;
    struct resolving *resolving = context;
    const char *name = function ? function : resolving->symbol;
    /* libbacktrace also leaves a file's folder relative to where the compiler ran. */
    if ((!file || *file != '/') && resolving->object) {
        struct host_line found = host_address_line(resolving->object, resolving->offset);
        line = file ? line : (int)found.line;
        file = !file || (found.file && strstr(found.file, file)) ? found.file : file;
    }
    if (resolving->stack.count == MAX_FRAMES)
        return 1;
    resolving->stack.frames[resolving->stack.count++] = (struct frame){
        .function = name ? demangle(name) : NULL,
        .file = copy_of_string(file),
        .line = line,
        .object = copy_of_string(resolving->object),
        .offset = resolving->offset,
        .build_id = file && line ? NULL : copy_of_string(resolving->build_id),
    };
    return 0;
}

static int count_load(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

/* libbacktrace knows only the libraries that were loaded when its state was first used, and cannot free one.
 */
static struct backtrace_state *symbols(void)
{
    enum { MAX_STATES = 8 };
    static struct backtrace_state *state;
    static unsigned long long known_loads;
    static int states;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_load, &loads);
    if (loads != known_loads && states < MAX_STATES) {
        state = backtrace_create_state(OWN_PROGRAM, 0, ignore_error, NULL);
        known_loads = loads;
        states++;
    }
    return state;
}

static void add_frames_at(struct stack *stack, struct backtrace_state *state, uintptr_t address)
{
    struct resolving resolving = {.stack = *stack, .address = address, .offset = address};
    dl_iterate_phdr(find_object, &resolving);
    if (state) {
        backtrace_syminfo(state, address, note_symbol, ignore_error, &resolving);
        backtrace_pcinfo(state, address, add_frame, ignore_error, &resolving);
    }
    if (resolving.stack.count == stack->count)
        add_frame(&resolving, 0, NULL, 0, NULL);
    free(resolving.object);
    free(resolving.build_id);
    *stack = resolving.stack;
}

struct stack host_stack_resolve(const struct host_stack *stack)
{
    if (stack && stack->frames.count)
        return copy_of(stack->frames);
    struct stack found = {stack ? calloc(MAX_FRAMES + stack->python_depth, sizeof(struct frame)) : NULL, 0};
    if (!found.frames)
        return found;
    struct backtrace_state *state = symbols();
    for (size_t i = 0; i < stack->depth; i++)
        add_frames_at(&found, state, stack->addresses[i]);
    for (size_t i = 0; i < stack->python_depth; i++)
        found.frames[found.count++] = copy_of_frame(*stack->python[i]);
    return found;
}
