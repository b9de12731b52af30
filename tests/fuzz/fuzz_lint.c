/* PTX text, through the parser that goes on after a fault, every rule, and each form of output. */
#include "core/lint/lint.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *ptx = fuzz_string(data, size);
    struct lint_report report = {.file = "fuzzed.ptx"};
    struct diag diag;
    if (lint_module(&report, &(struct image_part){.ptx = ptx, .length = strlen(ptx)}, 0, &diag)) {
        AUTO_TEXT struct text out = {0};
        lint_add_text(&out, &report);
        lint_add_json(&out, &report);
        lint_add_sarif(&out, &report);
        REQUIRE(!out.failed && fuzz_is_harmless(text_string(&out)));
    }
    arena_release(&report.arena);
    return 0;
}
