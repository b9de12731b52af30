/* A launch's module, shape, settings and arguments. */
#include "preload/record/snapshot.h"

#include "preload/process.h"
#include "preload/record/kept_module.h"
#include "preload/record/settings.h"

#include <errno.h>

enum { MAX_EXTRA_ITEMS = 16 };

struct taking {
    struct snapshot *snapshot;
    const struct subject *subject;
    struct kept_module *module;
    unsigned capability;
    CUfunction function;
};

static void describe_launch(const struct taking *taking)
{
    struct recording *recording = &taking->snapshot->recording;
    const CUlaunchConfig *config = taking->subject->config;
    recording->launch = (struct recorded_launch){
        .kernel = taking->subject->launch->kernel->name,
        .number = taking->subject->number,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .shared_bytes = config->sharedMemBytes,
        .capability = taking->capability,
        .program = program_invocation_short_name,
        .release = GPUDBG_VERSION,
    };
    VEC_EACH (image, taking->module->images)
        VEC_PUSH(&recording->arena, recording->images, *image);
    settings_record(recording, &taking->module->choices, taking->function, config,
                    taking->subject->is_cooperative);
}

static struct blob extra_buffer(void **extra)
{
    struct blob buffer = {0};
    for (int i = 0; extra && i < MAX_EXTRA_ITEMS && extra[i] != CU_LAUNCH_PARAM_END; i += 2) {
        if (extra[i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer.data = extra[i + 1];
        else if (extra[i] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[i + 1])
            buffer.size = *(size_t *)extra[i + 1];
    }
    return buffer;
}

/* False after the last. */
static bool find_parameter(const struct taking *taking, uint32_t index, size_t *offset, size_t *size)
{
    const struct kernel_plan *plan = taking->subject->launch->kernel->plan;
    if (plan) {
        *offset = plan->parameters.items[index].offset;
        *size = plan->parameters.items[index].size;
        return index + 1 < plan->parameters.count;
    }
    CUresult result = driver.cuFuncGetParamInfo(taking->function, index, offset, size);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE)
        arena_fail(&taking->snapshot->recording.arena, 0, 0,
                   "the driver does not describe its parameters: %s", driver_error_name(result));
    return result == CUDA_SUCCESS;
}

static void add_arguments(const struct taking *taking)
{
    struct recording *recording = &taking->snapshot->recording;
    const struct request *request = taking->subject->request;
    struct blob buffer = extra_buffer(request->extra);
    size_t offset, size;
    for (uint32_t i = 0; find_parameter(taking, i, &offset, &size); i++) {
        const void *value = request->arguments                            ? request->arguments[i]
                            : buffer.data && offset + size <= buffer.size ? buffer.data + offset
                                                                          : NULL;
        if (!value)
            arena_fail(&recording->arena, 0, 0, "gpudbg does not have its arguments");
        VEC_PUSH(&recording->arena, recording->arguments,
                 (struct blob){arena_copy(&recording->arena, value, size), size});
    }
}

static void add_variables(const struct taking *taking)
{
    const struct kernel_plan *plan = taking->subject->launch->kernel->plan;
    if (!taking->module->variables.count || (plan && !plan->variables.count && plan->stack == STACK_KNOWN))
        return;
    CUmodule module;
    CUresult result = driver.cuFuncGetModule(&module, taking->function);
    if (result != CUDA_SUCCESS)
        arena_fail(&taking->snapshot->recording.arena, 0, 0, "the driver does not tell its module: %s",
                   driver_error_name(result));
    VEC_EACH (name, taking->module->variables) {
        CUdeviceptr base;
        size_t size;
        /* The compiler drops those that nothing uses. */
        if (driver.cuModuleGetGlobal(&base, &size, module, *name) == CUDA_SUCCESS && size)
            snapshot_add_variable(taking->snapshot, *name, base, size);
    }
}

static const char *find_omission(const struct taking *taking)
{
    const struct kernel_plan *plan = taking->subject->launch->kernel->plan;
    if (plan && plan->gap && (strstr(plan->gap, "textures") || strstr(plan->gap, "surfaces")))
        return "textures and surfaces";
    return taking->snapshot->context->heap_blocks && taking->subject->number > 1
               ? "blocks from an earlier kernel's malloc"
               : NULL;
}

static void take(void *context)
{
    const struct taking *taking = context;
    describe_launch(taking);
    taking->snapshot->recording.launch.omitted = find_omission(taking);
    add_arguments(taking);
    add_variables(taking);
    snapshot_add_reachable(taking->snapshot);
}

static bool list_variables(const struct taking *taking, struct diag *diag)
{
    if (taking->module->has_listed_variables)
        return true;
    HOLD(device_lock);
    return kept_module_list_variables(taking->module, taking->capability, diag);
}

bool snapshot_take(struct snapshot *snapshot, const struct subject *subject, struct diag *diag)
{
    const struct program *program = subject->launch->kernel->program;
    if (!program || !program->kept)
        return diag_fail(diag, "its module was loaded in a way that gpudbg does not see");
    if (!(snapshot->context = context_current()))
        return diag_fail(diag, "gpudbg could not set itself up on the device");
    CUdevice device;
    void *function = subject->request->function;
    struct taking taking = {snapshot, subject, program->kept, driver_capability(&device), function};
    if (handles_identify(function).is_kernel && driver.cuKernelGetFunction(&taking.function, function))
        return diag_fail(diag, "the driver could not load it");
    return list_variables(&taking, diag) && arena_run(&snapshot->recording.arena, take, &taking, diag);
}
