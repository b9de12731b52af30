/* The cuMemset calls. */
#include "sim/driver/capture.h"

typedef CUDA_MEMSET_NODE_PARAMS fill_params;

static bool fits(const fill_params *fill)
{
    uint64_t row, size;
    return !__builtin_mul_overflow(fill->width, fill->elementSize, &row) &&
           (fill->height == 1 || fill->pitch >= row) &&
           !__builtin_mul_overflow(fill->height - 1, fill->pitch, &size) &&
           !__builtin_add_overflow(size, row, &size) && memory_covers(fill->dst, size);
}

CUresult work_new_fill(const fill_params *fill, struct work **work)
{
    unsigned element = fill->elementSize;
    REQUIRE((element == 1 || element == 2 || element == 4) && fill->dst % element == 0, INVALID_VALUE);
    REQUIRE(fill->width > 0 && fill->height > 0 && fits(fill), INVALID_VALUE);
    *work = work_new(CU_GRAPH_NODE_TYPE_MEMSET, 0);
    REQUIRE(*work, OUT_OF_MEMORY);
    (*work)->fill = *fill;
    return CUDA_SUCCESS;
}

static void fill_row(char *row, const fill_params *fill)
{
    size_t size = fill->width * fill->elementSize;
    if (fill->elementSize == 1) {
        memset(row, (int)fill->value, size);
        return;
    }
    memcpy(row, &fill->value, fill->elementSize);
    for (size_t done = fill->elementSize; done < size; done *= 2)
        memcpy(row + done, row, done < size - done ? done : size - done);
}

CUresult fill_run(const fill_params *fill)
{
    REQUIRE(!work_has_lost(fill->dst), ILLEGAL_ADDRESS);
    work_begin_access();
    for (size_t y = 0; y < fill->height; y++)
        fill_row((char *)address_space_bytes(fill->dst) + y * fill->pitch, fill);
    work_end_access();
    return CUDA_SUCCESS;
}

/* Even the synchronous calls wait only when the host could see the result. */
static CUresult submit(fill_params fill, CUstream stream, bool is_async)
{
    TRY(stream_find_for_work(&stream));
    if (!is_async)
        TRY(capture_forbid(stream));
    if (!fill.width || !fill.height)
        return CUDA_SUCCESS;
    struct work *work;
    TRY(work_new_fill(&fill, &work));
    TRY(stream_submit(stream, work));
    enum memory_kind kind = memory_kind(memory_find(fill.dst));
    return !is_async && (memory_is_host(kind) || kind == MEMORY_MANAGED) ? stream_drain(stream)
                                                                         : CUDA_SUCCESS;
}

#define DEFINE_FILLS(bits, type)                                                                           \
    CUresult fill_##bits(CUdeviceptr to, type value, size_t count)                                         \
    {                                                                                                      \
        return fill_2d_##bits(to, 0, value, count, 1);                                                     \
    }                                                                                                      \
    CUresult fill_##bits##_async(CUdeviceptr to, type value, size_t count, CUstream stream)                \
    {                                                                                                      \
        return fill_2d_##bits##_async(to, 0, value, count, 1, stream);                                     \
    }                                                                                                      \
    CUresult fill_2d_##bits(CUdeviceptr to, size_t pitch, type value, size_t width, size_t height)         \
    {                                                                                                      \
        return submit((fill_params){to, pitch, value, sizeof value, width, height}, NULL, false);          \
    }                                                                                                      \
    CUresult fill_2d_##bits##_async(CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, \
                                    CUstream stream)                                                       \
    {                                                                                                      \
        return submit((fill_params){to, pitch, value, sizeof value, width, height}, stream, true);         \
    }

DEFINE_FILLS(8, unsigned char)
DEFINE_FILLS(16, unsigned short)
DEFINE_FILLS(32, unsigned)
