/* mbarrier objects. They are in shared memory, which only their cluster's worker touches. */
#include "sim/exec/mbarrier.h"
#include "sim/exec/access.h"
#include "sim/exec/rows.h"

enum { COUNT_BITS = 20, MAX_COUNT = (1 << COUNT_BITS) - 1 };

/* The layout is the implementation's own. An arrival's token is the object as the arrival found it. */
struct mbarrier {
    uint64_t expected : COUNT_BITS, pending : COUNT_BITS;
    int64_t bytes_awaited : COUNT_BITS + 3;
    uint64_t phase : 1;
};
_Static_assert(sizeof(struct mbarrier) == sizeof(uint64_t), "an mbarrier fills one .b64");

/* `mode` of an arrival. */
enum { DROPS_OUT = 1, EXPECTS_BYTES = 2 };

static struct mbarrier *mbarrier_at(struct warp *warp, const struct op *op, unsigned lane,
                                    enum ptx_space space, uint64_t address)
{
    return (struct mbarrier *)locate(warp, op, lane, space, address, sizeof(uint64_t), sizeof(uint64_t),
                                     ACCESS_WRITE);
}

static struct mbarrier *mbarrier_of(struct warp *warp, const struct op *op, unsigned lane)
{
    return mbarrier_at(warp, op, lane, op->at.space, lane_address(warp, &op->at, lane));
}

static struct mbarrier from_token(uint64_t token)
{
    struct mbarrier mbarrier;
    memcpy(&mbarrier, &token, sizeof mbarrier);
    return mbarrier;
}

static void advance_if_complete(struct warp *warp, struct mbarrier *mbarrier)
{
    if (mbarrier->pending || mbarrier->bytes_awaited)
        return;
    mbarrier->phase = !mbarrier->phase;
    mbarrier->pending = mbarrier->expected;
    warp_note_signal(warp);
}

static uint32_t count_operand(struct warp *warp, const struct op *op, unsigned lane)
{
    uint32_t count = (uint32_t)read_lane(warp, op->in[0], lane);
    if (count > MAX_COUNT)
        fault(warp, op, lane, EXEC_ILLEGAL_INSTRUCTION, "a count of %u is too large for an mbarrier", count);
    return count;
}

static void run_init(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        uint32_t count = count_operand(warp, op, lane);
        *mbarrier_of(warp, op, lane) = (struct mbarrier){.expected = count, .pending = count};
    }
}

static void run_check_address(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask)
        mbarrier_of(warp, op, lane);
}

static void run_expect_bytes(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        struct mbarrier *mbarrier = mbarrier_of(warp, op, lane);
        mbarrier->bytes_awaited += count_operand(warp, op, lane);
        advance_if_complete(warp, mbarrier);
    }
}

void mbarrier_complete_bytes(struct warp *warp, const struct op *op, unsigned lane, enum ptx_space space,
                             uint64_t address, uint32_t bytes)
{
    struct mbarrier *mbarrier = mbarrier_at(warp, op, lane, space, address);
    mbarrier->bytes_awaited -= bytes;
    advance_if_complete(warp, mbarrier);
}

static void run_complete_bytes(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask)
        mbarrier_complete_bytes(warp, op, lane, op->at.space, lane_address(warp, &op->at, lane),
                                count_operand(warp, op, lane));
}

static void run_arrive(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        struct mbarrier *mbarrier = mbarrier_of(warp, op, lane);
        uint32_t operand = count_operand(warp, op, lane), arrivals = op->mode & EXPECTS_BYTES ? 1 : operand;
        if (arrivals > mbarrier->pending)
            fault(warp, op, lane, EXEC_ILLEGAL_INSTRUCTION, "more arrivals than the mbarrier expects");
        write_lane(warp, op->out[0], lane, load_bytes((const char *)mbarrier, sizeof *mbarrier));
        if (op->mode & EXPECTS_BYTES)
            mbarrier->bytes_awaited += operand;
        if (op->mode & DROPS_OUT)
            mbarrier->expected -= arrivals;
        mbarrier->pending -= arrivals;
        advance_if_complete(warp, mbarrier);
    }
}

/* `mode` is set if the input is a parity rather than a token. */
static void run_test(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint32_t completed = 0;
    EACH_LANE (lane, mask) {
        uint64_t input = read_lane(warp, op->in[0], lane);
        unsigned phase = op->mode ? input & 1 : from_token(input).phase;
        completed |= mbarrier_of(warp, op, lane)->phase != phase ? lane_bit(lane) : 0;
    }
    write_predicate(warp, op->out[0], completed, mask);
    warp->lately.failed_wait |= mask & ~completed;
    if (completed != mask)
        warp_note_look(warp, false, mask & ~completed);
}

static uint64_t pending_count(const struct op *op, const uint64_t *x)
{
    (void)op;
    return from_token(x[0]).pending;
}

/* The operands are the result, if `has_result`, the address, and a count that is 1 when left out. */
static void decode_operands(struct decoder *decoder, bool has_result, op_action *run)
{
    struct op *op = &decoder->op;
    if (has_result)
        decode_destinations(decoder);
    op->at = address_at(decoder, has_result, decoder->mnemonic->spaces[0]);
    op->in[0] = decoder->stmt->count > has_result + 1U ? source_at(decoder, has_result + 1, PTX_B64)
                                                       : constant(decoder, 1);
    op->run = run;
}

void decode_mbarrier(struct decoder *decoder)
{
    static op_action *const without_result[] = {run_init, run_check_address, run_expect_bytes,
                                                run_complete_bytes};
    struct op *op = &decoder->op;
    take_ordering(decoder);
    int arrival = take_choice(decoder, "arrive arrive_drop");
    if (arrival >= 0) {
        take(decoder, "noComplete");
        op->mode = (arrival ? DROPS_OUT : 0) | (take(decoder, "expect_tx") ? EXPECTS_BYTES : 0);
        decode_operands(decoder, true, run_arrive);
    } else if (take_choice(decoder, "test_wait try_wait") >= 0) {
        op->mode = take(decoder, "parity");
        decode_operands(decoder, true, run_test);
        require(decoder, op->out[0].width == WIDTH_PREDICATE);
    } else if (take(decoder, "pending_count")) {
        decode_lanewise(decoder, pending_count, 1);
    } else {
        decode_operands(decoder, false,
                        without_result[require_choice(decoder, "init inval expect_tx complete_tx")]);
    }
}

/* The copies are already done. Without .noinc the arrival only undoes its own increment. */
void decode_copy_arrival(struct decoder *decoder)
{
    require(decoder, take(decoder, "arrive"));
    decode_operands(decoder, false, take(decoder, "noinc") ? run_arrive : run_check_address);
}

void signal_mbarrier_after(struct decoder *decoder, uint32_t bytes)
{
    if (!take(decoder, "mbarrier::complete_tx::bytes"))
        return;
    emit(decoder, decoder->op);
    decoder->op = blank_op(decoder);
    decoder->op.at = address_at(decoder, 2, decoder->mnemonic->spaces[0]);
    decoder->op.in[0] = constant(decoder, bytes);
    decoder->op.run = run_complete_bytes;
}
