/* NVTX's memory annotations. NVTX loads the library that NVTX_INJECTION64_PATH names, and has it fill in
 * tables of functions. A region's handle is its address. */
#include "core/base/text.h"
#include "preload/driver.h"
#include "preload/memory/pools.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMemCudaRt.h>

/* The size of an element is the caller's, which may be larger than ours. */
#define ELEMENT(type, elements, size, index) ((const type *)((const char *)(elements) + (size) * (index)))

struct nvtxMemHeap_v1 {
    uint64_t base;
    bool is_pool; /* else it only describes a layout, all of which may be used */
};

/* One stands for every device's permissions, and one for every set that the program makes. */
static struct nvtxMemPermissions_v1 {
    char unused;
} device_permissions, own_permissions;

/* Some permission that gpudbg does not check may be in force. */
static atomic_bool has_unchecked_permissions;
/* The regions of a layout are not in the map, so one at the start of an allocation would pass for all of it.
 */
static atomic_bool has_layout_regions;

/* ---- Names. A registered string's handle is a copy of it, which lasts as long as the process. ---- */

static char *narrow(const wchar_t *wide)
{
    struct text text = {0};
    for (; wide && *wide; wide++)
        text_format(&text, "%c", *wide >= ' ' && *wide <= '~' ? (char)*wide : '?');
    return text_take(&text);
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *string)
{
    (void)domain;
    return (nvtxStringHandle_t)(string ? strdup(string) : NULL);
}

static nvtxStringHandle_t register_wide_string(nvtxDomainHandle_t domain, const wchar_t *string)
{
    (void)domain;
    return (nvtxStringHandle_t)narrow(string);
}

static char *copy_name(uint32_t type, nvtxMessageValue_t name)
{
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        return narrow(name.unicode);
    bool is_text = type == NVTX_MESSAGE_TYPE_ASCII || type == NVTX_MESSAGE_TYPE_REGISTERED;
    return is_text && name.ascii ? strdup(name.ascii) : NULL;
}

/* ---- Heaps ---- */

static nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *description)
{
    (void)domain;
    nvtxMemHeapHandle_t heap = calloc(1, sizeof *heap);
    if (!heap || !description || description->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
        !description->typeSpecificDesc || description->usage != NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR)
        return heap;
    const nvtxMemVirtualRangeDesc_t *range = description->typeSpecificDesc;
    AUTO_FREE char *name = copy_name(description->messageType, description->message);
    heap->base = (uintptr_t)range->ptr;
    heap->is_pool = range->size && pools_is_device_memory(heap->base) &&
                    pools_declare("nvtxMemHeapRegister", heap->base, range->size, name, true);
    return heap;
}

static bool is_ours(nvtxMemHeapHandle_t heap)
{
    return heap && heap != NVTX_MEM_HEAP_HANDLE_NO_TOOL;
}

static void unregister_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap)
{
    (void)domain;
    if (!is_ours(heap))
        return;
    if (heap->is_pool && pools_are_tracked())
        pools_retire("nvtxMemHeapUnregister", heap->base);
    free(heap);
}

static void reset_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap)
{
    (void)domain;
    if (is_ours(heap) && heap->is_pool && pools_are_tracked())
        pools_reset("nvtxMemHeapReset", heap->base);
}

/* ---- Regions ---- */

static void register_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsRegisterBatch_t *batch)
{
    (void)domain;
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !batch->regionDescElements)
        return;
    for (size_t i = 0; i < batch->regionCount; i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            ELEMENT(nvtxMemVirtualRangeDesc_t, batch->regionDescElements, batch->regionDescElementSize, i);
        if ((!is_ours(batch->heap) || batch->heap->is_pool) && pools_is_device_memory((uintptr_t)range->ptr))
            pools_declare("nvtxMemRegionsRegister", (uintptr_t)range->ptr, range->size, NULL, false);
        else if (pools_is_device_memory((uintptr_t)range->ptr))
            has_layout_regions = true;
        if (batch->regionHandleElementsOut)
            batch->regionHandleElementsOut[i] = (nvtxMemRegionHandle_t)range->ptr;
    }
}

static void resize_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsResizeBatch_t *batch)
{
    (void)domain;
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !batch->regionDescElements)
        return;
    for (size_t i = 0; i < batch->regionDescCount; i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            ELEMENT(nvtxMemVirtualRangeDesc_t, batch->regionDescElements, batch->regionDescElementSize, i);
        if (pools_is_carved((uintptr_t)range->ptr))
            pools_resize_block("nvtxMemRegionsResize", (uintptr_t)range->ptr, range->size);
    }
}

static void unregister_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsUnregisterBatch_t *batch)
{
    (void)domain;
    for (size_t i = 0; batch && batch->refElements && i < batch->refCount; i++) {
        uint64_t base =
            (uintptr_t)ELEMENT(nvtxMemRegionRef_t, batch->refElements, batch->refElementSize, i)->pointer;
        if (pools_is_carved(base))
            pools_retire_block("nvtxMemRegionsUnregister", base, true);
    }
}

static void name_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsNameBatch_t *batch)
{
    (void)domain;
    for (size_t i = 0; batch && batch->regionElements && i < batch->regionCount; i++) {
        const nvtxMemRegionNameDesc_t *each =
            ELEMENT(nvtxMemRegionNameDesc_t, batch->regionElements, batch->regionElementSize, i);
        AUTO_FREE char *name = copy_name(each->nameType, each->name);
        if (pools_are_tracked())
            pools_set_name(NULL, (uintptr_t)each->region.pointer, name);
    }
}

static void mark_initialized(nvtxDomainHandle_t domain, cudaStream_t stream, uint8_t is_per_thread,
                             const nvtxMemMarkInitializedBatch_t *batch)
{
    (void)domain;
    (void)stream;
    (void)is_per_thread;
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !batch->regionDescElements)
        return;
    for (size_t i = 0; i < batch->regionDescCount && pools_are_tracked(); i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            ELEMENT(nvtxMemVirtualRangeDesc_t, batch->regionDescElements, batch->regionDescElementSize, i);
        pools_mark_written((uintptr_t)range->ptr, range->size);
    }
}

/* ---- Permissions ---- */

const char *nvtx_gap(void)
{
    return has_unchecked_permissions
               ? "not checked: NVTX permissions for a layout, a stream, a thread or one "
                 "of several devices: assign them process-wide, to a sub-allocator's regions"
               : NULL;
}

static bool holds_for_every_kernel(nvtxMemPermissionsHandle_t permissions)
{
    int devices;
    return permissions == NVTX_MEM_PERMISSIONS_HANDLE_PROCESS_WIDE ||
           (permissions == &device_permissions && !driver.cuDeviceGetCount(&devices) && devices == 1);
}

/* An atomic update reads and writes. */
static uint8_t forbidden_by(uint32_t flags)
{
    if (flags & (NVTX_MEM_PERMISSIONS_REGION_FLAGS_ATOMIC | NVTX_MEM_PERMISSIONS_REGION_FLAGS_RESET))
        return 0;
    return (flags & NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ ? 0 : ACCESS_READS) |
           (flags & NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE ? 0 : ACCESS_WRITES);
}

/* Permissions for only some kernels override the process's, so they end its protection of that region. */
static void assign_permissions(nvtxDomainHandle_t domain, const nvtxMemPermissionsAssignBatch_t *batch)
{
    (void)domain;
    for (size_t i = 0; batch && batch->regionElements && i < batch->regionCount && pools_are_tracked(); i++) {
        const nvtxMemPermissionsAssignRegionDesc_t *each =
            ELEMENT(nvtxMemPermissionsAssignRegionDesc_t, batch->regionElements, batch->regionElementSize, i);
        uint64_t base = (uintptr_t)each->region.pointer;
        bool is_checked =
            holds_for_every_kernel(batch->permissions) && (!has_layout_regions || pools_is_carved(base));
        pools_protect(NULL, base, is_checked ? forbidden_by(each->flags) : 0);
        if (!is_checked && forbidden_by(each->flags) && pools_is_device_memory(base))
            has_unchecked_permissions = true;
    }
}

static void reset_permissions(nvtxDomainHandle_t domain, nvtxMemPermissionsHandle_t permissions)
{
    (void)domain;
    if (pools_are_tracked() && holds_for_every_kernel(permissions))
        pools_unprotect_all();
}

static nvtxMemPermissionsHandle_t create_permissions(nvtxDomainHandle_t domain, int32_t exclusions)
{
    (void)domain;
    if (exclusions)
        has_unchecked_permissions = true;
    return &own_permissions;
}

static nvtxMemPermissionsHandle_t get_device_permissions(nvtxDomainHandle_t domain, int device)
{
    (void)domain;
    (void)device;
    return &device_permissions;
}

/* ---- Being found ---- */

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);
EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable slots;
    unsigned count;
    if (callbacks && callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &slots, &count) &&
        count > NVTX_CBID_CORE2_DomainRegisterStringW) {
        *slots[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)register_string;
        *slots[NVTX_CBID_CORE2_DomainRegisterStringW] = (NvtxFunctionPointer)register_wide_string;
    }
    return 1;
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    static void *const functions[] = {
        [NVTX3EXT_CBID_nvtxMemHeapRegister] = register_heap,
        [NVTX3EXT_CBID_nvtxMemHeapUnregister] = unregister_heap,
        [NVTX3EXT_CBID_nvtxMemHeapReset] = reset_heap,
        [NVTX3EXT_CBID_nvtxMemRegionsRegister] = register_regions,
        [NVTX3EXT_CBID_nvtxMemRegionsResize] = resize_regions,
        [NVTX3EXT_CBID_nvtxMemRegionsUnregister] = unregister_regions,
        [NVTX3EXT_CBID_nvtxMemRegionsName] = name_regions,
        [NVTX3EXT_CBID_nvtxMemPermissionsAssign] = assign_permissions,
        [NVTX3EXT_CBID_nvtxMemPermissionsCreate] = create_permissions,
        [NVTX3EXT_CBID_nvtxMemPermissionsReset] = reset_permissions,
        [NVTX3EXT_CBID_nvtxMemCudaGetDeviceWidePermissions] = get_device_permissions,
        [NVTX3EXT_CBID_nvtxMemCudaMarkInitialized] = mark_initialized,
    };
    if (module->moduleId != NVTX_EXT_MODULEID_MEM || module->compatId != NVTX_EXT_COMPATID_MEM ||
        !module->segmentsCount)
        return 1;
    for (size_t i = 0; i < COUNT_OF(functions) && i < module->segments->slotCount; i++)
        if (functions[i])
            module->segments->functionSlots[i] = (intptr_t)functions[i];
    return 1;
}

/* NVTX has no other way to find a tool. One that the user has chosen, such as a profiler, keeps its place. */
__attribute__((constructor)) static void offer_ourselves(void)
{
    Dl_info own;
    char path[PATH_MAX];
    if (dladdr(offer_ourselves, &own) && realpath(own.dli_fname, path))
        setenv("NVTX_INJECTION64_PATH", path, false);
}
