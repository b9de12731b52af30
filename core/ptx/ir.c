#include "core/ptx/ir.h"

void ptx_module_free(struct ptx_module *module)
{
    if (module)
        arena_release(&module->arena);
    free(module);
}

struct ptx_symbol *ptx_find_symbol(const struct ptx_module *module, const char *name)
{
    return map_get(&module->symbols, name, strlen(name));
}

struct ptx_function *ptx_find_kernel(const struct ptx_module *module, const char *name)
{
    struct ptx_symbol *symbol = ptx_find_symbol(module, name);
    if (!symbol || symbol->kind != PTX_SYM_FUNCTION)
        return NULL;
    return symbol->function->is_kernel && symbol->function->is_defined ? symbol->function : NULL;
}

const char *ptx_file_path(const struct ptx_module *module, uint32_t number)
{
    /* Compilers list them in order, from 1. */
    if (number - 1 < module->files.count && module->files.items[number - 1].number == number)
        return module->files.items[number - 1].path;
    VEC_EACH (file, module->files)
        if (file->number == number)
            return file->path;
    return NULL;
}

const struct ptx_attribute *ptx_find_attribute(const struct ptx_function *function, const char *name)
{
    VEC_EACH (attribute, function->attributes)
        if (same_text(attribute->name, name))
            return attribute;
    return NULL;
}

struct ptx_stmt *ptx_instr_from(struct ptx_stmt *stmt)
{
    while (stmt && stmt->kind != PTX_STMT_INSTR)
        stmt = stmt->next;
    return stmt;
}

uint32_t ptx_parameter_offset(const struct ptx_function *kernel, uint32_t index)
{
    uint64_t offset = 0;
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const struct ptx_symbol *parameter = kernel->parameters.items[i];
        if (parameter->kind != PTX_SYM_VARIABLE)
            continue;
        offset = align_up(offset, parameter->variable->align);
        if (i == index)
            break;
        offset += parameter->variable->size;
    }
    return offset > UINT32_MAX ? UINT32_MAX : offset;
}

void ptx_list_insert(struct ptx_list *list, struct ptx_stmt *before, struct ptx_stmt *stmt)
{
    stmt->next = before;
    stmt->previous = before ? before->previous : list->last;
    *(stmt->previous ? &stmt->previous->next : &list->first) = stmt;
    *(before ? &before->previous : &list->last) = stmt;
}

void ptx_list_remove(struct ptx_list *list, struct ptx_stmt *stmt)
{
    *(stmt->previous ? &stmt->previous->next : &list->first) = stmt->next;
    *(stmt->next ? &stmt->next->previous : &list->last) = stmt->previous;
    stmt->previous = stmt->next = NULL;
}

uint32_t ptx_stated_threads(const struct ptx_function *kernel)
{
    const struct ptx_attribute *size = ptx_find_attribute(kernel, "maxntid");
    if (!size && !(size = ptx_find_attribute(kernel, "reqntid")))
        return 0;
    uint32_t threads = 1;
    for (uint32_t i = 0; i < size->count; i++)
        threads *= size->values[i];
    return threads;
}
