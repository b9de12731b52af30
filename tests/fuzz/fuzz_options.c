/* An environment, a variable to a line, through the options and all that reads their values later. */
#include "core/breaks/spec.h"
#include "core/inspect/buffer_list.h"
#include "core/record/choice.h"
#include "core/session/log_path.h"
#include "core/session/options.h"
#include "core/session/selection.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_VARIABLES = 64 };

static void hear(void *complaints, const char *line)
{
    REQUIRE(fuzz_is_harmless(line));
    ++*(int *)complaints;
}

static void evaluate_all(const char *list, spec_parser *parse)
{
    const uint64_t values[MAX_PROBE_VALUES] = {1, UINT64_MAX, 0x7fc00000};
    const struct condition_facts facts = {.types = ELEMENT_F32 << 16 | ELEMENT_I32 << 8, .values = values};
    for (char *item; (item = spec_list_next(&list)); free(item)) {
        struct point_spec spec;
        REQUIRE(parse(&spec, item, NULL));
        condition_holds(spec.condition.steps, spec.condition.count, &facts);
    }
}

static void use(const struct options *options)
{
    free(options->log ? log_path_expand(options->log) : NULL);
    free(options->kernels ? kernel_list_demangle(options->kernels) : NULL);
    kernel_list_selects(options->kernels, "_ZN2ns5scaleIfEEvPT_i");
    launch_list_selects(options->launches, 7);
    buffer_list_matches(options->inspect, 3, "weights");
    if (options->record)
        record_list_selects(options->record, 7);
    if (options->breakpoints)
        evaluate_all(options->breakpoints, breakpoint_parse);
    if (options->watchpoints)
        evaluate_all(options->watchpoints, watchpoint_parse);
    free(probe_set_of_lists(options->breakpoints, options->watchpoints));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *lines = fuzz_string(data, size);
    char *environment[MOST_VARIABLES + 1] = {0}, *rest = lines;
    for (int i = 0; i < MOST_VARIABLES; i++)
        environment[i] = strsep(&rest, "\n");
    struct options options;
    int complaints = 0;
    REQUIRE(options_load(&options, environment, hear, &complaints) || complaints);
    use(&options);
    options_release(&options);
    return 0;
}
