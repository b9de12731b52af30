/* PTX text, through the passes and the cache's form of their result. The text's length chooses the checks. */
#include "core/instrument/instrument.h"
#include "core/instrument/strip.h"
#include "core/load/plan_bytes.h"
#include "tests/fuzz/fuzz.h"

static void require_that_the_cache_keeps(const struct plan *plan)
{
    AUTO_TEXT struct text bytes = {0};
    struct plan read;
    REQUIRE(plan_to_bytes(plan, &bytes) && plan_from_bytes(&read, &bytes));
    REQUIRE(same_text(read.ptx, plan->ptx) && read.kernels.count == plan->kernels.count);
    plan_release(&read);
}

static void instrument(const struct ptx_module *module, size_t choice)
{
    static const struct {
        unsigned checks;
        const char *breakpoints, *watchpoints;
    } settings[] = {
        {CHECK_BOUNDS | CHECK_NAN | CHECK_INF, NULL, NULL},
        {CHECKS_ALL, NULL, NULL},
        {CHECK_BOUNDS, "nonfinite; ptx:20; a.cu:5 if %r1 > 0", "#1:rw"},
    };
    size_t setting = choice % COUNT_OF(settings);
    AUTO_FREE struct probe_set *probes =
        probe_set_of_lists(settings[setting].breakpoints, settings[setting].watchpoints);
    AUTO_FREE struct kernel_request *kernels = calloc(module->functions.count + 1, sizeof *kernels);
    REQUIRE(probes && kernels);
    struct instrument_request request = {
        .module = module,
        .checks = settings[setting].checks,
        .kernels = kernels,
        .keeps_original = choice % 2,
        .probes = probes->count ? probes : NULL,
    };
    VEC_EACH (function, module->functions)
        if ((*function)->is_kernel && (*function)->is_defined)
            kernels[request.kernel_count++].kernel = *function;
    struct plan plan;
    struct diag diag = {0};
    if (instrument_module(&request, &plan, &diag)) {
        REQUIRE(!request.keeps_original ||
                strip_original_length(plan.ptx, strlen(plan.ptx)) == module->source.length);
        require_that_the_cache_keeps(&plan);
    } else {
        REQUIRE(*diag.message);
    }
    plan_release(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *ptx = fuzz_string(data, size);
    struct ptx_module *module = ptx_parse(ptx, strip_original_length(ptx, strlen(ptx)), NULL);
    if (module)
        instrument(module, size);
    ptx_module_free(module);
    return 0;
}
