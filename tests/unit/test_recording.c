#include "core/base/text.h"
#include "core/record/choice.h"
#include "core/record/format.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#define SAMPLE SOURCE_ROOT "/tests/recordings/version-1.gpurec"

static struct recording sample(void)
{
    struct recording recording;
    struct diag diag;
    ck_assert_msg(recording_read(&recording, SAMPLE, &diag), "%s", diag.message);
    return recording;
}

static void put_file(const void *bytes, size_t size)
{
    FILE *file = fopen("file", "wb");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

/* Gives why not. */
static const char *try_reading(void)
{
    static struct diag diag;
    struct recording recording;
    bool is_read = recording_read(&recording, "file", &diag);
    recording_release(&recording);
    return is_read ? "" : diag.message;
}

static struct text sample_records(void)
{
    AUTO_TEXT struct text file = {0};
    ck_assert(text_add_file(&file, SAMPLE));
    static char records[1 << 16];
    size_t size = ZSTD_decompress(records, sizeof records, file.data + sizeof(struct file_header),
                                  file.length - sizeof(struct file_header));
    ck_assert(!ZSTD_isError(size));
    struct text copy = {0};
    text_append(&copy, records, size);
    return copy;
}

/* With a checksum that is right. */
static void put_records(const struct text *records)
{
    static struct {
        struct file_header header;
        char stored[1 << 16];
    } file;
    size_t size = ZSTD_compress(file.stored, sizeof file.stored, records->data, records->length, 1);
    file.header = (struct file_header){RECORDING_MAGIC, 1, size, records->length,
                                       XXH64(file.stored, size, records->length)};
    put_file(&file, sizeof file.header + size);
}

static void expect_sample(const struct recording *recording)
{
    const struct recorded_launch *launch = &recording->launch;
    ck_assert_str_eq(launch->kernel, "fill");
    ck_assert(launch->number == 1 && launch->grid[0] == 1 && launch->block[0] == 32 &&
              launch->capability == 90);
    ck_assert(launch->has_ended && !launch->result);
    ASSERT_CONTAINS((char *)recording->images.items[0].data, ".entry fill");
    const struct recorded_memory *memory = recording->memory.items;
    ck_assert_mem_eq(recording->arguments.items[0].data, &memory->base, sizeof memory->base);
    ck_assert(memory->size == 120 && memory->number == 1 && memory->flags == MEMORY_IS_OUTPUT);
    ck_assert(memory->before.data[116] == 0 && memory->after.data[116] == 29);
}

START_TEST(version_1_is_read_and_survives_a_round_trip)
{
    struct recording first = sample(), second;
    expect_sample(&first);
    ck_assert(recording_write(&first, "file", NULL) && recording_read(&second, "file", NULL));
    expect_sample(&second);
    ck_assert(first.settings.count == second.settings.count && first.frames.count == second.frames.count);
    recording_release(&first);
    recording_release(&second);
}
END_TEST

START_TEST(every_cut_and_every_flipped_byte_is_refused)
{
    AUTO_TEXT struct text file = {0};
    ck_assert(text_add_file(&file, SAMPLE));
    for (size_t at = 0; at < file.length; at++) {
        put_file(file.data, at);
        ASSERT_CONTAINS(try_reading(), at ? "cut short" : "empty");
        file.data[at] ^= (char)(1 << at % 8);
        put_file(file.data, file.length);
        ASSERT_CONTAINS(try_reading(), "recording");
        file.data[at] ^= (char)(1 << at % 8);
    }
}
END_TEST

START_TEST(nonsense_under_a_good_checksum_does_no_harm)
{
    AUTO_TEXT struct text records = sample_records();
    unsigned refused = 0;
    for (size_t at = 0; at < records.length; at++) {
        records.data[at] ^= (char)0xc1;
        put_records(&records);
        refused += *try_reading() != '\0';
        records.data[at] ^= (char)0xc1;
    }
    ck_assert_uint_gt(refused, 100);
}
END_TEST

static const struct {
    char bytes[40];
    const char *complaint;
} additions[] = {
    {"note\2\0\0\0", ""},
    {"IMAG\2\0\0\0", ""},
    {"NEXT\2\0\0\0", "a part, NEXT, that this gpudbg does not know"},
    {"MEMO\2\0\0\0", "a number has the wrong size"},
    {"note\3\0\0\0", "runs past the end"},
};

START_TEST(what_a_later_release_adds_is_skipped_unless_it_matters)
{
    AUTO_TEXT struct text records = sample_records();
    text_append(&records, additions[_i].bytes, sizeof additions[_i].bytes);
    put_records(&records);
    ASSERT_CONTAINS(try_reading(), additions[_i].complaint);
    ck_assert_int_eq(!*try_reading(), !*additions[_i].complaint);
}
END_TEST

START_TEST(a_failed_write_is_named)
{
    struct recording recording = sample();
    struct diag diag;
    ck_assert(!recording_write(&recording, "missing/file", &diag));
    ck_assert_str_eq(diag.message, "cannot write missing/file: No such file or directory");
    recording_release(&recording);
}
END_TEST

static const struct {
    const char *list;
    bool is_valid, has_error, selects_5;
} lists[] = {
    {"error", true, true, false},  {"5", true, false, true},   {" ERROR , 4-", true, true, true},
    {"1-4,6", true, false, false}, {"0", false, false, false}, {"errors", false, false, false},
    {",", false, false, false},
};

START_TEST(lists_of_launches)
{
    ck_assert_int_eq(record_list_valid(lists[_i].list), lists[_i].is_valid);
    ck_assert_int_eq(record_list_has_error(lists[_i].list), lists[_i].has_error);
    ck_assert_int_eq(record_list_selects(lists[_i].list, 5), lists[_i].selects_5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, version_1_is_read_and_survives_a_round_trip);
    tcase_add_test(tests, every_cut_and_every_flipped_byte_is_refused);
    tcase_add_test(tests, nonsense_under_a_good_checksum_does_no_harm);
    ADD_TABLE_TEST(tests, what_a_later_release_adds_is_skipped_unless_it_matters, additions);
    tcase_add_test(tests, a_failed_write_is_named);
    ADD_TABLE_TEST(tests, lists_of_launches, lists);
}
