/* The words for a NaN or an Inf. */
#include "core/session/events.h"
#include "core/session/names.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static void add_place(struct text *text, const struct site *site)
{
    const struct image_location *location = site->location;
    while (location && location->inlined_at && is_toolkit_file(location->file))
        location = location->inlined_at;
    if (location)
        text_format(text, "at %s:%u", basename(location->file), location->line);
    else
        text_format(text, "at PTX line %u", site->ptx_line);
}

/* Adds nothing for an address in no allocation. */
static void add_element(struct text *text, const char *lead, const struct allocations *allocations,
                        uint64_t address, enum ptx_type format)
{
    const struct allocation *buffer = allocations_at_or_before(allocations, address);
    if (!allocation_holds(buffer, address, 1))
        return;
    const struct ptx_type_info *type = ptx_type_info(format);
    uint64_t offset = address - buffer->base, element = format ? offset / (type->bits / type->lanes / 8) : 0;
    text_add(text, lead);
    allocation_add_name(text, buffer);
    if (!format)
        text_format(text, ", byte %" PRIu64, offset);
    else if (type->lanes == 1)
        text_format(text, ", element %" PRIu64, element);
    else
        text_format(text, ", elements %" PRIu64 " to %" PRIu64, element, element + type->lanes - 1);
}

static void add_escape(struct text *text, const struct sighting *sighting, const struct site *sink,
                       const struct allocations *allocations)
{
    static const char *const ways[] = {
        [SITE_STORE] = "stored ",
        [SITE_CONVERSION] = "converted to an integer ",
        [SITE_PRINTED] = "printed ",
        [SITE_DIVISION] = "used as a divisor, which turns the quotient into 0, ",
    };
    text_add(text, sink->kind >= SITE_STORE ? ways[sink->kind] : "got out ");
    add_place(text, sink);
    add_element(text, " into ", allocations, sighting->event.base, sink->format);
}

/* ---- Operands ---- */

/* For the formats that have a sign, an exponent and a fraction, as IEEE 754's do. */
static double value_of(uint64_t bits, unsigned width, unsigned fraction_bits, bool has_inf)
{
    unsigned exponent_bits = width - 1 - fraction_bits;
    uint64_t one = 1ULL << fraction_bits, fraction = bits & (one - 1);
    int top = (1 << exponent_bits) - 1, exponent = (int)(bits >> fraction_bits) & top;
    double value = ldexp((double)(fraction + (exponent ? one : 0)),
                         (exponent ? exponent : 1) - top / 2 - (int)fraction_bits);
    if (exponent == top && (has_inf || fraction == one - 1))
        value = fraction ? NAN : INFINITY;
    return bits >> (width - 1) & 1 && !isnan(value) ? -value : value;
}

static double lane_of(const struct device_birth *birth, enum ptx_type format, unsigned lane)
{
    static const uint8_t fraction_bits[PTX_TYPE_COUNT] = {
        [PTX_F64] = 52, [PTX_F32] = 23,   [PTX_F32X2] = 23, [PTX_F16] = 10,   [PTX_F16X2] = 10,
        [PTX_BF16] = 7, [PTX_BF16X2] = 7, [PTX_E4M3X2] = 3, [PTX_E5M2X2] = 2,
    };
    unsigned width = ptx_type_info(format)->bits / ptx_type_info(format)->lanes, at = lane * width;
    return value_of(birth->words[at / 64] >> at % 64, width, fraction_bits[format], format != PTX_E4M3X2);
}

static void add_operands(struct text *text, const struct device_birth *birth, const struct site *site)
{
    unsigned lanes = ptx_type_info(site->format)->lanes;
    for (unsigned i = 0; i < site->operands * lanes; i++)
        text_format(text, "%s%s%.*g%s", i ? ", " : " ", lanes > 1 && i % lanes == 0 ? "(" : "",
                    site->format == PTX_F64 ? DBL_DIG : FLT_DIG + 1, lane_of(birth, site->format, i),
                    lanes > 1 && i % lanes == lanes - 1 ? ")" : "");
}

static bool divides_by_zero(const char *mnemonic, const struct device_birth *birth, const struct site *site)
{
    return (starts_with(mnemonic, "div") || starts_with(mnemonic, "rcp") || starts_with(mnemonic, "rsqrt")) &&
           site->operands && lane_of(birth, site->format, site->operands - 1) == 0;
}

static void add_cause(struct text *text, const char *mnemonic, int length, const struct sighting *sighting)
{
    static const char *const causes[] = {
        [CAUSE_CONSTANT] = "an infinite constant, which the compiler may have folded from an overflow",
        [CAUSE_UNTESTED] = "a chain of sums and products",
        [CAUSE_LITERAL] = "a selected NaN, as a math function gives outside its domain",
        [CAUSE_POLE] = "the logarithm of zero",
        [CAUSE_LOGARITHM] = "the logarithm of a negative number",
        [CAUSE_OVERFLOW] = "a math function's overflow or pole",
    };
    const struct site *site = sighting_site(sighting);
    const struct device_birth *birth = &sighting->event.birth;
    enum birth_cause cause = site->cause;
    if (starts_with(mnemonic, "lg2") && site->operands && lane_of(birth, site->format, 0) <= 0)
        cause = lane_of(birth, site->format, 0) == 0 ? CAUSE_POLE : CAUSE_LOGARITHM;
    if (cause == CAUSE_CALL) {
        AUTO_FREE char *name = demangle(site->callee);
        struct word bare = name_parts(name ? name : site->callee).bare;
        text_format(text, "a call of %.*s", (int)bare.length, bare.start);
        return;
    }
    if (cause || divides_by_zero(mnemonic, birth, site))
        text_format(text, "%s: ", cause ? causes[cause] : "division by zero");
    text_format(text, "%.*s", length, mnemonic);
    add_operands(text, birth, site);
}

static void describe_birth(struct finding *finding, const char *what, const struct sighting *sighting,
                           const struct allocations *allocations)
{
    const struct site *site = sighting_site(sighting);
    const char *mnemonic = site->instruction;
    if (*mnemonic == '@' && strchr(mnemonic, ' '))
        mnemonic = strchr(mnemonic, ' ') + 1;
    int length = (int)strcspn(mnemonic, " %{[");
    const char *result = mnemonic + length + strspn(mnemonic + length, " ");
    struct text message = {0}, detail = {0};
    text_format(&message, "%s from ", what);
    add_cause(&message, mnemonic, length, sighting);
    text_add(&detail, "born ");
    if (*result != '{' && *result != '[' && !starts_with(mnemonic, "atom") && site->cause != CAUSE_CALL)
        text_format(&detail, "in %.*s ", (int)strcspn(result, " ,"), result);
    add_place(&detail, site);
    text_add(&detail, site->cause == CAUSE_UNTESTED ? ", or in what is computed from that; " : "; ");
    add_escape(&detail, sighting, &sighting->plan->sites.items[sighting->event.value], allocations);
    finding->message = text_take(&message);
    finding->detail = text_take(&detail);
}

static void describe_arrival(struct finding *finding, const struct sighting *sighting,
                             const struct allocations *allocations)
{
    struct text detail = {0};
    text_add(&detail, "loaded");
    add_element(&detail, " from ", allocations, sighting->event.birth.words[0],
                sighting_site(sighting)->format);
    text_add(&detail, "; ");
    add_escape(&detail, sighting, &sighting->plan->sites.items[sighting->event.value], allocations);
    finding->severity = SEVERITY_NOTE;
    finding->message = strdup("NaN from memory");
    finding->detail = text_take(&detail);
}

/* Only the place where it got out is known. The event's `size` is not 0 if it was born in a library. */
static void describe_escape(struct finding *finding, const char *what, const struct sighting *sighting,
                            const struct allocations *allocations)
{
    const struct site *site = sighting_site(sighting);
    struct text detail = {0};
    add_escape(&detail, sighting, site, allocations);
    finding->detail = text_take(&detail);
    if (sighting->event.size) {
        finding->message = text_new("%s from a function of the toolkit's", what);
        return;
    }
    finding->severity = SEVERITY_NOTE;
    finding->message = text_new("%s passed on", what);
    finding->remark = strdup(sighting->event.outcome == OUTCOME_INF
                                 ? "it may be a mask, or a math function's result at a pole"
                             : sighting->follows_not_finite ? "it may be one that was reported before"
                                                            : "it came from memory or from an argument");
}

void sighting_describe_float(struct finding *finding, const struct sighting *sighting,
                             const struct allocations *allocations)
{
    const struct device_event *event = &sighting->event;
    const struct site *site = sighting_site(sighting);
    const char *what = event->outcome == OUTCOME_NAN ? "NaN" : "Inf";
    finding->kind = event->outcome == OUTCOME_NAN ? FINDING_NAN : FINDING_INF;
    finding->severity = SEVERITY_WARNING;
    if (site->kind == SITE_LOAD)
        describe_arrival(finding, sighting, allocations);
    else if (site->kind == SITE_BIRTH)
        describe_birth(finding, what, sighting, allocations);
    else
        describe_escape(finding, what, sighting, allocations);
    const struct site *sink = site->kind >= SITE_STORE ? site : &sighting->plan->sites.items[event->value];
    if (sink->is_unsure) {
        finding->severity = SEVERITY_NOTE;
        free(finding->remark);
        finding->remark =
            strdup(sink->kind == SITE_CONVERSION
                       ? "the integer goes to another thread, where a store's mask may drop it"
                       : "a tensor copy stores this tile, and drops any part that is outside the tensor");
    } else if (site->is_unsure && sighting->follows_not_finite) {
        finding->severity = SEVERITY_NOTE;
        finding->remark = strdup("it may only be passing on one that was reported before");
    } else if (site->is_unsure) {
        finding->remark =
            strdup("the factors of its matrix product were not seen, and may have had one already");
    }
}
