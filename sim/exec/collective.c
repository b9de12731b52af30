/* Work that the lanes of a warp do together.
 *
 * The members may come by different instructions, even in different calls. Once all are there, each offers
 * its first input in `worker->offered`, and then the action of each one's op runs. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

enum { MEMBERS = 3 }; /* the input that names the members; absent without .sync */

static uint32_t named_members(const struct warp *warp, const struct op *op, unsigned lane)
{
    return (uint32_t)read_lane(warp, op->in[MEMBERS], lane);
}

static uint32_t members_of(const struct warp *warp, const struct op *op, unsigned lane, uint32_t mask)
{
    return op->in[MEMBERS].width ? named_members(warp, op, lane) & warp->live : mask;
}

/* The lanes of `mask` that have the same members as `lane`. */
VECTORISED static uint32_t alike_lanes(const struct warp *warp, const struct op *op, unsigned lane,
                                       uint32_t mask)
{
    if (op->in[MEMBERS].bank == BANK_CONSTANT || !op->in[MEMBERS].width)
        return mask;
    uint32_t alike = 0;
    uint64_t members[LANES];
    read_row(warp, op->in[MEMBERS], members);
    for (int other = 0; other < LANES; other++)
        alike |= (uint32_t)members[other] == (uint32_t)members[lane] ? lane_bits[other] : 0;
    return alike & mask;
}

static bool are_members_here(const struct warp *warp, const struct op *op, uint32_t mask)
{
    for (uint32_t left = mask, group; left; left &= ~group) {
        group = alike_lanes(warp, op, first_lane(left), left);
        if (members_of(warp, op, first_lane(left), mask) & ~group)
            return false;
    }
    return true;
}

VECTORISED static void offer_row(struct warp *warp, const struct op *op)
{
    read_row(warp, op->in[0], warp->worker->offered);
}

static const struct op *flow_collective(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (!are_members_here(warp, op, mask)) {
        warp_wait(warp, op, mask, PATH_AT_COLLECTIVE);
        collectives_settle(warp);
        return NULL;
    }
    if (mask && op->run) {
        offer_row(warp, op);
        op->run(warp, op, mask);
    }
    return op + 1;
}

const struct op *flow_aligned(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask == warp->live)
        op->run(warp, op, mask);
    if (!mask || mask == warp->live)
        return op + 1;
    warp_wait(warp, op, mask, PATH_AT_ALIGNED);
    collectives_settle(warp);
    return NULL;
}

/* What the waiting lanes have brought. */
struct meeting {
    uint32_t lanes;
    uint32_t members[LANES];
    const struct op *ops[LANES];
};

static struct meeting survey_waiting(struct warp *warp)
{
    struct meeting meeting = {0};
    struct frame *running = warp->frame;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state != PATH_AT_COLLECTIVE)
            continue;
        warp_use_frame(warp, path->frame);
        meeting.lanes |= path->lanes;
        EACH_LANE (lane, path->lanes) {
            meeting.members[lane] = named_members(warp, path->op, lane);
            meeting.ops[lane] = path->op;
            warp->worker->offered[lane] = read_lane(warp, path->op->in[0], lane);
        }
    }
    warp_use_frame(warp, running);
    return meeting;
}

void collectives_settle(struct warp *warp)
{
    if (warp->path_count == 1 && warp->paths[0].state == PATH_AT_ALIGNED &&
        warp->paths[0].lanes == warp->live)
        warp_release(warp, warp->live, PATH_AT_ALIGNED);
    struct meeting meeting = survey_waiting(warp);
    while (meeting.lanes) {
        unsigned first = first_lane(meeting.lanes);
        uint32_t party = 0;
        EACH_LANE (lane, meeting.lanes)
            if (meeting.members[lane] == meeting.members[first] &&
                meeting.ops[lane]->run == meeting.ops[first]->run)
                party |= lane_bit(lane);
        if (!(meeting.members[first] & warp->live & ~party))
            warp_release(warp, party, PATH_AT_COLLECTIVE);
        meeting.lanes &= ~party;
    }
}

void decode_membership(struct decoder *decoder, uint32_t index)
{
    if (take(decoder, "sync"))
        decoder->op.in[MEMBERS] = source_at(decoder, index, PTX_B32);
    decoder->op.flow = flow_collective;
}

static void run_activemask(struct warp *warp, const struct op *op, uint32_t mask)
{
    write_uniform(warp, op->out[0], mask, mask);
}

void decode_activemask(struct decoder *decoder)
{
    decode_destinations(decoder);
    decoder->op.run = run_activemask;
}

#define SHUFFLES "up down bfly idx"
enum shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };

VECTORISED static void run_shuffle(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t distances[LANES], limits[LANES], in_range[LANES], values[LANES];
    int32_t sources[LANES];
    uint8_t mode = op->mode;
    read_row(warp, op->in[1], distances);
    read_row(warp, op->in[2], limits);
    for (int32_t lane = 0; lane < LANES; lane++) {
        int32_t b = distances[lane] & 31, segment = limits[lane] >> 8 & 31;
        int32_t start = lane & segment, limit = start | ((int32_t)(limits[lane] & 31) & ~segment);
        int32_t source = mode == SHUFFLE_UP          ? lane - b
                         : mode == SHUFFLE_DOWN      ? lane + b
                         : mode == SHUFFLE_BUTTERFLY ? lane ^ b
                                                     : start | (b & ~segment);
        in_range[lane] = mode == SHUFFLE_UP ? source >= limit : source <= limit;
        sources[lane] = in_range[lane] ? source : lane;
    }
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = warp->worker->offered[sources[lane]];
    write_row(warp, op->out[0], values, mask);
    write_row(warp, op->out[1], in_range, mask);
}

void decode_shfl(struct decoder *decoder)
{
    decode_destinations(decoder);
    for (uint32_t i = 0; i < 3; i++)
        decoder->op.in[i] = source_at(decoder, i + 1, PTX_B32);
    decoder->op.mode = require_choice(decoder, SHUFFLES);
    decoder->op.run = run_shuffle;
    decode_membership(decoder, 4);
}

/* One result for all the members of a group. Bit 32 goes to the second destination. */
typedef uint64_t group_function(const struct op *op, const uint64_t *offered, uint32_t members);

static void run_by_group(struct warp *warp, const struct op *op, uint32_t mask, group_function *function)
{
    for (uint32_t left = mask; left;) {
        uint32_t group = alike_lanes(warp, op, first_lane(left), left);
        uint32_t members = members_of(warp, op, first_lane(left), mask);
        uint64_t result = function(op, warp->worker->offered, members ? members : group);
        write_uniform(warp, op->out[0], result, group);
        write_uniform(warp, op->out[1], result >> 32, group);
        left &= ~group;
    }
}

static uint32_t lanes_offering(const uint64_t *offered, uint32_t members, uint64_t value, unsigned bits)
{
    uint32_t lanes = 0;
    for (int lane = 0; lane < LANES; lane++)
        lanes |= low_bits(offered[lane] ^ value, bits) ? 0 : lane_bits[lane];
    return lanes & members;
}

#define VOTES "all any uni ballot"

static uint64_t count_votes(const struct op *op, const uint64_t *offered, uint32_t members)
{
    uint32_t ballot = lanes_offering(offered, members, 1, 1);
    const uint64_t results[] = {ballot == members, ballot != 0, ballot == members || !ballot, ballot};
    return results[op->mode];
}

static void run_vote(struct warp *warp, const struct op *op, uint32_t mask)
{
    run_by_group(warp, op, mask, count_votes);
}

static void decode_with_one_input(struct decoder *decoder, enum ptx_type type, const char *modes,
                                  op_action *run)
{
    decode_destinations(decoder);
    decoder->op.in[0] = source_at(decoder, 1, type);
    decoder->op.mode = require_choice(decoder, modes);
    decoder->op.run = run;
    decode_membership(decoder, 2);
}

void decode_vote(struct decoder *decoder)
{
    decode_with_one_input(decoder, PTX_PRED, VOTES, run_vote);
}

static uint64_t match_all(const struct op *op, const uint64_t *offered, uint32_t members)
{
    bool all_match = lanes_offering(offered, members, offered[first_lane(members)], op->bits) == members;
    return all_match ? UINT64_C(1) << 32 | members : 0;
}

static void run_match(struct warp *warp, const struct op *op, uint32_t mask)
{
    const uint64_t *offered = warp->worker->offered;
    if (op->mode == 0) {
        run_by_group(warp, op, mask, match_all);
        return;
    }
    EACH_LANE (lane, mask)
        write_lane(warp, op->out[0], lane,
                   lanes_offering(offered, members_of(warp, op, lane, mask), offered[lane], op->bits));
}

void decode_match(struct decoder *decoder)
{
    decode_with_one_input(decoder, decoder->op.type, "all any", run_match);
}

#define REDUCTIONS "min max add and or xor"
enum { REDUCE_MAX = 1 };

static uint64_t reduce_reals(const struct op *op, const uint64_t *offered, uint32_t members)
{
    double result = NAN;
    EACH_LANE (lane, members) {
        double value = real_decode(PTX_F32, offered[lane]);
        if (isnan(value) && op->flags & OP_NAN)
            return F32_CANONICAL_NAN;
        result = real_extreme(result, op->flags & OP_ABS ? fabs(value) : value, op->mode == REDUCE_MAX);
    }
    return real_encode(PTX_F32, result, ROUND_NEAREST);
}

static uint64_t reduce_integers(const struct op *op, const uint64_t *offered, uint32_t members)
{
    int64_t a = (int64_t)extend(offered[first_lane(members)], 32, op->is_signed);
    EACH_LANE (lane, members & (members - 1)) {
        int64_t b = (int64_t)extend(offered[lane], 32, op->is_signed);
        const int64_t results[] = {a < b ? a : b, a < b ? b : a, a + b, a & b, a | b, a ^ b};
        a = results[op->mode];
    }
    return (uint32_t)a;
}

static void run_redux(struct warp *warp, const struct op *op, uint32_t mask)
{
    run_by_group(warp, op, mask, op->type == PTX_F32 ? reduce_reals : reduce_integers);
}

void decode_redux(struct decoder *decoder)
{
    take_flag(decoder, "abs", OP_ABS);
    take_flag(decoder, "NaN", OP_NAN);
    decode_with_one_input(decoder, decoder->op.type, REDUCTIONS, run_redux);
}

static void run_elect(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        unsigned leader = first_lane(members_of(warp, op, lane, mask) | lane_bit(lane));
        write_lane(warp, op->out[0], lane, leader);
        write_lane(warp, op->out[1], lane, lane == leader);
    }
}

void decode_elect(struct decoder *decoder)
{
    decode_destinations(decoder);
    decoder->op.run = run_elect;
    decode_membership(decoder, 1);
}
