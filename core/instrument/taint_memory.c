/* Taints through loads and stores: those of the thread's own memory, and of calls' arguments and results. */
#include "core/instrument/access.h"
#include "core/instrument/taint.h"

enum { WORD = sizeof(uint32_t), SLOT_ALIGNMENT = sizeof(uint64_t) };

#define MEMORY_AT(taints, member, offset) \
    ptx_mem((taints)->memory.symbol, offsetof(struct taint_memory, member) + (offset))

static uint32_t private_words(const struct survey *survey)
{
    uint64_t bytes = survey->stack == STACK_KNOWN ? 0 : MOST_PRIVATE_TAINTS * WORD;
    VEC_EACH (function, survey->functions)
        VEC_EACH (variable, (*function)->variables)
            bytes +=
                (*variable)->variable->space == PTX_LOCAL ? align_up((*variable)->variable->size, WORD) : 0;
    return bytes / WORD < MOST_PRIVATE_TAINTS ? bytes / WORD : MOST_PRIVATE_TAINTS;
}

void taint_start_memory(struct taints *taints)
{
    struct pass *pass = taints->pass;
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand in_frame =
        ptx_mem(pass->frame, offsetof(struct device_frame, taints) + (size_t)taints->rules->kind * WORD);
    if (!taints->has_private && !taints->rules->own_bytes &&
        !(taints->rules->crosses_results && pass->kernel->calls_functions))
        return;
    ptx_build_before(builder, pass->entry);
    if (!pass->original->is_kernel) {
        taints->memory = PTX_VALUE(builder, PTX_B64, "ld.local.u32", in_frame);
        return;
    }
    uint32_t capacity = taints->has_private ? private_words(pass->kernel->survey) : 0;
    struct ptx_symbol *memory = ptx_new_bytes(builder, PTX_LOCAL,
                                              taints->rules->own_bytes + sizeof(struct taint_memory) +
                                                  capacity * sizeof(struct private_taint));
    ptx_emit_declaration(builder, memory);
    taints->memory = pass_emit_sum(pass, PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(memory)),
                                   taints->rules->own_bytes);
    PTX_EMIT(builder, "st.local.u32", in_frame, taints->memory);
    PTX_EMIT(builder, "st.local.v2.b32", MEMORY_AT(taints, count, 0),
             ptx_vector(builder, PTX_OPERANDS(ptx_int(0), ptx_int(capacity))));
}

static const struct ptx_operand *values_of(const struct ptx_stmt *access)
{
    return &access->operands[step_of(access) == STEP_STORE];
}

static uint32_t element_size(const struct ptx_stmt *access)
{
    return ptx_access_size(access) / ptx_element_count(values_of(access));
}

/* A load or a store of as many of a register's bits as `access` moves. */
static const char *bits_access(struct taints *taints, const char *name, const struct ptx_stmt *access,
                               struct ptx_operand bits)
{
    const struct ptx_type_info *type = ptx_type_info(access->mnemonic->types[0]);
    bool is_matrix = step_moves_matrix(access);
    return arena_format(taints->pass->arena, "%s.local.%c%u", name,
                        type->class == PTX_CLASS_SIGNED && !is_matrix ? 's' : 'u',
                        is_matrix ? step_width(&bits) : type->bits);
}

void taint_take_from_helper(struct taints *taints, const struct ptx_stmt *load, struct taint to,
                            struct ptx_operand origin)
{
    PTX_EMIT(taints->builder, "mov.b32", to.origin, origin);
    if (to.bits.symbol)
        PTX_EMIT(taints->builder, bits_access(taints, "ld", load, to.bits), to.bits,
                 PASS_FRAME(taints->pass, start));
}

struct taint taint_for_helper(struct taints *taints, const struct ptx_operand *value)
{
    struct taint taint = taint_of(taints, value);
    unsigned width = step_width(&taint.bits);
    if (!width)
        return (struct taint){taint_computed(taints, taint.origin), ptx_int(-1)};
    if (width < 64)
        taint.bits = PTX_VALUE(taints->builder, PTX_B64,
                               arena_format(taints->pass->arena, "cvt.u64.u%u", width), taint.bits);
    return taint;
}

/* ---- Arguments and results ---- */

static const struct ptx_stmt *nearest_call(const struct ptx_stmt *stmt, bool is_later)
{
    while (stmt && (ptx_opcode(stmt) != PTX_OP_CALL || !stmt->line))
        stmt = is_later ? stmt->next : stmt->previous;
    return stmt;
}

static bool is_cloned(const struct ptx_stmt *call)
{
    return call && (!survey_callee(call) || survey_callee(call)->is_defined);
}

static uint64_t next_slot(uint64_t at, const struct ptx_symbol *parameter)
{
    return at + (parameter && parameter->kind == PTX_SYM_VARIABLE
                     ? align_up(parameter->variable->size, SLOT_ALIGNMENT)
                     : 0);
}

/* Where a parameter lies when those of its list are side by side; PASSED_BYTES if it is not among them. */
static uint64_t slot_in_call(const struct ptx_operand *list, const struct ptx_symbol *parameter)
{
    uint64_t at = 0;
    for (uint32_t i = 0; list && i < list->count; at = next_slot(at, list->items[i++].symbol))
        if (list->items[i].symbol == parameter)
            return at;
    return PASSED_BYTES;
}

static uint64_t slot_in_function(ptx_symbols list, uint32_t first, const struct ptx_symbol *parameter)
{
    uint64_t at = 0;
    for (uint32_t i = first; i < list.count; at = next_slot(at, list.items[i++]))
        if (list.items[i] == parameter)
            return at;
    return PASSED_BYTES;
}

/* The slot of the parameter that the access names, or -1 if it is not followed. */
static int64_t slot_of(const struct taints *taints, const struct ptx_stmt *access)
{
    const struct ptx_function *own = taints->builder->function;
    const struct ptx_operand *address = ptx_address_of(access);
    const struct ptx_symbol *parameter = address->symbol;
    if (access->mnemonic->spaces[0] != PTX_PARAM || !parameter || parameter->kind != PTX_SYM_VARIABLE ||
        !taints->pass->kernel->calls_functions || address->offset < 0 ||
        (uint64_t)address->offset + ptx_access_size(access) > parameter->variable->size ||
        ptx_type_info(access->mnemonic->types[0])->bits > 64)
        return -1;
    bool is_store = step_of(access) == STEP_STORE, is_callers = parameter->variable->declaration;
    const struct ptx_stmt *call = is_callers ? nearest_call(access, is_store) : NULL;
    if ((is_callers ? !is_cloned(call) : own->is_kernel) ||
        !(is_store == is_callers ? taints->rules->crosses_memory : taints->rules->crosses_results))
        return -1;
    struct ptx_operand arguments = call ? survey_arguments(call) : (struct ptx_operand){0};
    /* A clone's first parameter is the frame, which its callers do not pass yet. */
    uint64_t slot = is_callers
                        ? slot_in_call(is_store ? &arguments : ptx_result_of(call), parameter)
                        : slot_in_function(is_store ? own->results : own->parameters, !is_store, parameter);
    return slot + parameter->variable->size <= PASSED_BYTES && parameter->variable->size ? (int64_t)slot : -1;
}

bool taint_may_be_passed(const struct taints *taints, const struct ptx_stmt *load)
{
    return slot_of(taints, load) >= 0;
}

static bool is_first_store(const struct ptx_stmt *store)
{
    const struct ptx_stmt *before = store->previous;
    while (before && before->kind != PTX_STMT_LABEL &&
           !(step_of(before) == STEP_STORE && before->mnemonic->spaces[0] == PTX_PARAM))
        before = before->previous;
    return !before || before->kind == PTX_STMT_LABEL || before->operands->symbol != store->operands->symbol;
}

/* The other side may load more than this side stores, such as padding. */
static void clear_slot(struct taints *taints, int64_t slot, uint64_t size)
{
    for (uint64_t at = slot; at < slot + size; at += SLOT_ALIGNMENT) {
        PTX_EMIT(taints->builder, "st.local.b64", MEMORY_AT(taints, passed_origins, at), ptx_int(0));
        if (taints->rules->has_bits)
            PTX_EMIT(taints->builder, "st.local.b64", MEMORY_AT(taints, passed_bits, at), ptx_int(0));
    }
}

static void pass_element(struct taints *taints, const struct ptx_stmt *store, const struct ptx_operand *value,
                         int64_t at)
{
    struct ptx_builder *builder = taints->builder;
    struct taint taint = taint_of(taints, value);
    uint32_t size = element_size(store);
    if (!taint.origin.symbol)
        return;
    if (taints->rules->has_bits) {
        taint = taint_with_bits(taints, taint, step_width(value) ? step_width(value) : 64);
        ptx_guard(PTX_EMIT(builder, bits_access(taints, "st", store, taint.bits),
                           MEMORY_AT(taints, passed_bits, at), taint.bits),
                  store->guard, store->guard_negated);
    }
    for (int64_t word = at / WORD * WORD; word < at + size; word += WORD) {
        struct ptx_operand place = MEMORY_AT(taints, passed_origins, word), origin = taint.origin;
        if (size < WORD)
            origin = taint_merge(taints, origin, PTX_VALUE(builder, PTX_B32, "ld.local.b32", place));
        ptx_guard(PTX_EMIT(builder, "st.local.b32", place, origin), store->guard, store->guard_negated);
    }
}

static void pass_on(struct taints *taints, struct ptx_stmt *store, int64_t slot)
{
    const struct ptx_operand *address = store->operands, *values = values_of(store);
    if (is_first_store(store))
        clear_slot(taints, slot, address->symbol->variable->size);
    for (uint32_t i = 0; i < ptx_element_count(values); i++)
        pass_element(taints, store, ptx_element_at(values, i),
                     slot + address->offset + (int64_t)i * element_size(store));
}

static struct taint receive_element(struct taints *taints, const struct ptx_stmt *load,
                                    const struct ptx_operand *result, int64_t at)
{
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand origin = ptx_int(0);
    for (int64_t word = at / WORD * WORD; word < at + element_size(load); word += WORD)
        origin =
            taint_merge(taints, origin,
                        PTX_VALUE(builder, PTX_B32, "ld.local.b32", MEMORY_AT(taints, passed_origins, word)));
    if (!taints->rules->has_bits || !step_width(result))
        return taint_whole(origin);
    struct ptx_operand bits = taint_new_word(builder, step_width(result), 0);
    PTX_EMIT(builder, bits_access(taints, "ld", load, bits), bits, MEMORY_AT(taints, passed_bits, at));
    return taint_of_bits(taints, origin, bits);
}

/* A function may load an argument after it has made a call of its own, so it takes the taints at its entry.
 */
static void receive(struct taints *taints, struct ptx_stmt *load, int64_t slot)
{
    const struct ptx_operand *address = ptx_address_of(load);
    bool is_result = address->symbol->variable->declaration;
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++) {
        const struct ptx_operand *result = ptx_element_at(load->operands, i);
        ptx_build_before(taints->builder, is_result ? load : taints->pass->entry);
        struct taint taint =
            receive_element(taints, load, result, slot + address->offset + (int64_t)i * element_size(load));
        if (is_result && taints->rules->receive)
            taint.origin = taints->rules->receive(taints, nearest_call(load, false), taint.origin);
        ptx_build_before(taints->builder, load);
        taint_set(taints, load, result, taint);
    }
}

/* ---- The thread's own memory ---- */

bool taint_may_be_private(const struct taints *taints, const struct ptx_stmt *access)
{
    enum ptx_space space = value_use_space(taints->use, access);
    return taints->rules->crosses_memory && (space == PTX_LOCAL || space == PTX_GENERIC) &&
           !step_moves_matrix(access) && !taints->places[access->position];
}

/* printf() takes its values from a buffer in local memory, which is filled just before the call. */
static bool is_printed(const struct taints *taints, const struct ptx_stmt *store)
{
    struct fixed_address own = pass_fixed_address(taints->pass, store->operands);
    const struct ptx_stmt *last = NULL, *stmt = store;
    for (; own.variable && stmt && !(stmt->line && (ptx_opcode(stmt) == PTX_OP_CALL || ptx_ends_block(stmt)));
         stmt = stmt->next)
        last = step_of(stmt) == STEP_STORE ? stmt : last;
    const struct ptx_function *callee = last && stmt ? survey_callee(stmt) : NULL;
    if (!callee || !same_text(callee->symbol->name, "vprintf"))
        return false;
    struct fixed_address buffer = pass_fixed_address(taints->pass, &last->operands[1]);
    return buffer.variable == own.variable && buffer.offset <= own.offset;
}

static struct ptx_operand emit_count(struct taints *taints)
{
    return PTX_VALUE(taints->builder, PTX_B32, "ld.local.b32", MEMORY_AT(taints, count, 0));
}

static struct ptx_operand emit_address(struct taints *taints, const struct ptx_stmt *access, uint32_t element)
{
    struct ptx_operand address = *ptx_address_of(access);
    address.offset += (int64_t)element * element_size(access);
    return access_emit_address(taints->pass, address, access->mnemonic->spaces[0]);
}

static void store_private(struct taints *taints, struct ptx_stmt *store)
{
    struct pass *pass = taints->pass;
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand any = taint_merge(taints, emit_count(taints), taint_of_operands(taints, store, 1, 2));
    struct detour detour = taint_begin_cold(taints, store, taint_is_set(builder, any));
    for (uint32_t i = 0; i < ptx_element_count(values_of(store)); i++) {
        struct taint taint = taint_for_helper(taints, ptx_element_at(values_of(store), i));
        struct ptx_operand fits =
            ptx_emit_call(builder, pass_helper(pass, HELPER_STORE_PRIVATE_TAINT),
                          PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(taints->rules->kind),
                                       emit_address(taints, store, i), ptx_int(element_size(store)),
                                       taint.origin, taint.bits));
        if (!taint.origin.symbol)
            continue;
        struct ptx_symbol *after = ptx_new_label(builder);
        struct ptx_operand is_kept = taint_is_set(builder, fits);
        ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(after)), is_kept.symbol, false);
        taints->rules->lose(taints, taint.origin);
        ptx_emit_label(builder, after);
    }
    taint_end_cold(taints, detour);
}

struct taint *taint_new_results(struct taints *taints, const struct ptx_stmt *load)
{
    struct taint *found = ARENA_ARRAY(taints->pass->arena, struct taint, ptx_element_count(load->operands));
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++) {
        const struct ptx_operand *result = ptx_element_at(load->operands, i);
        found[i] = TAINT_NONE;
        if (ptx_uses_of(&taints->pass->uses, result->symbol)->reads.count)
            found[i].origin = taint_new_word(taints->builder, 32, 0);
        if (taint_has_bits(taints, result))
            found[i].bits = taint_new_word(taints->builder, step_width(result), 0);
    }
    return found;
}

static const struct taint *load_private(struct taints *taints, struct ptx_stmt *load)
{
    struct pass *pass = taints->pass;
    const struct taint *found = taint_new_results(taints, load);
    struct detour detour = taint_begin_cold(taints, load, taint_is_set(taints->builder, emit_count(taints)));
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++)
        if (found[i].origin.symbol)
            taint_take_from_helper(
                taints, load, found[i],
                ptx_emit_call(taints->builder, pass_helper(pass, HELPER_LOAD_PRIVATE_TAINT),
                              PTX_OPERANDS(pass_prepare_frame(pass), ptx_int(taints->rules->kind),
                                           emit_address(taints, load, i), ptx_int(element_size(load)))));
    taint_end_cold(taints, detour);
    return found;
}

/* ---- Any access ---- */

static void follow_load(struct taints *taints, struct ptx_stmt *load, const struct taint_access *others,
                        struct ptx_operand of_address)
{
    const struct taint *own =
        taints->has_private && taint_may_be_private(taints, load) ? load_private(taints, load) : NULL;
    const struct taint *other = others->load ? others->load(taints, load) : NULL;
    if (other)
        ptx_build_after(taints->builder, load);
    for (uint32_t i = 0; i < ptx_element_count(load->operands); i++) {
        struct taint taint = own ? own[i] : other ? other[i] : TAINT_NONE;
        if (own && other)
            taint = (struct taint){taint_merge(taints, taint.origin, other[i].origin),
                                   taint_unite(taints->builder, taint.bits, other[i].bits)};
        taint_set(taints, load, ptx_element_at(load->operands, i), taint_spoiled(taints, taint, of_address));
    }
}

static void follow_store(struct taints *taints, struct ptx_stmt *store, const struct taint_access *others)
{
    enum ptx_space space = value_use_space(taints->use, store);
    bool is_private = taint_may_be_private(taints, store) && !is_printed(taints, store);
    if (is_private && taints->has_private)
        store_private(taints, store);
    if (is_private && space == PTX_LOCAL)
        return;
    if (others->store && !taints->places[store->position] && space != PTX_LOCAL && space != PTX_PARAM)
        others->store(taints, store);
    else
        taint_check_operands(taints, store, 1);
}

/* A suspect index into a thread's own array harms nothing yet; math functions have those. */
void taint_follow_access(struct taints *taints, struct ptx_stmt *access, const struct taint_access *others)
{
    int64_t slot = slot_of(taints, access);
    bool is_load = step_of(access) == STEP_LOAD;
    if (slot >= 0) {
        (is_load ? receive : pass_on)(taints, access, slot);
        return;
    }
    struct ptx_operand of_address = taint_of(taints, ptx_address_of(access)).origin;
    if (access->count > 2)
        of_address = taint_merge(taints, of_address, taint_of(taints, &access->operands[2]).origin);
    if (!is_load || value_use_space(taints->use, access) != PTX_LOCAL) {
        taint_check(taints, access, of_address);
        of_address = ptx_int(0);
    }
    if (is_load)
        follow_load(taints, access, others, of_address);
    else
        follow_store(taints, access, others);
}
