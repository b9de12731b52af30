#include "sim/exec/fragment.h"
#include "sim/exec/rows.h"

enum { TILE_ROWS = 8, LANES_PER_ROW = 4 };

// clang-format off
#define SHAPES                                                                          \
    SHAPE(8, 8, 4) SHAPE(8, 8, 16) SHAPE(8, 8, 32) SHAPE(8, 8, 128)                     \
    SHAPE(16, 8, 4) SHAPE(16, 8, 8) SHAPE(16, 8, 16) SHAPE(16, 8, 32) SHAPE(16, 8, 64)  \
    SHAPE(16, 8, 128) SHAPE(16, 8, 256)                                                 \
    SHAPE(16, 16, 8) SHAPE(16, 16, 16) SHAPE(8, 32, 16) SHAPE(32, 8, 16)
// clang-format on

struct matrix_shape take_matrix_shape(struct decoder *decoder)
{
#define SHAPE(m, n, k) {m, n, k},
    static const struct matrix_shape shapes[] = {SHAPES};
#undef SHAPE
#define SHAPE(m, n, k) "m" #m "n" #n "k" #k " "
    return shapes[require_choice(decoder, SHAPES)];
#undef SHAPE
}

static uint32_t registers_needed(const struct fragment *fragment)
{
    return fragment->rows * fragment->columns * fragment->bits / (LANES * fragment->register_bits);
}

struct fragment decode_fragment(struct decoder *decoder, uint32_t operand, struct matrix_shape shape,
                                enum matrix_role role, enum ptx_type type, bool is_written)
{
    const struct ptx_operand *list = operand_at(decoder, operand);
    struct fragment fragment = {
        .register_count = list->kind == PTX_OPERAND_VECTOR ? list->count : 1,
        .rows = role == MATRIX_B ? shape.n : shape.m,
        .columns = role == MATRIX_C ? shape.n : shape.k,
        .type = type,
        .bits = bits_of(type) ? bits_of(type) : 1,
        .register_bits = type == PTX_F64 ? 64 : 32,
    };
    fragment.run = role == MATRIX_C ? 2 : fragment.register_bits / fragment.bits;
    fragment.registers = is_written ? destinations_at(decoder, operand, fragment.register_count)
                                    : sources_at(decoder, operand, fragment.register_count, type);
    uint32_t needed = registers_needed(&fragment);
    require(decoder,
            bits_of(type) && fragment.run && fragment.columns % (fragment.run * LANES_PER_ROW) == 0 &&
                fragment.bits <= fragment.register_bits && needed && fragment.register_count % needed == 0);
    return fragment;
}

/* The place in the matrix of lane 0's `element`. */
static uint32_t first_place(const struct fragment *fragment, uint32_t element)
{
    uint32_t tile = element / fragment->run, tiles_down = fragment->rows / TILE_ROWS;
    return tile % tiles_down * TILE_ROWS * fragment->columns +
           tile / tiles_down * LANES_PER_ROW * fragment->run + element % fragment->run;
}

static uint32_t lane_offset(const struct fragment *fragment, uint32_t lane)
{
    return lane / LANES_PER_ROW * fragment->columns + lane % LANES_PER_ROW * fragment->run;
}

void fragment_read(const struct warp *warp, const struct fragment *fragment, uint64_t *restrict matrix)
{
    uint32_t per_register = fragment->register_bits / fragment->bits;
    for (uint32_t index = 0; index < registers_needed(fragment); index++) {
        uint64_t values[LANES];
        read_row(warp, fragment->registers[index], values);
        for (uint32_t part = 0; part < per_register; part++) {
            uint64_t *first = matrix + first_place(fragment, index * per_register + part);
            for (uint32_t lane = 0; lane < LANES; lane++)
                first[lane_offset(fragment, lane)] =
                    low_bits(values[lane] >> part * fragment->bits, fragment->bits);
        }
    }
}

void fragment_write(struct warp *warp, const struct fragment *fragment, const uint64_t *matrix)
{
    uint32_t per_register = fragment->register_bits / fragment->bits, needed = registers_needed(fragment);
    for (uint32_t index = 0; index < needed; index++) {
        uint64_t values[LANES] = {0};
        for (uint32_t part = 0; part < per_register; part++) {
            const uint64_t *first = matrix + first_place(fragment, index * per_register + part);
            for (uint32_t lane = 0; lane < LANES; lane++)
                values[lane] |= low_bits(first[lane_offset(fragment, lane)], fragment->bits)
                                << part * fragment->bits;
        }
        for (uint32_t copy = index; copy < fragment->register_count; copy += needed)
            write_row(warp, fragment->registers[copy], values, warp->live);
    }
}
