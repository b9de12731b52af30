/* A recording. Most changes are made to its records, which are then packed again with a true checksum. */
#include "core/record/format.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static uint8_t records[1 << 16], packed[ZSTD_COMPRESSBOUND(sizeof records)];
    struct file_header header;
    if (size < sizeof header || !fuzz_random(&seed, 8))
        return LLVMFuzzerMutate(data, size, room);
    memcpy(&header, data, sizeof header);
    size_t unpacked = ZSTD_decompress(records, sizeof records, data + sizeof header, size - sizeof header);
    if (ZSTD_isError(unpacked))
        return LLVMFuzzerMutate(data, size, room);
    header.records_size = LLVMFuzzerMutate(records, unpacked, sizeof records);
    header.stored_size = ZSTD_compress(packed, sizeof packed, records, header.records_size, 1);
    header.checksum = XXH64(packed, header.stored_size, header.records_size);
    memcpy(data, &header, sizeof header);
    return fuzz_splice(data, size, room, sizeof header, size - sizeof header, packed, header.stored_size);
}

static void require_an_end(struct blob blob)
{
    REQUIRE(!blob.size || !blob.data[blob.size]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("recording", 0);
    AUTO_FREE char *path = text_new("/proc/self/fd/%d", file);
    REQUIRE(path && write(file, data, size) == (ssize_t)size);
    struct recording recording;
    struct diag diag = {0};
    if (recording_read(&recording, path, &diag)) {
        REQUIRE(recording.launch.kernel && recording.images.count);
        VEC_EACH (image, recording.images)
            require_an_end(*image);
        VEC_EACH (memory, recording.memory)
            REQUIRE(!memory->before.size || memory->before.size == memory->size);
    } else {
        REQUIRE(*diag.message);
    }
    recording_release(&recording);
    close(file);
    return 0;
}
