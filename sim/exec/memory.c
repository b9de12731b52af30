/* Loads, stores and fences. In these ops `list` has `count` elements of `bits` each. */
#include "sim/exec/access.h"
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

enum { MAX_ACCESS = 64 };

typedef uint64_t sixteen_bytes __attribute__((vector_size(16)));

static uint32_t access_size(const struct op *op)
{
    return op->count * op->bits / 8;
}

INLINED void gather(uint64_t *restrict values, const char *base, const uint32_t *offsets, unsigned size,
                    bool is_signed)
{
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = extend(load_bytes(base + offsets[lane], size), size * 8, is_signed);
}

INLINED void load_element(struct warp *warp, const struct op *op, uint32_t index, const struct spread *from)
{
    const char *base = from->base + index * op->bits / 8;
    if (op->bits == 32 && op->list[index].width == WIDTH_32) {
        uint32_t words[LANES];
        for (int lane = 0; lane < LANES; lane++)
            words[lane] = (uint32_t)load_bytes(base + from->offsets[lane], 4);
        blend_32(row_of(warp, op->list[index]), words, from->lanes);
        return;
    }
    uint64_t values[LANES];
    if (op->bits == 64)
        gather(values, base, from->offsets, 8, false);
    else if (op->bits == 32)
        gather(values, base, from->offsets, 4, op->is_signed);
    else if (op->bits == 16)
        gather(values, base, from->offsets, 2, op->is_signed);
    else
        gather(values, base, from->offsets, 1, op->is_signed);
    write_row(warp, op->list[index], values, from->lanes);
}

INLINED void load_same_everywhere(struct warp *warp, const struct op *op, const char *host, uint32_t mask)
{
    for (uint32_t i = 0; i < op->count; i++, host += op->bits / 8)
        write_uniform(warp, op->list[i], extend(load_bytes(host, op->bits / 8), op->bits, op->is_signed),
                      mask);
}

/* One load for each lane, which the compiler transposes in registers. */
INLINED void load_four_words(struct warp *warp, const struct op *op, const struct spread *from)
{
    uint32_t by_lane[LANES][4], by_word[4][LANES];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(by_lane[lane], from->base + from->offsets[lane], sizeof by_lane[lane]);
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < 4; i++)
            by_word[i][lane] = by_lane[lane][i];
    for (int i = 0; i < 4; i++)
        blend_32(row_of(warp, op->list[i]), by_word[i], from->lanes);
}

INLINED bool has_words(const struct op *op, uint32_t count)
{
    bool all_words = op->count == count && op->bits == 32;
    for (uint32_t i = 0; all_words && i < count; i++)
        all_words = op->list[i].width == WIDTH_32;
    return all_words;
}

INLINED void load_from(struct warp *warp, const struct op *op, const struct spread *from)
{
    if (from->shape == SPREAD_SAME)
        load_same_everywhere(warp, op, from->base, from->lanes);
    else if (from->shape == SPREAD_ROW && has_words(op, 1))
        blend_32(row_of(warp, op->list[0]), (const uint32_t *)from->base, from->lanes);
    else if (has_words(op, 4))
        load_four_words(warp, op, from);
    else
        for (uint32_t i = 0; i < op->count; i++)
            load_element(warp, op, i, from);
}

INLINED void scatter(const uint64_t *values, const struct spread *to, uint32_t offset, unsigned size)
{
    char *base = to->base + offset;
    EACH_LANE (lane, to->lanes)
        memcpy(base + to->offsets[lane], &values[lane], size);
}

INLINED void store_to(struct warp *warp, const struct op *op, const struct spread *to)
{
    if (to->lanes == ALL_LANES && to->shape == SPREAD_ROW && has_words(op, 1)) {
        blend_32((uint32_t *)to->base, row_of(warp, op->list[0]), ALL_LANES);
        return;
    }
    for (uint32_t i = 0; i < op->count; i++) {
        uint64_t values[LANES];
        if (!op->list[i].width)
            continue;
        read_row(warp, op->list[i], values);
        if (op->bits == 64)
            scatter(values, to, i * 8, 8);
        else if (op->bits == 32)
            scatter(values, to, i * 4, 4);
        else if (op->bits == 16)
            scatter(values, to, i * 2, 2);
        else
            scatter(values, to, i, 1);
    }
}

VECTORISED static void run_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    for (struct spread from; mask; mask &= ~from.lanes) {
        locate_spread(warp, op, mask, access_size(op), ACCESS_READ, &from);
        load_from(warp, op, &from);
    }
}

/* For a constant that is named outright. */
VECTORISED static void run_fixed_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint32_t size = access_size(op);
    load_same_everywhere(warp, op,
                         locate_operand(warp, op, first_lane(mask), &op->at, size, size, ACCESS_READ), mask);
}

VECTORISED static void run_argument_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    load_same_everywhere(warp, op, warp->worker->grid->arguments + (op->at.offset - ARGUMENTS_START), mask);
}

VECTORISED static void run_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    for (struct spread to; mask; mask &= ~to.lanes) {
        locate_spread(warp, op, mask, access_size(op), ACCESS_WRITE, &to);
        store_to(warp, op, &to);
    }
}

#define COPY_AS(type, to, from) \
    __atomic_store_n((type *)(to), __atomic_load_n((const type *)(from), __ATOMIC_RELAXED), __ATOMIC_RELAXED)

/* In one piece up to 16 bytes: libraries put a flag and its value in one vector, and rely on that. */
INLINED void copy_whole(char *to, const char *from, uint32_t size)
{
    if (size == 1)
        COPY_AS(uint8_t, to, from);
    else if (size == 2)
        COPY_AS(uint16_t, to, from);
    else if (size == 4)
        COPY_AS(uint32_t, to, from);
    else if (size == 8)
        COPY_AS(uint64_t, to, from);
    for (uint32_t done = 0; done + 16 <= size; done += 16)
        *(volatile sixteen_bytes *)(to + done) = *(const volatile sixteen_bytes *)(from + done);
}

/* The same lanes, with their bytes in `copies`. */
INLINED struct spread in_copies(const struct spread *spread, char (*copies)[MAX_ACCESS])
{
    struct spread own = {.base = copies[0], .lanes = spread->lanes, .shape = SPREAD_ANY};
    for (uint32_t lane = 0; lane < LANES; lane++)
        own.offsets[lane] = lane * MAX_ACCESS;
    return own;
}

INLINED void load_whole(struct warp *warp, const struct op *op, const struct spread *from)
{
    _Alignas(16) char copies[LANES][MAX_ACCESS];
    if (from->shape == SPREAD_SAME) {
        copy_whole(copies[0], from->base, access_size(op));
        load_same_everywhere(warp, op, copies[0], from->lanes);
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        copy_whole(copies[lane], from->base + from->offsets[lane], access_size(op));
    struct spread own = in_copies(from, copies);
    load_from(warp, op, &own);
}

/* Stands for where the lanes have read, and the first element that each got. */
INLINED uint64_t digest_of(const struct warp *warp, const struct op *op, const struct spread *from)
{
    uint64_t values[LANES], digest = (uintptr_t)from->base + from->lanes;
    read_row(warp, op->list[0], values);
    for (int lane = 0; lane < LANES; lane++)
        digest += (values[lane] + ((uint64_t)from->offsets[lane] << 24)) &
                  -(uint64_t)((from->lanes & lane_bits[lane]) != 0);
    return digest;
}

/* Every strong access acquires or releases, which is never weaker than it asks for. */
VECTORISED static void run_strong_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    for (struct spread from; mask; mask &= ~from.lanes) {
        locate_spread(warp, op, mask, access_size(op), ACCESS_READ, &from);
        if (from.is_private) {
            load_from(warp, op, &from);
            warp_note_own_state(warp, read_lane(warp, op->list[0], first_lane(mask)));
            continue;
        }
        bool polls_global = is_global(warp, &op->at, first_lane(mask));
        load_whole(warp, op, &from);
        atomic_thread_fence(memory_order_acquire);
        warp_note_look(warp, polls_global, digest_of(warp, op, &from));
    }
}

VECTORISED static void run_strong_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    _Alignas(16) char copies[LANES][MAX_ACCESS];
    for (struct spread to; mask; mask &= ~to.lanes) {
        locate_spread(warp, op, mask, access_size(op), ACCESS_WRITE, &to);
        struct spread first = to.is_private ? to : in_copies(&to, copies);
        store_to(warp, op, &first);
        if (to.is_private)
            continue;
        atomic_thread_fence(memory_order_release);
        EACH_LANE (lane, to.lanes)
            copy_whole(to.base + to.offsets[lane], copies[lane], access_size(op));
        warp_note_signal(warp);
    }
}

static void decode_elements(struct decoder *decoder, uint32_t index, bool is_load)
{
    struct op *op = &decoder->op;
    enum ptx_type type = decoder->mnemonic->types[0];
    op->count = decoder->mnemonic->vector;
    op->bits = (uint8_t)bits_of(type);
    struct operand *list =
        is_load ? destinations_at(decoder, index, op->count) : sources_at(decoder, index, op->count, type);
    op->list = list;
    require(decoder, op->bits >= 8 && access_size(op) <= MAX_ACCESS);
    for (uint32_t i = 0; i < op->count; i++)
        if (list[i].bank == BANK_CONSTANT && op->bits <= 32)
            list[i] = narrow_constant(list[i]);
    if (op->bits == 128) {
        require(decoder, op->count == 1 && list[0].width == WIDTH_128);
        op->list =
            arena_copy(decoder->arena, (struct operand[]){list[0], upper_half(list[0])}, 2 * sizeof *list);
        op->count = 2;
        op->bits = 64;
    }
}

/* Code from before the memory model polls with .cg. */
static bool take_strength(struct decoder *decoder)
{
    bool is_strong = take_ordering(decoder) || (take(decoder, "cg") && decoder->mnemonic->vector <= 2);
    take_all(decoder, "ca cg cs lu wb wt nc");
    return is_strong;
}

static bool is_sound_argument(const struct decoder *decoder)
{
    const struct op *op = &decoder->op;
    int64_t place = op->at.offset - ARGUMENTS_START;
    return !op->at.base.width && op->at.space == PTX_PARAM && place >= 0 &&
           !(place & (access_size(op) - 1)) &&
           place + access_size(op) <= decoder->kernel->info.argument_bytes;
}

void decode_load(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    decode_elements(decoder, 0, true);
    op->at = address_at(decoder, 1, decoder->mnemonic->spaces[0]);
    op->run = take_strength(decoder)                            ? run_strong_load
              : is_sound_argument(decoder)                      ? run_argument_load
              : !op->at.base.width && op->at.space == PTX_CONST ? run_fixed_load
                                                                : run_load;
}

void decode_store(struct decoder *decoder)
{
    decode_elements(decoder, 1, false);
    decoder->op.at = address_at(decoder, 0, decoder->mnemonic->spaces[0]);
    decoder->op.run = take_strength(decoder) ? run_strong_store : run_store;
    if (take(decoder, "async"))
        signal_mbarrier_after(decoder, access_size(&decoder->op));
}

static void run_fence(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op, (void)mask;
    atomic_thread_fence(memory_order_seq_cst);
    warp->spin.polled = true;
}

/* Every fence is the strongest one. */
void decode_fence(struct decoder *decoder)
{
    decoder->taken = UINT64_MAX;
    decoder->op.run = run_fence;
}
