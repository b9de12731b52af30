/* Asynchronous copies. Each is done as it is issued, which is one of the timings that the manual allows,
 * so there is never anything to wait for. op->at is the destination. */
#include "sim/exec/access.h"
#include "sim/exec/atomic.h"
#include "sim/exec/mbarrier.h"
#include "sim/exec/rows.h"

enum { BULK_ALIGNMENT = 16 };

struct copy {
    struct address source, mbarrier;
    bool signals, reduces;
};

/* in[0], if present, is the number of bytes to read, or a predicate that says to read none. */
static void run_small_copy(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct copy *copy = op->detail;
    char *hosts[LANES];
    locate_lanes(warp, op, mask, op->count, ACCESS_WRITE, hosts);
    EACH_LANE (lane, mask) {
        uint32_t given = (uint32_t)read_lane(warp, op->in[0], lane);
        uint32_t size = op->in[0].width <= WIDTH_PREDICATE ? !given * op->count
                        : given < op->count                ? given
                                                           : op->count;
        if (size)
            memmove(hosts[lane], locate_operand(warp, op, lane, &copy->source, size, op->count, ACCESS_READ),
                    size);
        memset(hosts[lane] + size, 0, op->count - size);
    }
}

static void reduce_into(const struct op *op, char *to, const char *from, uint32_t size)
{
    bool changed = false;
    for (uint32_t done = 0; done < size; done += atomic_size(op))
        atomic_update(op, to + done, (const uint64_t[2]){load_bytes(from + done, atomic_size(op))},
                      op->at.space == PTX_GLOBAL, &changed);
}

static void copy_in_bulk(struct warp *warp, const struct op *op, unsigned lane, uint64_t to_address,
                         uint64_t mbarrier_address)
{
    const struct copy *copy = op->detail;
    uint32_t size = (uint32_t)read_lane(warp, op->in[0], lane);
    if (size % BULK_ALIGNMENT)
        fault(warp, op, lane, EXEC_ILLEGAL_INSTRUCTION, "a bulk copy of %u bytes, not a multiple of 16",
              size);
    if (!size)
        return;
    const char *from = locate_operand(warp, op, lane, &copy->source, size, BULK_ALIGNMENT, ACCESS_READ);
    char *to = locate(warp, op, lane, op->at.space, to_address, size, BULK_ALIGNMENT, ACCESS_WRITE);
    if (copy->reduces)
        reduce_into(op, to, from, size);
    else
        memmove(to, from, size);
    if (copy->signals)
        mbarrier_complete_bytes(warp, op, lane, PTX_SHARED, mbarrier_address, size);
}

/* in[0] is the size, and in[1], if present, has a bit for each block that gets a copy. */
static void run_bulk_copy(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct copy *copy = op->detail;
    EACH_LANE (lane, mask) {
        uint64_t to = lane_address(warp, &op->at, lane), mbarrier = lane_address(warp, &copy->mbarrier, lane);
        if (!op->in[1].width)
            copy_in_bulk(warp, op, lane, to, mbarrier);
        EACH_LANE (rank, (uint16_t)read_lane(warp, op->in[1], lane))
            copy_in_bulk(warp, op, lane, in_block(to, rank), in_block(mbarrier, rank));
    }
}

static void decode_small_copy(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    require_choice(decoder, "ca cg");
    const struct ptx_operand *size = operand_at(decoder, 2);
    require(decoder,
            size->kind == PTX_OPERAND_INTEGER && (size->bits == 4 || size->bits == 8 || size->bits == 16));
    op->count = (uint32_t)size->bits;
    if (decoder->stmt->count > 3U + take(decoder, "L2::cache_hint"))
        op->in[0] = source_at(decoder, 3, PTX_U32);
    op->run = run_small_copy;
}

static void decode_bulk_copy(struct decoder *decoder, struct copy *copy)
{
    struct op *op = &decoder->op;
    op->in[0] = source_at(decoder, 2, PTX_U32);
    copy->signals = require_choice(decoder, "bulk_group mbarrier::complete_tx::bytes");
    if (copy->signals)
        copy->mbarrier = address_at(decoder, 3, PTX_SHARED);
    if (take(decoder, "multicast::cluster"))
        op->in[1] = source_at(decoder, 4, PTX_U32);
    copy->reduces = take(decoder, "reduce");
    if (copy->reduces)
        take_atomic_operation(decoder);
    op->run = run_bulk_copy;
}

void decode_copy(struct decoder *decoder)
{
    require(decoder, take(decoder, "async"));
    if (take_choice(decoder, "commit_group wait_group wait_all prefetch") >= 0) {
        decode_hint(decoder);
        return;
    }
    if (take(decoder, "mbarrier")) {
        decode_copy_arrival(decoder);
        return;
    }
    if (take(decoder, "tensor")) {
        require(decoder, take(decoder, "bulk"));
        decode_tensor_copy(decoder);
        return;
    }
    struct copy *copy = ARENA_NEW(decoder->arena, struct copy);
    decoder->op.detail = copy;
    decoder->op.at = address_at(decoder, 0, decoder->mnemonic->spaces[0]);
    copy->source = address_at(decoder, 1, decoder->mnemonic->spaces[1]);
    if (take(decoder, "bulk"))
        decode_bulk_copy(decoder, copy);
    else
        decode_small_copy(decoder);
}
