/* Replaces the float multiplications of a source line by ones that flip a bit of one thread's result:
 * INJECT_LINE, INJECT_THREAD and INJECT_BIT say which, and INJECT_LAUNCH when; by default the first. */
#include <gpudbg/tool.h>
#include <stdlib.h>
#include <string.h>

enum { FLIPPED_BITS };

static unsigned setting(const char *name, unsigned otherwise)
{
    const char *value = getenv(name);
    return value ? (unsigned)strtoul(value, NULL, 0) : otherwise;
}

static void pass_factor(gpudbg_call *call, const gpudbg_operand *factor)
{
    float constant = (float)factor->real;
    uint32_t bits;
    memcpy(&bits, &constant, sizeof bits);
    if (factor->reg)
        gpudbg_pass_register(call, factor->reg);
    else
        gpudbg_pass_u32(call, bits);
}

static void replace(const gpudbg_function *function)
{
    for (size_t i = 0; i < function->instr_count; i++) {
        const gpudbg_instr *instr = function->instrs[i];
        if (strcmp(instr->opcode, "mul.f32") != 0 || instr->line != setting("INJECT_LINE", 0))
            continue;
        gpudbg_call *call = gpudbg_insert_call(instr, "multiply_wrongly", GPUDBG_BEFORE);
        pass_factor(call, gpudbg_operand_at(instr, 1));
        pass_factor(call, gpudbg_operand_at(instr, 2));
        gpudbg_pass_u32(call, setting("INJECT_THREAD", 0));
        gpudbg_pass_launch_u32(call, FLIPPED_BITS);
        gpudbg_write_result(call, gpudbg_operand_at(instr, 0)->reg);
        gpudbg_remove(instr);
        gpudbg_print(stderr, "inject: replacing ", instr);
    }
}

static void choose_launch(const gpudbg_launch *launch)
{
    bool is_due = launch->number == setting("INJECT_LAUNCH", 1);
    gpudbg_set_launch_value(launch, FLIPPED_BITS, is_due ? 1U << setting("INJECT_BIT", 31) % 32 : 0);
}

GPUDBG_TOOL(.device_code_file = "inject.ptx", .function = replace, .before_launch = choose_launch);
