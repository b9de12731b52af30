/* What holds of each integer on every path: the variable that it points into, and its lowest bits. */
#pragma once

#include "core/ptx/values.h"

enum address_kind {
    ADDRESS_UNSEEN,   /* no path has brought a value yet */
    ADDRESS_NUMBER,   /* it has no base */
    ADDRESS_VARIABLE, /* in the variable `base` */
    ADDRESS_ARGUMENT, /* the value of the kernel parameter `base`, taken to be a pointer */
    ADDRESS_MIXED,    /* made from addresses in some other way */
};

/* base + offset, where only the lowest `known` bits of the offset are known. */
struct address {
    enum address_kind kind;
    bool is_generic; /* cvta made it so */
    uint8_t known;   /* 64 for a constant */
    uint64_t offset;
    const struct ptx_symbol *base;
};

struct addresses {
    const struct ptx_dataflow *data;
    struct address *values;
};

struct addresses find_addresses(struct arena *arena, const struct ptx_dataflow *data);
struct address address_in(const struct addresses *addresses, const struct ptx_stmt *instr,
                          const struct ptx_operand *operand);
