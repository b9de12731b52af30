#include "core/inspect/element.h"

static const struct {
    const char *name;
    struct element_format format;
} types[ELEMENT_TYPE_COUNT] = {{"unknown", {1, ELEMENT_IS_OPAQUE, 0}},
#define X(name, spelling, bytes, kind, fraction) {spelling, {bytes, ELEMENT_IS_##kind, fraction}},
                               ELEMENT_TYPES(X)
#undef X
};

struct element_format element_format(enum element_type type)
{
    return types[type].format;
}

const char *element_name(enum element_type type)
{
    return types[type].name;
}

enum element_type element_named(const char *name)
{
    for (int type = 0; type < ELEMENT_TYPE_COUNT; type++)
        if (same_text(types[type].name, name))
            return type;
    return ELEMENT_UNKNOWN;
}

enum element_type element_integer(uint32_t bytes, bool is_signed)
{
    for (int type = 0; type < ELEMENT_TYPE_COUNT; type++)
        if (types[type].format.bytes == bytes &&
            types[type].format.kind == (is_signed ? ELEMENT_IS_SIGNED : ELEMENT_IS_UNSIGNED))
            return type;
    return ELEMENT_UNKNOWN;
}

struct element_evidence evidence_combine(struct element_evidence a, struct element_evidence b)
{
    const struct element_evidence mixed = {.is_mixed = true};
    if (a.is_mixed || b.is_mixed)
        return mixed;
    if (!a.type || !b.type)
        return a.type ? a : b;
    struct element_format x = element_format(a.type), y = element_format(b.type);
    if (x.kind == ELEMENT_IS_FLOAT || y.kind == ELEMENT_IS_FLOAT || x.bytes != y.bytes)
        return a.type == b.type ? a : mixed;
    if (a.lacks_sign || b.lacks_sign)
        return a.lacks_sign ? b : a;
    return a.type == b.type ? a : (struct element_evidence){element_integer(x.bytes, true), true, false};
}

void layout_unravel(const struct layout *layout, uint64_t element, uint64_t indices[MAX_RANK])
{
    for (uint32_t axis = layout->rank; axis-- > 0;) {
        uint64_t length = layout->shape[axis] ? layout->shape[axis] : 1;
        indices[axis] = element % length;
        element /= length;
    }
}
