/* The control-flow graph, values and uniformity. */
#include "core/base/text.h"
#include "core/ptx/uniform.h"
#include "tests/unit/suite.h"

struct analysis {
    struct ptx_module *module;
    struct ptx_flow *flow;
    struct ptx_uniform *uniform;
};

static void run_analyses(void *context)
{
    struct analysis *found = context;
    struct arena *arena = &found->module->arena;
    found->flow = ptx_find_flow(arena, ptx_find_kernel(found->module, "k"));
    found->uniform = ptx_find_uniform(arena, ptx_find_values(arena, found->flow));
}

static struct analysis analyse(const char *body)
{
    AUTO_FREE char *source = text_new(
        ".version 8.0\n.target sm_80\n.entry k(.param .u32 n) { .reg .b32 t, u, x; .reg .pred p, q;\n"
        "mov.u32 t, %%tid.x; ld.param.u32 u, [n]; setp.eq.u32 p, t, 0; setp.eq.u32 q, u, 0;\n%s }",
        body);
    struct diag diag;
    struct analysis found = {.module = ptx_parse(source, strlen(source), &diag)};
    ck_assert_msg(found.module, "%s", diag.message);
    ck_assert(arena_run(&found.module->arena, run_analyses, &found, &diag));
    return found;
}

/* Each is asked about x at its nanosleep. */
static const struct {
    const char *body;
    enum ptx_uniformity expected;
} uniformities[] = {
    {"add.u32 x, u, %ctaid.x; nanosleep.u32 x;", PTX_BLOCK_UNIFORM},
    {"add.u32 x, u, t; nanosleep.u32 x;", PTX_VARYING},
    {"mov.u32 x, t; mov.u32 x, u; nanosleep.u32 x;", PTX_BLOCK_UNIFORM},
    {"mov.u32 x, 0; @p mov.u32 x, 1; nanosleep.u32 x;", PTX_VARYING},
    {"mov.u32 x, t; @q mov.u32 x, 1; nanosleep.u32 x;", PTX_VARYING},
    {"mov.u32 x, 0; @q mov.u32 x, 1; nanosleep.u32 x;", PTX_BLOCK_UNIFORM},
    {"mov.u32 x, 0; @p bra A; mov.u32 x, 1; A: nanosleep.u32 x;", PTX_VARYING},
    {"mov.u32 x, 0; @q bra A; mov.u32 x, 1; A: nanosleep.u32 x;", PTX_BLOCK_UNIFORM},
    {"mov.u32 x, 0; @p bra A; @q bra A; mov.u32 x, 1; A: nanosleep.u32 x;", PTX_VARYING},
    {"mov.u32 x, 0; A: add.u32 x, x, 1; setp.lt.u32 p, x, t; @p bra A; nanosleep.u32 x;", PTX_VARYING},
    {"@p ret; mov.u32 x, 0; A: add.u32 x, x, 1; setp.lt.u32 p, x, u; @p bra A; nanosleep.u32 x;",
     PTX_BLOCK_UNIFORM},
    {"mov.u32 x, 0; A: @p bra B; membar.gl; B: add.u32 x, x, 1; @q bra A; nanosleep.u32 x;",
     PTX_BLOCK_UNIFORM},
    {"mov.u32 x, 0; T: .branchtargets A, B; brx.idx t, T; A: mov.u32 x, 1; B: nanosleep.u32 x;", PTX_VARYING},
    {"shfl.sync.idx.b32 x, t, 0, 31, -1; nanosleep.u32 x;", PTX_WARP_UNIFORM},
    {"shfl.sync.idx.b32 x, t, 0, 0x101f, -1; nanosleep.u32 x;", PTX_VARYING},
    {"vote.sync.ballot.b32 x, p, -1; nanosleep.u32 x;", PTX_WARP_UNIFORM},
    {"bar.red.popc.u32 x, 0, p; nanosleep.u32 x;", PTX_BLOCK_UNIFORM},
    {"ld.shared.u32 x, [u]; nanosleep.u32 x;", PTX_WARP_UNIFORM},
    {"ld.local.u32 x, [u]; nanosleep.u32 x;", PTX_VARYING},
    {"atom.shared.add.u32 x, [u], 1; nanosleep.u32 x;", PTX_VARYING},
};

START_TEST(uniformity_follows_data_and_control)
{
    struct analysis found = analyse(uniformities[_i].body);
    const struct ptx_stmt *last = found.flow->function->body.last;
    ck_assert_int_eq(ptx_uniformity_of(found.uniform, last, last->operands->symbol),
                     uniformities[_i].expected);
    ptx_module_free(found.module);
}
END_TEST

enum { LABELS = 12 };

static uint64_t reached_avoiding(const struct ptx_block *at, const struct ptx_block *avoided,
                                 enum ptx_direction direction, uint64_t reached)
{
    if (at == avoided || reached >> at->index & 1)
        return reached;
    reached |= UINT64_C(1) << at->index;
    VEC_EACH (next, *(direction == PTX_FORWARD ? &at->successors : &at->predecessors))
        reached = reached_avoiding(*next, avoided, direction, reached);
    return reached;
}

START_TEST(dominators_of_a_random_graph_are_the_blocks_that_cut_it)
{
    unsigned seed = _i;
    AUTO_TEXT struct text body = {0};
    for (int i = 0; i < LABELS; i++)
        text_format(&body, "L%d: %s bra L%d;\n", i, rand_r(&seed) % 5 ? "@p" : "", rand_r(&seed) % LABELS);
    struct analysis found = analyse(text_string(&body));
    const struct ptx_flow *flow = found.flow;
    for (enum ptx_direction way = PTX_FORWARD; way <= PTX_BACKWARD; way++) {
        const struct ptx_block *root = way == PTX_FORWARD ? flow->blocks : flow->exit;
        for (const struct ptx_block *by = flow->blocks; by <= flow->exit; by++) {
            uint64_t cut = reached_avoiding(root, NULL, way, 0) & ~reached_avoiding(root, by, way, 0);
            uint64_t dominated = 0;
            for (uint32_t i = 0; i <= flow->count; i++)
                dominated |= (uint64_t)ptx_dominates(by, &flow->blocks[i], way) << i;
            ck_assert_uint_eq(dominated, cut);
        }
    }
    ptx_module_free(found.module);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, uniformity_follows_data_and_control, uniformities);
    tcase_add_loop_test(tests, dominators_of_a_random_graph_are_the_blocks_that_cut_it, 0, 100);
}
