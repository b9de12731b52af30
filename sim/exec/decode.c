/* Decoding a function, statement by statement. */
#include "sim/exec/decode.h"
#include "core/ptx/instr.h"
#include "sim/exec/machine.h"

static family_decoder *const families[PTX_OP_COUNT] = {
#define FAMILY(opcode, decoder) [PTX_OP_##opcode] = (decoder),
#include "sim/exec/families.def"
#undef FAMILY
};

#define NOT_A_TARGET UINT64_MAX

enum ptx_type element_type(enum ptx_type type)
{
    static const enum ptx_type elements[PTX_TYPE_COUNT] = {
        [PTX_U16X2] = PTX_U16,   [PTX_S16X2] = PTX_S16,   [PTX_F16X2] = PTX_F16,   [PTX_BF16X2] = PTX_BF16,
        [PTX_F32X2] = PTX_F32,   [PTX_E4M3X2] = PTX_E4M3, [PTX_E5M2X2] = PTX_E5M2, [PTX_E2M1X2] = PTX_E2M1,
        [PTX_E2M3X2] = PTX_E2M3, [PTX_E3M2X2] = PTX_E3M2,
    };
    return elements[type] ? elements[type] : type;
}

void set_type(struct decoder *decoder, enum ptx_type type)
{
    struct op *op = &decoder->op;
    op->type = op->source_type = element_type(type);
    op->bits = (uint8_t)bits_of(op->type);
    op->is_signed = is_signed(type);
}

struct op blank_op(const struct decoder *decoder)
{
    const struct ptx_stmt *stmt = decoder->stmt;
    struct op op = {.guard = FRAME_TRUE, .stmt = stmt};
    if (stmt && stmt->guard && stmt->guard->kind == PTX_SYM_REGISTER) {
        op.guard = decoder->registers[stmt->guard->index].offset;
        op.guard_flip = stmt->guard_negated ? ALL_LANES : 0;
    }
    return op;
}

void emit(struct decoder *decoder, struct op op)
{
    VEC_PUSH(decoder->scratch, decoder->ops, op);
}

static void run_unsupported(struct warp *warp, const struct op *op, uint32_t mask)
{
    fault(warp, op, first_lane(mask), EXEC_UNSUPPORTED, "the simulator cannot run %s",
          op->stmt->mnemonic->text);
}

static void run_nothing(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)warp, (void)op, (void)mask;
}

void decode_hint(struct decoder *decoder)
{
    decoder->taken = UINT64_MAX;
    decoder->op.run = run_nothing;
}

void decode_arithmetic(struct decoder *decoder)
{
    (is_float(decoder->op.type) ? decode_float : decode_integer)(decoder);
}

static bool meets_other_threads(const struct ptx_stmt *stmt)
{
    enum ptx_space space = stmt->mnemonic->spaces[0];
    return ptx_opcode(stmt) == PTX_OP_ACTIVEMASK ||
           (ptx_address_of(stmt) && space != PTX_PARAM && space != PTX_LOCAL && space != PTX_CONST);
}

static void decode_instruction(struct decoder *decoder, const struct ptx_stmt *stmt)
{
    uint32_t ops_before = decoder->ops.count, links_before = decoder->links.count;
    decoder->stmt = stmt;
    decoder->mnemonic = stmt->mnemonic;
    decoder->taken = decoder->temporary_count = 0;
    decoder->rejected =
        stmt->guard && (stmt->guard->kind != PTX_SYM_REGISTER || stmt->guard->type != PTX_PRED);
    decoder->op = blank_op(decoder);
    set_type(decoder, stmt->mnemonic->types[0]);

    family_decoder *family = families[stmt->mnemonic->opcode];
    if (family)
        family(decoder);
    if (!family || decoder->rejected || !all_modifiers_taken(decoder)) {
        decoder->ops.count = ops_before;
        decoder->links.count = links_before;
        decoder->op = blank_op(decoder);
        decoder->op.run = run_unsupported;
    } else {
        accelerate(decoder);
    }
    decoder->op.counted = 1;
    emit(decoder, decoder->op);
    decoder->ops.items[ops_before].may_pause = meets_other_threads(stmt);
    decoder->stmt = NULL;
}

/* Debug builds are full of labels that nothing branches to, and which need not start a block. */
static void find_branch_targets(struct decoder *decoder)
{
    PTX_EACH_STMT (stmt, decoder->function->body) {
        if (ptx_opcode(stmt) != PTX_OP_BRA && stmt->kind != PTX_STMT_TARGETS)
            continue;
        for (uint32_t i = 0; i < stmt->count; i++)
            if (stmt->operands[i].symbol && stmt->operands[i].symbol->kind == PTX_SYM_LABEL)
                address_put(decoder->scratch, &decoder->label_indices, stmt->operands[i].symbol,
                            NOT_A_TARGET);
    }
}

static void decode_body(struct decoder *decoder)
{
    find_branch_targets(decoder);
    PTX_EACH_STMT (stmt, decoder->function->body) {
        if (stmt->kind == PTX_STMT_INSTR)
            decode_instruction(decoder, stmt);
        if (stmt->kind == PTX_STMT_LABEL && address_get(&decoder->label_indices, stmt->symbol, NULL)) {
            emit_fall_through(decoder);
            address_put(decoder->scratch, &decoder->label_indices, stmt->symbol, decoder->ops.count);
        }
    }
    emit_epilogue(decoder);
}

static void resolve_links(struct decoder *decoder, const struct op *ops)
{
    VEC_EACH (link, decoder->links) {
        uint64_t index = link->index == LINK_TO_RETURN ? decoder->ops.count - 1 : link->index;
        if (link->label &&
            (!address_get(&decoder->label_indices, link->label, &index) || index == NOT_A_TARGET))
            arena_fail(decoder->arena, 0, 0, "%s is not the label of an instruction", link->label->name);
        link->edge->target = &ops[index];
    }
}

static const char *spread_constants(struct decoder *decoder)
{
    char *bytes = arena_alloc(decoder->arena, decoder->constants.count + 1, CONSTANT_BYTES);
    char *start = bytes + (-(uintptr_t)bytes % ROW_ALIGNMENT), *next = start;
    VEC_EACH (value, decoder->constants) {
        for (int lane = 0; lane < LANES; lane++) {
            ((uint64_t *)next)[lane] = *value;
            ((uint32_t *)(next + NARROW_CONSTANT))[lane] = (uint32_t)*value;
        }
        next += CONSTANT_BYTES;
    }
    return start;
}

static void decode_function(void *context)
{
    struct decoder *decoder = context;
    struct routine *routine = decoder->routine = ARENA_NEW(decoder->arena, struct routine);
    lay_out_registers(decoder);
    lay_out_locals(decoder);
    if (!decoder->function->is_kernel) {
        routine->parameters = decode_signature(decoder, &decoder->function->parameters);
        routine->results = decode_signature(decoder, &decoder->function->results);
    }
    decode_body(decoder);

    struct op *ops = arena_copy(decoder->arena, decoder->ops.items, decoder->ops.count * sizeof *ops);
    resolve_links(decoder, ops);
    rank_ops(decoder->scratch, ops, decoder->ops.count);
    routine->ops = ops;
    routine->constants = spread_constants(decoder);
}

static void decode_with_scratch(void *context)
{
    struct decoder *decoder = context;
    if (!arena_run(decoder->scratch, decode_function, decoder, NULL))
        arena_fail(decoder->arena, 0, 0, "out of memory");
}

const struct routine *routine_of(struct exec_kernel *kernel, const struct ptx_function *function,
                                 struct diag *diag)
{
    _Atomic(const struct routine *) *place = &kernel->routines[function->symbol->index];
    const struct routine *routine = atomic_load(place);
    if (routine)
        return routine;

    struct exec_module *module = kernel->module;
    struct arena scratch = {0};
    struct decoder decoder = {
        .arena = &module->arena, .scratch = &scratch, .kernel = kernel, .function = function};
    pthread_mutex_lock(&module->lock);
    if (!atomic_load(place) && arena_run(&module->arena, decode_with_scratch, &decoder, diag))
        atomic_store(place, decoder.routine);
    pthread_mutex_unlock(&module->lock);
    arena_release(&scratch);
    return atomic_load(place);
}
