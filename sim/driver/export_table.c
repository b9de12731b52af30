/* cuGetExportTable. NVIDIA's runtime, which is also inside each of its libraries, cannot start without these
 * private tables. A call means that a copy of it was not sent to ours, so the run must fail. */
#include "core/load/source.h"
#include "core/session/run_state.h"
#include "sim/driver/driver.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

/* The file that called the driver; NULL for one of NVIDIA's compilers, which manage without. */
static const char *find_caller(void)
{
    enum { FRAMES = 8 };
    void *frames[FRAMES];
    const char *first = NULL;
    Dl_info self = {0}, caller;
    dladdr(find_caller, &self);
    for (int i = 0, count = backtrace(frames, FRAMES); i < count; i++) {
        if (!dladdr(frames[i], &caller) || !caller.dli_fname)
            continue;
        if (strstr(caller.dli_fname, "libnvrtc") || strstr(caller.dli_fname, "libnvJitLink"))
            return NULL;
        if (caller.dli_fbase == self.dli_fbase)
            first = NULL; /* a sanitizer's frame may come before ours */
        else if (!first)
            first = caller.dli_fname;
    }
    return first ? first : "the program";
}

static const char *why_it_cannot_start(const char *file)
{
    const char *preloaded = getenv("LD_PRELOAD");
    if (is_closed_library(file) && !starts_with(basename(file), "libcublas"))
        return "is a library of NVIDIA's that needs a GPU";
    if (!preloaded || !strstr(preloaded, "libsimredirect.so"))
        return "has NVIDIA's own CUDA runtime: run it with `gpudbg run --sim`, or link with `nvcc -cudart "
               "shared`";
    return "has a CUDA runtime that the simulator cannot replace, because it is stripped or older than "
           "CUDA 12. If it came prebuilt, as Warp and RMM do, it needs a GPU. If you build it, keep its "
           "symbols, or link with `nvcc -cudart shared` (in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)";
}

CUresult driver_get_export_table(const void **table, const CUuuid *id)
{
    static struct list explained; /* the loader's own strings */
    REQUIRE(table && id, INVALID_VALUE);
    *table = NULL;
    /* The dynamic loader has a lock of its own, and constructors call the driver with that one held. */
    pthread_mutex_unlock(&driver_lock);
    const char *file = find_caller();
    pthread_mutex_lock(&driver_lock);
    if (file && !list_has(&explained, file)) {
        char message[1024];
        snprintf(message, sizeof message, "%.700s %s", file, why_it_cannot_start(file));
        complain("%s", message);
        run_state_note_trouble(message);
        list_add(&explained, (void *)file);
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}
