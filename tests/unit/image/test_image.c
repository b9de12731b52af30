#include "core/base/text.h"
#include "core/image/fatbin.h"
#include "core/load/link_inputs.h"
#include "core/load/source.h"
#include "tests/unit/suite.h"

#include <stdio.h>

static struct text load(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", IMAGES, name);
    struct text image = {0};
    ck_assert_msg(text_add_file(&image, path), "cannot read %s", path);
    return image;
}

static struct image_code select_from(const char *name, unsigned capability)
{
    AUTO_TEXT struct text image = load(name);
    struct image_code code;
    struct diag diag;
    ck_assert_msg(image_select(image.data, image.length, capability, &code, &diag) == IMAGE_OK, "%s",
                  diag.message);
    return code;
}

static const struct {
    const char *image;
    unsigned capability;
    enum image_status status;
    bool has_cubin, is_embedded;
    const char *expected; /* in the PTX, or in the reason */
} choices[] = {
    {"plain.fatbin", 90, IMAGE_OK, true, false, ".target sm_90\n"},
    {"lz4.fatbin", 90, IMAGE_OK, true, false, ".entry second"},
    {"zstd.fatbin", 90, IMAGE_OK, true, false, ".entry second"},
    {"plain.fatbin", 120, IMAGE_OK, false, false, ".target sm_90\n"},
    {"plain.fatbin", 89, IMAGE_NO_CODE, false, false, "no code for this device: build with -arch=sm_89"},
    {"mixed.fatbin", 80, IMAGE_OK, false, false, ".target sm_75\n"},
    {"mixed.fatbin", 89, IMAGE_OK, true, false, ".target sm_75\n"},
    {"mixed.fatbin", 90, IMAGE_NO_PTX, true, false, "no PTX: add -lineinfo (the compute_75 PTX is not"},
    {"mixed.fatbin", 103, IMAGE_OK, false, false, ".target sm_100f\n"},
    {"mixed.fatbin", 120, IMAGE_OK, false, false, ".target sm_75\n"},
    {"specific.fatbin", 90, IMAGE_OK, true, false, ".target sm_90a\n"},
    {"specific.fatbin", 100, IMAGE_OK, false, false, ".target sm_90\n"},
    {"lines.fatbin", 90, IMAGE_OK, true, true, ".target sm_90\n"},
    {"specific.cubin", 90, IMAGE_OK, true, true, ".target sm_90a\n"},
    {"specific.cubin", 100, IMAGE_NO_CODE, false, false, "the image has sm_90a"},
    {"debug.cubin", 75, IMAGE_OK, true, true, ".target sm_75, debug\n"},
};

START_TEST(gives_the_ptx_of_the_code_that_would_run)
{
    AUTO_TEXT struct text image = load(choices[_i].image);
    struct image_code code;
    struct diag diag;
    ck_assert_int_eq(image_select(image.data, IMAGE_UNSIZED, choices[_i].capability, &code, &diag),
                     choices[_i].status);
    ck_assert_int_eq(code.has_cubin, choices[_i].has_cubin);
    if (choices[_i].status == IMAGE_OK) {
        ck_assert_int_eq(code.parts.count, 1);
        ck_assert_int_eq(code.parts.items[0].is_embedded, choices[_i].is_embedded);
        ck_assert_int_eq(code.parts.items[0].length, strlen(code.parts.items[0].ptx));
        ASSERT_CONTAINS(code.parts.items[0].ptx, choices[_i].expected);
    } else {
        ASSERT_CONTAINS(diag.message, choices[_i].expected);
    }
    image_code_release(&code);

    struct image_bytes bytes;
    ck_assert(image_measure(image.data, IMAGE_UNSIZED, &bytes, &diag));
    ck_assert_int_eq(bytes.size, image.length);
}

static const struct {
    const char *text;
    enum image_status status;
} texts[] = {
    {".version 8.0\n.target sm_80\n", IMAGE_OK},
    {"\xef\xbb\xbf\r\n// for sm_120\r\n.version 8.0\r\n.target /* sm_100 */ sm_90a\r\n", IMAGE_OK},
    {".version 8.0 .target sm_100", IMAGE_NO_CODE},
    {"/* no target: the parser's business", IMAGE_OK},
    {"int main() {}", IMAGE_INVALID},
    {"\x7f"
     "EL",
     IMAGE_INVALID},
    {"", IMAGE_INVALID},
};

START_TEST(reads_the_target_of_ptx_text)
{
    struct image_code code;
    ck_assert_int_eq(image_select(texts[_i].text, IMAGE_UNSIZED, 90, &code, NULL), texts[_i].status);
    if (texts[_i].status == IMAGE_OK)
        ck_assert_str_eq(code.parts.items[0].ptx, texts[_i].text + strspn(texts[_i].text, "\xef\xbb\xbf"));
    image_code_release(&code);
}

static const struct {
    const char *image;
    enum image_compression compression;
} compressions[] = {{"plain.fatbin", IMAGE_PLAIN}, {"lz4.fatbin", IMAGE_LZ4}, {"zstd.fatbin", IMAGE_ZSTD}};

START_TEST(lists_and_unpacks_entries)
{
    AUTO_TEXT struct text image = load(compressions[_i].image);
    struct arena arena = {0};
    image_entries entries;
    ck_assert(image_list(&arena, image.data, image.length, &entries, NULL));
    ck_assert_int_eq(entries.count, 2);
    VEC_EACH (entry, entries) {
        struct image_bytes bytes;
        ck_assert(image_unpack(&arena, entry, &bytes, NULL));
        ck_assert_int_eq(image_identify(bytes.data, bytes.size), entry->format);
        ck_assert_int_eq(entry->arch.number, 90);
        ck_assert(entry->format != IMAGE_PTX || entry->compression == compressions[_i].compression);
    }
    arena_release(&arena);
}

START_TEST(keeps_the_ptxas_options)
{
    struct image_code stored = select_from("zstd.fatbin", 90), noted = select_from("lines.fatbin", 90);
    struct image_code debug = select_from("debug.cubin", 75);
    ck_assert_int_eq(stored.parts.items[0].options.max_registers, 40);
    ck_assert(stored.parts.items[0].options.no_fma);
    ck_assert_int_eq(noted.parts.items[0].options.max_registers, 40);
    ck_assert(!noted.parts.items[0].options.no_fma && !noted.parts.items[0].options.debug);
    ASSERT_CONTAINS(noted.parts.items[0].options.text, "-maxrregcount 40");
    ASSERT_LACKS(noted.parts.items[0].options.text, "sm_90");
    ck_assert(debug.parts.items[0].options.debug);
    image_code_release(&stored);
    image_code_release(&noted);
    image_code_release(&debug);
}

START_TEST(describes_the_kernels_of_a_cubin)
{
    struct image_code code = select_from("debug.cubin", 75);
    ck_assert_int_eq(code.kernels.count, 2);
    const struct image_kernel *first = image_find_kernel(&code, "first");
    ck_assert_int_eq(first->parameter_count, 4);
    ck_assert_mem_eq(first->parameter_sizes, ((uint32_t[]){8, 8, 1, 40}), 4 * sizeof(uint32_t));
    ck_assert_int_gt(first->registers, 0);
    ck_assert_ptr_null(image_find_kernel(&code, "twice"));
    image_code_release(&code);
}

/* The source of the first `instruction` after `start`. */
static const struct image_location *locate(const struct image_part *part, const char *start,
                                           const char *instruction)
{
    const char *function = strstr(part->ptx, start), *found = function ? strstr(function, instruction) : NULL;
    ck_assert_ptr_nonnull(found);
    uint32_t line = 1;
    for (const char *at = part->ptx; at < found; at++)
        line += *at == '\n';
    const struct image_location *location = image_locate(part, line);
    ck_assert_ptr_nonnull(location);
    return location;
}

static const struct {
    const char *image;
    unsigned capability;
    const char *start, *instruction;
    uint32_t line, inlined_at;
} sources[] = {
    {"specific.cubin", 90, ".entry first", "ld.global", 8, 13},
    {"specific.cubin", 90, ".entry first", "st.global", 14, 0},
    {"specific.cubin", 90, ".entry second", "ld.global", 8, 20},
    {"lines.fatbin", 90, ".entry second", "st.global", 20, 0},
    {"debug.cubin", 75, ".entry second", "st.f32", 20, 0},
};

START_TEST(maps_embedded_ptx_to_source_lines)
{
    struct image_code code = select_from(sources[_i].image, sources[_i].capability);
    const struct image_location *location =
        locate(code.parts.items, sources[_i].start, sources[_i].instruction);
    ASSERT_CONTAINS(location->file, "/kernels.cu");
    ck_assert_int_eq(location->line, sources[_i].line);
    ck_assert_int_eq(location->inlined_at ? location->inlined_at->line : 0, sources[_i].inlined_at);
    ck_assert_ptr_null(image_locate(code.parts.items, 1));
    ck_assert_ptr_null(image_locate(code.parts.items, UINT32_MAX));
    image_code_release(&code);
}

START_TEST(maps_each_part_of_a_linked_cubin)
{
    struct image_code code = select_from("linked.fatbin", 90);
    ck_assert_int_eq(code.parts.count, 2);
    ASSERT_CONTAINS(locate(&code.parts.items[0], ".entry", "st.global")->file, "caller.cu");
    ASSERT_CONTAINS(locate(&code.parts.items[1], ".func", "ld.u32")->file, "callee.cu");
    const uint32_t *sizes = image_find_kernel(&code, "caller")->parameter_sizes;
    ck_assert_uint_eq(sizes[0], 8);
    ck_assert_uint_eq(sizes[1], 2);
    image_code_release(&code);
}

START_TEST(follows_wrappers)
{
    AUTO_TEXT struct text linked = load("linked.fatbin"), caller = load("caller.fatbin");
    AUTO_TEXT struct text callee = load("callee.fatbin");
    struct fatbin_wrapper wrapper = {0x466243b1, 2, linked.data,
                                     (const void *[]){caller.data, callee.data, NULL}};
    struct image_code code;
    ck_assert_int_eq(image_select(&wrapper, IMAGE_UNSIZED, 90, &code, NULL), IMAGE_OK);
    ck_assert(code.parts.count == 2 && !code.parts.items[1].is_embedded);
    ASSERT_CONTAINS(code.parts.items[1].options.text, "--compile-only");
    image_code_release(&code);

    wrapper = (struct fatbin_wrapper){0x466243b1, 1, caller.data, NULL};
    ck_assert_int_eq(image_select(&wrapper, IMAGE_UNSIZED, 90, &code, NULL), IMAGE_OK);
    ck_assert_int_eq(code.parts.count, 1);
    image_code_release(&code);

    struct diag diag;
    ck_assert_int_eq(image_select(&wrapper, sizeof wrapper, 90, &code, &diag), IMAGE_INVALID);
    ASSERT_CONTAINS(diag.message, "outside its own process");
}

START_TEST(finds_the_fatbins_in_a_file)
{
    AUTO_TEXT struct text one = load("lz4.fatbin"), file = {0};
    for (int i = 0; i < 2; i++) {
        text_add(&file, "filler, with a stray " FATBIN_MAGIC " in it");
        text_append(&file, one.data, one.length);
    }
    struct image_bytes rest = {(const uint8_t *)file.data, file.length}, fatbin;
    int count = 0;
    for (; image_next_fatbin(&rest, &fatbin); count++)
        ck_assert_int_eq(fatbin.size, one.length);
    ck_assert_int_eq(count, 2);
}

static const char *const to_damage[] = {"lz4.fatbin", "zstd.fatbin", "specific.cubin", "linked.fatbin"};

static enum image_status select_copy(const char *image, size_t size)
{
    AUTO_FREE char *copy = malloc(size); /* of the exact size, for a sanitizer to guard */
    ck_assert_ptr_nonnull(copy);
    memcpy(copy, image, size);
    struct image_code code;
    struct diag diag = {0};
    enum image_status status = image_select(copy, size, 90, &code, &diag);
    ck_assert(status == IMAGE_OK || diag.message[0]);
    image_code_release(&code);
    return status;
}

START_TEST(explains_damage)
{
    AUTO_TEXT struct text image = load(to_damage[_i]);
    for (size_t size = 1; size < image.length; size += 13)
        ck_assert_int_eq(select_copy(image.data, size), IMAGE_INVALID);
    int refused = 0;
    for (size_t i = 0; i < image.length; i++) {
        image.data[i] ^= (char)0xa5;
        refused += select_copy(image.data, image.length) != IMAGE_OK;
        image.data[i] ^= (char)0xa5;
    }
    ck_assert_int_gt(refused, 0);
}

START_TEST(takes_a_links_inputs_from_an_object_file)
{
    AUTO_TEXT struct text caller = load("caller.fatbin"), callee = load("callee.o"),
                          cubin = load("variable.cubin");
    struct link_inputs inputs = {0};
    link_inputs_add(&inputs, caller.data, caller.length);
    link_inputs_add(&inputs, callee.data, callee.length);
    struct image_code code;
    ck_assert_int_eq(image_select_linked(cubin.data, cubin.length, inputs.images.items, 90, &code, NULL),
                     IMAGE_OK);
    ck_assert_uint_eq(code.parts.count, 2);
    image_code_release(&code);
    link_inputs_release(&inputs);
}
END_TEST

START_TEST(sees_that_a_linked_cubin_has_a_variable_that_its_ptx_lacks)
{
    struct source whole = {.code = select_from("linked.fatbin", 90)};
    struct source partial = {.code = select_from("partial.cubin", 90)};
    struct diag diag;
    ck_assert(source_parse(&whole, &diag) && source_is_complete(&whole, &diag));
    ck_assert(source_parse(&partial, &diag) && !source_is_complete(&partial, &diag));
    ASSERT_CONTAINS(diag.message, "the variable setting, that has no PTX");
    source_release(&whole);
    source_release(&partial);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, gives_the_ptx_of_the_code_that_would_run, choices);
    ADD_TABLE_TEST(tests, reads_the_target_of_ptx_text, texts);
    ADD_TABLE_TEST(tests, lists_and_unpacks_entries, compressions);
    tcase_add_test(tests, keeps_the_ptxas_options);
    tcase_add_test(tests, describes_the_kernels_of_a_cubin);
    ADD_TABLE_TEST(tests, maps_embedded_ptx_to_source_lines, sources);
    tcase_add_test(tests, maps_each_part_of_a_linked_cubin);
    tcase_add_test(tests, follows_wrappers);
    tcase_add_test(tests, finds_the_fatbins_in_a_file);
    tcase_add_test(tests, takes_a_links_inputs_from_an_object_file);
    tcase_add_test(tests, sees_that_a_linked_cubin_has_a_variable_that_its_ptx_lacks);
    ADD_TABLE_TEST(tests, explains_damage, to_damage);
}
