/* Records a plain read only if its value comes to matter, so that one that is dropped races with nothing.
 *
 * Mostly the thread can tell at the read (value_need.h). Where it cannot, it holds the read back in one of 32
 * slots, and the value's taint is the set of the slots that it comes from. Those get their records when the
 * value matters. A record must show what the thread knew at the read, so before it synchronises, every read
 * whose value is still live gets one too. So does a read whose slot is needed again.
 *
 * A record that is made while the value may yet be dropped gives only notes, if its address was clamped. */
#include "core/instrument/clamps.h"
#include "core/instrument/race_pass.h"
#include "core/instrument/taint.h"
#include "core/instrument/value_need.h"
#include "core/ptx/liveness.h"

enum { SLOTS = 32, MOST_LIVE = 1024, MOST_CHOICES = 16, HALF_BITS = 16 };

/* In the thread's local memory. */
struct held_reads {
    uint32_t pending; /* the slots whose reads have no record yet */
    uint32_t kept;    /* those whose values have gone to local memory, or are live in a caller */
    uint32_t count, padding;
    struct held_read {
        uint64_t address;
        uint32_t size;
        uint16_t site, undecided_site;
    } slots[SLOTS];
};

struct reads {
    struct race_pass *race;
    struct value_needs *needs, *sure_needs;
    struct clamps *clamps;
    const struct tracked **held; /* by a load's position */
    ptx_symbols **live;          /* likewise, after the instructions that need it; NULL if it is not known */
    struct taints *taints;
    const struct ptx_block *latest; /* in which dead reads have been dropped */
};

#define HELD(taints, member)         \
    ptx_mem((taints)->memory.symbol, \
            (int64_t)offsetof(struct held_reads, member) - (int64_t)sizeof(struct held_reads))

static struct ptx_operand load_word(struct taints *taints, struct ptx_operand place)
{
    return PTX_VALUE(taints->builder, PTX_B32, "ld.local.b32", place);
}

static void update_word(struct taints *taints, struct ptx_operand place, const char *mnemonic,
                        struct ptx_operand by)
{
    PTX_EMIT(taints->builder, "st.local.b32", place,
             PTX_VALUE(taints->builder, PTX_B32, mnemonic, load_word(taints, place), by));
}

static struct ptx_symbol *emit_slot_base(struct taints *taints, struct ptx_operand slot)
{
    return PTX_VALUE(taints->builder, PTX_B64, "mad.wide.u32", slot, ptx_int(sizeof(struct held_read)),
                     taints->memory)
        .symbol;
}

/* Gives their records to those of the slots that are pending. `matters` is 1 if their values are known to, or
 * 0. */
static void record(struct taints *taints, struct ptx_operand slots, struct ptx_operand matters)
{
    struct reads *reads = taints->context;
    struct ptx_builder *builder = taints->builder;
    struct ptx_symbol *again = ptx_new_label(builder), *done = ptx_new_label(builder);
    ptx_emit_label(builder, again);
    struct ptx_operand left =
        PTX_VALUE(builder, PTX_B32, "and.b32", load_word(taints, HELD(taints, pending)), slots);
    race_skip_unless(builder, taint_is_set(builder, left), done);
    struct ptx_operand slot = PTX_VALUE(builder, PTX_B32, "bfind.u32", left);
    update_word(taints, HELD(taints, pending), "xor.b32",
                PTX_VALUE(builder, PTX_B32, "shl.b32", ptx_int(1), slot));
    struct ptx_symbol *base = emit_slot_base(taints, slot);
    struct ptx_operand address =
        PTX_VALUE(builder, PTX_B64, "ld.local.b64", ptx_mem(base, HELD(taints, slots[0].address).offset));
    struct ptx_operand size = load_word(taints, ptx_mem(base, HELD(taints, slots[0].size).offset));
    struct ptx_operand sites = load_word(taints, ptx_mem(base, HELD(taints, slots[0].site).offset));
    struct ptx_operand site =
        PTX_VALUE(builder, PTX_B32, "bfe.u32", sites,
                  PTX_VALUE(builder, PTX_B32, "mad.lo.s32", matters, ptx_int(-HALF_BITS), ptx_int(HALF_BITS)),
                  ptx_int(HALF_BITS));
    /* The calls that have led here are not those that led to the read. */
    struct ptx_operand calls = PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(taints->pass, call));
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(taints->pass, call), ptx_int(0));
    RACE_CALL(reads->race, HELPER_RACE_READ, (struct ptx_operand){0}, address, size, site);
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(taints->pass, call), calls);
    PTX_EMIT(builder, "bra", ptx_sym(again));
    ptx_emit_label(builder, done);
}

static void record_undecided(struct taints *taints, struct ptx_operand slots)
{
    record(taints, slots, ptx_int(0));
}

/* A value that goes to another lane or to shared memory is followed no further. */
static struct ptx_operand emit_matters(struct taints *taints, const struct ptx_stmt *instr)
{
    enum step step = step_of(instr);
    enum ptx_space space = step == STEP_STORE ? value_use_space(taints->use, instr) : PTX_GLOBAL;
    if (space != PTX_GENERIC)
        return ptx_int(space == PTX_GLOBAL && (step < STEP_SHUFFLE || step > STEP_PRODUCT));
    struct ptx_operand address = access_emit_address(taints->pass, instr->operands[0], PTX_GENERIC);
    return PTX_VALUE(taints->builder, PTX_B32, "selp.b32", ptx_int(1), ptx_int(0),
                     PTX_VALUE(taints->builder, PTX_PRED, "isspacep.global", address));
}

static void report(struct taints *taints, const struct ptx_stmt *instr, struct ptx_operand slots,
                   bool is_direct)
{
    (void)is_direct;
    record(taints, slots, emit_matters(taints, instr));
}

/* ---- Which reads may still matter ---- */

static bool synchronises(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (opcode == PTX_OP_CALL)
        return survey_callee(instr) && !survey_callee(instr)->is_defined;
    return instr->mnemonic->traits & PTX_COLLECTIVE || opcode == PTX_OP_FENCE || opcode == PTX_OP_MEMBAR ||
           opcode == PTX_OP_MBARRIER || opcode == PTX_OP_CP || race_may_be_flag(instr);
}

static void note_live(struct ptx_stmt *instr, const ptx_symbols *live, void *context)
{
    struct reads *reads = context;
    struct arena *arena = reads->race->pass->arena;
    if (!instr->line ||
        !(synchronises(instr) || ptx_opcode(instr) == PTX_OP_CALL || reads->held[instr->position]))
        return;
    reads->live[instr->position] = ARENA_NEW(arena, ptx_symbols);
    VEC_EACH (reg, *live)
        if (reads->taints->registers[(*reg)->index].is_reached)
            VEC_PUSH(arena, *reads->live[instr->position], *reg);
}

static void find_live(struct reads *reads, const struct ptx_flow *flow)
{
    struct pass *pass = reads->race->pass;
    struct ptx_liveness *liveness = ptx_find_liveness(pass->arena, flow, &pass->uses, MOST_LIVE);
    reads->live = ARENA_ARRAY(pass->arena, ptx_symbols *, flow->positions);
    for (uint32_t i = 0; liveness && i < flow->order.count; i++)
        ptx_visit_live(liveness, flow->order.items[i], note_live, reads);
}

static struct ptx_operand emit_live_slots(struct reads *reads, const struct ptx_stmt *instr)
{
    struct taints *taints = reads->taints;
    struct ptx_operand guard = taint_guard_of(instr);
    if (!reads->live[instr->position])
        return taint_new_word(taints->builder, 32, -1);
    struct ptx_operand slots =
        taint_merge(taints, load_word(taints, HELD(taints, kept)), taint_of(taints, &guard).origin);
    VEC_EACH (reg, *reads->live[instr->position])
        slots = taint_merge(taints, slots, taint_of(taints, &(struct ptx_operand){.symbol = *reg}).origin);
    return taint_merge(taints, slots, taint_of_operands(taints, instr, 0, instr->count));
}

/* So that a loop can drop any number of values. */
static void forget_dead_reads(struct reads *reads, const struct ptx_stmt *load)
{
    struct taints *taints = reads->taints;
    const struct ptx_flow *flow = taints->use->flow;
    if (!load->is_in_loop || reads->latest == ptx_block_of(flow, load))
        return;
    reads->latest = ptx_block_of(flow, load);
    struct ptx_operand live = emit_live_slots(reads, load);
    uint32_t choices = 0;
    for (uint32_t i = 0; i < flow->count; i++) {
        if (taints->choices[i] && ++choices > MOST_CHOICES)
            return;
        if (taints->choices[i])
            live = taint_merge(taints, live, taints->choices[i]->origin);
    }
    update_word(taints, HELD(taints, pending), "and.b32", live);
}

static void settle_all(struct reads *reads, const struct ptx_stmt *instr)
{
    struct taints *taints = reads->taints;
    struct ptx_builder *builder = taints->builder;
    struct detour detour =
        taint_begin_cold(taints, NULL, taint_is_set(builder, load_word(taints, HELD(taints, pending))));
    record_undecided(taints, emit_live_slots(reads, instr));
    PTX_EMIT(builder, "st.local.b64", HELD(taints, pending), ptx_int(0));
    taint_end_cold(taints, detour);
}

/* ---- Reads ---- */

static struct ptx_operand emit_element_address(struct pass *pass, const struct access *access,
                                               uint32_t element)
{
    struct ptx_operand address = access->address;
    address.offset += (int64_t)element * access->shape.element;
    return access_emit_address(pass, address, access->space);
}

static uint32_t size_of(const struct access *access, uint32_t elements)
{
    return access->instr->operands->count ? elements * access->shape.element : access->most;
}

/* Code from here to the label that it gives runs only if the read needs a record, as far as is known. */
static struct ptx_symbol *begin_if_needed(struct reads *reads, const struct tracked *tracked,
                                          const struct need *need)
{
    struct ptx_builder *builder = &reads->race->pass->builder;
    struct ptx_symbol *after = ptx_new_label(builder);
    race_skip_unless(builder, tracked->is_needed, after);
    race_skip_unless(builder, tracked->access.guard, after);
    race_skip_unless(builder, value_need_emit(reads->needs, need, tracked->access.instr), after);
    return after;
}

static const struct need *need_of(const struct reads *reads, const struct ptx_stmt *load, uint32_t element)
{
    return value_need_of(reads->needs, load, ptx_element_at(load->operands, element));
}

/* For a record that is made before the value has come to matter. */
static struct tracked while_undecided(struct reads *reads, const struct tracked *tracked, uint32_t element)
{
    struct ptx_builder *builder = &reads->race->pass->builder;
    const struct ptx_stmt *load = tracked->access.instr;
    struct tracked copy = *tracked;
    const struct need *sure = value_need_of(reads->sure_needs, load, ptx_element_at(load->operands, element));
    struct ptx_operand is_sure =
        sure ? value_need_emit(reads->sure_needs, sure, load) : (struct ptx_operand){0};
    if (sure && !is_sure.symbol)
        return copy;
    copy.is_doubtful = clamps_emit_is_clamped(reads->clamps, &tracked->access);
    if (sure && copy.is_doubtful.symbol)
        copy.is_doubtful = PTX_VALUE(builder, PTX_PRED, "and.pred", copy.is_doubtful,
                                     PTX_VALUE(builder, PTX_PRED, "not.pred", is_sure));
    return copy;
}

static void hold(struct reads *reads, const struct tracked *tracked, uint32_t element, struct ptx_operand bit)
{
    struct taints *taints = reads->taints;
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand slot =
        PTX_VALUE(builder, PTX_B32, "and.b32", load_word(taints, HELD(taints, count)), ptx_int(SLOTS - 1));
    PTX_EMIT(builder, "st.local.b32", HELD(taints, count),
             PTX_VALUE(builder, PTX_B32, "add.u32", slot, ptx_int(1)));
    PTX_EMIT(builder, "shl.b32", bit, ptx_int(1), slot);
    record_undecided(taints, bit);
    struct ptx_symbol *base = emit_slot_base(taints, slot);
    PTX_EMIT(builder, "st.local.b64", ptx_mem(base, HELD(taints, slots[0].address).offset),
             emit_element_address(taints->pass, &tracked->access, element));
    struct tracked undecided = while_undecided(reads, tracked, element);
    struct ptx_operand sites =
        PTX_VALUE(builder, PTX_B32, "mad.lo.u32", race_emit_site(reads->race, &undecided),
                  ptx_int(1 << HALF_BITS), race_emit_site(reads->race, tracked));
    PTX_EMIT(builder, "st.local.v2.b32", ptx_mem(base, HELD(taints, slots[0].size).offset),
             ptx_vector(builder, PTX_OPERANDS(ptx_int(size_of(&tracked->access, 1)), sites)));
    update_word(taints, HELD(taints, pending), "or.b32", bit);
    update_word(taints, HELD(taints, kept), "and.b32", PTX_VALUE(builder, PTX_B32, "not.b32", bit));
}

static const struct taint *hold_elements(struct taints *taints, struct ptx_stmt *load)
{
    struct reads *reads = taints->context;
    const struct tracked *tracked = reads->held[load->position];
    if (!tracked)
        return NULL;
    forget_dead_reads(reads, load);
    const struct taint *results = taint_new_results(taints, load);
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++) {
        if (!need_of(reads, load, i) || !results[i].origin.symbol)
            continue;
        struct ptx_symbol *after = begin_if_needed(reads, tracked, need_of(reads, load, i));
        hold(reads, tracked, i, results[i].origin);
        ptx_emit_label(taints->builder, after);
    }
    return results;
}

/* The compiler joins reads into a vector even if some of its elements are not wanted. */
static void record_now(struct reads *reads, const struct tracked *tracked)
{
    struct pass *pass = reads->race->pass;
    struct ptx_stmt *load = tracked->access.instr;
    ptx_build_before(&pass->builder, load);
    for (uint32_t first = 0, end; first < ptx_element_count(load->operands); first = end) {
        const struct need *need = need_of(reads, load, first);
        for (end = first + 1; end < ptx_element_count(load->operands) &&
                              value_needs_are_equal(need, need_of(reads, load, end));)
            end++;
        if (!need)
            continue;
        struct ptx_symbol *after = begin_if_needed(reads, tracked, need);
        struct tracked undecided = while_undecided(reads, tracked, first);
        race_call_for(reads->race, &undecided, emit_element_address(pass, &tracked->access, first),
                      ptx_int(size_of(&tracked->access, end - first)));
        ptx_emit_label(&pass->builder, after);
    }
}

/* ---- The rules ---- */

static bool is_source(struct taints *taints, const struct ptx_stmt *instr)
{
    const struct reads *reads = taints->context;
    return reads->held[instr->position];
}

static void keep(struct taints *taints, struct ptx_operand slots)
{
    if (slots.symbol)
        update_word(taints, HELD(taints, kept), "or.b32", slots);
}

/* A generic store has been followed if it goes to local memory. */
static void follow_store(struct taints *taints, struct ptx_stmt *store)
{
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand slots = taint_of_operands(taints, store, 1, 2);
    if (slots.symbol && taint_may_be_private(taints, store))
        slots = taint_select(builder, 32,
                             PTX_VALUE(builder, PTX_PRED, "isspacep.local",
                                       access_emit_address(taints->pass, store->operands[0], PTX_GENERIC)),
                             ptx_int(0), slots);
    taint_check(taints, store, slots);
}

static bool follow(struct taints *taints, struct ptx_stmt *instr)
{
    struct reads *reads = taints->context;
    enum step step = step_of(instr);
    if (taints->places[instr->position])
        ptx_build_before(taints->builder, taints->places[instr->position]);
    if (synchronises(instr))
        settle_all(reads, instr);
    ptx_build_before(taints->builder, instr);
    if (ptx_opcode(instr) == PTX_OP_CALL && !synchronises(instr))
        keep(taints, emit_live_slots(reads, instr));
    if (step == STEP_STORE &&
        (instr->mnemonic->spaces[0] == PTX_PARAM || taint_may_be_private(taints, instr)))
        keep(taints, taint_of_operands(taints, instr, 1, 2));
    if ((step != STEP_LOAD && step != STEP_STORE))
        return false;
    taint_follow_access(taints, instr, &(struct taint_access){hold_elements, follow_store});
    return true;
}

static void follow_held_reads(struct reads *reads, struct value_use *use)
{
    static const struct taint_rules rules = {.kind = TAINT_UNRECORDED,
                                             .is_set = true,
                                             .crosses_memory = true,
                                             .crosses_results = true,
                                             .own_bytes = sizeof(struct held_reads),
                                             .is_source = is_source,
                                             .follow = follow,
                                             .report = report,
                                             .lose = record_undecided};
    struct taints *taints = reads->taints = taints_find(use, &rules, reads);
    find_live(reads, use->flow);
    taints_follow(taints);
    ptx_build_before(taints->builder, use->pass->entry);
    for (size_t i = 0; use->pass->original->is_kernel && i < 2; i++)
        PTX_EMIT(taints->builder, "st.local.b64", i ? HELD(taints, count) : HELD(taints, pending),
                 ptx_int(0));
}

bool race_is_plain_read(const struct tracked *tracked)
{
    const struct ptx_stmt *instr = tracked->access.instr;
    return step_of(instr) == STEP_LOAD && !step_moves_matrix(instr) && !race_may_be_flag(instr);
}

/* A finding needs the calls that led to a read in one of the toolkit's functions. */
static bool should_hold(struct reads *reads, struct value_use *use, const struct tracked *tracked)
{
    const struct ptx_stmt *load = tracked->access.instr;
    if (tracked->is_safe || !race_is_plain_read(tracked) || tracked->traits & RACE_HAS_CALLER ||
        !race_has_site(reads->race, tracked))
        return false;
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++)
        if (need_of(reads, load, i) && !value_need_is_exact(reads->needs, need_of(reads, load, i), load))
            return !(value_use_fate(use, load) & FATE_LEAVES);
    return false;
}

/* What it reads goes straight to shared memory. */
static bool is_source_of_copy(const struct tracked *tracked)
{
    return !tracked->is_safe && ptx_opcode(tracked->access.instr) == PTX_OP_CP &&
           !(tracked->access.shape.flags & ACCESS_WRITES);
}

void race_add_plain_reads(struct race_pass *race, tracked_list *all)
{
    struct pass *pass = race->pass;
    bool can_hold = taints_can_follow(pass), holds = can_hold && pass->kernel->calls_functions,
         has_any = holds;
    VEC_EACH (tracked, *all)
        has_any |= (!tracked->is_safe && race_is_plain_read(tracked)) || is_source_of_copy(tracked);
    if (!has_any)
        return;
    struct value_use *use = value_use_find(pass);
    const struct ptx_dataflow *data = ptx_find_values(pass->arena, use->flow);
    struct reads reads = {.race = race,
                          .needs = value_needs_find(use, data),
                          .sure_needs = value_needs_find_sure(use, data),
                          .clamps = clamps_new(pass, data),
                          .held = ARENA_ARRAY(pass->arena, const struct tracked *, use->flow->positions)};
    VEC_EACH (tracked, *all) {
        if (!can_hold || !should_hold(&reads, use, tracked))
            continue;
        reads.held[tracked->access.instr->position] = tracked;
        holds = true;
    }
    if (holds)
        follow_held_reads(&reads, use);
    VEC_EACH (tracked, *all)
        if (!tracked->is_safe && race_is_plain_read(tracked) && !reads.held[tracked->access.instr->position])
            record_now(&reads, tracked);
    VEC_EACH (tracked, *all) {
        if (!is_source_of_copy(tracked))
            continue;
        ptx_build_before(&pass->builder, tracked->access.instr);
        tracked->is_doubtful = clamps_emit_is_clamped(reads.clamps, &tracked->access);
    }
}
