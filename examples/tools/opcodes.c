/* Counts how often threads execute each opcode. */
#include <gpudbg/tool.h>
#include <string.h>

enum { MOST = 1024, LONGEST = 96 };

static char names[MOST][LONGEST] = {"(others)"};
static unsigned name_count = 1;
static unsigned long long totals[MOST];

static unsigned number_of(const char *opcode)
{
    for (unsigned i = 1; i < name_count; i++)
        if (strncmp(names[i], opcode, LONGEST - 1) == 0)
            return i;
    if (name_count == MOST)
        return 0;
    snprintf(names[name_count], LONGEST, "%s", opcode);
    return name_count++;
}

static void add_calls(const gpudbg_function *function)
{
    for (size_t i = 0; i < function->instr_count; i++) {
        gpudbg_call *call = gpudbg_insert_call(function->instrs[i], "count", GPUDBG_BEFORE);
        gpudbg_pass_guard(call);
        gpudbg_pass_state(call);
        gpudbg_pass_u32(call, number_of(function->instrs[i]->opcode));
    }
}

static void read_counts(const gpudbg_launch *launch)
{
    unsigned long long counts[MOST];
    gpudbg_take_state(launch, counts);
    for (unsigned i = 0; i < name_count; i++)
        totals[i] += counts[i];
}

static void show_totals(void)
{
    for (unsigned i = 0; i < name_count; i++)
        if (totals[i])
            fprintf(stderr, "opcodes: %12llu %s\n", totals[i], names[i]);
}

GPUDBG_TOOL(.device_code_file = "opcodes.ptx", .state_size = sizeof totals, .exit = show_totals,
            .function = add_calls, .after_launch = read_counts);
