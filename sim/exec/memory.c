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

INLINED void gather(uint64_t *restrict values, char *const *hosts, uint32_t offset, unsigned size,
                    bool is_signed)
{
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = extend(load_bytes(hosts[lane] + offset, size), size * 8, is_signed);
}

INLINED void load_element(struct warp *warp, const struct op *op, uint32_t index, char *const *hosts,
                          uint32_t mask)
{
    uint32_t offset = index * op->bits / 8;
    if (op->bits == 32 && op->list[index].width == WIDTH_32) {
        uint32_t words[LANES];
        for (int lane = 0; lane < LANES; lane++)
            words[lane] = (uint32_t)load_bytes(hosts[lane] + offset, 4);
        blend_32(row_of(warp, op->list[index]), words, mask);
        return;
    }
    uint64_t values[LANES];
    if (op->bits == 64)
        gather(values, hosts, offset, 8, false);
    else if (op->bits == 32)
        gather(values, hosts, offset, 4, op->is_signed);
    else if (op->bits == 16)
        gather(values, hosts, offset, 2, op->is_signed);
    else
        gather(values, hosts, offset, 1, op->is_signed);
    write_row(warp, op->list[index], values, mask);
}

/* Whether each lane's bytes lie `step` after those of the lane before. */
INLINED bool is_evenly_spaced(char *const *hosts, uintptr_t step)
{
    uintptr_t differences = 0;
    for (uintptr_t lane = 0; lane < LANES; lane++)
        differences |= (uintptr_t)hosts[lane] - (uintptr_t)hosts[0] - lane * step;
    return !differences;
}

INLINED void load_same_everywhere(struct warp *warp, const struct op *op, const char *host, uint32_t mask)
{
    for (uint32_t i = 0; i < op->count; i++, host += op->bits / 8)
        write_uniform(warp, op->list[i], extend(load_bytes(host, op->bits / 8), op->bits, op->is_signed),
                      mask);
}

/* One load for each lane, which the compiler transposes in registers. */
INLINED void load_four_words(struct warp *warp, const struct op *op, char *const *hosts, uint32_t mask)
{
    uint32_t by_lane[LANES][4], by_word[4][LANES];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(by_lane[lane], hosts[lane], sizeof by_lane[lane]);
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < 4; i++)
            by_word[i][lane] = by_lane[lane][i];
    for (int i = 0; i < 4; i++)
        blend_32(row_of(warp, op->list[i]), by_word[i], mask);
}

INLINED bool has_words(const struct op *op, uint32_t count)
{
    bool all_words = op->count == count && op->bits == 32;
    for (uint32_t i = 0; all_words && i < count; i++)
        all_words = op->list[i].width == WIDTH_32;
    return all_words;
}

VECTORISED static void load_from(struct warp *warp, const struct op *op, char *const *hosts, uint32_t mask)
{
    if (hosts[0] == hosts[LANES - 1] && is_evenly_spaced(hosts, 0))
        load_same_everywhere(warp, op, hosts[0], mask);
    else if (has_words(op, 1) && is_evenly_spaced(hosts, 4))
        blend_32(row_of(warp, op->list[0]), (const uint32_t *)hosts[0], mask);
    else if (has_words(op, 4))
        load_four_words(warp, op, hosts, mask);
    else
        for (uint32_t i = 0; i < op->count; i++)
            load_element(warp, op, i, hosts, mask);
}

INLINED void scatter(const uint64_t *values, char *const *hosts, uint32_t offset, unsigned size,
                     uint32_t mask)
{
    EACH_LANE (lane, mask)
        memcpy(hosts[lane] + offset, &values[lane], size);
}

VECTORISED static void store_to(struct warp *warp, const struct op *op, char *const *hosts, uint32_t mask)
{
    if (mask == ALL_LANES && has_words(op, 1) && is_evenly_spaced(hosts, 4)) {
        blend_32((uint32_t *)hosts[0], row_of(warp, op->list[0]), ALL_LANES);
        return;
    }
    for (uint32_t i = 0; i < op->count; i++) {
        uint64_t values[LANES];
        if (!op->list[i].width)
            continue;
        read_row(warp, op->list[i], values);
        if (op->bits == 64)
            scatter(values, hosts, i * 8, 8, mask);
        else if (op->bits == 32)
            scatter(values, hosts, i * 4, 4, mask);
        else if (op->bits == 16)
            scatter(values, hosts, i * 2, 2, mask);
        else
            scatter(values, hosts, i, 1, mask);
    }
}

static void run_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    char *hosts[LANES];
    locate_lanes(warp, op, mask, access_size(op), ACCESS_READ, hosts);
    load_from(warp, op, hosts, mask);
}

/* For a kernel's parameter or a constant that is named outright. */
VECTORISED static void run_fixed_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint32_t size = access_size(op);
    load_same_everywhere(warp, op,
                         locate_operand(warp, op, first_lane(mask), &op->at, size, size, ACCESS_READ), mask);
}

static void run_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    char *hosts[LANES];
    locate_lanes(warp, op, mask, access_size(op), ACCESS_WRITE, hosts);
    store_to(warp, op, hosts, mask);
}

#define COPY_AS(type, to, from) \
    __atomic_store_n((type *)(to), __atomic_load_n((const type *)(from), __ATOMIC_ACQUIRE), __ATOMIC_RELEASE)

/* In one piece up to 16 bytes: libraries put a flag and its value in one vector, and rely on that. */
static void copy_whole(char *to, const char *from, uint32_t size)
{
    if (size == 1)
        COPY_AS(uint8_t, to, from);
    else if (size == 2)
        COPY_AS(uint16_t, to, from);
    else if (size == 4)
        COPY_AS(uint32_t, to, from);
    else if (size == 8)
        COPY_AS(uint64_t, to, from);
    for (uint32_t done = 0; done + 16 <= size; done += 16) {
        atomic_thread_fence(memory_order_release);
        *(volatile sixteen_bytes *)(to + done) = *(const volatile sixteen_bytes *)(from + done);
        atomic_thread_fence(memory_order_acquire);
    }
}

/* Every strong access acquires or releases, which is never weaker than it asks for. */
static void run_strong_load(struct warp *warp, const struct op *op, uint32_t mask)
{
    _Alignas(16) char copies[LANES][MAX_ACCESS];
    char *hosts[LANES], *places[LANES];
    uint32_t size = access_size(op);
    uint64_t digest = mask;
    locate_lanes(warp, op, mask, size, ACCESS_READ, hosts);
    for (int lane = 0; lane < LANES; lane++)
        places[lane] = copies[first_lane(mask)];
    EACH_LANE (lane, mask) {
        places[lane] = copies[lane];
        memset(copies[lane], 0, sizeof digest);
        copy_whole(copies[lane], hosts[lane], size);
        digest = digest * 31 + (uintptr_t)hosts[lane] + load_bytes(copies[lane], sizeof digest);
    }
    warp_note_look(warp, is_global(warp, &op->at, first_lane(mask)), digest);
    load_from(warp, op, places, mask);
}

static void run_strong_store(struct warp *warp, const struct op *op, uint32_t mask)
{
    _Alignas(16) char copies[LANES][MAX_ACCESS];
    char *hosts[LANES], *places[LANES];
    uint32_t size = access_size(op);
    locate_lanes(warp, op, mask, size, ACCESS_WRITE, hosts);
    for (int lane = 0; lane < LANES; lane++)
        places[lane] = copies[lane];
    store_to(warp, op, places, mask);
    EACH_LANE (lane, mask)
        copy_whole(hosts[lane], copies[lane], size);
    warp_note_signal(warp);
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

/* Code from before the memory model polls vectors with .cg. */
static bool take_strength(struct decoder *decoder)
{
    bool is_strong = take_ordering(decoder) || (take(decoder, "cg") && decoder->mnemonic->vector == 2);
    take_all(decoder, "ca cg cs lu wb wt nc");
    return is_strong;
}

void decode_load(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    decode_elements(decoder, 0, true);
    op->at = address_at(decoder, 1, decoder->mnemonic->spaces[0]);
    bool is_fixed = !op->at.base.width && (op->at.space == PTX_CONST ||
                                           (op->at.space == PTX_PARAM && op->at.offset >= ARGUMENTS_START));
    op->run = take_strength(decoder) ? run_strong_load : is_fixed ? run_fixed_load : run_load;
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
