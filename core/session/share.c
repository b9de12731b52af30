#include "core/session/share.h"

#include "core/session/word_list.h"

#include <ctype.h>
#include <inttypes.h>

enum { PER_CENT = SHARE_WHOLE / 100 };

/* Not by strtod(), which follows the program's locale. */
bool share_parse(const char *percentage, unsigned *share)
{
    struct word whole = {percentage, strspn(percentage, "0123456789")};
    uint64_t number;
    if (!word_number(whole, &number) || number > 100)
        return false;
    number *= PER_CENT;
    const char *at = percentage + whole.length;
    if (*at == '.' && isdigit((unsigned char)at[1]))
        for (unsigned weight = PER_CENT / 10; isdigit((unsigned char)*++at) && weight; weight /= 10)
            number += (uint64_t)(*at - '0') * weight;
    struct word rest = word_trimmed(word_of(at));
    word_take_mark(&rest, '%');
    if (rest.length || number > SHARE_WHOLE)
        return false;
    *share = number;
    return true;
}

static void add_percentage(struct text *out, unsigned share)
{
    text_format(out, "%u%s", share / PER_CENT, share % PER_CENT ? "." : "");
    for (unsigned rest = share % PER_CENT; rest; rest = rest * 10 % PER_CENT)
        text_format(out, "%u", rest * 10 / PER_CENT);
    text_add(out, "%");
}

bool share_falls_short(struct text *why, unsigned required, uint64_t checked, uint64_t launches)
{
    if (!required || (launches && (__uint128_t)checked * SHARE_WHOLE >= (__uint128_t)launches * required))
        return false;
    if (launches)
        text_format(why, "%" PRIu64 " of %" PRIu64 " launches were fully checked", checked, launches);
    else
        text_add(why, "no launch was seen");
    text_add(why, ", and --require-checked asks for ");
    add_percentage(why, required);
    return true;
}
