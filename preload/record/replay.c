#include "preload/record/replay.h"

#include "core/record/entry.h"
#include "core/session/names.h"
#include "preload/memory/pools.h"
#include "preload/process.h"
#include "preload/record/kept_module.h"
#include "preload/record/recorder.h"
#include "preload/record/settings.h"

#include <inttypes.h>

#define FAIL(replay, ...) arena_fail(&(replay)->recording.arena, 0, 0, __VA_ARGS__)

void replay_require(struct replay *replay, CUresult result, const char *what)
{
    if (result != CUDA_SUCCESS)
        FAIL(replay, "the driver could not %s: %s", what, driver_error_name(result));
}

const struct host_stack *replay_stack(struct replay *replay, uint64_t id)
{
    struct arena *arena = &replay->recording.arena;
    const char *key = arena_format(arena, "%" PRIx64, id);
    const struct host_stack *stack = map_get(&replay->stacks, key, strlen(key));
    if (stack || !id)
        return stack;
    VEC(struct frame) frames = {0};
    VEC_EACH (frame, replay->recording.frames)
        if (frame->stack == id)
            VEC_PUSH(arena, frames,
                     (struct frame){(char *)frame->function, (char *)frame->file, frame->line,
                                    .object = (char *)frame->object, .offset = frame->offset,
                                    .build_id = (char *)frame->build_id});
    if (!(stack = host_stack_of_frames((struct stack){frames.items, frames.count})))
        FAIL(replay, "out of memory");
    map_put(arena, &replay->stacks, key, strlen(key), (void *)stack);
    return stack;
}

/* Calls that are not made through `driver` go to the hooks, as a program's would. */
static void start_device(struct replay *replay)
{
    CUresult result = cuInit(0);
    if (result || (result = driver.cuDeviceGet(&replay->device, 0)))
        FAIL(replay, "there is no GPU to use (%s); --sim replays on the CPU", driver_error_name(result));
    replay_reserve(replay);
    CUcontext context;
    replay_require(replay, driver.cuDevicePrimaryCtxRetain(&context, replay->device), "make a context");
    replay_require(replay, driver.cuCtxPushCurrent(context), "make a context");
    settings_apply_to_context(&replay->recording);
    if (!(replay->context = context_current()))
        FAIL(replay, "gpudbg could not set itself up on the device");
}

static void check_images(struct replay *replay)
{
    struct image_bytes whole;
    struct diag diag;
    VEC_EACH (image, replay->recording.images)
        if (!image_measure(image->data, image->size, &whole, &diag))
            FAIL(replay, "the recording is damaged: its module: %s", diag.message);
}

/* The recorded machine code runs if it can. A link's result may lack what the linker was told later. */
static CUfunction load_kernel(struct replay *replay)
{
    struct recording *recording = &replay->recording;
    const struct blob *image = recording->images.items;
    struct jit_choices jit = settings_for_load(recording);
    struct load load = {&replay->module, .image = image->data, .jit = {jit.count, jit.options, jit.values},
                        .inputs = linked_inputs(&recording->arena, image, recording->images.count),
                        .capability = recording->launch.capability};
    struct diag lack = {0};
    bool has_ptx =
        source_open(&replay->source, image->data, image->size, load.inputs, load.capability, &lack) &&
        source_parse(&replay->source, &lack);
    CUresult result = CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (!has_ptx || !load.inputs)
        result = driver.cuModuleLoadDataEx(&replay->module, image->data, jit.count, jit.options, jit.values);
    if (result != CUDA_SUCCESS && has_ptx)
        result = driver.cuModuleLoadDataEx(&replay->module, replay->source.part.ptx, jit.count, jit.options,
                                           jit.values);
    if (result != CUDA_SUCCESS)
        FAIL(replay, "the driver could not load the module, which ran on sm_%u: %s%s%s", load.capability,
             driver_error_name(result), has_ptx ? "" : "; ", has_ptx ? "" : lack.message);
    loaded(&(struct call){0}, result, load);
    CUfunction function;
    replay_require(replay, cuModuleGetFunction(&function, replay->module, recording->launch.kernel),
                   "find the kernel");
    settings_apply_to_function(recording, function);
    return function;
}

/* The driver takes as many arguments, and as many bytes of each, as the kernel has. */
static void **list_arguments(struct replay *replay, CUfunction function)
{
    struct recording *recording = &replay->recording;
    void **arguments = ARENA_ARRAY(&recording->arena, void *, recording->arguments.count + 1);
    size_t offset, size;
    for (uint32_t i = 0; driver.cuFuncGetParamInfo(function, i, &offset, &size) == CUDA_SUCCESS; i++)
        if (i == recording->arguments.count || recording->arguments.items[i].size != size)
            FAIL(replay, "the recording is damaged: its arguments are not its kernel's");
    for (uint32_t i = 0; i < recording->arguments.count; i++)
        arguments[i] = recording->arguments.items[i].data;
    return arguments;
}

static void set_next_launch(uint64_t number)
{
    HOLD(state_lock);
    process.launches = number - 1;
}

static CUresult launch_again(struct replay *replay, CUfunction function)
{
    const struct recorded_launch *launch = &replay->recording.launch;
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    CUlaunchConfig config = {launch->grid[0],      launch->grid[1],
                             launch->grid[2],      launch->block[0],
                             launch->block[1],     launch->block[2],
                             launch->shared_bytes, NULL,
                             attributes,           settings_for_launch(&replay->recording, attributes)};
    void **arguments = list_arguments(replay, function);
    set_next_launch(launch->number);
    host_stack_stand_in(replay_stack(replay, launch->stack));
    replay_require(replay, cuLaunchKernelEx(&config, function, arguments, NULL), "launch the kernel");
    return cuStreamSynchronize(NULL);
}

static void run(void *context)
{
    struct replay *replay = context;
    const struct recorded_launch *launch = &replay->recording.launch;
    check_images(replay);
    start_device(replay);
    char *kernel = demangle(launch->kernel);
    process_say(LEVEL_INFO, "replaying launch %" PRIu64 " of %s, which %s made on sm_%" PRIu64,
                launch->number, kernel ? kernel : launch->kernel,
                launch->program ? launch->program : "a program", launch->capability);
    free(kernel);
    recorder_tell_omission(launch);
    CUfunction function = load_kernel(replay);
    replay_restore_memory(replay);
    replay_compare(replay, launch_again(replay, function));
}

EXPORTED replay_entry REPLAY_ENTRY;

enum replay_verdict REPLAY_ENTRY(const struct recording *recording, struct diag *diag)
{
    /* Findings use its names until the process ends. */
    static struct replay replay;
    replay.recording = *recording;
    if (!process_is_checking()) {
        diag_fail(diag, "out of memory");
        return REPLAY_FAILED;
    }
    /* The program would have freed its buffers later. */
    process.options.checks &= ~CHECK_LEAK;
    if (!arena_run(&replay.recording.arena, run, &replay, diag))
        return REPLAY_FAILED;
    HOLD(state_lock);
    bool has_errors = session_tally(process.session, 0).by_severity[SEVERITY_ERROR];
    return replay.does_match || (has_errors && process.options.exit_code) ? REPLAY_DONE : REPLAY_DIFFERS;
}
