/* The registers and local memory of calls. A worker reuses frames, so that like a GPU's registers they
 * hold what their last user left. */
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

enum { MIN_STACK_BYTES = 1024, MAX_STACK_BYTES = 512 * 1024 };

static struct frame *take_frame(struct worker *worker, uint32_t bytes)
{
    uint32_t size_class = 32 - (uint32_t)__builtin_clz(bytes - 1);
    struct frame *frame = worker->free_frames[size_class];
    if (frame) {
        worker->free_frames[size_class] = frame->next_free;
        return frame;
    }
    frame = aligned_alloc(ROW_ALIGNMENT, sizeof *frame + ((size_t)1 << size_class));
    if (!frame)
        fault_worker(worker, EXEC_OUT_OF_MEMORY, "no host memory for registers");
    memset(frame->registers, FRESH_BYTE, (size_t)1 << size_class);
    frame->size_class = size_class;
    frame->next_made = worker->frames;
    worker->frames = frame;
    return frame;
}

void stack_reserve(struct warp *warp, uint32_t top)
{
    if (top > MAX_STACK_BYTES)
        fault_worker(warp->worker, EXEC_STACK_OVERFLOW, "a thread needs more than 512 KiB of local memory");
    if (top + LOCAL_SLACK <= warp->local_bytes)
        return;
    /* An odd number of cache lines for each lane spreads the lanes over the host's cache. */
    uint32_t bytes =
        (uint32_t)align_up(top + top / 2 + MIN_STACK_BYTES, 2 * (uint64_t)ROW_ALIGNMENT) + ROW_ALIGNMENT;
    char *local = aligned_alloc(ROW_ALIGNMENT, (size_t)bytes * LANES);
    if (!local)
        fault_worker(warp->worker, EXEC_OUT_OF_MEMORY, "no host memory for local memory");
    memset(local, FRESH_BYTE, (size_t)bytes * LANES);
    for (unsigned lane = 0; warp->local && lane < LANES; lane++)
        memcpy(local + (size_t)lane * bytes, local_memory(warp, lane), warp->local_bytes);
    free(warp->local);
    warp->local = local;
    warp->local_bytes = bytes;
}

struct frame *frame_open(struct warp *warp, const struct routine *routine, uint32_t lanes, uint32_t stack_top)
{
    uint32_t base = (uint32_t)align_up(stack_top, routine->local_align);
    if (routine->local_bytes)
        stack_reserve(warp, base + routine->local_bytes);
    struct frame *frame = take_frame(warp->worker, routine->frame_bytes);
    frame->routine = routine;
    frame->caller = NULL;
    frame->lanes = lanes;
    frame->depth = 0;
    frame->local_base = base;
    *(uint32_t *)(frame->registers + FRAME_TRUE) = ALL_LANES;
    for (int lane = 0; lane < LANES; lane++) {
        ((uint32_t *)(frame->registers + FRAME_LOCAL_BASE))[lane] = base;
        ((uint32_t *)(frame->registers + FRAME_STACK_TOP))[lane] = base + routine->local_bytes;
    }
    return frame;
}

void frame_join(struct frame *frame, uint32_t lanes)
{
    frame->lanes |= lanes;
    EACH_LANE (lane, lanes)
        ((uint32_t *)(frame->registers + FRAME_STACK_TOP))[lane] =
            frame->local_base + frame->routine->local_bytes;
}

void frame_leave(struct worker *worker, struct frame *frame, uint32_t lanes)
{
    frame->lanes &= ~lanes;
    if (frame->lanes)
        return;
    frame->next_free = worker->free_frames[frame->size_class];
    worker->free_frames[frame->size_class] = frame;
}

void frame_free_all(struct worker *worker)
{
    for (struct frame *frame = worker->frames, *next; frame; frame = next) {
        next = frame->next_made;
        free(frame);
    }
}

static const struct operand stack_top_row = {.offset = FRAME_STACK_TOP, .width = WIDTH_32};

static void run_alloca(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        uint64_t alignment = low_bits(read_lane(warp, op->in[1], lane), 24);
        uint64_t start = align_up(read_lane(warp, stack_top_row, lane), alignment ? alignment : 8);
        uint64_t size = low_bits(read_lane(warp, op->in[0], lane), op->bits);
        if (size > MAX_STACK_BYTES || start > MAX_STACK_BYTES)
            fault(warp, op, lane, EXEC_STACK_OVERFLOW, "alloca overflows the stack");
        stack_reserve(warp, (uint32_t)(start + size));
        write_lane(warp, stack_top_row, lane, start + size);
        write_lane(warp, op->out[0], lane, start);
    }
}

void decode_alloca(struct decoder *decoder)
{
    decode_destinations(decoder);
    decoder->op.in[0] = source_at(decoder, 1, PTX_U64);
    if (decoder->stmt->count > 2)
        decoder->op.in[1] = source_at(decoder, 2, PTX_U32);
    decoder->op.run = run_alloca;
}

void decode_stacksave(struct decoder *decoder)
{
    decoder->op = offset_op(decoder, destination_of(decoder, operand_at(decoder, 0)), stack_top_row, 0);
}

void decode_stackrestore(struct decoder *decoder)
{
    decoder->op = offset_op(decoder, stack_top_row, source_at(decoder, 0, PTX_U64), 0);
}
