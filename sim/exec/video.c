/* The video instructions: arithmetic on the bytes and halves of words, with a second step that adds the
 * result to the third operand or merges it in. */
#include "sim/exec/decode.h"

enum operation {
    NOT_VIDEO,
    ADD,
    SUBTRACT,
    DIFFERENCE,
    AVERAGE,
    MINIMUM,
    MAXIMUM,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    COMPARE
};
#define SECOND_STEPS "add min max"
enum second_step { MERGE, THEN_ADD, THEN_MINIMUM, THEN_MAXIMUM };

/* Some bits of an operand. For an input they are counted through a and then b. */
struct field {
    uint8_t shift, bits;
};

struct video {
    enum operation operation;
    enum second_step second_step;
    bool a_is_signed, b_is_signed;
    uint32_t count;
    struct {
        struct field a, b, result;
    } parts[4];
};

static const struct {
    uint8_t operation, parts;
} forms[PTX_OP_COUNT] = {
    [PTX_OP_VADD] = {ADD, 1},
    [PTX_OP_VADD2] = {ADD, 2},
    [PTX_OP_VADD4] = {ADD, 4},
    [PTX_OP_VSUB] = {SUBTRACT, 1},
    [PTX_OP_VSUB2] = {SUBTRACT, 2},
    [PTX_OP_VSUB4] = {SUBTRACT, 4},
    [PTX_OP_VABSDIFF] = {DIFFERENCE, 1},
    [PTX_OP_VABSDIFF2] = {DIFFERENCE, 2},
    [PTX_OP_VABSDIFF4] = {DIFFERENCE, 4},
    [PTX_OP_VMIN] = {MINIMUM, 1},
    [PTX_OP_VMIN2] = {MINIMUM, 2},
    [PTX_OP_VMIN4] = {MINIMUM, 4},
    [PTX_OP_VMAX] = {MAXIMUM, 1},
    [PTX_OP_VMAX2] = {MAXIMUM, 2},
    [PTX_OP_VMAX4] = {MAXIMUM, 4},
    [PTX_OP_VSET] = {COMPARE, 1},
    [PTX_OP_VSET2] = {COMPARE, 2},
    [PTX_OP_VSET4] = {COMPARE, 4},
    [PTX_OP_VAVRG2] = {AVERAGE, 2},
    [PTX_OP_VAVRG4] = {AVERAGE, 4},
    [PTX_OP_VSHL] = {SHIFT_LEFT, 1},
    [PTX_OP_VSHR] = {SHIFT_RIGHT, 1},
};

#define COMPARISONS "eq ne lt le gt ge"

static int64_t first_step(const struct op *op, enum operation operation, int64_t a, int64_t b)
{
    const bool comparisons[] = {a == b, a != b, a<b, a <= b, a> b, a >= b};
    unsigned distance = op->flags & OP_CLAMP && b >= 32 ? 32 : b & 31;
    const int64_t results[] = {
        [ADD] = a + b,
        [SUBTRACT] = a - b,
        [DIFFERENCE] = a < b ? b - a : a - b,
        [AVERAGE] = (a + b + (a + b >= 0)) >> 1,
        [MINIMUM] = a < b ? a : b,
        [MAXIMUM] = a < b ? b : a,
        [SHIFT_LEFT] = (int64_t)extend((uint64_t)a << distance, 34, true),
        [SHIFT_RIGHT] = a >> distance,
        [COMPARE] = comparisons[op->mode],
    };
    return results[operation];
}

static int64_t saturated(int64_t value, unsigned bits, bool is_signed)
{
    int64_t largest = (int64_t)low_bits(UINT64_MAX, bits - is_signed), smallest = is_signed ? ~largest : 0;
    return value > largest ? largest : value < smallest ? smallest : value;
}

static int64_t second_step(enum second_step step, struct field field, int64_t value, int64_t c)
{
    int64_t place = (int64_t)low_bits(UINT64_MAX, field.bits) << field.shift;
    const int64_t results[] = {
        [MERGE] = (c & ~place) | ((int64_t)((uint64_t)value << field.shift) & place),
        [THEN_ADD] = c + value,
        [THEN_MINIMUM] = value < c ? value : c,
        [THEN_MAXIMUM] = value < c ? c : value,
    };
    return results[step];
}

static uint64_t apply_video(const struct op *op, const uint64_t *x)
{
    const struct video *video = op->table;
    uint64_t inputs = x[1] << 32 | (uint32_t)x[0];
    int64_t result = (int64_t)widened(op, x, 2);
    for (uint32_t i = 0; i < video->count; i++) {
        struct field a = video->parts[i].a, b = video->parts[i].b;
        int64_t value =
            first_step(op, video->operation, (int64_t)extend(inputs >> a.shift, a.bits, video->a_is_signed),
                       (int64_t)extend(inputs >> b.shift, b.bits, video->b_is_signed));
        if (op->flags & OP_SAT)
            value = saturated(value, video->parts[i].result.bits, op->is_signed);
        result = second_step(video->second_step, video->parts[i].result, value, result);
    }
    return (uint64_t)result;
}

/* A selector such as .b3210 names fields from the highest part down. Without one, they are in order. */
static struct field selected(struct decoder *decoder, uint32_t operand, uint32_t parts, uint32_t part)
{
    const char *selector = operand_at(decoder, operand)->selector;
    uint32_t start = operand == 2 ? 32 : 0;
    if (!selector)
        return (struct field){(uint8_t)(start + part * 32 / parts), (uint8_t)(32 / parts)};
    size_t digits = strlen(selector) - 2;
    uint32_t bits = selector[1] == 'b' ? 8 : 16;
    uint32_t shift =
        part < digits && digits <= parts ? (uint32_t)(selector[1 + digits - part] - '0') * bits : UINT32_MAX;
    require(decoder, shift < (operand && parts > 1 ? 64 : 32));
    return (struct field){(uint8_t)(shift + (parts == 1 ? start : 0)), (uint8_t)bits};
}

static void decode_parts(struct decoder *decoder, struct video *video, uint32_t parts)
{
    const char *mask = operand_at(decoder, 0)->selector;
    video->count = mask && strlen(mask) > 2 && strlen(mask) - 2 < parts ? (uint32_t)strlen(mask) - 2 : parts;
    for (uint32_t i = 0; i < video->count; i++) {
        struct field result = video->parts[i].result = selected(decoder, 0, parts, i);
        uint32_t part = parts == 1 ? 0 : result.shift / result.bits;
        video->parts[i].a = selected(decoder, 1, parts, part);
        video->parts[i].b = selected(decoder, 2, parts, part);
    }
}

void decode_video(struct decoder *decoder)
{
    struct video *video = ARENA_NEW(decoder->arena, struct video);
    const enum ptx_type *input_types = decoder->mnemonic->types + 1;
    video->operation = forms[decoder->mnemonic->opcode].operation;
    if (video->operation == COMPARE) {
        input_types--;
        set_type(decoder, PTX_U32);
        decoder->op.mode = require_choice(decoder, COMPARISONS);
    }
    video->a_is_signed = is_signed(input_types[0]);
    video->b_is_signed = is_signed(input_types[1]);
    video->second_step = 1 + take_choice(decoder, SECOND_STEPS);
    take_flag(decoder, "sat", OP_SAT);
    take_flag(decoder, "clamp", OP_CLAMP);
    take(decoder, "wrap");
    decode_parts(decoder, video, forms[decoder->mnemonic->opcode].parts);
    decode_lanewise(decoder, apply_video, decoder->stmt->count == 3 ? 2 : 3);
    decoder->op.table = video;
}
