/* Puts a check before each point at which threads wait for each other. core/device/sync_*.cuh do the work.
 *
 * If all the lanes that a point names are there together, it is bound to complete. If not, nothing follows,
 * since a warp may be split anywhere; a helper then finds out whether the others can still come. */
#include "core/instrument/sync.h"

enum { ACTIVEMASK_VERSION = 62, MATCH_TARGET = 70, MAX_INLINE_DEPTH = 64 };

uint32_t sync_mix(uint32_t hash, uint32_t value)
{
    hash = (hash ^ value) * CACHE_HASH;
    return hash ^ hash >> 15;
}

static uint32_t mix_text(uint32_t hash, const char *text)
{
    while (*text)
        hash = sync_mix(hash, (uint8_t)*text++);
    return hash;
}

/* Copies that the compiler has made of one call in the source are one place. */
static uint32_t hash_of_place(const struct pass *pass, const struct ptx_stmt *instr)
{
    const struct ptx_loc *loc = instr->loc;
    if (!loc || !loc->line)
        return sync_mix(sync_mix(1, instr->line), instr->column);
    uint32_t hash = mix_text(0, pass->original->symbol->name);
    for (int depth = 0; loc && depth < MAX_INLINE_DEPTH; loc = loc->inlined_at, depth++)
        hash = sync_mix(sync_mix(sync_mix(hash, loc->file), loc->line), loc->column);
    return hash;
}

static struct ptx_operand kind_of(struct pass *pass, const struct ptx_stmt *instr, struct sync_point point)
{
    uint32_t flags = point.kind == SYNC_POINT_BARRIER ? KIND_IS_BARRIER : 0;
    if (point.is_aligned)
        return ptx_int(hash_of_place(pass, instr) << KIND_FLAG_BITS | flags | KIND_IS_PLACE);
    if (point.kind == SYNC_POINT_BARRIER)
        return PTX_VALUE(&pass->builder, PTX_B32, "mad.lo.u32", point.number, ptx_int(1 << KIND_FLAG_BITS),
                         ptx_int(flags));
    return ptx_int(mix_text(0, instr->mnemonic->text) << KIND_FLAG_BITS);
}

/* Gives a predicate that is false only in a group of lanes that is here whole, and agrees on its mask. */
static struct ptx_operand emit_is_apart(struct pass *pass, struct ptx_operand mask)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand group = ptx_sym(ptx_new_register(builder, PTX_B32));
    if (mask.kind == PTX_OPERAND_INTEGER) {
        PTX_EMIT(builder, "activemask.b32", group);
    } else if (pass->kernel->rewrite->request->module->target >= MATCH_TARGET) {
        PTX_EMIT(builder, "activemask.b32", group);
        group = PTX_VALUE(builder, PTX_B32, "match.any.sync.b32", mask, group);
    } else {
        PTX_EMIT(builder, "not.b32", group, mask);
    }
    return PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", group, mask);
}

static void check_warp(struct pass *pass, struct ptx_stmt *instr, struct sync_point point,
                       struct ptx_operand site)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand mask = pass_constant_in(pass, point.mask);
    struct detour detour = pass_begin_detour(pass, emit_is_apart(pass, mask));
    ptx_emit_call(builder, pass_helper(pass, HELPER_SYNC_WARP),
                  PTX_OPERANDS(pass_prepare_frame(pass), site, mask, kind_of(pass, instr, point)));
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
    ptx_build_before(builder, instr);
}

/* Warps may meet at a named barrier from different instructions; that is how they are specialised. */
static void check_block(struct pass *pass, const struct ptx_stmt *instr, struct sync_point point,
                        struct ptx_operand site)
{
    const struct sync_needs *needs = pass->kernel->sync;
    bool is_syncthreads =
        point.is_aligned && sync_is_literal(point.number, 0) && sync_is_literal(point.threads, 0);
    uint32_t form = hash_of_place(pass, instr) << FORM_FLAG_BITS | (point.waits ? FORM_WAITS : 0) |
                    (is_syncthreads ? FORM_IS_SYNCTHREADS : 0) | (needs->has_counts ? FORM_MAY_DEADLOCK : 0);
    ptx_emit_call(&pass->builder, pass_helper(pass, HELPER_SYNC_BARRIER),
                  PTX_OPERANDS(pass_prepare_frame(pass), site, ptx_int(form), point.number, point.threads,
                               ptx_int(needs->whole_barriers)));
}

struct ptx_symbol *sync_begin_before(struct ptx_builder *builder, struct ptx_stmt *instr)
{
    ptx_build_before(builder, instr);
    struct ptx_symbol *past = instr->guard ? ptx_new_label(builder) : NULL;
    if (past)
        ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(past)), instr->guard, !instr->guard_negated);
    return past;
}

void sync_end_before(struct ptx_builder *builder, struct ptx_symbol *past)
{
    if (past)
        ptx_emit_label(builder, past);
}

static bool has_barrier_in_loop(const struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (instr->is_in_loop && sync_point_of(instr).kind == SYNC_POINT_BARRIER)
            return true;
    return false;
}

/* The compiler copies barriers as it unrolls a loop, and only line information tells that they were one.
 * Without it, a barrier's site has a hash of its text, which any copies share. */
static struct ptx_operand add_point_site(struct pass *pass, const struct ptx_stmt *instr, bool may_be_copy)
{
    struct ptx_operand number = sync_add_site(pass, instr);
    struct site *site = &pass->kernel->plan->sites.items[number.bits];
    if (may_be_copy && !site->location)
        site->access.race_traits = (uint16_t)(mix_text(0, site->instruction) | 1);
    return number;
}

static void check_point(struct pass *pass, struct ptx_stmt *instr, struct sync_point point, bool has_loop)
{
    const struct sync_needs *needs = pass->kernel->sync;
    bool checks_block = needs->checks_blocks && point.kind == SYNC_POINT_BARRIER;
    if (!needs->checks_warps && !checks_block)
        return;
    struct ptx_operand site = add_point_site(pass, instr, has_loop && point.kind == SYNC_POINT_BARRIER);
    struct ptx_symbol *past = sync_begin_before(&pass->builder, instr);
    if (needs->checks_warps)
        check_warp(pass, instr, point, site);
    if (checks_block)
        check_block(pass, instr, point, site);
    sync_end_before(&pass->builder, past);
}

static void count_exit(struct pass *pass, struct ptx_stmt *instr)
{
    struct ptx_symbol *past = sync_begin_before(&pass->builder, instr);
    ptx_emit_call(&pass->builder, pass_helper(pass, HELPER_SYNC_EXIT),
                  PTX_OPERANDS(pass_prepare_frame(pass)));
    sync_end_before(&pass->builder, past);
}

bool sync_ends_thread(const struct pass *pass, const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_EXIT || (ptx_opcode(instr) == PTX_OP_RET && pass->original->is_kernel);
}

static void check_points(struct pass *pass)
{
    /* Lanes that have met for one aligned instruction all go on to the next in straight-line code. */
    const struct ptx_stmt *met = NULL;
    bool has_loop = has_barrier_in_loop(pass);
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        struct sync_point point = sync_point_of(instr);
        if (pass->kernel->sync->has_counts && sync_ends_thread(pass, instr))
            count_exit(pass, instr);
        if (point.kind == SYNC_POINT_NONE ||
            (point.kind == SYNC_POINT_ALIGNED && met && met->block == instr->block))
            continue;
        check_point(pass, instr, point, has_loop);
        if (point.is_aligned && !instr->guard)
            met = instr;
    }
}

/* Every thread of the block comes here, so it is the one place where a barrier can safely be added. */
static void start_block(struct pass *kernel)
{
    struct ptx_builder *builder = &kernel->builder;
    ptx_build_before(builder, kernel->entry);
    ptx_emit_call(builder, pass_helper(kernel, HELPER_SYNC_START), PTX_OPERANDS(pass_prepare_frame(kernel)));
    PTX_EMIT(builder, "bar.sync", ptx_int(0));
}

bool sync_add_checks(struct pass *pass)
{
    struct kernel_rewrite *kernel = pass->kernel;
    if (!kernel->sync) {
        struct sync_needs needs = sync_find_needs(pass);
        kernel->sync = arena_copy(pass->arena, &needs, sizeof needs);
    }
    bool needs_record = kernel->sync->checks_blocks || kernel->sync->checks_joins;
    bool needs_table = kernel->sync->checks_warps || needs_record;
    if (kernel->rewrite->request->module->version < ACTIVEMASK_VERSION) {
        if (needs_table)
            kernel_note_gap(kernel, "barriers and collectives in PTX before 6.2");
        return false;
    }
    kernel->plan->checks_sync = needs_table;
    if (kernel->sync->checks_joins) {
        sync_follow_joins(pass);
        pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    }
    check_points(pass);
    /* What this adds to a shuffle would hang where the shuffle does, so it comes after the check. */
    sync_follow_shuffles(pass);
    if (needs_record && pass->original->is_kernel)
        start_block(pass);
    return true;
}
