#include "core/image/embedded.h"

#include "core/base/map.h"
#include "core/image/line_table.h"
#include "core/image/ptxas_options.h"

/* In a linked cubin there is one for each input, with a number after it. */
#define PTX_SECTION ".nv_debug_ptx_txt"

/* The number comes from the text, so an input that is linked twice, as Numba's weak functions are, stands
 * twice in one section. */
static struct image_bytes first_copy(struct image_bytes section)
{
    static const char mark[] = "\0.version ";
    const char *end = (const char *)section.data + section.size;
    const char *first = memmem(section.data, section.size, mark + 1, sizeof mark - 2);
    const char *second = first ? memmem(first + 1, end - first - 1, mark, sizeof mark - 1) : NULL;
    if (second)
        section.size = second + 1 - first;
    return section;
}

/* Lines end in NUL there, and keep their numbers. */
static struct image_part recover_text(struct arena *arena, struct image_bytes section)
{
    char *text = arena_alloc(arena, section.size + 1, 1);
    struct image_part part = {.ptx = text, .length = section.size, .is_embedded = true, .line_count = 1};
    memcpy(text, section.data, section.size);
    for (size_t i = 0; i < section.size; i++) {
        if (text[i] == '\0')
            text[i] = '\n';
        part.line_count += text[i] == '\n';
    }
    part.locations = ARENA_ARRAY(arena, const struct image_location *, part.line_count + 1);
    return part;
}

/* One table leads from an address to a PTX line and the other to a source line. `section` is what the first
 * one calls its file; it leaves the name out when there is only one. */
static void join_tables(struct image_part *part, const char *section, const struct line_sequence *to_ptx,
                        const struct line_sequence *to_source)
{
    for (uint32_t i = 0; i < to_ptx->rows.count; i++) {
        const struct line_row *row = &to_ptx->rows.items[i];
        const struct image_location *ptx = row->location;
        bool is_ours = ptx->file[0] == '\0' ? same_text(section, PTX_SECTION) : same_text(section, ptx->file);
        if (is_ours && ptx->line <= part->line_count && !part->locations[ptx->line])
            part->locations[ptx->line] = line_table_find(to_source, row->address);
    }
}

static void spread_over_run(struct image_part *part, uint32_t first, uint32_t end)
{
    const struct image_location *known = NULL;
    for (uint32_t line = first; line < end && !known; line++)
        known = part->locations[line];
    for (uint32_t line = first; line < end; line++) {
        if (part->locations[line])
            known = part->locations[line];
        part->locations[line] = known;
    }
}

/* An instruction that ptxas merged into another has no row. But each .loc left an empty line behind, so the
 * lines of an unbroken run share one source position. */
static void fill_gaps(struct image_part *part)
{
    uint32_t line = 1, run_start = 1;
    for (size_t i = 0; i < part->length; i++) {
        if (part->ptx[i] != '\n')
            continue;
        if (i == 0 || part->ptx[i - 1] == '\n') {
            spread_over_run(part, run_start, line);
            run_start = line + 1;
        }
        line++;
    }
    spread_over_run(part, run_start, line);
}

/* Comments leave empty lines too, and Triton puts them round every access. So an access that ptxas merged or
 * dropped can be a run of its own. It takes the position of another in its function that has the same
 * address. */
static void fill_repeated_accesses(struct arena *arena, struct image_part *part)
{
    struct map by_address = {0};
    const char **keys = ARENA_ARRAY(arena, const char *, part->line_count), *start = part->ptx;
    for (uint32_t line = 1, function = 0; line < part->line_count; line++) {
        size_t length = strcspn(start, "\n");
        const char *open = memchr(start, '[', length);
        function += memmem(start, length, ".entry", strlen(".entry")) ||
                    memmem(start, length, ".func", strlen(".func"));
        if (open)
            keys[line] = arena_format(arena, "%u%.*s", function, (int)strcspn(open, "]\n"), open);
        if (open && part->locations[line])
            map_put(arena, &by_address, keys[line], strlen(keys[line]), (void *)part->locations[line]);
        start += length + 1;
    }
    for (uint32_t line = 1; line < part->line_count; line++)
        if (keys[line] && !part->locations[line])
            part->locations[line] = map_get(&by_address, keys[line], strlen(keys[line]));
}

static struct map by_symbol(struct arena *arena, line_sequences sequences)
{
    struct map map = {0};
    VEC_EACH (sequence, sequences)
        if (sequence->symbol)
            map_put(arena, &map, &sequence->symbol, sizeof sequence->symbol, sequence);
    return map;
}

static bool holds_ptx(const struct cubin_section *section)
{
    return starts_with(section->name, PTX_SECTION) && section->bytes.size > 0;
}

void embedded_add_parts(struct arena *arena, image_parts *parts, const struct cubin *cubin)
{
    line_sequences to_ptx = line_table_read(arena, cubin, ".nv_debug_line_sass");
    struct map to_source = by_symbol(arena, line_table_read(arena, cubin, ".debug_line"));
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        const struct cubin_section *section = &cubin->sections[i];
        if (!holds_ptx(section))
            continue;
        struct image_part part = recover_text(arena, first_copy(section->bytes));
        part.options = ptxas_options_parse(arena, cubin_ptxas_arguments(cubin));
        VEC_EACH (sequence, to_ptx) {
            const struct line_sequence *twin =
                map_get(&to_source, &sequence->symbol, sizeof sequence->symbol);
            if (twin)
                join_tables(&part, section->name, sequence, twin);
        }
        fill_gaps(&part);
        fill_repeated_accesses(arena, &part);
        VEC_PUSH(arena, *parts, part);
    }
}

const struct image_location *image_locate(const struct image_part *part, uint32_t ptx_line)
{
    const struct image_location *location =
        part->locations && ptx_line <= part->line_count ? part->locations[ptx_line] : NULL;
    return location && location->line && location->file[0] ? location : NULL;
}

uint32_t image_written_line(const struct image_part *part, uint32_t ptx_line)
{
    return part->written_lines && ptx_line <= part->line_count ? part->written_lines[ptx_line] : ptx_line;
}
