/* What an instruction's dotted name says: its opcode, types, state spaces and other modifiers. */
#pragma once

#include "core/base/map.h"

enum ptx_opcode {
    PTX_OP_UNKNOWN,
#define PTX_OPCODE(name, spelling, traits) PTX_OP_##name,
#include "core/ptx/opcodes.def"
#undef PTX_OPCODE
    PTX_OP_COUNT
};

enum ptx_trait {
    PTX_WRITES = 1,      /* registers in the first operand, unless it is an address, are results */
    PTX_PURE = 2,        /* the result depends on the operands alone, and nothing else changes */
    PTX_MEMORY = 4,      /* reads or writes memory through its address operands, if it has any */
    PTX_COLLECTIVE = 8,  /* other threads take part, so it must not be copied into a divergent path */
    PTX_ENDS_BLOCK = 16, /* control may not reach the next statement */
};

enum ptx_type {
    PTX_TYPE_NONE,
#define PTX_TYPE(name, spelling, bits, class, lanes) PTX_##name,
#include "core/ptx/types.def"
#undef PTX_TYPE
    PTX_TYPE_COUNT
};

enum ptx_class {
    PTX_CLASS_OPAQUE,
    PTX_CLASS_PREDICATE,
    PTX_CLASS_BITS,
    PTX_CLASS_UNSIGNED,
    PTX_CLASS_SIGNED,
    PTX_CLASS_FLOAT,
};

struct ptx_type_info {
    const char *spelling; /* without the dot */
    uint8_t bits;         /* of all lanes together */
    uint8_t lanes;        /* 2 for f16x2 */
    enum ptx_class class;
};

/* Qualifiers such as `::cta` stay in the modifier: `shared::cluster` is PTX_SHARED. */
enum ptx_space { PTX_GENERIC, PTX_REG, PTX_GLOBAL, PTX_SHARED, PTX_LOCAL, PTX_CONST, PTX_PARAM, PTX_TEX };

/* Instructions that are spelled alike share one of these. */
struct ptx_mnemonic {
    const char *text;       /* "ld.global.nc.v4.f32" */
    const char **modifiers; /* "global", "nc", "v4", "f32" */
    uint32_t modifier_count;
    enum ptx_opcode opcode;
    unsigned traits;
    enum ptx_type types[4];   /* in the order written: cvt has its result's first */
    enum ptx_space spaces[2]; /* likewise: a copy has its destination's first */
    uint8_t vector;           /* 1, 2, 4 or 8 */
};

const struct ptx_mnemonic *ptx_mnemonic_decode(struct arena *arena, const char *text, size_t length);
/* Decodes each spelling once, keeping it in `known`. */
const struct ptx_mnemonic *ptx_mnemonic_intern(struct arena *arena, struct map *known, const char *text,
                                               size_t length);
bool ptx_mnemonic_has(const struct ptx_mnemonic *mnemonic, const char *modifier);

const struct ptx_type_info *ptx_type_info(enum ptx_type type);
/* PTX_OP_UNKNOWN, PTX_TYPE_NONE and PTX_GENERIC for other words. The word comes without its dot. */
enum ptx_opcode ptx_opcode_named(const char *word, size_t length);
enum ptx_type ptx_type_named(const char *word, size_t length);
enum ptx_space ptx_space_named(const char *word, size_t length);
const char *ptx_space_name(enum ptx_space space);
