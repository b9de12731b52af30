/* Finds threads that skip a barrier of the whole block, and go on to write memory in the code after it.
 *
 * A join is where the two ways of a branch around a barrier meet again. Threads that have passed one equally
 * often must have passed equally many barriers by then. A barrier waits until a thread that skipped it has
 * exited, so what that thread leaves in the block's record as it exits is there for all that did not skip. */
#pragma once

#include "sync_block.cuh"

PART sync_thread *sync_thread_of(frame *f)
{
    return (sync_thread *)__cvta_local_to_generic(f->sync);
}

HELPER void sync_note_barrier(frame *f, uint32_t site)
{
    assume_local(f);
    f->site = site;
    write_place(f, sync_thread_of(f)->barrier);
}

HELPER void sync_compare_joins(frame *f, uint32_t count)
{
    assume_local(f);
    const sync_thread *own = sync_thread_of(f);
    block_model model(f);
    /* One that skips a barrier in a loop meets the others at it in its next pass, and ends one barrier short. */
    uint32_t worked_after = own->worked_after | (own->in_loops & ~own->idle_after);
#pragma unroll 1
    for (uint32_t join = 0; join < count; join++) {
        if (!own->passes[join])
            continue;
        device_bounds left = read_pair(&model.block->skips[join]);
        if (!has_tag(left.base, model.tag))
            return note_gap(f, GAP_SYNC_RECORD);
        uint32_t work_site = (uint32_t)left.base, barriers = own->barriers_at[join];
        bool is_same_pass = work_site && left.end >> 32 == own->passes[join];
        if (is_same_pass && (int16_t)(barriers - left.end) > 0 && (int16_t)(own->barriers - (left.end >> 16)) > 0) {
            f->site = (work_site - 1) % kernel_of(f)->site_count;
            f->call = 0;
            if (model.give_up())
                record_sync(f, SYNC_SKIPPED, 0, own->barrier_at[join], 0);
            return;
        }
        if (!is_same_pass && worked_after >> join & 1)
            write_pair(&model.block->skips[join], model.tag | own->work_site,
                       (uint64_t)own->passes[join] << 32 | own->barriers << 16 | (uint16_t)barriers);
    }
}
