/* Counts the PTX instructions that warps execute. */
#include <gpudbg/tool.h>

static unsigned long long total;

static void add_calls(const gpudbg_function *function)
{
    for (size_t i = 0; i < function->instr_count; i++)
        gpudbg_pass_state(gpudbg_insert_call(function->instrs[i], "count", GPUDBG_BEFORE));
}

static void read_count(const gpudbg_launch *launch)
{
    unsigned long long count;
    /* A graph's kernels share the state, and the first to ask gets all of it. */
    if (!gpudbg_take_state(launch, &count) || (launch->is_in_graph && !count))
        return;
    fprintf(stderr, "count: launch %llu, %s%s: %llu\n", (unsigned long long)launch->number,
            launch->demangled_name, launch->is_in_graph ? " and the rest of its graph" : "", count);
    total += count;
}

static void show_total(void)
{
    fprintf(stderr, "count: %llu warp instructions\n", total);
}

GPUDBG_TOOL(.device_code_file = "count.ptx", .state_size = sizeof total, .exit = show_total,
            .function = add_calls, .after_launch = read_count);
