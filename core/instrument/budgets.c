#include "core/instrument/budgets.h"

#include "core/ptx/clone.h"
#include "core/ptx/flow.h"
#include "core/tool/tool.h"

/* The budgets that code may run under: a bit for each multiple of 8 registers. The lowest is the launch's
 * own. */
typedef uint64_t budgets;

enum { LAUNCH_BUDGET = 1, BUDGET_STEP = 8, MOST_REGISTERS = 256 };

struct entered {
    struct ptx_builder *builder;
    budgets at_entry;
};

struct copying {
    struct arena *arena;
    const char *stem, *prefix; /* of the copies' names, and of the names inside them */
    struct map models;         /* by name: what may be copied */
    struct map by_name;
    VEC(struct entered) functions;
};

static budgets after(const struct ptx_stmt *instr, budgets before)
{
    if (ptx_opcode(instr) != PTX_OP_SETMAXNREG || !instr->count || instr->operands->bits > MOST_REGISTERS)
        return before;
    return (instr->guard ? before : 0) | 1ULL << instr->operands->bits / BUDGET_STEP;
}

/* At the start of each block. */
static budgets *find_budgets(struct arena *arena, const struct ptx_flow *flow, budgets at_entry)
{
    budgets *found = ARENA_ARRAY(arena, budgets, flow->count + 1);
    found[0] = at_entry;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        VEC_EACH (block, flow->order) {
            budgets now = found[(*block)->index];
            VEC_EACH (instr, (*block)->instrs)
                now = after(*instr, now);
            VEC_EACH (next, (*block)->successors) {
                has_grown |= (now & ~found[(*next)->index]) != 0;
                found[(*next)->index] |= now;
            }
        }
    }
    return found;
}

static void redirect(struct copying *copying, struct ptx_operand *callee, budgets now)
{
    const char *name = callee->symbol->name;
    const struct ptx_function *model = map_get(&copying->models, name, strlen(name));
    if (!model)
        return;
    name = arena_format(copying->arena, "%sbudgets%llx_%s", copying->stem, (unsigned long long)now, name);
    struct ptx_builder *copy = map_get(&copying->by_name, name, strlen(name));
    if (!copy) {
        copy = ARENA_NEW(copying->arena, struct ptx_builder);
        *copy = (struct ptx_builder){.arena = copying->arena, .prefix = copying->prefix};
        ptx_copy_function(copy, model, name);
        map_put(copying->arena, &copying->by_name, name, strlen(name), copy);
        VEC_PUSH(copying->arena, copying->functions, (struct entered){copy, now});
    }
    callee->symbol = copy->function->symbol;
}

/* ptxas forgets the budget across a call, so each call needs a path to it that passes no other. A guard that
 * is always true gives one. Each has its own test, or ptxas would merge them. */
static void make_optional(struct ptx_builder *builder, struct ptx_stmt *call)
{
    enum { IMPOSSIBLE_SIZE = 1 << 30 };
    struct ptx_symbol size = {.name = "%dynamic_smem_size", .kind = PTX_SYM_SPECIAL, .vector = 1};
    ptx_build_before(builder, call);
    struct ptx_operand bytes =
        PTX_VALUE(builder, PTX_B32, "mov.u32", ptx_sym(arena_copy(builder->arena, &size, sizeof size)));
    ptx_guard(
        call,
        PTX_VALUE(builder, PTX_PRED, "setp.ne.u32", bytes, ptx_int(IMPOSSIBLE_SIZE + call->position)).symbol,
        false);
}

static void redirect_calls(struct copying *copying, struct entered entered)
{
    const struct ptx_flow *flow = ptx_find_flow(copying->arena, entered.builder->function);
    const budgets *found = find_budgets(copying->arena, flow, entered.at_entry);
    VEC_EACH (block, flow->order) {
        budgets now = found[(*block)->index];
        VEC_EACH (instr, (*block)->instrs) {
            now = after(*instr, now);
            if (!ptx_callee_of(*instr))
                continue;
            redirect(copying, ptx_callee_of(*instr), now);
            if (!(*instr)->guard)
                make_optional(entered.builder, *instr);
        }
    }
}

/* Two copies of a function would not share its shared variables. */
static void add_model(struct copying *copying, const struct ptx_function *function)
{
    PTX_EACH_STMT (stmt, function->body)
        if (stmt->kind == PTX_STMT_VARIABLES && stmt->count && stmt->operands->symbol->variable->size &&
            stmt->operands->symbol->variable->space == PTX_SHARED)
            return;
    const char *name = function->symbol->name;
    map_put(copying->arena, &copying->models, name, strlen(name), (void *)function);
}

static void add_helpers_and_tools(struct copying *copying, const struct rewrite *rewrite)
{
    for (int i = 0; i < HELPER_COUNT; i++)
        if (rewrite->helpers[i])
            add_model(copying, rewrite->helpers[i]);
    for (uint32_t i = 0; i < MAX_TOOLS; i++)
        if (rewrite->called_tools >> i & 1)
            VEC_EACH (function, rewrite->request->toolbox->tools[i]->code->functions)
                if ((*function)->is_defined)
                    add_model(copying, *function);
}

bool budgets_are_set(const struct clones *clones)
{
    VEC_EACH (pass, clones->passes)
        PTX_EACH_INSTR (instr, (*pass)->builder.function->body)
            if (ptx_opcode(instr) == PTX_OP_SETMAXNREG)
                return true;
    return false;
}

void budgets_remove(const struct clones *clones)
{
    VEC_EACH (pass, clones->passes) {
        struct ptx_list *body = &(*pass)->builder.function->body;
        for (struct ptx_stmt *stmt = body->first, *next; stmt; stmt = next) {
            next = stmt->next;
            if (ptx_opcode(stmt) == PTX_OP_SETMAXNREG)
                ptx_list_remove(body, stmt);
        }
    }
}

void budgets_copy_callees(struct pass *kernel, function_list *callees)
{
    if (!budgets_are_set(kernel->clones))
        return;
    /* With a call through a pointer ptxas ignores the budgets anyway, and it can crash on the copies. */
    if (kernel->kernel->survey->calls_indirectly) {
        budgets_remove(kernel->clones);
        return;
    }
    struct copying copying = {.arena = kernel->arena,
                              .stem = kernel->clones->stem,
                              .prefix = arena_format(kernel->arena, "%sb", kernel->builder.prefix)};
    VEC_EACH (callee, *callees)
        add_model(&copying, *callee);
    add_helpers_and_tools(&copying, kernel->kernel->rewrite);
    redirect_calls(&copying, (struct entered){&kernel->builder, LAUNCH_BUDGET});
    for (uint32_t i = 0; i < copying.functions.count; i++) {
        redirect_calls(&copying, copying.functions.items[i]);
        VEC_PUSH(copying.arena, *callees, copying.functions.items[i].builder->function);
        ptx_declare_registers(copying.functions.items[i].builder);
    }
}
