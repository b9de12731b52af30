#include "core/session/default_suppressions.h"

#include "core/session/names.h"
#include "core/session/selection.h"

extern const unsigned char default_suppressions_text[];

void default_suppressions_load(struct suppressions *defaults)
{
    const char *text = (const char *)default_suppressions_text;
    struct diag diag;
    suppressions_parse(defaults, text, strlen(text), &diag);
}

bool default_suppressions_name(const struct suppressions *defaults, const char *kernel)
{
    for (size_t i = 0; i < defaults->count; i++) {
        const char *glob = defaults->rules[i].fields[RULE_KERNEL];
        if (!glob || name_glob_matches(glob, kernel))
            return true;
    }
    return false;
}

static bool has_users_frame(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->frames[i].file && !is_toolkit_file(stack->frames[i].file))
            return true;
    return false;
}

bool default_suppressions_take(struct suppressions *defaults, const struct finding *finding)
{
    return !has_users_frame(&finding->stack) && !has_users_frame(&finding->other_stack) &&
           suppressions_take(defaults, finding);
}
