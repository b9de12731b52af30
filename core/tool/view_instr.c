/* One instruction, as a tool sees it. */
#include "core/ptx/print.h"
#include "core/tool/view.h"

static gpudbg_operand_kind kind_of(const struct ptx_operand *operand)
{
    static const gpudbg_operand_kind kinds[] = {
        [PTX_OPERAND_SYMBOL] = GPUDBG_OPERAND_NAME,    [PTX_OPERAND_INTEGER] = GPUDBG_OPERAND_INTEGER,
        [PTX_OPERAND_F32] = GPUDBG_OPERAND_FLOAT,      [PTX_OPERAND_F64] = GPUDBG_OPERAND_FLOAT,
        [PTX_OPERAND_ADDRESS] = GPUDBG_OPERAND_MEMORY, [PTX_OPERAND_VECTOR] = GPUDBG_OPERAND_GROUP,
        [PTX_OPERAND_LIST] = GPUDBG_OPERAND_GROUP,     [PTX_OPERAND_PAIR] = GPUDBG_OPERAND_GROUP,
        [PTX_OPERAND_SINK] = GPUDBG_OPERAND_OTHER,     [PTX_OPERAND_TEXT] = GPUDBG_OPERAND_OTHER,
    };
    if (operand->kind == PTX_OPERAND_SYMBOL && operand->symbol->kind == PTX_SYM_SPECIAL)
        return GPUDBG_OPERAND_SPECIAL;
    return operand->kind == PTX_OPERAND_SYMBOL && ptx_register_of(operand) ? GPUDBG_OPERAND_REGISTER
                                                                           : kinds[operand->kind];
}

static const gpudbg_operand *const *view_operands(const struct function_view *function,
                                                  const struct ptx_operand *operands, uint32_t count)
{
    struct arena *arena = function->kernel->arena;
    const gpudbg_operand **all = ARENA_ARRAY(arena, const gpudbg_operand *, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_operand *operand = &operands[i];
        const struct ptx_symbol *reg = ptx_register_of(operand);
        struct text text = {0};
        ptx_print_operand(&text, operand);
        gpudbg_operand shown = {.kind = kind_of(operand),
                                .text = text_move_to(&text, arena),
                                .reg = reg ? &function->registers[reg->index].shown : NULL,
                                .name = operand->symbol && !reg ? operand->symbol->name : NULL,
                                .is_negated = operand->negated,
                                .integer = operand->offset,
                                .element_count = operand->count};
        shown.elements = view_operands(function, operand->items, operand->count);
        uint64_t bits = ptx_literal_bits(operand, PTX_F64);
        if (shown.kind == GPUDBG_OPERAND_FLOAT)
            memcpy(&shown.real, &bits, sizeof shown.real);
        all[i] = arena_copy(arena, &shown, sizeof shown);
    }
    return all;
}

static void view_access(gpudbg_instr *shown, const struct ptx_stmt *instr)
{
    if (!(shown->space = view_space(instr)))
        return;
    for (uint32_t i = 0; i < instr->count; i++) {
        const struct ptx_operand *address = &instr->operands[i];
        if (address->kind != PTX_OPERAND_ADDRESS)
            continue;
        shown->is_load |= ptx_address_use(instr, i) & PTX_READ;
        shown->is_store |= ptx_address_use(instr, i) & PTX_WRITTEN;
        shown->is_extended |= ptx_register_of(address) ? ptx_type_info(address->symbol->type)->bits == 64
                                                       : shown->space == GPUDBG_SPACE_GLOBAL ||
                                                             shown->space == GPUDBG_SPACE_GENERIC;
    }
    shown->size = ptx_access_size(instr);
    for (enum ptx_space space; view_address(instr, shown->address_count, &space);)
        shown->address_count++;
}

void view_instr(struct instr_view *view)
{
    const struct ptx_stmt *instr = view->stmt;
    struct arena *arena = view->function->kernel->arena;
    gpudbg_instr *shown = &view->shown;
    struct text text = {0};
    ptx_print_instr(&text, instr);
    shown->text = text_move_to(&text, arena);
    shown->opcode = instr->mnemonic->text;
    shown->short_opcode = arena_string(arena, shown->opcode, strcspn(shown->opcode, "."));
    if (instr->guard && instr->guard->kind == PTX_SYM_REGISTER)
        shown->guard = &view->function->registers[instr->guard->index].shown;
    shown->is_guard_negated = instr->guard_negated;
    shown->operand_count = instr->count;
    view->operands = view_operands(view->function, instr->operands, instr->count);
    view_access(shown, instr);
}

const gpudbg_operand *gpudbg_operand_at(const gpudbg_instr *instr, size_t index)
{
    static const gpudbg_operand none = {.kind = GPUDBG_OPERAND_NONE, .text = ""};
    return instr && index < instr->operand_count ? ((const struct instr_view *)instr)->operands[index]
                                                 : &none;
}

const char *gpudbg_space_name(gpudbg_space space)
{
    static const char *const names[] = {
        "none",    "local",   "generic",          "global",   "shared", "constant", "global-to-shared",
        "surface", "texture", "shared-to-global", "parameter"};
    return (size_t)space < COUNT_OF(names) ? names[space] : "unknown";
}

void gpudbg_print(FILE *to, const char *prefix, const gpudbg_instr *instr)
{
    fprintf(to, "%s%zu, PTX line %u: %s\n", prefix ? prefix : "", instr->index, instr->ptx_line, instr->text);
}

void gpudbg_print_decoded(FILE *to, const gpudbg_instr *instr)
{
    static const char *const kinds[] = {"none",   "register", "special", "integer", "float",
                                        "memory", "name",     "group",   "other"};
    gpudbg_print(to, NULL, instr);
    fprintf(to, "  opcode: %s (%s), block %zu\n", instr->opcode, instr->short_opcode, instr->block);
    if (instr->file)
        fprintf(to, "  source: %s:%u\n", instr->file, instr->line);
    if (instr->guard)
        fprintf(to, "  guard: %s%s%s\n", instr->is_guard_negated ? "!" : "", instr->guard->name,
                instr->is_guard_uniform ? ", uniform" : "");
    if (instr->space)
        fprintf(to, "  memory: %s%s%s%s, %u bytes\n", gpudbg_space_name(instr->space),
                instr->is_load ? ", load" : "", instr->is_store ? ", store" : "",
                instr->is_extended ? ", extended" : "", instr->size);
    for (size_t i = 0; i < instr->operand_count; i++)
        fprintf(to, "  operand %zu: %s %s\n", i, kinds[gpudbg_operand_at(instr, i)->kind],
                gpudbg_operand_at(instr, i)->text);
}
