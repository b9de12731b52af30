/* Tests each segment, and computes it again with origins in the cold code; see float_segments.h. */
#include "core/instrument/float_library.h"
#include "core/instrument/float_origin.h"
#include "core/instrument/float_segments.h"
#include "core/instrument/fusion.h"

/* What the cold code of one segment knows of a register. Its value and origin are in struct carrying. */
struct copy {
    const struct segment *needed_by, *made_by, *loaded_by;
    const struct ptx_stmt *load;    /* that gave it a suspect value, with `loaded_by` */
    const struct ptx_stmt *product; /* the unrounded copy of its write, if it has one */
};

struct replay {
    struct segments *segments;
    const struct segment *segment;
    struct carrying carrying;
    struct copy *copies;
    struct ptx_operand zero; /* that ptxas cannot know to be zero */
    struct ptx_stmt *instr;
    uint32_t private_site; /* plus one, once it is known */
};

static struct copy *copy_of(struct replay *replay, const struct ptx_symbol *symbol)
{
    bool is_known = symbol->kind == PTX_SYM_REGISTER && symbol->index < replay->carrying.flow->count;
    return is_known ? &replay->copies[symbol->index] : NULL;
}

/* ---- Inputs ---- */

/* All of a kernel's functions share it. */
static uint32_t find_private_site(struct pass *pass)
{
    const struct kernel_plan *plan = pass->kernel->plan;
    for (uint32_t i = plan->sites.count; i-- > 0;)
        if (plan->sites.items[i].cause == CAUSE_UNTESTED && plan->sites.items[i].access.flags & KEEPS_PRIVATE)
            return i;
    return pass_add_site(
        pass, pass->entry,
        (struct site){.kind = SITE_BIRTH, .cause = CAUSE_UNTESTED, .access.flags = KEEPS_PRIVATE});
}

static uint32_t site_of_group(struct replay *replay, uint32_t member)
{
    struct pass *pass = replay->carrying.pass;
    if (member == GROUP_PRIVATE && !replay->private_site)
        replay->private_site = 1 + find_private_site(pass);
    if (member == GROUP_PRIVATE)
        return replay->private_site - 1;
    struct group *group = segments_group(replay->segments, member);
    bool overflows = group->birth && float_starts_overflow(replay->carrying.flow, group->birth);
    struct site site = {.kind = SITE_BIRTH,
                        .access.flags =
                            (group->is_shared ? KEEPS_SHARED : 0) | (overflows ? KEEPS_OVERFLOWS : 0),
                        .argument = -1,
                        .cause = CAUSE_UNTESTED,
                        .is_unsure = group->is_unsure};
    if (!group->site)
        group->site = 1 + pass_add_site(pass, group->birth ? group->birth : pass->entry, site);
    return group->site - 1;
}

/* The origin that the register has if it holds an Inf, or a NaN, that the segment did not compute. */
static uint32_t input_origin(struct replay *replay, const struct ptx_operand *value, bool is_nan)
{
    const struct float_flow *flow = replay->carrying.flow;
    const struct copy *copy = copy_of(replay, value->symbol);
    uint32_t origin = ORIGIN_FOREIGN_INF | (is_nan ? ORIGIN_NAN : 0), member = value->symbol->index;
    if (!float_is(flow, value, FLOAT_MADE))
        return origin | (float_is(flow, value, FLOAT_FOREIGN) ? ORIGIN_ARRIVED : 0);
    if (copy->loaded_by == replay->segment) {
        enum flow_kind kind = float_flow_of(flow, copy->load).kind;
        if (kind == FLOW_NONE && !copy->load->guard)
            return origin | ORIGIN_ARRIVED;
        return origin | ORIGIN_ARRIVED | ORIGIN_KEPT | ORIGIN_OVERFLOW |
               (1 + site_of_group(replay, kind == FLOW_PRIVATE ? GROUP_PRIVATE : member));
    }
    const struct ptx_stmt *birth = segments_group(replay->segments, member)->birth;
    if (birth && (is_nan || !float_is(flow, value, FLOAT_MASKED)))
        origin |= ORIGIN_ELSE_BORN;
    return origin | ORIGIN_KEPT | ORIGIN_OVERFLOW | (1 + site_of_group(replay, member));
}

static struct ptx_operand origin_of_input(struct replay *replay, const struct ptx_operand *value,
                                          struct float_value held)
{
    return origin_by_class(&replay->carrying, held, ptx_int(input_origin(replay, value, true)),
                           ptx_int(input_origin(replay, value, false)));
}

/* NULL if it is always 0. */
static struct ptx_symbol *origin_of_copy(struct replay *replay, const struct ptx_operand *value)
{
    const struct float_flow *flow = replay->carrying.flow;
    bool may_have_one = float_is(flow, value, FLOAT_MADE) || float_is(flow, value, FLOAT_FOREIGN) ||
                        float_is(flow, value, FLOAT_MASKED);
    if (!may_have_one || !float_is(flow, value, FLOAT_TRACKED | FLOAT_TYPED))
        return NULL;
    return origin_of_input(replay, value, origin_look_at(&replay->carrying, value)).symbol;
}

static bool is_overwritten(const struct replay *replay, const struct ptx_symbol *reg)
{
    const ptx_stmts *writes = &ptx_uses_of(&replay->carrying.pass->uses, reg)->writes;
    uint32_t low = 0, high = writes->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (writes->items[middle]->position < replay->instr->position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < writes->count && writes->items[low]->position < replay->segment->end->position;
}

/* If ptxas saw that the cold code computes what the hot code does, it would keep every value of the segment
 * until the test, and fuse no product. */
static struct ptx_symbol *disguise(struct replay *replay, struct ptx_symbol *reg)
{
    struct ptx_builder *builder = replay->carrying.builder;
    unsigned bits = ptx_type_info(reg->type)->bits;
    if (bits < 16 || bits > 64)
        return reg;
    if (!replay->zero.symbol) {
        struct ptx_operand count = PTX_VALUE(
            builder, PTX_B32, "ld.volatile.global.b32",
            ptx_mem(origin_state(&replay->carrying, 0).symbol, offsetof(struct device_kernel, site_count)));
        replay->zero = PTX_VALUE(builder, PTX_B32, "shr.u32", count, ptx_int(SITE_BITS));
    }
    enum ptx_type type = float_bits_type(reg->type);
    struct ptx_operand zero = replay->zero;
    if (bits != 32)
        zero = PTX_VALUE(builder, type, bits == 16 ? "cvt.u16.u32" : "cvt.u64.u32", zero);
    struct ptx_symbol *copy = ptx_new_like(builder, reg);
    PTX_EMIT(builder, ptx_typed(builder, "xor", type), ptx_sym(copy), ptx_sym(reg), zero);
    return copy;
}

static void take_input(struct replay *replay, struct ptx_symbol *reg)
{
    struct carrying *carrying = &replay->carrying;
    struct ptx_operand value = ptx_sym(reg);
    struct ptx_symbol *held = fusion_look_at(carrying->pass, reg);
    if (is_overwritten(replay, reg)) {
        ptx_build_before(carrying->builder, replay->instr);
        held = ptx_new_like(carrying->builder, reg);
        ptx_emit_move(carrying->builder, held, value);
    }
    ptx_build_at_end(carrying->builder, &carrying->pass->cold);
    carrying->twins[reg->index] =
        pass_constant_in(carrying->pass, value).symbol ? disguise(replay, held) : held;
    carrying->origins[reg->index] = origin_of_copy(replay, &value);
    replay->copies[reg->index].made_by = replay->segment;
    replay->copies[reg->index].product = NULL;
}

/* ---- Instructions ---- */

/* The origin of a math function's Inf depends on a register that its instruction does not read. */
static void visit_sources(struct replay *replay, struct ptx_stmt *instr,
                          void (*visit)(struct ptx_symbol **, unsigned, void *))
{
    struct ptx_operand tested = library_tested_by(replay->carrying.pass, instr);
    ptx_visit_symbols(instr, visit, replay);
    if (float_is(replay->carrying.flow, &tested, FLOAT_TRACKED))
        visit(&tested.symbol, PTX_READ, replay);
}

static void take_inputs(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct replay *replay = context;
    if (use == PTX_READ && *symbol != replay->instr->guard &&
        copy_of(replay, *symbol)->made_by != replay->segment)
        take_input(replay, *symbol);
}

static void read_copy(struct ptx_symbol **symbol, unsigned use, void *context)
{
    const struct replay *replay = context;
    if (use == PTX_READ)
        *symbol = replay->carrying.twins[(*symbol)->index];
}

/* A sum must be fused with its product as in the hot code, or it could have another sign. */
static void fuse_products(struct replay *replay, struct ptx_stmt *sum)
{
    struct ptx_builder *builder = replay->carrying.builder;
    ptx_list_remove(builder->list, sum);
    for (uint32_t i = 1; i < sum->count; i++) {
        const struct ptx_symbol *source = replay->instr->operands[i].symbol;
        if (!source || !copy_of(replay, source)->product)
            continue;
        struct ptx_stmt *product = ptx_emit_copy(builder, copy_of(replay, source)->product);
        sum->operands[i].symbol = product->operands->symbol = ptx_new_like(builder, source);
    }
    ptx_list_insert(builder->list, NULL, sum);
}

static void write_copy(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct replay *replay = context;
    if (!(use & PTX_WRITTEN))
        return;
    uint32_t index = (*symbol)->index;
    replay->copies[index] = (struct copy){.made_by = replay->segment};
    *symbol = replay->carrying.twins[index] = ptx_new_like(replay->carrying.builder, *symbol);
}

static void follow_results(struct replay *replay)
{
    struct carrying *carrying = &replay->carrying;
    const struct ptx_operand *results = ptx_result_of(replay->instr);
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (!float_is(carrying->flow, result, FLOAT_TRACKED))
            continue;
        if (!float_is(carrying->flow, result, FLOAT_MADE)) {
            carrying->origins[result->symbol->index] = origin_of_copy(replay, result);
            continue;
        }
        struct ptx_operand origin = origin_after(carrying, float_flow_of(carrying->flow, replay->instr), i);
        if (!origin.symbol && origin.bits)
            origin = PTX_VALUE(carrying->builder, PTX_B32, "mov.b32", origin);
        carrying->origins[result->symbol->index] = origin.symbol;
    }
}

static void compute_again(struct replay *replay, struct ptx_stmt *instr)
{
    struct carrying *carrying = &replay->carrying;
    replay->instr = carrying->instr = instr;
    visit_sources(replay, instr, take_inputs);
    struct ptx_stmt *copy = ptx_emit_copy(carrying->builder, instr);
    copy->guard = NULL;
    ptx_visit_symbols(copy, read_copy, replay);
    carrying->copied_operands =
        arena_copy(carrying->pass->arena, copy->operands, copy->count * sizeof *copy->operands);
    if (fusion_may_absorb(instr) && !fusion_is_relay(instr))
        fuse_products(replay, copy);
    ptx_visit_symbols(copy, write_copy, replay);
    const struct ptx_symbol *result = instr->operands->symbol;
    if (fusion_is_product(instr) && fusion_may_fuse(carrying->pass, result)) {
        ptx_list_remove(&carrying->pass->cold, copy);
        carrying->twins[result->index] = fusion_emit_twin(carrying->pass, copy).symbol;
        copy_of(replay, result)->product = copy;
    }
    follow_results(replay);
}

static void forget_results(struct replay *replay, const struct step *step)
{
    const struct ptx_operand *results = ptx_result_of(step->instr);
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_symbol *result = ptx_element_at(results, i)->symbol;
        if (result && copy_of(replay, result))
            *copy_of(replay, result) = (struct copy){
                .loaded_by = step->kind == STEP_OTHER && step->is_suspect ? replay->segment : NULL,
                .load = step->instr};
    }
}

/* ---- Segments ---- */

static void need(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct replay *replay = context;
    if (use == PTX_READ)
        copy_of(replay, *symbol)->needed_by = replay->segment;
}

static void find_needed(struct replay *replay, struct step *step)
{
    if (step->kind == STEP_TEST) {
        need(&step->escape->value.symbol, PTX_READ, replay);
        return;
    }
    const struct ptx_operand *results = ptx_result_of(step->instr);
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_symbol *result = ptx_element_at(results, i)->symbol;
        if (!result || !copy_of(replay, result))
            continue;
        step->is_needed |=
            step->kind == STEP_COMPUTE && copy_of(replay, result)->needed_by == replay->segment;
        copy_of(replay, result)->needed_by = NULL;
    }
    if (step->is_needed)
        visit_sources(replay, step->instr, need);
}

static struct ptx_operand any_not_finite(struct pass *pass, const struct segment *segment)
{
    struct float_batch batches[PTX_TYPE_COUNT] = {0};
    struct ptx_operand all = {0};
    VEC_EACH (step, segment->steps)
        if (step->kind == STEP_TEST)
            float_batch_add(pass, &batches[step->escape->evidence.format], step->escape->evidence);
    for (const struct float_batch *batch = batches; batch < batches + PTX_TYPE_COUNT; batch++) {
        if (!batch->sum.format)
            continue;
        struct ptx_operand is_finite = float_batch_is_finite(pass, batch);
        all = all.symbol ? PTX_VALUE(&pass->builder, PTX_PRED, "and.pred", all, is_finite) : is_finite;
    }
    all.negated = true;
    return all;
}

static void describe(struct replay *replay, const struct step *test, uint32_t index)
{
    struct carrying *carrying = &replay->carrying;
    struct escape escape = *test->escape;
    struct ptx_operand origin =
        copy_of(replay, escape.value.symbol)->made_by == replay->segment
            ? origin_matched(carrying, escape.evidence,
                             origin_of_operand(carrying, &escape.value, &escape.value))
            : origin_of_input(replay, &escape.value, escape.evidence);
    if (escape.site & ESCAPE_IS_KEPT) {
        escape.site |= site_of_group(replay, test->group);
        origin = origin_put_down_to_call(carrying, origin);
    }
    escape_describe(carrying->pass, index, &escape, origin);
}

static void test_segment(struct replay *replay, struct segment *segment)
{
    struct pass *pass = replay->carrying.pass;
    replay->segment = segment;
    replay->zero = replay->carrying.state[0] = (struct ptx_operand){0};
    for (uint32_t i = segment->steps.count; i-- > 0;)
        find_needed(replay, &segment->steps.items[i]);
    ptx_build_before(&pass->builder, segment->end);
    struct detour detour = pass_begin_detour(pass, any_not_finite(pass, segment));
    uint32_t done = 0;
    VEC_EACH (step, segment->steps) {
        if (step->is_needed) {
            compute_again(replay, step->instr);
        } else if (step->kind != STEP_TEST) {
            forget_results(replay, step);
        } else {
            describe(replay, step, done % MAX_WAITING);
            if (++done % MAX_WAITING == 0 || done == segment->tests)
                escapes_report(pass, 1 + (done - 1) % MAX_WAITING);
        }
    }
    PTX_EMIT(&pass->builder, "bra", ptx_sym(detour.back));
}

void segments_add_tests(struct segments *segments)
{
    const struct float_flow *flow = &segments->watch->flow;
    struct replay replay = {segments, .carrying = origin_start(flow),
                            .copies = ARENA_ARRAY(flow->pass->arena, struct copy, flow->count)};
    PTX_EACH_INSTR (instr, flow->pass->builder.function->body) {
        replay.carrying.instr = instr;
        origin_note_call(&replay.carrying);
    }
    VEC_EACH (segment, segments->tested)
        test_segment(&replay, segment);
}
