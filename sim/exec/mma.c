/* D = A * B + C, for mma and wmma.mma.
 *
 * The manual leaves the order and precision of the sum open. Here it is made in doubles, which is exact for
 * integers, and rounded once. */
#include "sim/exec/mma.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

enum { TILE_COLUMNS = 8 };

struct product {
    struct matrix_shape shape;
    struct fragment d, a, b, c;
    bool counts_differences; /* .xor.popc; .and.popc is the ordinary product of bits */
};

double matrix_value(enum ptx_type type, uint64_t bits)
{
    return is_real_format(type) ? real_decode(type, bits)
                                : (double)(int64_t)extend(bits, bits_of(type), is_signed(type));
}

/* `by_column` stores the matrix transposed. */
static void read_values(const struct warp *warp, const struct fragment *fragment, bool by_column,
                        double *values)
{
    uint64_t bits[MAX_MATRIX_ELEMENTS];
    const uint64_t *next = bits;
    fragment_read(warp, fragment, bits);
    for (uint32_t row = 0; row < fragment->rows; row++)
        for (uint32_t column = 0; column < fragment->columns; column++, next++)
            values[by_column ? column * fragment->rows + row : row * fragment->columns + column] =
                matrix_value(fragment->type, *next);
}

VECTORISED void matrix_accumulate(struct matrix_shape shape, bool counts_differences, const double *a,
                                  const double *b, double *restrict sums)
{
    for (uint32_t m = 0; m < shape.m; m++) {
        for (uint32_t n = 0; n < shape.n; n += TILE_COLUMNS) {
            double *row = &sums[m * shape.n + n];
            for (uint32_t k = 0; k < shape.k; k++) {
                // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the fragments have this shape
                const double left = a[m * shape.k + k], *right = &b[k * shape.n + n];
                for (int i = 0; i < TILE_COLUMNS; i++)
                    row[i] = counts_differences ? row[i] + (left != right[i]) : fma(left, right[i], row[i]);
            }
        }
    }
}

uint64_t matrix_result(const struct op *op, enum ptx_type type, double sum)
{
    if (is_real_format(type))
        return real_encode(type, sum, ROUND_NEAREST);
    return (uint64_t)(int64_t)(op->flags & OP_SATFINITE ? fmin(fmax(sum, INT32_MIN), INT32_MAX) : sum);
}

static void run_product(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)mask;
    const struct product *product = op->detail;
    double a[MAX_MATRIX_ELEMENTS], b[MAX_MATRIX_ELEMENTS], sums[MAX_ACCUMULATOR_ELEMENTS];
    read_values(warp, &product->a, false, a);
    read_values(warp, &product->b, true, b);
    read_values(warp, &product->c, false, sums);

    set_host_rounding(op->rounding);
    matrix_accumulate(product->shape, product->counts_differences, a, b, sums);
    reset_host_rounding(op->rounding);

    uint64_t results[MAX_ACCUMULATOR_ELEMENTS];
    for (uint32_t i = 0; i < product->shape.m * product->shape.n; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): as has the accumulator
        results[i] = matrix_result(op, product->d.type, sums[i]);
    fragment_write(warp, &product->d, results);
}

static void decode_product(struct decoder *decoder, const enum ptx_type types[4])
{
    struct product *product = ARENA_NEW(decoder->arena, struct product);
    take_all(decoder, "sync aligned popc");
    take_rounding(decoder);
    if (types[0] == PTX_S32)
        take_flag(decoder, "satfinite", OP_SATFINITE);
    product->counts_differences = take_choice(decoder, "xor and") == 0;
    product->shape = take_matrix_shape(decoder);
    product->d = decode_fragment(decoder, 0, product->shape, MATRIX_C, types[0], true);
    product->a = decode_fragment(decoder, 1, product->shape, MATRIX_A, types[1], false);
    product->b = decode_fragment(decoder, 2, product->shape, MATRIX_B, types[2], false);
    product->c = decode_fragment(decoder, 3, product->shape, MATRIX_C, types[3], false);
    require(decoder, decoder->stmt->count == 4);
    decoder->op.detail = product;
    decoder->op.run = run_product;
    decoder->op.flow = flow_aligned;
}

void decode_mma(struct decoder *decoder)
{
    require(decoder, take(decoder, "row") && take(decoder, "col"));
    decode_product(decoder, decoder->mnemonic->types);
}

/* A wmma fragment does not depend on how its matrix lay in memory. With two types, A and B are f16. */
void decode_wmma_product(struct decoder *decoder)
{
    const enum ptx_type *types = decoder->mnemonic->types;
    take_all(decoder, "row col");
    decode_product(decoder, types[2] ? types : (const enum ptx_type[]){types[0], PTX_F16, PTX_F16, types[1]});
}
