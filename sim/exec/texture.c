/* Texture fetches, by the formulas of the CUDA programming guide. A texture has one level, so the level of
 * detail that a fetch asks for makes no difference. */
#include "sim/exec/access.h"
#include "sim/exec/image.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

enum { CHANNELS = 4, CUBE_FACES = 6, WEIGHT_STEPS = 256, OUTSIDE = -1 };

/* One thread's fetch. */
struct fetch {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
    const struct exec_image *image;
    uint32_t dimensions;
    double position[3]; /* in texels */
    int64_t slice;      /* the layer or face */
};

static double clamped(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static int64_t wrapped(int64_t index, int64_t side, enum exec_edge edge)
{
    int64_t period = edge == EXEC_EDGE_MIRROR ? 2 * side : side, turned = (index % period + period) % period;
    if (edge == EXEC_EDGE_WRAP || edge == EXEC_EDGE_MIRROR)
        return turned < side ? turned : period - 1 - turned;
    if (index >= 0 && index < side)
        return index;
    return edge == EXEC_EDGE_BORDER ? OUTSIDE : index < 0 ? 0 : side - 1;
}

/* A double holds any channel exactly. */
static double channel_value(const struct exec_image *image, const char *host)
{
    unsigned bits = bits_of(image->type);
    uint64_t stored = load_bytes(host, bits / 8);
    if (is_float(image->type))
        return real_decode(image->type, stored);
    double value = (double)(int64_t)extend(stored, bits, is_signed(image->type));
    return image->scales_integers
               ? fmax(value / (double)low_bits(UINT64_MAX, bits - is_signed(image->type)), -1)
               : value;
}

/* `corner` has a bit for each dimension in which the texel is one further on. */
static void read_texel(const struct fetch *fetch, unsigned corner, double values[CHANNELS])
{
    const struct exec_image *image = fetch->image;
    int64_t place[3] = {0, 0, fetch->slice};
    for (uint32_t i = 0; i < fetch->dimensions; i++)
        place[i] =
            wrapped((int64_t)floor(fetch->position[i]) + (corner >> i & 1), image->sides[i], image->edges[i]);
    if (place[0] == OUTSIDE || place[1] == OUTSIDE || place[2] == OUTSIDE) {
        for (int i = 0; i < CHANNELS; i++)
            values[i] = image->border[i];
        return;
    }
    uint32_t channel_bytes = bits_of(image->type) / 8, size = channel_bytes * image->channels;
    const char *texel =
        locate(fetch->warp, fetch->op, fetch->lane, PTX_GLOBAL,
               image_address(image, place[0] * size, place[1], place[2]), size, 1, ACCESS_READ);
    for (uint32_t i = 0; i < CHANNELS; i++)
        values[i] = i < image->channels ? channel_value(image, texel + i * channel_bytes) : 0;
}

/* The faces are +x, -x, +y, -y, +z, -z. */
static void project_on_cube(struct fetch *fetch)
{
    double x = fetch->position[0], y = fetch->position[1], z = fetch->position[2];
    int axis = fabs(x) > fabs(y) && fabs(x) > fabs(z) ? 0 : fabs(y) > fabs(z) ? 1 : 2;
    int face = 2 * axis + (fetch->position[axis] < 0);
    const double on_face[CUBE_FACES][2] = {{-z, -y}, {z, -y}, {x, z}, {x, -z}, {x, -y}, {-x, -y}};
    double major = fabs(fetch->position[axis]);
    for (int i = 0; i < 2; i++)
        fetch->position[i] = (on_face[face][i] / major + 1) / 2;
    fetch->slice = fetch->slice * CUBE_FACES + face;
    fetch->dimensions = 2;
}

static struct fetch start_fetch(struct warp *warp, const struct op *op, unsigned lane)
{
    const struct image_access *access = op->detail;
    struct fetch fetch = {warp, op, lane, image_of(warp, op, lane), .dimensions = access->dimensions};
    for (uint32_t i = 0; i < access->dimensions; i++) {
        uint32_t bits = (uint32_t)read_lane(warp, access->coordinates[i], lane);
        fetch.position[i] =
            access->has_real_coordinates ? (double)float_of_bits(bits) : (double)(int32_t)bits;
    }
    if (access->layer) {
        uint32_t layers = access->is_cube ? fetch.image->sides[2] / CUBE_FACES : fetch.image->sides[2];
        fetch.slice = (int64_t)clamped((uint32_t)read_lane(warp, *access->layer, lane), 0, layers - 1);
    }
    if (access->is_cube)
        project_on_cube(&fetch);
    bool scales = access->is_cube || (access->has_real_coordinates && fetch.image->scales_coordinates);
    for (uint32_t i = 0; i < fetch.dimensions; i++) {
        double position =
            isnan(fetch.position[i]) ? 0 : fetch.position[i] * (scales ? fetch.image->sides[i] : 1);
        fetch.position[i] = clamped(position, -0x1p40, 0x1p40) +
                            (access->offsets ? (int32_t)read_lane(warp, access->offsets[i], lane) : 0);
    }
    return fetch;
}

/* A texel's value lies at its centre. The weights have eight bits. */
static void move_to_centres(struct fetch *fetch)
{
    for (uint32_t i = 0; i < fetch->dimensions; i++)
        fetch->position[i] = round((fetch->position[i] - 0.5) * WEIGHT_STEPS) / WEIGHT_STEPS;
}

static void interpolate(struct fetch *fetch, double sums[CHANNELS])
{
    move_to_centres(fetch);
    for (unsigned corner = 0; corner < 1U << fetch->dimensions; corner++) {
        double weight = 1, values[CHANNELS];
        for (uint32_t i = 0; i < fetch->dimensions; i++) {
            double fraction = fetch->position[i] - floor(fetch->position[i]);
            weight *= corner >> i & 1 ? fraction : 1 - fraction;
        }
        if (weight == 0)
            continue;
        read_texel(fetch, corner, values);
        for (int i = 0; i < CHANNELS; i++)
            sums[i] += weight * values[i];
    }
}

/* The texture, not the instruction, decides whether the result is a float. */
static void write_result(const struct fetch *fetch, const double values[CHANNELS])
{
    bool is_real = is_float(fetch->image->type) || fetch->image->scales_integers;
    for (int i = 0; i < CHANNELS; i++)
        write_lane(fetch->warp, fetch->op->list[i], fetch->lane,
                   is_real ? real_encode(fetch->op->bits == 16 ? PTX_F16 : PTX_F32, values[i], ROUND_NEAREST)
                           : (uint64_t)(int64_t)values[i]);
    write_lane(fetch->warp, fetch->op->out[1], fetch->lane, true);
}

static void run_fetch(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct image_access *access = op->detail;
    EACH_LANE (lane, mask) {
        struct fetch fetch = start_fetch(warp, op, lane);
        double values[CHANNELS] = {0};
        if (fetch.image->interpolates && access->has_real_coordinates)
            interpolate(&fetch, values);
        else
            read_texel(&fetch, 0, values);
        write_result(&fetch, values);
    }
}

/* Channel `mode` of the four texels that interpolation would use. */
static void run_gather(struct warp *warp, const struct op *op, uint32_t mask)
{
    static const unsigned corners[CHANNELS] = {2, 3, 1, 0};
    EACH_LANE (lane, mask) {
        struct fetch fetch = start_fetch(warp, op, lane);
        double gathered[CHANNELS], values[CHANNELS];
        move_to_centres(&fetch);
        for (int i = 0; i < CHANNELS; i++) {
            read_texel(&fetch, corners[i], values);
            gathered[i] = values[op->mode];
        }
        write_result(&fetch, gathered);
    }
}

void decode_texture(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    bool is_gather = decoder->mnemonic->opcode == PTX_OP_TLD4;
    if (is_gather)
        op->mode = require_choice(decoder, "r g b a");
    int detail_operands = take_choice(decoder, "base level grad");
    uint32_t next = 2 + (detail_operands > 0 ? (uint32_t)detail_operands : 0);
    struct image_access *access = decode_image_access(decoder, 1, decoder->mnemonic->types[1]);
    if (decoder->stmt->count > next && operand_at(decoder, next)->kind == PTX_OPERAND_VECTOR)
        access->offsets = leading_sources(decoder, operand_at(decoder, next++), access->dimensions, PTX_S32);
    require(decoder, decoder->stmt->count == next && decoder->mnemonic->vector == CHANNELS);

    const struct ptx_operand *result = operand_at(decoder, 0);
    if (result->kind == PTX_OPERAND_PAIR) {
        op->out[1] = destination_of(decoder, &result->items[1]);
        result = &result->items[0];
    }
    op->list = elements_of(decoder, result, CHANNELS, PTX_TYPE_NONE);
    op->run = is_gather ? run_gather : run_fetch;
}
