#include "core/ptx/mnemonic.h"

static const struct {
    const char *spelling;
    unsigned traits;
} opcodes[PTX_OP_COUNT] = {
#define PTX_OPCODE(name, spelling, traits) [PTX_OP_##name] = {spelling, traits},
#include "core/ptx/opcodes.def"
#undef PTX_OPCODE
};

static const struct ptx_type_info types[PTX_TYPE_COUNT] = {
    [PTX_TYPE_NONE] = {"", 0, 1, PTX_CLASS_OPAQUE},
#define PTX_TYPE(name, spelling, bits, class, lanes) \
    [PTX_##name] = {spelling, bits, lanes, PTX_CLASS_##class},
#include "core/ptx/types.def"
#undef PTX_TYPE
};

static const char *const spaces[] = {
    [PTX_GENERIC] = "generic", [PTX_REG] = "reg",     [PTX_GLOBAL] = "global", [PTX_SHARED] = "shared",
    [PTX_LOCAL] = "local",     [PTX_CONST] = "const", [PTX_PARAM] = "param",   [PTX_TEX] = "tex",
};

static bool spells(const char *spelling, const char *word, size_t length)
{
    return length && spelling[0] == word[0] && strncmp(spelling, word, length) == 0 && !spelling[length];
}

enum ptx_opcode ptx_opcode_named(const char *word, size_t length)
{
    for (int opcode = 1; opcode < PTX_OP_COUNT; opcode++)
        if (spells(opcodes[opcode].spelling, word, length))
            return opcode;
    return PTX_OP_UNKNOWN;
}

enum ptx_type ptx_type_named(const char *word, size_t length)
{
    for (int type = 1; type < PTX_TYPE_COUNT; type++)
        if (spells(types[type].spelling, word, length))
            return type;
    return PTX_TYPE_NONE;
}

enum ptx_space ptx_space_named(const char *word, size_t length)
{
    const char *qualifier = memchr(word, ':', length);
    for (size_t space = 1; space < COUNT_OF(spaces); space++)
        if (spells(spaces[space], word, qualifier ? (size_t)(qualifier - word) : length))
            return space;
    return PTX_GENERIC;
}

const struct ptx_type_info *ptx_type_info(enum ptx_type type)
{
    return &types[type];
}

const char *ptx_space_name(enum ptx_space space)
{
    return spaces[space];
}

bool ptx_mnemonic_has(const struct ptx_mnemonic *mnemonic, const char *modifier)
{
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++)
        if (same_text(mnemonic->modifiers[i], modifier))
            return true;
    return false;
}

static void classify_modifiers(struct ptx_mnemonic *mnemonic)
{
    size_t type_count = 0, space_count = 0;
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++) {
        const char *word = mnemonic->modifiers[i];
        size_t length = strlen(word);
        enum ptx_type type = ptx_type_named(word, length);
        enum ptx_space space = ptx_space_named(word, length);
        if (type && type_count < COUNT_OF(mnemonic->types))
            mnemonic->types[type_count++] = type;
        else if (space && space_count < COUNT_OF(mnemonic->spaces))
            mnemonic->spaces[space_count++] = space;
        else if (length == 2 && word[0] == 'v' && strchr("248", word[1]))
            mnemonic->vector = word[1] - '0';
    }
}

/* The table has one row per opcode; these forms differ from their row. */
static unsigned traits_of(const struct ptx_mnemonic *mnemonic)
{
    unsigned traits = opcodes[mnemonic->opcode].traits;
    bool is_barrier = mnemonic->opcode == PTX_OP_BAR || mnemonic->opcode == PTX_OP_BARRIER;
    if (is_barrier && !ptx_mnemonic_has(mnemonic, "red"))
        traits &= ~PTX_WRITES;
    if (ptx_mnemonic_has(mnemonic, "cc"))
        traits &= ~PTX_PURE;
    return traits;
}

const struct ptx_mnemonic *ptx_mnemonic_decode(struct arena *arena, const char *text, size_t length)
{
    struct ptx_mnemonic *mnemonic = ARENA_NEW(arena, struct ptx_mnemonic);
    mnemonic->text = arena_string(arena, text, length);
    mnemonic->vector = 1;

    char *words = arena_string(arena, text, length);
    VEC(const char *) modifiers = {0};
    for (char *dot = strchr(words, '.'); dot; dot = strchr(dot + 1, '.')) {
        *dot = '\0';
        VEC_PUSH(arena, modifiers, dot + 1);
    }
    mnemonic->modifiers = modifiers.items;
    mnemonic->modifier_count = modifiers.count;
    mnemonic->opcode = ptx_opcode_named(words, strlen(words));
    classify_modifiers(mnemonic);
    mnemonic->traits = traits_of(mnemonic);
    return mnemonic;
}

const struct ptx_mnemonic *ptx_mnemonic_intern(struct arena *arena, struct map *known, const char *text,
                                               size_t length)
{
    const struct ptx_mnemonic *mnemonic = map_get(known, text, length);
    if (!mnemonic) {
        mnemonic = ptx_mnemonic_decode(arena, text, length);
        map_put(arena, known, mnemonic->text, length, (void *)mnemonic);
    }
    return mnemonic;
}
