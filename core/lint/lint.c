/* Runs the rules in order, and keeps what they say. */
#include "core/lint/rules.h"
#include "core/session/names.h"

#include <stdio.h>

enum { MAX_MESSAGE = 1024 };

static const char *path_of(const struct lint *lint, const struct ptx_loc *loc)
{
    const struct ptx_file *file = map_get(&lint->files, &loc->file, sizeof loc->file);
    return file ? file->path : NULL;
}

/* The innermost frame that is not the toolkit's. A cubin's copy of the PTX has no .loc, but a line table. */
static struct image_location source_of(const struct lint *lint, const struct ptx_stmt *at)
{
    const struct ptx_loc *loc = at->loc;
    while (loc && loc->inlined_at && is_toolkit_file(path_of(lint, loc)))
        loc = loc->inlined_at;
    const struct image_location *listed = image_locate(lint->part, at->line);
    while (listed && listed->inlined_at && is_toolkit_file(listed->file))
        listed = listed->inlined_at;
    if (loc && loc->line && path_of(lint, loc))
        return (struct image_location){path_of(lint, loc), loc->line, loc->column, NULL};
    if (listed && listed->line)
        return (struct image_location){listed->file, listed->line, listed->column, NULL};
    return (struct image_location){0};
}

/* Gives the key to the next diagnostic. */
static void remember(struct lint *lint, const char *key)
{
    map_put(lint->arena, &lint->said, key, strlen(key),
            arena_copy(lint->arena, &lint->report->diagnostics.count, sizeof(uint32_t)));
}

/* The diagnostic to fill in, or NULL if as much has been said. Unrolling repeats a line of source many times.
 */
static struct lint_diagnostic *slot_for(struct lint *lint, const struct lint_diagnostic *wanted)
{
    struct lint_report *report = lint->report;
    const struct image_location *source = &wanted->source;
    const char *place = arena_format(lint->arena, "%d %u:%u", wanted->rule, wanted->line, wanted->column);
    const char *origin = source->file ? arena_format(lint->arena, "%d %u:%u %s", wanted->rule, source->line,
                                                     source->column, source->file)
                                      : NULL;
    if (wanted->severity == LINT_WARNING && origin && map_get(&lint->said, origin, strlen(origin)))
        return NULL;
    const uint32_t *index = map_get(&lint->said, place, strlen(place));
    if (index) {
        struct lint_diagnostic *earlier = &report->diagnostics.items[*index];
        return earlier->severity < wanted->severity ? earlier : NULL;
    }
    remember(lint, place);
    if (origin)
        remember(lint, origin);
    VEC_PUSH(&report->arena, report->diagnostics, *wanted);
    return &report->diagnostics.items[report->diagnostics.count - 1];
}

static const char *kept(struct lint *lint, const char *string)
{
    return string ? arena_string(&lint->report->arena, string, strlen(string)) : NULL;
}

void lint_say(struct lint *lint, const struct ptx_stmt *at, enum lint_rule rule, enum lint_severity severity,
              const char *format, ...)
{
    struct lint_diagnostic wanted = {
        .rule = rule,
        .severity = severity,
        .module = lint->number,
        .line = at->line,
        .column = at->column,
        .source = source_of(lint, at),
    };
    struct lint_diagnostic *slot = slot_for(lint, &wanted);
    if (!slot)
        return;
    char message[MAX_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const struct ptx_symbol *name = lint->function ? lint->function->symbol : NULL;
    slot->severity = severity;
    slot->source.file = kept(lint, wanted.source.file);
    slot->function = kept(lint, name ? name->name : NULL);
    slot->message = kept(lint, message);
    lint->report->errors += severity == LINT_ERROR;
}

static void say_faults(struct lint *lint)
{
    static const enum lint_rule rules[] = {
        [PTX_FAULT_SYNTAX] = LINT_SYNTAX,
        [PTX_FAULT_DUPLICATE_LABEL] = LINT_DUPLICATE_LABEL,
        [PTX_FAULT_DUPLICATE_NAME] = LINT_DUPLICATE_NAME,
    };
    VEC_EACH (fault, lint->module->faults) {
        struct ptx_stmt at = {.line = fault->diag.line, .column = fault->diag.column, .loc = fault->loc};
        lint->function = fault->function;
        lint_say(lint, &at, rules[fault->kind], LINT_ERROR, "%s", fault->diag.message);
    }
    lint->function = NULL;
}

static void lint_function(struct lint *lint)
{
    lint_features(lint);
    lint_types(lint);
    /* After a syntax error, a name's declaration or a register's write may be what was left out. */
    if (lint->function->is_damaged || !lint_names(lint))
        return;
    lint->flow = ptx_find_flow(lint->arena, lint->function);
    lint->data = ptx_find_values(lint->arena, lint->flow);
    lint_control(lint);
    lint_definitions(lint);
    lint_memory(lint);
    lint_threads(lint);
}

static void run_rules(void *context)
{
    struct lint *lint = context;
    VEC_EACH (file, lint->module->files)
        map_put(&lint->module->arena, &lint->files, &file->number, sizeof file->number, file);
    say_faults(lint);
    lint_header(lint);
    lint_find_barriers(lint);
    VEC_EACH (function, lint->module->functions) {
        arena_clear(lint->arena);
        lint->said = (struct map){0};
        lint->function = *function;
        if ((*function)->is_defined)
            lint_function(lint);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct lint_diagnostic *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return (int)a->rule - (int)b->rule;
}

bool lint_module(struct lint_report *report, const struct image_part *part, uint32_t number,
                 struct diag *diag)
{
    struct arena scratch = {0};
    struct lint lint = {.report = report, .part = part, .number = number, .arena = &scratch};
    lint.module = ptx_parse_tolerantly(part->ptx, part->length, diag);
    if (!lint.module)
        return false;
    uint32_t first = report->diagnostics.count;
    struct arena *arenas[] = {&report->arena, &lint.module->arena, &scratch};
    bool is_done = arena_run_together(arenas, COUNT_OF(arenas), run_rules, &lint, diag);
    if (report->diagnostics.count > first)
        qsort(report->diagnostics.items + first, report->diagnostics.count - first,
              sizeof(struct lint_diagnostic), by_place);
    arena_release(&scratch);
    ptx_module_free(lint.module);
    return is_done;
}
