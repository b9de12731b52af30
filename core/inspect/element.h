/* What a buffer holds. */
#pragma once

#include "core/base/util.h"
#include "core/device/elements.h"

enum { MAX_RANK = 8 };

/* What a kernel's code says of the elements behind a pointer. All zeroes is nothing. */
struct element_evidence {
    enum element_type type;
    bool lacks_sign; /* an integer that may as well be unsigned; `type` is the signed one */
    bool is_mixed;   /* they have no one type */
};

/* Elements in C order. With rank 0 there is no shape, only a count. */
struct layout {
    enum element_type type;
    bool is_declared, lacks_sign;
    uint64_t count; /* 0 if the type is unknown */
    uint32_t rank;
    uint64_t shape[MAX_RANK];
};

/* An unknown type has one byte. */
struct element_format element_format(enum element_type type);
const char *element_name(enum element_type type);
/* These two give ELEMENT_UNKNOWN if there is none. */
enum element_type element_named(const char *name);
enum element_type element_integer(uint32_t bytes, bool is_signed);

/* What holds if both are of the same elements. */
struct element_evidence evidence_combine(struct element_evidence a, struct element_evidence b);

/* Fills `layout->rank` indices. */
void layout_unravel(const struct layout *layout, uint64_t element, uint64_t indices[MAX_RANK]);
