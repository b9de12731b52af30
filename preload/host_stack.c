#include "preload/host_stack.h"

#include "core/session/names.h"
#include "preload/process.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <link.h>
#include <unwind.h>
#include <uthash.h>

enum { MAX_DEPTH = 32, MAX_FRAMES = 2 * MAX_DEPTH, MAX_STACKS = 1 << 16 };

struct host_stack {
    UT_hash_handle hh;
    struct stack frames; /* instead of addresses */
    size_t depth;
    uintptr_t addresses[]; /* each within a call instruction */
};

struct capture {
    size_t depth;
    uintptr_t addresses[MAX_DEPTH];
};

/* Set by the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
    __etext[] __attribute__((visibility("hidden")));

static struct host_stack *stacks;
static const struct host_stack *stand_in;

static _Unwind_Reason_Code add_address(struct _Unwind_Context *frame, void *context)
{
    struct capture *capture = context;
    uintptr_t address = _Unwind_GetIP(frame);
    if (address && (address < (uintptr_t)__ehdr_start || address > (uintptr_t)__etext))
        capture->addresses[capture->depth++] = address - 1;
    return capture->depth == MAX_DEPTH ? _URC_END_OF_STACK : _URC_NO_REASON;
}

const struct host_stack *host_stack_capture(void)
{
    if (stand_in)
        return stand_in;
    struct capture capture;
    capture.depth = 0;
    _Unwind_Backtrace(add_address, &capture);
    size_t bytes = capture.depth * sizeof *capture.addresses;

    HOLD(state_lock);
    struct host_stack *stack;
    HASH_FIND(hh, stacks, capture.addresses, bytes, stack);
    if (stack || HASH_COUNT(stacks) == MAX_STACKS || !(stack = malloc(sizeof *stack + bytes)))
        return stack;
    *stack = (struct host_stack){.depth = capture.depth};
    memcpy(stack->addresses, capture.addresses, bytes);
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

static struct stack copy_of(struct stack stack)
{
    struct stack copy = {calloc(stack.count, sizeof(struct frame)), 0};
    for (; copy.frames && copy.count < stack.count; copy.count++) {
        struct frame frame = stack.frames[copy.count];
        frame.function = frame.function ? strdup(frame.function) : NULL;
        frame.file = frame.file ? strdup(frame.file) : NULL;
        frame.object = frame.object ? strdup(frame.object) : NULL;
        copy.frames[copy.count] = frame;
    }
    return copy;
}

struct resolving {
    struct stack stack;
    Dl_info object;
    const char *symbol;
    uintptr_t address;
};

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
    const char *name = function ? function : resolving->symbol, *object = resolving->object.dli_fname;
    if (resolving->stack.count == MAX_FRAMES)
        return 1;
    resolving->stack.frames[resolving->stack.count++] = (struct frame){
        .function = name ? demangle(name) : NULL,
        .file = file ? strdup(file) : NULL,
        .line = line,
        .object = object ? strdup(object) : NULL,
        .offset = resolving->address - (uintptr_t)resolving->object.dli_fbase,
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
        state = backtrace_create_state(NULL, 0, ignore_error, NULL);
        known_loads = loads;
        states++;
    }
    return state;
}

struct stack host_stack_resolve(const struct host_stack *stack)
{
    if (stack && stack->frames.count)
        return copy_of(stack->frames);
    struct resolving resolving = {.stack.frames = stack ? calloc(MAX_FRAMES, sizeof(struct frame)) : NULL};
    struct backtrace_state *state = resolving.stack.frames ? symbols() : NULL;
    for (size_t i = 0; state && i < stack->depth; i++) {
        uint32_t before = resolving.stack.count;
        resolving.address = stack->addresses[i];
        resolving.symbol = NULL;
        if (!dladdr((void *)resolving.address, &resolving.object))
            resolving.object = (Dl_info){0};
        backtrace_syminfo(state, resolving.address, note_symbol, ignore_error, &resolving);
        backtrace_pcinfo(state, resolving.address, add_frame, ignore_error, &resolving);
        if (resolving.stack.count == before)
            add_frame(&resolving, 0, NULL, 0, NULL);
    }
    return resolving.stack;
}
