#include "core/session/print_records.h"
#include "include/gpudbg/prints.h"
#include "suite.h"

#include "core/base/text.h"

enum { ROUNDS = 300, MOST_ENTRIES = 5, MOST_ARGUMENTS = 4, LONGEST = 512 };

static void put(struct text *buffer, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        text_append(buffer, &(char){(char)(value >> 8 * i)}, 1);
}

static void put_string(struct text *buffer, const char *string)
{
    put(buffer, strlen(string), 4);
    text_add(buffer, string);
}

static void put_real(struct text *buffer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put(buffer, GPUDBG_PRINT_REAL, 1);
    put(buffer, bits, 8);
}

/* Its thread and block are the six numbers from `first`. */
static void put_head(struct text *buffer, uint32_t first, const char *format, uint32_t count)
{
    for (uint32_t i = 0; i < 6; i++)
        put(buffer, first + i, 4);
    put_string(buffer, format);
    put(buffer, count, 4);
}

/* Adds a random conversion, its argument, and what the C library makes of them. */
static void add_conversion(unsigned *seed, struct text *format, struct text *arguments, struct text *expected)
{
    static const char *const flags[] = {"", "-", "+", "0", "#", "- "}, *const words[] = {"", "a",
                                                                                         "%s and %n"};
    static const char *const fields[] = {"", "7", ".2", "12.5", "."};
    int tag = rand_r(seed) % 3, number = rand_r(seed) - RAND_MAX / 2;
    const char *letter = (const char *[]){"diouxX", "eEfgGa", "ssssss"}[tag] + rand_r(seed) % 6;
    const char *flag = flags[rand_r(seed) % COUNT_OF(flags)],
               *field = fields[rand_r(seed) % COUNT_OF(fields)];
    AUTO_FREE char *spec = text_new("<%%%s%s%s%c%%%%", flag, field, tag ? "" : "ll", *letter);
    text_add(format, spec);
    if (tag == GPUDBG_PRINT_REAL) {
        put_real(arguments, number / 1e3);
        text_format(expected, spec, number / 1e3);
        return;
    }
    put(arguments, tag, 1);
    if (tag == GPUDBG_PRINT_INTEGER) {
        put(arguments, number * 99991LL, 8);
        text_format(expected, spec, number * 99991LL);
    } else {
        put_string(arguments, words[(unsigned)number % COUNT_OF(words)]);
        text_format(expected, spec, words[(unsigned)number % COUNT_OF(words)]);
    }
}

struct sample {
    struct text buffer;
    uint32_t count;
    size_t ends[MOST_ENTRIES], first_tags[MOST_ENTRIES]; /* a tag's place is 0 if there is none */
    char texts[MOST_ENTRIES][LONGEST];
};

static void make_sample(struct sample *sample, unsigned seed)
{
    *sample = (struct sample){.count = rand_r(&seed) % (MOST_ENTRIES + 1)};
    put(&sample->buffer, sample->count, 4);
    for (uint32_t i = 0; i < sample->count; i++) {
        AUTO_TEXT struct text format = {0}, arguments = {0}, expected = {0};
        uint32_t count = rand_r(&seed) % (MOST_ARGUMENTS + 1);
        for (uint32_t j = 0; j < count; j++)
            add_conversion(&seed, &format, &arguments, &expected);
        put_head(&sample->buffer, i << 24, text_string(&format), count);
        sample->first_tags[i] = count ? sample->buffer.length : 0;
        text_append(&sample->buffer, text_string(&arguments), arguments.length);
        sample->ends[i] = sample->buffer.length;
        snprintf(sample->texts[i], LONGEST, "%s", text_string(&expected));
    }
}

/* The first `size` bytes must give the first `whole` entries. A copy of that size lets a sanitizer see. */
static void expect_entries(const struct sample *sample, size_t size, uint32_t whole, gpudbg_print_state state)
{
    AUTO_FREE char *copy = memcpy(malloc(size + !size), sample->buffer.data, size);
    gpudbg_print_reader reader = gpudbg_print_open(copy, size);
    gpudbg_print_entry entry;
    uint32_t count = 0;
    bool is_right = true;
    for (char text[LONGEST]; count < MOST_ENTRIES && gpudbg_print_next(&reader, &entry); count++) {
        size_t length = gpudbg_print_format(&entry, text, sizeof text);
        is_right &= same_text(text, sample->texts[count]) && length == strlen(text);
        for (uint32_t i = 0; i < 3; i++)
            is_right &= entry.thread[i] == (count << 24) + i && entry.block[i] == (count << 24) + 3 + i;
    }
    is_right &= !gpudbg_print_next(&reader, &entry) && count == whole && reader.state == state;
    if (!is_right)
        ck_abort_msg("%zu bytes gave %u entries of %u, and state %d", size, count, whole, reader.state);
}

START_TEST(every_cut_keeps_the_whole_entries)
{
    for (unsigned seed = 0; seed < ROUNDS; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        for (size_t size = 0, whole = 0; size <= sample.buffer.length; size++) {
            whole += whole < sample.count && sample.ends[whole] == size;
            expect_entries(&sample, size, whole,
                           size == sample.buffer.length ? GPUDBG_PRINT_COMPLETE : GPUDBG_PRINT_CUT);
        }
        text_release(&sample.buffer);
    }
}

START_TEST(a_bad_tag_keeps_the_entries_before_it)
{
    for (unsigned seed = 0; seed < ROUNDS; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        for (uint32_t i = sample.count; i-- > 0;) {
            if (!sample.first_tags[i])
                continue;
            sample.buffer.data[sample.first_tags[i]] = (char)(3 + seed % 253);
            expect_entries(&sample, sample.buffer.length, i, GPUDBG_PRINT_MALFORMED);
        }
        text_release(&sample.buffer);
    }
}

START_TEST(damage_leads_nowhere_outside)
{
    for (unsigned round = 0, seed = 1; round < 20 * ROUNDS; round++) {
        struct sample sample;
        make_sample(&sample, round);
        char *start = sample.buffer.data, *end = start + sample.buffer.length, text[9] = "";
        for (int i = 0; i < 3; i++)
            start[rand_r(&seed) % sample.buffer.length] = "%*n.9s\xff\0\1\2"[rand_r(&seed) % 10];
        gpudbg_print_reader reader = gpudbg_print_open(start, end - start);
        for (gpudbg_print_entry entry; gpudbg_print_next(&reader, &entry);) {
            gpudbg_print_format(&entry, text, sizeof text - 1);
            ck_assert(entry.format.data + entry.format.length <= reader.rest.data && reader.rest.data <= end);
            ck_assert(strlen(text) < sizeof text - 1);
        }
        text_release(&sample.buffer);
    }
}

/* Each gets the arguments -3, 2.5 and "abc". */
static const struct {
    const char *format, *expected;
} formats[] = {
    {"%d %f %s", "-3 2.500000 abc"},          {"%.1f %d %x", "-3.0 2.5 abc"},
    {"%s %s %.2s %d", "-3 2.5 ab %d"},        {"%*g|%5s", "2.5|  abc"},
    {"%n %q %hd 100%% %", "%n %q -3 100% %"}, {"%.*f", "2.500000"},
    {"%-----------+5d|", "-3   |"},
};

START_TEST(mismatches_are_shown)
{
    AUTO_TEXT struct text buffer = {0};
    put(&buffer, 1, 4);
    put_head(&buffer, 0, formats[_i].format, 3);
    put(&buffer, GPUDBG_PRINT_INTEGER, 1);
    put(&buffer, -3, 8);
    put_real(&buffer, 2.5);
    put(&buffer, GPUDBG_PRINT_STRING, 1);
    put_string(&buffer, "abc");
    gpudbg_print_reader reader = gpudbg_print_open(buffer.data, buffer.length);
    gpudbg_print_entry entry;
    char text[LONGEST];
    ck_assert(gpudbg_print_next(&reader, &entry));
    ck_assert_uint_eq(gpudbg_print_format(&entry, NULL, 0), strlen(formats[_i].expected));
    gpudbg_print_format(&entry, text, sizeof text);
    ck_assert_str_eq(text, formats[_i].expected);
}

/* ---- The ring ---- */

enum { RING_WORDS = 64, RECORD_WORDS = 10 };

static void note_launch(const struct print_header *record, void *seen)
{
    text_format(seen, "%d", (int)record->launch);
}

static void write_record(uint64_t *ring, uint64_t at, uint64_t launch)
{
    ring[(at + offsetof(struct print_header, launch) / 8) % RING_WORDS] = launch;
    ring[at % RING_WORDS] = RECORD_WORDS | (uint64_t)(SEAL_READY ^ (uint32_t)at) << 32;
}

START_TEST(records_come_once_across_the_end_and_past_a_hole)
{
    const uint64_t start = (1ULL << 32) - 2;
    uint64_t ring[RING_WORDS] = {0}, consumed = start;
    AUTO_TEXT struct text seen = {0};
    write_record(ring, start, 1);
    write_record(ring, start + 2 * RECORD_WORDS, 3);
    print_ring_drain(ring, RING_WORDS, &consumed, false, note_launch, &seen);
    ck_assert_str_eq(text_string(&seen), "1");
    for (int i = 0; i < 2; i++)
        print_ring_drain(ring, RING_WORDS, &consumed, true, note_launch, &seen);
    ck_assert_str_eq(text_string(&seen), "13");
    ck_assert_uint_eq(consumed, start + RECORD_WORDS);

    write_record(ring, start + RECORD_WORDS, 2);
    print_ring_drain(ring, RING_WORDS, &consumed, false, note_launch, &seen);
    ck_assert_str_eq(text_string(&seen), "132");
    ck_assert_uint_eq(consumed, start + 3 * RECORD_WORDS);
    ck_assert_mem_eq(ring, (uint64_t[RING_WORDS]){0}, sizeof ring);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_cut_keeps_the_whole_entries);
    tcase_add_test(tests, a_bad_tag_keeps_the_entries_before_it);
    tcase_add_test(tests, damage_leads_nowhere_outside);
    ADD_TABLE_TEST(tests, mismatches_are_shown, formats);
    tcase_add_test(tests, records_come_once_across_the_end_and_past_a_hole);
}
