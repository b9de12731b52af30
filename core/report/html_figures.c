/* The pictures on a finding's card. */
#include "core/report/html.h"
#include "core/report/text_lines.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 360, MARGIN = 10, INNER = WIDTH - 2 * MARGIN };

static void open_figure(struct text *out, const char *name, double height)
{
    text_format(out, "<figure class=\"%s\"><svg viewBox=\"0 0 %d %.0f\" role=\"img\" aria-label=\"%s\">",
                name, WIDTH, height, name);
}

/* ---- Where the access fell ---- */

struct access_layout {
    double start, end, access; /* in the picture */
    bool is_far;               /* so the distance is not to scale */
};

static struct access_layout lay_out(const struct finding *finding)
{
    static const double most_outside = 0.35, least_outside = 0.015;
    const struct finding_buffer *buffer = &finding->buffer;
    bool is_before = finding->address < buffer->base;
    uint64_t offset = finding->address - buffer->base;
    if (!is_before && offset < buffer->size)
        return (struct access_layout){MARGIN, WIDTH - MARGIN,
                                      MARGIN + INNER * (double)offset / (double)buffer->size, false};
    double distance = is_before ? (double)-offset : (double)(offset - buffer->size);
    double share = distance / (distance + (double)buffer->size + 1);
    double outside = INNER * fmax(fmin(share, most_outside), least_outside);
    return is_before ? (struct access_layout){MARGIN + outside, WIDTH - MARGIN, MARGIN, share > most_outside}
                     : (struct access_layout){MARGIN, WIDTH - MARGIN - outside, WIDTH - MARGIN,
                                              share > most_outside};
}

static void add_access_caption(struct text *out, const struct finding *finding)
{
    const struct finding_buffer *buffer = &finding->buffer;
    uint64_t offset = finding->address - buffer->base;
    text_add(out, "<figcaption>The first access is ");
    if (finding->address < buffer->base)
        text_add_count(out, -offset, "byte before the start", "bytes before the start");
    else if (offset == buffer->size)
        text_add(out, "just past the end");
    else if (offset > buffer->size)
        text_add_count(out, offset - buffer->size, "byte past the end", "bytes past the end");
    else
        text_add(out, "at this offset into the buffer");
    text_add(out, "</figcaption>");
}

void html_add_access_figure(struct text *out, const struct finding *finding)
{
    const struct finding_buffer *buffer = &finding->buffer;
    if (!finding->has_buffer || !finding->has_address)
        return;
    struct access_layout at = lay_out(finding);
    bool is_freed = finding->kind == FINDING_USE_AFTER_FREE || finding->kind == FINDING_DOUBLE_FREE;
    bool is_before = finding->address < buffer->base;
    open_figure(out, "access", 78);
    text_format(out, "<path class=\"axis%s\" d=\"M%d 42H%d\"/>", at.is_far ? " far" : "", MARGIN,
                WIDTH - MARGIN);
    text_format(out, "<rect class=\"buffer%s\" x=\"%.1f\" y=\"28\" width=\"%.1f\" height=\"28\" rx=\"3\"/>",
                is_freed ? " freed" : "", at.start, at.end - at.start);
    text_format(out, "<text class=\"strong\" x=\"%.1f\" y=\"46\" text-anchor=\"middle\">%s",
                (at.start + at.end) / 2, is_freed ? "freed " : "");
    if (buffer->number)
        text_format(out, "buffer #%" PRIu64 ", ", buffer->number);
    text_add_count(out, buffer->size, "byte</text>", "bytes</text>");
    text_format(out,
                "<text x=\"%.1f\" y=\"72\">0</text><text x=\"%.1f\" y=\"72\" text-anchor=\"end\">%" PRIu64
                "</text>",
                at.start, at.end, buffer->size);
    text_format(out, "<path class=\"mark\" d=\"M%.1f 25l-5 -8h10zv34\"/>", at.access);
    bool is_left = at.access < WIDTH / 2.0;
    text_format(out,
                "<text class=\"marked\" x=\"%.1f\" y=\"12\" text-anchor=\"%s\">offset %s%" PRIu64
                "</text></svg>",
                at.access + (is_left ? -5 : 5), is_left ? "start" : "end", is_before ? "-" : "",
                is_before ? buffer->base - finding->address : finding->address - buffer->base);
    add_access_caption(out, finding);
    text_add(out, "</figure>\n");
}

/* ---- Grids of cells ---- */

struct cells {
    uint64_t count, columns;
    double size;
};

static struct cells open_cells(struct text *out, const char *name, uint64_t count, uint64_t columns)
{
    static const double largest = 22, tallest = 200;
    uint64_t rows = (count + columns - 1) / columns;
    double size = fmin(fmin(largest, (double)INNER / (double)columns), tallest / (double)rows);
    open_figure(out, name, size * (double)rows + 1);
    return (struct cells){count, columns, size};
}

/* The caller adds its tooltip, and close_cell(). */
static void open_cell(struct text *out, struct cells cells, uint64_t index, const char *style)
{
    uint64_t row = index / cells.columns, column = index % cells.columns;
    text_format(
        out, "<rect class=\"cell%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"1.5\"><title>",
        style, MARGIN + (double)column * cells.size, 1 + (double)row * cells.size, cells.size * 0.86,
        cells.size * 0.86);
}

static void close_cell(struct text *out)
{
    text_add(out, "</title></rect>");
}

static void add_block_name(struct text *out, const uint32_t grid[3], uint64_t number)
{
    text_format(out, "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", number % grid[0], number / grid[0] % grid[1],
                number / grid[0] / grid[1]);
}

void html_add_blocks_figure(struct text *out, const struct finding *finding)
{
    enum { USUAL_COLUMNS = 32, MOST_COLUMNS = 64 };
    const struct block_map *map = &finding->blocks;
    uint64_t blocks = block_map_blocks(map), step = block_map_step(map), hit = 0;
    if (blocks < 2)
        return;
    /* A grid with rows keeps its shape if its rows are whole cells. */
    bool has_shape = blocks > map->grid[0] && map->grid[0] % step == 0 &&
                     map->grid[0] / step <= MOST_COLUMNS && map->grid[0] / step >= 4;
    struct cells cells = open_cells(out, "blocks", (blocks - 1) / step + 1,
                                    has_shape                ? map->grid[0] / step
                                    : blocks > USUAL_COLUMNS ? USUAL_COLUMNS
                                                             : blocks);
    for (uint64_t cell = 0; cell < cells.count; cell++) {
        hit += block_map_has(map, cell);
        open_cell(out, cells, cell, block_map_has(map, cell) ? " hit" : "");
        add_block_name(out, map->grid, cell * step);
        if (step > 1) {
            text_add(out, " to ");
            add_block_name(out, map->grid, cell + 1 < cells.count ? (cell + 1) * step - 1 : blocks - 1);
        }
        close_cell(out);
    }
    text_add(out, "</svg><figcaption>");
    if (step == 1)
        text_format(out, "%" PRIu64 " of the %" PRIu64 " blocks", hit, blocks);
    else
        text_format(out, "The blocks, %" PRIu64 " to a cell,", step);
    text_format(out, " of grid (%u,%u,%u)</figcaption></figure>\n", map->grid[0], map->grid[1], map->grid[2]);
}

void html_add_ranks_figure(struct text *out, const struct logged_finding *entry)
{
    enum { MOST_RANKS = 1024, COLUMNS = 32 };
    uint64_t world = entry->occurrences->run->rank.world, hit = 0;
    if (world < 2 || world > MOST_RANKS)
        return;
    uint64_t counts[MOST_RANKS] = {0};
    for (const struct occurrence *each = entry->occurrences; each; each = each->next)
        if (each->run->rank.is_known && each->run->rank.number < world)
            counts[each->run->rank.number] += each->count;
    struct cells cells = open_cells(out, "ranks", world, world > COLUMNS ? COLUMNS : world);
    for (uint64_t rank = 0; rank < world; rank++) {
        hit += counts[rank] > 0;
        open_cell(out, cells, rank, counts[rank] ? " hit" : "");
        text_format(out, "rank %" PRIu64 ": ", rank);
        text_add_count(out, counts[rank], "time", "times");
        close_cell(out);
    }
    text_format(out, "</svg><figcaption>%" PRIu64 " of the %" PRIu64 " ranks</figcaption></figure>\n", hit,
                world);
}
