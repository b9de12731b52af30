/* Moving matrices between memory and a warp's registers: ldmatrix, stmatrix, movmatrix, wmma.load and
 * wmma.store. */
#include "sim/exec/access.h"
#include "sim/exec/fragment.h"
#include "sim/exec/rows.h"

enum { SIDE = 8, ROW_BYTES = SIDE * sizeof(uint16_t) };

/* An 8 by 8 matrix of halves. Read in order, its words are those of the lanes. */
union tile {
    uint16_t halves[SIDE][SIDE];
    uint32_t words[LANES];
};

static union tile as_the_op_sees(const struct op *op, const union tile *tile)
{
    union tile seen = *tile;
    for (int row = 0; op->flags & OP_TRANSPOSE && row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            seen.halves[row][column] = tile->halves[column][row];
    return seen;
}

static union tile read_tile(const struct warp *warp, struct operand operand)
{
    union tile tile;
    for (unsigned lane = 0; lane < LANES; lane++)
        tile.words[lane] = (uint32_t)read_lane(warp, operand, lane);
    return tile;
}

static void write_tile(struct warp *warp, struct operand operand, union tile tile, uint32_t mask)
{
    EACH_LANE (lane, mask)
        write_lane(warp, operand, lane, tile.words[lane]);
}

/* Eight lanes give the addresses of each tile's rows. */
static void locate_rows(struct warp *warp, const struct op *op, enum access access, char *hosts[LANES])
{
    locate_lanes(warp, op, (uint32_t)low_bits(ALL_LANES, op->count * SIDE), ROW_BYTES, access, hosts);
}

static void run_ldmatrix(struct warp *warp, const struct op *op, uint32_t mask)
{
    char *hosts[LANES];
    locate_rows(warp, op, ACCESS_READ, hosts);
    for (uint32_t i = 0; i < op->count; i++) {
        union tile tile;
        for (uint32_t row = 0; row < SIDE; row++)
            memcpy(tile.halves[row], hosts[i * SIDE + row], ROW_BYTES);
        write_tile(warp, op->list[i], as_the_op_sees(op, &tile), mask);
    }
}

static void run_stmatrix(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)mask;
    char *hosts[LANES];
    locate_rows(warp, op, ACCESS_WRITE, hosts);
    for (uint32_t i = 0; i < op->count; i++) {
        union tile held = read_tile(warp, op->list[i]), tile = as_the_op_sees(op, &held);
        for (uint32_t row = 0; row < SIDE; row++)
            memcpy(hosts[i * SIDE + row], tile.halves[row], ROW_BYTES);
    }
}

static void run_movmatrix(struct warp *warp, const struct op *op, uint32_t mask)
{
    union tile tile = read_tile(warp, op->in[0]);
    write_tile(warp, op->out[0], as_the_op_sees(op, &tile), mask);
}

static void decode_tiles(struct decoder *decoder, op_action *run)
{
    take_all(decoder, "sync aligned");
    take_flag(decoder, "trans", OP_TRANSPOSE);
    require(decoder, take(decoder, "m8n8") && decoder->op.type == PTX_B16);
    decoder->op.run = run;
    decoder->op.flow = flow_aligned;
}

void decode_ldmatrix(struct decoder *decoder)
{
    decode_tiles(decoder, run_ldmatrix);
    decoder->op.count = 1U << require_choice(decoder, "x1 x2 x4");
    decoder->op.list = destinations_at(decoder, 0, decoder->op.count);
    decoder->op.at = address_at(decoder, 1, decoder->mnemonic->spaces[0]);
}

void decode_stmatrix(struct decoder *decoder)
{
    decode_tiles(decoder, run_stmatrix);
    decoder->op.count = 1U << require_choice(decoder, "x1 x2 x4");
    decoder->op.at = address_at(decoder, 0, decoder->mnemonic->spaces[0]);
    decoder->op.list = sources_at(decoder, 1, decoder->op.count, PTX_B32);
}

void decode_movmatrix(struct decoder *decoder)
{
    decode_tiles(decoder, run_movmatrix);
    decode_destinations(decoder);
    decoder->op.in[0] = source_at(decoder, 1, PTX_B32);
}

/* A wmma matrix in memory is a series of lines, which are the fragment's rows unless OP_TRANSPOSE is set.
 * in[0] is the distance between them, in elements. */
struct lines {
    uint32_t count, length;
    uint32_t line_step, element_step; /* among the fragment's elements */
};

static struct lines lines_of(const struct op *op, const struct fragment *fragment)
{
    if (op->flags & OP_TRANSPOSE)
        return (struct lines){fragment->columns, fragment->rows, 1, fragment->columns};
    return (struct lines){fragment->rows, fragment->columns, fragment->columns, 1};
}

static char *locate_line(struct warp *warp, const struct op *op, uint32_t mask, uint32_t line,
                         enum access access)
{
    const struct fragment *fragment = op->detail;
    unsigned lane = first_lane(mask);
    uint64_t stride = (uint32_t)read_lane(warp, op->in[0], lane);
    uint64_t address = lane_address(warp, &op->at, lane) + line * stride * fragment->bits / 8;
    /* The manual asks for more alignment than hardware does, and programs rely on the hardware. */
    uint32_t alignment = fragment->bits < 8 ? sizeof(uint32_t) : fragment->bits / 8;
    return locate(warp, op, lane, op->at.space, address, lines_of(op, fragment).length * fragment->bits / 8,
                  alignment, access);
}

static void run_wmma_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct fragment *fragment = op->detail;
    struct lines lines = lines_of(op, fragment);
    uint64_t matrix[MAX_MATRIX_ELEMENTS];
    for (uint32_t line = 0; line < lines.count; line++) {
        const char *host = locate_line(warp, op, mask, line, ACCESS_READ);
        for (uint32_t i = 0, bit = 0; i < lines.length; i++, bit += fragment->bits)
            matrix[line * lines.line_step + i * lines.element_step] =
                load_bytes(host + bit / 8, (fragment->bits + 7) / 8) >> bit % 8;
    }
    fragment_write(warp, fragment, matrix);
}

static void run_wmma_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct fragment *fragment = op->detail;
    struct lines lines = lines_of(op, fragment);
    uint64_t matrix[MAX_MATRIX_ELEMENTS];
    fragment_read(warp, fragment, matrix);
    for (uint32_t line = 0, size = fragment->bits / 8; line < lines.count; line++) {
        char *host = locate_line(warp, op, mask, line, ACCESS_WRITE);
        for (uint32_t i = 0; i < lines.length; i++)
            memcpy(host + i * size, &matrix[line * lines.line_step + i * lines.element_step], size);
    }
}

static void decode_wmma_transfer(struct decoder *decoder, bool is_load)
{
    struct op *op = &decoder->op;
    enum matrix_role role =
        is_load ? require_choice(decoder, "a b c") : MATRIX_C + require_choice(decoder, "d");
    struct fragment *fragment = ARENA_NEW(decoder->arena, struct fragment);
    *fragment = decode_fragment(decoder, !is_load, take_matrix_shape(decoder), role, op->type, is_load);
    take_all(decoder, "sync aligned");
    if (require_choice(decoder, "row col") != (role == MATRIX_B))
        op->flags |= OP_TRANSPOSE;
    op->at = address_at(decoder, is_load, decoder->mnemonic->spaces[0]);
    op->in[0] = decoder->stmt->count > 2 ? source_at(decoder, 2, PTX_U32)
                                         : constant(decoder, lines_of(op, fragment).length);
    op->detail = fragment;
    op->run = is_load ? run_wmma_load : run_wmma_store;
    op->flow = flow_aligned;
}

void decode_wmma(struct decoder *decoder)
{
    if (take(decoder, "mma"))
        decode_wmma_product(decoder);
    else
        decode_wmma_transfer(decoder, require_choice(decoder, "load store") == 0);
}
