/* Ending a launch, and saying why. */
#include "core/base/text.h"
#include "sim/exec/machine.h"

#include <inttypes.h>
#include <stdio.h>

/* Releases `cause`, since nothing can after the jump. */
static _Noreturn void end_launch(struct worker *worker, enum exec_status status, struct text *cause)
{
    struct grid *grid = worker->grid;
    if (!atomic_exchange(&grid->failed, true)) {
        /* A template's mangled name can be longer than the whole message, so it comes last. */
        grid->result->status = status;
        snprintf(grid->result->message, sizeof grid->result->message, "%s, in kernel %s", text_string(cause),
                 grid->launch->kernel->info.name);
    }
    text_release(cause);
    longjmp(worker->escape, 1);
}

static void add_line(struct text *text, const struct grid *grid, const char *lead, const struct ptx_loc *loc)
{
    const char *path = loc ? ptx_file_path(grid->launch->kernel->module->ptx, loc->file) : NULL;
    if (path)
        text_format(text, "%s%s:%u, ", lead, path, loc->line);
}

static void add_place(struct text *text, const struct grid *grid, const struct op *op)
{
    if (!op->stmt) {
        text_add(text, "the end of a function");
        return;
    }
    /* The innermost place is often in one of CUDA's headers, and the outermost is in the kernel. */
    const struct ptx_loc *inner = op->stmt->loc, *outer = inner;
    while (outer && outer->inlined_at)
        outer = outer->inlined_at;
    add_line(text, grid, "", inner);
    if (outer != inner)
        add_line(text, grid, "inlined at ", outer);
    text_format(text, "PTX line %u", op->stmt->line);
}

void fault(struct warp *warp, const struct op *op, unsigned lane, enum exec_status status, const char *format,
           ...)
{
    struct text cause = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&cause, format, arguments);
    va_end(arguments);
    text_add(&cause, " at ");
    add_place(&cause, warp->worker->grid, op);
    const uint32_t *block = warp->block->id;
    text_format(&cause, ", block (%u,%u,%u) thread (%u,%u,%u)", block[0], block[1], block[2],
                warp->thread_id[0][lane], warp->thread_id[1][lane], warp->thread_id[2][lane]);
    end_launch(warp->worker, status, &cause);
}

void fault_worker(struct worker *worker, enum exec_status status, const char *cause)
{
    struct text text = {0};
    text_add(&text, cause);
    end_launch(worker, status, &text);
}

static bool waits_whole_at(const struct warp *warp, const struct op *op)
{
    return warp->path_count == 1 && warp->paths[0].op == op;
}

/* Neighbouring warps that wait at the same place are named together. */
static void add_waiting_warps(struct text *text, const struct grid *grid, const struct block *block)
{
    for (uint32_t first = 0, last = 0; first < grid->block_warps; first = ++last) {
        const struct warp *warp = &block->warps[first];
        while (waits_whole_at(warp, warp->paths[0].op) && last + 1 < grid->block_warps &&
               waits_whole_at(&block->warps[last + 1], warp->paths[0].op))
            last++;
        for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
            if (first < last)
                text_format(text, "; warps %u-%u", first, last);
            else
                text_format(text, "; warp %u lanes 0x%08x", first, path->lanes);
            if (path->state == PATH_READY)
                text_add(text, " in a loop at ");
            else
                text_format(text, " at %s, ", path->op->stmt->mnemonic->text);
            add_place(text, grid, path->op);
        }
    }
}

void fault_deadlock(struct worker *worker, const struct cluster *cluster)
{
    struct text cause = {0};
    const struct grid *grid = worker->grid;
    text_add(&cause, "deadlock");
    if (cluster->stall.counted_in && cluster->stall.polled_global)
        text_format(&cause, "; only %" PRIu64 " of the grid's %" PRIu64 " blocks fit on the device at once",
                    grid->resident_limit * grid->cluster_blocks, grid->cluster_count * grid->cluster_blocks);
    for (uint32_t rank = 0; rank < worker->grid->cluster_blocks; rank++) {
        const struct block *block = &cluster->blocks[rank];
        if (!block->live_warps)
            continue;
        text_format(&cause, "; block (%u,%u,%u) waits", block->id[0], block->id[1], block->id[2]);
        add_waiting_warps(&cause, worker->grid, block);
    }
    end_launch(worker, EXEC_DEADLOCK, &cause);
}
