#include "core/instrument/pass.h"

#include "core/ptx/print.h"

enum { MAX_INLINE_DEPTH = 64, MAX_COPY_CHAIN = 16, LONGEST_INSTRUCTION = 200 };

static const char *keep(struct rewrite *rewrite, const char *text)
{
    struct arena *arena = &rewrite->plan->arena;
    size_t length = strlen(text);
    char *kept = map_get(&rewrite->strings, text, length);
    if (!kept) {
        kept = arena_string(arena, text, length);
        map_put(rewrite->arena, &rewrite->strings, kept, length, kept);
    }
    return kept;
}

static const struct image_location *new_location(struct rewrite *rewrite, const char *file, uint32_t line,
                                                 uint32_t column, const struct image_location *inlined_at)
{
    if (!file || !line)
        return inlined_at;
    struct image_location location = {
        .file = keep(rewrite, file), .line = line, .column = column, .inlined_at = inlined_at};
    return arena_copy(&rewrite->plan->arena, &location, sizeof location);
}

static const struct image_location *from_loc(struct rewrite *rewrite, const struct ptx_loc *loc, int depth)
{
    if (!loc || depth == MAX_INLINE_DEPTH)
        return NULL;
    return new_location(rewrite, ptx_file_path(rewrite->request->module, loc->file), loc->line, loc->column,
                        from_loc(rewrite, loc->inlined_at, depth + 1));
}

static const struct image_location *from_cubin(struct rewrite *rewrite, const struct image_location *found,
                                               int depth)
{
    if (!found || depth == MAX_INLINE_DEPTH)
        return NULL;
    return new_location(rewrite, found->file, found->line, found->column,
                        from_cubin(rewrite, found->inlined_at, depth + 1));
}

static const struct image_location *locate(struct rewrite *rewrite, const struct ptx_stmt *instr)
{
    const struct image_part *part = rewrite->request->part;
    if (instr->loc || !part || !part->is_embedded)
        return from_loc(rewrite, instr->loc, 0);
    return from_cubin(rewrite, image_locate(part, instr->line), 0);
}

/* As the user wrote it, on one line: the clone's registers may have other names. */
static const char *spelling(struct rewrite *rewrite, const struct ptx_stmt *instr)
{
    char line[LONGEST_INSTRUCTION + 1];
    size_t length = 0;
    for (size_t i = 0; i + 1 < instr->text.length && length < LONGEST_INSTRUCTION; i++) {
        char c = instr->text.start[i];
        if ((unsigned char)c > ' ')
            line[length++] = c;
        else if (length && line[length - 1] != ' ')
            line[length++] = ' ';
    }
    line[length] = '\0';
    return keep(rewrite, line);
}

uint32_t pass_add_site(struct pass *pass, const struct ptx_stmt *instr, struct site site)
{
    struct rewrite *rewrite = pass->kernel->rewrite;
    struct kernel_plan *plan = pass->kernel->plan;
    if (plan->sites.count + 1 >= SITE_MASK)
        arena_fail(pass->arena, instr->line, instr->column, "more than %d instructions to check", SITE_MASK);
    site.ptx_line = instr->line;
    site.instruction = spelling(rewrite, instr);
    site.function = keep(rewrite, pass->original->symbol->name);
    site.location = locate(rewrite, instr);
    VEC_PUSH(&rewrite->plan->arena, plan->sites, site);
    return plan->sites.count - 1;
}

void kernel_note_gap(struct kernel_rewrite *kernel, const char *what)
{
    VEC_EACH (gap, kernel->gaps)
        if (same_text(*gap, what))
            return;
    VEC_PUSH(kernel->rewrite->scratch, kernel->gaps, what);
}

struct ptx_operand pass_load_launch(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand words = ptx_vector(builder, PTX_OPERANDS(ptx_sym(ptx_new_register(builder, PTX_B64)),
                                                                ptx_sym(ptx_new_register(builder, PTX_B64))));
    if (pass->original->is_kernel)
        PTX_EMIT(builder, "ld.param.v2.b64", words, ptx_mem(pass->launch, 0));
    else
        PTX_EMIT(builder, "ld.local.v2.b64", words, PASS_FRAME(pass, launch));
    return words;
}

void pass_store_launch(struct pass *pass)
{
    PTX_EMIT(&pass->builder, "st.local.v2.b64", PASS_FRAME(pass, launch), pass_load_launch(pass));
}

struct ptx_operand pass_prepare_frame(struct pass *pass)
{
    if (!pass->kernel->calls_functions)
        pass_store_launch(pass);
    return PTX_VALUE(&pass->builder, PTX_B64, "cvta.local.u64", ptx_sym(pass->frame));
}

void pass_call_helper(struct pass *pass, enum helper helper, const struct ptx_operand *arguments,
                      uint32_t count)
{
    ptx_emit_call(&pass->builder, pass->kernel->rewrite->helpers[helper], arguments, count);
}

bool pass_is_in_call(const struct pass *pass, const struct ptx_stmt *stmt, bool was_in_call)
{
    if (ptx_opcode(stmt) != PTX_OP_ST || stmt->mnemonic->spaces[0] != PTX_PARAM)
        return was_in_call && ptx_opcode(stmt) != PTX_OP_CALL;
    const struct ptx_operand *address = ptx_address_of(stmt);
    VEC_EACH (result, pass->builder.function->results)
        if (address && address->symbol == *result)
            return was_in_call;
    return true;
}

struct detour pass_begin_detour(struct pass *pass, struct ptx_operand condition)
{
    struct ptx_builder *builder = &pass->builder;
    struct detour detour = {ptx_new_label(builder), ptx_new_label(builder)};
    ptx_guard(PTX_EMIT(builder, "bra", ptx_sym(detour.out)), condition.symbol, condition.negated);
    ptx_emit_label(builder, detour.back);
    ptx_build_at_end(builder, &pass->cold);
    ptx_emit_label(builder, detour.out);
    return detour;
}

const struct ptx_operand *pass_displaced_operand(const struct ptx_stmt *instr, int64_t *offset)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct ptx_operand *operands = instr->operands;
    if (instr->count < 2 || operands[0].kind != PTX_OPERAND_SYMBOL ||
        operands[1].kind != PTX_OPERAND_SYMBOL || operands[1].selector || operands[1].count)
        return NULL;
    *offset = operands[1].offset;
    if (opcode == PTX_OP_MOV || opcode == PTX_OP_CVTA)
        return &operands[1];
    if (opcode != PTX_OP_ADD || instr->count != 3 || operands[2].kind != PTX_OPERAND_INTEGER)
        return NULL;
    *offset = operands[1].bits + operands[2].bits;
    return &operands[1];
}

struct fixed_address pass_fixed_address(const struct pass *pass, const struct ptx_operand *address)
{
    struct ptx_symbol *symbol = address->symbol;
    uint64_t total = address->bits;
    for (int steps = 0; symbol && steps < MAX_COPY_CHAIN; steps++) {
        if (symbol->kind == PTX_SYM_VARIABLE)
            return (struct fixed_address){symbol, total};
        int64_t offset = 0;
        const struct ptx_stmt *write = ptx_only_write(&pass->uses, symbol);
        const struct ptx_operand *source = write ? pass_displaced_operand(write, &offset) : NULL;
        symbol = source ? source->symbol : NULL;
        total += offset;
    }
    return (struct fixed_address){0};
}
