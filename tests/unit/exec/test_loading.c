/* What a loaded module tells the driver, and the memory that a kernel starts with. */
#include "tests/unit/exec/rig.h"

START_TEST(a_kernel_describes_itself)
{
    struct rig *rig = rig_load(
        PTX_HEADER
        ".shared .b8 unused[1000]; .shared .b32 used[3]; .extern .shared .align 16 .b8 dynamic[]; .const .b8 "
        "table[40];"
        ".func helper() { .shared .align 8 .b8 inner[8]; st.shared.u8 [inner], 1; st.shared.u8 [dynamic], 1; "
        "}"
        ".entry other() .maxntid 16, 4 .maxnreg 40 { ret; }"
        ".entry k(.param .u8 a, .param .align 16 .b8 b[20], .param .u64 c) .reqntid 8, 4 .explicitcluster"
        " .reqnctapercluster 2 { .local .b32 own[5]; st.shared.u32 [used], 1; call helper; }");
    const struct exec_kernel_info *info = exec_kernel_info(rig->launch.kernel);
    ck_assert_str_eq(info->name, "k");
    ck_assert_uint_eq(info->parameter_count, 3);
    ck_assert_mem_eq(info->parameters, ((struct exec_parameter[]){{0, 1}, {16, 20}, {40, 8}}),
                     3 * sizeof *info->parameters);
    ck_assert_uint_eq(info->argument_bytes, 48);
    ck_assert_uint_eq(info->shared_bytes, 24);
    ck_assert_uint_eq(info->local_bytes, 20);
    ck_assert_uint_eq(info->const_bytes, 40);
    ck_assert_mem_eq(info->required_block, ((uint32_t[]){8, 4, 1}), sizeof info->required_block);
    ck_assert_mem_eq(info->required_cluster, ((uint32_t[]){2, 1, 1}), sizeof info->required_cluster);
    ck_assert(info->explicit_cluster && info->max_threads == 32);

    ck_assert_uint_eq(exec_kernel_count(rig->module), 2);
    info = exec_kernel_info(exec_kernel_at(rig->module, 0));
    ck_assert(info->max_threads == 64 && info->max_registers == 40 && !info->shared_bytes &&
              !info->required_block[0]);
    ck_assert_ptr_null(exec_kernel_at(rig->module, 2));
    ck_assert_ptr_null(exec_find_kernel(rig->module, "helper"));
}
END_TEST

START_TEST(the_host_and_the_kernel_share_variables)
{
    struct rig *rig =
        rig_load(PTX_HEADER ".const .b8 first; .const .u32 scale[2] = {3}; .shared .u32 tile;"
                            ".global .attribute(.managed) .align 1024 .u32 total;" KERNEL(
                                "ld.const.u32 %r2, [scale]; cvta.const.u64 %d0, scale; ld.u32 %r3, [%d0+4];"
                                "mul.lo.u32 %r2, %r2, %r3; red.global.add.u32 [total], %r2;"));
    struct exec_variable scale, total;
    ck_assert(exec_find_variable(rig->module, "scale", &scale) && scale.size == 8 && !scale.is_managed);
    ck_assert(exec_find_variable(rig->module, "total", &total) && total.is_managed &&
              total.address % 1024 == 0);
    ck_assert(!exec_find_variable(rig->module, "tile", &total) &&
              !exec_find_variable(rig->module, "k", &total));
    *(uint32_t *)rig_host(rig, scale.address + 4) = 5;
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    ck_assert_uint_eq(*(uint32_t *)rig_host(rig, total.address), 32 * 15);
}
END_TEST

static bool refuse(void *context, uint64_t size, bool managed, struct exec_range *range)
{
    (void)context, (void)size, (void)managed, (void)range;
    return false;
}

static const struct {
    const char *source, *cause;
} unloadable[] = {
    {PTX_HEADER ".global .u32 x;", "out of memory"},
    {PTX_HEADER ".const .b8 huge[65537];", "huge does not fit in constant memory"},
    {".version 6.0\n.target sm_50\n.address_size 32\n", "address_size"},
};

START_TEST(a_failed_load_gives_its_cause)
{
    struct diag diag;
    struct ptx_module *ptx = ptx_parse(unloadable[_i].source, strlen(unloadable[_i].source), &diag);
    ck_assert_ptr_nonnull(ptx);
    ck_assert_ptr_null(exec_module_load(ptx, &(struct exec_loader){.allocate = refuse}, &diag));
    ASSERT_CONTAINS(diag.message, unloadable[_i].cause);
    ptx_module_free(ptx);
}
END_TEST

static const char *const fresh_reads[] = {
    PTX_HEADER KERNEL("mov.b32 %result, %r20;"),
    PTX_HEADER KERNEL(".shared .b32 x; ld.shared.b32 %result, [x];"),
    PTX_HEADER KERNEL(".local .b32 x; ld.local.b32 %result, [x];"),
    /* As on hardware, a small overrun is silent. */
    PTX_HEADER KERNEL(".shared .b32 x; ld.shared.b32 %result, [x+8];"),
    PTX_HEADER KERNEL(".local .b32 x; ld.local.b32 %result, [x+-8];"),
};

START_TEST(fresh_storage_is_not_zero)
{
    ck_assert_uint_ne(rig_run_ok(fresh_reads[_i], 1, 32)->out[7], 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_kernel_describes_itself);
    tcase_add_test(tests, the_host_and_the_kernel_share_variables);
    ADD_TABLE_TEST(tests, a_failed_load_gives_its_cause, unloadable);
    ADD_TABLE_TEST(tests, fresh_storage_is_not_zero, fresh_reads);
}
