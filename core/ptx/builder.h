/* Adds statements to a function, at a cursor. Needs the arena running. */
#pragma once

#include "core/ptx/instr.h"

enum { PTX_BYTES_ALIGNMENT = 16 }; /* of a new array */

struct ptx_builder {
    struct arena *arena;
    struct ptx_function *function;
    const char *prefix; /* of every new name; no name in the module starts with it */
    struct ptx_list *list;
    struct ptx_stmt *before; /* NULL for the end of the list */
    uint32_t names;
    struct map mnemonics;
};

void ptx_build_before(struct ptx_builder *builder, struct ptx_stmt *stmt);
void ptx_build_after(struct ptx_builder *builder, struct ptx_stmt *stmt);
void ptx_build_at_end(struct ptx_builder *builder, struct ptx_list *list);

/* New symbols. Registers are declared by ptx_declare_registers(), variables by ptx_emit_declaration(). */
const char *ptx_new_name(struct ptx_builder *builder);
struct ptx_symbol *ptx_new_register(struct ptx_builder *builder, enum ptx_type type);
struct ptx_symbol *ptx_new_label(struct ptx_builder *builder);
struct ptx_symbol *ptx_new_variable(struct ptx_builder *builder, enum ptx_space space, enum ptx_type type);
struct ptx_symbol *ptx_new_bytes(struct ptx_builder *builder, enum ptx_space space, uint32_t size);
/* A register of the same type. */
struct ptx_symbol *ptx_new_like(struct ptx_builder *builder, const struct ptx_symbol *model);

static inline struct ptx_operand ptx_sym(struct ptx_symbol *symbol)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_SYMBOL, .symbol = symbol};
}

static inline struct ptx_operand ptx_int(int64_t value)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_INTEGER, .offset = value};
}

static inline struct ptx_operand ptx_mem(struct ptx_symbol *base, int64_t offset)
{
    return (struct ptx_operand){.kind = PTX_OPERAND_ADDRESS, .symbol = base, .offset = offset};
}

/* "mov" and PTX_F32 make "mov.f32". */
const char *ptx_typed(struct ptx_builder *builder, const char *mnemonic, enum ptx_type type);

#define PTX_OPERANDS(...) \
    (const struct ptx_operand[]){__VA_ARGS__}, COUNT_OF(((const struct ptx_operand[]){__VA_ARGS__}))
#define PTX_EMIT(builder, mnemonic, ...) ptx_emit(builder, mnemonic, PTX_OPERANDS(__VA_ARGS__))
/* The same for an instruction whose result goes to a new register of `type`, which it gives. */
#define PTX_VALUE(builder, type, mnemonic, ...) \
    ptx_emit_value(builder, type, mnemonic, PTX_OPERANDS(__VA_ARGS__))

struct ptx_stmt *ptx_emit(struct ptx_builder *builder, const char *mnemonic,
                          const struct ptx_operand *operands, uint32_t count);
struct ptx_operand ptx_emit_value(struct ptx_builder *builder, enum ptx_type type, const char *mnemonic,
                                  const struct ptx_operand *sources, uint32_t count);
struct ptx_operand ptx_vector(struct ptx_builder *builder, const struct ptx_operand *items, uint32_t count);
void ptx_emit_move(struct ptx_builder *builder, struct ptx_symbol *to, struct ptx_operand from);
/* Sets every register in `result` to zero, if `guard` is true. */
void ptx_emit_zero(struct ptx_builder *builder, const struct ptx_operand *result, struct ptx_symbol *guard);
struct ptx_stmt *ptx_emit_label(struct ptx_builder *builder, struct ptx_symbol *label);
void ptx_emit_declaration(struct ptx_builder *builder, struct ptx_symbol *variable);
/* A copy with operands of its own. */
struct ptx_stmt *ptx_emit_copy(struct ptx_builder *builder, const struct ptx_stmt *stmt);
/* Declares and stores a parameter for a call. */
struct ptx_operand ptx_emit_argument(struct ptx_builder *builder, enum ptx_type type,
                                     struct ptx_operand value);
/* Calls a function whose parameters are scalars, and gives its result; that has no symbol if there is none.
 */
struct ptx_operand ptx_emit_call(struct ptx_builder *builder, const struct ptx_function *callee,
                                 const struct ptx_operand *arguments, uint32_t count);

/* `guard` may be NULL. */
static inline void ptx_guard(struct ptx_stmt *instr, struct ptx_symbol *guard, bool negated)
{
    instr->guard = guard;
    instr->guard_negated = negated;
}

/* Declares, at the top of the body, the registers that it uses and that are not parameters. */
void ptx_declare_registers(struct ptx_builder *builder);
