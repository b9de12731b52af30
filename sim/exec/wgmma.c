/* The product of a warpgroup. Each of its four warps makes 16 rows, at once. The product is complete, and its
 * factors may be overwritten, only when all four have, so they wait for each other at `wgmma.wait_group`. */
#include "sim/exec/access.h"
#include "sim/exec/mma.h"
#include "sim/exec/rows.h"
#include "sim/exec/swizzle.h"

enum { WARP_ROWS = 16, MAX_COLUMNS = 256, DEPTH_BYTES = 32, CORE_ROWS = 8 };

struct factor {
    struct fragment fragment;  /* if it is in registers */
    struct operand descriptor; /* if it is in shared memory */
    enum ptx_type type;
    bool is_negated, is_transposed;
};

struct group_product {
    struct matrix_shape shape; /* of one warp's part */
    struct fragment d;
    struct factor a, b;
};

/* A matrix descriptor, unpacked. */
struct layout {
    uint32_t start, leading, stride, first_line, span;
};

static struct layout unpack(uint64_t descriptor)
{
    static const uint32_t spans[] = {SWIZZLE_CHUNK, 128, 64, 32};
    return (struct layout){low_bits(descriptor, 14) << 4, low_bits(descriptor >> 16, 14) << 4,
                           low_bits(descriptor >> 32, 14) << 4, low_bits(descriptor >> 49, 3),
                           spans[descriptor >> 62]};
}

/* A line is contiguous in memory: a row of A or column of B, or when transposed all that have one k. */
static uint32_t address_in(struct layout layout, bool is_transposed, uint32_t line, uint32_t byte)
{
    bool is_swapped = is_transposed && layout.span == SWIZZLE_CHUNK;
    uint32_t offset = line % CORE_ROWS * layout.span + byte % layout.span +
                      line / CORE_ROWS * (is_swapped ? layout.leading : layout.stride) +
                      byte / layout.span * (is_swapped ? layout.stride : layout.leading);
    return (uint32_t)swizzled(layout.start + offset, layout.span, layout.first_line);
}

/* Where the values of a factor go: those of `count` rows of A, or columns of B, from `first`. */
struct destination {
    double *values;
    uint32_t first, count, step, k_step;
};

static void read_shared(struct warp *warp, const struct op *op, const struct factor *factor,
                        struct destination to)
{
    unsigned lane = first_lane(warp->live);
    struct layout layout = unpack(read_lane(warp, factor->descriptor, lane));
    uint32_t size = bits_of(factor->type) / 8, run = SWIZZLE_CHUNK / size;
    bool across = factor->is_transposed;
    for (uint32_t i = 0; i < to.count; i += across ? run : 1) {
        for (uint32_t k = 0; k < DEPTH_BYTES / size; k += across ? 1 : run) {
            uint32_t address =
                address_in(layout, across, across ? k : to.first + i, (across ? to.first + i : k) * size);
            const char *chunk =
                locate(warp, op, lane, PTX_SHARED, address, SWIZZLE_CHUNK, SWIZZLE_CHUNK, ACCESS_READ);
            double *value = &to.values[i * to.step + k * to.k_step];
            for (uint32_t j = 0; j < run; j++, value += across ? to.step : to.k_step)
                *value = matrix_value(factor->type, load_bytes(chunk + j * size, size));
        }
    }
}

static void read_registers(const struct warp *warp, const struct fragment *fragment, double *values)
{
    uint64_t bits[WARP_ROWS * MAX_COLUMNS];
    fragment_read(warp, fragment, bits);
    for (uint32_t i = 0; i < fragment->rows * fragment->columns; i++)
        values[i] = matrix_value(fragment->type, bits[i]);
}

/* in[0] says whether D is added. */
static void run_group_product(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct group_product *product = op->detail;
    struct matrix_shape shape = product->shape;
    double a[WARP_ROWS * DEPTH_BYTES], b[DEPTH_BYTES * MAX_COLUMNS], sums[WARP_ROWS * MAX_COLUMNS];
    if (product->a.descriptor.width)
        read_shared(warp, op, &product->a,
                    (struct destination){a, warp->index % GROUP_WARPS * WARP_ROWS, shape.m, shape.k, 1});
    else
        read_registers(warp, &product->a.fragment, a);
    read_shared(warp, op, &product->b, (struct destination){b, 0, shape.n, 1, shape.n});
    for (uint32_t i = 0; product->a.is_negated != product->b.is_negated && i < shape.m * shape.k; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): either read above fills that many
        a[i] = -a[i];
    if (read_lane(warp, op->in[0], first_lane(mask)))
        read_registers(warp, &product->d, sums);
    else
        memset(sums, 0, shape.m * shape.n * sizeof *sums);

    matrix_accumulate(shape, false, a, b, sums);
    uint64_t results[WARP_ROWS * MAX_COLUMNS];
    for (uint32_t i = 0; i < shape.m * shape.n; i++)
        results[i] = matrix_result(op, product->d.type, sums[i]);
    fragment_write(warp, &product->d, results);
}

static struct matrix_shape take_group_shape(struct decoder *decoder, enum ptx_type type)
{
    struct matrix_shape shape = {WARP_ROWS, CORE_ROWS, DEPTH_BYTES * 8 / bits_of(type)};
    for (; shape.n <= MAX_COLUMNS; shape.n += CORE_ROWS)
        if (take(decoder, arena_format(decoder->scratch, "m64n%uk%u", shape.n, shape.k)))
            return shape;
    reject(decoder);
    return shape;
}

static int64_t immediate_at(struct decoder *decoder, uint32_t index)
{
    const struct ptx_operand *operand = operand_at(decoder, index);
    require(decoder, operand->kind == PTX_OPERAND_INTEGER);
    return operand->offset;
}

/* After the factors and scale-d come the signs, for floats, then the transpositions, for 16-bit ones. */
static void decode_options(struct decoder *decoder, struct group_product *product)
{
    uint32_t next = 4;
    if (is_float(product->a.type)) {
        product->a.is_negated = immediate_at(decoder, next++) < 0;
        product->b.is_negated = immediate_at(decoder, next++) < 0;
    }
    if (bits_of(product->a.type) == 16) {
        product->a.is_transposed = product->a.descriptor.width && immediate_at(decoder, next++);
        product->b.is_transposed = immediate_at(decoder, next++);
    }
    require(decoder, decoder->stmt->count == next);
}

void decode_wgmma(struct decoder *decoder)
{
    bool waits = take(decoder, "wait_group");
    if (waits || take_choice(decoder, "fence commit_group") >= 0) {
        decode_hint(decoder);
        if (waits)
            decoder->op.flow = flow_warpgroup;
        return;
    }
    const enum ptx_type *types = decoder->mnemonic->types;
    unsigned bits = bits_of(types[1]);
    if (!take(decoder, "mma_async") || (bits != 8 && bits != 16 && bits != 32) || bits_of(types[2]) != bits) {
        reject(decoder);
        return;
    }
    take_all(decoder, "sync aligned");
    take_flag(decoder, "satfinite", OP_SATFINITE);
    struct group_product *product = ARENA_NEW(decoder->arena, struct group_product);
    product->shape = take_group_shape(decoder, types[1]);
    product->d = decode_fragment(decoder, 0, product->shape, MATRIX_C, types[0], true);
    product->a.type = types[1];
    if (operand_at(decoder, 1)->kind == PTX_OPERAND_VECTOR)
        product->a.fragment = decode_fragment(decoder, 1, product->shape, MATRIX_A, types[1], false);
    else
        product->a.descriptor = source_at(decoder, 1, PTX_B64);
    product->b = (struct factor){.descriptor = source_at(decoder, 2, PTX_B64), .type = types[2]};
    decoder->op.in[0] = source_at(decoder, 3, PTX_PRED);
    decode_options(decoder, product);
    decoder->op.detail = product;
    decoder->op.run = run_group_product;
    decoder->op.flow = flow_aligned;
}
