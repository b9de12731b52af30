/* Questions about one instruction. */
#pragma once

#include "core/ptx/ir.h"

static inline enum ptx_opcode ptx_opcode(const struct ptx_stmt *stmt)
{
    return stmt->kind == PTX_STMT_INSTR ? stmt->mnemonic->opcode : PTX_OP_COUNT;
}

static inline bool ptx_has(const struct ptx_stmt *instr, const char *modifier)
{
    return ptx_mnemonic_has(instr->mnemonic, modifier);
}

/* An operand is its own only element, unless it is a vector or a pair. */
static inline uint32_t ptx_element_count(const struct ptx_operand *operand)
{
    return operand->count ? operand->count : 1;
}

static inline const struct ptx_operand *ptx_element_at(const struct ptx_operand *operand, uint32_t index)
{
    return operand->count ? &operand->items[index] : operand;
}

/* The register that the operand is, or that an address is based on; else NULL. */
struct ptx_symbol *ptx_register_of(const struct ptx_operand *operand);
/* The first address operand, or NULL. */
struct ptx_operand *ptx_address_of(const struct ptx_stmt *instr);
/* The bytes that a load, store, atomic or cp.async moves for one thread; 0 for other instructions. */
uint32_t ptx_access_size(const struct ptx_stmt *instr);
/* The operand that holds the instruction's results, or NULL. */
struct ptx_operand *ptx_result_of(const struct ptx_stmt *instr);
/* The operand that names the function, or holds its address, in a call. NULL for other statements. */
struct ptx_operand *ptx_callee_of(const struct ptx_stmt *stmt);

/* A literal's bits as a value of `type`: a float literal is converted to the type's width. */
uint64_t ptx_literal_bits(const struct ptx_operand *literal, enum ptx_type type);

enum ptx_use { PTX_READ = 1, PTX_WRITTEN = 2 };
/* What the instruction does to the memory at one of its address operands. */
unsigned ptx_address_use(const struct ptx_stmt *instr, uint32_t index);

typedef void ptx_visitor(struct ptx_symbol **symbol, unsigned use, void *context);

/* Shows `visit` the guard and every symbol among the operands. An unknown instruction is taken to read and
 * write them all. */
void ptx_visit_symbols(struct ptx_stmt *stmt, ptx_visitor *visit, void *context);
