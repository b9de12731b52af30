#include "core/instrument/survey.h"

#include "core/instrument/float_library.h"
#include "core/ptx/uses.h"

enum { MAX_ALIAS_CHAIN = 8, MAX_CALL_DEPTH = 256 };

struct surveyor {
    struct arena *arena;
    const struct ptx_module *module;
    struct survey survey;
    struct map seen, seen_targets, seen_prototypes;
    const struct ptx_operand *callee; /* of the current instruction */
    const struct ptx_function *function;
    struct ptx_uses uses; /* of that function; found only when they are needed */
    bool polls, loops;
};

const struct ptx_function *survey_unaliased(const struct ptx_function *function)
{
    for (int hops = 0; function->alias_of && hops < MAX_ALIAS_CHAIN; hops++)
        function = function->alias_of;
    return function;
}

const struct ptx_function *survey_callee(const struct ptx_stmt *call)
{
    const struct ptx_operand *callee = ptx_callee_of(call);
    return callee && callee->symbol->kind == PTX_SYM_FUNCTION ? survey_unaliased(callee->symbol->function)
                                                              : NULL;
}

struct ptx_operand survey_arguments(const struct ptx_stmt *call)
{
    const struct ptx_operand *next = ptx_callee_of(call) + 1;
    return next < call->operands + call->count && next->kind == PTX_OPERAND_LIST ? *next
                                                                                 : (struct ptx_operand){0};
}

struct ptx_span survey_prototype(const struct ptx_stmt *call)
{
    const struct ptx_symbol *last = call->operands[call->count - 1].symbol;
    bool has_one =
        last && last->kind == PTX_SYM_LABEL && last->label && last->label->kind == PTX_STMT_PROTOTYPE;
    return has_one ? last->label->text : (struct ptx_span){0};
}

static bool fits(struct ptx_operand passed, ptx_symbols taken)
{
    for (uint32_t i = 0; i < taken.count && passed.count == taken.count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a list with a count has items
        const struct ptx_symbol *a = passed.items[i].symbol, *b = taken.items[i];
        uint64_t size = b->kind == PTX_SYM_VARIABLE ? b->variable->size : ptx_type_info(b->type)->bits / 8U;
        if (a &&
            size != (a->kind == PTX_SYM_VARIABLE ? a->variable->size : ptx_type_info(a->type)->bits / 8U))
            return false;
    }
    return passed.count == taken.count;
}

bool survey_call_fits(const struct ptx_stmt *call, const struct ptx_function *function)
{
    const struct ptx_operand *results = ptx_result_of(call);
    function = survey_unaliased(function);
    return function->is_defined && !function->is_kernel &&
           fits(survey_arguments(call), function->parameters) &&
           fits(results ? *results : (struct ptx_operand){0}, function->results);
}

bool survey_is_heap_call(const struct ptx_function *function)
{
    return !function->is_defined && function->parameters.count == 1 &&
           same_text(function->symbol->name, function->results.count ? "malloc" : "free");
}

bool survey_is_global(const struct ptx_symbol *symbol)
{
    return symbol->kind == PTX_SYM_VARIABLE &&
           (symbol->variable->space == PTX_GLOBAL || symbol->variable->space == PTX_CONST);
}

bool survey_is_literal(const struct ptx_symbol *symbol)
{
    static const char *const prefixes[] = {"$str",           "_$_str",      "__unnamed_",
                                           "__const_$",      "__cudart_",   "printfFormat_",
                                           "assertMessage_", "assertFile_", "assertFunc_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(symbol->name, prefixes[i]))
            return symbol->variable->initial_size && !symbol->variable->relocations.count;
    return false;
}

static bool is_new(struct surveyor *surveyor, const struct ptx_symbol *symbol)
{
    size_t length = strlen(symbol->name);
    if (map_get(&surveyor->seen, symbol->name, length))
        return false;
    map_put(surveyor->arena, &surveyor->seen, symbol->name, length, surveyor);
    return true;
}

static void reach_function(struct surveyor *surveyor, const struct ptx_function *function)
{
    if (!is_new(surveyor, function->symbol))
        return;
    VEC_PUSH(surveyor->arena, surveyor->survey.functions, function);
    const char *name = function->symbol->name;
    if (survey_is_heap_call(function)) {
        surveyor->survey.calls_heap = true;
        surveyor->survey.frees_blocks |= !function->results.count;
    } else if (!function->is_defined && !same_text(name, "vprintf") && !same_text(name, "__assertfail")) {
        surveyor->survey.reaches_unknown_memory = true;
    }
}

static void reach_symbol(struct ptx_symbol **found, unsigned use, void *context)
{
    struct surveyor *surveyor = context;
    struct survey *survey = &surveyor->survey;
    struct ptx_symbol *symbol = *found;
    if (symbol->kind == PTX_SYM_FUNCTION) {
        if (surveyor->callee && found == &surveyor->callee->symbol)
            reach_function(surveyor, survey_unaliased(symbol->function));
        else
            survey->uses_module_state = true;
    } else if (symbol->kind == PTX_SYM_VARIABLE && symbol->variable->owner) {
        survey->has_shared_in_functions |=
            symbol->variable->space == PTX_SHARED && !symbol->variable->owner->is_kernel;
    } else if (symbol->kind == PTX_SYM_VARIABLE && is_new(surveyor, symbol)) {
        VEC_PUSH(surveyor->arena, survey->variables, symbol);
        VEC_EACH (relocation, symbol->variable->relocations)
            if (relocation->symbol->kind == PTX_SYM_VARIABLE)
                reach_symbol(&relocation->symbol, use, context);
        survey->uses_module_state |= symbol->variable->space != PTX_SHARED && !survey_is_literal(symbol);
    }
}

/* A plain load may give the same stale value for ever, so a wait for another block needs one of these. */
static bool may_see_other_blocks(const struct ptx_stmt *instr)
{
    static const char *const past_l1[] = {"volatile", "acquire", "relaxed", "cv", "cg", "L1::no_allocate"};
    enum ptx_opcode opcode = ptx_opcode(instr);
    if (opcode == PTX_OP_FENCE || opcode == PTX_OP_MEMBAR || opcode == PTX_OP_NANOSLEEP ||
        opcode == PTX_OP_MULTIMEM || opcode == PTX_OP_UNKNOWN)
        return true;
    if (instr->mnemonic->spaces[0] != PTX_GLOBAL && instr->mnemonic->spaces[0] != PTX_GENERIC)
        return false;
    for (size_t i = 0; opcode == PTX_OP_LD && i < COUNT_OF(past_l1); i++)
        if (ptx_has(instr, past_l1[i]))
            return true;
    return opcode == PTX_OP_ATOM;
}

/* A function may be called in a loop. An atomic whose result is dropped, as in a histogram, sees nothing. */
static bool polls(struct surveyor *surveyor, const struct ptx_stmt *instr, bool is_in_callee)
{
    if (!may_see_other_blocks(instr))
        return false;
    if (!surveyor->uses.count)
        surveyor->uses = ptx_find_uses(surveyor->arena, (struct ptx_function *)surveyor->function);
    const struct ptx_symbol *result =
        ptx_opcode(instr) == PTX_OP_ATOM && instr->count ? ptx_register_of(instr->operands) : NULL;
    bool is_dropped = result && !is_in_callee && !ptx_has(instr, "acquire") && !ptx_has(instr, "acq_rel") &&
                      !ptx_uses_of(&surveyor->uses, result)->reads.count;
    return !is_dropped && (is_in_callee || instr->is_in_loop);
}

static bool may_branch_back(const struct ptx_stmt *instr)
{
    const struct ptx_symbol *target =
        ptx_opcode(instr) == PTX_OP_BRA && instr->count ? instr->operands->symbol : NULL;
    return ptx_opcode(instr) == PTX_OP_BRX ||
           (target && target->kind == PTX_SYM_LABEL && target->label && target->label->line <= instr->line);
}

static void note_target(struct ptx_symbol **found, unsigned use, void *context)
{
    (void)use;
    struct surveyor *surveyor = context;
    const struct ptx_symbol *symbol = *found;
    size_t length = strlen(symbol->name);
    if (symbol->kind != PTX_SYM_FUNCTION || map_get(&surveyor->seen_targets, symbol->name, length))
        return;
    map_put(surveyor->arena, &surveyor->seen_targets, symbol->name, length, surveyor);
    VEC_PUSH(surveyor->arena, surveyor->survey.targets, symbol->function);
}

/* A pointer may come from any kernel or variable of the module. */
static void find_targets(struct surveyor *surveyor)
{
    VEC_EACH (variable, surveyor->module->variables)
        VEC_EACH (relocation, (*variable)->variable->relocations)
            note_target(&relocation->symbol, PTX_READ, surveyor);
    VEC_EACH (function, surveyor->module->functions)
        PTX_EACH_INSTR (instr, (*function)->body)
            if (ptx_opcode(instr) != PTX_OP_CALL)
                ptx_visit_symbols(instr, note_target, surveyor);
}

static void follow_pointer(struct surveyor *surveyor, const struct ptx_stmt *call)
{
    struct survey *survey = &surveyor->survey;
    if (!survey->calls_indirectly && surveyor->module)
        find_targets(surveyor);
    survey->calls_indirectly = survey->uses_module_state = true;
    struct ptx_span prototype = survey_prototype(call);
    if (prototype.length && map_get(&surveyor->seen_prototypes, prototype.start, prototype.length))
        return;
    if (prototype.length)
        map_put(surveyor->arena, &surveyor->seen_prototypes, prototype.start, prototype.length, surveyor);
    VEC_EACH (target, survey->targets)
        if (survey_call_fits(call, *target))
            reach_function(surveyor, survey_unaliased(*target));
}

static void survey_instr(struct surveyor *surveyor, struct ptx_stmt *instr, bool is_in_callee)
{
    struct survey *survey = &surveyor->survey;
    surveyor->callee = ptx_callee_of(instr);
    ptx_visit_symbols(instr, reach_symbol, surveyor);
    const struct ptx_type_info *type = ptx_type_info(instr->mnemonic->types[0]);
    survey->has_floats |= type->class == PTX_CLASS_FLOAT;
    survey->has_halves |= type->class == PTX_CLASS_FLOAT && type->bits / type->lanes <= 16;
    survey->has_exponentials |= library_starts_exponential(instr);
    survey->callees_may_use_shared |=
        is_in_callee && instr->mnemonic->traits & PTX_MEMORY &&
        (instr->mnemonic->spaces[0] == PTX_SHARED || instr->mnemonic->spaces[0] == PTX_GENERIC ||
         instr->mnemonic->spaces[1] == PTX_SHARED);
    surveyor->polls = surveyor->polls || polls(surveyor, instr, is_in_callee);
    surveyor->loops |= may_branch_back(instr);
    survey->has_generic_parameter |=
        ptx_opcode(instr) == PTX_OP_CVTA && instr->mnemonic->spaces[0] == PTX_PARAM;
    if (surveyor->callee && !survey_callee(instr))
        follow_pointer(surveyor, instr);
    if (survey->calls_indirectly || ptx_opcode(instr) == PTX_OP_ALLOCA)
        survey->stack = STACK_OPEN;
}

/* `visits` has each function that is being searched, and each that has been. */
static bool recurses(struct arena *arena, struct map *visits, const struct ptx_function *function, int depth)
{
    static char is_open, is_done;
    const char *name = function->symbol->name, *visit = map_get(visits, name, strlen(name));
    if (visit || depth > MAX_CALL_DEPTH)
        return visit != &is_done;
    map_put(arena, visits, name, strlen(name), &is_open);
    PTX_EACH_INSTR (instr, function->body)
        if (survey_callee(instr) && recurses(arena, visits, survey_callee(instr), depth + 1))
            return true;
    map_put(arena, visits, name, strlen(name), &is_done);
    return false;
}

struct survey survey_kernel(struct arena *arena, const struct ptx_module *module,
                            const struct ptx_function *kernel)
{
    struct surveyor surveyor = {.arena = arena, .module = module};
    reach_function(&surveyor, kernel);
    for (uint32_t i = 0; i < surveyor.survey.functions.count; i++) {
        surveyor.function = surveyor.survey.functions.items[i];
        surveyor.uses = (struct ptx_uses){0};
        PTX_EACH_INSTR (instr, surveyor.function->body)
            survey_instr(&surveyor, instr, i > 0);
    }
    if (surveyor.survey.functions.count > 1 && recurses(arena, &(struct map){0}, kernel, 0))
        surveyor.survey.stack = STACK_RECURSIVE;
    surveyor.survey.may_wait_for_blocks =
        surveyor.polls && (surveyor.loops || surveyor.survey.stack == STACK_RECURSIVE);
    return surveyor.survey;
}

struct question {
    struct arena arena;
    const struct ptx_function *kernel;
    bool uses_state;
};

static void answer(void *context)
{
    struct question *question = context;
    question->uses_state = survey_kernel(&question->arena, NULL, question->kernel).uses_module_state;
}

bool survey_uses_module_state(const struct ptx_function *kernel, bool *uses_state, struct diag *diag)
{
    struct question question = {.kernel = kernel};
    bool is_answered = arena_run(&question.arena, answer, &question, diag);
    arena_release(&question.arena);
    *uses_state = question.uses_state;
    return is_answered;
}
