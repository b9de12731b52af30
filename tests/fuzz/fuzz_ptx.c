/* PTX text, through the parser, the printer, the reader of debug sections and the linker. */
#include "core/breaks/debug_info.h"
#include "core/image/join.h"
#include "core/ptx/print.h"
#include "tests/fuzz/fuzz.h"

static void read_debug_info(void *module)
{
    debug_info_read(&((struct ptx_module *)module)->arena, module);
}

static void join_to_itself(const char *ptx)
{
    struct image_part part = {.ptx = ptx, .length = strlen(ptx), .options.text = ""}, joined;
    struct arena arena = {0};
    struct diag diag;
    image_join(&arena, (struct image_part[]){part, part}, 2, &joined, &diag);
    arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct diag diag = {0};
    struct ptx_module *module = ptx_parse((const char *)data, size, &diag);
    if (!module) {
        REQUIRE(*diag.message);
        return 0;
    }
    AUTO_TEXT struct text printed = {0};
    ptx_print_module(&printed, module);
    arena_run(&module->arena, read_debug_info, module, &diag);
    join_to_itself(module->source.start);
    ptx_module_free(module);
    return 0;
}
