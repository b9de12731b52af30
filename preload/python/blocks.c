/* The blocks of a pool that only the glue can see, such as CuPy's. */
#include "preload/memory/pools.h"
#include "preload/memory/shadow.h"

EXPORTED void gpudbg_glue_note_block(uint64_t base, uint64_t size, CUstream stream);
EXPORTED void gpudbg_glue_note_free(uint64_t base);

/* The block's last owner may still be at work in `stream`, which is the one that it is given out for. */
void gpudbg_glue_note_block(uint64_t base, uint64_t size, CUstream stream)
{
    if (!pools_are_tracked())
        return;
    pools_note_cached_block(base, size);
    if (shadow_owner(base))
        shadow_clear(base, size, stream);
}

void gpudbg_glue_note_free(uint64_t base)
{
    if (pools_are_tracked())
        pools_note_cached_free(base);
}
