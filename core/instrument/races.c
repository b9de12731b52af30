#include "core/instrument/races.h"

#include "core/instrument/race_pass.h"
#include "core/instrument/sync_points.h"

enum { MOST_ARGUMENTS = 5, MAX_CALL_DEPTH = 2 };

void race_call(struct race_pass *race, enum helper helper, struct ptx_operand guard,
               const struct ptx_operand *arguments, uint32_t count)
{
    struct ptx_builder *builder = &race->pass->builder;
    struct ptx_operand all[MOST_ARGUMENTS] = {race->state};
    for (uint32_t i = 0; i < count; i++)
        all[i + 1] = arguments[i];
    struct ptx_symbol *after = ptx_new_label(builder);
    if (guard.symbol)
        ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(after)), guard.symbol, !guard.negated);
    ptx_emit_call(builder, pass_helper(race->pass, helper), all, count + 1);
    /* ptxas fuses nothing across a call, and the label tells fusion.c so. */
    ptx_emit_label(builder, after);
}

struct ptx_operand race_try(struct race_pass *race, enum helper helper, const struct ptx_operand *arguments,
                            uint32_t count)
{
    struct ptx_builder *builder = &race->pass->builder;
    const struct ptx_function *callee = pass_helper(race->pass, helper);
    struct ptx_operand all[MOST_ARGUMENTS];
    for (uint32_t i = 0; i <= count; i++)
        all[i] =
            ptx_emit_argument(builder, callee->parameters.items[i]->type, i ? arguments[i - 1] : race->state);
    struct ptx_symbol *result = ptx_new_variable(builder, PTX_PARAM, PTX_B32);
    ptx_emit_declaration(builder, result);
    struct ptx_operand results = ptx_vector(builder, PTX_OPERANDS(ptx_sym(result))),
                       passed = ptx_vector(builder, all, count + 1);
    results.kind = passed.kind = PTX_OPERAND_LIST;
    PTX_EMIT(builder, "call", results, ptx_sym(callee->symbol), passed);
    return PTX_VALUE(builder, PTX_PRED, "setp.eq.b32",
                     PTX_VALUE(builder, PTX_B32, "ld.param.b32", ptx_mem(result, 0)), ptx_int(0));
}

static bool passes_few_barriers(const struct pass *kernel)
{
    uint32_t count = 0;
    PTX_EACH_INSTR (instr, kernel->builder.function->body)
        if (sync_point_of(instr).kind == SYNC_POINT_BARRIER &&
            sync_is_literal(sync_point_of(instr).threads, 0))
            count += instr->is_in_loop ? RACE_FEW : 1;
    return count < RACE_FEW;
}

static struct race_rewrite *survey_races(struct pass *pass)
{
    struct race_rewrite *kernel = ARENA_NEW(pass->arena, struct race_rewrite);
    VEC_EACH (function, pass->kernel->survey->functions) {
        PTX_EACH_INSTR (instr, (*function)->body) {
            race_survey_access(kernel, instr, !(*function)->is_kernel);
            race_survey_order(kernel, instr, !(*function)->is_kernel);
        }
    }
    if (kernel->features & RACE_BARRIERS && !kernel->has_inner_barriers && passes_few_barriers(pass))
        kernel->features |= RACE_FEW_BARRIERS;
    return kernel;
}

static struct ptx_operand find_state(struct race_pass *race)
{
    struct pass *pass = race->pass;
    struct ptx_builder *builder = &pass->builder;
    ptx_build_before(builder, pass->entry);
    if (!pass->original->is_kernel)
        return PTX_VALUE(builder, PTX_B64, "ld.local.u32", PASS_FRAME(pass, race));
    bool has_copies = race->kernel->features & RACE_COPIES;
    pass->race_state = ptx_new_bytes(
        builder, PTX_LOCAL, has_copies ? sizeof(struct race_thread) : offsetof(struct race_thread, copies));
    ptx_emit_declaration(builder, pass->race_state);
    return PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(pass->race_state));
}

/* The program's own, but for those between a call's first argument and the call, where no other call fits. */
static ptx_stmts own_instrs(struct pass *pass)
{
    ptx_stmts found = {0};
    bool is_in_call = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!instr->line)
            continue;
        is_in_call = pass_is_in_call(pass, instr, is_in_call);
        if (!is_in_call)
            VEC_PUSH(pass->arena, found, instr);
        else if (instr->mnemonic->traits & PTX_MEMORY && instr->mnemonic->spaces[0] != PTX_PARAM &&
                 instr->mnemonic->spaces[0] != PTX_LOCAL)
            kernel_note_gap(pass->kernel, "accesses among a call's arguments");
    }
    return found;
}

/* A debug build inlines not even atomicAdd(), so a record's own site would name no line of the user's. */
static void note_caller(struct race_pass *race, struct ptx_stmt *call)
{
    struct pass *pass = race->pass;
    if (!location_is_users(pass_locate(pass, call)))
        return;
    const char *key = arena_format(pass->arena, "%u:%u", call->line, call->column);
    uint16_t *number = map_get(&race->kernel->callers, key, strlen(key));
    if (!number) {
        number = ARENA_NEW(pass->arena, uint16_t);
        *number = race->kernel->caller_count++ % RACE_CALLERS + 1;
        map_put(pass->arena, &race->kernel->callers, key, strlen(key), number);
        pass_add_site(pass, call,
                      (struct site){.kind = SITE_CALL, .access.race_traits = *number, .argument = -1});
    }
    ptx_build_before(&pass->builder, call);
    PTX_EMIT(&pass->builder, "st.local.b32", PASS_FRAME(pass, race_caller),
             ptx_int(*number << RACE_VALUE_SHIFT));
}

/* Only the calls that may lead to an access are numbered, so that few share a number. */
static bool may_access(const struct ptx_function *function, int depth)
{
    if (!function || depth == MAX_CALL_DEPTH)
        return function;
    PTX_EACH_INSTR (instr, function->body)
        if ((access_is_in(instr) && instr->mnemonic->spaces[0] != PTX_PARAM &&
             instr->mnemonic->spaces[0] != PTX_LOCAL) ||
            may_access(survey_callee(instr), depth + 1))
            return true;
    return false;
}

void races_add_calls(struct pass *pass)
{
    if (!pass->kernel->races)
        pass->kernel->races = survey_races(pass);
    struct race_pass race = {.pass = pass, .kernel = pass->kernel->races};
    if (!race.kernel->written)
        return;
    pass->uses = ptx_find_uses(pass->arena, pass->builder.function);
    race.roots = roots_find(pass);
    race.roles = race_find_roles(pass);
    race.state = find_state(&race);
    ptx_stmts instrs = own_instrs(pass);
    /* An instruction's own access comes before what it releases. */
    struct ptx_operand needs_records = race_add_accesses(&race, instrs);
    if (!race.kernel->features && !race.reads_flags && !pass->kernel->calls_functions)
        pass->needs_race_state = needs_records;
    VEC_EACH (instr, instrs)
        race_add_order(&race, *instr);
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (instr->line && may_access(survey_callee(instr), 0))
            note_caller(&race, instr);
}

static struct ptx_operand shape_of(const struct race_rewrite *races, enum race_space space)
{
    uint32_t granule = races->narrowest[space];
    return ptx_int(granule ? __builtin_ctz(granule) << 1 | races->has_atomics[space] : RACE_UNWRITTEN);
}

bool races_start_thread(struct pass *kernel)
{
    struct ptx_builder *builder = &kernel->builder;
    const struct race_rewrite *races = kernel->kernel->races;
    if (!kernel->race_state)
        return false;
    ptx_build_before(builder, kernel->entry);
    struct race_pass race = {.pass = kernel,
                             .state = PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(kernel->race_state))};
    if (kernel->kernel->calls_functions) {
        PTX_EMIT(builder, "st.local.u32", PASS_FRAME(kernel, race), race.state);
        PTX_EMIT(builder, "st.local.b32", PASS_FRAME(kernel, race_caller), ptx_int(0));
    } else {
        pass_store_launch(kernel);
    }
    PTX_EMIT(builder, "st.local.b64", ptx_mem(kernel->race_state, offsetof(struct race_thread, frame)),
             PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(kernel->frame)));
    RACE_CALL(&race, HELPER_RACE_START, kernel->needs_race_state, ptx_int(races->features),
              shape_of(races, RACE_GLOBAL), shape_of(races, RACE_SHARED));
    return races->narrowest[RACE_SHARED];
}
