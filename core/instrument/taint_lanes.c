/* Taints through the instructions that a warp runs together. */
#include "core/instrument/taint.h"

enum { WARP = 32, QUAD = 4 };
enum { PRODUCT_RESULT, PRODUCT_A, PRODUCT_B, PRODUCT_ADDEND };

struct ptx_operand taint_guard_like(struct ptx_builder *builder, const struct ptx_stmt *instr,
                                    struct ptx_operand result)
{
    ptx_guard(builder->before ? builder->before->previous : builder->list->last, instr->guard,
              instr->guard_negated);
    return result;
}

static struct ptx_operand shuffled(struct ptx_builder *builder, const struct ptx_stmt *shuffle,
                                   struct ptx_operand word)
{
    const struct ptx_operand *x = shuffle->operands;
    word = word.symbol ? word : taint_new_word(builder, 32, 0);
    return taint_guard_like(builder, shuffle,
                            PTX_VALUE(builder, PTX_B32, shuffle->mnemonic->text, word, x[2], x[3], x[4]));
}

void taint_follow_shuffle(struct taints *taints, const struct ptx_stmt *shuffle)
{
    struct ptx_builder *builder = taints->builder;
    struct taint taint = TAINT_NONE;
    taint_check(taints, shuffle, taint_of(taints, &shuffle->operands[4]).origin);
    if (taints->has_shuffles) {
        struct taint sent = taint_of(taints, &shuffle->operands[1]);
        if (taints->has_shuffled_bits) {
            sent = taint_with_bits(taints, sent, 32);
            taint.bits = shuffled(builder, shuffle, sent.bits);
        }
        taint.origin = shuffled(builder, shuffle, sent.origin);
    }
    struct taint steering = taint_whole(taint_of_operands(taints, shuffle, 2, 4));
    taint_set(taints, shuffle, ptx_element_at(shuffle->operands, 0),
              taint_spoiled(taints, taint, steering.origin));
    if (shuffle->operands->count > 1)
        taint_set(taints, shuffle, &shuffle->operands->items[1], steering);
}

/* One lane whose predicate is sound may decide `any` or `all`. */
static struct ptx_operand unless_one_decides(struct ptx_builder *builder, const struct ptx_stmt *vote,
                                             struct ptx_operand own, struct ptx_operand origin)
{
    struct ptx_operand opinion = vote->operands[1];
    opinion.negated ^= ptx_has(vote, "all");
    struct ptx_operand decides = PTX_VALUE(builder, PTX_PRED, "setp.eq.and.b32", own, ptx_int(0), opinion);
    decides = taint_guard_like(
        builder, vote, PTX_VALUE(builder, PTX_PRED, "vote.sync.any.pred", decides, vote->operands[2]));
    return taint_select(builder, 32, decides, ptx_int(0), origin);
}

/* The origin of the lowest lane that has one. `lanes` is a ballot of those. */
static struct ptx_operand origin_among(struct taints *taints, const struct ptx_stmt *instr,
                                       struct ptx_operand own, struct ptx_operand mask,
                                       struct ptx_operand *lanes)
{
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand is_set = taint_is_set(builder, own);
    *lanes =
        taint_guard_like(builder, instr, PTX_VALUE(builder, PTX_B32, "vote.sync.ballot.b32", is_set, mask));
    struct ptx_operand lowest =
        PTX_VALUE(builder, PTX_B32, "clz.b32", PTX_VALUE(builder, PTX_B32, "brev.b32", *lanes));
    struct ptx_operand source = taint_select(builder, 32, taint_is_set(builder, *lanes), lowest,
                                             pass_read_special(taints->pass, "%laneid"));
    return taint_guard_like(
        builder, instr,
        PTX_VALUE(builder, PTX_B32, "shfl.sync.idx.b32", own, source, ptx_int(WARP - 1), mask));
}

void taint_follow_vote(struct taints *taints, const struct ptx_stmt *vote)
{
    struct ptx_builder *builder = taints->builder;
    taint_check(taints, vote, taint_of(taints, &vote->operands[2]).origin);
    if (!taints->has_votes) {
        taint_set_all(taints, vote, TAINT_NONE);
        return;
    }
    struct ptx_operand own = taint_of(taints, &vote->operands[1]).origin, lanes;
    own = own.symbol ? own : taint_new_word(builder, 32, 0);
    struct taint taint = taint_whole(origin_among(taints, vote, own, vote->operands[2], &lanes));
    if (ptx_has(vote, "ballot"))
        taint = (struct taint){taint_computed(taints, taint.origin), lanes};
    else if (ptx_opcode(vote) == PTX_OP_VOTE && !ptx_has(vote, "uni"))
        taint.origin = unless_one_decides(builder, vote, own, taint.origin);
    taint_set_all(taints, vote, taint);
}

void taint_follow_transposition(struct taints *taints, const struct ptx_stmt *move)
{
    struct taint taint = taint_with_bits(taints, taint_of(taints, &move->operands[1]), 32);
    struct ptx_operand lanes;
    if (taint.origin.symbol)
        taint = taint_of_bits(taints, origin_among(taints, move, taint.origin, ptx_int(UINT32_MAX), &lanes),
                              PTX_VALUE(taints->builder, PTX_B32, move->mnemonic->text, taint.bits));
    taint_set_all(taints, move, taint);
}

struct ptx_operand taint_is_set_in_warp(struct ptx_builder *builder, struct ptx_operand word)
{
    return PTX_VALUE(builder, PTX_PRED, "vote.sync.any.pred", taint_is_set(builder, word),
                     ptx_int(UINT32_MAX));
}

/* ---- Matrix products ----
 *
 * Which lane holds which element is not always documented, so the instruction itself is asked. It multiplies
 * a matrix that is positive where one factor is suspect, and zero elsewhere, by one that is positive
 * everywhere. The result is then nonzero in just those rows, or columns, that depend on a suspect element. */

/* In every type that a factor can have, these bits are positive numbers whose products do not vanish. */
#define POSITIVE 0x3333333333333333LL

static unsigned width_in(const struct ptx_stmt *product, const struct ptx_operand *item)
{
    return step_width(item) ? step_width(item) : product->mnemonic->types[0] == PTX_F64 ? 64 : 32;
}

static struct ptx_operand stand_in(struct taints *taints, const struct ptx_stmt *product, uint32_t at,
                                   uint32_t suspect)
{
    struct ptx_builder *builder = taints->builder;
    const struct ptx_operand *model = &product->operands[at];
    struct ptx_operand *items = ARENA_ARRAY(builder->arena, struct ptx_operand, ptx_element_count(model));
    for (uint32_t i = 0; i < ptx_element_count(model); i++) {
        unsigned width = width_in(product, ptx_element_at(model, i));
        items[i] =
            taint_new_word(builder, width, at == PRODUCT_A || at == PRODUCT_B ? POSITIVE >> (64 - width) : 0);
        if (at == suspect)
            PTX_EMIT(builder, ptx_typed(builder, "and", items[i].symbol->type), items[i], items[i],
                     taint_with_bits(taints, taint_of(taints, ptx_element_at(model, i)), width).bits);
    }
    return model->count ? ptx_vector(builder, items, model->count) : items[0];
}

static struct ptx_operand bits_of_halves(struct ptx_builder *builder, struct ptx_operand word)
{
    struct ptx_operand bits = ptx_int(0);
    for (int64_t half = UINT16_MAX; half <= UINT32_MAX; half <<= 16) {
        struct ptx_operand is_set =
            taint_is_set(builder, PTX_VALUE(builder, PTX_B32, "and.b32", word, ptx_int(half)));
        bits = PTX_VALUE(builder, PTX_B32, "or.b32", bits,
                         taint_select(builder, 32, is_set, ptx_int(half), ptx_int(0)));
    }
    return bits;
}

static struct ptx_operand from_lane(struct ptx_builder *builder, const char *shuffle, struct ptx_operand word,
                                    struct ptx_operand lane)
{
    return PTX_VALUE(builder, PTX_B32, shuffle, word, lane, ptx_int(WARP - 1), ptx_int(UINT32_MAX));
}

/* A finding should name an element of the right row or column. In the layout of mma, four lanes hold a column
 * of B, and in alternate registers two rows of A. This gives the origin in the lane's first or second one. */
static struct ptx_operand likely_origin(struct taints *taints, const struct ptx_stmt *product,
                                        uint32_t factor, uint32_t which)
{
    struct ptx_builder *builder = taints->builder;
    const struct ptx_operand *registers = &product->operands[factor];
    struct ptx_operand origin = taint_new_word(builder, 32, 0);
    for (uint32_t i = 0; i < ptx_element_count(registers); i++)
        if (factor == PRODUCT_B || i % 2 == which)
            origin = taint_merge(taints, origin, taint_of(taints, ptx_element_at(registers, i)).origin);
    for (int distance = 1; distance < QUAD; distance *= 2)
        origin =
            taint_merge(taints, origin, from_lane(builder, "shfl.sync.bfly.b32", origin, ptx_int(distance)));
    if (factor == PRODUCT_A)
        return origin;
    struct ptx_operand place =
        PTX_VALUE(builder, PTX_B32, "and.b32", pass_read_special(taints->pass, "%laneid"), ptx_int(QUAD - 1));
    return from_lane(builder, "shfl.sync.idx.b32", origin,
                     PTX_VALUE(builder, PTX_B32, "mad.lo.u32", place, ptx_int(2LL * QUAD),
                               ptx_int((int64_t)which * QUAD)));
}

static void add_factor(struct taints *taints, const struct ptx_stmt *product, uint32_t factor,
                       struct taint *sums)
{
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand own = taint_of_operands(taints, product, factor, factor + 1),
                       operands[PRODUCT_ADDEND + 1], lanes;
    if (!own.symbol)
        return;
    struct ptx_operand any = origin_among(taints, product, own, ptx_int(UINT32_MAX), &lanes), origins[2];
    for (uint32_t i = 0; i < COUNT_OF(origins); i++) {
        struct ptx_operand likely = likely_origin(taints, product, factor, i);
        origins[i] =
            taint_computed(taints, taint_select(builder, 32, taint_is_set(builder, likely), likely, any));
    }
    for (uint32_t at = 0; at < COUNT_OF(operands); at++)
        operands[at] = stand_in(taints, product, at, factor);
    ptx_emit(builder, product->mnemonic->text, operands, COUNT_OF(operands));
    for (uint32_t i = 0; i < ptx_element_count(operands); i++) {
        struct ptx_operand word = *ptx_element_at(operands, i), is_set = taint_is_set(builder, word);
        PTX_EMIT(builder, "selp.b32", sums[i].origin,
                 origins[(factor == PRODUCT_A && !sums[i].bits.symbol ? i / 2 : i) % 2], sums[i].origin,
                 is_set);
        if (sums[i].bits.symbol)
            PTX_EMIT(builder, "or.b32", sums[i].bits, sums[i].bits, bits_of_halves(builder, word));
    }
}

/* The addend and the result may differ in type, and so in their number of registers. */
static struct taint taint_of_addend(struct taints *taints, const struct ptx_stmt *product, uint32_t place)
{
    const struct ptx_operand *addends = &product->operands[PRODUCT_ADDEND];
    uint32_t have = ptx_element_count(addends), want = ptx_element_count(product->operands);
    struct taint taint = taint_of(taints, ptx_element_at(addends, place * have / want));
    if (have > want)
        return taint_whole(taint_merge(
            taints, taint.origin, taint_of(taints, ptx_element_at(addends, place * have / want + 1)).origin));
    return have == want && product->mnemonic->types[0] == PTX_F16 ? taint : taint_whole(taint.origin);
}

void taint_follow_product(struct taints *taints, const struct ptx_stmt *product)
{
    struct ptx_builder *builder = taints->builder;
    uint32_t count = ptx_element_count(product->operands);
    struct taint *sums = ARENA_ARRAY(builder->arena, struct taint, count);
    struct ptx_operand factors = taint_of_operands(taints, product, PRODUCT_A, PRODUCT_ADDEND);
    for (uint32_t i = 0; i < count; i++) {
        sums[i] = taint_of_addend(taints, product, i);
        bool has_bits = product->mnemonic->types[0] == PTX_F16 && taints->rules->has_bits;
        if (has_bits)
            sums[i].bits = PTX_VALUE(builder, PTX_B32, "mov.b32", taint_with_bits(taints, sums[i], 32).bits);
        sums[i].origin = PTX_VALUE(builder, PTX_B32, "and.b32", sums[i].origin,
                                   ptx_int(taints->rules->has_bits ? ~TAINT_HISTORY : -1));
    }
    if (factors.symbol) {
        struct detour detour = taint_begin_cold(taints, product, taint_is_set_in_warp(builder, factors));
        add_factor(taints, product, PRODUCT_A, sums);
        add_factor(taints, product, PRODUCT_B, sums);
        taint_end_cold(taints, detour);
    }
    for (uint32_t i = 0; i < count; i++)
        taint_set(taints, product, ptx_element_at(product->operands, i), sums[i]);
}
