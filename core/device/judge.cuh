/* Decides whether one access is good: the frame's `size` bytes from its `start`. */
#pragma once

#include "find.cuh"

enum { PAGE_BYTES = 4096, ADDRESS_BITS = 57 };

/* A pointer to one past the end belongs to the allocation before it, unless it is known to be the next one's.
 */
PART bool found_fits(frame *f)
{
    uint64_t root = span_of(f)->root;
    return (!root ||
            (root >= f->found.base && root < f->found.end + (span_of(f)->slot != SLOT_OF_SURE_ROOT))) &&
           holds(f->found, f->start, f->size);
}

template <reach REACH> PART void accept_page(frame *f)
{
    uint64_t base = f->start & ~(uint64_t)(PAGE_BYTES - 1);
    if (REACH != OWN_ROOTS)
        set(span_of(f)->bounds, base, base + PAGE_BYTES);
}

/* Bounds that pass the quick test would let any other access through too. */
PART void accept_found(frame *f)
{
    if (!f->found_forbids)
        set(span_of(f)->bounds, f->found.base, f->found.end);
}

PART uint32_t slot_of_pointer(frame *f, int shift)
{
    return slot_for(span_of(f)->root ? span_of(f)->root : f->start, shift);
}

PART bool is_cached(frame *f)
{
    f->found_forbids = 0;
#pragma unroll 1
    for (int shift = CACHE_FINE_SHIFT; shift <= CACHE_COARSE_SHIFT;
         shift += CACHE_COARSE_SHIFT - CACHE_FINE_SHIFT) {
        read_cache(f, slot_of_pointer(f, shift));
        if (found_fits(f))
            return true;
    }
    return false;
}

PART void cache_for_root(frame *f)
{
    uint32_t slot = span_of(f)->slot;
    if (slot < CACHE_SLOTS)
        write_cache(f, slot);
}

/* Only allocations stay as they are for a whole launch, and are the same for every thread. */
PART void cache_found(frame *f)
{
    if (f->found_owner != OWNER_ALLOCATION || f->found_forbids)
        return;
    write_cache(f, slot_of_pointer(f, CACHE_FINE_SHIFT));
    write_cache(f, slot_of_pointer(f, CACHE_COARSE_SHIFT));
    cache_for_root(f);
}

PART bool bounds_hold_root(frame *f)
{
    return holds(span_of(f)->bounds, span_of(f)->root, 1);
}

/* What the access is if its pointer has no allocation. `found` is the one at or before the access. */
template <reach REACH> PART uint32_t outcome_without_root(frame *f)
{
    bool is_inside = holds(f->found, f->start, f->size);
    if (is_inside && f->found_is_live)
        return OUTCOME_COUNT;
    if (REACH == ANYWHERE && !is_global(f->start))
        return f->found_is_live || f->found_guard ? OUTCOME_OUTSIDE : OUTCOME_UNKNOWN;
    /* A guard is ours, and so is a freed block that has one. */
    bool is_surely_bad =
        f->start < NULL_PAGE_BYTES || f->start >> ADDRESS_BITS || f->found_owner == OWNER_HEAP_BLOCK ||
        (f->found_is_live ? f->start < f->found.end + f->found_guard : is_inside && f->found_guard);
    bool may_be_in_heap = counters_of(f)->heap_blocks && (REACH != ANYWHERE || !knows_heap(f));
    if (!is_surely_bad && (mailbox_of(f)->has_unknown_memory || may_be_in_heap))
        return OUTCOME_UNKNOWN;
    return is_inside ? OUTCOME_FREED : OUTCOME_OUTSIDE;
}

/* Sets `found` to the allocation that the pointer is in. `found` still is that of the access if there is
 * none.
 */
template <reach REACH> PART bool find_root(frame *f)
{
#pragma unroll 1
    for (int turn = 0; turn < 2; turn++) {
        if (REACH != OWN_ROOTS)
            find<REACH>(f, turn ? f->start : span_of(f)->root);
        if (turn)
            return false;
        if (REACH != OWN_ROOTS && is_found(f, span_of(f)->root, 1))
            return true;
        /* The launch's bounds outlast the table's, and may be of memory that only the driver knows. */
        if (bounds_hold_root(f)) {
            find_nothing(f);
            set(f->found, span_of(f)->bounds.base, span_of(f)->bounds.end);
            return true;
        }
    }
    return false;
}

/* Variables and heap blocks lie side by side, so a 1-based pointer may be the start of a small neighbour. The
 * host decides the unsure ones; see crossings.h. */
PART uint32_t outcome_of_crossing(frame *f)
{
    if (span_of(f)->root != f->found.base)
        return OUTCOME_MAYBE_CROSSED;
    if (f->found_owner == OWNER_ALLOCATION)
        return f->start < f->found.base ? OUTCOME_CROSSED : OUTCOME_MAYBE_SHIFTED;
    return f->found.end - f->found.base > f->size ? OUTCOME_CROSSED : OUTCOME_MAYBE_CROSSED;
}

PART void note_part_reached(frame *f)
{
    uint64_t quarter = (f->found.end - f->found.base) / 4;
    if (f->start - f->found.base <= quarter)
        site_of(f)->has_reached[0] = true;
    if (f->found.end - f->start - f->size <= quarter)
        site_of(f)->has_reached[1] = true;
}

template <reach REACH> PART void judge_stray(frame *f)
{
    f->outcome = outcome_without_root<REACH>(f);
    if (f->outcome == OUTCOME_COUNT)
        note_part_reached(f);
    /* A pointer that starts outside every allocation takes the bounds of the one that it reaches. */
    if (REACH != OWN_ROOTS && f->outcome == OUTCOME_COUNT && !bounds_hold_root(f))
        accept_found(f);
    if (find_root<REACH>(f)) {
        f->outcome = f->outcome != OUTCOME_COUNT ? OUTCOME_OUTSIDE : outcome_of_crossing(f);
        return;
    }
    if (f->outcome == OUTCOME_UNKNOWN && is_global(f->start)) {
        if (kernel_of(f)->wanted >> OUTCOME_OUTSIDE & 1)
            note_gap(f, counters_of(f)->heap_blocks && !knows_heap(f) ? GAP_HEAP : GAP_UNKNOWN_MEMORY);
        accept_page<REACH>(f);
    } else if (f->outcome == OUTCOME_UNKNOWN) {
        f->outcome = OUTCOME_COUNT;
    }
    if (f->found_owner == OWNER_ALLOCATION && !(f->outcome == OUTCOME_OUTSIDE && is_found(f, f->start, 1)))
        set(f->found, 0, 0);
}

template <reach REACH> PART void judge_place(frame *f)
{
    find_nothing(f);
    set(f->found, span_of(f)->bounds.base, span_of(f)->bounds.end);
    f->found_owner = f->access.owner;
    if (holds(span_of(f)->bounds, f->start, f->size))
        return;
    if (f->access.flags & ACCESS_IN_VARIABLE) {
        f->outcome = OUTCOME_OUTSIDE;
        return;
    }
    if (REACH != ANYWHERE && !is_global(f->start)) {
        accept_page<REACH>(f);
        return;
    }
    if (REACH != OWN_ROOTS && is_cached(f)) {
        accept_found(f);
        cache_for_root(f);
        return;
    }
    if (is_in_grid_workspace(f->start))
        return;
    find<REACH>(f, f->start);
    if (is_found(f, f->start, f->size) && f->found_forbids & f->access.flags) {
        f->outcome = OUTCOME_READ_ONLY;
    } else if (is_found(f, f->start, f->size) && (found_fits(f) || f->found_adjoins)) {
        if (REACH != OWN_ROOTS) {
            accept_found(f);
            cache_found(f);
        }
    } else {
        judge_stray<REACH>(f);
    }
}

PART void note_pointer(frame *f)
{
    uint64_t root = span_of(f)->root;
    if (f->access.flags & ACCESS_IN_VARIABLE || root < f->found.base || root >= f->found.end)
        return;
    /* One launch's buffer may start where another's shifted pointer lies. */
    if (root == f->found.base)
        root ^= launch_number(f) << LAUNCH_SALT_SHIFT;
    if (f->outcome == OUTCOME_COUNT)
        site_of(f)->stayed = root;
    else if (f->outcome == OUTCOME_MAYBE_CROSSED || f->outcome == OUTCOME_MAYBE_SHIFTED)
        site_of(f)->strayed = root;
}

/* Leaves out the bytes at either end of a load that nothing uses. */
PART void narrow_to_used(frame *f)
{
    uint32_t used = ~f->access.unused_bytes & ~0U >> (SECTOR_BYTES - f->size);
    f->start = f->start + (__ffs(used) - 1);
    f->size = SECTOR_BYTES - __clz(used) - (__ffs(used) - 1);
}

/* A finding is about the whole instruction. For `init`, a good load ends with its last used byte. */
PART void widen_again(frame *f)
{
    uint32_t before = __ffs(~f->access.unused_bytes) - 1;
    f->start = f->start - before;
    f->size = f->outcome == OUTCOME_COUNT ? f->size + before : f->access.size;
}

/* Such a read cannot fault, and skipping it would lose the bytes that are valid. */
PART bool is_partly_valid_read(frame *f)
{
    uint64_t last = f->start + f->size - 1;
    return f->outcome == OUTCOME_OUTSIDE && !(f->access.flags & ACCESS_WRITES) &&
           (f->start ^ last) < SECTOR_BYTES && !(f->start & (f->access.alignment - 1)) &&
           max(f->start, f->found.base) < min(last + 1, f->found.end);
}

/* Sets `outcome`, to OUTCOME_COUNT for a good access, and `found` to the bounds to report. */
template <reach REACH> PART void judge(frame *f)
{
    f->outcome = OUTCOME_COUNT;
    if (f->access.flags & ACCESS_IS_WIDENED)
        f->size = 1;
    else if (f->access.unused_bytes)
        narrow_to_used(f);
    judge_place<REACH>(f);
    note_pointer(f);
    if (f->access.flags & ACCESS_IS_WIDENED) {
        bool is_cut = f->outcome == OUTCOME_COUNT && f->found.end - f->start - 1 < f->access.size;
        f->size = is_cut ? (uint32_t)(f->found.end - f->start) : f->access.size;
    } else if (f->access.unused_bytes) {
        widen_again(f);
    }
    if (f->outcome >= OUTCOME_CROSSED && f->start & (f->access.alignment - 1))
        f->outcome = OUTCOME_MISALIGNED;
}
