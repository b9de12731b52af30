/* What the calls of gpudbg.h in this folder share. A test opens its session first of all, so each works
 * before the driver is loaded, and starts gpudbg's own session only when it has a finding. */
#pragma once

#include "core/base/text.h"
#include "preload/interface.h"
#include "preload/memory/findings.h"

/* Like DEFINE_CALL, but `action` gives the status. */
#define DEFINE_ANSWER(name, parameters, action)                                                           \
    EXPORTED gpudbg_status gpudbg_v1_##name parameters;                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(gpudbg_v1_##name), __typeof__(gpudbg_##name)), \
                   #name);                                                                                \
    gpudbg_status gpudbg_v1_##name parameters                                                             \
    {                                                                                                     \
        __attribute__((unused)) const char *call = "gpudbg_" #name;                                       \
        int saved_errno = errno;                                                                          \
        gpudbg_status status = calls_are_answered() ? (action) : GPUDBG_ABSENT;                           \
        errno = saved_errno;                                                                              \
        return status;                                                                                    \
    }

/* False in a forked child, and after the summary. */
bool calls_are_answered(void);
/* Makes sure that there is a session for a finding, and a summary. None of these may have the state lock. */
bool calls_can_report(void);
/* GPUDBG_DONE if `why` is NULL. Otherwise it makes a finding of that. */
gpudbg_status calls_refuse_if(const char *call, const char *why);
/* Takes in what the device has completed, without waiting for more. */
void calls_catch_up(void);

extern const char calls_out_of_memory[];
/* Hands the string to the program. Gives why it cannot, or NULL. */
const char *calls_give_text(struct text *text, char **out);
