/* Tiled tensor copies, done as they are issued, and the instructions that edit their maps. */
#include "sim/exec/access.h"
#include "sim/exec/atomic.h"
#include "sim/exec/mbarrier.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"
#include "sim/exec/swizzle.h"
#include "sim/exec/tensor_map.h"

static const enum ptx_type element_types[TENSOR_ELEMENT_COUNT] = {
    PTX_U8,  PTX_U16, PTX_U32, PTX_S32,  PTX_U64, PTX_S64, PTX_F16,
    PTX_F32, PTX_F32, PTX_F64, PTX_BF16, PTX_F32, PTX_F32};

unsigned tensor_element_bytes(enum tensor_element element)
{
    return bits_of(element_types[element]) / 8;
}

/* op->at is the tile in shared memory, and in[0], if present, has a bit for each block that gets it. */
struct tensor_copy {
    struct address map, mbarrier;
    const struct operand *corner;
    uint32_t rank;
    bool is_load, reduces;
};

/* One thread's copy. */
struct transfer {
    struct warp *warp;
    struct op op; /* with the type of the elements */
    unsigned lane, size;
    struct tensor_map map;
};

static bool is_box_valid(const struct tensor_map *map)
{
    for (unsigned i = 0; i <= map->last_dimension; i++)
        if (map->box[i] - 1 >= MAX_BOX_SIDE || (i > 0 && map->steps[i] == 0))
            return false;
    return true;
}

static struct transfer start_transfer(struct warp *warp, const struct op *op, unsigned lane)
{
    const struct tensor_copy *copy = op->detail;
    struct transfer transfer = {warp, *op, .lane = lane};
    struct tensor_map *map = &transfer.map;
    memcpy(map,
           locate_operand(warp, op, lane, &copy->map, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT, ACCESS_READ),
           sizeof *map);
    if (map->last_dimension + 1U != copy->rank || !is_box_valid(map))
        fault(warp, op, lane, EXEC_ILLEGAL_INSTRUCTION, "not the map of a tensor of %u dimensions",
              copy->rank);
    if (map->element >= TENSOR_ELEMENT_COUNT || map->interleave || map->atomicity ||
        map->swizzle >= TENSOR_SWIZZLE_COUNT)
        fault(warp, op, lane, EXEC_UNSUPPORTED,
              "the simulator lacks this tensor map's element type or layout");
    map->steps[0] = 1;
    transfer.size = tensor_element_bytes(map->element);
    transfer.op.type = element_types[map->element];
    transfer.op.bits = (uint8_t)(transfer.size * 8);
    transfer.op.is_signed = is_signed(transfer.op.type);
    transfer.op.submode = (uint8_t)transfer.size;
    return transfer;
}

/* NULL when the element lies outside the tensor. */
static char *locate_element(const struct transfer *transfer, const uint32_t *place)
{
    const struct tensor_copy *copy = transfer->op.detail;
    const struct tensor_map *map = &transfer->map;
    uint64_t address = map->address;
    for (uint32_t i = 0; i < copy->rank; i++) {
        int64_t index =
            (int64_t)(int32_t)read_lane(transfer->warp, copy->corner[i], transfer->lane) + place[i];
        if (index < 0 || index >= map->sides[i])
            return NULL;
        address += (uint64_t)index * (i ? map->strides[i - 1] : transfer->size);
    }
    return locate(transfer->warp, &transfer->op, transfer->lane, PTX_GLOBAL, address, transfer->size,
                  transfer->size, copy->is_load ? ACCESS_READ : ACCESS_WRITE);
}

static void move_element(const struct transfer *transfer, char *in_tile, char *in_tensor)
{
    const struct tensor_copy *copy = transfer->op.detail;
    if (copy->is_load) {
        uint64_t fill = transfer->map.fills_with_nan ? real_encode(transfer->op.type, NAN, ROUND_NEAREST) : 0;
        memcpy(in_tile, in_tensor ? in_tensor : (const char *)&fill, transfer->size);
    } else if (in_tensor && copy->reduces) {
        atomic_update(&transfer->op, in_tensor, (const uint64_t[2]){load_bytes(in_tile, transfer->size)},
                      true, &(bool){false});
    } else if (in_tensor) {
        memcpy(in_tensor, in_tile, transfer->size);
    }
}

/* Steps through the box, first dimension fastest. False after its last element. */
static bool advance(const struct tensor_map *map, uint32_t *place)
{
    for (unsigned i = 0; i <= map->last_dimension; place[i++] = 0)
        if ((place[i] += map->steps[i]) < map->box[i])
            return true;
    return false;
}

static void copy_tile(const struct transfer *transfer, uint64_t tile, uint64_t mbarrier)
{
    const struct tensor_copy *copy = transfer->op.detail;
    struct warp *warp = transfer->warp;
    enum access access = copy->is_load ? ACCESS_WRITE : ACCESS_READ;
    locate(warp, &transfer->op, transfer->lane, PTX_SHARED, tile, 1, SWIZZLE_LINE, access);
    uint32_t place[MAX_TENSOR_RANK] = {0}, done = 0;
    do {
        uint64_t address = swizzled(tile + done, SWIZZLE_CHUNK << transfer->map.swizzle, 0);
        move_element(
            transfer,
            locate(warp, &transfer->op, transfer->lane, PTX_SHARED, address, transfer->size, 1, access),
            locate_element(transfer, place));
        done += transfer->size;
    } while (advance(&transfer->map, place));
    if (copy->is_load)
        mbarrier_complete_bytes(warp, &transfer->op, transfer->lane, PTX_SHARED, mbarrier, done);
}

static void run_tensor_copy(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct tensor_copy *copy = op->detail;
    EACH_LANE (lane, mask) {
        struct transfer transfer = start_transfer(warp, op, lane);
        uint64_t tile = lane_address(warp, &op->at, lane),
                 mbarrier = lane_address(warp, &copy->mbarrier, lane);
        if (!op->in[0].width)
            copy_tile(&transfer, tile, mbarrier);
        EACH_LANE (rank, (uint16_t)read_lane(warp, op->in[0], lane))
            copy_tile(&transfer, in_block(tile, rank), in_block(mbarrier, rank));
    }
}

void decode_tensor_copy(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    struct tensor_copy *copy = ARENA_NEW(decoder->arena, struct tensor_copy);
    take_all(decoder, "tile cta_group::1");
    copy->rank = require_choice(decoder, "1d 2d 3d 4d 5d") + 1U;
    copy->is_load = require_choice(decoder, "bulk_group mbarrier::complete_tx::bytes");
    op->at = address_at(decoder, !copy->is_load, PTX_SHARED);
    copy->map = indexed_address_at(decoder, copy->is_load, copy->rank, PTX_S32, &copy->corner);
    if (copy->is_load)
        copy->mbarrier = address_at(decoder, 2, PTX_SHARED);
    if (take(decoder, "multicast::cluster"))
        op->in[0] = source_at(decoder, 3, PTX_U32);
    copy->reduces = take(decoder, "reduce");
    if (copy->reduces)
        op->mode = take_atomic_mode(decoder);
    op->detail = copy;
    op->run = run_tensor_copy;
}

/* ---- Editing maps ---- */

#define FIELDS                                           \
    FIELD("global_address", address, 1)                  \
    FIELD("rank", last_dimension, 1)                     \
    FIELD("box_dim", box, MAX_TENSOR_RANK)               \
    FIELD("global_dim", sides, MAX_TENSOR_RANK)          \
    FIELD("global_stride", strides, MAX_TENSOR_RANK - 1) \
    FIELD("element_stride", steps, MAX_TENSOR_RANK)      \
    FIELD("elemtype", element, 1)                        \
    FIELD("interleave_layout", interleave, 1)            \
    FIELD("swizzle_mode", swizzle, 1)                    \
    FIELD("swizzle_atomicity", atomicity, 1)             \
    FIELD("fill_mode", fills_with_nan, 1)

static const struct field {
    uint8_t offset, size, count;
} fields[] = {
#define FIELD(name, member, count) \
    {offsetof(struct tensor_map, member), sizeof(((struct tensor_map *)0)->member) / (count), count},
    FIELDS
#undef FIELD
};

static char *locate_map(struct warp *warp, const struct op *op, unsigned lane, const struct address *at,
                        enum access access)
{
    return locate_operand(warp, op, lane, at, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT, access);
}

/* `count` is the offset, and `mode` the size. */
static void run_replace(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask)
        memcpy(locate_map(warp, op, lane, &op->at, ACCESS_WRITE) + op->count,
               &(uint64_t){read_lane(warp, op->in[0], lane)}, op->mode);
}

static void run_publish(struct warp *warp, const struct op *op, uint32_t mask)
{
    unsigned lane = first_lane(mask);
    memmove(locate_map(warp, op, lane, &op->at, ACCESS_WRITE),
            locate_map(warp, op, lane, op->detail, ACCESS_READ), TENSOR_MAP_BYTES);
}

static void decode_replace(struct decoder *decoder)
{
#define FIELD(name, member, count) name " "
    struct field field = fields[require_choice(decoder, FIELDS)];
#undef FIELD
    take_all(decoder, "tile b1024");
    uint64_t ordinal = field.count > 1 ? operand_at(decoder, 1)->bits : 0;
    require(decoder, ordinal < field.count);
    decoder->op.in[0] = source_at(decoder, field.count > 1 ? 2 : 1, PTX_B64);
    decoder->op.count = field.offset + (uint32_t)ordinal * field.size;
    decoder->op.mode = field.size;
    decoder->op.run = run_replace;
}

void decode_tensor_map(struct decoder *decoder)
{
    decoder->op.at = address_at(decoder, 0, decoder->mnemonic->spaces[0]);
    if (take(decoder, "replace")) {
        decode_replace(decoder);
        return;
    }
    require(decoder, take(decoder, "cp_fenceproxy"));
    take_ordering(decoder);
    take_all(decoder, "tensormap::generic sync aligned");
    struct address *source = ARENA_NEW(decoder->arena, struct address);
    *source = address_at(decoder, 1, decoder->mnemonic->spaces[1]);
    decoder->op.detail = source;
    decoder->op.run = run_publish;
    decoder->op.flow = flow_aligned;
}
