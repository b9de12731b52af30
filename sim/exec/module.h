/* A loaded module and its kernels. */
#pragma once

#include "sim/exec/exec.h"

#include <pthread.h>

/* Each window is the generic view of one 32-bit address space. */
#define WINDOW(number) (EXEC_WINDOWS_START + ((uint64_t)(number) << 36))
#define SHARED_WINDOW WINDOW(1)
#define LOCAL_WINDOW WINDOW(2)
#define PARAM_WINDOW WINDOW(3)
#define CODE_WINDOW WINDOW(4)
#define WORKSPACE_WINDOW WINDOW(5)

enum {
    /* As on hardware since sm_80, a block's first kilobyte belongs to the system. */
    RESERVED_SHARED_BYTES = 1024,
    /* The .param addresses of a kernel's arguments start here. Lower ones are those of a function's
     * parameters, which live in local memory. */
    ARGUMENTS_START = 1 << 28,
    CONST_BANK_BYTES = 64 * 1024,
    FUNCTION_SPACING = 16,
};

struct exec_module {
    const struct ptx_module *ptx;
    pthread_mutex_t lock; /* guards `arena` and what is made on first use */
    struct arena arena;
    struct map addresses; /* of .global and .const variables, each within its own space */
    struct exec_range const_bank;
    uint32_t const_bytes;
    VEC(struct exec_kernel) kernels;
};

/* Shared variables lie at different addresses in different kernels, so each kernel decodes its own copy of
 * the functions that it calls. */
struct exec_kernel {
    struct exec_module *module;
    const struct ptx_function *function;
    struct exec_kernel_info info;
    struct map addresses; /* of shared variables and parameters */
    uint32_t dynamic_shared_start;
    _Atomic(const struct routine *) *routines; /* by function index; NULL until the kernel is laid out */
};

/* Maps from a symbol to its address. */
void address_put(struct arena *arena, struct map *map, const struct ptx_symbol *symbol, uint64_t address);
bool address_get(const struct map *map, const struct ptx_symbol *symbol, uint64_t *address);

uint64_t function_address(const struct ptx_function *function);
/* NULL if no function is there. */
const struct ptx_function *function_at(const struct exec_module *module, uint64_t address);
/* What to add to an address in `space` to make it generic. */
uint64_t generic_base(const struct exec_module *module, enum ptx_space space);

static inline const struct ptx_function *function_behind_alias(const struct ptx_function *function)
{
    return function->alias_of ? function->alias_of : function;
}

static inline uint64_t variable_start(const struct ptx_variable *variable, uint64_t free_from)
{
    return align_up(free_from, variable->align ? variable->align : 1);
}
