/* A buffer of prints, through gpudbg/prints.h, and as a record of each kind that a kernel has left. */
#include "core/session/print_records.h"
#include "include/gpudbg/prints.h"
#include "tests/fuzz/fuzz.h"

enum { RING_WORDS = 1024 };

static void format_all(const uint8_t *data, size_t size)
{
    gpudbg_print_reader reader = gpudbg_print_open(data, size);
    gpudbg_print_entry entry;
    while (gpudbg_print_next(&reader, &entry)) {
        char text[40];
        size_t length = gpudbg_print_format(&entry, text, sizeof text);
        REQUIRE(strlen(text) <= length && length == gpudbg_print_format(&entry, NULL, 0));
    }
    REQUIRE(reader.state != GPUDBG_PRINT_READING);
}

static void describe(const struct print_header *record, void *plan)
{
    struct finding finding;
    if (print_record_site(record, plan) && print_record_describe(record, plan, &finding))
        finding_release(&finding);
}

/* A kernel can write anything over the ring, so the input follows the one true record too. */
static void drain(const uint8_t *data, size_t size)
{
    struct site sites[PRINT_KINDS];
    for (int kind = 0; kind < PRINT_KINDS; kind++)
        sites[kind] =
            (struct site){.kind = SITE_PRINT, .print = kind, .function = "k", .instruction = "call"};
    struct kernel_plan plan = {.name = "k", .sites = {sites, PRINT_KINDS, PRINT_KINDS}};
    struct print_header header = {
        .words = (sizeof header + size + 7) / 8, SEAL_READY, .site = size % PRINT_KINDS};
    uint64_t ring[RING_WORDS] = {0}, consumed = 0;
    if (header.words > RING_WORDS / 2)
        return;
    memcpy(mempcpy(ring, &header, sizeof header), data, size);
    memcpy(ring + header.words, data, size);
    print_ring_drain(ring, RING_WORDS, &consumed, true, describe, &plan);
    REQUIRE(consumed >= header.words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    format_all(data, size);
    drain(data, size);
    return 0;
}
