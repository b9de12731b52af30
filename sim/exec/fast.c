/* Vectorised actions for the forms in fast.def. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

#include <fnmatch.h>

typedef uint32_t u32;
typedef int32_t s32;
typedef uint64_t u64;
typedef int64_t s64;
typedef float f32;
typedef double f64;
typedef bool pred;
typedef uint16_t none;

#define WIDTH_OF(type) (sizeof(type) == sizeof(none) ? WIDTH_ABSENT : sizeof(type))
_Static_assert(sizeof(pred) == WIDTH_PREDICATE, "a type's size is its operand's width");

INLINED u32 canonical(f32 value)
{
    return isnan(value) ? F32_CANONICAL_NAN : bits_of_float(value);
}

INLINED s32 clamped_integer(f32 whole)
{
    return isnan(whole) ? 0 : whole >= 0x1p31F ? INT32_MAX : whole <= -0x1p31F ? INT32_MIN : (s32)whole;
}

/* Doubles are exact enough for 32 bits, and vector units divide them. */
INLINED u32 quotient_signed(s32 a, s32 b)
{
    bool is_odd = (u32)b + 1 < 2;
    return is_odd ? (b ? -(u32)a : UINT32_MAX) : (u32)(s32)((f64)a / (is_odd ? 2 : b));
}

/* Like <, but -0 comes before +0. */
INLINED bool precedes(f32 a, f32 b)
{
    return (a < b) | ((a == b) & ((s32)bits_of_float(a) < (s32)bits_of_float(b)));
}

/* Only the branch for the type's own width survives compilation. */
#define INPUT(type, row, mask) \
    (sizeof(type) == WIDTH_PREDICATE ? (type)(((mask)&lane_bits[lane]) != 0) : (row)[lane])

#define FAST(name, mnemonics, R, A, B, C, result)                                                          \
    VECTORISED static void run_##name(struct warp *warp, const struct op *op, uint32_t mask)               \
    {                                                                                                      \
        const A *as = row_of(warp, op->in[0]);                                                             \
        const B *bs = row_of(warp, op->in[1]);                                                             \
        const C *cs = row_of(warp, op->in[2]);                                                             \
        uint32_t choices = sizeof(C) == WIDTH_PREDICATE ? read_predicate(warp, op->in[2]) : 0, truths = 0; \
        R results[LANES];                                                                                  \
        for (int lane = 0; lane < LANES; lane++) {                                                         \
            A a = as[lane];                                                                                \
            __attribute__((unused)) B b = bs[lane];                                                        \
            __attribute__((unused)) C c = INPUT(C, cs, choices);                                           \
            R value = (result);                                                                            \
            if (sizeof(R) == WIDTH_PREDICATE)                                                              \
                truths |= -(u32)value & lane_bits[lane];                                                   \
            else                                                                                           \
                results[lane] = value;                                                                     \
        }                                                                                                  \
        deliver(warp, op, sizeof(R), results, truths, mask);                                               \
    }

INLINED void deliver(struct warp *warp, const struct op *op, size_t width, const void *results,
                     uint32_t truths, uint32_t mask)
{
    if (width == WIDTH_PREDICATE)
        write_predicate(warp, op->out[0], truths, mask);
    else if (width == WIDTH_32)
        blend_32(row_of(warp, op->out[0]), results, mask);
    else
        blend_64(row_of(warp, op->out[0]), results, mask);
}

#include "sim/exec/fast.def"
#undef FAST

#define PREDICATE_LOGIC(name, result)                                                         \
    static void run_##name##_predicate(struct warp *warp, const struct op *op, uint32_t mask) \
    {                                                                                         \
        uint32_t a = read_predicate(warp, op->in[0]);                                         \
        __attribute__((unused)) uint32_t b = read_predicate(warp, op->in[1]);                 \
        write_predicate(warp, op->out[0], (result), mask);                                    \
    }
PREDICATE_LOGIC(and, (a & b))
PREDICATE_LOGIC(or, a | b)
PREDICATE_LOGIC(xor, a ^ b)
PREDICATE_LOGIC(not, ~a)
PREDICATE_LOGIC(mov, a)

struct fast_form {
    const char *mnemonics;
    op_action *run;
    uint8_t result, inputs[MAX_INPUTS]; /* widths */
};

static const struct fast_form forms[] = {
#define FAST(name, mnemonics, R, A, B, C, result) \
    {mnemonics, run_##name, WIDTH_OF(R), {WIDTH_OF(A), WIDTH_OF(B), WIDTH_OF(C)}},
#include "sim/exec/fast.def"
#undef FAST
    {"and.pred", run_and_predicate, WIDTH_PREDICATE, {WIDTH_PREDICATE, WIDTH_PREDICATE}},
    {"or.pred", run_or_predicate, WIDTH_PREDICATE, {WIDTH_PREDICATE, WIDTH_PREDICATE}},
    {"xor.pred", run_xor_predicate, WIDTH_PREDICATE, {WIDTH_PREDICATE, WIDTH_PREDICATE}},
    {"not.pred", run_not_predicate, WIDTH_PREDICATE, {WIDTH_PREDICATE}},
    {"mov.pred", run_mov_predicate, WIDTH_PREDICATE, {WIDTH_PREDICATE}},
    {"", NULL, WIDTH_ABSENT, {WIDTH_ABSENT}},
};

static bool matches_any(const char *patterns, const char *text)
{
    while (*patterns) {
        char pattern[32] = {0};
        size_t length = strcspn(patterns, " ");
        memcpy(pattern, patterns, length < sizeof pattern ? length : 0);
        if (pattern[0] == text[0] && fnmatch(pattern, text, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static const struct fast_form *find_form(struct decoder *decoder, const char *text)
{
    const struct fast_form *form = map_get(&decoder->fast_forms, text, strlen(text));
    if (form)
        return form;
    for (form = forms; form->run && !matches_any(form->mnemonics, text); form++)
        continue;
    map_put(decoder->scratch, &decoder->fast_forms, text, strlen(text), (void *)form);
    return form;
}

static void run_rounded(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct fast_form *form = op->detail;
    set_host_rounding(op->rounding);
    form->run(warp, op, mask);
    reset_host_rounding(op->rounding);
}

/* A comparison's own form, and then its combination with a predicate, which may also be the result. */
#define COMBINED(name, result)                                                         \
    static void run_with_##name(struct warp *warp, const struct op *op, uint32_t mask) \
    {                                                                                  \
        uint32_t b = read_predicate(warp, op->in[2]);                                  \
        ((const struct fast_form *)op->detail)->run(warp, op, mask);                   \
        uint32_t a = read_predicate(warp, op->out[0]);                                 \
        write_predicate(warp, op->out[0], (result), mask);                             \
    }
COMBINED(and, (a & b))
COMBINED(or, a | b)
COMBINED(xor, a ^ b)

/* Takes the combination out of a setp's `text`, and gives its action. NULL if there is none. */
static op_action *take_combination(struct decoder *decoder, const char **text)
{
    static const struct {
        const char *modifier;
        op_action *run;
    } combinations[] = {{".and.", run_with_and}, {".or.", run_with_or}, {".xor.", run_with_xor}};
    for (size_t i = 0; decoder->mnemonic->opcode == PTX_OP_SETP && i < COUNT_OF(combinations); i++) {
        const char *at = strstr(*text, combinations[i].modifier);
        if (at) {
            *text = arena_format(decoder->scratch, "%.*s%s", (int)(at - *text), *text, strchr(at + 1, '.'));
            return combinations[i].run;
        }
    }
    return NULL;
}

void accelerate(struct decoder *decoder)
{
    struct op op = decoder->op;
    const char *text = decoder->mnemonic->text;
    op_action *combined = take_combination(decoder, &text);
    const struct fast_form *form = find_form(decoder, text);
    if (!form->run || op.list || op.out[0].width != form->result || op.out[1].width)
        return;
    for (int i = 0; i < MAX_INPUTS; i++) {
        if (op.in[i].bank == BANK_CONSTANT && form->inputs[i] == WIDTH_32)
            op.in[i] = narrow_constant(op.in[i]);
        if (op.in[i].width != (combined && i == 2 ? WIDTH_PREDICATE : form->inputs[i]))
            return;
    }
    op.run = combined ? combined : op.rounding == ROUND_NEAREST ? form->run : run_rounded;
    op.detail = form;
    decoder->op = op;
}
