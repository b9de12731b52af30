#include "tests/unit/exec/rig.h"

/* Device addresses are nothing like the host's, so an access that skips translation crashes. */
#define FIRST_ADDRESS UINT64_C(0x7e0000000000)
enum { RANGE_SPACING = 1 << 24, HEAP_BLOCK = 256 };

static struct rig the_rig;

static bool allocate(void *context, uint64_t size, bool managed, struct exec_range *range)
{
    (void)managed;
    struct rig *rig = context;
    unsigned index = rig->range_count;
    ck_assert_uint_lt(index, RIG_RANGES);
    *range = (struct exec_range){FIRST_ADDRESS + index * RANGE_SPACING, size,
                                 .host = aligned_alloc(256, align_up(size, 256))};
    ck_assert_ptr_nonnull(range->host);
    memset(range->host, 0xee, size);
    rig->ranges[index] = *range;
    rig->range_count++;
    return true;
}

static bool translate(void *context, uint64_t address, struct exec_range *range)
{
    struct rig *rig = context;
    uint64_t index = (address - FIRST_ADDRESS) / RANGE_SPACING;
    if (index >= rig->range_count)
        return false;
    *range = rig->ranges[index];
    return address - range->address < range->size;
}

static void print(void *context, const char *text, size_t length, bool is_assert)
{
    struct rig *rig = context;
    text_append(is_assert ? &rig->asserted : &rig->printed, text, length);
}

/* The heap is the input buffer. */
static uint64_t heap_allocate(void *context, uint64_t size)
{
    struct rig *rig = context;
    return size > HEAP_BLOCK ? 0 : rig->arguments[0] + HEAP_BLOCK * rig->heap_blocks++;
}

static bool heap_free(void *context, uint64_t address)
{
    struct rig *rig = context;
    return address % HEAP_BLOCK == 0 && (address - rig->arguments[0]) / HEAP_BLOCK < rig->heap_blocks;
}

static uint32_t *add_buffer(struct rig *rig, uint64_t *address)
{
    struct exec_range range;
    allocate(rig, RIG_WORDS * sizeof(uint32_t), false, &range);
    *address = range.address;
    return memset(range.host, 0, range.size);
}

static void release(struct rig *rig)
{
    exec_module_free(rig->module);
    if (rig->ptx)
        ptx_module_free(rig->ptx);
    for (unsigned i = 0; i < rig->range_count; i++)
        free(rig->ranges[i].host);
    text_release(&rig->printed);
    text_release(&rig->asserted);
}

struct rig *rig_load(const char *source)
{
    struct rig *rig = &the_rig;
    struct diag diag = {0};
    release(rig);
    *rig = (struct rig){
        .device = {90, 4, 2, rig, translate, print, heap_allocate, .heap_free = heap_free},
        .launch = {.grid = {1, 1, 1}, .block = {32, 1, 1}, .arguments = rig->arguments},
    };
    rig->in = add_buffer(rig, &rig->arguments[0]);
    rig->out = add_buffer(rig, &rig->arguments[1]);
    rig->ptx = ptx_parse(source, strlen(source), &diag);
    ck_assert_msg(rig->ptx, "line %u:%u: %s", diag.line, diag.column, diag.message);
    rig->module = exec_module_load(rig->ptx, &(struct exec_loader){allocate, rig}, &diag);
    ck_assert_msg(rig->module, "%s", diag.message);
    rig->launch.kernel = exec_find_kernel(rig->module, "k");
    ck_assert_ptr_nonnull(rig->launch.kernel);
    return rig;
}

struct rig *rig_load_body(const char *preamble, const char *body)
{
    AUTO_TEXT struct text source = {0};
    const char *kernel = KERNEL("?"), *hole = strchr(kernel, '?');
    text_format(&source, PTX_HEADER "%s%.*s%s%s", preamble, (int)(hole - kernel), kernel, body, hole + 1);
    return rig_load(text_string(&source));
}

enum exec_status rig_run(struct rig *rig)
{
    exec_run(&rig->device, &rig->launch, &rig->result);
    return rig->result.status;
}

struct rig *rig_run_ok(const char *source, uint32_t blocks, uint32_t threads)
{
    struct rig *rig = rig_load(source);
    rig->launch.grid[0] = blocks;
    rig->launch.block[0] = threads;
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    return rig;
}

void *rig_host(struct rig *rig, uint64_t address)
{
    struct exec_range range = {0};
    ck_assert(translate(rig, address, &range));
    return (char *)range.host + (address - range.address);
}
