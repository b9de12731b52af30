/* Follows addresses back to their roots. */
#include "core/instrument/roots.h"

/* How much a register looks like a pointer. Of a sum's two operands, the likelier one is followed. The last
 * is an address within a state space, and the only kind that 32 bits can hold. */
enum likeness { LIKE_INTEGER, LIKE_EITHER, LIKE_POINTER, LIKE_PLACE };

bool roots_follows(const struct ptx_symbol *symbol)
{
    if (!symbol || symbol->kind != PTX_SYM_REGISTER || symbol->vector > 1)
        return false;
    const struct ptx_type_info *type = ptx_type_info(symbol->type);
    return (type->bits == 32 || type->bits == 64) && type->class != PTX_CLASS_FLOAT;
}

static bool is_narrow(const struct ptx_symbol *symbol)
{
    return roots_follows(symbol) && ptx_type_info(symbol->type)->bits == 32;
}

struct worklist {
    struct arena *arena;
    ptx_symbols pending;
    bool *is_pending;
    uint32_t count; /* a later register has no known uses */
};

static void enqueue(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct worklist *list = context;
    if (!(use & PTX_WRITTEN) || !roots_follows(*symbol) || (*symbol)->index >= list->count ||
        list->is_pending[(*symbol)->index])
        return;
    list->is_pending[(*symbol)->index] = true;
    VEC_PUSH(list->arena, list->pending, *symbol);
}

void roots_settle(struct pass *pass, bool (*update)(void *context, struct ptx_symbol *symbol), void *context)
{
    struct worklist list = {.arena = pass->arena,
                            .is_pending = ARENA_ARRAY(pass->arena, bool, pass->uses.count),
                            .count = pass->uses.count};
    VEC_EACH (parameter, pass->builder.function->parameters)
        enqueue(parameter, PTX_WRITTEN, &list);
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        ptx_visit_symbols(instr, enqueue, &list);
    for (uint32_t next = 0; next < list.pending.count; next++) {
        struct ptx_symbol *symbol = list.pending.items[next];
        list.is_pending[symbol->index] = false;
        if (!update(context, symbol))
            continue;
        VEC_EACH (read, ptx_uses_of(&pass->uses, symbol)->reads)
            ptx_visit_symbols(*read, enqueue, &list);
    }
}

static enum likeness likeness_of(const struct roots *roots, const struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_SYMBOL)
        return LIKE_INTEGER;
    if (operand->symbol->kind == PTX_SYM_VARIABLE)
        return operand->symbol->variable->space == PTX_GLOBAL ? LIKE_POINTER : LIKE_PLACE;
    return roots_follows(operand->symbol) && operand->symbol->index < roots->count
               ? roots->likeness[operand->symbol->index]
               : LIKE_INTEGER;
}

/* Such a mask takes bits out of an address, where an alignment mask keeps the address. */
static bool extracts_bits(const struct ptx_stmt *write)
{
    enum { LARGEST_ALIGNMENT = 1 << 12 };
    const struct ptx_operand *mask = &write->operands[write->count - 1];
    return ptx_opcode(write) == PTX_OP_AND && mask->kind == PTX_OPERAND_INTEGER &&
           mask->bits < LARGEST_ALIGNMENT;
}

/* The operands that may carry a pointer into the result: `count` of them from `first`. */
static uint32_t carriers(const struct roots *roots, const struct ptx_stmt *write, uint32_t *first)
{
    static const struct {
        uint8_t first, count;
    } by_opcode[PTX_OP_COUNT] = {
        [PTX_OP_MOV] = {1, 1}, [PTX_OP_CVTA] = {1, 1}, [PTX_OP_ADD] = {1, 2},  [PTX_OP_SUB] = {1, 2},
        [PTX_OP_AND] = {1, 2}, [PTX_OP_OR] = {1, 2},   [PTX_OP_SELP] = {1, 2}, [PTX_OP_MAD] = {3, 1},
        [PTX_OP_XOR] = {1, 2}, [PTX_OP_CVT] = {1, 1},
    };
    *first = by_opcode[ptx_opcode(write)].first;
    uint32_t count = by_opcode[ptx_opcode(write)].count;
    bool is_plain = count && *first + count <= write->count &&
                    write->operands[0].kind == PTX_OPERAND_SYMBOL &&
                    write->operands[*first].kind != PTX_OPERAND_VECTOR && !extracts_bits(write);
    if (is_plain && (ptx_opcode(write) == PTX_OP_CVT || ptx_opcode(write) == PTX_OP_XOR))
        is_plain = likeness_of(roots, &write->operands[1]) == LIKE_PLACE ||
                   likeness_of(roots, &write->operands[count]) == LIKE_PLACE;
    return is_plain ? count : 0;
}

static enum likeness likeness_after(const struct roots *roots, const struct ptx_stmt *write)
{
    enum ptx_opcode opcode = ptx_opcode(write);
    uint32_t first, count = carriers(roots, write, &first);
    if (opcode == PTX_OP_CVTA)
        return ptx_has(write, "to") && write->mnemonic->spaces[0] != PTX_GLOBAL ? LIKE_PLACE : LIKE_POINTER;
    if (opcode == PTX_OP_LD && ptx_address_of(write)) {
        const struct ptx_symbol *from = ptx_address_of(write)->symbol;
        if (ptx_type_info(write->mnemonic->types[0])->bits < 64)
            return LIKE_INTEGER;
        return from && from->kind == PTX_SYM_VARIABLE && from->variable->is_pointer ? LIKE_POINTER
                                                                                    : LIKE_EITHER;
    }
    if (!count)
        return write->mnemonic->traits & PTX_PURE && opcode != PTX_OP_MOV ? LIKE_INTEGER : LIKE_EITHER;
    enum likeness a = likeness_of(roots, &write->operands[first]);
    enum likeness b = likeness_of(roots, &write->operands[first + count - 1]);
    return a > b ? a : b;
}

static bool update_likeness(void *context, struct ptx_symbol *symbol)
{
    struct roots *roots = context;
    const struct ptx_register_uses *uses = ptx_uses_of(&roots->pass->uses, symbol);
    uint8_t before = roots->likeness[symbol->index], after = before;
    if (uses->is_parameter && after < LIKE_EITHER)
        after = LIKE_EITHER;
    VEC_EACH (write, uses->writes) {
        enum likeness likeness = likeness_after(roots, *write);
        after = likeness > after ? likeness : after;
    }
    if (is_narrow(symbol) && after != LIKE_PLACE)
        after = LIKE_INTEGER;
    roots->likeness[symbol->index] = after;
    return after != before;
}

uint32_t roots_sources(const struct roots *roots, const struct ptx_stmt *write,
                       const struct ptx_operand *sources[2])
{
    uint32_t first, count = carriers(roots, write, &first);
    for (uint32_t i = 0; i < count; i++)
        sources[i] = &write->operands[first + i];
    if (count < 2 || ptx_opcode(write) == PTX_OP_SELP)
        return count;
    enum likeness a = likeness_of(roots, sources[0]), b = likeness_of(roots, sources[1]);
    if (a == b || (a >= LIKE_POINTER && b >= LIKE_POINTER) || (b > a && ptx_opcode(write) == PTX_OP_SUB))
        return 0;
    sources[0] = sources[b > a];
    return 1;
}

static struct root *new_root(struct roots *roots, enum root_kind kind, struct ptx_symbol *symbol)
{
    struct root root = {.kind = kind, .symbol = symbol};
    return arena_copy(roots->pass->arena, &root, sizeof root);
}

static struct root *fixed_root(struct roots *roots, struct root root)
{
    uintptr_t key[] = {(uintptr_t)root.symbol, root.argument.offset, root.object.start, root.object.size};
    struct root *known = map_get(&roots->fixed, key, sizeof key);
    if (!known) {
        known = arena_copy(roots->pass->arena, &root, sizeof root);
        map_put(roots->pass->arena, &roots->fixed, arena_copy(roots->pass->arena, key, sizeof key),
                sizeof key, known);
    }
    return known;
}

static struct root *variable_root(struct roots *roots, struct object object)
{
    return fixed_root(roots, (struct root){.kind = ROOT_VARIABLE,
                                           .symbol = object.symbol,
                                           .space = object.symbol->variable->space,
                                           .object = object});
}

struct root *roots_of_operand(struct roots *roots, const struct ptx_operand *operand)
{
    struct ptx_symbol *symbol = operand->symbol;
    if (roots_follows(symbol))
        return symbol->index < roots->count ? roots->of[symbol->index] : NULL;
    return symbol && symbol->kind == PTX_SYM_VARIABLE ? variable_root(roots, object_whole(symbol)) : NULL;
}

static struct root *argument_root(struct roots *roots, const struct ptx_stmt *load,
                                  const struct ptx_symbol *result)
{
    const struct ptx_function *kernel = roots->pass->original;
    const struct ptx_operand *address = ptx_address_of(load);
    if (!kernel->is_kernel || !address || ptx_type_info(load->mnemonic->types[0])->bits != 64)
        return NULL;
    struct fixed_address from = pass_fixed_address(roots->pass, address);
    for (uint32_t i = 0; i < load->operands->count && load->operands->items[i].symbol != result; i++)
        from.offset += sizeof(uint64_t);
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        if (kernel->parameters.items[i] != from.variable || from.offset < 0 ||
            from.offset + sizeof(uint64_t) > from.variable->variable->size)
            continue;
        return fixed_root(roots,
                          (struct root){.kind = ROOT_ARGUMENT,
                                        .symbol = from.variable,
                                        .space = PTX_GLOBAL,
                                        .argument = {i, from.offset, .alignment = 1, .is_written = true}});
    }
    return NULL;
}

struct root *roots_started_by(struct roots *roots, const struct ptx_stmt *write,
                              const struct ptx_symbol *result)
{
    struct object array = object_started_by(roots->pass, write);
    if (array.symbol)
        return variable_root(roots, array);
    bool loads_parameter = ptx_opcode(write) == PTX_OP_LD && write->mnemonic->spaces[0] == PTX_PARAM;
    return loads_parameter ? argument_root(roots, write, result) : NULL;
}

/* A step from itself keeps a pointer in its allocation. */
static bool is_reassigned_after(const struct ptx_uses *all, const struct ptx_symbol *pointer,
                                const struct ptx_stmt *stmt)
{
    VEC_EACH (write, ptx_uses_of(all, pointer)->writes)
        if ((*write)->position > stmt->position &&
            (ptx_opcode(*write) != PTX_OP_ADD || (*write)->operands[1].symbol != pointer))
            return true;
    return false;
}

/* Whether `symbol` could still hold a pointer of `root`'s after the root has moved on to the next. */
static bool may_outlive(const struct roots *roots, const struct ptx_symbol *symbol, const struct root *root)
{
    if (root->kind != ROOT_VALUE && root->kind != ROOT_MIXED)
        return false;
    const struct ptx_uses *all = &roots->pass->uses;
    if (root->kind == ROOT_VALUE && !ptx_only_write(all, root->symbol)->is_in_loop)
        return false;
    const struct ptx_stmt *write = ptx_only_write(all, symbol);
    const struct ptx_register_uses *uses = ptx_uses_of(all, symbol);
    return !write || ptx_opcode(write) == PTX_OP_MOV || is_reassigned_after(all, root->symbol, write) ||
           (uses->reads.count && uses->reads.items[0]->position <= write->position);
}

/* What a register's writes bring together. */
struct meeting {
    struct root *root;
    bool is_mixed, is_new;
};

static void meet(struct meeting *meeting, struct root *root)
{
    meeting->is_mixed |= meeting->root && root && root != meeting->root;
    meeting->root = root ? root : meeting->root;
}

bool roots_may_have_root(const struct roots *roots, const struct ptx_operand *source)
{
    const struct ptx_symbol *symbol = source->symbol;
    return !symbol || symbol->kind == PTX_SYM_VARIABLE ||
           (roots_follows(symbol) && (!is_narrow(symbol) || likeness_of(roots, source) == LIKE_PLACE));
}

static void meet_write(struct roots *roots, struct meeting *meeting, const struct ptx_stmt *write,
                       const struct ptx_symbol *symbol)
{
    const struct ptx_operand *sources[2];
    struct root *started = roots_started_by(roots, write, symbol);
    uint32_t count = started ? 0 : roots_sources(roots, write, sources);
    meet(meeting, started);
    meeting->is_new |= !started && !count;
    /* A constant, as in `cond ? pointer : NULL`, brings no root: it just fails the pointer's bounds. */
    for (uint32_t i = 0; i < count; i++) {
        meet(meeting, roots_of_operand(roots, sources[i]));
        meeting->is_new |= !roots_may_have_root(roots, sources[i]);
    }
}

static bool update_root(void *context, struct ptx_symbol *symbol)
{
    struct roots *roots = context;
    struct root **root = &roots->of[symbol->index], *before = *root;
    if ((before && before->symbol == symbol) ||
        !roots_may_have_root(roots, &(struct ptx_operand){.symbol = symbol}))
        return false;
    const struct ptx_register_uses *uses = ptx_uses_of(&roots->pass->uses, symbol);
    struct meeting meeting = {.is_new = uses->is_parameter};
    VEC_EACH (write, uses->writes)
        meet_write(roots, &meeting, *write, symbol);
    if (meeting.is_new && !is_narrow(symbol) && ptx_only_write(&roots->pass->uses, symbol))
        *root = new_root(roots, ROOT_VALUE, symbol);
    else if (meeting.is_new || meeting.is_mixed || (meeting.root && may_outlive(roots, symbol, meeting.root)))
        *root = new_root(roots, ROOT_MIXED, symbol);
    else
        *root = meeting.root;
    return *root != before;
}

struct roots *roots_find(struct pass *pass)
{
    struct roots *roots = ARENA_NEW(pass->arena, struct roots);
    roots->pass = pass;
    roots->count = pass->uses.count;
    roots->likeness = ARENA_ARRAY(pass->arena, uint8_t, roots->count);
    roots->of = ARENA_ARRAY(pass->arena, struct root *, roots->count);
    roots_settle(pass, update_likeness, roots);
    roots_settle(pass, update_root, roots);
    return roots;
}

struct root *roots_unknown(struct roots *roots)
{
    return fixed_root(roots, (struct root){.kind = ROOT_MIXED});
}

struct root *roots_of(struct roots *roots, const struct ptx_operand *address)
{
    struct root *root = roots_of_operand(roots, address);
    return root ? root : roots_unknown(roots);
}
