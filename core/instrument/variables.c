#include "core/instrument/variables.h"

bool variable_is_dynamic(const struct ptx_symbol *variable)
{
    return variable->variable->space == PTX_SHARED && variable->variable->linkage == PTX_EXTERN;
}

struct object object_whole(struct ptx_symbol *variable)
{
    return (struct object){variable, 0, variable->variable->size};
}

static bool is_depot(const struct ptx_symbol *symbol)
{
    return symbol && starts_with(symbol->name, "__local_depot");
}

/* nvcc and clang take an array's address, and nothing else, with `add.u64 pointer, %SP, offset`. */
static struct fixed_address array_taken_by(const struct pass *pass, const struct ptx_stmt *instr)
{
    int64_t offset;
    const struct ptx_operand *base = ptx_opcode(instr) == PTX_OP_ADD && instr->mnemonic->types[0] == PTX_U64
                                         ? pass_displaced_operand(instr, &offset)
                                         : NULL;
    if (!base || (!same_text(base->symbol->name, "%SP") && !same_text(base->symbol->name, "%SPL")))
        return (struct fixed_address){0};
    struct fixed_address address = pass_fixed_address(pass, base);
    address.offset += offset;
    return is_depot(address.variable) && (uint64_t)address.offset < address.variable->variable->size
               ? address
               : (struct fixed_address){0};
}

static int by_start(const void *a, const void *b)
{
    uint64_t first = ((const struct object *)a)->start, second = ((const struct object *)b)->start;
    return (first > second) - (first < second);
}

static void find_arrays(struct pass *pass)
{
    object_list found = {0};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        struct fixed_address address = array_taken_by(pass, instr);
        if (address.variable && (!found.count || address.variable == found.items->symbol))
            VEC_PUSH(pass->arena, found, (struct object){address.variable, address.offset, 0});
    }
    if (found.items)
        qsort(found.items, found.count, sizeof *found.items, by_start);
    for (uint32_t i = 0; i < found.count; i++) {
        struct object array = found.items[i];
        array.size =
            (i + 1 < found.count ? found.items[i + 1].start : array.symbol->variable->size) - array.start;
        if (array.size)
            VEC_PUSH(pass->arena, pass->arrays, array);
    }
}

struct object object_started_by(struct pass *pass, const struct ptx_stmt *instr)
{
    struct fixed_address address = array_taken_by(pass, instr);
    if (!address.variable)
        return (struct object){0};
    if (!pass->arrays.count)
        find_arrays(pass);
    const struct object *found = bsearch(&(struct object){.start = address.offset}, pass->arrays.items,
                                         pass->arrays.count, sizeof *found, by_start);
    return found && found->symbol == address.variable ? *found : (struct object){0};
}

/* A clone renames what its original declared in inner braces. */
static const char *written_name(const struct ptx_symbol *symbol)
{
    const struct ptx_stmt *declaration = symbol->variable->declaration;
    for (uint32_t i = 0; declaration && i < declaration->count; i++)
        if (declaration->operands[i].symbol->variable == symbol->variable)
            return declaration->operands[i].symbol->name;
    return symbol->name;
}

uint32_t object_owner(struct pass *pass, struct object object)
{
    struct kernel_plan *plan = pass->kernel->plan;
    const struct ptx_variable *variable = object.symbol->variable;
    bool is_named = !is_depot(object.symbol) && variable->space != PTX_PARAM;
    struct owner owner = {is_named ? pass_keep_text(pass, written_name(object.symbol)) : NULL,
                          variable->space, variable_is_dynamic(object.symbol)};
    VEC_EACH (known, plan->owners)
        if (known->name == owner.name && known->space == owner.space)
            return OWNER_FIRST_VARIABLE + (known - plan->owners.items);
    if (OWNER_FIRST_VARIABLE + plan->owners.count == OWNER_LIMIT)
        arena_fail(pass->arena, 0, 0, "more than %d variables to check", OWNER_LIMIT);
    VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->owners, owner);
    return OWNER_FIRST_VARIABLE + plan->owners.count - 1;
}

struct ptx_operand object_emit_start(struct pass *pass, struct object object, struct form form,
                                     int64_t offset)
{
    struct ptx_builder *builder = &pass->builder;
    const char *take = form.type == PTX_S32 ? "mov.u32" : "mov.u64";
    if (form.is_generic)
        take = arena_format(pass->arena, "cvta.%s.u64", ptx_space_name(object.symbol->variable->space));
    return pass_emit_sum(pass, PTX_VALUE(builder, form.type, take, ptx_sym(object.symbol)),
                         object.start + offset);
}

static struct ptx_operand emit_size(struct pass *pass, struct object object)
{
    return variable_is_dynamic(object.symbol) ? pass_read_special(pass, "%dynamic_smem_size")
                                              : ptx_int(object.size);
}

struct ptx_operand object_emit_end(struct pass *pass, struct object object, struct form form, int64_t offset)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand size = emit_size(pass, object);
    struct ptx_operand start = object_emit_start(pass, object, form, offset + size.offset);
    return size.symbol ? pass_emit_reach(builder, start, size) : start;
}

/* ---- Scopes ---- */

struct listing {
    struct pass *pass;
    object_list objects;
    struct map listed;
};

static void list(struct listing *listing, struct ptx_symbol *symbol)
{
    struct pass *pass = listing->pass;
    enum ptx_space space = symbol->variable->space;
    size_t length = strlen(symbol->name);
    bool is_kernels_parameter =
        space == PTX_PARAM && pass->original->is_kernel && !symbol->variable->declaration;
    bool has_generic_address = space == PTX_SHARED || space == PTX_LOCAL || space == PTX_CONST ||
                               (is_kernels_parameter && pass->kernel->survey->has_generic_parameter);
    if (!has_generic_address || map_get(&listing->listed, symbol->name, length))
        return;
    map_put(pass->arena, &listing->listed, symbol->name, length, symbol);
    bool has_arrays = pass->arrays.count && pass->arrays.items->symbol == symbol;
    if (!has_arrays)
        VEC_PUSH(pass->arena, listing->objects, object_whole(symbol));
    for (uint32_t i = 0; has_arrays && i < pass->arrays.count; i++)
        VEC_PUSH(pass->arena, listing->objects, pass->arrays.items[i]);
}

/* Naming one that the code does not use would make ptxas give it room. */
static void list_if_own(struct ptx_symbol **symbol, unsigned use, void *context)
{
    (void)use;
    struct listing *listing = context;
    if ((*symbol)->kind == PTX_SYM_VARIABLE && (*symbol)->variable->owner == listing->pass->original)
        list(listing, *symbol);
}

static void emit_scope(struct pass *pass, object_list objects, struct ptx_operand outer)
{
    struct ptx_builder *builder = &pass->builder;
    size_t at = sizeof(struct device_scope);
    struct ptx_symbol *scope =
        ptx_new_bytes(builder, PTX_LOCAL, at + objects.count * sizeof(struct device_variable));
    ptx_emit_declaration(builder, scope);
    bool has_all_shared = pass->original->is_kernel && !pass->kernel->survey->has_shared_in_functions;
    PTX_EMIT(builder, "st.local.b64", ptx_mem(scope, offsetof(struct device_scope, outer)), outer);
    PTX_EMIT(builder, "st.local.v2.b32", ptx_mem(scope, offsetof(struct device_scope, count)),
             ptx_vector(builder, PTX_OPERANDS(ptx_int(objects.count), ptx_int(has_all_shared))));
    VEC_EACH (object, objects) {
        struct ptx_operand base = object_emit_start(pass, *object, GENERIC_FORM, 0),
                           size = emit_size(pass, *object);
        PTX_EMIT(builder, "st.local.b64", ptx_mem(scope, at + offsetof(struct device_variable, base)), base);
        PTX_EMIT(builder, "st.local.v2.b32", ptx_mem(scope, at + offsetof(struct device_variable, size)),
                 ptx_vector(builder, PTX_OPERANDS(size, ptx_int(object_owner(pass, *object)))));
        at += sizeof(struct device_variable);
    }
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(pass, scope),
             PTX_VALUE(builder, PTX_B64, "cvta.local.u64", ptx_sym(scope)));
}

void variables_add_scope(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct listing listing = {.pass = pass};
    PTX_EACH_INSTR (instr, builder->function->body)
        if (ptx_opcode(instr) != PTX_OP_LD || instr->mnemonic->spaces[0] != PTX_PARAM)
            ptx_visit_symbols(instr, list_if_own, &listing);
    ptx_build_before(builder, pass->entry);
    if (pass->original->is_kernel) {
        VEC_EACH (variable, pass->kernel->survey->variables)
            list(&listing, *variable);
        emit_scope(pass, listing.objects, ptx_int(0));
        return;
    }
    if (!listing.objects.count)
        return;
    struct ptx_operand outer = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, scope));
    emit_scope(pass, listing.objects, outer);
    PTX_EACH_INSTR (instr, builder->function->body) {
        if (ptx_opcode(instr) != PTX_OP_RET)
            continue;
        ptx_build_before(builder, instr);
        ptx_guard(PTX_EMIT(builder, "st.local.b64", PASS_FRAME(pass, scope), outer), instr->guard,
                  instr->guard_negated);
    }
}
