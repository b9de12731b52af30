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

/* Bounds that pass the quick test would let a write through too. */
PART void accept_found(frame *f)
{
    if (!f->found_is_read_only)
        set(span_of(f)->bounds, f->found.base, f->found.end);
}

PART uint32_t slot_of_pointer(frame *f, int shift)
{
    return slot_for(span_of(f)->root ? span_of(f)->root : f->start, shift);
}

PART bool is_cached(frame *f)
{
    f->found_is_read_only = false;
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
    if (f->found_owner != OWNER_ALLOCATION || f->found_is_read_only)
        return;
    write_cache(f, slot_of_pointer(f, CACHE_FINE_SHIFT));
    write_cache(f, slot_of_pointer(f, CACHE_COARSE_SHIFT));
    cache_for_root(f);
}

PART bool may_be_reused(frame *f)
{
    return f->start < mailbox_of(f)->reused_end && f->start >= mailbox_of(f)->reused_base &&
           launch_number(f) <= mailbox_of(f)->reused_launch;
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

/* Variables and heap blocks lie side by side, so a 1-based pointer may be the start of a small neighbour. */
PART bool root_is_surely_own(frame *f)
{
    return span_of(f)->root == f->found.base &&
           (f->found_owner == OWNER_ALLOCATION || f->found.end - f->found.base > f->size);
}

template <reach REACH> PART void judge_stray(frame *f)
{
    f->outcome = outcome_without_root<REACH>(f);
    /* A pointer that starts outside every allocation takes the bounds of the one that it reaches. */
    if (REACH != OWN_ROOTS && f->outcome == OUTCOME_COUNT && !bounds_hold_root(f))
        accept_found(f);
    if (find_root<REACH>(f)) {
        f->outcome = f->outcome != OUTCOME_COUNT ? OUTCOME_OUTSIDE
                     : root_is_surely_own(f)     ? OUTCOME_CROSSED
                                                 : OUTCOME_MAYBE_CROSSED;
        return;
    }
    if (f->outcome == OUTCOME_UNKNOWN && is_global(f->start))
        accept_page<REACH>(f);
    else if (f->outcome == OUTCOME_UNKNOWN)
        f->outcome = OUTCOME_COUNT;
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
    find<REACH>(f, f->start);
    /* The table may already show the block that comes after this launch's. */
    if (!bounds_hold_root(f) && may_be_reused(f))
        return;
    if (is_found(f, f->start, f->size) && f->found_is_read_only && f->access.flags & ACCESS_WRITES) {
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

PART void note_inner_pointer(frame *f)
{
    uint64_t root = span_of(f)->root;
    if (f->access.flags & ACCESS_IN_VARIABLE || root <= f->found.base || root >= f->found.end)
        return;
    if (f->outcome == OUTCOME_COUNT || f->outcome == OUTCOME_MAYBE_CROSSED)
        (&site_of(f)->stayed)[f->outcome != OUTCOME_COUNT] = root;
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
    note_inner_pointer(f);
    if (f->access.flags & ACCESS_IS_WIDENED) {
        bool is_cut = f->outcome == OUTCOME_COUNT && f->found.end - f->start - 1 < f->access.size;
        f->size = is_cut ? (uint32_t)(f->found.end - f->start) : f->access.size;
    } else if (f->access.unused_bytes) {
        widen_again(f);
    }
    if (f->outcome >= OUTCOME_CROSSED && f->start & (f->access.alignment - 1))
        f->outcome = OUTCOME_MISALIGNED;
}
