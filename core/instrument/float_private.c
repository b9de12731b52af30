/* Origins through the thread's own memory, and through calls.
 *
 * The thread has a small table of origins, each tagged with its place: a local address, or an argument or
 * result. The frame has the latest too, for a float that is not finite and has lost its entry to another. */
#include "core/instrument/float_origin.h"
#include "core/session/names.h"

enum { LOCAL_BITS = 24, PARAMETER_SHIFT = 6, ENTRY_BYTES = 8, RESULT_PLACE = 63 };

static uint32_t position_in(const struct ptx_operand *list, const struct ptx_symbol *symbol)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].symbol == symbol)
            return i;
    return RESULT_PLACE;
}

/* The same for a caller and its callee. */
static uint32_t parameter_place(const struct carrying *carrying, const struct ptx_symbol *parameter)
{
    const ptx_symbols *own = &carrying->pass->original->parameters;
    for (uint32_t i = 0; i < own->count; i++)
        if (own->items[i] == parameter)
            return i;
    if (ptx_opcode(carrying->instr) != PTX_OP_ST || !parameter->variable->declaration)
        return RESULT_PLACE;
    const struct ptx_stmt *call = carrying->instr;
    while (call && (!call->line || !ptx_callee_of(call)))
        call = call->next;
    struct ptx_operand arguments = call ? survey_arguments(call) : (struct ptx_operand){0};
    return position_in(&arguments, parameter);
}

/* A local address and its generic form agree in their low bits. */
static struct ptx_operand emit_tag(struct carrying *carrying, uint32_t element)
{
    struct ptx_builder *builder = carrying->builder;
    const struct ptx_stmt *access = carrying->instr;
    if (access->mnemonic->spaces[0] != PTX_PARAM)
        return PTX_VALUE(builder, PTX_B32, "lop3.b32", origin_address(carrying, PTX_B32, element),
                         ptx_int((1 << LOCAL_BITS) - 1), ptx_int(1 << LOCAL_BITS),
                         ptx_int(0xEA /* a & b | c */));
    struct fixed_address address = pass_fixed_address(carrying->pass, ptx_address_of(access));
    uint32_t offset = address.offset + element * ptx_type_info(access->mnemonic->types[0])->bits / 8;
    uint32_t place = parameter_place(carrying, address.variable);
    return PTX_VALUE(builder, PTX_B32, "mov.b32",
                     ptx_int((2U << LOCAL_BITS) + (place << PARAMETER_SHIFT) + offset));
}

static struct ptx_operand emit_entry(struct carrying *carrying, struct ptx_operand tag)
{
    struct ptx_builder *builder = carrying->builder;
    if (!carrying->table.symbol) {
        struct ptx_stmt *cursor = builder->before;
        ptx_build_before(builder, carrying->pass->entry);
        carrying->table = pass_private_origins(carrying->pass);
        ptx_build_before(builder, cursor);
    }
    struct ptx_operand hash = PTX_VALUE(builder, PTX_B32, "mul.lo.u32", tag, ptx_int(CACHE_HASH));
    struct ptx_operand slot = PTX_VALUE(builder, PTX_B32, "shr.u32", hash, ptx_int(32 - PRIVATE_ORIGIN_BITS));
    return ptx_mem(
        PTX_VALUE(builder, PTX_B64, "mad.wide.u32", slot, ptx_int(ENTRY_BYTES), carrying->table).symbol, 0);
}

/* No symbol if it always is. */
static struct ptx_operand emit_is_private(struct carrying *carrying)
{
    if (!float_may_be_private(carrying->flow, carrying->instr))
        return (struct ptx_operand){0};
    return PTX_VALUE(carrying->builder, PTX_PRED, "isspacep.local", origin_address(carrying, PTX_B64, 0));
}

/* Whatever a function hands back goes through a parameter or through memory. */
struct ptx_operand origin_put_down_to_call(struct carrying *carrying, struct ptx_operand origin)
{
    struct ptx_builder *builder = carrying->builder;
    if (!carrying->library_site)
        return origin;
    struct ptx_operand site = PTX_VALUE(builder, PTX_B32, "and.b32", origin, ptx_int(SITE_MASK));
    struct ptx_operand is_librarys =
        PTX_VALUE(builder, PTX_PRED, "setp.eq.b32", site, ptx_int(BORN_IN_LIBRARY));
    struct ptx_operand own = PTX_VALUE(builder, PTX_B32, "bfi.b32", ptx_sym(carrying->library_site), origin,
                                       ptx_int(0), ptx_int(SITE_BITS));
    return PTX_VALUE(builder, PTX_B32, "selp.b32", own, origin, is_librarys);
}

struct ptx_operand origin_from_private(struct carrying *carrying, uint32_t element,
                                       struct ptx_operand foreign)
{
    struct ptx_builder *builder = carrying->builder;
    const struct ptx_operand *result = ptx_element_at(carrying->instr->operands, element);
    bool is_typed = float_is(carrying->flow, result, FLOAT_TYPED);
    if (!is_typed && !carrying->flow->follows_untyped)
        return ptx_int(0);
    struct ptx_operand tag = emit_tag(carrying, element), entry = emit_entry(carrying, tag);
    struct ptx_operand is_own =
        PTX_VALUE(builder, PTX_PRED, "setp.eq.b32", PTX_VALUE(builder, PTX_B32, "ld.local.b32", entry), tag);
    struct ptx_operand latest =
        is_typed ? PTX_VALUE(builder, PTX_B32, "ld.local.b32", PASS_FRAME(carrying->pass, origin))
                 : ptx_int(0);
    struct ptx_operand kept =
        PTX_VALUE(builder, PTX_B32, "ld.local.b32", ptx_mem(entry.symbol, sizeof(uint32_t)));
    struct ptx_operand older = PTX_VALUE(builder, PTX_B32, "selp.b32", kept, latest, is_own);
    struct ptx_operand is_private = emit_is_private(carrying),
                       origin = origin_adopted(carrying, result, older);
    return is_private.symbol ? PTX_VALUE(builder, PTX_B32, "selp.b32", origin, foreign, is_private) : origin;
}

static void keep_element(struct carrying *carrying, uint32_t element, struct ptx_operand origin)
{
    struct ptx_builder *builder = carrying->builder;
    struct ptx_operand tag = emit_tag(carrying, element), entry = emit_entry(carrying, tag);
    origin = origin_put_down_to_call(carrying, PTX_VALUE(builder, PTX_B32, "mov.b32", origin));
    struct ptx_operand has_origin = PTX_VALUE(builder, PTX_PRED, "setp.ne.b32", origin, ptx_int(0));
    struct ptx_operand matters =
        PTX_VALUE(builder, PTX_PRED, "setp.eq.or.b32", PTX_VALUE(builder, PTX_B32, "ld.local.b32", entry),
                  tag, has_origin);
    struct ptx_operand is_private = emit_is_private(carrying);
    if (is_private.symbol)
        matters = PTX_VALUE(builder, PTX_PRED, "and.pred", matters, is_private);
    origin_guard(carrying,
                 PTX_EMIT(builder, "st.local.v2.b32", entry, ptx_vector(builder, PTX_OPERANDS(tag, origin))),
                 matters);
    origin_guard(carrying, PTX_EMIT(builder, "st.local.b32", PASS_FRAME(carrying->pass, origin), origin),
                 has_origin);
}

void origin_keep_private(struct carrying *carrying, const struct ptx_operand *kept)
{
    for (uint32_t i = 0; i < ptx_element_count(kept) && carrying->instr->line; i++) {
        const struct ptx_operand *value = ptx_element_at(kept, i);
        struct ptx_operand origin = origin_of_operand(carrying, value, value);
        /* Where plain bits may have an origin, every store must clear the old one. */
        if (origin.symbol || origin.bits || carrying->flow->follows_untyped)
            keep_element(carrying, i, origin);
    }
}

/* ---- Functions of the toolkit's that are not inlined ---- */

static const char *file_of(struct pass *pass, const struct ptx_function *function)
{
    const struct ptx_stmt *last = function->body.last;
    while (last && last->kind != PTX_STMT_INSTR)
        last = last->previous;
    const struct image_location *location = last ? pass_locate(pass, last) : NULL;
    while (location && location->inlined_at)
        location = location->inlined_at;
    return location ? location->file : NULL;
}

/* Without source lines, the PTX line of the birth itself says the most. */
static bool is_librarys(struct pass *pass, const struct ptx_function *function)
{
    const char *file = function->is_kernel ? NULL : file_of(pass, function);
    return !function->is_kernel && (!file || is_toolkit_file(file)) &&
           file_of(pass, pass->kernel->survey->functions.items[0]);
}

void origin_find_library(struct carrying *carrying)
{
    struct pass *pass = carrying->pass;
    carrying->is_library = is_librarys(pass, pass->original);
    if (!carrying->is_library)
        return;
    ptx_build_before(carrying->builder, pass->entry);
    carrying->library_site =
        PTX_VALUE(carrying->builder, PTX_B32, "ld.local.b32", PASS_FRAME(pass, library_site)).symbol;
}

void origin_note_call(struct carrying *carrying)
{
    struct pass *pass = carrying->pass;
    const struct ptx_function *callee = survey_callee(carrying->instr);
    if (!ptx_callee_of(carrying->instr) || !carrying->instr->line ||
        (callee && (!callee->is_defined || !is_librarys(pass, callee))))
        return;
    struct site site = {.cause = CAUSE_CALL,
                        .callee = pass_keep_text(pass, callee ? callee->symbol->name : "a function pointer")};
    struct ptx_operand own = carrying->library_site
                                 ? ptx_sym(carrying->library_site)
                                 : ptx_int(origin_born_at(carrying, carrying->instr, site) & SITE_MASK);
    ptx_build_before(carrying->builder, carrying->instr);
    PTX_EMIT(carrying->builder, "st.local.b32", PASS_FRAME(pass, library_site), own);
}
