/* Groups accesses whose addresses can all be computed before the first of them. */
#include "core/instrument/bounds.h"

/* Each span keeps an address in registers from the test on, and each instruction of a region is copied. */
enum { MAX_SPANS = 16, MAX_DISTANCE = 96, MAX_HOIST_DEPTH = 24 };

struct grouping {
    struct pass *pass;
    struct region *region;
    uint32_t number; /* of the region, from 1 */
    struct {
        uint32_t written_in, read_first_in; /* region numbers */
        struct ptx_stmt *first_write;
    } * registers;
    struct ptx_stmt *stmt; /* being noted */
};

/* In a region that a warp takes as one, these may be copied like any other instruction. */
static bool is_matrix_work(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return !instr->guard && (opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_STMATRIX ||
                             opcode == PTX_OP_WMMA || opcode == PTX_OP_MMA || opcode == PTX_OP_MOVMATRIX);
}

/* What a thread reads after a fence may have been marked as written only since the region began. */
static bool orders_memory(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_FENCE || ptx_opcode(instr) == PTX_OP_MEMBAR ||
           ptx_has(instr, "acquire") || ptx_has(instr, "acq_rel");
}

static bool ends_region(const struct grouping *grouping, const struct ptx_stmt *stmt)
{
    if (stmt->kind != PTX_STMT_INSTR)
        return true;
    if (stmt->mnemonic->traits & (PTX_ENDS_BLOCK | PTX_COLLECTIVE))
        return !grouping->region->collective || !is_matrix_work(stmt);
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return opcode == PTX_OP_CALL || opcode == PTX_OP_UNKNOWN || opcode == PTX_OP_MBARRIER ||
           opcode == PTX_OP_GRIDDEPCONTROL ||
           (opcode == PTX_OP_ST && stmt->mnemonic->spaces[0] == PTX_PARAM) ||
           (pass_checks(grouping->pass) & CHECK_INIT && orders_memory(stmt));
}

static void note_use(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct grouping *grouping = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER)
        return;
    __typeof__(grouping->registers) state = &grouping->registers[(*symbol)->index];
    if (state->written_in == grouping->number)
        return;
    if (use & PTX_READ)
        state->read_first_in = grouping->number;
    if (use & PTX_WRITTEN) {
        state->written_in = grouping->number;
        state->first_write = grouping->stmt;
    }
}

/* The write in this region that `reader` would see, or one before it; NULL if there is none. */
static struct ptx_stmt *write_before(const struct grouping *grouping, const struct ptx_symbol *symbol,
                                     const struct ptx_stmt *reader)
{
    if (!symbol || symbol->kind != PTX_SYM_REGISTER)
        return NULL;
    __typeof__(grouping->registers) state = &grouping->registers[symbol->index];
    bool is_written =
        state->written_in == grouping->number && state->first_write->position < reader->position;
    return is_written ? state->first_write : NULL;
}

static bool is_in_a_span(const struct region *region, const struct ptx_stmt *instr)
{
    VEC_EACH (span, region->spans)
        VEC_EACH (access, span->accesses)
            if (access->instr == instr)
                return true;
    return false;
}

static bool is_movable(const struct grouping *grouping, const struct ptx_stmt *write)
{
    const struct ptx_mnemonic *mnemonic = write->mnemonic;
    const struct ptx_symbol *result = ptx_register_of(write->operands);
    if (!result || ptx_only_write(&grouping->pass->uses, result) != write ||
        grouping->registers[result->index].read_first_in == grouping->number)
        return false;
    /* A load that is itself tested must stay after the test. */
    if (ptx_opcode(write) == PTX_OP_LD)
        return mnemonic->spaces[0] == PTX_PARAM && !is_in_a_span(grouping->region, write);
    return mnemonic->traits & PTX_PURE && ptx_type_info(mnemonic->types[0])->class != PTX_CLASS_FLOAT &&
           ptx_type_info(mnemonic->types[1])->class != PTX_CLASS_FLOAT;
}

struct need {
    struct grouping *grouping;
    const struct ptx_stmt *reader;
    int depth;
    bool is_met;
};

static bool make_available(struct grouping *grouping, const struct ptx_symbol *symbol,
                           const struct ptx_stmt *reader, int depth);

static void need_operand(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct need *need = context;
    if (need->is_met && use & PTX_READ)
        need->is_met = make_available(need->grouping, *symbol, need->reader, need->depth);
}

/* Arranges that the value which `reader` sees in `symbol` is there before the region, if it can be. */
static bool make_available(struct grouping *grouping, const struct ptx_symbol *symbol,
                           const struct ptx_stmt *reader, int depth)
{
    if (symbol && symbol->kind == PTX_SYM_SPECIAL)
        return !strstr(symbol->name, "clock") && !strstr(symbol->name, "timer");
    struct ptx_stmt *write = write_before(grouping, symbol, reader);
    if (!write)
        return true;
    if (depth == MAX_HOIST_DEPTH || !is_movable(grouping, write))
        return false;
    struct need need = {grouping, write, depth + 1, true};
    ptx_visit_symbols(write, need_operand, &need);
    if (!need.is_met)
        return false;
    struct ptx_list *body = &grouping->pass->builder.function->body;
    ptx_list_remove(body, write);
    ptx_list_insert(body, grouping->region->first, write);
    grouping->registers[symbol->index].written_in = 0;
    return true;
}

/* Looks through constants added within the region, so that `p` and `p + 4` share a span. */
static const struct ptx_stmt *fold_offsets(const struct grouping *grouping, const struct ptx_stmt *reader,
                                           struct ptx_operand *address)
{
    for (const struct ptx_stmt *write; (write = write_before(grouping, address->symbol, reader));
         reader = write) {
        int64_t offset;
        const struct ptx_operand *source = pass_displaced_operand(write, &offset);
        if (!source || !ptx_register_of(source) ||
            ptx_only_write(&grouping->pass->uses, address->symbol) != write ||
            (ptx_opcode(write) == PTX_OP_CVTA && write->mnemonic->spaces[0] != PTX_GLOBAL) ||
            __builtin_add_overflow(offset, address->offset, &offset) || offset != (int32_t)offset)
            break;
        *address = ptx_mem(source->symbol, offset);
    }
    return reader;
}

static bool can_share_span(const struct access *a, const struct access *b)
{
    return a->root == b->root && a->space == b->space && a->guard.symbol == b->guard.symbol &&
           a->guard.negated == b->guard.negated && a->may_be_remote == b->may_be_remote && !a->length &&
           !b->length;
}

/* The helper goes span by span, and with `init` it must meet the accesses in their order. */
static struct span *span_for(struct grouping *grouping, const struct access *access)
{
    struct region *region = grouping->region;
    bool keeps_order = pass_checks(grouping->pass) & CHECK_INIT && region->spans.count;
    for (uint32_t i = keeps_order ? region->spans.count - 1 : 0; i < region->spans.count; i++) {
        struct span *span = &region->spans.items[i];
        if (span->address.symbol == access->address.symbol && can_share_span(span->accesses.items, access))
            return span;
    }
    VEC_PUSH(grouping->pass->arena, region->spans,
             (struct span){.address = access->address.symbol ? ptx_sym(access->address.symbol) : ptx_int(0)});
    return &region->spans.items[region->spans.count - 1];
}

/* Arranges that its test can go before the region, if it can. */
static bool prepare_access(struct grouping *grouping, struct access *access)
{
    const struct ptx_stmt *instr = access->instr, *reader = fold_offsets(grouping, instr, &access->address);
    const struct ptx_symbol *pointer = access->root->kind == ROOT_VALUE ? access->root->symbol : NULL;
    access->shape.offset = (int32_t)access->address.offset;
    return !write_before(grouping, access->root->end, instr) &&
           make_available(grouping, access->address.symbol, reader, 0) &&
           make_available(grouping, access->guard.symbol, instr, 0) &&
           make_available(grouping, access->length, instr, 0) && make_available(grouping, pointer, instr, 0);
}

/* A followed read gets its taint once the helper has been through the whole region. So no write may set marks
 * there, but for those of other copies, which go to another state space than they read. */
static bool mixes_with_followed_read(const struct region *region, const struct access *access)
{
    VEC_EACH (span, region->spans) {
        VEC_EACH (other, span->accesses) {
            unsigned flags = access->shape.flags | other->shape.flags;
            int copies = (ptx_opcode(access->instr) == PTX_OP_CP) + (ptx_opcode(other->instr) == PTX_OP_CP);
            if (flags & ACCESS_IS_FOLLOWED && (copies == 1 || (!copies && flags & ACCESS_WRITES)))
                return true;
        }
    }
    return false;
}

/* An instruction's accesses go into one region, so that either can have it skipped. */
static bool add_accesses(struct grouping *grouping, const struct access *first, uint32_t count)
{
    struct region *region = grouping->region;
    struct access prepared[MAX_INSTR_ACCESSES];
    if (region->access_count + count > MAX_REGION_ACCESSES || region->spans.count + count > MAX_SPANS ||
        (region->access_count && first->is_collective && first->instr->guard) ||
        mixes_with_followed_read(region, first))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        prepared[i] = first[i];
        if (!prepare_access(grouping, &prepared[i]))
            return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct span *span = span_for(grouping, &prepared[i]);
        VEC_PUSH(grouping->pass->arena, span->accesses, prepared[i]);
    }
    if (first->is_collective && !region->collective)
        region->collective = first->instr;
    region->last = first->instr;
    region->access_count += count;
    return true;
}

/* Takes in the statements from the region's last access up to `next`, if they may be part of it. */
static bool extend_to(struct grouping *grouping, const struct ptx_stmt *next)
{
    if (next->position - grouping->region->last->position > MAX_DISTANCE)
        return false;
    for (grouping->stmt = grouping->region->last; grouping->stmt != next;
         grouping->stmt = grouping->stmt->next) {
        if (ends_region(grouping, grouping->stmt))
            return false;
        ptx_visit_symbols(grouping->stmt, note_use, grouping);
    }
    return true;
}

regions regions_find(struct pass *pass, access_list accesses)
{
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    struct grouping grouping = {.pass = pass};
    grouping.registers = arena_alloc(pass->arena, pass->uses.count, sizeof *grouping.registers);
    regions found = {0};
    for (uint32_t i = 0, count; i < accesses.count; i += count) {
        const struct access *access = &accesses.items[i];
        count = 1 + (i + 1 < accesses.count && access[1].instr == access->instr);
        if (grouping.region && extend_to(&grouping, access->instr) && add_accesses(&grouping, access, count))
            continue;
        VEC_PUSH(pass->arena, found, (struct region){.first = access->instr});
        grouping.region = &found.items[found.count - 1];
        grouping.number++;
        if (!add_accesses(&grouping, access, count))
            arena_fail(pass->arena, access->instr->line, access->instr->column,
                       "this access has a guard that is no predicate");
    }
    return found;
}
