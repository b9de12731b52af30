/* Loading a module: memory and initial values for its variables. */
#include "sim/exec/module.h"

enum { GLOBAL_ALIGNMENT = 256 };

struct placement {
    const struct ptx_symbol *symbol; /* the key */
    uint64_t address;
};

struct placed_variable {
    const struct ptx_variable *variable;
    char *host;
};

struct loading {
    struct exec_module *module;
    const struct exec_loader *loader;
    VEC(struct placed_variable) placed;
};

void address_put(struct arena *arena, struct map *map, const struct ptx_symbol *symbol, uint64_t address)
{
    struct placement *placement = ARENA_NEW(arena, struct placement);
    *placement = (struct placement){symbol, address};
    map_put(arena, map, &placement->symbol, sizeof(void *), placement);
}

bool address_get(const struct map *map, const struct ptx_symbol *symbol, uint64_t *address)
{
    const struct placement *placement = map_get(map, &symbol, sizeof(void *));
    if (placement && address)
        *address = placement->address;
    return placement != NULL;
}

uint64_t function_address(const struct ptx_function *function)
{
    return CODE_WINDOW + (uint64_t)function->symbol->index * FUNCTION_SPACING;
}

const struct ptx_function *function_at(const struct exec_module *module, uint64_t address)
{
    uint64_t index = (address - CODE_WINDOW) / FUNCTION_SPACING;
    if (address % FUNCTION_SPACING || index >= module->ptx->functions.count)
        return NULL;
    return module->ptx->functions.items[index];
}

uint64_t generic_base(const struct exec_module *module, enum ptx_space space)
{
    static const uint64_t windows[PTX_TEX + 1] = {
        [PTX_SHARED] = SHARED_WINDOW, [PTX_LOCAL] = LOCAL_WINDOW, [PTX_PARAM] = PARAM_WINDOW};
    return space == PTX_CONST ? module->const_bank.address : windows[space];
}

static struct exec_range allocate_zeroed(struct loading *loading, uint64_t size, bool managed)
{
    struct exec_range range;
    if (!loading->loader->allocate(loading->loader->context, size, managed, &range))
        arena_fail(&loading->module->arena, 0, 0, "out of memory");
    memset(range.host, 0, size);
    range.size = size;
    return range;
}

static char *place_const(struct loading *loading, const struct ptx_symbol *symbol)
{
    struct exec_module *module = loading->module;
    uint64_t start = variable_start(symbol->variable, module->const_bytes);
    if (symbol->variable->size > CONST_BANK_BYTES || start + symbol->variable->size > CONST_BANK_BYTES)
        arena_fail(&module->arena, 0, 0, "%s does not fit in constant memory", symbol->name);
    if (!module->const_bank.host)
        module->const_bank = allocate_zeroed(loading, CONST_BANK_BYTES, false);
    module->const_bytes = (uint32_t)(start + symbol->variable->size);
    address_put(&module->arena, &module->addresses, symbol, start);
    return (char *)module->const_bank.host + start;
}

static char *place_global(struct loading *loading, const struct ptx_symbol *symbol)
{
    const struct ptx_variable *variable = symbol->variable;
    uint64_t padding = variable->align > GLOBAL_ALIGNMENT ? variable->align : 0;
    if (variable->size > INT64_MAX)
        arena_fail(&loading->module->arena, 0, 0, "out of memory");
    struct exec_range range =
        allocate_zeroed(loading, (variable->size ? variable->size : 1) + padding, variable->is_managed);
    uint64_t address = variable_start(variable, range.address);
    address_put(&loading->module->arena, &loading->module->addresses, symbol, address);
    return (char *)range.host + (address - range.address);
}

static void place_variables(struct loading *loading, const ptx_symbols *symbols)
{
    VEC_EACH (symbol, *symbols) {
        const struct ptx_variable *variable = (*symbol)->variable;
        if (variable->space != PTX_GLOBAL && variable->space != PTX_CONST)
            continue;
        if (variable->linkage == PTX_EXTERN || address_get(&loading->module->addresses, *symbol, NULL))
            continue;
        char *host = (variable->space == PTX_CONST ? place_const : place_global)(loading, *symbol);
        VEC_PUSH(&loading->module->arena, loading->placed, (struct placed_variable){variable, host});
    }
}

static uint64_t relocated_address(struct exec_module *module, const struct ptx_relocation *relocation)
{
    const struct ptx_symbol *symbol = relocation->symbol;
    if (symbol->kind == PTX_SYM_FUNCTION)
        return function_address(symbol->function);
    uint64_t address;
    if (!address_get(&module->addresses, symbol, &address))
        arena_fail(&module->arena, 0, 0, "an initialiser takes the address of %s, which has none",
                   symbol->name);
    return address + (relocation->generic ? generic_base(module, symbol->variable->space) : 0);
}

static void initialise(struct exec_module *module, const struct ptx_variable *variable, char *host)
{
    if (variable->initial_size)
        memcpy(host, variable->initial, variable->initial_size);
    VEC_EACH (relocation, variable->relocations) {
        uint64_t value =
            (relocated_address(module, relocation) + (uint64_t)relocation->addend) >> relocation->shift;
        memcpy(host + relocation->offset, &value, relocation->size);
    }
}

static void load(void *context)
{
    struct loading *loading = context;
    struct exec_module *module = loading->module;
    if (module->ptx->address_size != 64)
        arena_fail(&module->arena, 0, 0, "only .address_size 64 is simulated");
    place_variables(loading, &module->ptx->variables);
    VEC_EACH (function, module->ptx->functions) {
        place_variables(loading, &(*function)->variables);
        if ((*function)->is_kernel && (*function)->is_defined)
            VEC_PUSH(&module->arena, module->kernels,
                     (struct exec_kernel){.module = module, .function = *function});
    }
    VEC_EACH (placed, loading->placed)
        initialise(module, placed->variable, placed->host);
}

struct exec_module *exec_module_load(const struct ptx_module *ptx, const struct exec_loader *loader,
                                     struct diag *diag)
{
    struct exec_module *module = malloc(sizeof *module);
    if (!module) {
        diag_fail(diag, "out of memory");
        return NULL;
    }
    *module = (struct exec_module){.ptx = ptx, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct loading loading = {.module = module, .loader = loader};
    if (arena_run(&module->arena, load, &loading, diag))
        return module;
    exec_module_free(module);
    return NULL;
}

void exec_module_free(struct exec_module *module)
{
    if (!module)
        return;
    arena_release(&module->arena);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

bool exec_find_variable(const struct exec_module *module, const char *name, struct exec_variable *variable)
{
    const struct ptx_symbol *symbol = ptx_find_symbol(module->ptx, name);
    uint64_t address;
    if (!symbol || !address_get(&module->addresses, symbol, &address))
        return false;
    *variable = (struct exec_variable){
        .name = symbol->name,
        .address = address + generic_base(module, symbol->variable->space),
        .size = symbol->variable->size,
        .is_managed = symbol->variable->is_managed,
    };
    return true;
}
