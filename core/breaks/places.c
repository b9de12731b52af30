/* An optimiser scatters a line's instructions, and hoists some out of the branch that the line is in. So a
 * thread stops at the one that says most surely that the line runs, and at each copy of that. */
#include "core/breaks/places.h"

#include "core/instrument/survey.h"

#include <strings.h>

enum { MAX_DEPTH = 64 };

/* An instruction's source, innermost first. */
struct chain {
    uint32_t depth;
    struct link {
        const char *file;
        uint32_t line, column;
    } links[MAX_DEPTH];
};

static void find_chain(struct chain *chain, struct code code, const struct ptx_stmt *instr)
{
    chain->depth = 0;
    for (const struct ptx_loc *at = instr->loc; at && chain->depth < MAX_DEPTH; at = at->inlined_at)
        chain->links[chain->depth++] =
            (struct link){ptx_file_path(code.module, at->file), at->line, at->column};
    const struct image_location *at = !instr->loc && code.part ? image_locate(code.part, instr->line) : NULL;
    for (; at && chain->depth < MAX_DEPTH; at = at->inlined_at)
        chain->links[chain->depth++] = (struct link){at->file, at->line, at->column};
}

static const char *without_dots(const char *path)
{
    while (starts_with(path, "./") || starts_with(path, "../"))
        path = strchr(path, '/') + 1;
    return path;
}

/* Either may be relative. */
static bool is_same_file(const char *path, const char *wanted)
{
    if (!path)
        return false;
    path = without_dots(path);
    wanted = without_dots(wanted);
    bool is_longer = strlen(path) >= strlen(wanted);
    const char *longer = is_longer ? path : wanted, *shorter = is_longer ? wanted : path;
    const char *tail = longer + strlen(longer) - strlen(shorter);
    return !strcasecmp(tail, shorter) && (tail == longer || tail[-1] == '/');
}

static uint32_t ptx_line_of(struct code code, const struct ptx_stmt *instr)
{
    return code.part ? image_written_line(code.part, instr->line) : instr->line;
}

/* The place in the chain that has the stop's line, or -1. */
static int depth_of(const struct stop *stop, const struct chain *chain)
{
    for (uint32_t i = 0; i < chain->depth; i++)
        if (chain->links[i].line == stop->line && is_same_file(chain->links[i].file, stop->file))
            return (int)i;
    return -1;
}

bool stop_covers(const struct stop *stop, struct code code, const struct ptx_stmt *instr)
{
    if (instr->kind != PTX_STMT_INSTR || !instr->line)
        return false;
    if (!stop->file[0])
        return ptx_line_of(code, instr) == stop->line;
    struct chain chain;
    find_chain(&chain, code, instr);
    return depth_of(stop, &chain) >= 0;
}

/* ---- Searching ---- */

struct search {
    const struct stop *stop;
    struct code code;
    const struct ptx_function *kernel;
    struct surroundings *seen;
    struct arena arena;
    bool is_found;
};

static void note_line(struct search *search, uint32_t line)
{
    struct surroundings *seen = search->seen;
    search->is_found |= line == search->stop->line;
    if (line < search->stop->line && line > seen->below)
        seen->below = line;
    if (line > search->stop->line && (!seen->above || line < seen->above))
        seen->above = line;
}

static void search_instr(struct search *search, const struct ptx_stmt *instr)
{
    struct chain chain;
    find_chain(&chain, search->code, instr);
    search->seen->has_line_table |= chain.depth > 0;
    if (!search->stop->file[0])
        note_line(search, ptx_line_of(search->code, instr));
    for (uint32_t i = 0; search->stop->file[0] && i < chain.depth; i++)
        if (is_same_file(chain.links[i].file, search->stop->file))
            note_line(search, chain.links[i].line);
}

static void search_functions(void *context)
{
    struct search *search = context;
    struct survey survey = survey_kernel(&search->arena, search->code.module, search->kernel);
    VEC_EACH (function, survey.functions)
        PTX_EACH_INSTR (instr, (*function)->body)
            search_instr(search, instr);
}

bool stop_search(const struct stop *stop, struct code code, const struct ptx_function *kernel,
                 struct surroundings *seen)
{
    struct search search = {.stop = stop, .code = code, .kernel = kernel, .seen = seen};
    seen->has_code |= arena_run(&search.arena, search_functions, &search, NULL);
    arena_release(&search.arena);
    seen->is_matched |= search.is_found;
    return search.is_found;
}

/* ---- Anchors ---- */

enum rank { RANK_NONE, RANK_SETUP, RANK_INLINED_VALUE, RANK_VALUE, RANK_INLINED_EFFECT, RANK_EFFECT };

/* The line in one place that it was inlined into. */
struct instance {
    uint64_t callers;
    enum rank rank;
    const struct ptx_stmt *model;
    uint64_t model_source;
    uint32_t latest; /* its newest anchor, plus one */
    uint32_t latest_run;
};

struct candidate {
    struct ptx_stmt *instr;
    uint32_t instance;
    uint64_t source;
    uint32_t run; /* those with nothing between them that suggests another copy of the line share one */
};

static uint64_t digest_links(const struct chain *chain, uint32_t first)
{
    uint64_t digest = 0;
    for (uint32_t i = first; i < chain->depth; i++)
        digest = (digest + ((uint64_t)chain->links[i].line << 20) + chain->links[i].column) *
                 0x9E3779B97F4A7C15ULL;
    return digest;
}

static bool is_parameter_access(const struct ptx_stmt *instr)
{
    return instr->mnemonic->traits & PTX_MEMORY && instr->mnemonic->spaces[0] == PTX_PARAM;
}

static bool has_effect(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return !is_parameter_access(instr) && opcode != PTX_OP_BRA && opcode != PTX_OP_LD &&
           !(instr->mnemonic->traits & PTX_PURE);
}

static enum rank rank_of(const struct ptx_stmt *instr, bool is_inlined)
{
    if (ptx_opcode(instr) == PTX_OP_BRA)
        return instr->guard && !is_inlined ? RANK_EFFECT : RANK_SETUP;
    if (has_effect(instr))
        return is_inlined ? RANK_INLINED_EFFECT : RANK_EFFECT;
    if (is_parameter_access(instr) || ptx_opcode(instr) == PTX_OP_CVTA || ptx_opcode(instr) == PTX_OP_MOV)
        return RANK_SETUP;
    return is_inlined ? RANK_INLINED_VALUE : RANK_VALUE;
}

struct anchoring {
    struct arena *arena;
    VEC(struct instance) instances;
    VEC(struct candidate) candidates;
};

/* The model is the first effect, or else the last value. */
static void add_candidate(struct anchoring *anchoring, struct candidate candidate, uint64_t callers,
                          enum rank rank)
{
    while (candidate.instance < anchoring->instances.count &&
           anchoring->instances.items[candidate.instance].callers != callers)
        candidate.instance++;
    if (candidate.instance == anchoring->instances.count)
        VEC_PUSH(anchoring->arena, anchoring->instances, (struct instance){.callers = callers});
    struct instance *instance = &anchoring->instances.items[candidate.instance];
    if (rank > instance->rank || (rank == instance->rank && rank < RANK_INLINED_EFFECT))
        *instance = (struct instance){callers, rank, candidate.instr, candidate.source, 0, 0};
    VEC_PUSH(anchoring->arena, anchoring->candidates, candidate);
}

static anchors choose_copies(struct anchoring *anchoring)
{
    anchors found = {0};
    VEC_EACH (candidate, anchoring->candidates) {
        struct instance *instance = &anchoring->instances.items[candidate->instance];
        struct ptx_stmt *instr = candidate->instr;
        if (candidate->source != instance->model_source || instr->mnemonic != instance->model->mnemonic ||
            (ptx_opcode(instr) == PTX_OP_BRA && !instr->guard != !instance->model->guard))
            continue;
        struct anchor anchor = {instr, instance->rank < RANK_INLINED_EFFECT && ptx_result_of(instr)};
        if (has_effect(instr) || !found.items || !instance->latest ||
            instance->latest_run != candidate->run) {
            VEC_PUSH(anchoring->arena, found, anchor);
            instance->latest = found.count;
            instance->latest_run = candidate->run;
        } else if (anchor.is_after) {
            found.items[instance->latest - 1] = anchor;
        }
    }
    return found;
}

anchors stop_find_anchors(struct arena *arena, const struct stop *stop, struct code code,
                          struct ptx_function *function)
{
    struct anchoring anchoring = {.arena = arena};
    anchors first = {0};
    uint32_t run = 0;
    PTX_EACH_INSTR (instr, function->body) {
        if (!stop_covers(stop, code, instr)) {
            run++;
            continue;
        }
        /* A debug build keeps each line together, so a thread can stop before all of it. */
        if (!stop->file[0] || code.module->is_debug) {
            VEC_PUSH(arena, first, (struct anchor){instr, false});
            return first;
        }
        struct chain chain;
        find_chain(&chain, code, instr);
        int depth = depth_of(stop, &chain);
        run += ptx_opcode(instr) == PTX_OP_LD;
        add_candidate(&anchoring, (struct candidate){instr, 0, digest_links(&chain, 0), run},
                      digest_links(&chain, depth + 1), rank_of(instr, depth > 0));
    }
    return choose_copies(&anchoring);
}
