/* Places for a function's registers and local variables.
 *
 * Compilers name a new register for nearly every value. Those that live within one basic block share rows,
 * which keeps a warp's frame in the host's cache. */
#include "core/ptx/instr.h"
#include "sim/exec/decode.h"
#include "sim/exec/machine.h"

enum { MAX_FRAME_BYTES = 1 << 29, MAX_LOCAL_BYTES = 1 << 20, MIN_LOCAL_ALIGNMENT = 16 };

struct lifetime {
    uint32_t block; /* from 1; 0 until the register is seen */
    const struct ptx_stmt *first, *last;
    bool leaves_block, is_placed, is_released;
};

struct allocation {
    struct decoder *decoder;
    struct lifetime *lifetimes; /* by register */
    const struct ptx_stmt *stmt;
    uint32_t block;
    /* Rows of different widths keep their lanes in different places, so they never stand in for each other.
     */
    VEC(uint32_t) free_rows[2];
};

uint32_t frame_reserve(struct decoder *decoder, uint32_t bytes)
{
    uint32_t start =
        (uint32_t)align_up(decoder->routine->frame_bytes, bytes < ROW_ALIGNMENT ? 4 : ROW_ALIGNMENT);
    if (start > MAX_FRAME_BYTES)
        arena_fail(decoder->arena, 0, 0, "too many registers");
    decoder->routine->frame_bytes = start + bytes;
    return start;
}

static enum width width_of(const struct ptx_symbol *symbol)
{
    if (symbol->type == PTX_PRED)
        return WIDTH_PREDICATE;
    return bits_of(symbol->type) <= 32 ? WIDTH_32 : bits_of(symbol->type) == 64 ? WIDTH_64 : WIDTH_128;
}

static void note_use(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct allocation *allocation = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER)
        return;
    struct lifetime *lifetime = &allocation->lifetimes[(*symbol)->index];
    if (!lifetime->block) {
        lifetime->block = allocation->block;
        lifetime->first = allocation->stmt;
    }
    bool keeps_old_value =
        lifetime->first == allocation->stmt && (use != PTX_WRITTEN || allocation->stmt->guard);
    lifetime->leaves_block |= keeps_old_value || lifetime->block != allocation->block;
    lifetime->last = allocation->stmt;
}

static void find_lifetimes(struct allocation *allocation)
{
    allocation->block = 1;
    PTX_EACH_STMT (stmt, allocation->decoder->function->body) {
        allocation->stmt = stmt;
        if (stmt->kind == PTX_STMT_INSTR)
            ptx_visit_symbols(stmt, note_use, allocation);
        /* Code after a branch is reached only from the code before it, so only a label ends the stretch. */
        if (stmt->kind == PTX_STMT_LABEL)
            allocation->block++;
    }
}

static void keep_throughout(struct allocation *allocation, const ptx_symbols *symbols)
{
    VEC_EACH (symbol, *symbols)
        if ((*symbol)->kind == PTX_SYM_REGISTER)
            allocation->lifetimes[(*symbol)->index].leaves_block = true;
}

static bool shares_a_row(const struct allocation *allocation, const struct ptx_symbol *symbol)
{
    const struct lifetime *lifetime = &allocation->lifetimes[symbol->index];
    enum width width = width_of(symbol);
    return !lifetime->leaves_block && symbol->vector <= 1 && (width == WIDTH_32 || width == WIDTH_64);
}

static void place(struct ptx_symbol **place_of_symbol, unsigned use, void *context)
{
    (void)use;
    struct allocation *allocation = context;
    const struct ptx_symbol *symbol = *place_of_symbol;
    if (symbol->kind != PTX_SYM_REGISTER || allocation->lifetimes[symbol->index].is_placed)
        return;
    allocation->lifetimes[symbol->index].is_placed = true;
    struct operand *row = &allocation->decoder->registers[symbol->index];
    row->width = width_of(symbol);
    __auto_type free_rows = &allocation->free_rows[row->width == WIDTH_64];
    uint32_t bytes = row->width == WIDTH_PREDICATE ? sizeof(uint32_t) : row->width * LANES;
    if (shares_a_row(allocation, symbol) && free_rows->count)
        row->offset = free_rows->items[--free_rows->count];
    else
        row->offset = frame_reserve(allocation->decoder, bytes * (symbol->vector ? symbol->vector : 1));
}

static void release(struct ptx_symbol **symbol, unsigned use, void *context)
{
    (void)use;
    struct allocation *allocation = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER || !shares_a_row(allocation, *symbol))
        return;
    struct lifetime *lifetime = &allocation->lifetimes[(*symbol)->index];
    if (lifetime->last != allocation->stmt || lifetime->is_released)
        return;
    lifetime->is_released = true;
    struct operand row = allocation->decoder->registers[(*symbol)->index];
    VEC_PUSH(allocation->decoder->scratch, allocation->free_rows[row.width == WIDTH_64], row.offset);
}

void lay_out_registers(struct decoder *decoder)
{
    const struct ptx_function *function = decoder->function;
    struct allocation allocation = {.decoder = decoder};
    allocation.lifetimes = ARENA_ARRAY(decoder->scratch, struct lifetime, function->registers.count);
    decoder->registers = ARENA_ARRAY(decoder->scratch, struct operand, function->registers.count);
    decoder->routine->frame_bytes = FRAME_HEADER_BYTES;
    keep_throughout(&allocation, &function->parameters);
    keep_throughout(&allocation, &function->results);
    find_lifetimes(&allocation);

    /* Predicates first, so that they lie together. */
    VEC_EACH (symbol, function->registers)
        if ((*symbol)->type == PTX_PRED)
            place(symbol, 0, &allocation);
    PTX_EACH_INSTR (instr, function->body) {
        allocation.stmt = instr;
        ptx_visit_symbols(instr, place, &allocation);
        ptx_visit_symbols(instr, release, &allocation);
    }
    VEC_EACH (symbol, function->registers)
        place(symbol, 0, &allocation);
}

/* Gives the end of the variable. */
static uint32_t place_local(struct decoder *decoder, const struct ptx_symbol *symbol, uint32_t free_from)
{
    const struct ptx_variable *variable = symbol->variable;
    struct routine *routine = decoder->routine;
    /* Compilers move a small parameter with one access of its whole size. */
    uint64_t start =
        variable_start(variable, variable->space == PTX_PARAM ? align_up(free_from, 16) : free_from);
    if (variable->size > MAX_LOCAL_BYTES || variable->align > MAX_LOCAL_BYTES || start > MAX_LOCAL_BYTES)
        arena_fail(decoder->arena, 0, 0, "%s does not fit in local memory", symbol->name);
    address_put(decoder->scratch, &decoder->local_offsets, symbol, start);
    uint32_t end = (uint32_t)(start + variable->size);
    if (end > routine->local_bytes)
        routine->local_bytes = end;
    if (variable->align > routine->local_align)
        routine->local_align = variable->align;
    return end;
}

static void place_locals(struct decoder *decoder, const ptx_symbols *symbols, enum ptx_space space)
{
    VEC_EACH (symbol, *symbols)
        if ((*symbol)->kind == PTX_SYM_VARIABLE && (*symbol)->variable->space == space)
            place_local(decoder, *symbol, decoder->routine->local_bytes);
}

/* The arguments of calls in different braces share their bytes. */
static void place_arguments(struct decoder *decoder)
{
    VEC(uint32_t) outer_ends = {0};
    uint32_t end = decoder->routine->local_bytes;
    PTX_EACH_STMT (stmt, decoder->function->body) {
        if (stmt->kind == PTX_STMT_OPEN)
            VEC_PUSH(decoder->scratch, outer_ends, end);
        if (stmt->kind == PTX_STMT_CLOSE && outer_ends.count)
            end = outer_ends.items[--outer_ends.count];
        for (uint32_t i = 0; stmt->kind == PTX_STMT_VARIABLES && i < stmt->count; i++)
            if (stmt->operands[i].symbol->variable->space == PTX_PARAM)
                end = place_local(decoder, stmt->operands[i].symbol, end);
    }
}

void lay_out_locals(struct decoder *decoder)
{
    const struct ptx_function *function = decoder->function;
    decoder->routine->local_align = MIN_LOCAL_ALIGNMENT;
    if (!function->is_kernel) {
        place_locals(decoder, &function->results, PTX_PARAM);
        place_locals(decoder, &function->parameters, PTX_PARAM);
    }
    place_arguments(decoder);
    place_locals(decoder, &function->variables, PTX_LOCAL);
}
