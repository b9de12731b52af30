/* From PTX statements to ops.
 *
 * A family's decoder fills in `decoder->op`. It takes the modifiers that it understands, and asks for its
 * operands without checking them: a modifier left over, an operand of the wrong shape, or a call of
 * reject() turns the instruction into one that fails the launch when it is reached. */
#pragma once

#include "sim/exec/routine.h"

/* An edge whose target is not known yet. */
struct link {
    struct edge *edge;
    const struct ptx_symbol *label; /* if NULL, `index` is the target */
    uint32_t index;
};

#define LINK_TO_RETURN UINT32_MAX

enum { MAX_TEMPORARIES = 16 };

struct decoder {
    struct arena *arena;   /* for what the routine keeps */
    struct arena *scratch; /* for the rest */
    struct exec_kernel *kernel;
    const struct ptx_function *function;
    struct routine *routine;
    VEC(struct op) ops;
    VEC(struct link) links;
    VEC(uint64_t) constants;
    struct map constant_places, local_offsets, label_indices, fast_forms;
    struct operand *registers; /* by index */
    uint32_t temporaries[MAX_TEMPORARIES];

    /* The instruction being decoded. */
    const struct ptx_stmt *stmt;
    const struct ptx_mnemonic *mnemonic;
    struct op op;
    uint64_t taken; /* a bit for each modifier */
    uint32_t temporary_count;
    bool rejected;
};

typedef void family_decoder(struct decoder *decoder);

/* modifiers.c */
bool take(struct decoder *decoder, const char *modifier);
/* Takes the first modifier that is among the blank-separated `choices`. Its place there, or -1. */
int take_choice(struct decoder *decoder, const char *choices);
/* The same, but rejects the instruction, and gives 0, if there is none. */
uint8_t require_choice(struct decoder *decoder, const char *choices);
void take_all(struct decoder *decoder, const char *choices);
void take_flag(struct decoder *decoder, const char *modifier, enum op_flag flag);
void take_rounding(struct decoder *decoder);
/* Takes the semantics and scope of a memory access. True if it is not weak. */
bool take_ordering(struct decoder *decoder);
bool all_modifiers_taken(const struct decoder *decoder);

/* layout.c: gives every register a place in the frame, and every local variable one on the stack. */
void lay_out_registers(struct decoder *decoder);
void lay_out_locals(struct decoder *decoder);
uint32_t frame_reserve(struct decoder *decoder, uint32_t bytes);

/* operands.c */
const struct ptx_operand *operand_at(struct decoder *decoder, uint32_t index);
/* `type` says how to read a literal. */
struct operand source_of(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_type type);
struct operand source_at(struct decoder *decoder, uint32_t index, enum ptx_type type);
struct operand predicate_at(struct decoder *decoder, uint32_t index);
struct operand destination_of(struct decoder *decoder, const struct ptx_operand *operand);
/* Sets out[0] from the first operand, and out[1] if that is a pair. */
void decode_destinations(struct decoder *decoder);
/* The `count` elements of a vector operand; one operand if `count` is 1. */
struct operand *sources_at(struct decoder *decoder, uint32_t index, uint32_t count, enum ptx_type type);
struct operand *destinations_at(struct decoder *decoder, uint32_t index, uint32_t count);
/* The same for any operand. PTX_TYPE_NONE asks for destinations. */
struct operand *elements_of(struct decoder *decoder, const struct ptx_operand *operand, uint32_t count,
                            enum ptx_type type);
/* The first `count` elements of a vector that may have more. */
struct operand *leading_sources(struct decoder *decoder, const struct ptx_operand *vector, uint32_t count,
                                enum ptx_type type);
struct address address_at(struct decoder *decoder, uint32_t index, enum ptx_space space);
/* The generic address of [address, coordinates], and its first `count` coordinates. */
struct address indexed_address_at(struct decoder *decoder, uint32_t index, uint32_t count, enum ptx_type type,
                                  const struct operand **coordinates);
struct operand constant(struct decoder *decoder, uint64_t value);
/* A row that lasts until the next instruction. */
struct operand temporary(struct decoder *decoder, enum width width);
struct operand upper_half(struct operand wide);
struct operand narrow_constant(struct operand constant);

/* decode.c */
/* An op with the instruction's guard and nothing else. */
struct op blank_op(const struct decoder *decoder);
/* Adds an op that runs before `decoder->op`. */
void emit(struct decoder *decoder, struct op op);
void set_type(struct decoder *decoder, enum ptx_type type);

/* lanewise.c */
/* Makes the op apply `function` to the operands after the first, of which there must be `inputs`. Inputs
 * that the op already has are kept. */
void decode_lanewise(struct decoder *decoder, lane_function *function, uint32_t inputs);
/* The same, but for a packed type it applies `function` to each element. */
void decode_elementwise(struct decoder *decoder, lane_function *function, uint32_t inputs);
/* Applies op->lane. Bit 32 of its result goes to out[1]. */
op_action run_lanewise;
/* An op that sets `to` to `from` plus `offset`. */
struct op offset_op(const struct decoder *decoder, struct operand to, struct operand from, int64_t offset);

/* fast.c: gives the op a vectorised action, if there is one for its form. */
void accelerate(struct decoder *decoder);
/* order.c: ranks the ops and their edges. */
void rank_ops(struct arena *scratch, struct op *ops, uint32_t count);
/* special.c */
struct operand special_register(struct decoder *decoder, const struct ptx_operand *operand);

/* branch.c */
/* Ends the block with the op, and gives it `count` edges to link. `falls_through` adds one to the next op. */
void add_edges(struct decoder *decoder, uint32_t count, bool falls_through);
/* Ends a block that runs into the next. */
void emit_fall_through(struct decoder *decoder);
/* Adds the op that all returns lead to. */
void emit_epilogue(struct decoder *decoder);
/* mbarrier.c: follows the op of st.async or red.async with one that counts `bytes` at its mbarrier. */
void signal_mbarrier_after(struct decoder *decoder, uint32_t bytes);
/* collective.c: with .sync, makes the op wait for the lanes that operand `index` names. */
void decode_membership(struct decoder *decoder, uint32_t index);
/* mma.c */
family_decoder decode_wmma_product;
/* tensor.c */
family_decoder decode_tensor_copy;
/* call.c */
struct slots decode_signature(struct decoder *decoder, const ptx_symbols *symbols);
op_flow flow_return;

#define FAMILY(opcode, decoder) family_decoder decoder;
#include "sim/exec/families.def"
#undef FAMILY

/* A row of a family's table, by opcode. */
struct lanewise_form {
    lane_function *function;
    uint8_t inputs;
    const char *modes; /* if any, one is required; its place becomes op.mode */
};

static inline void reject(struct decoder *decoder)
{
    decoder->rejected = true;
}

static inline void require(struct decoder *decoder, bool condition)
{
    decoder->rejected |= !condition;
}

static inline bool is_float(enum ptx_type type)
{
    return ptx_type_info(type)->class == PTX_CLASS_FLOAT;
}

static inline bool is_signed(enum ptx_type type)
{
    return ptx_type_info(type)->class == PTX_CLASS_SIGNED;
}

static inline unsigned bits_of(enum ptx_type type)
{
    return ptx_type_info(type)->bits;
}

/* Input `index` of an op, with sign or zeroes above the bits of its type. */
static inline uint64_t widened(const struct op *op, const uint64_t *x, int index)
{
    return extend(x[index], op->bits, op->is_signed);
}

/* The type of one element of a packed type; any other type is its own. */
enum ptx_type element_type(enum ptx_type type);
