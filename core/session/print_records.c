#include "core/session/print_records.h"

#include "core/session/events.h"
#include "core/session/names.h"
#include "include/gpudbg/prints.h"

#include <inttypes.h>

enum { HEADER_WORDS = sizeof(struct print_header) / 8, LONGEST_TEXT = 1 << 16 };

_Static_assert((int)PRINT_CALLERS <= MAX_CALLERS, "a record's callers become an event's");

/* ---- The ring ---- */

static bool take_copy(const uint64_t *ring, uint64_t mask, uint64_t at, uint32_t length, print_taker *take,
                      void *context)
{
    AUTO_FREE void *copy = calloc(length, sizeof *ring);
    for (uint32_t i = 0; copy && i < length; i++)
        memcpy((char *)copy + i * sizeof *ring, &ring[(at + i) & mask], sizeof *ring);
    if (copy)
        take(copy, context);
    return copy;
}

void print_ring_drain(uint64_t *ring, uint64_t words, uint64_t *consumed, bool is_thorough, print_taker *take,
                      void *context)
{
    const uint64_t mask = words - 1, end = *consumed + words;
    for (uint64_t at = *consumed; at < end;) {
        uint64_t first = __atomic_load_n(&ring[at & mask], __ATOMIC_ACQUIRE);
        uint32_t length = first, seal = (first >> 32) ^ at;
        if (length < HEADER_WORDS || length > end - at || (seal != SEAL_READY && seal != SEAL_TAKEN)) {
            at = is_thorough ? at + 1 : end;
            continue;
        }
        if (seal == SEAL_READY && !take_copy(ring, mask, at, length, take, context))
            return;
        ring[at & mask] = length | (uint64_t)(SEAL_TAKEN ^ (uint32_t)at) << 32;
        if (at == *consumed) {
            for (uint32_t i = 0; i < length; i++)
                ring[(at + i) & mask] = 0;
            __atomic_store_n(consumed, at + length, __ATOMIC_RELEASE);
        }
        at += length;
    }
}

/* ---- Words ---- */

const struct site *print_record_site(const struct print_header *record, const struct kernel_plan *plan)
{
    for (uint32_t i = 0; i < record->caller_count; i++)
        if (i == PRINT_CALLERS || record->callers[i] >= plan->sites.count)
            return NULL;
    const struct site *site = record->site < plan->sites.count ? &plan->sites.items[record->site] : NULL;
    return site && site->kind == SITE_PRINT ? site : NULL;
}

static void describe_print(struct finding *finding, const gpudbg_print_entry *entry)
{
    AUTO_FREE char *printed = malloc(LONGEST_TEXT + 1);
    if (!printed)
        return;
    size_t whole = gpudbg_print_format(entry, printed, LONGEST_TEXT + 1);
    size_t length = whole < LONGEST_TEXT ? whole : LONGEST_TEXT;
    finding->is_unterminated = !length || printed[length - 1] != '\n';
    length -= !finding->is_unterminated;
    printed[length] = '\0';
    /* `%c` can print a NUL, which a message cannot hold. */
    struct text message = {0};
    for (size_t at = 0; at <= length; at += strlen(printed + at) + 1)
        text_format(&message, "%s%s", at ? "\\x00" : "", printed + at);
    text_add(&message, whole > LONGEST_TEXT ? "..." : "");
    finding->message = text_take(&message);
}

static gpudbg_print_argument next_argument(gpudbg_print_entry *entry)
{
    gpudbg_print_argument argument;
    gpudbg_print_next_argument(&entry->arguments, &argument);
    return argument;
}

static char *next_string(gpudbg_print_entry *entry)
{
    gpudbg_print_bytes string = next_argument(entry).string;
    return strndup(string.data ? string.data : "", string.length);
}

static bool is_at(const struct frame *frame, const char *file, uint32_t line)
{
    return frame->file && frame->line == line && same_text(basename(frame->file), basename(file));
}

static void drop_innermost_frames(struct stack *stack, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        free(stack->frames[i].function);
        free(stack->frames[i].file);
        free(stack->frames[i].instruction);
    }
    memmove(stack->frames, stack->frames + count, (stack->count -= count) * sizeof *stack->frames);
}

/* An assertion names its own place, which needs no line information. The frames inside it are of the code
 * that `assert` stands for. */
static void start_stack_at(struct stack *stack, const char *file, uint32_t line)
{
    for (uint32_t i = 0; i < stack->count; i++) {
        if (is_at(&stack->frames[i], file, line)) {
            drop_innermost_frames(stack, i);
            return;
        }
    }
    if (!stack->count || !line)
        return;
    free(stack->frames->file);
    stack->frames->file = strdup(file);
    stack->frames->line = line;
    stack->frames->column = 0;
}

static void describe_assert(struct finding *finding, gpudbg_print_entry *entry)
{
    AUTO_FREE char *condition = next_string(entry), *file = next_string(entry);
    uint32_t line = next_argument(entry).integer;
    AUTO_FREE char *function = next_string(entry);
    if (!condition || !file || !function)
        return;
    finding->message = text_new("assertion `%s` failed", condition);
    finding->detail = text_new("at %s:%u, in %s", file, line, function);
    start_stack_at(&finding->stack, file, line);
}

static char *describe_values(gpudbg_print_entry *entry, enum print_kind kind)
{
    gpudbg_print_argument first = next_argument(entry);
    if (kind == PRINT_ASSERT_INDEX)
        return text_new("the index is %" PRId64 " and the length is %" PRId64, first.integer,
                        next_argument(entry).integer);
    if (first.real != first.real)
        return text_new("the value is NaN");
    return text_new("the value is %.*g", (float)first.real == first.real ? 9 : 17, first.real);
}

static void describe_check(struct finding *finding, gpudbg_print_entry *entry, enum print_kind kind)
{
    AUTO_FREE char *file = next_string(entry);
    char *rest = file ? strchr(file, '\n') : NULL;
    finding->detail = describe_values(entry, kind);
    if (!rest)
        return;
    *rest = '\0';
    start_stack_at(&finding->stack, file, strtoul(rest + 1, &rest, 10));
    finding->message = text_new("%s failed", rest + (*rest == '\n'));
}

bool print_record_describe(const struct print_header *record, const struct kernel_plan *plan,
                           struct finding *finding)
{
    gpudbg_print_reader reader = gpudbg_print_open(record + 1, (size_t)(record->words - HEADER_WORDS) * 8);
    gpudbg_print_entry entry;
    if (!gpudbg_print_next(&reader, &entry))
        return false;
    struct sighting sighting = {.event = {.site = record->site, .caller_count = record->caller_count},
                                .plan = plan};
    memcpy(sighting.event.callers, record->callers, sizeof record->callers);
    enum print_kind kind = sighting_site(&sighting)->print;
    *finding = (struct finding){
        .kind = kind < PRINT_ASSERT ? FINDING_PRINTF : FINDING_ASSERT,
        .severity = kind < PRINT_ASSERT ? SEVERITY_NOTE : SEVERITY_ERROR,
        .kernel = demangle(plan->name),
        .launch = record->launch,
        .has_thread = true,
        .stack = sighting_stack(&sighting),
    };
    memcpy(finding->block, entry.block, sizeof entry.block);
    memcpy(finding->thread, entry.thread, sizeof entry.thread);
    if (kind < PRINT_ASSERT)
        describe_print(finding, &entry);
    else if (kind == PRINT_ASSERT)
        describe_assert(finding, &entry);
    else
        describe_check(finding, &entry, kind);
    return true;
}
