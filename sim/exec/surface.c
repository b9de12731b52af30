/* Surfaces, and the queries about them and about textures. */
#include "sim/exec/access.h"
#include "sim/exec/image.h"
#include "sim/exec/rows.h"

#include <inttypes.h>

const struct exec_image *image_of(struct warp *warp, const struct op *op, unsigned lane)
{
    struct worker *worker = warp->worker;
    const struct exec_device *device = worker->grid->device;
    uint64_t handle = lane_address(warp, &op->at, lane);
    if (handle && handle == worker->image_handle)
        return &worker->image;
    if (!device->find_image || !device->find_image(device->context, handle, &worker->image))
        fault(warp, op, lane, EXEC_ILLEGAL_ADDRESS, "0x%" PRIx64 " is not a texture or surface object",
              handle);
    worker->image_handle = handle;
    return &worker->image;
}

uint64_t image_address(const struct exec_image *image, uint64_t x, uint64_t y, uint64_t z)
{
    return image->address + (z * image->sides[1] + y) * image->pitch + x;
}

struct image_access *decode_image_access(struct decoder *decoder, uint32_t index,
                                         enum ptx_type coordinate_type)
{
    static const struct {
        uint8_t dimensions;
        bool is_layered, is_cube;
    } geometries[] = {{1, false, false}, {2, false, false}, {3, false, false}, {1, true, false},
                      {2, true, false},  {3, false, true},  {3, true, true}};
    unsigned geometry = require_choice(decoder, "1d 2d 3d a1d a2d cube acube");
    bool is_layered = geometries[geometry].is_layered;
    struct image_access *access = ARENA_NEW(decoder->arena, struct image_access);
    access->dimensions = geometries[geometry].dimensions;
    access->is_cube = geometries[geometry].is_cube;
    access->has_real_coordinates = coordinate_type == PTX_F32;
    const struct operand *all;
    decoder->op.at = indexed_address_at(decoder, index, access->dimensions + is_layered,
                                        is_layered ? PTX_B32 : coordinate_type, &all);
    access->layer = is_layered ? all : NULL;
    access->coordinates = all + is_layered;
    decoder->op.detail = access;
    return access;
}

enum { TRAP, CLAMP, ZERO };

/* NULL for an access that .zero drops. */
static char *locate_texel(struct warp *warp, const struct op *op, unsigned lane, enum access how)
{
    const struct image_access *access = op->detail;
    const struct exec_image *image = image_of(warp, op, lane);
    uint32_t size = op->count * op->bits / 8;
    int64_t place[3] = {0, 0, access->layer ? (uint32_t)read_lane(warp, *access->layer, lane) : 0};
    for (uint32_t i = 0; i < access->dimensions; i++)
        place[i] = (int32_t)read_lane(warp, access->coordinates[i], lane);
    int64_t row_bytes = (int64_t)image->sides[0] * image->channels * bits_of(image->type) / 8;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an access has at least one byte
    int64_t last[3] = {(row_bytes / size - 1) * size, image->sides[1] - 1, image->sides[2] - 1};
    for (int i = 0; i < 3; i++) {
        if (place[i] >= 0 && place[i] <= last[i])
            continue;
        if (op->mode == ZERO)
            return NULL;
        if (op->mode == TRAP)
            fault(warp, op, lane, EXEC_ILLEGAL_ADDRESS, "coordinate %" PRId64 " is outside the surface",
                  place[i]);
        place[i] = place[i] < 0 ? 0 : last[i];
    }
    return locate(warp, op, lane, PTX_GLOBAL, image_address(image, place[0], place[1], place[2]), size, size,
                  how);
}

static void run_surface_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        const char *texel = locate_texel(warp, op, lane, ACCESS_READ);
        for (uint32_t i = 0, size = op->bits / 8; i < op->count; i++)
            write_lane(warp, op->list[i], lane, texel ? load_bytes(texel + i * size, size) : 0);
    }
}

static void run_surface_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        char *texel = locate_texel(warp, op, lane, ACCESS_WRITE);
        for (uint32_t i = 0, size = op->bits / 8; texel && i < op->count; i++)
            memcpy(texel + i * size, &(uint64_t){read_lane(warp, op->list[i], lane)}, size);
    }
}

void decode_surface(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    bool is_load = decoder->mnemonic->opcode == PTX_OP_SULD;
    require(decoder, take(decoder, "b") && op->bits >= 8);
    take_all(decoder, "ca cg cs cv wb wt");
    op->mode = require_choice(decoder, "trap clamp zero");
    require(decoder, !decode_image_access(decoder, is_load, PTX_S32)->is_cube);
    op->count = decoder->mnemonic->vector;
    op->list = is_load ? destinations_at(decoder, 0, op->count) : sources_at(decoder, 1, op->count, op->type);
    op->run = is_load ? run_surface_load : run_surface_store;
}

static void run_query(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask)
        write_lane(warp, op->out[0], lane, image_of(warp, op, lane)->sides[op->mode]);
}

void decode_image_query(struct decoder *decoder)
{
    decoder->op.mode = require_choice(decoder, "width height depth");
    decode_destinations(decoder);
    decoder->op.at = address_at(decoder, 1, PTX_GENERIC);
    decoder->op.run = run_query;
}
