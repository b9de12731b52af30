#include "preload/logging/call_log.h"

#define GPUDBG_DISABLE
#include "core/session/call_groups.h"
#include "include/gpudbg/gpudbg.h"
#include "preload/memory/pools.h"
#include "preload/process.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define X(name, spelling, bit) _Static_assert(GPUDBG_LOG_##name##_CALLS == (bit), spelling);
CALL_GROUPS(X)
#undef X

static const uint64_t second = 1000000000;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static atomic_uint is_enabled, mask;
static atomic_int level;
static _Atomic uint64_t cap, written; /* bytes; a cap of 0 is none */
static uint64_t start_time;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * second + time.tv_nsec;
}

/* ---- Switching ---- */

static void toggle(int number)
{
    (void)number;
    is_enabled ^= 1;
}

/* The session names bad values, if the process turns out to use CUDA. */
static void ignore_complaint(void *context, const char *line)
{
    (void)context;
    (void)line;
}

static void start(void)
{
    int saved_errno = errno;
    struct options options;
    options_load(&options, environ, ignore_complaint, NULL);
    unsigned chosen = UINT_MAX;
    if (options.log_mask)
        call_mask_parse(options.log_mask, &chosen);
    start_time = now();
    mask = chosen;
    level = GPUDBG_LOG_DEBUG;
    cap = options.log_size;
    is_enabled = options.level >= LEVEL_DEBUG;
    if (options.log_signal != LOG_SIGNAL_NONE)
        sigaction(options.log_signal == LOG_SIGNAL_USR1 ? SIGUSR1 : SIGUSR2,
                  &(struct sigaction){.sa_handler = toggle, .sa_flags = SA_RESTART}, NULL);
    options_release(&options);
    errno = saved_errno;
}

/* The signal may come before the first driver call, and would then end the process. */
__attribute__((constructor)) static void listen_early(void)
{
    if (getenv("GPUDBG_LOG_SIGNAL"))
        pthread_once(&started, start);
}

EXPORTED __typeof__(gpudbg_set_logging_params) gpudbg_v1_set_logging_params;
EXPORTED __typeof__(gpudbg_enable_logging) gpudbg_v1_enable_logging, gpudbg_v1_disable_logging;

gpudbg_status gpudbg_v1_set_logging_params(int new_level, size_t size, unsigned new_mask)
{
    if (new_level < GPUDBG_LOG_OFF)
        return GPUDBG_REFUSED;
    pthread_once(&started, start);
    level = new_level;
    mask = new_mask;
    cap = size;
    written = 0;
    return GPUDBG_DONE;
}

static gpudbg_status set_enabled(bool value)
{
    pthread_once(&started, start);
    is_enabled = value;
    return GPUDBG_DONE;
}

gpudbg_status gpudbg_v1_enable_logging(void)
{
    return set_enabled(true);
}

gpudbg_status gpudbg_v1_disable_logging(void)
{
    return set_enabled(false);
}

/* ---- Lines ---- */

uint64_t call_log_begin(const struct route *route)
{
    pthread_once(&started, start);
    if (!is_enabled || level == GPUDBG_LOG_OFF || (cap && written > cap))
        return 0;
    return mask & call_group_of(route->base_name) ? now() : 0;
}

static void write_within_cap(const struct text *line)
{
    uint64_t limit = cap, before = atomic_fetch_add(&written, line->length);
    if (!limit || before + line->length <= limit) {
        process_write(text_string(line));
    } else if (before <= limit) {
        AUTO_TEXT struct text notice = {0};
        text_format(&notice,
                    "gpudbg: the log of calls has reached its size, %" PRIu64
                    " bytes; later ones are left out\n",
                    limit);
        process_write(text_string(&notice));
    }
}

void call_log_end(const struct route *route, uint64_t began, CUresult result,
                  const struct argument *arguments)
{
    uint64_t took = now() - began, at = began - start_time;
    if (level < GPUDBG_LOG_INFO && (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY))
        return;
    AUTO_TEXT struct text line = {0};
    text_format(&line, "gpudbg: [%" PRIu64 ".%06" PRIu64 " thread %d] %s: %s in %" PRIu64 ".%" PRIu64 " us",
                at / second, at % second / 1000, gettid(), route->name, driver_error_name(result),
                took / 1000, took % 1000 / 100);
    arguments_describe(&line, arguments, result == CUDA_SUCCESS);
    text_add(&line, "\n");
    if (!line.failed)
        write_within_cap(&line);
}
