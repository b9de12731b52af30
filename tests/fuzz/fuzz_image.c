/* A fatbin or a cubin, as a load and `gpudbg doctor` read it. The two targets differ in their seeds. */
#include "core/load/source.h"
#include "tests/fuzz/fuzz.h"

static void unpack_all(struct image_bytes image)
{
    struct arena arena = {0};
    struct diag diag;
    image_entries entries;
    struct image_bytes unpacked;
    if (image_list(&arena, image.data, image.size, &entries, &diag))
        VEC_EACH (entry, entries)
            image_unpack(&arena, entry, &unpacked, &diag);
    arena_release(&arena);
}

static void load(const uint8_t *data, size_t size, unsigned capability)
{
    struct source source = {0};
    struct diag diag = {0};
    if (source_open(&source, data, size, NULL, capability, &diag) && source_parse(&source, &diag)) {
        source_is_complete(&source, &diag);
        VEC_EACH (kernel, source.code.kernels)
            source_find_kernel(&source, kernel->name, &diag);
    } else {
        REQUIRE(*diag.message);
    }
    source_release(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image_bytes rest = {data, size}, fatbin;
    while (image_next_fatbin(&rest, &fatbin))
        unpack_all(fatbin);
    load(data, size, 75);
    load(data, size, 90);
    return 0;
}
