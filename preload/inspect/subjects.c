#include "preload/inspect/subjects.h"

#include "core/inspect/buffer_list.h"
#include "preload/process.h"

#include <inttypes.h>
#include <utlist.h>

enum { FEWEST_TO_SWEEP = 256 };

atomic_bool subjects_are_watched;
static struct subject *subjects;
static uint64_t matched_items;

struct allocation *subjects_owner_at(uint64_t pointer)
{
    struct allocation *owner = allocations_around(&process.allocations, pointer, 1);
    return owner && !owner->is_pool ? owner : NULL;
}

struct subject *subjects_of(const struct allocation *owner)
{
    struct subject_key key;
    memset(&key, 0, sizeof key);
    key.number = owner->number;
    key.base = owner->base;
    struct subject *first;
    HASH_FIND(hh, subjects, &key, sizeof key, first);
    return first;
}

bool subject_is_live(const struct subject *subject)
{
    const struct allocation *was = &subject->owner;
    const struct allocation *now =
        layers_any(&process.allocations.layers, was->layer, was->base, was->base + 1);
    return allocation_is_live(now) && now->number == was->number && now->base == was->base &&
           now->size >= was->size;
}

static void free_parts(struct subject *first)
{
    for (struct subject *next; first; first = next) {
        next = first->next_part;
        if (first->record && !first->record->id)
            record_free(first->record);
        free(first->owner.name);
        free(first);
    }
}

static bool is_needed(const struct subject *first)
{
    for (const struct subject *part = first; part; part = part->next_part)
        if (part->scans_in_flight || subject_is_live(part))
            return true;
    return false;
}

/* Whenever their number has doubled, so it costs a constant for each. */
static void sweep(void)
{
    static unsigned kept;
    if (HASH_COUNT(subjects) < 2 * kept + FEWEST_TO_SWEEP)
        return;
    struct subject *first, *next, *dead = NULL;
    HASH_ITER (hh, subjects, first, next) {
        if (is_needed(first))
            continue;
        HASH_DEL(subjects, first);
        struct subject *last = first;
        while (last->next_part)
            last = last->next_part;
        last->next_part = dead;
        dead = first;
    }
    free_parts(dead);
    kept = HASH_COUNT(subjects);
}

static void describe(struct subject *subject, const struct allocation *owner)
{
    AUTO_TEXT struct text label = {0};
    allocation_add_name(&label, owner);
    if (subject->base != owner->base)
        text_format(&label, " from byte %" PRIu64, subject->base - owner->base);
    struct buffer_record *record = subject->record;
    free(subject->owner.name);
    free(record->name);
    free(record->label);
    subject->owner = *owner;
    subject->owner.name = owner->name ? strdup(owner->name) : NULL;
    record->name = owner->name ? strdup(owner->name) : NULL;
    record->label = text_take(&label);
    record->number = owner->number;
    record->base = subject->base;
}

static struct subject *new_subject(const struct allocation *owner, uint64_t base)
{
    struct subject *subject = calloc(1, sizeof *subject);
    if (!subject || !(subject->record = calloc(1, sizeof *subject->record))) {
        free(subject);
        return NULL;
    }
    subject->base = base;
    subject->key = (struct subject_key){owner->number, owner->base};
    describe(subject, owner);
    return subject;
}

static struct subject *add_first(const struct allocation *owner)
{
    sweep();
    struct subject *first = new_subject(owner, owner->base);
    if (first)
        HASH_ADD(hh, subjects, key, sizeof first->key, first);
    if (first && first->hh.tbl)
        return first;
    free_parts(first);
    return NULL;
}

struct subject *subject_get(const struct allocation *owner, uint64_t base)
{
    struct subject *first = subjects_of(owner), *part;
    if (!first && !(first = add_first(owner)))
        return NULL;
    LL_SEARCH_SCALAR2(first, part, base, base, next_part);
    if (!part && (part = new_subject(owner, base)))
        LL_APPEND2(first, part, next_part);
    return part;
}

/* To name an allocation or a pool is to name the blocks in it. */
bool subjects_are_listed(const struct allocation *owner)
{
    uint64_t matches = 0;
    for (int layer = 0; process.options.inspect && layer <= owner->layer; layer++) {
        const struct allocation *around =
            layers_any(&process.allocations.layers, layer, owner->base, owner->base + 1);
        if (around)
            matches |= buffer_list_matches(process.options.inspect, around->number, around->name);
    }
    matched_items |= matches;
    return matches;
}

uint64_t subjects_matched_items(void)
{
    return matched_items;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? same_text(a, b) : a == b;
}

struct layout subject_layout(struct subject *subject, const struct allocation *owner)
{
    if (!same_name(subject->owner.name, owner->name) || subject->owner.size != owner->size)
        describe(subject, owner);
    struct layout layout = subject->declared;
    uint64_t room = subject->base < allocation_end(owner) ? allocation_end(owner) - subject->base : 0;
    /* What the kernels do with a buffer that has declared parts says nothing of the rest. */
    bool is_whole =
        subject->base == owner->base && !(subject->next_part && subject->next_part->declared.type);
    if (!layout.type && (is_whole || subject->base != owner->base))
        layout = (struct layout){.type = owner->element.type, .lacks_sign = owner->element.lacks_sign};
    uint32_t bytes = element_format(layout.type).bytes;
    if (!layout.rank)
        layout.count = room / bytes;
    if (!layout.type || subject->base % bytes || layout.count > room / bytes)
        layout = (struct layout){0};
    subject->record->size = layout.rank ? layout.count * bytes : room;
    return layout;
}
