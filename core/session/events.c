#include "core/session/events.h"

#include "core/session/names.h"

#include <inttypes.h>

enum { NEARBY_BYTES = 1 << 24 };

static char *format(const char *pattern, ...) PRINTF_LIKE(1, 2);
static char *format(const char *pattern, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, pattern);
    text_vformat(&text, pattern, arguments);
    va_end(arguments);
    return text_take(&text);
}

static const struct site *site_of(const struct sighting *sighting)
{
    return &sighting->plan->sites.items[sighting->event.site];
}

static bool is_about_floats(const struct device_event *event)
{
    return event->outcome >= OUTCOME_NAN;
}

bool event_is_sound(const struct device_event *event, const struct kernel_plan *plan)
{
    if (event->site >= plan->sites.count || event->outcome >= OUTCOME_COUNT)
        return false;
    enum site_kind kind = plan->sites.items[event->site].kind;
    return is_about_floats(event) == (kind >= SITE_BIRTH) &&
           (kind != SITE_BIRTH || event->value < plan->sites.count);
}

static bool is_unverified(const struct sighting *sighting)
{
    return sighting->event.outcome == OUTCOME_UNKNOWN && !sighting->has_faulted;
}

void sighting_add_key(struct text *key, const struct sighting *sighting)
{
    const struct site *site = site_of(sighting);
    /* One overrun reaches the gap after its buffer, and then the neighbour. */
    enum outcome outcome =
        sighting->event.outcome == OUTCOME_CROSSED ? OUTCOME_OUTSIDE : sighting->event.outcome;
    text_format(key, "%s %d", sighting->plan->name, outcome);
    if (is_unverified(sighting))
        return;
    text_format(key, " %d %d", site->kind, site->argument);
    for (const struct image_location *location = site->location; location; location = location->inlined_at)
        text_format(key, " %s:%u:%u", location->file, location->line, location->column);
    if (!site->location)
        text_format(key, " %u", site->ptx_line);
}

static struct stack device_stack(const struct site *site)
{
    uint32_t count = 1;
    for (const struct image_location *at = site->location; at && at->inlined_at; at = at->inlined_at)
        count++;
    struct frame *frames = calloc(count, sizeof *frames);
    if (!frames)
        return (struct stack){0};
    struct frame *frame = frames;
    for (const struct image_location *at = site->location; at; at = at->inlined_at)
        *frame++ = (struct frame){.file = strdup(at->file), .line = at->line, .column = at->column};
    frames[0].ptx_line = site->ptx_line;
    frames[0].instruction = strdup(site->instruction);
    frames[count - 1].function = demangle(site->function);
    return (struct stack){frames, count};
}

/* ---- Accesses ---- */

static void add_buffer_name(struct text *text, const struct allocation *buffer, int32_t argument)
{
    if (buffer->name)
        text_format(text, "variable %s", buffer->name);
    else if (buffer->number)
        text_format(text, "allocation #%" PRIu64, buffer->number);
    else
        text_format(text, "the buffer at 0x%" PRIx64, buffer->base);
    text_format(text, " (%" PRIu64 " byte%s", buffer->size, buffer->size == 1 ? "" : "s");
    if (argument >= 0)
        text_format(text, ", argument %d", argument);
    text_add(text, ")");
}

static void add_position(struct text *text, uint64_t address, uint32_t size, const struct allocation *buffer)
{
    uint64_t end = buffer->base + buffer->size;
    if (address < buffer->base)
        text_format(text, "%" PRIu64 " bytes before the start of ", buffer->base - address);
    else if (address >= end)
        text_format(text, "%" PRIu64 " bytes past the end of ", address - end);
    else if (address + size > end)
        text_format(text, "its last %" PRIu64 " bytes are past the end of ", address + size - end);
    else
        text_format(text, "%" PRIu64 " bytes into ", address - buffer->base);
}

static uint64_t distance(const struct allocation *allocation, uint64_t address)
{
    if (!allocation)
        return UINT64_MAX;
    if (address < allocation->base)
        return allocation->base - address;
    return address - allocation->base < allocation->size ? 0 : address - allocation->base - allocation->size;
}

/* The pointer's own allocation if the check knew it, else the nearest. `stand_in` serves for one that has
 * left the map. */
static const struct allocation *buffer_of(const struct device_event *event,
                                          const struct allocations *allocations, struct allocation *stand_in)
{
    if (event->end) {
        const struct allocation *own = allocations_at_or_before(allocations, event->base);
        *stand_in = (struct allocation){.base = event->base, .size = event->end - event->base};
        return own && own->base == stand_in->base && own->size == stand_in->size ? own : stand_in;
    }
    const struct allocation *before = allocations_at_or_before(allocations, event->value);
    const struct allocation *after = allocations_after(allocations, event->value);
    const struct allocation *nearest =
        distance(before, event->value) <= distance(after, event->value) ? before : after;
    return distance(nearest, event->value) <= NEARBY_BYTES ? nearest : NULL;
}

static char *describe_address(const struct sighting *sighting, const struct allocation *buffer,
                              int32_t argument)
{
    const struct site *site = site_of(sighting);
    uint64_t address = sighting->event.value;
    struct text text = {0};
    if (buffer) {
        add_position(&text, address, site->size, buffer);
        add_buffer_name(&text, buffer, argument);
    } else if (address < NULL_PAGE_BYTES) {
        text_format(&text, "%" PRIu64 " bytes from a null pointer", address);
    } else {
        text_format(&text, "address 0x%" PRIx64 " is in no allocation", address);
    }
    if (!buffer && site->argument >= 0)
        text_format(&text, " (argument %d)", site->argument);
    return text_take(&text);
}

static char *describe_crossing(const struct sighting *sighting, const struct allocations *allocations)
{
    const struct allocation *other = allocations_at_or_before(allocations, sighting->event.value);
    struct text text = {0};
    text_add(&text, "it lands in ");
    if (other && !distance(other, sighting->event.value))
        add_buffer_name(&text, other, -1);
    else
        text_add(&text, "another allocation");
    text_add(&text, sighting->event.outcome == OUTCOME_CROSSED
                        ? ", so it was not skipped"
                        : ", which is right if the pointer was meant to start outside its buffer");
    return text_take(&text);
}

static const struct allocation *describe_access(struct finding *finding, const struct sighting *sighting,
                                                const struct allocations *allocations)
{
    static const char *const actions[] = {
        [SITE_READ] = "read", [SITE_WRITE] = "write", [SITE_ATOMIC] = "atomic update"};
    const struct device_event *event = &sighting->event;
    const struct site *site = site_of(sighting);
    struct allocation stand_in;
    const struct allocation *buffer =
        is_unverified(sighting) ? NULL : buffer_of(event, allocations, &stand_in);
    bool is_freed = event->outcome == OUTCOME_FREED ||
                    (sighting->has_faulted && buffer && buffer->freed_at && !distance(buffer, event->value));
    bool is_unsure = event->outcome == OUTCOME_MAYBE_CROSSED || is_unverified(sighting);
    const char *adjective = is_unverified(sighting) ? "unverified"
                            : is_unsure             ? "possibly out-of-bounds"
                            : is_freed              ? "use-after-free"
                                                    : "out-of-bounds";
    int32_t argument = event->end || is_freed ? site->argument : -1;

    finding->kind = is_freed ? FINDING_USE_AFTER_FREE : FINDING_OOB;
    finding->severity = is_unsure ? SEVERITY_NOTE : SEVERITY_ERROR;
    finding->message =
        format("%s %s of %u byte%s", adjective, actions[site->kind], site->size, site->size == 1 ? "" : "s");
    finding->has_address = true;
    finding->address = event->value;
    if (is_unverified(sighting))
        finding->detail = format("address 0x%" PRIx64
                                 " is in memory whose bounds gpudbg does not know, such as the device heap",
                                 event->value);
    else
        finding->detail = describe_address(sighting, buffer, argument);
    if (event->outcome == OUTCOME_CROSSED || event->outcome == OUTCOME_MAYBE_CROSSED)
        finding->remark = describe_crossing(sighting, allocations);
    else if (sighting->has_faulted)
        finding->remark = strdup("it was not skipped, as it might have been valid; the device then faulted");
    if (!buffer)
        return NULL;
    finding->has_buffer = true;
    finding->buffer = (struct finding_buffer){
        .number = buffer->number, .base = buffer->base, .size = buffer->size, .argument = argument};
    return buffer == &stand_in ? NULL : buffer;
}

/* ---- Floats ---- */

static const char *escape_of(const struct site *site)
{
    return site->kind == SITE_STORE ? "stored" : "converted";
}

static char *describe_escape(const struct site *sink)
{
    const struct image_location *location = sink->location;
    while (location && location->inlined_at)
        location = location->inlined_at;
    if (!location)
        return format("%s at PTX line %u", escape_of(sink), sink->ptx_line);
    return format("%s at %s:%u", escape_of(sink), basename(location->file), location->line);
}

static char *describe_birth(const char *what, const struct site *site)
{
    const char *mnemonic = site->instruction;
    if (*mnemonic == '@' && strchr(mnemonic, ' '))
        mnemonic = strchr(mnemonic, ' ') + 1;
    return format("%s from %.*s", what, (int)strcspn(mnemonic, " %"), mnemonic);
}

static void describe_float(struct finding *finding, const struct sighting *sighting)
{
    const struct device_event *event = &sighting->event;
    const struct site *site = site_of(sighting);
    const char *what = event->outcome == OUTCOME_NAN ? "NaN" : "Inf";
    finding->kind = event->outcome == OUTCOME_NAN ? FINDING_NAN : FINDING_INF;
    finding->severity = SEVERITY_WARNING;
    if (site->kind == SITE_BIRTH) {
        finding->message = describe_birth(what, site);
        finding->detail = describe_escape(&sighting->plan->sites.items[event->value]);
        return;
    }
    finding->message = format("%s %s", what, escape_of(site));
    finding->detail = strdup("this is where it got out; GPUDBG_FLOAT_ORIGIN=exact finds where it was born");
    bool may_be_mask = event->outcome == OUTCOME_INF && event->value >> 31;
    if (may_be_mask || sighting->follows_not_finite) {
        finding->severity = SEVERITY_NOTE;
        finding->remark = strdup(may_be_mask ? "it is negative, so it may be a mask"
                                             : "it may only be passing on one that was reported before");
    }
}

struct finding sighting_describe(const struct sighting *sighting, const struct allocations *allocations,
                                 const struct allocation **buffer)
{
    const struct device_event *event = &sighting->event;
    struct finding finding = {
        .kernel = demangle(sighting->plan->name),
        .launch = event->launch,
        .has_thread = true,
        .stack = device_stack(site_of(sighting)),
    };
    memcpy(finding.block, event->block, sizeof finding.block);
    memcpy(finding.thread, event->thread, sizeof finding.thread);
    *buffer = NULL;
    if (is_about_floats(event))
        describe_float(&finding, sighting);
    else
        *buffer = describe_access(&finding, sighting, allocations);
    if (sighting->follows_skip && is_about_floats(event) && !finding.remark)
        finding.remark = strdup("this may follow from a bad read earlier in the launch, which gave zero");
    return finding;
}
