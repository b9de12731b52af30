/* Hints about managed memory. It never has to move here, so they are only kept for the queries. */
#include "sim/driver/device.h"
#include "sim/driver/queue.h"

#define ATTRIBUTE(name) CU_MEM_RANGE_ATTRIBUTE_##name

struct page_hints {
    bool is_read_mostly;
    uint32_t accessed_by; /* a bit for the host, then one for each device */
    CUmemLocation preferred, prefetched;
};

struct pages {
    struct page_hints *first, *end;
};

static CUresult check_managed(CUdeviceptr address, size_t size)
{
    const struct allocation *allocation = memory_find(address);
    REQUIRE(allocation && memory_kind(allocation) == MEMORY_MANAGED && memory_covers(address, size),
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult find_pages(CUdeviceptr address, size_t size, struct pages *pages)
{
    REQUIRE(size > 0, INVALID_VALUE);
    TRY(check_managed(address, size));
    struct allocation *allocation = memory_find(address);
    uint64_t base = allocation->span.address / PAGE_BYTES;
    if (!allocation->hints)
        allocation->hints = calloc(allocation->size / PAGE_BYTES + 2, sizeof *allocation->hints);
    REQUIRE(allocation->hints, OUT_OF_MEMORY);
    pages->first = allocation->hints + (address / PAGE_BYTES - base);
    pages->end = allocation->hints + ((address + size - 1) / PAGE_BYTES - base) + 1;
    return CUDA_SUCCESS;
}

static CUdevice device_of(CUmemLocation location)
{
    if (location.type == CU_MEM_LOCATION_TYPE_INVALID)
        return CU_DEVICE_INVALID;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

static CUmemLocation location_of(CUdevice device)
{
    return (CUmemLocation){device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
                           device};
}

static CUresult check_location(CUmemLocation location)
{
    REQUIRE(location.type != CU_MEM_LOCATION_TYPE_INVALID, INVALID_VALUE);
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? device_check(location.id) : CUDA_SUCCESS;
}

static void advise(struct page_hints *page, CUmem_advise advice, CUmemLocation location)
{
    if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY)
        page->is_read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
    else if (advice <= CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
        page->preferred = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? location : (CUmemLocation){0};
    else if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY)
        page->accessed_by |= 1U << (device_of(location) + 1);
    else
        page->accessed_by &= ~(1U << (device_of(location) + 1));
}

CUresult managed_advise(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location)
{
    REQUIRE(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY,
            INVALID_VALUE);
    struct pages pages;
    TRY(find_pages(address, size, &pages));
    bool uses_location =
        advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
    if (uses_location)
        TRY(check_location(location));
    for (struct page_hints *page = pages.first; page < pages.end; page++)
        advise(page, advice, location);
    return CUDA_SUCCESS;
}

CUresult managed_advise_v1(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device)
{
    return managed_advise(address, size, advice, location_of(device));
}

CUresult managed_prefetch(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
                          CUstream stream)
{
    TRY(stream_find_for_work(&stream));
    REQUIRE(flags == 0, INVALID_VALUE);
    struct pages pages;
    TRY(find_pages(address, size, &pages));
    TRY(check_location(location));
    for (struct page_hints *page = pages.first; page < pages.end; page++)
        page->prefetched = location;
    return CUDA_SUCCESS;
}

CUresult managed_prefetch_v1(CUdeviceptr address, size_t size, CUdevice device, CUstream stream)
{
    return managed_prefetch(address, size, location_of(device), 0, stream);
}

CUresult managed_attach(CUstream stream, CUdeviceptr address, size_t size, unsigned flags)
{
    TRY(stream_find_for_work(&stream));
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE,
            INVALID_VALUE);
    return check_managed(address, size);
}

/* ---- Queries ---- */

static CUmemLocation if_same(CUmemLocation one, CUmemLocation other)
{
    return one.type == other.type && one.id == other.id ? one : (CUmemLocation){0};
}

static struct page_hints common_hints(struct pages pages)
{
    struct page_hints common = *pages.first;
    for (const struct page_hints *page = pages.first; page < pages.end; page++)
        common = (struct page_hints){
            common.is_read_mostly && page->is_read_mostly, common.accessed_by & page->accessed_by,
            if_same(common.preferred, page->preferred), if_same(common.prefetched, page->prefetched)};
    return common;
}

CUresult managed_get_attribute(void *out, size_t out_size, CUmem_range_attribute attribute,
                               CUdeviceptr address, size_t size)
{
    struct pages pages;
    TRY(find_pages(address, size, &pages));
    struct page_hints hints = common_hints(pages);
    int32_t *numbers = out;
    REQUIRE(numbers && out_size > 0 && out_size % sizeof *numbers == 0, INVALID_VALUE);
    if (attribute == ATTRIBUTE(ACCESSED_BY)) {
        for (size_t i = 0; i < out_size / sizeof *numbers; i++, hints.accessed_by &= hints.accessed_by - 1)
            numbers[i] = hints.accessed_by ? __builtin_ctz(hints.accessed_by) - 1 : CU_DEVICE_INVALID;
        return CUDA_SUCCESS;
    }
    const int32_t answers[] = {
        [ATTRIBUTE(READ_MOSTLY)] = hints.is_read_mostly,
        [ATTRIBUTE(PREFERRED_LOCATION)] = device_of(hints.preferred),
        [ATTRIBUTE(LAST_PREFETCH_LOCATION)] = device_of(hints.prefetched),
        [ATTRIBUTE(PREFERRED_LOCATION_TYPE)] = hints.preferred.type,
        [ATTRIBUTE(PREFERRED_LOCATION_ID)] = hints.preferred.id,
        [ATTRIBUTE(LAST_PREFETCH_LOCATION_TYPE)] = hints.prefetched.type,
        [ATTRIBUTE(LAST_PREFETCH_LOCATION_ID)] = hints.prefetched.id,
    };
    REQUIRE(attribute > 0 && attribute < COUNT_OF(answers) && out_size == sizeof *numbers, INVALID_VALUE);
    return GIVE(numbers, answers[attribute]);
}

CUresult managed_get_attributes(void **outs, size_t *out_sizes, CUmem_range_attribute *attributes,
                                size_t count, CUdeviceptr address, size_t size)
{
    REQUIRE(outs && out_sizes && attributes && count > 0, INVALID_VALUE);
    for (size_t i = 0; i < count; i++)
        TRY(managed_get_attribute(outs[i], out_sizes[i], attributes[i], address, size));
    return CUDA_SUCCESS;
}
