#include "preload/launch.h"

#include "core/session/selection.h"
#include "preload/breaks/breaks.h"
#include "preload/coverage.h"
#include "preload/memory/bounds_cache.h"
#include "preload/memory/heap.h"
#include "preload/memory/memory.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"
#include "preload/races.h"
#include "preload/stack_limit.h"
#include "preload/tool/tools.h"
#include "preload/watch.h"

enum { EXACT_LAUNCHES = 4, MAX_EXTRA_ITEMS = 16, SMALL_LAUNCH_THREADS = 8192, SAMPLED_BYTES = 256 };
enum { SAMPLED_LAUNCHES = 4, SAMPLED_END_BYTES = 64, LARGE_BUFFER_BYTES = 1 << 20 };

static const char out_of_memory[] = "out of memory";

/* The buffer that `extra` describes, if it holds `needed` bytes. The driver is left to judge other sizes. */
static char *extra_buffer(void **extra, size_t needed)
{
    char *buffer = NULL;
    const size_t *size = NULL;
    for (int i = 0; i < MAX_EXTRA_ITEMS && extra[i] != CU_LAUNCH_PARAM_END; i += 2) {
        if (extra[i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[i + 1];
        else if (extra[i] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[i + 1];
        else
            return NULL;
    }
    return size && *size == needed ? buffer : NULL;
}

static bool find_arguments(void **arguments, const struct kernel_plan *plan, const struct request *request)
{
    const struct kernel_parameter *parameters = plan->parameters.items;
    uint32_t count = plan->parameters.count - 1;
    if (request->arguments && request->extra)
        return false;
    char *buffer =
        count && request->extra
            ? extra_buffer(request->extra, parameters[count - 1].offset + parameters[count - 1].size)
            : NULL;
    for (uint32_t i = 0; i < count; i++) {
        arguments[i] = buffer               ? buffer + parameters[i].offset
                       : request->arguments ? request->arguments[i]
                                            : NULL;
        if (!arguments[i])
            return false;
    }
    return true;
}

/* One block holds the pointers, our parameter, and a copy of the program's arguments, which a graph needs. */
static const char *build_arguments(struct checked_launch *launch, const struct request *request)
{
    const struct kernel_plan *plan = launch->kernel->plan;
    const struct kernel_parameter *parameters = plan->parameters.items;
    uint32_t count = plan->parameters.count - 1;
    size_t pointer_bytes = align_up((count + 1) * sizeof(void *), sizeof(struct device_launch));
    launch->arguments = calloc(1, pointer_bytes + parameters[count].offset + parameters[count].size);
    if (!launch->arguments)
        return out_of_memory;
    if (!find_arguments(launch->arguments, plan, request))
        return "its arguments are not as its PTX describes them";
    char *values = (char *)launch->arguments + pointer_bytes;
    for (uint32_t i = 0; i < count; i++)
        launch->arguments[i] =
            memcpy(values + parameters[i].offset, launch->arguments[i], parameters[i].size);
    launch->ours = launch->arguments[count] = values + parameters[count].offset;
    launch->ours->kernel = launch->instance->state;
    return NULL;
}

static const char *find_instance(struct checked_launch *launch, const struct request *request,
                                 struct handle handle)
{
    CUcontext context = handle.is_kernel ? request->context : handle.context;
    if (!context && driver.cuStreamGetCtx(request->stream, &context))
        return "the driver does not tell its context";
    launch->context = context;
    if (kernel_needs_load(launch->kernel, context) && completion_is_stuck(context, &request->stream))
        return "loading the checked code would wait for a kernel that may be waiting for this one: "
               "call cudaFuncGetAttributes on both before launching either";
    launch->instance = kernel_instance(launch->kernel, context, request->function, handle.is_kernel);
    if (launch->instance)
        launch->kernel = launch->instance->kernel;
    if (!launch->instance || !launch->instance->context)
        return launch->instance && launch->instance->refusal ? launch->instance->refusal : out_of_memory;
    if (request->threads > launch->instance->max_threads)
        return "the checked code needs too many registers for a block of this size: use smaller blocks";
    instance_copy_attributes(launch->instance);
    if (!instance_keeps_occupancy(launch->instance, request->blocks, request->threads, request->shared_bytes))
        return "its blocks may wait for each other, and fewer of the checked code fit at once: launch fewer "
               "blocks";
    return build_arguments(launch, request);
}

struct checked_launch launch_prepare(const struct request *request)
{
    struct handle handle = handles_identify(request->function);
    struct checked_launch launch = {.kernel = handle.kernel,
                                    .is_small = request->blocks &&
                                                request->blocks * request->threads <= SMALL_LAUNCH_THREADS};
    const char *gap = handle.kernel ? find_instance(&launch, request, handle) : out_of_memory;
    if (gap)
        launch_give_up(&launch, gap);
    else
        launch_refresh(&launch);
    return launch;
}

static enum variant choose_variant(const struct checked_launch *launch)
{
    const CUfunction *clones = launch->instance->clones;
    bool wants_origins = launch->kernel->checked_launches < EXACT_LAUNCHES || launch->kernel->needs_origins;
    return clones[VARIANT_EXACT] && (wants_origins || !clones[VARIANT_CHEAP]) ? VARIANT_EXACT : VARIANT_CHEAP;
}

uint64_t launch_pointer(const struct checked_launch *launch, uint32_t argument, uint32_t offset)
{
    uint64_t pointer;
    memcpy(&pointer, (char *)launch->arguments[argument] + offset, sizeof pointer);
    return pointer;
}

/* Only the helper can see a pointer stay in its allocation, which tells an overrun from a pointer that was
 * meant to start outside its buffer. So where that costs little, a few valid bytes fail the quick test: the
 * first that an inner pointer reaches, and the last before a neighbour that no guard keeps off. */
static struct device_bounds sampled_bounds(const struct checked_launch *launch,
                                           const struct pointer_argument *argument, uint64_t pointer,
                                           struct device_bounds whole)
{
    uint64_t launches = launch->kernel->checked_launches;
    if ((!argument->before && !argument->after) || pointer < whole.base || pointer >= whole.end)
        return whole;
    /* Every thread may read the end of a small buffer. */
    bool is_inner = pointer > whole.base,
         is_end_cold = argument->is_written || whole.end - whole.base > LARGE_BUFFER_BYTES;
    if ((launches < SAMPLED_LAUNCHES || (is_inner && is_end_cold)) && memory_has_neighbour_at(whole.end))
        whole.end -= SAMPLED_END_BYTES;
    if (is_inner && launch->is_small && !launches)
        whole.base = pointer + SAMPLED_BYTES;
    return whole;
}

bool launch_refresh(struct checked_launch *launch)
{
    struct device_bounds *bounds = (struct device_bounds *)(launch->ours + 1);
    bool has_changed = breaks_refresh_launch(launch);
    struct device_bounds whole = {0}, now = {0};
    uint64_t pointer = 0, inner = 0, salt = bounds_cache_salt(launch->instance);
    VEC_EACH (argument, launch->kernel->plan->pointers) {
        uint64_t previous = pointer;
        pointer = launch_pointer(launch, argument->argument, argument->offset);
        if (pointer != previous)
            whole = memory_bounds_of(pointer);
        inner |= pointer != whole.base && whole.end ? LAUNCH_HAS_INNER_POINTER : 0;
        now = pointer_limits(argument, pointer, sampled_bounds(launch, argument, pointer, whole), now);
        if (argument->is_for_shadow)
            now = (struct device_bounds){shadow_distance(whole.base), 0};
        has_changed |= now.base != bounds->base || now.end != bounds->end;
        *bounds++ = now;
    }
    HOLD(state_lock);
    CUfunction before = launch->clone;
    uint64_t tag =
        (launch->ours->tag & ~LAUNCH_SALT & ~LAUNCH_HAS_INNER_POINTER) | inner | salt << LAUNCH_SALT_SHIFT;
    has_changed |= (tag ^ launch->ours->tag) &
                   (launch->kernel->plan->caches_bounds ? UINT64_MAX : LAUNCH_HAS_INNER_POINTER);
    launch->ours->tag = tag;
    launch->clone = launch->instance->clones[choose_variant(launch)];
    return has_changed || launch->clone != before;
}

bool launch_set_number(struct checked_launch *launch, uint64_t number)
{
    uint64_t before = launch->ours->tag;
    launch->ours->tag = (before & (LAUNCH_SALT | LAUNCH_HAS_INNER_POINTER)) | number;
    return launch->ours->tag != before;
}

void launch_release(struct checked_launch *launch)
{
    free(launch->arguments);
    launch->arguments = NULL;
}

void launch_give_up(struct checked_launch *launch, const char *why)
{
    launch_release(launch);
    *launch = (struct checked_launch){.kernel = launch->kernel, .gap = why, .context = launch->context};
}

const char *launch_hindrance(const struct checked_launch *launch, uint64_t number)
{
    if (!process.options.checks && !launch->kernel->plan->has_probes && !tools_loaded())
        return NO_CHECK_REASON;
    if (breaks_lack_table(launch))
        return "there is no memory for the table of breakpoints and watchpoints";
    if (!launch_list_selects(process.options.launches, number))
        return "GPUDBG_LAUNCHES leaves it out";
    return stack_limit_meet(launch->instance);
}

uint64_t launch_take_numbers(size_t count)
{
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    for (size_t i = 0; i < count; i++)
        watch_note_launch(++process.launches, stack);
    return process.launches - count + 1;
}

static void add_to_coverage(const struct checked_launch *launch, struct launch_record *record)
{
    HOLD(state_lock);
    struct instance *instance = launch->kernel && launch->clone ? launch->instance : NULL;
    if (instance && !record->gap)
        record->gap = races_gap(instance);
    coverage_count(record, instance);
}

static bool may_read_stale_shadow(const struct checked_launch *launch)
{
    if (!shadows_are_stale())
        return false;
    const struct kernel_plan *plan = launch->kernel->plan;
    VEC_EACH (use, plan->buffers)
        if (use->is_read &&
            (!launch->arguments || shadow_is_stale(launch_pointer(launch, use->argument, use->offset))))
            return true;
    return plan->elsewhere.is_read;
}

struct launch_record launch_count(const struct checked_launch *launch, uint64_t number)
{
    struct launch_record record = {number, "a kernel of unknown name", launch->gap, false};
    if (launch->kernel)
        record =
            (struct launch_record){number, launch->kernel->shown_name,
                                   launch->clone ? launch->kernel->plan->gap : launch->gap, launch->clone};
    if (launch->clone && !process.options.checks)
        record = (struct launch_record){number, record.kernel, NO_CHECK_REASON, false};
    if (!launch->kernel || !launch->clone || launch->kernel->plan->has_unseen_accesses)
        memory_note_unchecked_writes();
    if (!record.gap)
        record.gap = memory_gap();
    if (!record.gap && launch->kernel && may_read_stale_shadow(launch))
        record.gap = "not checked: unwritten reads of memory that unchecked code may have written";
    if (!launch->clone) {
        contexts_allow_unknown_memory("a kernel runs unchecked");
        heap_note_unchecked(launch->kernel);
    }
    add_to_coverage(launch, &record);
    process_say(LEVEL_TRACE, "launch %llu: %s: %s", (unsigned long long)number, record.kernel,
                record.gap ? record.gap : "checked");
    return record;
}

void launch_take_back(const struct launch_record *record)
{
    HOLD(state_lock);
    coverage_take_back(record);
}

void launch_return_numbers(uint64_t first, size_t count)
{
    HOLD(state_lock);
    /* A change to the map that another thread has made meanwhile holds only for later numbers. */
    if (process.launches == first + count - 1 && process.allocations.changed_after < first)
        process.launches -= count;
}
