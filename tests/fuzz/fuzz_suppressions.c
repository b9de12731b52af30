/* A file of suppressions. The input is also each name of a finding, which the rule made for it must match. */
#include "core/session/suppressions.h"
#include "tests/fuzz/fuzz.h"

static void apply(const uint8_t *data, size_t size, const struct finding *finding)
{
    struct suppressions suppressions = {0};
    struct diag diag = {0};
    REQUIRE(suppressions_parse(&suppressions, (const char *)data, size, &diag) || *diag.message);
    suppressions_take(&suppressions, finding);
    AUTO_TEXT struct text out = {0};
    suppressions.path = strdup("fuzzed");
    render_suppressions(&out, &suppressions, 10);
    REQUIRE(fuzz_is_harmless(text_string(&out)));
    suppressions_release(&suppressions);
}

static void require_that_its_own_rule_matches(const struct finding *finding)
{
    AUTO_TEXT struct text rule = {0};
    text_format(&rule, SUPPRESSIONS_FORMAT " %d\n", SUPPRESSIONS_VERSION);
    suppression_add_for(&rule, finding);
    struct suppressions suppressions = {0};
    struct diag diag;
    REQUIRE(suppressions_parse(&suppressions, text_string(&rule), rule.length, &diag));
    REQUIRE(suppressions_take(&suppressions, finding));
    suppressions_release(&suppressions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct frame frame = {.function = "scale(float*, int)", .file = "/src/scale.cu", .line = 12};
    struct finding finding = {.kind = FINDING_OOB,
                              .severity = SEVERITY_ERROR,
                              .kernel = frame.function,
                              .message = "out-of-bounds write of 4 bytes",
                              .stack = {&frame, 1}};
    apply(data, size, &finding);
    AUTO_FREE char *name = fuzz_string(data, size);
    struct frame frames[] = {{.function = name, .file = name, .line = 12}, {.file = name, .line = 13}};
    finding.stack = (struct stack){frames, COUNT_OF(frames)};
    finding.kernel = finding.message = name;
    require_that_its_own_rule_matches(&finding);
    return 0;
}
