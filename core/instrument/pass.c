#include "core/instrument/pass.h"

#include "core/instrument/helper_text.h"
#include "core/ptx/clone.h"
#include "core/session/names.h"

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

const char *pass_keep_text(struct pass *pass, const char *text)
{
    return keep(pass->kernel->rewrite, text);
}

const char *pass_clone_name(const struct pass *pass, const struct ptx_function *original)
{
    return arena_format(pass->arena, "%s%s", pass->clones->stem, original->symbol->name);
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

/* The compiler gives line 0 to code that it has merged or expanded. That is put down to the line before it.
 */
const struct image_location *pass_locate(struct pass *pass, const struct ptx_stmt *instr)
{
    enum { MAX_STEPS = 4096 };
    const struct image_part *part = pass->kernel->rewrite->request->part;
    bool has_lines = instr->loc || (part && part->is_embedded);
    const struct image_location *location = locate(pass->kernel->rewrite, instr);
    for (int steps = 0; has_lines && !location && (instr = instr->previous) && steps < MAX_STEPS; steps++)
        if (instr->kind == PTX_STMT_INSTR && instr->line)
            location = locate(pass->kernel->rewrite, instr);
    return location;
}

void pass_restore_inline_chains(struct pass *pass)
{
    const struct ptx_module *module = pass->kernel->rewrite->request->module;
    const struct ptx_loc *users = NULL, *seen = NULL, *chained = NULL;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!module->is_debug || !instr->loc || instr->loc->inlined_at || !instr->loc->line)
            continue;
        if (instr->loc != seen) {
            bool is_toolkits = is_toolkit_file(ptx_file_path(module, (seen = instr->loc)->file));
            struct ptx_loc inside = {seen->file, seen->line, seen->column, .inlined_at = users};
            chained = is_toolkits ? arena_copy(pass->arena, &inside, sizeof inside) : (users = seen);
        }
        instr->loc = chained;
    }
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
    site.location = pass_locate(pass, instr);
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

static struct ptx_operand new_pair(struct ptx_builder *builder)
{
    struct ptx_operand first = ptx_sym(ptx_new_register(builder, PTX_B64));
    return ptx_vector(builder, PTX_OPERANDS(first, ptx_sym(ptx_new_register(builder, PTX_B64))));
}

struct ptx_operand pass_load_launch(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand words = new_pair(builder);
    if (pass->original->is_kernel)
        PTX_EMIT(builder, "ld.param.v2.b64", words, ptx_mem(pass->launch, 0));
    else
        PTX_EMIT(builder, "ld.local.v2.b64", words, PASS_FRAME(pass, launch));
    return words;
}

void pass_store_launch(struct pass *pass)
{
    PTX_EMIT(&pass->builder, "st.local.v2.b64", PASS_FRAME(pass, launch), pass_load_launch(pass));
    PTX_EMIT(&pass->builder, "st.local.b64", PASS_FRAME(pass, call), ptx_int(0));
}

enum { PRIVATE_ORIGIN_BYTES = sizeof(uint64_t) << PRIVATE_ORIGIN_BITS };

struct ptx_operand pass_private_origins(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    if (!pass->clones->private_origins) {
        pass->clones->private_origins = ptx_new_bytes(builder, PTX_LOCAL, PRIVATE_ORIGIN_BYTES);
        pass->clones->private_origins->name = arena_format(pass->arena, "%sorigins", builder->prefix);
    }
    return pass->original->is_kernel
               ? PTX_VALUE(builder, PTX_B64, "mov.u64", ptx_sym(pass->clones->private_origins))
               : PTX_VALUE(builder, PTX_B64, "ld.local.b64", PASS_FRAME(pass, private_origins));
}

void pass_start_private_origins(struct pass *kernel)
{
    struct ptx_builder *builder = &kernel->builder;
    struct ptx_symbol *table = kernel->clones->private_origins;
    if (!table)
        return;
    ptx_build_before(builder, builder->function->body.first);
    ptx_emit_declaration(builder, table);
    ptx_build_before(builder, kernel->entry);
    for (int at = 0; at < PRIVATE_ORIGIN_BYTES; at += 2 * sizeof(uint64_t))
        PTX_EMIT(builder, "st.local.v2.b64", ptx_mem(table, at),
                 ptx_vector(builder, PTX_OPERANDS(ptx_int(0), ptx_int(0))));
    PTX_EMIT(builder, "st.local.b64", PASS_FRAME(kernel, private_origins), pass_private_origins(kernel));
}

struct ptx_operand pass_prepare_frame(struct pass *pass)
{
    if (!pass->kernel->calls_functions)
        pass_store_launch(pass);
    return PTX_VALUE(&pass->builder, PTX_B64, "cvta.local.u64", ptx_sym(pass->frame));
}

const struct ptx_function *pass_helper(struct pass *pass, enum helper helper)
{
    static const char *const names[HELPER_COUNT] = {
#define HELPER(enumerator, name) #name,
#include "core/instrument/helpers.def"
#undef HELPER
    };
    struct rewrite *rewrite = pass->kernel->rewrite;
    if (!rewrite->helpers[helper]) {
        struct ptx_builder builder = {.arena = rewrite->arena, .prefix = rewrite->prefix};
        rewrite->helper_modules[helper] = helper_parse(rewrite->arena, names[helper]);
        ptx_clone_function(&builder,
                           ptx_find_symbol(rewrite->helper_modules[helper], names[helper])->function,
                           arena_format(rewrite->arena, "%s%s", rewrite->prefix, names[helper]));
        ptx_declare_registers(&builder);
        rewrite->helpers[helper] = builder.function;
    }
    return rewrite->helpers[helper];
}

int32_t pass_pointers_place(struct pass *pass, const struct pointer_argument *pointers, uint32_t count)
{
    /* Limits cost time at each launch. Past this many, only plain bounds get a place. */
    enum { MAX_LIMITS = 64 };
    struct kernel_plan *plan = pass->kernel->plan;
    for (uint32_t at = 0; at + count <= plan->pointers.count; at++)
        if (memcmp(&plan->pointers.items[at], pointers, count * sizeof *pointers) == 0)
            return at + count - 1;
    if (plan->pointers.count + count > pass->kernel->pointer_room ||
        (plan->pointers.count + count > MAX_LIMITS && (pointers->before || pointers->after)))
        return -1;
    for (uint32_t i = 0; i < count; i++)
        VEC_PUSH(&pass->kernel->rewrite->plan->arena, plan->pointers, pointers[i]);
    return plan->pointers.count - 1;
}

int32_t pass_pointer_place(struct pass *pass, struct pointer_argument pointer)
{
    return pass_pointers_place(pass, &pointer, 1);
}

struct ptx_operand pass_load_limits(struct pass *pass, int32_t place, enum ptx_type type)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand low = ptx_sym(ptx_new_register(builder, type)),
                       high = ptx_sym(ptx_new_register(builder, type));
    struct ptx_operand loaded =
        type == PTX_B64 ? ptx_vector(builder, PTX_OPERANDS(low, high))
                        : ptx_vector(builder, PTX_OPERANDS(low, ptx_sym(ptx_new_register(builder, type)),
                                                           high, ptx_sym(ptx_new_register(builder, type))));
    PTX_EMIT(builder, type == PTX_B64 ? "ld.param.v2.b64" : "ld.param.v4.b32", loaded,
             ptx_mem(pass->launch, sizeof(struct device_launch) + place * sizeof(struct device_bounds)));
    return ptx_vector(builder, PTX_OPERANDS(low, high));
}

struct ptx_operand pass_read_special(struct pass *pass, const char *name)
{
    struct ptx_symbol special = {.name = name, .kind = PTX_SYM_SPECIAL, .type = PTX_U32, .vector = 1};
    return PTX_VALUE(&pass->builder, PTX_B32, "mov.u32",
                     ptx_sym(arena_copy(pass->arena, &special, sizeof special)));
}

struct ptx_operand pass_emit_sum(struct pass *pass, struct ptx_operand address, int64_t offset)
{
    enum ptx_type type = ptx_type_info(address.symbol->type)->bits == 64 ? PTX_S64 : PTX_S32;
    return offset ? PTX_VALUE(&pass->builder, type, ptx_typed(&pass->builder, "add", type), address,
                              ptx_int(offset))
                  : address;
}

struct ptx_operand pass_emit_reach(struct ptx_builder *builder, struct ptx_operand address,
                                   struct ptx_operand length)
{
    if (ptx_type_info(address.symbol->type)->bits == 64)
        return PTX_VALUE(builder, PTX_S64, "mad.wide.u32", length, ptx_int(1), address);
    return PTX_VALUE(builder, PTX_S32, "add.s32", address, length);
}

struct ptx_operand pass_emit_generic(struct pass *pass, struct ptx_operand address, enum ptx_space space)
{
    if (ptx_type_info(address.symbol->type)->bits == 32)
        address = PTX_VALUE(&pass->builder, PTX_B64, "cvt.u64.u32", address);
    if (space == PTX_GENERIC)
        return address;
    return PTX_VALUE(&pass->builder, PTX_B64, arena_format(pass->arena, "cvta.%s.u64", ptx_space_name(space)),
                     address);
}

struct ptx_operand pass_emit_both(struct pass *pass, struct ptx_operand a, struct ptx_operand b)
{
    struct ptx_operand flag = PTX_VALUE(&pass->builder, PTX_B32, "selp.b32", ptx_int(!a.negated),
                                        ptx_int(a.negated), ptx_sym(a.symbol));
    return PTX_VALUE(&pass->builder, PTX_PRED, "setp.ne.and.b32", flag, ptx_int(0), b);
}

struct ptx_operand pass_constant_in(const struct pass *pass, struct ptx_operand operand)
{
    const struct ptx_stmt *write =
        ptx_register_of(&operand) ? ptx_only_write(&pass->uses, operand.symbol) : NULL;
    bool is_constant = write && ptx_opcode(write) == PTX_OP_MOV && write->count == 2 &&
                       !write->operands[0].count && !write->operands[1].symbol && !write->operands[1].count;
    return is_constant ? write->operands[1] : operand;
}

struct ptx_stmt *pass_emit_any_lane(struct pass *pass, struct ptx_operand predicate)
{
    return PTX_EMIT(&pass->builder, "vote.sync.any.pred", predicate, predicate, ptx_int(UINT32_MAX));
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
