/* Source lines, and the stacks of inlined calls that lead to them.
 *
 * `inlined_at` repeats the numbers of an earlier .loc, which may have been inlined in its turn. The compiler
 * writes a call's stack once, just before the callee's first .loc. When it comes back to that call, as in an
 * unrolled loop, the numbers fit every call that was made from the same line of a header. */
#include "core/ptx/instr.h"
#include "core/ptx/parser.h"

enum { POSITION_BYTES = 3 * sizeof(uint32_t), MOST_CANDIDATES = 32 };

/* Calls of one inlined function from one position, the latest first. */
struct ptx_call_sites {
    const struct ptx_loc *loc;
    const struct ptx_call_sites *older;
};

static struct ptx_loc *position(struct parser *parser)
{
    struct ptx_loc *loc = ARENA_NEW(parser->arena, struct ptx_loc);
    loc->file = parse_integer(parser, "a file number");
    loc->line = parse_integer(parser, "a line number");
    loc->column = parse_integer(parser, "a column number");
    return loc;
}

static void find_caller(struct parser *parser, struct ptx_loc *here, const struct ptx_loc *named,
                        struct ptx_token callee, int64_t offset)
{
    struct {
        uint32_t position[3], offset;
        const void *callee, *function;
    } key = {{named->file, named->line, named->column}, offset, NULL, parser->function};
    if (!map_get(&parser->callees, callee.text, callee.length))
        map_put(parser->arena, &parser->callees, callee.text, callee.length, (void *)callee.text);
    key.callee = map_get(&parser->callees, callee.text, callee.length);
    struct ptx_call_sites *known = map_get(&parser->call_sites, &key, sizeof key);
    const struct ptx_loc *latest = map_get(&parser->locs, named, POSITION_BYTES);
    if (!known || (latest == parser->loc && latest != known->loc)) {
        struct ptx_call_sites added = {latest ? latest : named, known};
        known = arena_copy(parser->arena, &added, sizeof added);
        map_put(parser->arena, &parser->call_sites, arena_copy(parser->arena, &key, sizeof key), sizeof key,
                known);
    }
    here->inlined_at = known->loc;
    here->candidates = latest == parser->loc ? NULL : known->older;
}

/* loc = ".loc" file line column ("," "function_name" label offset)? ("," "inlined_at" file line column)? */
void parse_loc(struct parser *parser)
{
    struct ptx_loc *here = position(parser);
    struct ptx_token callee = {.text = ""};
    int64_t offset = 0;
    while (parse_accept(parser, ",")) {
        if (parse_accept(parser, "inlined_at")) {
            find_caller(parser, here, position(parser), callee, offset);
        } else {
            parse_expect(parser, "function_name");
            callee = parse_take(parser);
            offset = parse_offset(parser);
        }
    }
    map_put(parser->arena, &parser->locs, here, POSITION_BYTES, here);
    parser->loc = here;
}

/* ---- Choosing among the calls, by what an instruction's operands come from ---- */

/* A bit, by a hash, for each parameter and variable. */
typedef uint64_t inputs;

struct choosing {
    struct arena *arena;
    inputs *of_registers, now;
    struct map first_seen; /* from a struct occurrence to its inputs */
};

struct occurrence {
    const struct ptx_loc *call;
    const struct ptx_mnemonic *mnemonic;
    uint32_t line, column;
};

static void read_inputs(struct choosing *choosing, const struct ptx_operand *operand, bool is_parameter)
{
    const struct ptx_symbol *symbol = operand->symbol;
    if (symbol && symbol->kind == PTX_SYM_REGISTER) {
        choosing->now |= choosing->of_registers[symbol->index];
    } else if (symbol && symbol->kind == PTX_SYM_VARIABLE) {
        uint64_t hash = is_parameter ? operand->bits / sizeof(uint64_t) : 0;
        for (const char *letter = symbol->name; *letter; letter++)
            hash = hash * 31 + *letter;
        choosing->now |= 1ULL << hash % 61;
    }
    for (uint32_t i = 0; i < operand->count; i++)
        read_inputs(choosing, &operand->items[i], is_parameter);
}

static void write_inputs(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct choosing *choosing = context;
    if (use & PTX_WRITTEN && (*symbol)->kind == PTX_SYM_REGISTER)
        choosing->of_registers[(*symbol)->index] = choosing->now;
}

/* An instruction that is new to the latest call belongs to it. One that repeats goes to the call whose own
 * first such instruction had the most similar inputs. */
static void choose_call(struct choosing *choosing, struct ptx_stmt *instr)
{
    struct ptx_loc chosen = *instr->loc;
    struct occurrence key = {chosen.inlined_at, instr->mnemonic, chosen.line, chosen.column};
    const inputs *best = map_get(&choosing->first_seen, &key, sizeof key);
    if (!best) {
        map_put(choosing->arena, &choosing->first_seen, arena_copy(choosing->arena, &key, sizeof key),
                sizeof key, arena_copy(choosing->arena, &choosing->now, sizeof choosing->now));
        return;
    }
    const struct ptx_call_sites *site = chosen.candidates;
    for (int tried = 0; site && *best != choosing->now && tried < MOST_CANDIDATES;
         site = site->older, tried++) {
        key.call = site->loc;
        const inputs *own = map_get(&choosing->first_seen, &key, sizeof key);
        if (own && __builtin_popcountll(*own ^ choosing->now) < __builtin_popcountll(*best ^ choosing->now)) {
            best = own;
            chosen.inlined_at = site->loc;
        }
    }
    if (chosen.inlined_at != instr->loc->inlined_at)
        instr->loc = arena_copy(choosing->arena, &chosen, sizeof chosen);
}

/* No finding is about integer arithmetic. */
static bool may_be_reported(const struct ptx_stmt *instr)
{
    return !(instr->mnemonic->traits & PTX_PURE) ||
           ptx_type_info(instr->mnemonic->types[0])->class == PTX_CLASS_FLOAT;
}

static bool has_choice(const struct ptx_function *function)
{
    PTX_EACH_INSTR (instr, function->body)
        if (instr->loc && instr->loc->candidates && may_be_reported(instr))
            return true;
    return false;
}

void parse_settle_inlined_calls(struct parser *parser)
{
    if (!has_choice(parser->function))
        return;
    struct choosing choosing = {.arena = parser->arena,
                                .of_registers =
                                    ARENA_ARRAY(parser->arena, inputs, parser->function->registers.count)};
    PTX_EACH_INSTR (instr, parser->function->body) {
        choosing.now = 0;
        for (uint32_t i = ptx_result_of(instr) != NULL; i < instr->count; i++)
            read_inputs(&choosing, &instr->operands[i], instr->mnemonic->spaces[0] == PTX_PARAM);
        ptx_visit_symbols(instr, write_inputs, &choosing);
        if (instr->loc && instr->loc->inlined_at && instr->loc->inlined_at->inlined_at &&
            may_be_reported(instr))
            choose_call(&choosing, instr);
    }
}
