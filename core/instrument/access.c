#include "core/instrument/access.h"

#include "core/instrument/variables.h"
#include "core/ptx/used_bits.h"

enum { MBARRIER_BYTES = 8, BULK_ALIGNMENT = 16, MATRIX_ROW_BYTES = 16, MAX_COPY_DEPTH = 6 };

bool access_is_in(const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) == PTX_OP_UNKNOWN)
        return instr->text.start && memchr(instr->text.start, '[', instr->text.length);
    return instr->mnemonic->traits & PTX_MEMORY && !ptx_has(instr, "prefetch") &&
           (ptx_address_of(instr) || ptx_access_size(instr) || ptx_has(instr, "mma_async"));
}

static struct access access_at(struct ptx_stmt *instr, const struct ptx_operand *address,
                               enum ptx_space space, unsigned flags, uint32_t size)
{
    return (struct access){
        .instr = instr,
        .address = *address,
        .space = space,
        .guard = {.symbol = instr->guard, .negated = instr->guard_negated},
        .most = size,
        .shape = {.size = size, .flags = flags, .alignment = size, .element = size},
        .is_collective = instr->mnemonic->traits & PTX_COLLECTIVE,
        .may_be_remote = space == PTX_SHARED && ptx_has(instr, "shared::cluster"),
    };
}

/* Narrows the threads that take part to those for which `a relation b`. */
static void require(struct pass *pass, struct access *access, const char *relation, struct ptx_operand a,
                    struct ptx_operand b)
{
    struct ptx_builder *builder = &pass->builder;
    if (access->guard.symbol)
        access->guard = PTX_VALUE(builder, PTX_PRED, arena_format(pass->arena, "setp.%s.and.u32", relation),
                                  a, b, access->guard);
    else
        access->guard =
            PTX_VALUE(builder, PTX_PRED, arena_format(pass->arena, "setp.%s.u32", relation), a, b);
}

static void set_length(struct pass *pass, struct access *access, struct ptx_operand length)
{
    if (length.kind == PTX_OPERAND_INTEGER && length.bits) {
        access->most = access->shape.size = length.bits;
        return;
    }
    access->shape.size = 0;
    access->length = PTX_VALUE(&pass->builder, PTX_B32, "mov.b32", length).symbol;
    require(pass, access, "ne", length, ptx_int(0));
}

struct ptx_operand access_emit_address(struct pass *pass, struct ptx_operand address, enum ptx_space space)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand base = address.symbol ? ptx_sym(address.symbol) : ptx_int(0);
    if (address.symbol && address.symbol->kind == PTX_SYM_VARIABLE)
        return object_emit_start(pass, object_whole(address.symbol), GENERIC_FORM, address.offset);
    if (!address.symbol)
        base = PTX_VALUE(builder, PTX_B64, "mov.b64", base);
    struct ptx_operand sum = pass_emit_sum(pass, base, address.offset);
    /* The hardware takes only the low half of an address in shared memory. */
    if (space == PTX_SHARED && ptx_type_info(sum.symbol->type)->bits == 64)
        sum = PTX_VALUE(builder, PTX_B32, "cvt.u32.u64", sum);
    sum = pass_emit_generic(pass, sum, space);
    return sum.symbol == address.symbol ? PTX_VALUE(builder, PTX_B64, "mov.b64", sum) : sum;
}

/* ---- Loads, stores and atomics ---- */

/* The key is the load's place in the source, which its copies share. */
void access_find_unused_bytes(struct pass *pass)
{
    struct ptx_flow *flow = ptx_find_flow(pass->arena, pass->builder.function);
    const struct ptx_used_bits *used = ptx_find_used_bits(pass->arena, ptx_find_values(pass->arena, flow));
    PTX_EACH_INSTR (instr, flow->function->body) {
        uint32_t size = ptx_access_size(instr);
        if ((ptx_opcode(instr) != PTX_OP_LD && ptx_opcode(instr) != PTX_OP_LDU) || size > SECTOR_BYTES)
            continue;
        uint32_t bytes = ptx_used_bytes(used, instr), unused = ~bytes & ((1ULL << size) - 1);
        if (bytes && unused && instr->text.start)
            map_put(pass->arena, &pass->unused_bytes, &instr->text.start, sizeof instr->text.start,
                    arena_copy(pass->arena, &unused, sizeof unused));
    }
}

uint32_t access_end_of_used(const struct access *access)
{
    uint32_t end = access->most;
    while (access->shape.unused_bytes && access->shape.unused_bytes >> (end - 1) & 1)
        end--;
    return end;
}

static bool only_moves_bytes(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const enum ptx_type *types = instr->mnemonic->types;
    return opcode == PTX_OP_MOV || opcode == PTX_OP_PRMT || opcode == PTX_OP_BFI ||
           (opcode == PTX_OP_CVT && ptx_type_info(types[0])->class != PTX_CLASS_FLOAT &&
            ptx_type_info(types[1])->class != PTX_CLASS_FLOAT);
}

static bool is_computed_with(const struct pass *pass, const struct ptx_operand *value, int depth)
{
    for (uint32_t i = 0; i < value->count; i++)
        if (is_computed_with(pass, &value->items[i], depth))
            return true;
    VEC_EACH (read, ptx_uses_of(&pass->uses, value->symbol)->reads) {
        if (!(*read)->line ||
            (ptx_opcode(*read) == PTX_OP_ST && (*read)->operands[0].symbol != value->symbol))
            continue;
        if (depth == MAX_COPY_DEPTH || !only_moves_bytes(*read) ||
            is_computed_with(pass, (*read)->operands, depth + 1))
            return true;
    }
    return false;
}

static bool is_at(const struct ptx_stmt *instr, const struct ptx_operand *address)
{
    const struct ptx_operand *own = ptx_address_of(instr);
    return own && own->symbol == address->symbol && own->offset == address->offset;
}

/* Whether the value only goes, within a few steps, back to `address`. */
static bool only_returns_to(const struct pass *pass, const struct ptx_symbol *value,
                            const struct ptx_operand *address, int depth)
{
    const struct ptx_register_uses *uses = ptx_uses_of(&pass->uses, value);
    VEC_EACH (read, uses->reads) {
        enum ptx_opcode opcode = ptx_opcode(*read);
        if (!(*read)->line || (opcode == PTX_OP_ST && is_at(*read, address)))
            continue;
        bool is_step = opcode == PTX_OP_AND || opcode == PTX_OP_OR || only_moves_bytes(*read);
        if (!is_step || depth == MAX_COPY_DEPTH / 2 ||
            !only_returns_to(pass, (*read)->operands->symbol, address, depth + 1))
            return false;
    }
    return uses->reads.count;
}

/* The compiler writes a bit-field by reading its word, masking that, and writing it back. */
static bool is_compilers_read(const struct pass *pass, const struct ptx_stmt *load,
                              const struct ptx_symbol *result)
{
    const struct ptx_stmt *reader = NULL;
    uint32_t count = 0;
    VEC_EACH (read, ptx_uses_of(&pass->uses, result)->reads) {
        reader = (*read)->line ? *read : reader;
        count += (*read)->line != 0;
    }
    return count == 1 && ptx_opcode(reader) != PTX_OP_OR && ptx_opcode(reader) != PTX_OP_ST &&
           only_returns_to(pass, result, ptx_address_of(load), 0);
}

/* Libraries update a byte or a half atomically through the aligned word that holds it. */
static bool is_rounded_down(const struct pass *pass, const struct ptx_symbol *address, int depth)
{
    enum { WORD = 4 };
    const struct ptx_stmt *write =
        address && depth < MAX_COPY_DEPTH ? ptx_only_write(&pass->uses, address) : NULL;
    enum ptx_opcode opcode = write ? ptx_opcode(write) : PTX_OP_UNKNOWN;
    if (opcode == PTX_OP_AND || opcode == PTX_OP_SUB) {
        const struct ptx_symbol *rest = opcode == PTX_OP_SUB ? write->operands[2].symbol : NULL;
        const struct ptx_stmt *mask = rest ? ptx_only_write(&pass->uses, rest) : write;
        if (!mask || ptx_opcode(mask) != PTX_OP_AND || mask->operands[2].kind != PTX_OPERAND_INTEGER)
            return false;
        return rest ? mask->operands[2].bits < WORD : (int32_t)mask->operands[2].offset == -WORD;
    }
    return (opcode == PTX_OP_MOV || opcode == PTX_OP_CVTA) &&
           is_rounded_down(pass, write->operands[1].symbol, depth + 1);
}

static void note_used_elements(const struct pass *pass, struct access *load)
{
    const struct ptx_operand *results = load->instr->operands;
    /* The compiler moves padding as integers. */
    bool is_float = !results->count && load->space != PTX_SHARED &&
                    ptx_type_info(load->instr->mnemonic->types[0])->class == PTX_CLASS_FLOAT;
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (is_compilers_read(pass, load->instr, result->symbol))
            load->may_read_unwritten = true;
        else
            load->shape.used |= (is_float || is_computed_with(pass, result, 0)) << i;
    }
}

static uint32_t describe_plain(struct pass *pass, struct ptx_stmt *instr, struct access *found)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    uint32_t size = ptx_access_size(instr);
    if (!size || ptx_has(instr, "async"))
        return 0;
    bool is_load = opcode == PTX_OP_LD || opcode == PTX_OP_LDU;
    unsigned flags = (opcode == PTX_OP_ST ? 0 : ACCESS_READS) | (is_load ? 0 : ACCESS_WRITES);
    *found = access_at(instr, ptx_address_of(instr), instr->mnemonic->spaces[0], flags, size);
    found->shape.element = size / instr->mnemonic->vector;
    const uint32_t *unused = map_get(&pass->unused_bytes, &instr->text.start, sizeof instr->text.start);
    found->shape.unused_bytes = is_load && unused ? *unused : 0;
    if (found->space == PTX_PARAM)
        found->shape.alignment = 1;
    bool may_be_widened =
        size == sizeof(uint32_t) && (is_load || ptx_has(instr, "cas")) && !found->address.offset;
    found->may_read_unwritten = may_be_widened && is_rounded_down(pass, found->address.symbol, 0);
    /* Without inlining, the rounding is in another function. */
    bool is_atomic = !is_load || ptx_has(instr, "relaxed") || ptx_has(instr, "acquire");
    if (found->may_read_unwritten || (may_be_widened && is_atomic))
        found->shape.flags |= ACCESS_IS_WIDENED;
    if (!(pass_checks(pass) & (CHECK_INIT | CHECK_RACE)) || found->may_read_unwritten)
        return 1;
    if (is_load)
        note_used_elements(pass, found);
    else
        found->shape.used = opcode != PTX_OP_ST && !ptx_has(instr, "exch");
    return 1;
}

/* ---- Copies ---- */

static uint32_t describe_mbarrier(struct pass *pass, struct ptx_stmt *instr, struct access *found)
{
    (void)pass;
    *found = access_at(instr, ptx_address_of(instr), instr->mnemonic->spaces[0],
                       ACCESS_WRITES | ACCESS_MUST_RUN, MBARRIER_BYTES);
    return 1;
}

/* After the size may come the source's size, or a predicate that says to ignore it; then a cache policy. */
static void limit_source(struct pass *pass, const struct ptx_stmt *copy, struct access *source)
{
    if (copy->count - ptx_has(copy, "L2::cache_hint") < 4)
        return;
    struct ptx_operand limit = copy->operands[3];
    if (limit.symbol && limit.symbol->type == PTX_PRED) {
        struct ptx_operand choices[] = {ptx_int(0), copy->operands[2]};
        limit = PTX_VALUE(&pass->builder, PTX_B32, "selp.b32", choices[limit.negated],
                          choices[!limit.negated], ptx_sym(limit.symbol));
    }
    set_length(pass, source, limit);
}

static uint32_t describe_copy(struct pass *pass, struct ptx_stmt *instr, struct access *found)
{
    if (instr->count == 1)
        return describe_mbarrier(pass, instr, found);
    if (instr->count < 3 || ptx_has(instr, "tensor"))
        return 0;
    bool is_bulk = ptx_has(instr, "bulk");
    /* One that is skipped must complete its mbarrier, which cannot be done for a whole cluster. */
    unsigned flags = ptx_has(instr, "multicast::cluster") ? ACCESS_MUST_RUN : 0;
    for (int i = 0; i < 2; i++) {
        found[i] =
            access_at(instr, &instr->operands[1 - i], instr->mnemonic->spaces[1 - i],
                      flags | (i ? ACCESS_WRITES : ACCESS_READS), is_bulk ? 0 : ptx_access_size(instr));
        found[i].shape.element = 0;
        if (!is_bulk)
            continue;
        found[i].shape.alignment = BULK_ALIGNMENT;
        set_length(pass, &found[i], instr->operands[2]);
    }
    if (!is_bulk)
        limit_source(pass, instr, found);
    return 2;
}

/* ---- Matrices ---- */

/* Each of the first lanes gives the address of one row. */
static uint32_t describe_rows(struct pass *pass, struct ptx_stmt *instr, struct access *found)
{
    enum { WARP = 32 };
    uint32_t rows = (ptx_has(instr, "m16n16") ? 16 : 8) * (ptx_has(instr, "x4")   ? 4
                                                           : ptx_has(instr, "x2") ? 2
                                                                                  : 1);
    bool is_load = ptx_opcode(instr) == PTX_OP_LDMATRIX;
    *found = access_at(instr, ptx_address_of(instr), instr->mnemonic->spaces[0],
                       is_load ? ACCESS_READS : ACCESS_WRITES, MATRIX_ROW_BYTES);
    found->shape.element = 0;
    if (rows < WARP)
        require(pass, found, "lt", pass_read_special(pass, "%laneid"), ptx_int(rows));
    return 1;
}

/* The sizes in a shape such as m16n8k32. */
static bool read_shape(const struct ptx_stmt *instr, unsigned long sizes[3])
{
    for (uint32_t i = 0; i < instr->mnemonic->modifier_count; i++) {
        char *at = (char *)instr->mnemonic->modifiers[i];
        int read = 0;
        while (read < 3 && *at == "mnk"[read] && (sizes[read] = strtoul(at + 1, &at, 10)))
            read++;
        if (read == 3)
            return true;
    }
    return false;
}

struct tile {
    int64_t lines, along; /* the elements in each; 0 if the shape is not known */
};

static struct tile tile_of(const struct ptx_stmt *instr)
{
    enum { M, N, K };
    unsigned long sizes[3];
    if (!read_shape(instr, sizes))
        return (struct tile){0};
    int64_t sides[] = {sizes[ptx_has(instr, "b") ? K : M], sizes[ptx_has(instr, "a") ? K : N]};
    return (struct tile){sides[ptx_has(instr, "col")], sides[!ptx_has(instr, "col")]};
}

struct ptx_operand access_emit_tile_stride(struct pass *pass, const struct ptx_stmt *instr)
{
    struct ptx_operand stride = instr->count > 2 ? instr->operands[2] : ptx_int(tile_of(instr).along);
    stride = PTX_VALUE(&pass->builder, PTX_B32, "mul.lo.u32", stride,
                       ptx_int(ptx_type_info(instr->mnemonic->types[0])->bits));
    return PTX_VALUE(&pass->builder, PTX_B32, "shr.u32", stride, ptx_int(3));
}

/* Every lane names the whole tile, from its first element to its last. */
static uint32_t describe_tile(struct pass *pass, struct ptx_stmt *instr, struct access *found)
{
    struct ptx_builder *builder = &pass->builder;
    uint32_t bits = ptx_type_info(instr->mnemonic->types[0])->bits;
    int64_t lines = tile_of(instr).lines, along = tile_of(instr).along;
    if (!bits || !lines)
        return 0;
    *found = access_at(instr, ptx_address_of(instr), instr->mnemonic->spaces[0],
                       ptx_has(instr, "load") ? ACCESS_READS : ACCESS_WRITES, (bits + 7) / 8);
    struct ptx_operand stride = instr->count > 2 ? instr->operands[2] : ptx_int(along);
    found->most = 0;
    found->lines = lines;
    found->line_bytes = along * bits / 8;
    if (found->shape.flags & ACCESS_WRITES)
        found->shape.stretch = found->lines << TILE_LINES_SHIFT | found->line_bytes;
    if (stride.kind == PTX_OPERAND_INTEGER) {
        set_length(pass, found, ptx_int(((lines - 1) * stride.offset + along) * bits / 8));
        return 1;
    }
    struct ptx_operand elements =
        PTX_VALUE(builder, PTX_B32, "mad.lo.u32", stride, ptx_int(lines - 1), ptx_int(along));
    set_length(pass, found,
               bits < 8 ? PTX_VALUE(builder, PTX_B32, "div.u32", elements, ptx_int(8 / bits))
                        : PTX_VALUE(builder, PTX_B32, "mul.lo.u32", elements, ptx_int(bits / 8)));
    return 1;
}

uint32_t access_describe(struct pass *pass, struct ptx_stmt *instr, struct access found[MAX_INSTR_ACCESSES])
{
    static uint32_t (*const describe[PTX_OP_COUNT])(struct pass *, struct ptx_stmt *, struct access *) = {
        [PTX_OP_LD] = describe_plain,          [PTX_OP_LDU] = describe_plain,
        [PTX_OP_ST] = describe_plain,          [PTX_OP_ATOM] = describe_plain,
        [PTX_OP_RED] = describe_plain,         [PTX_OP_CP] = describe_copy,
        [PTX_OP_MBARRIER] = describe_mbarrier, [PTX_OP_LDMATRIX] = describe_rows,
        [PTX_OP_STMATRIX] = describe_rows,     [PTX_OP_WMMA] = describe_tile,
    };
    const struct ptx_operand *address = ptx_address_of(instr);
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): every opcode is in the table
    if (!describe[ptx_opcode(instr)] || !address || address->count)
        return 0;
    ptx_build_before(&pass->builder, instr);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): likewise
    return describe[ptx_opcode(instr)](pass, instr, found);
}

const char *access_family(struct pass *pass, const struct ptx_stmt *instr)
{
    static const char *const families[PTX_OP_COUNT + 1] = {
        [PTX_OP_TEX] = "textures",  [PTX_OP_TLD4] = "textures",  [PTX_OP_SULD] = "surfaces",
        [PTX_OP_SUST] = "surfaces", [PTX_OP_SURED] = "surfaces", [PTX_OP_TENSORMAP] = "tensor maps",
    };
    const char *text = instr->mnemonic->text;
    if (families[ptx_opcode(instr)] || ptx_has(instr, "tensor"))
        return families[ptx_has(instr, "tensor") ? PTX_OP_TENSORMAP : ptx_opcode(instr)];
    return arena_format(pass->arena, "%.*s%s", (int)strcspn(text, "."), text,
                        ptx_has(instr, "async") ? ".async" : "");
}
