/* All of them become a call of one helper, with a format and arguments as vprintf takes them. */
#include "core/instrument/prints.h"

#define MARK_PREFIX " gpudbg_assert_"

static uint32_t add_site(struct pass *pass, const struct ptx_stmt *stmt, enum print_kind kind)
{
    pass->kernel->plan->prints |= kind == PRINT_CALL || kind == PRINT_COMMENT;
    pass->kernel->plan->asserts |= kind >= PRINT_ASSERT;
    struct ptx_stmt whole = *stmt;
    whole.text.length += stmt->text.start[stmt->text.length - 1] != ';';
    return pass_add_site(pass, &whole, (struct site){.kind = SITE_PRINT, .print = kind, .argument = -1});
}

static struct ptx_stmt *emit_helper(struct pass *pass, const struct ptx_stmt *stmt, enum print_kind kind,
                                    struct ptx_operand format, struct ptx_operand arguments)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand frame = pass_prepare_frame(pass), site = ptx_int(add_site(pass, stmt, kind));
    ptx_emit_call(builder, pass_helper(pass, HELPER_PRINT),
                  PTX_OPERANDS(frame, site, ptx_int(kind), format, arguments));
    return builder->before ? builder->before->previous : builder->list->last;
}

/* One for the function, as large as the largest print needs. */
static struct ptx_symbol *scratch(struct pass *pass)
{
    if (!pass->print_scratch) {
        struct ptx_builder declaring = pass->builder;
        pass->print_scratch = ptx_new_bytes(&pass->builder, PTX_LOCAL, 0);
        ptx_build_at_end(&declaring, &pass->builder.function->body);
        declaring.before = declaring.list->first;
        ptx_emit_declaration(&declaring, pass->print_scratch);
    }
    return pass->print_scratch;
}

/* The format goes through local memory too, so that the module gains no variable. */
static struct ptx_stmt *emit_print(struct pass *pass, const struct ptx_stmt *stmt, const struct print *print)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_symbol *buffer = scratch(pass);
    size_t length = strlen(print->format), at = 0;
    for (; at <= length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, print->format + at, length - at < sizeof word ? length - at : sizeof word);
        PTX_EMIT(builder, "st.local.b64", ptx_mem(buffer, at), ptx_int(word));
    }
    struct ptx_operand format = PTX_VALUE(builder, PTX_B64, "cvta.local.u64", ptx_sym(buffer));
    struct ptx_operand arguments = pass_emit_sum(pass, format, at);
    for (const struct print_value *value = print->values; value < print->values + print->count; value++) {
        at = align_up(at, value->size);
        PTX_EMIT(builder, value->size == 8 ? "st.local.b64" : "st.local.b32", ptx_mem(buffer, at),
                 value->operand);
        at += value->size;
    }
    buffer->variable->size = at > buffer->variable->size ? at : buffer->variable->size;
    return emit_helper(pass, stmt, print->kind, format, arguments);
}

/* ---- vprintf and __assertfail ---- */

/* The store that gives all of a call's argument its value, or NULL. */
static struct ptx_stmt *store_of(struct ptx_stmt *call, const struct ptx_symbol *parameter, uint32_t size)
{
    for (struct ptx_stmt *stmt = call->previous; stmt; stmt = stmt->previous) {
        const struct ptx_operand *address = ptx_opcode(stmt) == PTX_OP_ST ? ptx_address_of(stmt) : NULL;
        if (address && address->symbol == parameter)
            return ptx_access_size(stmt) == size && stmt->mnemonic->vector == 1 ? stmt : NULL;
        if (ptx_opcode(stmt) == PTX_OP_CALL)
            break;
    }
    return NULL;
}

/* No other call may come between a call and its stores, so those move to just before it, and leave their
 * values in registers. Gives the first statement of the call then, or NULL if nothing could be done. */
static struct ptx_stmt *expose_arguments(struct ptx_builder *builder, struct ptx_stmt *call,
                                         struct print_value *values, uint32_t count)
{
    struct ptx_operand passed = survey_arguments(call);
    struct ptx_stmt *stores[PRINT_MOST_ARGUMENTS] = {0}, *first = call;
    if (passed.count != count)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_symbol *symbol = (values[i].operand = passed.items[i]).symbol;
        if (symbol && symbol->kind == PTX_SYM_VARIABLE &&
            !(stores[i] = store_of(call, symbol, values[i].size)))
            return NULL;
    }
    for (uint32_t i = count; i-- > 0;) {
        if (!stores[i])
            continue;
        struct ptx_operand *source = &stores[i]->operands[1];
        bool is_narrowed =
            values[i].size == 4 && ptx_register_of(source) && ptx_type_info(source->symbol->type)->bits == 64;
        enum ptx_type type = values[i].size == 8 ? PTX_B64 : PTX_B32;
        ptx_build_before(builder, stores[i]);
        values[i].operand = *source =
            PTX_VALUE(builder, type, is_narrowed ? "cvt.u32.u64" : ptx_typed(builder, "mov", type), *source);
        ptx_list_remove(builder->list, stores[i]);
        ptx_list_insert(builder->list, first, stores[i]);
        first = stores[i];
    }
    return first;
}

void prints_copy_call(struct pass *pass, struct ptx_stmt *call, const struct ptx_function *callee)
{
    bool is_assert = same_text(callee->symbol->name, "__assertfail");
    if (!is_assert && !same_text(callee->symbol->name, "vprintf"))
        return;
    /* The last of __assertfail's five is the size of a character, which is always 1. */
    struct print print = {
        PRINT_ASSERT, "%s%s%u%s", {{.size = 8}, {.size = 8}, {.size = 4}, {.size = 8}, {.size = 8}}, 4};
    struct ptx_stmt *first = expose_arguments(&pass->builder, call, print.values, is_assert ? 5 : 2);
    if (!first) {
        kernel_note_gap(pass->kernel, "a printf or assert whose arguments are passed in an unusual way");
        return;
    }
    ptx_build_before(&pass->builder, first);
    ptx_guard(is_assert
                  ? emit_print(pass, call, &print)
                  : emit_helper(pass, call, PRINT_CALL, print.values[0].operand, print.values[1].operand),
              call->guard, call->guard_negated);
}

/* ---- gpudbg/device.h ---- */

static const struct mark {
    const char *name;
    const char *passes; /* for a float: the test, and whether that compares with zero */
    bool compares;
} marks[PRINT_KINDS] = {
    [PRINT_ASSERT_INDEX] = {.name = "index,"},
    [PRINT_ASSERT_NOT_NAN] = {"not_nan,", "testp.number", false},
    [PRINT_ASSERT_FINITE] = {"finite,", "testp.finite", false},
    [PRINT_ASSERT_POSITIVE] = {"positive,", "setp.gt", true},
};

/* A clone has renamed the register, so this goes by the text. PRINT_COMMENT if it is no mark. */
static enum print_kind mark_of(const struct ptx_stmt *stmt)
{
    enum ptx_opcode opcode = stmt->mnemonic ? stmt->mnemonic->opcode : PTX_OP_COUNT;
    bool has_shape = stmt->text.start &&
                     (opcode == PTX_OP_MAD || opcode == PTX_OP_SLCT || opcode == PTX_OP_XOR) &&
                     stmt->count == 3U + (opcode != PTX_OP_XOR);
    const char *name =
        has_shape ? memmem(stmt->text.start, stmt->text.length, MARK_PREFIX, strlen(MARK_PREFIX)) : NULL;
    for (enum print_kind kind = PRINT_ASSERT_INDEX; name && kind < PRINT_KINDS; kind++)
        if (starts_with(name + strlen(MARK_PREFIX), marks[kind].name) &&
            (kind == PRINT_ASSERT_INDEX) == (opcode == PTX_OP_MAD))
            return kind;
    return PRINT_COMMENT;
}

void prints_find_marks(struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (!instr->guard && mark_of(instr) != PRINT_COMMENT)
            instr->kind = PTX_STMT_PRINT;
}

static struct ptx_operand copy_as(struct ptx_builder *builder, enum ptx_type type, struct ptx_operand value)
{
    return PTX_VALUE(builder, type, ptx_typed(builder, "mov", type), value);
}

static void expand_index(struct pass *pass, const struct ptx_stmt *mark)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand index = copy_as(builder, PTX_S64, mark->operands[2]);
    struct ptx_operand length = copy_as(builder, PTX_S64, mark->operands[3]);
    struct ptx_operand is_negative = PTX_VALUE(builder, PTX_PRED, "setp.lt.s64", index, ptx_int(0));
    struct detour detour =
        pass_begin_detour(pass, PTX_VALUE(builder, PTX_PRED, "setp.ge.or.s64", index, length, is_negative));
    emit_print(pass, mark,
               &(struct print){
                   PRINT_ASSERT_INDEX, "%s%ld%ld", {{mark->operands[1], 8}, {index, 8}, {length, 8}}, 3});
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
}

static void expand_real(struct pass *pass, const struct ptx_stmt *mark, enum print_kind kind)
{
    struct ptx_builder *builder = &pass->builder;
    enum ptx_type type = mark->mnemonic->opcode == PTX_OP_SLCT ? PTX_F32 : PTX_F64;
    struct ptx_operand value = copy_as(builder, type, mark->operands[mark->count - 1]);
    struct ptx_operand operands[] = {value, {.kind = type == PTX_F32 ? PTX_OPERAND_F32 : PTX_OPERAND_F64}};
    struct ptx_operand fails = ptx_emit_value(builder, PTX_PRED, ptx_typed(builder, marks[kind].passes, type),
                                              operands, 1 + marks[kind].compares);
    fails.negated = true;
    struct detour detour = pass_begin_detour(pass, fails);
    if (type == PTX_F32)
        value = PTX_VALUE(builder, PTX_F64, "cvt.f64.f32", value);
    emit_print(pass, mark, &(struct print){kind, "%s%f", {{mark->operands[1], 8}, {value, 8}}, 2});
    PTX_EMIT(builder, "bra", ptx_sym(detour.back));
}

/* ---- Comments ---- */

static void note_bad_comment(struct pass *pass, const struct ptx_stmt *comment, const char *problem)
{
    struct kernel_plan *plan = pass->kernel->plan;
    VEC_EACH (site, plan->sites)
        if (site->kind == SITE_PRINT && site->print == PRINT_BAD_COMMENT && site->ptx_line == comment->line)
            return;
    uint32_t site = add_site(pass, comment, PRINT_BAD_COMMENT);
    plan->sites.items[site].instruction = pass_keep_text(
        pass, arena_format(pass->arena, "the PRINTF at PTX line %u is ignored: %s", comment->line, problem));
}

static void expand_comment(struct pass *pass, const struct ptx_stmt *comment)
{
    struct print print;
    const char *problem = print_read_comment(pass, comment, &print);
    if (problem) {
        note_bad_comment(pass, comment, problem);
        return;
    }
    emit_print(pass, comment, &print);
    /* A call ends a block for ptxas, and fusion_restore() must know that. */
    ptx_emit_label(&pass->builder, ptx_new_label(&pass->builder));
}

/* Whether a call's stores or loads of parameters go on after `stmt`. No other call may come among those. */
static bool is_amid_call(const struct ptx_stmt *stmt, bool has_stored)
{
    const struct ptx_stmt *next = ptx_instr_from(stmt->next);
    const struct ptx_operand *address = next && ptx_opcode(next) == PTX_OP_LD ? ptx_address_of(next) : NULL;
    const struct ptx_symbol *source = address ? address->symbol : NULL;
    return has_stored || (source && source->kind == PTX_SYM_VARIABLE &&
                          source->variable->space == PTX_PARAM && source->variable->declaration);
}

bool prints_expand(struct pass *pass)
{
    struct ptx_list *body = &pass->builder.function->body;
    bool has_any = false, has_stored = false;
    for (struct ptx_stmt *stmt = body->first, *next; stmt; stmt = next) {
        next = stmt->next;
        has_stored = pass_is_in_call(pass, stmt, has_stored);
        if (stmt->kind != PTX_STMT_PRINT)
            continue;
        has_any = true;
        struct ptx_stmt *following = is_amid_call(stmt, has_stored) ? ptx_instr_from(next) : NULL;
        enum print_kind kind = mark_of(stmt);
        ptx_build_before(&pass->builder, stmt);
        if (!following && kind == PRINT_COMMENT)
            expand_comment(pass, stmt);
        else if (!following && kind == PRINT_ASSERT_INDEX)
            expand_index(pass, stmt);
        else if (!following)
            expand_real(pass, stmt, kind);
        ptx_list_remove(body, stmt);
        if (following)
            ptx_list_insert(body, following->next, stmt);
    }
    return has_any;
}

void prints_start_thread(struct pass *pass)
{
    if (!pass->kernel->plan->prints)
        return;
    ptx_build_before(&pass->builder, pass->entry);
    PTX_EMIT(&pass->builder, "st.local.b32", PASS_FRAME(pass, prints), ptx_int(0));
}
