/* A tool that does what the variable WITNESS names to subject.ptx, and prints all that it is told. */
#include <gpudbg/tool.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#ifndef CODE
#define CODE "witness.ptx"
#endif
#ifndef VERSION
#define VERSION GPUDBG_TOOL_API_VERSION
#endif

enum { MOST_TAGS = 64, FLOOD = 100000 };

struct sighting {
    uint32_t tag, thread;
    uint64_t value;
};

static const char *tags[MOST_TAGS];
static uint32_t tag_count;
static const gpudbg_function *current;

static bool is_asked(const char *what)
{
    const char *asked = getenv("WITNESS");
    return asked && strcmp(asked, what) == 0;
}

/* NULL, which every call lets pass, if it is in another function. */
static const gpudbg_instr *at(const char *text)
{
    for (size_t i = 0; i < current->instr_count; i++)
        if (strstr(current->instrs[i]->text, text))
            return current->instrs[i];
    return NULL;
}

static const gpudbg_register *named(const char *name)
{
    return gpudbg_find_register(current, name);
}

static gpudbg_call *see(const char *function, const char *tag, const char *text, gpudbg_position position)
{
    gpudbg_call *call = gpudbg_insert_call(at(text), function, position);
    if (!call)
        return NULL;
    tags[tag_count] = tag;
    gpudbg_pass_channel(call);
    gpudbg_pass_u32(call, tag_count++);
    return call;
}

static gpudbg_call *see32(const char *tag, const char *text)
{
    return see("see32", tag, text, GPUDBG_BEFORE);
}

static gpudbg_call *see64(const char *tag, const char *text)
{
    return see("see64", tag, text, GPUDBG_BEFORE);
}

static void pass_everything(void)
{
    gpudbg_pass_guard(see32("no guard", "st.global"));
    gpudbg_pass_guard(see32("guard", "cp.async.ca"));
    gpudbg_pass_guard(see32("negated guard", "bra done"));
    gpudbg_pass_predicate(see32("predicate", "st.global"), named("%odd"));
    gpudbg_pass_predicates(see32("predicates", "st.global"), 0);
    gpudbg_pass_u32(see32("u32", "st.global"), 0xdeadbeef);
    gpudbg_pass_u64(see64("u64", "st.global"), 0xfedcba9876543210);
    gpudbg_pass_register(see32("16 bits", "st.global"), named("%short"));
    gpudbg_pass_register(see32("float", "st.global"), named("%real"));
    gpudbg_pass_register(see64("64 bits", "st.global"), named("%out"));
    gpudbg_pass_register(see32("before", "@%biased"), named("%sum"));
    gpudbg_pass_register(see("see32", "after", "@%biased", GPUDBG_AFTER), named("%sum"));
    gpudbg_pass_register(see("see32", "result", "[answer]", GPUDBG_AFTER), named("%result"));
    gpudbg_pass_register(see32("in callee", "shl.b32"), named("%v"));
    gpudbg_pass_launch_u32(see32("launch u32", "st.global"), 0);
    gpudbg_pass_launch_u64(see64("launch u64", "shl.b32"), GPUDBG_LAUNCH_VALUES - 1);
    gpudbg_pass_constant_word(see32("constant", "st.global"), "table", 4);
    gpudbg_pass_parameter_word(see32("parameter", "st.global"), 8);
    gpudbg_pass_parameter_word(see32("two parameters", "shl.b32"), 12);
    gpudbg_pass_address(see64("address", "st.global"), 0);
    gpudbg_pass_address(see64("second address", "cp.async.ca"), 1);
    gpudbg_pass_address(see("see_word_at", "shared", "st.shared", GPUDBG_AFTER), 0);
    gpudbg_pass_address(see("see_word_at", "local", "st.local", GPUDBG_AFTER), 0);
}

static void call_in_order(void)
{
    gpudbg_pass_u32(see("see32", "order", "st.global", GPUDBG_AFTER), 3);
    gpudbg_pass_u32(see32("order", "st.global"), 1);
    gpudbg_pass_u32(see("see32", "order", "st.global", GPUDBG_AFTER), 4);
    gpudbg_pass_u32(see32("order", "st.global"), 2);
}

static void pass_launch_value(void)
{
    gpudbg_pass_launch_u32(see32("launch u32", "st.global"), 0);
}

static void set_register(const char *text, const char *name, uint32_t value)
{
    gpudbg_call *call = gpudbg_insert_call(at(text), "same", GPUDBG_BEFORE);
    gpudbg_pass_u32(call, value);
    gpudbg_write_result(call, named(name));
    gpudbg_remove(at(text));
}

static void replace(void)
{
    set_register("shl.b32", "%w", 7);
    set_register("%odd, %bit", "%odd", 1);
}

static void remove_addition(void)
{
    gpudbg_remove(at("1000"));
}

static void flood(void)
{
    gpudbg_pass_u32(see("flood", "flood", "st.global", GPUDBG_BEFORE), FLOOD);
}

static void describe(void)
{
    fprintf(stderr, "function %s of %s, calling %s\n", current->name, current->kernel->name,
            current->callee_count ? current->callees[0]->name : "nothing");
    for (size_t i = 0; i < current->block_count; i++)
        fprintf(stderr, "block %zu: %zu from %zu, %zu successors\n", i, current->blocks[i]->instr_count,
                current->blocks[i]->first, current->blocks[i]->successor_count);
    for (size_t i = 0; i < current->instr_count; i++) {
        const gpudbg_instr *instr = current->instrs[i];
        gpudbg_print_decoded(stderr, instr);
        fprintf(stderr, "  offset: %zu\n  past the last operand: %d\n", instr->offset,
                gpudbg_operand_at(instr, instr->operand_count)->kind);
    }
}

static void make_mistake(void)
{
    remove_addition();
    if (is_asked("unknown function"))
        gpudbg_pass_guard(gpudbg_insert_call(at("st.global"), "missing", GPUDBG_BEFORE));
    if (is_asked("too few"))
        see32("", "st.global");
    if (is_asked("too many"))
        gpudbg_pass_guard(see("same", "", "st.global", GPUDBG_BEFORE));
    if (is_asked("wrong size"))
        gpudbg_pass_u64(see32("", "st.global"), 0);
    if (is_asked("no address"))
        gpudbg_pass_address(see64("", "and.b32"), 0);
    if (is_asked("no register"))
        gpudbg_pass_register(see32("", "st.global"), named("%none"));
    if (is_asked("no constant"))
        gpudbg_pass_constant_word(see32("", "st.global"), "table", 12);
    if (is_asked("no parameter"))
        gpudbg_pass_parameter_word(see32("", "st.global"), 16);
    if (is_asked("no result"))
        gpudbg_write_result(see32("", "st.global"), named("%sum"));
}

static void edit(const gpudbg_function *function)
{
    static const struct {
        const char *name;
        void (*edit)(void);
    } edits[] = {
        {"arguments", pass_everything}, {"order", call_in_order},    {"launch value", pass_launch_value},
        {"replace", replace},           {"remove", remove_addition}, {"flood", flood},
        {"describe", describe}};
    current = function;
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        if (is_asked(edits[i].name)) {
            edits[i].edit();
            return;
        }
    }
    make_mistake();
}

static void take(const void *record)
{
    static uint64_t flooded[32];
    const struct sighting *seen = record;
    if (is_asked("flood") && seen->value == flooded[seen->thread]++ && flooded[seen->thread] < FLOOD)
        return;
    fprintf(stderr, "seen: %s: %u: %" PRIu64 "\n", tags[seen->tag], seen->thread, seen->value);
}

static void start(void)
{
    fputs("told: start\n", stderr);
}

static void end(void)
{
    fputs("told: exit\n", stderr);
}

static void note_module(const gpudbg_module *module)
{
    fprintf(stderr, "told: module, %s\n", module->refusal ? module->refusal : "usable");
}

static void before(const gpudbg_launch *launch)
{
    gpudbg_set_launch_value(launch, 0, 500 + launch->number);
    gpudbg_set_launch_value(launch, GPUDBG_LAUNCH_VALUES - 1, 0x123456789abc);
    fprintf(stderr, "told: before %s %" PRIu64 ", %u threads, %s%s\n", launch->name, launch->number,
            launch->block[0], launch->is_instrumented ? "instrumented" : "original",
            launch->is_in_graph ? ", in a graph" : "");
}

static void after(const gpudbg_launch *launch)
{
    fprintf(stderr, "told: after %" PRIu64 "\n", launch->number);
}

static void note_call(const gpudbg_driver_call *call)
{
    if (strcmp(call->name, "cuMemAlloc") == 0)
        fprintf(stderr, "told: %s %s %d\n", call->symbol, call->has_returned ? "gave" : "begins",
                call->result);
}

const gpudbg_tool gpudbg_tool_main = {
    .api_version = VERSION,
    .device_code_file = CODE,
    .record_size = sizeof(struct sighting),
    .start = start,
    .exit = end,
    .module_load = note_module,
    .function = edit,
    .before_launch = before,
    .after_launch = after,
    .driver_call = note_call,
    .record = take,
};
