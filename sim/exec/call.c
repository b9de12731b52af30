/* Calls and returns. Arguments and results are copied between the two frames. */
#include "core/ptx/instr.h"
#include "sim/exec/builtins.h"
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

#include <inttypes.h>

enum { MAX_CALL_DEPTH = 1 << 14, MAX_NESTED_FRAME_BYTES = 1 << 28 };

struct call {
    const struct ptx_function *callee; /* NULL when in[0] holds its address */
    struct slots arguments, results;
};

static struct slot slot_of_symbol(struct decoder *decoder, const struct ptx_symbol *symbol)
{
    uint64_t offset = 0;
    if (address_get(&decoder->local_offsets, symbol, &offset))
        return (struct slot){.offset = (uint32_t)offset, .size = (uint32_t)symbol->variable->size};
    if (symbol->kind != PTX_SYM_REGISTER)
        return (struct slot){0};
    struct operand row = decoder->registers[symbol->index];
    return (struct slot){.value = row,
                         .size = row.width * (row.width == WIDTH_PREDICATE ? 1U : symbol->vector)};
}

struct slots decode_signature(struct decoder *decoder, const ptx_symbols *symbols)
{
    struct slots slots = {ARENA_ARRAY(decoder->arena, struct slot, symbols->count), symbols->count};
    for (uint32_t i = 0; i < symbols->count; i++)
        slots.items[i] = slot_of_symbol(decoder, symbols->items[i]);
    return slots;
}

static bool names_storage(const struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_SYMBOL || operand->selector || operand->negated)
        return false;
    const struct ptx_symbol *symbol = operand->symbol;
    return symbol->kind == PTX_SYM_REGISTER ||
           (symbol->kind == PTX_SYM_VARIABLE && symbol->variable->space == PTX_PARAM);
}

/* `declared` gives the types of literals, when the callee is known. */
static struct slots decode_list(struct decoder *decoder, const struct ptx_operand *list,
                                const ptx_symbols *declared, bool is_written)
{
    if (list->kind != PTX_OPERAND_LIST)
        return (struct slots){0};
    struct slots slots = {ARENA_ARRAY(decoder->arena, struct slot, list->count), list->count};
    for (uint32_t i = 0; i < list->count; i++) {
        const struct ptx_operand *item = &list->items[i];
        enum ptx_type type = declared && i < declared->count ? declared->items[i]->type
                             : item->kind == PTX_OPERAND_F32 ? PTX_B32
                                                             : PTX_B64;
        if (names_storage(item)) {
            slots.items[i] = slot_of_symbol(decoder, item->symbol);
            require(decoder, slots.items[i].size > 0);
        } else {
            struct operand value =
                is_written ? destination_of(decoder, item) : source_of(decoder, item, type);
            slots.items[i] = (struct slot){.value = value, .size = value.width};
        }
    }
    return slots;
}

static char *slot_memory(const struct warp *warp, const struct frame *frame, const struct slot *slot,
                         unsigned lane)
{
    return local_memory(warp, lane) + frame->local_base + slot->offset;
}

/* The row that holds a register slot's bytes from `offset` on. Wide and vector registers take several. */
static struct operand row_at(const struct slot *slot, uint32_t offset)
{
    struct operand row = slot->value;
    row.width = row.width == WIDTH_128 ? WIDTH_64 : row.width;
    row.offset += offset * LANES;
    return row;
}

static void read_slot(struct warp *warp, struct frame *frame, const struct slot *slot, unsigned lane,
                      char *bytes, uint32_t size)
{
    size = size < slot->size ? size : slot->size;
    if (!slot->value.width && size)
        memcpy(bytes, slot_memory(warp, frame, slot, lane), size);
    warp_use_frame(warp, frame);
    for (uint32_t done = 0, step; slot->value.width && done < size; done += step) {
        uint64_t value = read_lane(warp, row_at(slot, done), lane);
        step = row_at(slot, done).width;
        memcpy(bytes + done, &value, step < size - done ? step : size - done);
    }
}

static void write_slot(struct warp *warp, struct frame *frame, const struct slot *slot, unsigned lane,
                       const char *bytes, uint32_t size)
{
    size = size < slot->size ? size : slot->size;
    if (!slot->value.width && size)
        memcpy(slot_memory(warp, frame, slot, lane), bytes, size);
    warp_use_frame(warp, frame);
    for (uint32_t done = 0, step; slot->value.width && done < size; done += step) {
        uint64_t value = 0;
        step = row_at(slot, done).width;
        memcpy(&value, bytes + done, step < size - done ? step : size - done);
        write_lane(warp, row_at(slot, done), lane, value);
    }
}

/* How compilers pass everything. A copy of a fixed size is a single move. */
static void pass_in_memory(struct warp *warp, uint32_t lanes, uint32_t from, uint32_t to, uint32_t size)
{
    EACH_LANE (lane, lanes) {
        char *stack = local_memory(warp, lane);
        if (size == sizeof(uint32_t))
            memmove(stack + to, stack + from, sizeof(uint32_t));
        else if (size == sizeof(uint64_t))
            memmove(stack + to, stack + from, sizeof(uint64_t));
        else
            memmove(stack + to, stack + from, size);
    }
}

static void pass_slot(struct warp *warp, uint32_t lanes, struct frame *from_frame, const struct slot *from,
                      struct frame *to_frame, const struct slot *to)
{
    if (!from->size || !to->size)
        return;
    if (!from->value.width && !to->value.width) {
        pass_in_memory(warp, lanes, from_frame->local_base + from->offset, to_frame->local_base + to->offset,
                       from->size < to->size ? from->size : to->size);
        return;
    }
    EACH_LANE (lane, lanes) {
        if (!from->value.width) {
            write_slot(warp, to_frame, to, lane, slot_memory(warp, from_frame, from, lane), from->size);
            continue;
        }
        char bytes[2 * WIDTH_128] = {0};
        read_slot(warp, from_frame, from, lane, bytes, sizeof bytes);
        write_slot(warp, to_frame, to, lane, bytes, sizeof bytes);
    }
}

static void pass(struct warp *warp, uint32_t lanes, struct frame *from_frame, struct slots from,
                 struct frame *to_frame, struct slots to)
{
    for (uint32_t i = 0; i < from.count && i < to.count; i++)
        pass_slot(warp, lanes, from_frame, &from.items[i], to_frame, &to.items[i]);
}

static void call_external(struct warp *warp, const struct op *op, uint32_t lanes, const char *name)
{
    const struct call *call = op->detail;
    const struct builtin *builtin = find_builtin(name);
    if (!builtin)
        fault(warp, op, first_lane(lanes), EXEC_UNSUPPORTED, "the simulator lacks the function %s", name);
    EACH_LANE (lane, lanes) {
        struct builtin_call one = {.warp = warp, .op = op, .lane = lane};
        for (uint32_t i = 0; i < call->arguments.count && i < MAX_BUILTIN_ARGUMENTS; i++)
            read_slot(warp, warp->frame, &call->arguments.items[i], lane, (char *)&one.arguments[i],
                      sizeof(uint64_t));
        uint64_t result = builtin->call(&one);
        if (call->results.count)
            write_slot(warp, warp->frame, call->results.items, lane, (const char *)&result, sizeof result);
    }
    if (builtin->ends_launch)
        fault(warp, op, first_lane(lanes), EXEC_ASSERT, "assertion failed");
}

static uint32_t highest_stack_top(const struct frame *frame, uint32_t lanes)
{
    const uint32_t *tops = (const uint32_t *)(frame->registers + FRAME_STACK_TOP);
    uint32_t highest = 0;
    EACH_LANE (lane, lanes)
        highest = tops[lane] > highest ? tops[lane] : highest;
    return highest;
}

/* The frame of this same call by other lanes, if they are still in it. Lanes that were split before a call
 * must share it, or they could never meet at an aligned instruction inside. */
static struct frame *find_open_frame(const struct warp *warp, const struct op *op,
                                     const struct routine *routine)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        struct frame *frame = path->frame;
        while (frame->depth > warp->frame->depth + 1)
            frame = frame->caller;
        if (frame->caller == warp->frame && frame->call == op && frame->routine == routine)
            return frame;
    }
    return NULL;
}

/* Parks `lanes` at the start of the function. */
static void enter(struct warp *warp, const struct op *op, uint32_t lanes, const struct ptx_function *function)
{
    const struct call *call = op->detail;
    struct frame *caller = warp->frame;
    struct diag diag;
    const struct routine *routine = routine_of(warp->worker->grid->launch->kernel, function, &diag);
    if (!routine)
        fault(warp, op, first_lane(lanes), EXEC_UNSUPPORTED, "%s: %s", function->symbol->name, diag.message);
    if (caller->depth == MAX_CALL_DEPTH ||
        (uint64_t)caller->depth * routine->frame_bytes > MAX_NESTED_FRAME_BYTES)
        fault(warp, op, first_lane(lanes), EXEC_STACK_OVERFLOW, "calls are nested %u deep", caller->depth);

    uint32_t stack_top = highest_stack_top(caller, lanes);
    struct frame *frame = find_open_frame(warp, op, routine);
    if (frame && frame->local_base >= stack_top)
        frame_join(frame, lanes);
    else
        frame = frame_open(warp, routine, lanes, stack_top);
    frame->caller = caller;
    frame->call = op;
    frame->depth = caller->depth + 1;
    pass(warp, lanes, caller, call->arguments, frame, routine->parameters);
    warp_use_frame(warp, frame);
    warp_park(warp, lanes, routine->ops, 0, PATH_READY);
    warp_use_frame(warp, caller);
}

/* Narrows `lanes` to those that call the same function as the first. */
static const struct ptx_function *indirect_callee(struct warp *warp, const struct op *op, uint32_t *lanes)
{
    uint64_t address = read_lane(warp, op->in[0], first_lane(*lanes));
    const struct ptx_function *function = function_at(warp->worker->grid->launch->kernel->module, address);
    if (!function || function->is_kernel)
        fault(warp, op, first_lane(*lanes), EXEC_ILLEGAL_INSTRUCTION,
              "call to 0x%" PRIx64 ", which is no function", address);
    EACH_LANE (lane, *lanes)
        if (read_lane(warp, op->in[0], lane) != address)
            *lanes &= ~lane_bit(lane);
    return function;
}

static const struct op *flow_call(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct call *call = op->detail;
    while (mask) {
        uint32_t lanes = mask;
        const struct ptx_function *callee =
            function_behind_alias(call->callee ? call->callee : indirect_callee(warp, op, &lanes));
        if (callee->is_defined)
            enter(warp, op, lanes, callee);
        else
            call_external(warp, op, lanes, callee->symbol->name);
        mask &= ~lanes;
    }
    return warp->active ? warp_follow(warp, &op->edges[0]) : NULL;
}

const struct op *flow_return(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op;
    struct frame *frame = warp->frame;
    const struct call *call = frame->call->detail;
    pass(warp, mask, frame, frame->routine->results, frame->caller, call->results);
    frame_leave(warp->worker, frame, mask);
    warp_use_frame(warp, frame->caller);
    return warp_follow(warp, &frame->call->edges[0]);
}

/* call (results), callee, (arguments), prototype; all but the callee may be left out. */
void decode_call(struct decoder *decoder)
{
    take(decoder, "uni");
    const struct ptx_stmt *stmt = decoder->stmt;
    const struct ptx_operand *callee = ptx_callee_of(stmt);
    if (!callee || !callee->symbol) {
        reject(decoder);
        return;
    }
    struct call *call = ARENA_NEW(decoder->arena, struct call);
    if (callee->symbol->kind == PTX_SYM_FUNCTION)
        call->callee = callee->symbol->function;
    else
        decoder->op.in[0] = source_of(decoder, callee, PTX_U64);
    require(decoder, !call->callee || !call->callee->is_kernel);
    if (callee > stmt->operands)
        call->results = decode_list(decoder, callee - 1, NULL, true);
    if (callee + 1 < stmt->operands + stmt->count)
        call->arguments =
            decode_list(decoder, callee + 1, call->callee ? &call->callee->parameters : NULL, false);
    decoder->op.detail = call;
    decoder->op.flow = flow_call;
    add_edges(decoder, 0, true);
}
