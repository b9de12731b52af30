/* The suspect values in a thread's own memory. They are few, so a list will do. */
#pragma once

#include "frame.cuh"

struct private_taints {
    taint_memory *memory;

    __device__ __forceinline__ private_taints(frame *f, uint32_t kind)
    {
        asm("cvta.local.u64 %0, %1;" : "=l"(memory) : "l"((uint64_t)f->taints[kind]));
    }

    __device__ __forceinline__ private_taint *begin() const
    {
        return (private_taint *)(memory + 1);
    }

    __device__ __forceinline__ private_taint *end() const
    {
        return begin() + memory->count;
    }

    __device__ __forceinline__ private_taint *find(uint32_t address) const
    {
        private_taint *each = begin();
#pragma unroll 1
        while (each < end() && each->address != address / sizeof(uint32_t))
            each++;
        return each;
    }
};

PART uint32_t merge_origins(uint32_t kind, uint32_t a, uint32_t b)
{
    return kind == TAINT_UNRECORDED ? a | b : max(a, b);
}

/* Those of an aligned access of this size, within its word. */
PART uint32_t bits_in_word(uint32_t address, uint32_t size)
{
    return size >= sizeof(uint32_t) ? UINT32_MAX : ((1U << 8 * size) - 1) << address % sizeof(uint32_t) * 8;
}

/* Gives the origin, and leaves the bits in the frame's `start`. */
HELPER uint32_t load_private_taint(frame *f, uint32_t kind, uint64_t address, uint32_t size)
{
    assume_local(f);
    private_taints all(f, kind);
    uint32_t origin = 0;
    uint64_t bits = 0;
#pragma unroll 1
    for (uint32_t done = 0; done < size && __isLocal((void *)address); done += sizeof(uint32_t)) {
        private_taint *word = all.find(address + done);
        uint32_t found = word < all.end() ? word->bits & bits_in_word(address, size) : 0;
        origin = found ? merge_origins(kind, origin, word->origin) : origin;
        bits |= (uint64_t)(found >> address % sizeof(uint32_t) * 8) << done % sizeof bits * 8;
    }
    f->start = bits;
    return origin;
}

/* Gives 0 if there is no room for it. */
HELPER uint32_t store_private_taint(frame *f, uint32_t kind, uint64_t address, uint32_t size, uint32_t origin,
                                    uint64_t bits)
{
    assume_local(f);
    private_taints all(f, kind);
#pragma unroll 1
    for (uint32_t done = 0; done < size && __isLocal((void *)address); done += sizeof(uint32_t)) {
        private_taint *word = all.find(address + done);
        uint32_t covered = bits_in_word(address, size), kept = word < all.end() ? word->bits & ~covered : 0;
        uint32_t added = origin ? bits >> done % sizeof bits * 8 << address % sizeof(uint32_t) * 8 & covered : 0;
        if (!kept && !added) {
            if (word < all.end())
                *word = all.begin()[--all.memory->count];
            continue;
        }
        if (word == all.end() && all.memory->count == all.memory->capacity)
            return 0;
        all.memory->count += word == all.end();
        *word = {(uint32_t)(address + done) / (uint32_t)sizeof(uint32_t),
                 merge_origins(kind, kept ? word->origin : 0, added ? origin : 0), kept | added};
    }
    return 1;
}
