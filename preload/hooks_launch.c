/* Launches of single kernels. */
#include "preload/breaks/breaks.h"
#include "preload/inspect/inspector.h"
#include "preload/launch.h"
#include "preload/memory/faults.h"
#include "preload/memory/flights.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/memory.h"
#include "preload/process.h"
#include "preload/record/recorder.h"
#include "preload/tool/tools.h"
#include "preload/trace/tracing.h"

bool is_capturing(const struct call *call, CUstream stream)
{
    if (captures_to_cig(call_stream(call, stream)))
        return true;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(call_stream(call, stream), &status);
    return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult send(const struct call *call, enum launch_form form, const CUlaunchConfig *config,
                     CUfunction function, void **arguments, void **extra)
{
    if (form == LAUNCH_EXTENDED || !config)
        return ((__typeof__(cuLaunchKernelEx) *)call->real)(config, function, arguments, extra);
    if (form == LAUNCH_COOPERATIVE)
        return ((__typeof__(cuLaunchCooperativeKernel) *)call->real)(
            function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
            config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, arguments);
    return ((__typeof__(cuLaunchKernel) *)call->real)(
        function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX, config->blockDimY,
        config->blockDimZ, config->sharedMemBytes, config->hStream, arguments, extra);
}

static const char *why_refused(CUresult result)
{
    return result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
               ? "too few blocks of the checked code fit for a cooperative launch: launch fewer blocks"
               : "the driver refused to launch the checked code";
}

static CUresult captured(const struct call *call, CUresult result, const CUlaunchConfig *config,
                         CUfunction function)
{
    const struct kernel *refused = result ? handles_find(function).kernel : NULL;
    if (refused && result != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        faults_describe_launch(refused->shown_name, function, config);
    return captures_to_cig(call_stream(call, config->hStream))
               ? launched_unchecked(result, function, "it was captured for a graphics API")
               : result;
}

CUresult hook_launch(const struct call *call, enum launch_form form, const CUlaunchConfig *config,
                     CUfunction function, void **arguments, void **extra)
{
    if (!config || !function)
        return send(call, form, config, function, arguments, extra);
    /* A capture records the original; clones are put in when the graph is instantiated. */
    if (is_capturing(call, config->hStream))
        return captured(call, send(call, form, config, function, arguments, extra), config, function);
    struct request request = {function,
                              NULL,
                              call_stream(call, config->hStream),
                              (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ,
                              arguments,
                              extra,
                              (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ,
                              config->sharedMemBytes};
    struct checked_launch launch = launch_prepare(&request);
    uint64_t number = launch_take_numbers(1);
    struct take *take =
        recorder_begin(&(struct subject){&request, config, form == LAUNCH_COOPERATIVE, &launch, number});
    struct inspection inspection = {.stream = request.stream};
    inspection_add_launch(&inspection, &launch, &request, number);
    inspection_prepare(&inspection);
    struct tracing tracing = tracing_of_launch(&launch, &request);
    const char *hindrance = launch.clone ? launch_hindrance(&launch, number) : NULL;
    if (hindrance)
        launch_give_up(&launch, hindrance);

    CUresult result = CUDA_SUCCESS;
    struct launch_record record = launch_count(&launch, number);
    if (record.gap)
        guard_zones_prepare(&request, &record);
    tools_before_launch(&launch, launch.clone, tools_launch_shape(number, config, request.stream));
    struct passage passage = passage_start(request.stream);
    if (launch.clone) {
        launch_set_number(&launch, number);
        memory_note_launch(&launch, number, request.stream);
        if ((result = TRACED(&tracing, send(call, form, config, launch.clone, launch.arguments, NULL)))) {
            launch_take_back(&record);
            launch_give_up(&launch, why_refused(result));
            record = launch_count(&launch, number);
        }
    }
    if (!launch.clone && (result = TRACED(&tracing, send(call, form, config, function, arguments, extra)))) {
        launch_take_back(&record);
        launch_return_numbers(number, 1);
        faults_describe_launch(record.kernel, function, config);
    }
    tracing_end_launch(&tracing, result, &launch, &record, config);
    if (result == CUDA_SUCCESS) {
        passage_add(&passage, &launch, &record, launch.clone);
        tools_after_launch(&launch, launch.clone, tools_launch_shape(number, config, request.stream));
    }
    launch_release(&launch);
    if (result == CUDA_SUCCESS)
        flights_add(&record, 1, request.stream, gates_judge(launch.kernel, &request, request.blocks == 1));
    guard_zones_finish(result == CUDA_SUCCESS);
    inspection_finish(&inspection, result == CUDA_SUCCESS);
    recorder_end(take, result == CUDA_SUCCESS);
    if (result == CUDA_SUCCESS)
        completion_expect(&record, 1, request.stream);
    passage_finish(&passage);
    return result;
}

CUresult launched_unchecked(CUresult result, CUfunction function, const char *why)
{
    if (result != CUDA_SUCCESS)
        return result;
    struct checked_launch launch = {.kernel = handles_identify(function).kernel, .gap = why};
    struct launch_record record = launch_count(&launch, launch_take_numbers(1));
    tracing_note_launch(&record);
    return result;
}

CUresult launched_the_old_way(CUresult result, CUfunction function)
{
    return launched_unchecked(result, function,
                              "it was launched with cuLaunchGrid or its like: use cuLaunchKernel");
}

CUresult launched_on_devices(CUresult result, const CUDA_LAUNCH_PARAMS *launches, unsigned count)
{
    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
        launched_unchecked(result, launches[i].function, "it was launched on several devices in one call");
    return result;
}
