#include "core/instrument/probes.h"

#include "core/breaks/places.h"

struct ptx_operand probe_member(struct probing *probing, size_t offset)
{
    if (!probing->visit) {
        struct ptx_builder *builder = &probing->pass->builder;
        probing->visit = ptx_new_bytes(builder, PTX_LOCAL, sizeof(struct probe_visit));
        struct ptx_builder declaring = *builder;
        ptx_build_before(&declaring, builder->function->body.first);
        ptx_emit_declaration(&declaring, probing->visit);
    }
    return ptx_mem(probing->visit, (int64_t)offset);
}

struct ptx_operand probe_value_slot(struct probing *probing, uint32_t place)
{
    return probe_member(probing, offsetof(struct probe_visit, values) + place * sizeof(uint64_t));
}

void probe_emit_visit(struct probing *probing, const struct ptx_stmt *instr, struct site site, uint32_t point,
                      uint64_t types)
{
    struct pass *pass = probing->pass;
    struct ptx_builder *builder = &pass->builder;
    site.kind = SITE_PROBE;
    site.argument = -1;
    PTX_EMIT(builder, "st.local.b32", PROBE_VISIT(probing, site), ptx_int(pass_add_site(pass, instr, site)));
    PTX_EMIT(builder, "st.local.b32", PROBE_VISIT(probing, point), ptx_int(point));
    PTX_EMIT(builder, "st.local.b64", PROBE_VISIT(probing, types), ptx_int((int64_t)types));
    struct ptx_operand frame = pass_prepare_frame(pass);
    struct ptx_operand visit = PTX_VALUE(builder, PTX_B64, "cvta.local.u64", ptx_sym(probing->visit));
    ptx_emit_call(builder, pass_helper(pass, HELPER_PROBE), PTX_OPERANDS(frame, visit));
}

/* ---- Breakpoints ---- */

static bool takes_carry(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    return opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC;
}

static bool takes_result(const struct ptx_stmt *stmt)
{
    const struct ptx_operand *address = ptx_opcode(stmt) == PTX_OP_LD ? ptx_address_of(stmt) : NULL;
    const struct ptx_symbol *from = address ? address->symbol : NULL;
    return from && from->kind == PTX_SYM_VARIABLE && from->variable->space == PTX_PARAM &&
           from->variable->declaration;
}

/* The nearest statement before which a call may go. A call would lose the carry, and nothing may come between
 * another call and its arguments or results. */
static struct ptx_stmt *safe_place(const struct pass *pass, struct ptx_stmt *wanted)
{
    struct ptx_stmt *call = NULL, *carry = NULL;
    for (struct ptx_stmt *stmt = pass->entry; stmt != wanted; stmt = stmt->next) {
        call = !pass_is_in_call(pass, stmt, call) ? NULL : call ? call : stmt;
        if (stmt->kind == PTX_STMT_INSTR && !takes_carry(stmt) && ptx_has(stmt, "cc"))
            carry = stmt;
    }
    if (call)
        return call;
    for (const struct ptx_stmt *stmt = wanted; carry && stmt && stmt->kind == PTX_STMT_INSTR;
         stmt = stmt->next) {
        if (takes_carry(stmt))
            return carry;
        if (ptx_has(stmt, "cc"))
            break;
    }
    while (takes_result(wanted))
        wanted = wanted->next;
    return wanted;
}

static void emit_value(struct probing *probing, struct ptx_symbol *symbol, uint32_t place)
{
    struct ptx_builder *builder = &probing->pass->builder;
    unsigned bits = ptx_type_info(symbol->type)->bits;
    struct ptx_operand value = ptx_sym(symbol);
    if (symbol->type == PTX_PRED)
        value = PTX_VALUE(builder, PTX_B64, "selp.b64", ptx_int(1), ptx_int(0), value);
    else if (bits < 64)
        PTX_EMIT(builder, "st.local.b64", probe_value_slot(probing, place), ptx_int(0));
    PTX_EMIT(builder, arena_format(builder->arena, "st.local.b%u", bits == 1 ? 64 : bits),
             probe_value_slot(probing, place), value);
}

struct stopping {
    const struct stop *stop;
    struct ptx_stmt *instr, *place;
    struct probed_values values;
};

static void emit_stop(struct probing *probing, const struct stopping *stopping)
{
    struct pass *pass = probing->pass;
    struct arena *lasting = &pass->kernel->rewrite->plan->arena;
    struct site site = {0};
    uint64_t types = 0;
    if (stopping->values.missing) {
        VEC_PUSH(lasting, pass->kernel->plan->lapses,
                 (struct probe_lapse){stopping->stop->point, pass_keep_text(pass, stopping->values.missing)});
        return;
    }
    ptx_build_before(&pass->builder, stopping->place);
    for (uint32_t i = 0; i < stopping->values.count; i++) {
        const struct probed_value *value = &stopping->values.items[i];
        VEC_PUSH(lasting, site.values, value->shown);
        types |= i < MAX_CONDITION_NAMES ? (uint64_t)value->shown.type << 8 * i : 0;
        emit_value(probing, value->symbol, i);
    }
    probe_emit_visit(probing, stopping->instr, site, stopping->stop->point, types);
    /* The call ends a block for ptxas, and this tells fusion_restore() so. */
    ptx_emit_label(&pass->builder, ptx_new_label(&pass->builder));
}

/* All are found before any is added, so that none looks at another's code. */
void probes_add_stops(struct probing *probing)
{
    struct pass *pass = probing->pass;
    const struct instrument_request *request = pass->kernel->rewrite->request;
    VEC(struct stopping) all = {0};
    for (const struct stop *stop = request->probes->stops;
         stop < request->probes->stops + request->probes->count; stop++) {
        anchors found = stop_find_anchors(pass->arena, stop, (struct code){request->module, request->part},
                                          pass->builder.function);
        VEC_EACH (anchor, found) {
            struct ptx_stmt *place = safe_place(pass, anchor->is_after ? anchor->instr->next : anchor->instr);
            VEC_PUSH(pass->arena, all,
                     (struct stopping){stop, anchor->instr, place,
                                       probe_find_values(probing, stop, anchor->instr, place)});
        }
    }
    VEC_EACH (stopping, all)
        emit_stop(probing, stopping);
}

bool probes_add(struct pass *pass, const struct fusion *fusion)
{
    struct probing probing = {.pass = pass, .fusion = fusion};
    if (!pass->kernel->rewrite->request->probes)
        return false;
    probes_add_stops(&probing);
    probes_add_accesses(&probing);
    pass->kernel->plan->has_probes |= probing.visit != NULL;
    return true;
}

void probes_start_thread(struct pass *kernel, uint32_t offset)
{
    struct ptx_builder *builder = &kernel->builder;
    ptx_build_after(builder, kernel->frame->variable->declaration);
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(kernel, probes),
             PTX_VALUE(builder, PTX_B64, "ld.param.b64", ptx_mem(kernel->launch, offset)));
}
