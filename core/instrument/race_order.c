/* Tells the race check's helpers of each instruction that orders threads. */
#include "core/instrument/race_pass.h"
#include "core/instrument/sync_points.h"

enum { PARITY_VERSION = 71 };

#define ALWAYS ((struct ptx_operand){0})

static bool is_barrier(const struct ptx_stmt *instr)
{
    return (ptx_opcode(instr) == PTX_OP_BAR || ptx_opcode(instr) == PTX_OP_BARRIER) && instr->count &&
           !ptx_has(instr, "warp");
}

static bool is_warp_barrier(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_BAR && instr->count && ptx_has(instr, "warp");
}

static bool is_cluster_barrier(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_BARRIER && ptx_has(instr, "cluster");
}

static bool is_fence(const struct ptx_stmt *instr)
{
    return (ptx_opcode(instr) == PTX_OP_FENCE || ptx_opcode(instr) == PTX_OP_MEMBAR) &&
           !ptx_has(instr, "proxy");
}

/* Its allocator, for one, hands memory from thread to thread. */
static bool calls_system(const struct ptx_stmt *instr)
{
    const struct ptx_function *callee = survey_callee(instr);
    return callee && !callee->is_defined && !same_text(callee->symbol->name, "vprintf") &&
           !same_text(callee->symbol->name, "__assertfail");
}

/* bar.sync id{, count} and bar.red result, id{, count}, predicate */
static const struct ptx_operand *barrier_id(const struct ptx_stmt *barrier)
{
    return &barrier->operands[ptx_has(barrier, "red") && barrier->count > 1];
}

static bool has_count(const struct ptx_stmt *barrier)
{
    return barrier->count > (ptx_has(barrier, "red") ? 3 : 1);
}

static uint32_t possible_ids(const struct ptx_stmt *barrier)
{
    const struct ptx_operand *id = barrier_id(barrier);
    return id->kind == PTX_OPERAND_INTEGER ? 1U << id->bits % 32 : UINT32_MAX;
}

static bool is_whole_warp(const struct ptx_operand *mask)
{
    return mask->kind == PTX_OPERAND_INTEGER && (uint32_t)mask->bits == UINT32_MAX;
}

static unsigned ordering_of(const struct ptx_stmt *instr)
{
    bool is_one_way = ptx_has(instr, "acquire") || ptx_has(instr, "release");
    bool is_both = ptx_has(instr, "acq_rel") || (is_fence(instr) && !is_one_way);
    return (is_both || ptx_has(instr, "release") ? RACE_RELEASES : 0) |
           (is_both || ptx_has(instr, "acquire") ? RACE_ACQUIRES : 0) |
           (ptx_has(instr, "cta") ? 0 : RACE_FAR);
}

void race_survey_order(struct race_rewrite *kernel, const struct ptx_stmt *instr, bool is_in_callee)
{
    if (is_barrier(instr)) {
        kernel->has_inner_barriers |= is_in_callee;
        kernel->features |= has_count(instr) ? RACE_SIGNALS : RACE_BARRIERS;
        kernel->counted_barriers |= has_count(instr) ? possible_ids(instr) : 0;
        kernel->has_unknown_barrier |= possible_ids(instr) == UINT32_MAX;
        kernel->has_arrivals |= ptx_has(instr, "arrive");
    }
    if (is_warp_barrier(instr))
        kernel->features |= RACE_WARP_SYNCS | (is_whole_warp(instr->operands) ? 0 : RACE_PART_WARPS);
    if (is_cluster_barrier(instr) || ptx_opcode(instr) == PTX_OP_MAPA)
        kernel->features |= RACE_CLUSTERS | RACE_SIGNALS;
    if (ordering_of(instr) & ~RACE_FAR || ptx_opcode(instr) == PTX_OP_MBARRIER ||
        ptx_has(instr, "mbarrier") || ptx_has(instr, "mbarrier::complete_tx::bytes") || calls_system(instr))
        kernel->features |= RACE_SIGNALS;
    const struct ptx_symbol *source = instr->count == 2 ? instr->operands[1].symbol : NULL;
    if (source && source->kind == PTX_SYM_SPECIAL && starts_with(source->name, "%envreg"))
        kernel->features |= RACE_GRID_SYNC;
}

/* ---- Barriers ---- */

/* The instruction may overwrite it. */
static struct ptx_operand keep_word(struct race_pass *race, struct ptx_operand word)
{
    return word.symbol ? PTX_VALUE(&race->pass->builder, PTX_B32, "mov.b32", word) : word;
}

/* Where every thread that arrives also waits, they all wait a second time. Otherwise a fast thread could
 * bring its clock to the next meeting before a slow one had read those of this one. */
static void add_named_barrier(struct race_pass *race, struct ptx_stmt *barrier)
{
    struct ptx_builder *builder = &race->pass->builder;
    struct ptx_operand guard = race_guard_of(barrier), operands[2] = {keep_word(race, *barrier_id(barrier))};
    if (has_count(barrier))
        operands[1] = keep_word(race, barrier_id(barrier)[1]);
    RACE_CALL(race, HELPER_RACE_ARRIVE, guard, ptx_int(MEETING_BARRIER), operands[0], ptx_int(0));
    if (ptx_has(barrier, "arrive"))
        return;
    ptx_build_after(builder, barrier);
    RACE_CALL(race, HELPER_RACE_DEPART, guard, ptx_int(MEETING_BARRIER), operands[0], ptx_int(0));
    if (!race->kernel->has_arrivals)
        ptx_guard(ptx_emit(builder, ptx_opcode(barrier) == PTX_OP_BAR ? "bar.sync" : "barrier.sync", operands,
                           1 + has_count(barrier)),
                  guard.symbol, guard.negated);
}

static void add_barrier(struct race_pass *race, struct ptx_stmt *barrier)
{
    /* Epochs work only if every thread of the block counts the same barriers. */
    uint32_t counted = race->kernel->counted_barriers;
    if (counted & possible_ids(barrier) || (counted && race->kernel->has_unknown_barrier)) {
        add_named_barrier(race, barrier);
        return;
    }
    if (race->kernel->features & RACE_SIGNALS)
        race_call(race, HELPER_RACE_ENTER_BARRIER, race_guard_of(barrier), NULL, 0);
    ptx_build_after(&race->pass->builder, barrier);
    race_call(race, HELPER_RACE_LEAVE_BARRIER, race_guard_of(barrier), NULL, 0);
}

static void add_cluster_barrier(struct race_pass *race, struct ptx_stmt *barrier)
{
    enum { SPREAD = 4099 };
    struct ptx_builder *builder = &race->pass->builder;
    bool arrives = ptx_has(barrier, "arrive");
    if (!arrives)
        ptx_build_after(builder, barrier);
    struct ptx_operand cluster = pass_read_special(race->pass, "%clusterid.z");
    for (int i = 0; i < 2; i++)
        cluster = PTX_VALUE(builder, PTX_B32, "mad.lo.u32", cluster, ptx_int(SPREAD),
                            pass_read_special(race->pass, i ? "%clusterid.x" : "%clusterid.y"));
    RACE_CALL(race, arrives ? HELPER_RACE_ARRIVE : HELPER_RACE_DEPART, race_guard_of(barrier),
              ptx_int(MEETING_CLUSTER), cluster, ptx_int(0));
}

/* ---- mbarrier ---- */

struct mbarrier {
    struct ptx_operand meeting, name;
    struct ptx_operand address; /* generic; no symbol if its phase cannot be asked for */
};

/* It is the instruction's last address. A copy's is in the space of its destination. */
static struct mbarrier emit_mbarrier(struct race_pass *race, const struct ptx_stmt *instr)
{
    struct pass *pass = race->pass;
    const struct ptx_operand *operand = instr->operands + instr->count - 1;
    while (operand->kind != PTX_OPERAND_ADDRESS)
        operand--;
    struct ptx_operand address = access_emit_address(pass, *operand, instr->mnemonic->spaces[0]);
    bool may_be_remote = race->kernel->features & RACE_CLUSTERS;
    return (struct mbarrier){
        ptx_int(may_be_remote ? MEETING_CLUSTER_MBARRIER : MEETING_MBARRIER),
        PTX_VALUE(&pass->builder, PTX_B32, "cvt.u32.u64", address),
        may_be_remote || pass->kernel->rewrite->request->module->version < PARITY_VERSION ? ALWAYS : address};
}

/* The parity of the phase that is under way, or of the one before. */
static struct ptx_operand emit_phase(struct race_pass *race, struct mbarrier mbarrier,
                                     struct ptx_operand guard, bool is_previous)
{
    struct ptx_builder *builder = &race->pass->builder;
    if (!mbarrier.address.symbol)
        return ptx_int(0);
    struct ptx_operand is_odd = PTX_VALUE(builder, PTX_PRED, "setp.ne.u32", mbarrier.name, mbarrier.name);
    ptx_guard(PTX_EMIT(builder, "mbarrier.test_wait.parity.b64", is_odd, ptx_mem(mbarrier.address.symbol, 0),
                       ptx_int(0)),
              guard.symbol, guard.negated);
    return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(!is_previous), ptx_int(is_previous), is_odd);
}

static void add_arrival(struct race_pass *race, const struct ptx_stmt *instr)
{
    struct mbarrier mbarrier = emit_mbarrier(race, instr);
    RACE_CALL(race, HELPER_RACE_ARRIVE, race_guard_of(instr), mbarrier.meeting, mbarrier.name,
              emit_phase(race, mbarrier, race_guard_of(instr), false));
}

static void add_wait(struct race_pass *race, struct ptx_stmt *wait)
{
    struct mbarrier mbarrier = emit_mbarrier(race, wait);
    struct ptx_operand is_over = *ptx_element_at(wait->operands, 0);
    ptx_build_after(&race->pass->builder, wait);
    if (wait->guard)
        is_over = pass_emit_both(race->pass, race_guard_of(wait), is_over);
    bool names_phase = mbarrier.address.symbol && ptx_has(wait, "parity") && wait->count > 2;
    RACE_CALL(race, HELPER_RACE_DEPART, is_over, mbarrier.meeting, mbarrier.name,
              names_phase ? wait->operands[2] : emit_phase(race, mbarrier, is_over, true));
}

static bool arrives_at_mbarrier(const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_MBARRIER)
        return ptx_has(instr, "arrive") || ptx_has(instr, "arrive_drop") || ptx_has(instr, "complete_tx");
    return ptx_has(instr, "mbarrier::complete_tx::bytes") || ptx_has(instr, "mbarrier::arrive::one") ||
           (ptx_opcode(instr) == PTX_OP_CP && ptx_has(instr, "mbarrier"));
}

/* ---- The rest ---- */

static void add_copy_wait(struct race_pass *race, const struct ptx_stmt *instr)
{
    struct ptx_operand guard = race_guard_of(instr);
    if (ptx_has(instr, "commit_group"))
        RACE_CALL(race, HELPER_RACE_WAIT_FOR_COPIES, guard, ptx_int(1), ptx_int(UINT32_MAX));
    else if (ptx_has(instr, "wait_group") && instr->count)
        RACE_CALL(race, HELPER_RACE_WAIT_FOR_COPIES, guard, ptx_int(0), ptx_int(instr->operands->offset + 1));
    else if (ptx_has(instr, "wait_all") || ptx_has(instr, "mbarrier"))
        RACE_CALL(race, HELPER_RACE_WAIT_FOR_COPIES, guard, ptx_int(ptx_has(instr, "wait_all")), ptx_int(0));
}

/* The lanes of a warp meet at these, though they promise no order for memory. */
static bool is_shuffle(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return opcode == PTX_OP_SHFL || opcode == PTX_OP_VOTE || opcode == PTX_OP_MATCH ||
           opcode == PTX_OP_REDUX || opcode == PTX_OP_ELECT || opcode == PTX_OP_LDMATRIX ||
           opcode == PTX_OP_STMATRIX;
}

static void add_shuffle(struct race_pass *race, struct ptx_stmt *shuffle)
{
    struct ptx_builder *builder = &race->pass->builder;
    struct sync_point point = sync_point_of(shuffle);
    bool passes_signals = race->kernel->features & RACE_SIGNALS && point.kind == SYNC_POINT_MASKED;
    struct ptx_operand mask = passes_signals ? keep_word(race, point.mask) : point.mask;
    ptx_build_after(builder, shuffle);
    if (passes_signals)
        RACE_CALL(race, HELPER_RACE_AFTER_SHUFFLE, race_guard_of(shuffle), mask);
    struct ptx_operand count = ptx_mem(race->state.symbol, offsetof(struct race_thread, shuffles));
    PTX_EMIT(builder, "st.local.b32", count,
             PTX_VALUE(builder, PTX_B32, "add.u32", PTX_VALUE(builder, PTX_B32, "ld.local.b32", count),
                       ptx_int(RACE_SHUFFLE)));
}

static void add_system_call(struct race_pass *race, struct ptx_stmt *call)
{
    struct ptx_stmt *first = call, *last = call;
    for (struct ptx_stmt *stmt = call->previous; stmt && stmt->kind != PTX_STMT_LABEL && !ptx_callee_of(stmt);
         stmt = stmt->previous)
        first = stmt->line && pass_is_in_call(race->pass, stmt, false) ? stmt : first;
    for (struct ptx_stmt *stmt = call->next; stmt && stmt->kind != PTX_STMT_LABEL; stmt = stmt->next) {
        if (ptx_opcode(stmt) == PTX_OP_LD && stmt->mnemonic->spaces[0] == PTX_PARAM)
            last = stmt;
        else if (stmt->line && stmt->kind != PTX_STMT_DEBUG)
            break;
    }
    ptx_build_before(&race->pass->builder, first);
    RACE_CALL(race, HELPER_RACE_ARRIVE, race_guard_of(call), ptx_int(MEETING_SYSTEM), ptx_int(0), ptx_int(0));
    ptx_build_after(&race->pass->builder, last);
    RACE_CALL(race, HELPER_RACE_DEPART, race_guard_of(call), ptx_int(MEETING_SYSTEM), ptx_int(0), ptx_int(0));
}

void race_add_order(struct race_pass *race, struct ptx_stmt *instr)
{
    struct ptx_builder *builder = &race->pass->builder;
    ptx_build_before(builder, instr);
    if (ptx_opcode(instr) == PTX_OP_CP && !ptx_has(instr, "bulk") && race->kernel->features & RACE_COPIES)
        add_copy_wait(race, instr);
    if (is_barrier(instr)) {
        add_barrier(race, instr);
    } else if (is_warp_barrier(instr)) {
        ptx_build_after(builder, instr);
        RACE_CALL(race, HELPER_RACE_LEAVE_WARP_BARRIER, race_guard_of(instr), instr->operands[0]);
    } else if (is_cluster_barrier(instr)) {
        add_cluster_barrier(race, instr);
    } else if (is_fence(instr)) {
        RACE_CALL(race, HELPER_RACE_FENCE, race_guard_of(instr), ptx_int(ordering_of(instr)));
    } else if (ptx_address_of(instr) && arrives_at_mbarrier(instr)) {
        add_arrival(race, instr);
    } else if (ptx_address_of(instr) && (ptx_has(instr, "test_wait") || ptx_has(instr, "try_wait"))) {
        add_wait(race, instr);
    } else if (is_shuffle(instr)) {
        add_shuffle(race, instr);
    } else if (calls_system(instr)) {
        add_system_call(race, instr);
    }
}

bool race_has_used_result(const struct pass *pass, const struct ptx_stmt *instr)
{
    const struct ptx_operand *result = ptx_result_of(instr);
    return result && (result->count || ptx_uses_of(&pass->uses, result->symbol)->reads.count);
}

/* A swap may take a lock. Gives whether it stores something other than 0, or no symbol for another access. */
static struct ptx_operand emit_may_lock(struct pass *pass, const struct ptx_stmt *instr)
{
    bool compares = ptx_has(instr, "cas");
    uint32_t size = ptx_access_size(instr);
    if (ptx_opcode(instr) != PTX_OP_ATOM || !(compares || ptx_has(instr, "exch")) ||
        instr->count < 3U + compares || !ptx_register_of(instr->operands) || (size != 4 && size != 8))
        return ALWAYS;
    struct ptx_builder *builder = &pass->builder;
    enum ptx_type type = size == 4 ? PTX_B32 : PTX_B64;
    struct ptx_operand sets = PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.ne", type),
                                        instr->operands[2 + compares], ptx_int(0));
    return compares ? PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.eq.and", type),
                                instr->operands[2], ptx_int(0), sets)
                    : sets;
}

static struct ptx_operand emit_order_of_swap(struct pass *pass, const struct ptx_stmt *swap,
                                             struct ptx_operand may_lock, uint32_t order)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand locks = PTX_VALUE(
        builder, PTX_PRED, ptx_typed(builder, "setp.eq.and", ptx_access_size(swap) == 4 ? PTX_B32 : PTX_B64),
        swap->operands[0], ptx_int(0), may_lock);
    return PTX_VALUE(builder, PTX_B32, "selp.b32", ptx_int(order | RACE_LOCKS), ptx_int(order), locks);
}

void race_add_flag(struct race_pass *race, struct ptx_stmt *instr, unsigned traits)
{
    struct pass *pass = race->pass;
    bool has_signals = race->kernel->features & RACE_SIGNALS;
    bool writes = has_signals && ptx_opcode(instr) != PTX_OP_LD;
    unsigned roles = race_roles_of(race, instr);
    bool decides = roles & (ROLE_DECIDES | ROLE_ENDS_LOOP | ROLE_COMPARED);
    bool reads = (has_signals || decides) &&
                 (race_has_used_result(pass, instr) || ordering_of(instr) & RACE_ACQUIRES) &&
                 (traits & RACE_STRONG || (has_signals && traits & RACE_STEERS));
    if (!writes && !reads)
        return;
    race->reads_flags |= reads;
    uint32_t order = ordering_of(instr) | (decides ? RACE_DECIDES : 0) |
                     (roles & ROLE_ENDS_LOOP ? RACE_POLLS : 0) | ptx_access_size(instr) << RACE_ORDER_BITS;
    ptx_build_before(&pass->builder, instr);
    struct ptx_operand address =
        access_emit_address(pass, *ptx_address_of(instr), instr->mnemonic->spaces[0]);
    struct ptx_operand may_lock = has_signals && reads && decides ? emit_may_lock(pass, instr) : ALWAYS;
    if (writes)
        RACE_CALL(race, HELPER_RACE_WRITE_FLAG, race_guard_of(instr), address, ptx_int(order));
    ptx_build_after(&pass->builder, instr);
    if (reads)
        RACE_CALL(race, HELPER_RACE_READ_FLAG, race_guard_of(instr), address,
                  may_lock.symbol ? emit_order_of_swap(pass, instr, may_lock, order) : ptx_int(order));
}
