#include "core/base/unwinder.h"

#include <pthread.h>
#include <unwind.h>

enum { DEPTHS = 64, MAX_STEPS = 1 << 14, STACK_ALIGNMENT = 16 };
/* For x86-64: rbp's number in DWARF, and how many registers a function may push as it starts. */
enum { FRAME_POINTER = 6, MOST_PUSHES = 6 };

/* A word that was found on the stack. */
struct word {
    const uintptr_t *slot;
    uintptr_t value;
};

struct frame_marks {
    struct word return_address;
    /* That of the function that returns through it, if it has one. Such a frame may vary in size, so the
     * return address alone could be left over from an earlier call. */
    struct word frame_pointer;
    struct word entry; /* if it realigns the stack, its note of where that was */
};

/* A tree of the stacks that have been seen, from the innermost frame outwards. Links are indexes, and 0 is
 * none. */
struct step {
    struct frame_marks marks;
    uint32_t callers; /* the first of those that have followed it; with none, the stack ends here */
    uint32_t other;   /* the next that has followed the same callee */
};

struct unwinder {
    uintptr_t stack_start, stack_end;
    uint64_t misses;
    uint32_t innermost[DEPTHS], used;
    struct step steps[MAX_STEPS];
};

struct walk {
    uintptr_t *addresses;
    const uintptr_t *innermost, *slots[UNWIND_FRAMES];
    uintptr_t frame_pointers[UNWIND_FRAMES]; /* the register, whatever it is used for, after each return */
    size_t count;
};

struct unwinder *unwinder_new(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return NULL;
    void *start;
    size_t size;
    /* Pages that are never touched cost nothing. */
    struct unwinder *unwinder =
        pthread_attr_getstack(&attributes, &start, &size) ? NULL : malloc(sizeof *unwinder);
    pthread_attr_destroy(&attributes);
    if (!unwinder)
        return NULL;
    memset(unwinder, 0, offsetof(struct unwinder, steps));
    unwinder->stack_start = (uintptr_t)start;
    unwinder->stack_end = (uintptr_t)start + size;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    free(unwinder);
}

uint64_t unwinder_misses(const struct unwinder *unwinder)
{
    return unwinder->misses;
}

/* A slot that an earlier stack used may now lie in any frame's padding. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t content_of(const volatile uintptr_t *slot)
{
    return *slot;
}

static bool is_still_there(struct word word)
{
    return !word.slot || content_of(word.slot) == word.value;
}

static uint32_t *innermost_steps(struct unwinder *unwinder, const uintptr_t *slot)
{
    return &unwinder->innermost[(uintptr_t)slot / STACK_ALIGNMENT % DEPTHS];
}

/* Finds the step that the stack agrees with, and puts it first. `slot` may be NULL for any. */
static struct step *find_step(struct unwinder *unwinder, uint32_t *first, const uintptr_t *slot)
{
    for (uint32_t *link = first; *link; link = &unwinder->steps[*link].other) {
        uint32_t index = *link;
        struct step *step = &unwinder->steps[index];
        if ((slot && step->marks.return_address.slot != slot) || !is_still_there(step->marks.frame_pointer) ||
            !is_still_there(step->marks.entry) || !is_still_there(step->marks.return_address))
            continue;
        if (link != first) {
            *link = step->other;
            step->other = *first;
            *first = index;
        }
        return step;
    }
    return NULL;
}

static bool recall(struct unwinder *unwinder, struct walk *walk)
{
    struct step *step = find_step(unwinder, innermost_steps(unwinder, walk->innermost), walk->innermost);
    for (; step; step = find_step(unwinder, &step->callers, NULL)) {
        walk->addresses[walk->count++] = step->marks.return_address.value;
        if (!step->callers || walk->count == UNWIND_FRAMES)
            return true;
    }
    walk->count = 0;
    return false;
}

/* Finds a value among a function's first pushes, which lie under `top`. With no slot if it is not there. */
static struct word pushed(const uintptr_t *top, uintptr_t value)
{
    for (int i = 1; i <= MOST_PUSHES; i++)
        if (content_of(top - i) == value)
            return (struct word){top - i, value};
    return (struct word){NULL, value};
}

/* A frame pointer points just under the return address or, in a realigned frame, under a copy of it. */
static bool has_frame_pointer(const struct walk *walk, size_t frame, struct word *entry)
{
    const uintptr_t *pointer = (const uintptr_t *)walk->frame_pointers[frame], *slot = walk->slots[frame + 1];
    if (pointer <= walk->slots[frame] || pointer >= slot || (uintptr_t)pointer % sizeof *pointer)
        return false;
    if (pointer + 1 != slot && content_of(pointer + 1) == walk->addresses[frame + 1])
        *entry = pushed(pointer, (uintptr_t)(slot + 1));
    return pointer + 1 == slot || entry->slot;
}

/* False for a coroutine's own stack, which may go away, and across a signal. */
static bool find_marks(const struct unwinder *unwinder, const struct walk *walk, struct frame_marks *marks)
{
    struct word saved = {0}; /* where an inner function has put away this one's frame pointer */
    for (size_t i = 0; i < walk->count; i++) {
        const uintptr_t *slot = walk->slots[i];
        marks[i] = (struct frame_marks){.return_address = {slot, walk->addresses[i]}};
        if ((uintptr_t)slot < unwinder->stack_start || (uintptr_t)slot >= unwinder->stack_end ||
            !is_still_there(marks[i].return_address))
            return false;
        if (i && has_frame_pointer(walk, i - 1, &marks[i].entry)) {
            if (!saved.slot)
                return false;
            marks[i].frame_pointer = saved;
            saved = pushed((const uintptr_t *)saved.value + 1, walk->frame_pointers[i]);
        } else if (!i || walk->frame_pointers[i] != saved.value) {
            saved = pushed(slot, walk->frame_pointers[i]);
        }
    }
    return true;
}

static void remember(struct unwinder *unwinder, const struct walk *walk)
{
    struct frame_marks marks[UNWIND_FRAMES];
    if (!find_marks(unwinder, walk, marks))
        return;
    if (unwinder->used + walk->count >= MAX_STEPS) {
        memset(unwinder->innermost, 0, sizeof unwinder->innermost);
        unwinder->used = 0;
    }
    uint32_t *first = innermost_steps(unwinder, walk->innermost);
    for (size_t i = 0; i < walk->count; i++) {
        if (!find_step(unwinder, first, walk->slots[i])) {
            unwinder->steps[++unwinder->used] = (struct step){marks[i], 0, *first};
            *first = unwinder->used;
        }
        first = &unwinder->steps[*first].callers;
    }
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct walk *walk = context;
    /* This is the stack pointer that the frame had before its call, which pushed the address. */
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(frame) - 1;
    uintptr_t address = _Unwind_GetIP(frame);
    if (address && (walk->count || slot >= walk->innermost)) {
        walk->slots[walk->count] = slot;
        walk->frame_pointers[walk->count] = _Unwind_GetGR(frame, FRAME_POINTER);
        walk->addresses[walk->count++] = address;
    }
    return walk->count == UNWIND_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

__attribute__((noinline)) size_t unwind(struct unwinder *unwinder, uintptr_t addresses[static UNWIND_FRAMES])
{
    struct walk walk;
    walk.addresses = addresses;
    /* This also makes the function push its caller's frame pointer. */
    walk.innermost = (const uintptr_t *)__builtin_frame_address(0) + 1;
    walk.count = 0;
    if (unwinder && recall(unwinder, &walk))
        return walk.count;
    _Unwind_Backtrace(add_frame, &walk);
    if (unwinder) {
        unwinder->misses++;
        remember(unwinder, &walk);
    }
    return walk.count;
}
