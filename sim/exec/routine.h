/* A function as the executor runs it: an array of ops, whose operands are rows of one value per lane. */
#pragma once

#include "sim/exec/module.h"

enum { LANES = 32 };
#define ALL_LANES UINT32_MAX

/* `lane` takes the number of each bit that is set in `mask`. */
#define EACH_LANE(lane, mask)                                                  \
    for (uint32_t lane##_left = (mask), (lane) = 0;                            \
         lane##_left && ((lane) = (uint32_t)__builtin_ctz(lane##_left), true); \
         lane##_left &= lane##_left - 1)

enum bank { BANK_FRAME, BANK_CONSTANT, BANK_COUNT };

/* A predicate is one mask for the whole warp. A register of up to 32 bits is a row of uint32_t, whose spare
 * bits mean nothing; one of 128 bits is two rows of uint64_t. */
enum width { WIDTH_ABSENT = 0, WIDTH_PREDICATE = 1, WIDTH_32 = 4, WIDTH_64 = 8, WIDTH_128 = 16 };

struct operand {
    uint32_t offset; /* in its bank */
    uint8_t bank, width;
    bool negated;
};

/* What every frame starts with. */
enum {
    FRAME_TRUE = 0,         /* the guard of unguarded ops */
    FRAME_CARRY = 4,        /* the predicate behind add.cc */
    FRAME_LOCAL_BASE = 128, /* a row: where the function's local variables start */
    FRAME_STACK_TOP = 256,  /* a row: where they end, with what alloca has added */
    FRAME_HEADER_BYTES = 384,
    NARROW_CONSTANT = LANES * WIDTH_64, /* a constant's 32-bit row follows its 64-bit one */
    CONSTANT_BYTES = LANES * (WIDTH_64 + WIDTH_32),
};

struct address {
    struct operand base; /* may be absent */
    int64_t offset;
    enum ptx_space space;
};

struct edge {
    const struct op *target;
    uint32_t rank; /* that of the target, or for a back edge that of the end of the loop */
    bool is_back;
};

/* A parameter, argument or result: a register or constant, or else bytes among a frame's local variables. */
struct slot {
    struct operand value;
    uint32_t offset, size;
};

struct slots {
    struct slot *items;
    uint32_t count;
};

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY };

enum op_flag {
    OP_FTZ = 1 << 0,
    OP_SAT = 1 << 1,
    OP_RELU = 1 << 2,
    OP_SATFINITE = 1 << 3,
    OP_NAN = 1 << 4,
    OP_ABS = 1 << 5,
    OP_XORSIGN = 1 << 6,
    OP_CLAMP = 1 << 7,
    OP_INTEGRAL = 1 << 8,  /* cvt rounds to a whole number */
    OP_CARRY_OUT = 1 << 9, /* the result is the carry, not the sum */
    OP_TRANSPOSE = 1 << 10,
};

struct op;
struct warp;

/* `mask` has the lanes that are active and whose guard holds. */
typedef void op_action(struct warp *warp, const struct op *op, uint32_t mask);
/* Gives the op that the active lanes run next, or NULL once they have all been parked or retired. */
typedef const struct op *op_flow(struct warp *warp, const struct op *op, uint32_t mask);
/* One lane's result, from the values `x` of the op's inputs. */
typedef uint64_t lane_function(const struct op *op, const uint64_t *x);

enum { MAX_INPUTS = 4 };

struct op {
    op_flow *flow; /* when set, it runs instead of `run`, even for an empty mask */
    op_action *run;
    uint32_t guard, guard_flip; /* a predicate's place in the frame, and what to xor it with */
    struct operand out[2], in[MAX_INPUTS];
    uint8_t counted;           /* 1 for one op of each PTX instruction */
    uint8_t type, source_type; /* enum ptx_type; of one element, when packed */
    uint8_t bits;              /* of `type` */
    uint8_t mode, submode;     /* the family's own */
    uint8_t rounding;          /* enum rounding */
    bool is_signed, ends_block;
    bool may_pause; /* it starts an instruction whose timing other threads can see */
    uint16_t flags;
    uint32_t count; /* of `list` or `edges` */
    uint32_t rank;  /* among diverged lanes, those at the lowest rank run first */
    struct address at;
    union {
        const struct operand *list;
        struct edge *edges;
        lane_function *element; /* of a packed type */
        const void *table;      /* more for `lane` to go by */
    };
    union {
        lane_function *lane;
        const void *detail; /* the family's own */
    };
    const struct ptx_stmt *stmt; /* NULL past the function's end */
};

struct routine {
    const struct op *ops;
    const char *constants;
    uint32_t frame_bytes, local_bytes, local_align;
    struct slots parameters, results;
};

/* Decodes the function on first use. NULL, with the cause in `diag`, on failure. */
const struct routine *routine_of(struct exec_kernel *kernel, const struct ptx_function *function,
                                 struct diag *diag);

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
    return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}

/* The low `bits` of `value`, at least one, with sign or zeroes above them. */
static inline uint64_t extend(uint64_t value, unsigned bits, bool is_signed)
{
    if (!is_signed || bits >= 64)
        return low_bits(value, bits);
    return (uint64_t)((int64_t)(value << (-bits & 63)) >> (-bits & 63));
}

static inline unsigned first_lane(uint32_t mask)
{
    return (unsigned)__builtin_ctz(mask);
}

static inline uint32_t lane_bit(unsigned lane)
{
    return UINT32_C(1) << lane;
}
