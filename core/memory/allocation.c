#include "core/memory/allocation.h"

#include <inttypes.h>

void allocation_add_name(struct text *text, const struct allocation *allocation)
{
    if (allocation->kind == ALLOCATION_VARIABLE && allocation->name) {
        text_format(text, "variable %s", allocation->name);
        return;
    }
    const char *noun = allocation->kind != ALLOCATION_BLOCK ? "allocation"
                       : allocation->is_pool                ? "pool"
                                                            : "block";
    if (allocation->number)
        text_format(text, "%s #%" PRIu64, noun, allocation->number);
    else
        text_format(text, "the buffer at 0x%" PRIx64, allocation->base);
    if (allocation->name)
        text_format(text, " \"%s\"", allocation->name);
}
