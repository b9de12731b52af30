/* The driver's life in a process: start, each call's way in and out, fork and exit. */
#include "sim/driver/capture.h"
#include "sim/driver/context.h"
#include "sim/driver/memory.h"
#include "sim/driver/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
struct statistics statistics;
_Thread_local struct thread_state this_thread;

/* What a call that needs cuInit gets. */
static CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static bool has_started, is_forked_child;
static pthread_key_t thread_cleanup;

void complain(const char *format, ...)
{
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulator: %s\n", message);
}

static void forget_thread(void *thread)
{
    list_release(&((struct thread_state *)thread)->contexts);
}

static CUresult check_needs(enum needs needs)
{
    if (needs == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    TRY(state);
    REQUIRE(!this_thread.is_worker, NOT_PERMITTED);
    if (!this_thread.id) {
        REQUIRE(pthread_setspecific(thread_cleanup, &this_thread) == 0, OUT_OF_MEMORY);
        this_thread.id = next_id();
    }
    CUcontext context = NULL;
    if (needs >= NEEDS_CONTEXT)
        TRY(context_find_working(&context));
    return needs == NEEDS_NO_CAPTURE ? capture_check_unsafe_call() : CUDA_SUCCESS;
}

CUresult driver_enter(enum needs needs, bool per_thread_default)
{
    pthread_mutex_lock(&driver_lock);
    this_thread.per_thread_default = per_thread_default;
    CUresult result = check_needs(needs);
    if (result)
        pthread_mutex_unlock(&driver_lock);
    return result;
}

CUresult driver_leave(CUresult result)
{
    queue_wait_for_room();
    pthread_mutex_unlock(&driver_lock);
    return result;
}

static void write_statistics(const char *path)
{
    FILE *file = fopen(path, "we");
    if (file)
        fprintf(file,
                "{\"warp_instructions\": %" PRIu64 ", \"launches\": %" PRIu64 ", \"bytes_copied\": %" PRIu64
                ", \"modules_loaded\": %" PRIu64 ", \"host_reads\": %" PRIu64 ", \"host_writes\": %" PRIu64
                "}\n",
                statistics.warp_instructions, statistics.launches, statistics.bytes_copied,
                statistics.modules_loaded, statistics.host_reads, statistics.host_writes);
    if (!file || fclose(file) != 0)
        complain("cannot write GPUDBG_SIM_STATS=%s: %s", path, strerror(errno));
}

/* Like the real driver's, this runs before the exit handlers that were registered before cuInit. */
static void shut_down(void)
{
    if (is_forked_child)
        return;
    pthread_mutex_lock(&driver_lock);
    state = CUDA_ERROR_DEINITIALIZED;
    context_fail_all(state);
    if (settings.stats_path)
        write_statistics(settings.stats_path);
    pthread_mutex_unlock(&driver_lock);
}

/* The child has none of the workers, and perhaps a lock that one of them held. */
static void disown_in_child(void)
{
    pthread_mutex_init(&driver_lock, NULL);
    is_forked_child = true;
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult start(void)
{
    settings_read();
    REQUIRE(settings.device_count > 0, NO_DEVICE);
    TRY(address_space_init());
    REQUIRE(pthread_key_create(&thread_cleanup, forget_thread) == 0, OUT_OF_MEMORY);
    REQUIRE(pthread_atfork(NULL, NULL, disown_in_child) == 0 && atexit(shut_down) == 0, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult driver_init(unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    if (!has_started) {
        has_started = true;
        state = start();
    }
    return state;
}

CUresult driver_get_version(int *version)
{
    return GIVE(version, settings.driver_version);
}

/* For calls that only tune or profile hardware. */
CUresult driver_ignore_hint(void)
{
    return CUDA_SUCCESS;
}

static const struct error {
    CUresult code;
    const char *name, *text;
} errors[] = {
#define BOTH(driver, runtime, text) {driver, #driver, text},
#define RUNTIME(runtime, text)
#include "sim/errors.def"
};

static const struct error *find_error(CUresult code)
{
    static const struct error unknown;
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return &unknown;
}

CUresult error_get_name(CUresult code, const char **name)
{
    REQUIRE(state != CUDA_ERROR_DEINITIALIZED, DEINITIALIZED);
    TRY(GIVE(name, find_error(code)->name));
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult error_get_string(CUresult code, const char **text)
{
    TRY(GIVE(text, find_error(code)->text));
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
