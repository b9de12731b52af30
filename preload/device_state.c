#include "preload/device_state.h"

#include "preload/memory/heap.h"
#include "preload/prints.h"
#include "preload/process.h"
#include "preload/races.h"
#include "preload/tool/tools.h"

/* Gives the context a table of zeroes, whose address goes at `member` of its counters. */
static CUresult add_table(const struct context *context, CUdeviceptr *table, size_t size, size_t member)
{
    if (*table)
        return CUDA_SUCCESS;
    CUdeviceptr address;
    CUresult result = driver.cuMemAlloc(&address, size);
    if (result != CUDA_SUCCESS)
        return result;
    if ((result = driver.cuMemsetD32Async(address, 0, size / sizeof(uint32_t), context->stream)) ||
        (result = context_upload(context, context->counters + member, &address, sizeof address)))
        driver.cuMemFree(address);
    else
        *table = address;
    return result;
}

static bool has_shared_memory(const struct kernel_plan *plan)
{
    VEC_EACH (owner, plan->owners)
        if (owner->space == PTX_SHARED)
            return true;
    return false;
}

static bool follows_reads(const struct kernel_plan *plan)
{
    VEC_EACH (site, plan->sites)
        if (site->access.flags & ACCESS_IS_FOLLOWED)
            return true;
    return false;
}

static CUresult add_unwritten_table(struct context *context)
{
    uint8_t tiles[2][TILE_LINES * TILE_LINE_BYTES];
    for (size_t i = 0; i < sizeof *tiles; i++) {
        tiles[0][i] = i / TILE_LINE_BYTES;
        tiles[1][i] = i % TILE_LINE_BYTES;
    }
    CUresult result = add_table(context, &context->unwritten_table, sizeof(struct unwritten_table),
                                offsetof(struct device_counters, unwritten_table));
    return result ? result : context_upload(context, context->unwritten_table, tiles, sizeof tiles);
}

static CUresult add_tables(struct context *context, const struct kernel_plan *plan)
{
    CUresult result = prints_prepare(context, plan);
    if (result == CUDA_SUCCESS)
        result = tools_prepare(context);
    if (result == CUDA_SUCCESS && plan->uses_heap)
        result = heap_prepare(context);
    if (result == CUDA_SUCCESS && process.options.checks & CHECK_INIT && has_shared_memory(plan))
        result = add_table(context, &context->shared_marks, SHARED_MARKS * sizeof(uint64_t),
                           offsetof(struct device_counters, shared_marks));
    if (result == CUDA_SUCCESS && !context->unwritten_table && follows_reads(plan))
        result = add_unwritten_table(context);
    if (result == CUDA_SUCCESS && plan->checks_sync)
        result = add_table(context, &context->sync_table, sizeof(struct sync_table),
                           offsetof(struct device_counters, sync_table));
    if (result == CUDA_SUCCESS)
        races_prepare(context);
    return result;
}

static uint32_t wanted_outcomes(const struct kernel_plan *plan)
{
    const struct options *options = &process.options;
    /* What the checks do not see may have written anything. */
    bool sees_writes = options->checks & CHECK_INIT && !plan->has_unseen_accesses;
    return (options->checks & CHECK_BOUNDS ? (1U << OUTCOME_UNWRITTEN) - 1 : 0) |
           (sees_writes ? 1U << OUTCOME_UNWRITTEN : 0) |
           (options->checks & CHECK_SYNC ? 1U << OUTCOME_SYNC | 1U << OUTCOME_MAYBE_SYNC : 0) |
           (options->checks & CHECK_NAN ? 1U << OUTCOME_NAN : 0) |
           (options->checks & CHECK_INF ? 1U << OUTCOME_INF : 0) |
           (options->float_origin == FLOAT_ORIGIN_AUTO ? 1U << OUTCOME_PASSED_ON : 0);
}

CUresult device_state_upload(struct instance *instance, struct context *context, CUmodule module)
{
    const uint32_t errors =
        OUTCOMES_SKIPPED | 1U << OUTCOME_CROSSED | 1U << OUTCOME_UNWRITTEN | 1U << OUTCOME_SYNC;
    const struct kernel_plan *plan = instance->kernel->plan;
    size_t size = sizeof(struct device_kernel) + plan->sites.count * sizeof(struct device_site);
    AUTO_FREE struct device_kernel *state = calloc(1, size);
    if (!state)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *state = (struct device_kernel){
        .mailbox = context->mailbox_address,
        .counters = context->counters,
        .id = instance->id,
        .wanted = wanted_outcomes(plan),
        .traps = process.options.on_error == ON_ERROR_TRAP ? errors : 0,
        .may_be_suppressed = session_may_suppress(process.session, instance->kernel->shown_name),
        .site_count = plan->sites.count,
        .polls = plan->may_wait,
    };
    struct device_site *sites = (struct device_site *)(state + 1);
    VEC_EACH (site, plan->sites) {
        *sites = (struct device_site){.access = site->access};
        sites++->access.flags |= site->kind <= SITE_ATOMIC && site->argument >= 0 ? ACCESS_BY_ARGUMENT : 0;
    }
    size_t found_size;
    CUresult result = add_tables(context, plan);
    if (result == CUDA_SUCCESS)
        result = driver.cuModuleGetGlobal(&instance->state, &found_size, module, plan->state);
    return result ? result : context_upload(context, instance->state, state, size);
}
