/* Keeping track of which of an instruction's modifiers its decoder has understood. */
#include "sim/exec/decode.h"

enum { MAX_MODIFIERS = 64 };

static int place_among(const char *choices, const char *word)
{
    size_t length = strlen(word);
    for (int place = 0; *choices; place++) {
        size_t choice_length = strcspn(choices, " ");
        if (choice_length == length && memcmp(choices, word, length) == 0)
            return place;
        choices += choice_length + (choices[choice_length] == ' ');
    }
    return -1;
}

int take_choice(struct decoder *decoder, const char *choices)
{
    for (uint32_t i = 0; i < decoder->mnemonic->modifier_count && i < MAX_MODIFIERS; i++) {
        int place = decoder->taken >> i & 1 ? -1 : place_among(choices, decoder->mnemonic->modifiers[i]);
        if (place >= 0) {
            decoder->taken |= UINT64_C(1) << i;
            return place;
        }
    }
    return -1;
}

bool take(struct decoder *decoder, const char *modifier)
{
    return take_choice(decoder, modifier) >= 0;
}

uint8_t require_choice(struct decoder *decoder, const char *choices)
{
    int place = take_choice(decoder, choices);
    require(decoder, place >= 0);
    return place < 0 ? 0 : (uint8_t)place;
}

void take_all(struct decoder *decoder, const char *choices)
{
    while (take_choice(decoder, choices) >= 0)
        continue;
}

void take_flag(struct decoder *decoder, const char *modifier, enum op_flag flag)
{
    if (take(decoder, modifier))
        decoder->op.flags |= flag;
}

void take_rounding(struct decoder *decoder)
{
    int rounding = take_choice(decoder, "rn rz rm rp rna");
    if (rounding >= 0)
        decoder->op.rounding = (uint8_t)rounding;
}

bool take_ordering(struct decoder *decoder)
{
    take_all(decoder, "weak mmio cta cluster gpu sys");
    return take_choice(decoder, "volatile relaxed acquire release acq_rel cv") >= 0;
}

/* Types, spaces and vector lengths are read from the mnemonic, and cache hints change nothing. */
static bool needs_taking(const char *modifier)
{
    size_t length = strcspn(modifier, ":");
    return ptx_type_named(modifier, length) == PTX_TYPE_NONE &&
           ptx_space_named(modifier, length) == PTX_GENERIC && place_among("v2 v4 v8", modifier) < 0 &&
           !starts_with(modifier, "L1::") && !starts_with(modifier, "L2::");
}

bool all_modifiers_taken(const struct decoder *decoder)
{
    for (uint32_t i = 0; i < decoder->mnemonic->modifier_count; i++)
        if (i >= MAX_MODIFIERS ||
            (!(decoder->taken >> i & 1) && needs_taking(decoder->mnemonic->modifiers[i])))
            return false;
    return true;
}
