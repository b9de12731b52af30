#include "core/instrument/calls.h"

#include "core/instrument/prints.h"

void calls_add_frame_parameter(struct ptx_builder *builder, struct ptx_symbol **parameter)
{
    ptx_symbols *list = &builder->function->parameters;
    *parameter = ptx_new_variable(builder, PTX_PARAM, PTX_B64);
    VEC_PUSH(builder->arena, *list, *parameter);
    /* It goes first, since a function's last parameter may have no fixed size. */
    memmove(list->items + 1, list->items, (list->count - 1) * sizeof(struct ptx_symbol *));
    list->items[0] = *parameter;
}

static struct ptx_symbol *clone_of(const struct pass *pass, const struct ptx_function *original)
{
    struct ptx_symbol clone = {.name = pass_clone_name(pass, original), .kind = PTX_SYM_UNDECLARED};
    return arena_copy(pass->arena, &clone, sizeof clone);
}

/* Changes the callee, and passes `values` before the call's own arguments. */
static void redirect(struct ptx_builder *builder, struct ptx_stmt *call, struct ptx_symbol *callee,
                     const struct ptx_operand *values, uint32_t count)
{
    uint32_t at = ptx_callee_of(call) - call->operands;
    struct ptx_operand old = survey_arguments(call),
                       list = {.kind = PTX_OPERAND_LIST, .count = count + old.count};
    list.items = ARENA_ARRAY(builder->arena, struct ptx_operand, list.count);
    ptx_build_before(builder, call);
    for (uint32_t i = 0; i < list.count; i++)
        list.items[i] = i < count ? ptx_emit_argument(builder, PTX_B64, values[i]) : old.items[i - count];
    struct ptx_operand operands[] = {call->operands[0], ptx_sym(callee), list};
    call->operands = arena_copy(builder->arena, operands + !at, (at + 2) * sizeof *operands);
    call->count = at + 2;
}

/* ---- Calls through pointers ---- */

static struct ptx_symbol *new_like(struct ptx_builder *builder, const struct ptx_symbol *model)
{
    if (model->kind == PTX_SYM_REGISTER)
        return ptx_new_like(builder, model);
    struct ptx_symbol *copy = ptx_new_variable(builder, PTX_PARAM, model->type);
    copy->vector = model->vector;
    copy->variable->align = model->variable->align;
    copy->variable->size = model->variable->size;
    copy->variable->is_array = model->variable->is_array;
    return copy;
}

static void copy_parameter(struct ptx_builder *builder, struct ptx_symbol *to, struct ptx_symbol *from)
{
    const struct ptx_variable *variable = to->variable;
    uint64_t step = 1U << __builtin_ctzll(variable->size | variable->align | sizeof(uint64_t));
    enum ptx_type type = step == 8 ? PTX_B64 : step == 4 ? PTX_B32 : step == 2 ? PTX_B16 : PTX_B8;
    for (uint64_t at = 0; at < variable->size; at += step)
        PTX_EMIT(builder, ptx_typed(builder, "st.param", type), ptx_mem(to, at),
                 PTX_VALUE(builder, type == PTX_B8 ? PTX_B16 : type, ptx_typed(builder, "ld.param", type),
                           ptx_mem(from, at)));
}

/* Registers are passed on as they are. A parameter needs another, declared for the call. */
static struct ptx_operand stand_ins(struct ptx_builder *builder, struct ptx_symbol **own, uint32_t count)
{
    struct ptx_operand list = {.kind = PTX_OPERAND_LIST,
                               .count = count,
                               .items = ARENA_ARRAY(builder->arena, struct ptx_operand, count)};
    for (uint32_t i = 0; i < count; i++) {
        list.items[i] = ptx_sym(own[i]->kind == PTX_SYM_REGISTER ? own[i] : new_like(builder, own[i]));
        if (own[i]->kind != PTX_SYM_REGISTER)
            ptx_emit_declaration(builder, list.items[i].symbol);
    }
    return list;
}

enum { DISPATCH_FRAME, DISPATCH_POINTER, DISPATCH_FIRST_ARGUMENT };

/* Calls `callee` with the dispatcher's arguments, and returns its results. `prototype` may be NULL. */
static struct ptx_stmt *forward(struct ptx_builder *builder, struct ptx_symbol *callee,
                                struct ptx_symbol *prototype)
{
    const struct ptx_function *own = builder->function;
    struct ptx_symbol **parameters = own->parameters.items + DISPATCH_FIRST_ARGUMENT;
    struct ptx_operand results = stand_ins(builder, own->results.items, own->results.count);
    struct ptx_operand arguments =
        stand_ins(builder, parameters, own->parameters.count - DISPATCH_FIRST_ARGUMENT);
    for (uint32_t i = 0; i < arguments.count; i++)
        if (arguments.items[i].symbol != parameters[i])
            copy_parameter(builder, arguments.items[i].symbol, parameters[i]);
    struct ptx_operand operands[] = {results, ptx_sym(callee), arguments, ptx_sym(prototype)};
    struct ptx_stmt *call =
        ptx_emit(builder, "call", operands + !results.count, 4 - !results.count - !prototype);
    for (uint32_t i = 0; i < results.count; i++)
        if (results.items[i].symbol != own->results.items[i])
            copy_parameter(builder, own->results.items[i], results.items[i].symbol);
    ptx_emit(builder, "ret", NULL, 0);
    return call;
}

static void start_dispatcher(const struct pass *pass, struct ptx_builder *builder,
                             const struct ptx_function *model)
{
    struct ptx_function *dispatcher = builder->function = ARENA_NEW(pass->arena, struct ptx_function);
    struct ptx_symbol symbol = {
        .name = arena_format(pass->arena, "%s%u", pass->clones->stem, pass->clones->dispatchers.count),
        .kind = PTX_SYM_FUNCTION,
        .function = dispatcher};
    *dispatcher =
        (struct ptx_function){.symbol = arena_copy(pass->arena, &symbol, sizeof symbol), .is_defined = true};
    for (int i = 0; i < DISPATCH_FIRST_ARGUMENT; i++)
        VEC_PUSH(pass->arena, dispatcher->parameters, ptx_new_variable(builder, PTX_PARAM, PTX_B64));
    VEC_EACH (parameter, model->parameters)
        VEC_PUSH(pass->arena, dispatcher->parameters, new_like(builder, *parameter));
    VEC_EACH (result, model->results)
        VEC_PUSH(pass->arena, dispatcher->results, new_like(builder, *result));
    ptx_build_at_end(builder, &dispatcher->body);
    VEC_PUSH(pass->arena, pass->clones->dispatchers, dispatcher);
}

static void add_choice(const struct pass *pass, struct ptx_builder *builder,
                       const struct ptx_function *target, const struct ptx_operand *own)
{
    struct ptx_symbol *next = ptx_new_label(builder);
    struct ptx_operand address = PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(target->symbol));
    struct ptx_operand differs = PTX_VALUE(builder, PTX_PRED, "setp.ne.b64", own[DISPATCH_POINTER], address);
    ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(next)), differs.symbol, false);
    struct ptx_symbol *clone = clone_of(pass, survey_unaliased(target));
    redirect(builder, forward(builder, clone, NULL), clone, &own[DISPATCH_FRAME], 1);
    ptx_build_at_end(builder, &builder->function->body);
    ptx_emit_label(builder, next);
}

/* A function that calls the clone of whichever function it is given. Any other pointer is called as it is.
 * NULL if the module has no function that fits the call. */
static struct ptx_symbol *make_dispatcher(const struct pass *pass, const struct ptx_stmt *call)
{
    struct ptx_builder builder = {.arena = pass->arena,
                                  .prefix = arena_format(pass->arena, "%sd", pass->builder.prefix)};
    struct ptx_symbol *prototype = call->operands[call->count - 1].symbol;
    struct ptx_operand own[DISPATCH_FIRST_ARGUMENT] = {0};
    if (!prototype || prototype->kind != PTX_SYM_LABEL || !prototype->label)
        return NULL;
    VEC_EACH (target, pass->kernel->survey->targets) {
        if (!survey_call_fits(call, *target))
            continue;
        if (!builder.function) {
            start_dispatcher(pass, &builder, survey_unaliased(*target));
            for (int i = 0; i < DISPATCH_FIRST_ARGUMENT; i++)
                own[i] = PTX_VALUE(&builder, PTX_B64, "ld.param.b64",
                                   ptx_mem(builder.function->parameters.items[i], 0));
        }
        add_choice(pass, &builder, *target, own);
    }
    if (!builder.function)
        return NULL;
    ptx_emit_copy(&builder, prototype->label);
    forward(&builder, own[DISPATCH_POINTER].symbol, prototype);
    ptx_declare_registers(&builder);
    return builder.function->symbol;
}

/* One for each call would take room for the calls times the functions. */
static struct ptx_symbol *dispatcher_for(const struct pass *pass, const struct ptx_stmt *call)
{
    struct ptx_span prototype = survey_prototype(call);
    if (!prototype.length)
        return make_dispatcher(pass, call);
    struct ptx_symbol *dispatcher = map_get(&pass->clones->by_prototype, prototype.start, prototype.length);
    if (!dispatcher && (dispatcher = make_dispatcher(pass, call)))
        map_put(pass->arena, &pass->clones->by_prototype, prototype.start, prototype.length, dispatcher);
    return dispatcher;
}

static void redirect_indirect(struct pass *pass, struct ptx_stmt *call, struct ptx_operand frame)
{
    struct ptx_symbol *dispatcher = dispatcher_for(pass, call);
    if (dispatcher) {
        redirect(&pass->builder, call, dispatcher, PTX_OPERANDS(frame, *ptx_callee_of(call)));
        return;
    }
    kernel_note_gap(pass->kernel, "functions of other modules, called through pointers");
    pass->kernel->plan->has_unseen_accesses = pass->kernel->plan->reaches_unknown_memory = true;
}

/* ---- The heap ---- */

static void redirect_to_helper(struct pass *pass, struct ptx_stmt *call, enum helper helper)
{
    struct ptx_builder *builder = &pass->builder;
    if (helper == HELPER_FREE)
        PTX_EMIT(builder, "st.local.b32", PASS_FRAME(pass, site),
                 ptx_int(pass_add_site(pass, call, (struct site){.kind = SITE_FREE, .argument = -1})));
    redirect(builder, call, pass_helper(pass, helper)->symbol, PTX_OPERANDS(pass_prepare_frame(pass)));
}

/* ---- The chain of calls, which a finding shows ---- */

struct link {
    struct ptx_symbol *own; /* the function's device_call */
    struct ptx_operand outer;
};

static void link_call(struct pass *pass, struct link *link, struct ptx_stmt *call)
{
    struct ptx_builder *builder = &pass->builder;
    if (!link->own) {
        ptx_build_before(builder, pass->entry);
        ptx_emit_declaration(builder,
                             link->own = ptx_new_bytes(builder, PTX_LOCAL, sizeof(struct device_call)));
        link->outer = ptx_mem(link->own, offsetof(struct device_call, outer));
        PTX_EMIT(builder, "st.local.b64", link->outer,
                 PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, call)));
    }
    ptx_build_after(builder, call);
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(pass, call),
             PTX_VALUE(builder, PTX_B64, "ld.local.b64", link->outer));
    ptx_build_before(builder, call);
    PTX_EMIT(builder, "st.local.b32", ptx_mem(link->own, offsetof(struct device_call, site)),
             ptx_int(pass_add_site(pass, call, (struct site){.kind = SITE_CALL, .argument = -1})));
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(pass, call),
             PTX_VALUE(builder, PTX_B64, "cvta.local.u64", ptx_sym(link->own)));
}

void calls_redirect(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct link link = {0};
    PTX_EACH_INSTR (call, builder->function->body) {
        if (!call->line || !ptx_callee_of(call))
            continue;
        const struct ptx_function *callee = survey_callee(call);
        ptx_build_before(builder, call);
        if (callee && !callee->is_defined) {
            ptx_callee_of(call)->symbol = callee->symbol;
            prints_copy_call(pass, call, callee);
            if (survey_is_heap_call(callee))
                redirect_to_helper(pass, call, callee->results.count ? HELPER_MALLOC : HELPER_FREE);
            continue;
        }
        link_call(pass, &link, call);
        struct ptx_operand frame = PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(pass->frame));
        if (callee)
            redirect(builder, call, clone_of(pass, callee), &frame, 1);
        else
            redirect_indirect(pass, call, frame);
    }
}
