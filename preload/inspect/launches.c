/* Chooses the buffers to scan around a launch. */
#include "preload/inspect/records.h"
#include "preload/inspect/scans.h"
#include "preload/memory/flights.h"
#include "preload/memory/parameters.h"
#include "preload/process.h"

static atomic_bool is_disabled;

void inspector_set_enabled(bool is_enabled)
{
    is_disabled = !is_enabled;
}

static bool is_active(void)
{
    return !is_disabled && (process.options.inspect || subjects_are_watched);
}

/* Memory is reused, so the latest launch is believed. Its own arguments must agree. */
static void note_type(struct allocation *owner, struct element_evidence evidence, uint64_t launch)
{
    if (!evidence.type && !evidence.is_mixed)
        return;
    struct element_evidence both = evidence_combine(owner->element, evidence);
    owner->element = both.is_mixed && owner->typed_by != launch ? evidence : both;
    owner->typed_by = launch;
}

/* A plan's arguments, and then its variables. */
static uint32_t use_count(const struct kernel_plan *plan)
{
    return plan->buffers.count + plan->variable_uses.count;
}

/* Gives the buffer, or NULL. */
static struct allocation *use_at(const struct checked_launch *launch, uint32_t index,
                                 struct buffer_argument *use)
{
    const struct kernel_plan *plan = launch->kernel->plan;
    if (index < plan->buffers.count) {
        *use = plan->buffers.items[index];
        return subjects_owner_at(launch_pointer(launch, use->argument, use->offset));
    }
    *use = plan->variable_uses.items[index - plan->buffers.count].use;
    return subjects_owner_at(launch->instance->variables[index - plan->buffers.count]);
}

/* Also while nothing is watched, since the program may ask for a buffer's statistics later. */
static void note_types(const struct checked_launch *launch, uint64_t number)
{
    HOLD(state_lock);
    for (uint32_t i = 0; i < use_count(launch->kernel->plan); i++) {
        struct buffer_argument use;
        struct allocation *owner = use_at(launch, i, &use);
        if (owner)
            note_type(owner, use.element, number);
    }
}

static void add_suspects(struct suspects *to, struct suspects more)
{
    if (more.first && (!to->first || more.first < to->first))
        *to = (struct suspects){more.first, to->last, more.kernel};
    to->last = more.last > to->last ? more.last : to->last;
}

static struct scan *scan_for(struct inspection *inspection, struct subject *subject)
{
    struct scan *scan;
    HASH_FIND_PTR(inspection->scans, &subject, scan);
    if (scan || !(scan = scan_new(subject)))
        return scan;
    HASH_ADD_PTR(inspection->scans, subject, scan);
    if (scan->hh.tbl)
        return scan;
    scan_free(scan);
    return NULL;
}

/* What a launch does with a buffer. */
struct use {
    struct suspects writer;
    enum reading reading;
    bool is_given;
};

static void add_subject(struct inspection *inspection, struct subject *subject,
                        const struct allocation *owner, struct use use)
{
    struct layout layout = subject_layout(subject, owner);
    struct scan *scan;
    if (layout.type && (scan = scan_for(inspection, subject))) {
        scan->layout = layout;
        scan->is_given |= use.is_given;
        if (use.reading != READING_NONE && scan->reading != READING_SOME)
            scan->reading = use.reading;
        add_suspects(&scan->writers, use.writer);
    } else if (!layout.type && use.is_given && !subject->record->scans) {
        records_note(subject->record, subject->is_singled_out, false);
    }
}

static void add_owner(struct inspection *inspection, const struct allocation *owner, struct use use)
{
    if (!owner)
        return;
    bool is_listed = subjects_are_listed(owner);
    struct subject *first = is_listed ? subject_get(owner, owner->base) : subjects_of(owner);
    for (struct subject *part = first; part; part = part->next_part)
        if (part->attention == ATTENTION_WATCHED || (is_listed && part->attention == ATTENTION_AS_LISTED))
            add_subject(inspection, part, owner, use);
}

static void add_known_uses(struct inspection *inspection, const struct checked_launch *launch,
                           struct suspects self)
{
    for (uint32_t i = 0; i < use_count(launch->kernel->plan); i++) {
        struct buffer_argument use;
        const struct allocation *owner = use_at(launch, i, &use);
        add_owner(inspection, owner,
                  (struct use){use.is_written ? self : (struct suspects){0},
                               use.is_read ? READING_SOME : READING_NONE, true});
    }
}

void inspection_add_launch(struct inspection *inspection, const struct checked_launch *launch,
                           const struct request *request, uint64_t number)
{
    bool is_known = launch->arguments;
    if (is_known)
        note_types(launch, number);
    if (!is_active())
        return;
    bool roams = !is_known || launch->kernel->plan->elsewhere.is_written;
    struct words words = {0};
    if (roams && request)
        parameters_read_words(&words, request);
    HOLD(state_lock);
    struct suspects self = {
        number, number, flights_keep_name(launch->kernel ? launch->kernel->shown_name : "an unknown kernel")};
    /* A scan that is over must not make its stream look busy with the buffer. */
    if (!inspection->last_launch)
        inspector_take_results();
    inspection->last_launch = number;
    if (is_known)
        add_known_uses(inspection, launch, self);
    for (size_t i = 0; i < words.count; i++)
        add_owner(inspection, subjects_owner_at(words.items[i]), (struct use){self, READING_UNKNOWN, true});
    if (roams && !inspection->roamers.first && launch->kernel)
        inspection->program = launch->kernel->program;
    if (roams)
        add_suspects(&inspection->roamers, self);
}

/* A launch's arguments outlive what follows it in its stream. Other memory is safe to read only if its free
 * waits for the whole device, as that of stream-ordered or mapped memory does not. */
static bool outlasts_scan(const struct inspection *inspection, const struct allocation *owner,
                          CUcontext context)
{
    const struct allocation *root = allocations_holding(&process.allocations, owner->base);
    if (!root || root->context != context)
        return false;
    return root->kind == ALLOCATION_DEVICE || root->kind == ALLOCATION_MANAGED ||
           root->kind == ALLOCATION_PINNED ||
           (root->kind == ALLOCATION_VARIABLE && root->program == inspection->program);
}

static void add_bystanders(struct inspection *inspection, CUcontext context)
{
    for (struct scan *scan = inspection->scans; scan; scan = scan->hh.next)
        add_suspects(&scan->writers, inspection->roamers);
    for (const struct allocation *owner = process.allocations.live; owner; owner = owner->next)
        if ((owner->element.type || subjects_of(owner)) && !owner->is_pool &&
            outlasts_scan(inspection, owner, context))
            add_owner(inspection, owner, (struct use){inspection->roamers, READING_UNKNOWN, false});
}

static void note_stream(struct scan *scan, unsigned long long stream)
{
    struct subject *subject = scan->subject;
    scan->is_contested = subject->has_stream && subject->stream != stream;
    if (scan->is_given && scan->writers.first)
        scans_note_writer(subject, stream);
    if (!subject->has_stream)
        subject->stream = stream;
    subject->has_stream = true;
}

/* A graph's own memory is not there before its replay. */
static bool exists_before(const struct inspection *inspection, const struct scan *scan)
{
    const struct allocation *root = allocations_holding(&process.allocations, scan->subject->base);
    return root && !(inspection->is_replay && root->kind == ALLOCATION_GRAPH);
}

static void complete_choice(struct inspection *inspection, struct scanner *scanner)
{
    unsigned long long stream = stream_identity(inspection->stream);
    HOLD(state_lock);
    if (inspection->roamers.first)
        add_bystanders(inspection, inspection->context);
    for (struct scan *scan = inspection->scans; scan; scan = scan->hh.next) {
        scan->scanner = scanner;
        scan->launch = inspection->last_launch;
        note_stream(scan, stream);
        if (element_format(scan->layout.type).kind != ELEMENT_IS_FLOAT || !exists_before(inspection, scan))
            scan->writers = (struct suspects){0};
    }
}

/* The scanner is loaded at the first launch even if that needs none, since no kernel is running then. */
void inspection_prepare(struct inspection *inspection)
{
    if (!inspection->last_launch)
        return;
    if (driver.cuStreamGetCtx(inspection->stream, &inspection->context))
        inspection->context = NULL;
    AUTO_VISIT struct visit visit = driver_visit(inspection->context);
    complete_choice(inspection, inspection->context ? scanner_current() : NULL);
    for (struct scan *scan = inspection->scans; scan; scan = scan->hh.next)
        if (scan->writers.first)
            scan_send_marks(scan, inspection->stream);
}

void inspection_add_transfer(struct inspection *inspection, uint64_t address)
{
    if (!inspection->scans || !address)
        return;
    HOLD(state_lock);
    const struct allocation *owner = subjects_owner_at(address);
    for (struct subject *part = owner ? subjects_of(owner) : NULL; part; part = part->next_part) {
        struct scan *scan;
        HASH_FIND_PTR(inspection->scans, &part, scan);
        if (scan)
            scan->is_contested = true;
    }
}

void inspection_finish(struct inspection *inspection, bool was_launched)
{
    struct scan *scan = inspection->scans;
    if (!scan)
        return;
    AUTO_VISIT struct visit visit = driver_visit(inspection->context);
    HASH_CLEAR(hh, inspection->scans);
    for (struct scan *next; scan; scan = next) {
        next = scan->hh.next;
        bool is_sent = was_launched && scan_send(scan, inspection->stream);
        scanner_free_marks(scan->marks, inspection->stream);
        HOLD(state_lock);
        (is_sent ? scan_await : scan_free)(scan);
    }
}

void inspector_note_transfer(uint64_t address, CUstream stream)
{
    unsigned long long id = stream_identity(stream);
    HOLD(state_lock);
    inspector_take_results();
    const struct allocation *owner = subjects_owner_at(address);
    for (struct subject *part = owner ? subjects_of(owner) : NULL; part; part = part->next_part)
        scans_note_writer(part, id);
}
