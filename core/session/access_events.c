/* The words for a bad access. */
#include "core/session/events.h"
#include "core/session/names.h"

#include <inttypes.h>

enum { NEARBY_BYTES = 1 << 24, NEARBY_ON_HOST = 1 << 13 };

/* What an access is told in terms of. */
struct target {
    struct allocation range;        /* empty if there is none */
    const struct allocation *known; /* NULL for one that is not in the map */
    int32_t argument;
};

static uint64_t distance(const struct allocation *allocation, uint64_t address)
{
    if (!allocation)
        return UINT64_MAX;
    if (address < allocation->base)
        return allocation->base - address;
    return address - allocation->base < allocation->size ? 0 : address - allocation->base - allocation->size;
}

/* The pointer's own allocation if the check knew it, else the nearest. */
static struct target target_of(const struct sighting *sighting, const struct allocations *allocations)
{
    const struct device_event *event = &sighting->event;
    struct target target = {.range = {.base = event->base, .size = event->end - event->base}, .argument = -1};
    if (event->owner != OWNER_ALLOCATION || sighting_is_unverified(sighting))
        return target;
    if (event->end) {
        const struct allocation *own = allocations_seen_by(allocations, event->base, event->launch);
        target.known = allocation_holds(own, event->base, target.range.size) ? own : NULL;
    } else {
        const struct allocation *before = allocations_seen_by(allocations, event->value, event->launch);
        const struct allocation *after = allocations_after(allocations, event->value);
        const struct allocation *nearest =
            distance(before, event->value) <= distance(after, event->value) ? before : after;
        uint64_t nearby = sighting->host_memory ? NEARBY_ON_HOST : NEARBY_BYTES;
        target.known = distance(nearest, event->value) <= nearby ? nearest : NULL;
    }
    if (target.known)
        target.range = *target.known;
    if (event->end || !distance(target.known, event->value))
        target.argument = sighting_site(sighting)->argument;
    return target;
}

static void add_variable_name(struct text *text, const struct owner *owner)
{
    if (owner->is_dynamic) {
        text_add(text, "the launch's dynamic shared memory");
    } else if (!owner->name) {
        text_add(text, owner->space == PTX_PARAM ? "a parameter" : "a local array");
    } else {
        /* A function's own variables come after its signature. */
        AUTO_FREE char *name = demangle(owner->name);
        const char *last = name && strchr(name, ')') ? strrchr(name, ':') : NULL;
        text_format(text, "%s variable %s",
                    owner->space == PTX_CONST ? "constant" : ptx_space_name(owner->space),
                    last   ? last + 1
                    : name ? name
                           : owner->name);
    }
}

/* `element` is 0 to count in bytes. */
static void add_size(struct text *text, uint64_t size, uint32_t element, int32_t argument)
{
    if (element > 1)
        text_format(text, " (%" PRIu64 " x %u bytes", size / element, element);
    else
        text_format(text, " (%" PRIu64 " byte%s", size, size == 1 ? "" : "s");
    if (argument >= 0)
        text_format(text, ", argument %d", argument);
    text_add(text, ")");
}

static void add_target_name(struct text *text, const struct sighting *sighting, const struct target *target)
{
    uint32_t owner = sighting->event.owner;
    if (owner >= OWNER_FIRST_VARIABLE)
        add_variable_name(text, &sighting->plan->owners.items[owner - OWNER_FIRST_VARIABLE]);
    else if (owner == OWNER_HEAP_BLOCK)
        text_add(text, "a block of the device heap");
    else
        allocation_add_name(text, &target->range);
}

static void add_position(struct text *text, const struct sighting *sighting, const struct target *target)
{
    const struct device_event *event = &sighting->event;
    int64_t size = target->range.size, offset = event->value - target->range.base, end = offset + event->size;
    int32_t element = sighting_site(sighting)->access.element;
    if (!element || size % element || offset % element)
        element = 0;
    if (offset < 0)
        text_format(text, "%" PRIu64 " bytes before the start: ", -(uint64_t)offset);
    else if (offset >= size)
        text_format(text, "%" PRId64 " bytes past the end: ", offset - size);
    else if (end > size)
        text_format(text, "its last %" PRId64 " byte%s past the end: ", end - size,
                    end - size == 1 ? " is" : "s are");
    const struct tensor *tensor =
        event->owner == OWNER_ALLOCATION
            ? tensors_find(sighting->tensors, target->range.base, size, event->value, target->argument)
            : NULL;
    if (tensor) {
        tensor_add_element(text, tensor, target->range.base + (offset < size && end > size ? size : offset));
        return;
    }
    if (element && event->size > (uint32_t)element)
        text_format(text, "elements %" PRId64 " to %" PRId64 " of ", offset / element, end / element - 1);
    else
        text_format(text, "%s %" PRId64 " of ", element ? "element" : "byte",
                    element ? offset / element : offset);
    add_target_name(text, sighting, target);
    add_size(text, size, element, target->argument);
}

static char *describe_address(const struct sighting *sighting, const struct target *target)
{
    uint64_t address = sighting->event.value;
    int32_t argument = sighting_site(sighting)->argument;
    struct text text = {0};
    if (target->range.size || sighting->event.owner != OWNER_ALLOCATION) {
        add_position(&text, sighting, target);
        return text_take(&text);
    }
    if (address < NULL_PAGE_BYTES)
        text_format(&text, "%" PRIu64 " bytes from a null pointer", address);
    else
        text_format(&text, "address 0x%" PRIx64 " is in %s", address,
                    sighting->host_memory              ? sighting->host_memory
                    : sighting_is_unverified(sighting) ? "memory whose bounds gpudbg does not know"
                                                       : "no allocation or variable");
    if (argument >= 0)
        text_format(&text, " (argument %d)", argument);
    return text_take(&text);
}

static char *describe_crossing(const struct sighting *sighting, const struct allocations *allocations)
{
    const struct allocation *other =
        allocations_seen_by(allocations, sighting->event.value, sighting->event.launch);
    struct text text = {0};
    text_add(&text, "it lands in ");
    if (allocation_holds(other, sighting->event.value, 1)) {
        allocation_add_name(&text, other);
        add_size(&text, other->size, 0, -1);
    } else {
        text_add(&text, "a neighbour");
    }
    text_add(&text, sighting->event.outcome == OUTCOME_CROSSED
                        ? ", so it was not skipped"
                        : ", which is right if the pointer was meant to start outside its buffer");
    return text_take(&text);
}

static char *remark_on(const struct sighting *sighting, const struct allocations *allocations)
{
    const struct device_access *access = &sighting_site(sighting)->access;
    enum outcome outcome = sighting->event.outcome;
    if (outcome == OUTCOME_CROSSED || outcome == OUTCOME_MAYBE_CROSSED)
        return describe_crossing(sighting, allocations);
    if (outcome == OUTCOME_ENDLESS)
        return text_new("gpudbg ended the kernel, as one thread had %d bad reads and may be searching the "
                        "zeroes that they give",
                        MAX_SKIPPED_READS);
    if (sighting->has_faulted)
        return strdup("it was not skipped, as it might have been valid; the device then faulted");
    if (access->flags & ACCESS_MUST_RUN)
        return strdup("it was not skipped, as threads may be waiting for it");
    if (outcome == OUTCOME_MISALIGNED)
        return text_new("its address is %" PRIu64 " more than a multiple of %u",
                        sighting->event.value % access->alignment, access->alignment);
    return NULL;
}

static enum outcome outcome_of(const struct sighting *sighting, const struct target *target)
{
    if (!sighting->has_faulted)
        return sighting->event.outcome;
    return allocation_holds(target->known, sighting->event.value, 1) &&
                   target->known->last_launch < sighting->event.launch
               ? OUTCOME_FREED
               : OUTCOME_OUTSIDE;
}

static bool is_unreadable(const struct sighting *sighting, const struct target *target)
{
    enum site_kind kind = sighting_site(sighting)->kind;
    return sighting->event.outcome == OUTCOME_READ_ONLY &&
           (kind == SITE_READ || (kind == SITE_ATOMIC && target->range.is_unreadable));
}

static void describe_free(struct finding *finding, const struct device_event *event)
{
    bool is_second = event->outcome == OUTCOME_FREED;
    finding->kind = FINDING_DOUBLE_FREE;
    finding->severity = SEVERITY_ERROR;
    finding->message = strdup(is_second ? "double free" : "invalid free");
    if (event->end)
        finding->detail =
            text_new("the address is byte %" PRIu64 " of a block of the device heap (%" PRIu64 " bytes)%s",
                     event->value - event->base, event->end - event->base,
                     is_second ? ", which is already freed" : "");
    else
        finding->detail = text_new("address 0x%" PRIx64 " did not come from a kernel's malloc", event->value);
}

static void describe_target(struct finding *finding, const struct sighting *sighting,
                            const struct target *target)
{
    finding->detail = describe_address(sighting, target);
    finding->has_buffer = target->range.size && finding->has_address;
    finding->buffer = (struct finding_buffer){.number = target->range.number,
                                              .base = target->range.base,
                                              .size = target->range.size,
                                              .argument = target->argument};
}

const struct allocation *sighting_describe_place(struct finding *finding, const struct sighting *sighting,
                                                 const struct allocations *allocations, bool is_global)
{
    finding->has_address = is_global;
    finding->address = sighting->event.value;
    struct target target = target_of(sighting, allocations);
    /* Such as the device heap, which this check does not follow. */
    if (sighting->event.value - target.range.base >= target.range.size &&
        sighting->event.owner == OWNER_ALLOCATION) {
        finding->detail = is_global ? text_new("at address 0x%" PRIx64, finding->address) : NULL;
        return NULL;
    }
    describe_target(finding, sighting, &target);
    return target.known;
}

const struct allocation *sighting_describe_access(struct finding *finding, const struct sighting *sighting,
                                                  const struct allocations *allocations)
{
    static const char *const actions[] = {
        [SITE_READ] = "read", [SITE_WRITE] = "write", [SITE_ATOMIC] = "atomic update"};
    static const struct {
        enum finding_kind kind;
        enum severity severity;
        const char *before, *after;
    } words[] = {
        [OUTCOME_OUTSIDE] = {FINDING_OOB, SEVERITY_ERROR, "out-of-bounds ", ""},
        [OUTCOME_FREED] = {FINDING_USE_AFTER_FREE, SEVERITY_ERROR, "use-after-free ", ""},
        [OUTCOME_MISALIGNED] = {FINDING_MISALIGNED, SEVERITY_ERROR, "misaligned ", ""},
        [OUTCOME_READ_ONLY] = {FINDING_OOB, SEVERITY_ERROR, "", " to read-only memory"},
        [OUTCOME_CROSSED] = {FINDING_OOB, SEVERITY_ERROR, "out-of-bounds ", ""},
        [OUTCOME_MAYBE_CROSSED] = {FINDING_OOB, SEVERITY_NOTE, "possibly out-of-bounds ", ""},
        [OUTCOME_UNKNOWN] = {FINDING_OOB, SEVERITY_NOTE, "unverified ", ""},
        [OUTCOME_ENDLESS] = {FINDING_OOB, SEVERITY_ERROR, "endlessly repeated bad ", ""},
        [OUTCOME_UNWRITTEN] = {FINDING_UNINIT, SEVERITY_ERROR, "uninitialised ", ""},
    };
    const struct device_event *event = &sighting->event;
    const struct site *site = sighting_site(sighting);
    finding->has_address = !(site->access.flags & ACCESS_IN_VARIABLE);
    finding->address = event->value;
    if (site->kind == SITE_FREE) {
        describe_free(finding, event);
        return NULL;
    }
    struct target target = target_of(sighting, allocations);
    __typeof__(*words) *word = &words[outcome_of(sighting, &target)];
    finding->kind = word->kind;
    finding->severity = word->severity;
    finding->message = text_new(
        "%s%s of %u byte%s%s", word->before, actions[site->kind], event->size, event->size == 1 ? "" : "s",
        is_unreadable(sighting, &target) ? " of memory that may not be read" : word->after);
    bool is_hosts = sighting->host_memory && !target.range.size && finding->severity == SEVERITY_ERROR;
    finding->remark = is_hosts ? strdup("a kernel cannot use a host pointer: copy the data to memory from "
                                        "cudaMalloc, or allocate it with cudaMallocManaged")
                               : remark_on(sighting, allocations);
    describe_target(finding, sighting, &target);
    return target.known;
}
