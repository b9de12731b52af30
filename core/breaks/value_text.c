#include "core/breaks/value_text.h"

#include "core/device/probe_layout.h"
#include "core/inspect/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void add_real(struct text *out, double real, enum element_type type)
{
    enum { FEWEST_DIGITS = 6, MOST_DIGITS = 17 };
    char digits[32] = "nan";
    for (int count = FEWEST_DIGITS; count <= MOST_DIGITS && !isnan(real); count++) {
        snprintf(digits, sizeof digits, "%.*g", count, real);
        if (type == ELEMENT_F64 ? strtod(digits, NULL) == real : strtof(digits, NULL) == (float)real)
            break;
    }
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    text_add(out, digits);
}

void text_add_element(struct text *out, uint64_t bits, enum element_type type, uint32_t bytes)
{
    bytes = type ? element_format(type).bytes : bytes;
    bits &= UINT64_MAX >> (64 - 8 * bytes);
    struct number number = number_of_bits(bits, type);
    /* So large a number is most likely an address. */
    bool is_address = number.integer > UINT32_MAX;
    if (!type) {
        text_format(out, "0x%0*" PRIx64, 2 * (int)bytes, bits);
        if (bytes < sizeof(float) || !bits)
            return;
        text_format(out, " (%" PRId64 ", or ", number_of_bits(bits, element_integer(bytes, true)).integer);
        text_add_element(out, bits, bytes == sizeof(float) ? ELEMENT_F32 : ELEMENT_F64, bytes);
        text_add(out, " as a float)");
    } else if (number.is_real) {
        add_real(out, number.real, type);
    } else if (is_address || element_format(type).kind == ELEMENT_IS_UNSIGNED) {
        text_format(out, is_address ? "0x%" PRIx64 : "%" PRIu64, bits);
    } else {
        text_format(out, "%" PRId64, number.integer);
    }
}

void finding_add_value(struct finding *finding, const struct probe_value *shown, uint64_t bits)
{
    struct finding_value *values = reallocarray(finding->values, finding->value_count + 1, sizeof *values);
    if (!values)
        return;
    AUTO_TEXT struct text value = {0};
    uint32_t lanes = shown->type ? shown->bytes / element_format(shown->type).bytes : 1;
    for (uint32_t lane = 0; lane < lanes && !shown->is_predicate; lane++) {
        text_add(&value, lanes == 1 ? "" : lane ? ", " : "{");
        text_add_element(&value, bits >> lane * shown->bytes / lanes * 8, shown->type, shown->bytes);
    }
    text_add(&value, shown->is_predicate ? (bits ? "true" : "false") : lanes > 1 ? "}" : "");
    finding->values = values;
    values[finding->value_count++] = (struct finding_value){
        .name = strdup(shown->variable ? shown->variable : shown->holder),
        .holder = shown->variable && shown->holder ? strdup(shown->holder) : NULL,
        .type = shown->is_predicate ? strdup("pred")
                : !shown->type      ? text_new("b%u", 8 * shown->bytes)
                : lanes > 1         ? text_new("%sx%u", element_name(shown->type), lanes)
                                    : strdup(element_name(shown->type)),
        .value = text_take(&value),
    };
}
