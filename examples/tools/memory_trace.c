/* Traces accesses to global memory, and says how well each source line's coalesce: the bytes asked for, over
 * those in the 32-byte sectors that they touch. MEMORY_TRACE=1 prints every address too. */
#include "memory_trace.h"

#include <gpudbg/tool.h>
#include <stdlib.h>
#include <string.h>

enum { SECTOR = 32, MOST_SITES = 1 << 14, LONGEST = 128 };

static struct site {
    char place[LONGEST];
    unsigned size;
    bool is_store;
    unsigned long long requests, bytes, sectors;
} sites[MOST_SITES];

static unsigned site_count;

/* Unrolled copies of an access are one site. */
static unsigned site_of(const gpudbg_instr *instr)
{
    struct site wanted = {.size = instr->size, .is_store = instr->is_store};
    const char *slash = instr->file ? strrchr(instr->file, '/') : NULL;
    snprintf(wanted.place, LONGEST, "%s:%u",
             slash         ? slash + 1
             : instr->file ? instr->file
                           : "ptx",
             instr->file ? instr->line : instr->ptx_line);
    for (unsigned i = 0; i < site_count; i++)
        if (strcmp(sites[i].place, wanted.place) == 0 && sites[i].size == wanted.size &&
            sites[i].is_store == wanted.is_store)
            return i;
    sites[site_count] = wanted;
    return site_count++;
}

static void add_calls(const gpudbg_function *function)
{
    for (size_t i = 0; i < function->instr_count && site_count < MOST_SITES; i++) {
        const gpudbg_instr *instr = function->instrs[i];
        if ((instr->space != GPUDBG_SPACE_GLOBAL && instr->space != GPUDBG_SPACE_GENERIC) || !instr->size)
            continue;
        gpudbg_call *call = gpudbg_insert_call(instr, "trace", GPUDBG_BEFORE);
        gpudbg_pass_guard(call);
        gpudbg_pass_u32(call, site_of(instr));
        gpudbg_pass_address(call, 0);
        gpudbg_pass_channel(call);
    }
}

/* Whether no earlier lane is in the same stretch of that many bytes. */
static bool is_first_in(const struct request *request, int lane, unsigned bytes)
{
    for (int i = 0; i < lane; i++)
        if (request->lanes >> i & 1 && request->addresses[i] / bytes == request->addresses[lane] / bytes)
            return false;
    return true;
}

static void take_request(const void *record)
{
    const struct request *request = record;
    struct site *site = &sites[request->site];
    bool prints = getenv("MEMORY_TRACE");
    site->requests++;
    for (int lane = 0; lane < WARP; lane++) {
        if (!(request->lanes >> lane & 1))
            continue;
        site->bytes += is_first_in(request, lane, 1) ? site->size : 0;
        site->sectors += is_first_in(request, lane, SECTOR);
        if (prints)
            fprintf(stderr, "trace: %s %s %u at %#llx\n", site->place, site->is_store ? "store" : "load",
                    site->size, (unsigned long long)request->addresses[lane]);
    }
}

static void wait_for_records(const gpudbg_launch *launch)
{
    gpudbg_wait(launch);
}

static void show_summary(void)
{
    for (const struct site *site = sites; site < sites + site_count; site++)
        if (site->requests)
            fprintf(stderr, "coalescing: %s %s: %llu requests, %llu sectors, %.0f%% used\n", site->place,
                    site->is_store ? "store" : "load", site->requests, site->sectors,
                    100.0 * (double)site->bytes / (double)(site->sectors * SECTOR));
}

GPUDBG_TOOL(.device_code_file = "memory_trace.ptx", .record_size = sizeof(struct request),
            .exit = show_summary, .function = add_calls, .after_launch = wait_for_records,
            .record = take_request);
