/* A PTX module in memory. Names are resolved: an operand points at the symbol that its scope gave it. */
#pragma once

#include "core/base/map.h"
#include "core/ptx/mnemonic.h"

/* A `.loc`. */
struct ptx_loc {
    uint32_t file, line, column;
    const struct ptx_loc *inlined_at;
    const struct ptx_call_sites *candidates; /* for the parser: what else `inlined_at` may be */
};

enum ptx_symbol_kind {
    PTX_SYM_UNDECLARED,
    PTX_SYM_REGISTER,
    PTX_SYM_SPECIAL,  /* %tid, %laneid, %envreg3; a component such as .x is the operand's selector */
    PTX_SYM_VARIABLE, /* in any space but .reg; parameters too */
    PTX_SYM_FUNCTION,
    PTX_SYM_LABEL, /* of code, or of a .branchtargets, .calltargets or .callprototype */
};

enum ptx_linkage { PTX_INTERNAL, PTX_VISIBLE, PTX_EXTERN, PTX_WEAK, PTX_COMMON };

/* Part of an initial value that is an address: `size` bytes of (address + addend) >> shift. */
struct ptx_relocation {
    uint64_t offset;
    struct ptx_symbol *symbol;
    int64_t addend;
    uint8_t size, shift;
    bool generic; /* the generic address, not the one within the symbol's own space */
};

struct ptx_variable {
    enum ptx_space space;
    enum ptx_linkage linkage;
    uint32_t align; /* as declared, else that of the element */
    uint64_t size;  /* in bytes; 0 for `name[]` with no initialiser */
    bool is_array, is_managed;
    bool is_pointer;        /* a kernel parameter with .ptr */
    uint32_t pointee_align; /* of such a one, if it says; else 0 */
    const uint8_t *initial; /* the first `initial_size` bytes; the rest are zero */
    uint64_t initial_size;
    VEC(struct ptx_relocation) relocations;
    struct ptx_function *owner;   /* NULL at module scope */
    struct ptx_stmt *declaration; /* NULL for a parameter */
    const char *source;           /* a parameter's declaration as written, or NULL */
};

struct ptx_symbol {
    const char *name;
    enum ptx_symbol_kind kind;
    enum ptx_type type; /* of a register or a variable's element */
    uint8_t vector;     /* 1, or N for `.vN` */
    bool is_nested;     /* declared in inner braces, so its function may have others of this name */
    uint32_t index; /* a register's place in ptx_function.registers, a function's in ptx_module.functions */
    union {
        struct ptx_variable *variable;
        struct ptx_function *function;
        struct ptx_stmt *label;
    };
};

enum ptx_operand_kind {
    PTX_OPERAND_SYMBOL,  /* `symbol`, plus `offset` bytes for `table+8` or `table[2]` */
    PTX_OPERAND_INTEGER, /* `bits`; constant expressions are folded */
    PTX_OPERAND_F32,     /* `bits`, from a 0f literal */
    PTX_OPERAND_F64,     /* `bits`, from a 0d or decimal literal, whatever the instruction's type */
    PTX_OPERAND_ADDRESS, /* [symbol + offset]; `symbol` is NULL when absolute. `items`: [texture, ...] */
    PTX_OPERAND_VECTOR,  /* {items} */
    PTX_OPERAND_LIST,    /* (items), in a call */
    PTX_OPERAND_PAIR,    /* items[0]|items[1] */
    PTX_OPERAND_SINK,    /* _ */
    PTX_OPERAND_TEXT,    /* `selector` holds source text; only in instructions whose opcode is unknown */
};

struct ptx_operand {
    uint8_t kind; /* enum ptx_operand_kind */
    bool negated; /* !predicate, or -register in a video instruction */
    uint32_t count;
    struct ptx_operand *items;
    struct ptx_symbol *symbol;
    const char *selector; /* what follows the name, with its dot: ".x", ".b0", ".unified"; or NULL */
    union {
        int64_t offset;
        uint64_t bits;
    };
};

enum ptx_stmt_kind {
    PTX_STMT_INSTR,
    PTX_STMT_LABEL,     /* `symbol` */
    PTX_STMT_TARGETS,   /* `symbol`: .branchtargets or .calltargets (`text`), with `operands` */
    PTX_STMT_PROTOTYPE, /* `symbol`: `text` */
    PTX_STMT_REGISTERS, /* a .reg declaration: `text` */
    PTX_STMT_VARIABLES, /* any other declaration: `text`, with the symbols it declares as `operands` */
    PTX_STMT_FUNCTION,  /* `symbol`; a declaration if `text` is set, else the definition */
    PTX_STMT_OPEN,      /* { */
    PTX_STMT_CLOSE,     /* } */
    PTX_STMT_HEADER,    /* .version, .target or .address_size: `text` */
    PTX_STMT_DEBUG,     /* .file, .loc or .section: `text` */
    PTX_STMT_DIRECTIVE, /* .pragma, .alias and the like: `text` */
    /* A `// PRINTF` comment: `text`. Its `operands`, if any, are the format as a PTX_OPERAND_TEXT and then
     * registers. If the first is `negated`, it says instead why the comment makes no sense. */
    PTX_STMT_PRINT,
};

/* A stretch of text that does not end in NUL. */
struct ptx_span {
    const char *start;
    size_t length;
};

struct ptx_stmt {
    struct ptx_stmt *previous, *next;
    uint8_t kind; /* enum ptx_stmt_kind */
    bool guard_negated;
    bool is_in_loop; /* ptx_find_uses() sets this and the next two */
    uint32_t position, block;
    uint32_t line, column;     /* in the PTX; 0 for what a pass made */
    uint32_t count;            /* of operands */
    const struct ptx_loc *loc; /* NULL without line information */
    const struct ptx_mnemonic *mnemonic;
    struct ptx_operand *operands;
    union {
        struct ptx_symbol *guard; /* of an instruction, or NULL */
        struct ptx_symbol *symbol;
    };
    struct ptx_span text;            /* as written; empty for what a pass made */
    const struct ptx_stmt *made_for; /* the statement that a pass made it stand for, or NULL */
};

struct ptx_list {
    struct ptx_stmt *first, *last;
};

#define PTX_EACH_STMT(stmt, list) for (struct ptx_stmt *stmt = (list).first; stmt; (stmt) = (stmt)->next)
#define PTX_EACH_INSTR(stmt, list) \
    for (struct ptx_stmt *stmt = ptx_instr_from((list).first); stmt; (stmt) = ptx_instr_from((stmt)->next))

/* A directive between a function's parameters and its body: `.maxntid 256, 1, 1`, `.noreturn`. */
struct ptx_attribute {
    const char *name; /* without the dot */
    uint32_t values[3], count;
    const char *string; /* of a .pragma, with its quotes */
};

typedef VEC(struct ptx_symbol *) ptx_symbols;

struct ptx_function {
    struct ptx_symbol *symbol;
    const char *start; /* in the module's source; NULL for one that a pass made */
    enum ptx_linkage linkage;
    bool is_kernel, is_defined;
    bool is_damaged;                 /* ptx_parse_tolerantly() left a statement out */
    struct ptx_function *alias_of;   /* set by .alias */
    ptx_symbols results, parameters; /* .param variables, or registers */
    VEC(struct ptx_attribute) attributes;
    struct ptx_list body;
    ptx_symbols registers; /* those that the function names, parameters included */
    ptx_symbols variables; /* those that its body declares, in any scope */
};

struct ptx_file {
    uint32_t number;
    const char *path;
};

enum ptx_fault_kind { PTX_FAULT_SYNTAX, PTX_FAULT_DUPLICATE_LABEL, PTX_FAULT_DUPLICATE_NAME };

struct ptx_fault {
    enum ptx_fault_kind kind;
    struct diag diag;
    const struct ptx_loc *loc;
    struct ptx_function *function; /* or NULL */
};

struct ptx_module {
    struct arena arena;
    struct ptx_span source;
    unsigned version;      /* 85 for 8.5 */
    unsigned target;       /* 90 for sm_90a */
    char target_suffix;    /* 'a', 'f' or NUL */
    bool is_debug;         /* .target ..., debug */
    unsigned address_size; /* in bits */
    struct ptx_list items;
    VEC(struct ptx_function *) functions;
    ptx_symbols variables; /* at module scope */
    VEC(struct ptx_file) files;
    struct map symbols;
    /* The first use of a name that nothing declares; line 0 if there is none. It is no parse error, since a
     * later PTX version may predefine the name. */
    struct diag undeclared;
    VEC(struct ptx_fault) faults; /* what ptx_parse_tolerantly() went past */
};

/* The module keeps its own copy of `source`. NULL, with the position and cause in `diag`, for bad PTX. */
struct ptx_module *ptx_parse(const char *source, size_t length, struct diag *diag);
/* The same, but it needs no header, and notes each fault and goes on. The module is fit only to be examined.
 * NULL when memory runs out. */
struct ptx_module *ptx_parse_tolerantly(const char *source, size_t length, struct diag *diag);
void ptx_module_free(struct ptx_module *module);

/* These give NULL when there is no such thing. */
struct ptx_symbol *ptx_find_symbol(const struct ptx_module *module, const char *name);
struct ptx_function *ptx_find_kernel(const struct ptx_module *module, const char *name);
const char *ptx_file_path(const struct ptx_module *module, uint32_t number);
const struct ptx_attribute *ptx_find_attribute(const struct ptx_function *function, const char *name);
/* The most threads in a block, for a kernel that states its size; else 0. */
uint32_t ptx_stated_threads(const struct ptx_function *kernel);
/* The first instruction at or after `stmt`. */
struct ptx_stmt *ptx_instr_from(struct ptx_stmt *stmt);

/* Where a kernel's parameter lies in its argument buffer. The parameter count gives the buffer's size. */
uint32_t ptx_parameter_offset(const struct ptx_function *kernel, uint32_t index);

/* Inserts at the end when `before` is NULL. */
void ptx_list_insert(struct ptx_list *list, struct ptx_stmt *before, struct ptx_stmt *stmt);
void ptx_list_remove(struct ptx_list *list, struct ptx_stmt *stmt);
