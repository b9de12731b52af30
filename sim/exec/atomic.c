/* atom and red. `list` has the `count` results, then as many operands; `submode` is a value's size. */
#include "sim/exec/atomic.h"
#include "sim/exec/access.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

#define OPERATIONS "add min max and or xor exch cas inc dec"
enum operation { ADD, MIN, MAX, AND, OR, XOR, EXCHANGE, COMPARE_AND_SWAP, INCREMENT, DECREMENT };

uint32_t atomic_size(const struct op *op)
{
    return op->submode;
}

static uint64_t updated_integer(const struct op *op, uint64_t old, const uint64_t x[2])
{
    uint64_t a = extend(old, op->bits, op->is_signed), b = widened(op, x, 0);
    bool is_less = op->is_signed ? (int64_t)a < (int64_t)b : a < b;
    const uint64_t results[] = {
        [ADD] = a + b,
        [MIN] = is_less ? a : b,
        [MAX] = is_less ? b : a,
        [AND] = a & b,
        [OR] = a | b,
        [XOR] = a ^ b,
        [EXCHANGE] = b,
        [COMPARE_AND_SWAP] = a == b ? x[1] : a,
        [INCREMENT] = is_less ? a + 1 : 0,
        [DECREMENT] = a == 0 || a > b ? b : a - 1,
    };
    return low_bits(results[op->mode], op->bits);
}

static uint64_t updated_real(const struct op *op, uint64_t old, uint64_t operand, bool flushes)
{
    double a = real_decode(op->type, flushes ? real_flush(op->type, old) : old);
    double b = real_decode(op->type, flushes ? real_flush(op->type, operand) : operand);
    uint64_t result =
        real_encode(op->type, op->mode == ADD ? a + b : real_extreme(a, b, op->mode == MAX), ROUND_NEAREST);
    return flushes ? real_flush(op->type, result) : result;
}

static uint64_t updated(const struct op *op, uint64_t old, const uint64_t x[2], bool is_global)
{
    if (!is_real_format(op->type))
        return updated_integer(op, old, x);
    /* Only the adder in front of global memory flushes subnormals. */
    uint64_t result = updated_real(op, old, x[0], is_global && op->type == PTX_F32);
    if (op->bits == 16 && atomic_size(op) == 4)
        result |= updated_real(op, old >> 16, x[0] >> 16, false) << 16;
    return result;
}

#define UPDATE_AS(type)                                                                          \
    do {                                                                                         \
        type seen = __atomic_load_n((type *)host, __ATOMIC_SEQ_CST), wanted;                     \
        do                                                                                       \
            wanted = (type)updated(op, seen, x, is_global);                                      \
        while (is_global && wanted != seen &&                                                    \
               !__atomic_compare_exchange_n((type *)host, &seen, wanted, true, __ATOMIC_SEQ_CST, \
                                            __ATOMIC_SEQ_CST));                                  \
        if (!is_global)                                                                          \
            *(type *)host = wanted;                                                              \
        *changed |= wanted != seen;                                                              \
        return seen;                                                                             \
    } while (0)

uint64_t atomic_update(const struct op *op, char *host, const uint64_t x[2], bool is_global, bool *changed)
{
    if (atomic_size(op) == 2)
        UPDATE_AS(uint16_t);
    if (atomic_size(op) == 4)
        UPDATE_AS(uint32_t);
    UPDATE_AS(uint64_t);
}

/* An atomic that changes nothing is how a thread looks at a lock or a flag. */
static void note_outcome(struct warp *warp, const struct op *op, uint32_t mask, bool changed, uint64_t digest)
{
    if (changed) {
        warp_note_signal(warp);
        warp->spin.polled = true;
    } else {
        warp->spin.tried_lock = true;
        if (op->mode == EXCHANGE || op->mode == COMPARE_AND_SWAP)
            warp_note_failed_swap(warp, op, digest);
        warp_note_look(warp, is_global(warp, &op->at, first_lane(mask)), digest);
    }
}

static void run_atomic(struct warp *warp, const struct op *op, uint32_t mask)
{
    enum { MOST_ELEMENTS = 8 };
    char *hosts[LANES];
    bool changed = false;
    uint64_t digest = mask;
    locate_lanes(warp, op, mask, op->count * atomic_size(op), ACCESS_WRITE, hosts);
    EACH_LANE (lane, mask) {
        /* A result may be the register that a later element's operand is in. */
        uint64_t operands[MOST_ELEMENTS];
        for (uint32_t i = 0; i < op->count; i++)
            operands[i] = read_lane(warp, op->list[op->count + i], lane);
        for (uint32_t i = 0; i < op->count; i++) {
            uint64_t x[2] = {operands[i], read_lane(warp, op->in[1], lane)};
            uint64_t old = atomic_update(op, hosts[lane] + i * atomic_size(op), x,
                                         is_global(warp, &op->at, lane), &changed);
            write_lane(warp, op->list[i], lane, old);
            digest = digest * 31 + (uintptr_t)hosts[lane] + old;
        }
    }
    note_outcome(warp, op, mask, changed, digest);
}

/* Counters and histograms. */
static void run_count(struct warp *warp, const struct op *op, uint32_t mask)
{
    char *hosts[LANES];
    uint64_t steps[LANES], olds[LANES] = {0}, any_step = 0, digest = mask;
    locate_lanes(warp, op, mask, sizeof(uint32_t), ACCESS_WRITE, hosts);
    read_row(warp, op->list[1], steps);
    EACH_LANE (lane, mask) {
        uint32_t *counter = (uint32_t *)hosts[lane], step = (uint32_t)steps[lane];
        olds[lane] = op->at.space == PTX_SHARED ? (*counter += step) - step
                                                : __atomic_fetch_add(counter, step, __ATOMIC_SEQ_CST);
        any_step |= step;
        digest += (uintptr_t)counter + olds[lane];
    }
    write_row(warp, op->list[0], olds, mask);
    note_outcome(warp, op, mask, any_step, digest);
}

typedef uint64_t wide_value __attribute__((vector_size(16)));

static wide_value read_wide(const struct warp *warp, struct operand operand, unsigned lane)
{
    return (wide_value){read_lane(warp, operand, lane), read_lane(warp, upper_half(operand), lane)};
}

/* Not every host has a 128-bit compare-and-swap, so these exclude one another with a lock. */
static void run_wide_atomic(struct warp *warp, const struct op *op, uint32_t mask)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char *hosts[LANES];
    bool changed = false;
    locate_lanes(warp, op, mask, sizeof(wide_value), ACCESS_WRITE, hosts);
    pthread_mutex_lock(&lock);
    EACH_LANE (lane, mask) {
        volatile wide_value *place = (volatile wide_value *)hosts[lane];
        wide_value old = *place, b = read_wide(warp, op->list[1], lane);
        if (op->mode == EXCHANGE || (old[0] == b[0] && old[1] == b[1])) {
            *place = op->mode == EXCHANGE ? b : read_wide(warp, op->in[1], lane);
            changed = true;
        }
        write_lane(warp, op->list[0], lane, old[0]);
        if (op->list[0].width)
            write_lane(warp, upper_half(op->list[0]), lane, old[1]);
    }
    pthread_mutex_unlock(&lock);
    note_outcome(warp, op, mask, changed, (uintptr_t)hosts[0]);
}

uint8_t take_atomic_mode(struct decoder *decoder)
{
    return require_choice(decoder, OPERATIONS);
}

void take_atomic_operation(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    op->mode = take_atomic_mode(decoder);
    op->submode = (uint8_t)(bits_of(decoder->mnemonic->types[0]) / 8);
    take(decoder, "noftz");
    require(decoder, op->bits >= 16 && (!is_float(op->type) || op->mode <= MAX));
}

static void use_wide_form(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    require(decoder, op->count == 1 && op->list[1].width == WIDTH_128 && op->list[0].width % WIDTH_128 == 0);
    require(decoder, op->mode == EXCHANGE || op->in[1].width == WIDTH_128);
    op->run = run_wide_atomic;
}

void decode_atomic(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    uint32_t count = op->count = decoder->mnemonic->vector, first = decoder->mnemonic->opcode == PTX_OP_ATOM;
    take_ordering(decoder);
    take_atomic_operation(decoder);
    struct operand *list = ARENA_ARRAY(decoder->arena, struct operand, 2 * count);
    if (first && operand_at(decoder, 0)->kind != PTX_OPERAND_SINK)
        memcpy(list, destinations_at(decoder, 0, count), count * sizeof *list);
    memcpy(list + count, sources_at(decoder, first + 1, count, op->type), count * sizeof *list);
    op->list = list;
    op->at = address_at(decoder, first, decoder->mnemonic->spaces[0]);
    if (op->mode == COMPARE_AND_SWAP)
        op->in[1] = source_at(decoder, first + 2, op->type);
    op->run = op->mode == ADD && (op->type == PTX_U32 || op->type == PTX_S32) && count == 1 ? run_count
                                                                                            : run_atomic;
    if (op->bits == 128)
        use_wide_form(decoder);
    if (take(decoder, "async"))
        signal_mbarrier_after(decoder, atomic_size(op));
}
