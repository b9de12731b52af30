/* The rest of the public calls. They exist so that programs load, and say their name if they are called. */
#include "core/session/run_state.h"
#include "sim/blas/blas.h"

/* A program that ignores the status would go on with a wrong result, so the run must fail. */
static cublasStatus_t refuse(const char *message, bool spoils_results)
{
    if (spoils_results)
        run_state_note_trouble(message);
    return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s", message);
}

#define REFUSE(name, spoils_results)                                       \
    EXPORT cublasStatus_t refused_##name(void) __asm__("cublas" #name);    \
    cublasStatus_t refused_##name(void)                                    \
    {                                                                      \
        return refuse("cublas" #name " is not simulated", spoils_results); \
    }
#define LACK(name) REFUSE(name, true)
#define IGNORABLE(name) REFUSE(name, false)
#include "sim/blas/refused.def"
