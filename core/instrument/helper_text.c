#include "core/instrument/helper_text.h"

#define FUNCTION_START "\n.visible .func "

extern const unsigned char device_helpers_ptx[];

static const char *next_function(const char *text)
{
    const char *found = strstr(text + 1, FUNCTION_START);
    return found ? found : text + strlen(text);
}

struct ptx_module *helper_parse(struct arena *arena, const char *name)
{
    const char *all = (const char *)device_helpers_ptx, *header_end = next_function(all), *start = header_end;
    const char *signature = arena_format(arena, " %s(", name);
    while (*start && !memmem(start, strcspn(start + 1, "\n") + 1, signature, strlen(signature)))
        start = next_function(start);
    if (!*start)
        arena_fail(arena, 0, 0, "gpudbg's own helpers lack %s", name);
    const char *text = arena_format(arena, "%.*s%.*s", (int)(header_end - all), all,
                                    (int)(next_function(start) - start), start);
    struct diag diag;
    struct ptx_module *module = ptx_parse(text, strlen(text), &diag);
    if (!module)
        arena_fail(arena, 0, 0, "gpudbg's own helpers: %s", diag.message);
    return module;
}
