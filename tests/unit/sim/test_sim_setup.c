/* Entry points, settings, and what the simulator says when it cannot help. */
#include "core/base/text.h"
#include "tests/unit/sim/fixture.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *base;
    int version;
    const char *suffix, *twin;
} rows[] = {
#define CALL(base, suffix, version, ...) {#base, version, #suffix, ""},
#define TWIN(twin, base, suffix, version, ...) {#base, version, #suffix, #twin},
#define LACK(base, suffix, version) {#base, version, #suffix, ""},
#include "sim/driver/calls.def"
};

static void assert_finds(size_t row, int version, cuuint64_t flags, const char *twin)
{
    char name[128];
    snprintf(name, sizeof name, "%s%s%s", rows[row].base, rows[row].suffix, twin);
    void *found = NULL;
    OK(cuGetProcAddress(rows[row].base, &found, version, flags, NULL));
    ck_assert_msg(found && found == dlsym(RTLD_DEFAULT, name), "%s", name);
}

START_TEST(every_call_is_found_by_version_and_flags)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].version > CUDA_VERSION) {
            ck_assert_ptr_null(dlsym(RTLD_DEFAULT, rows[i].base));
            continue;
        }
        assert_finds(i, rows[i].version, CU_GET_PROC_ADDRESS_DEFAULT, "");
        int version = rows[i].twin[0] && rows[i].version < 7000 ? 7000 : rows[i].version;
        assert_finds(i, version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, rows[i].twin);
    }
}

static const struct {
    const char *name, *value;
    int major, count;
    const char *complaint;
} choices[] = {
    {"GPUDBG_SIM_ARCH", " 120 ", 12, 1, ""},
    {"GPUDBG_SIM_ARCH", "91", 9, 1, "GPUDBG_SIM_ARCH=91 is not one of 75, 80,"},
    {"GPUDBG_SIM_DEVICES", "3", 9, 3, ""},
    {"GPUDBG_SIM_DEVICES", "many", 9, 1, "GPUDBG_SIM_DEVICES=many is not a number from 0 to 16"},
    {"GPUDBG_SIM_SEED", "2147483647", 9, 1, ""},
    {"GPUDBG_SIM_SEED", "2147483648", 9, 1, "GPUDBG_SIM_SEED=2147483648 is not a number from 0 to"},
    {"GPUDBG_SIM_PTXAS", "/no/such/ptxas", 9, 1, "GPUDBG_SIM_PTXAS=/no/such/ptxas is not the path"},
};

START_TEST(settings_are_read_or_named_as_bad)
{
    setenv(choices[_i].name, choices[_i].value, true);
    divert(STDERR_FILENO);
    start();
    int major, count;
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    OK(cuDeviceGetCount(&count));
    ck_assert(major == choices[_i].major && count == choices[_i].count);
    const char *said = diverted();
    ASSERT_CONTAINS(said, choices[_i].complaint);
    ck_assert_int_eq(strcspn(said, "\n") + (choices[_i].complaint[0] != '\0'), strlen(said));
}

START_TEST(there_can_be_no_device)
{
    setenv("GPUDBG_SIM_DEVICES", "0", true);
    FAILS(cuInit(0), NO_DEVICE);
}

START_TEST(statistics_are_written_at_exit_even_with_a_kernel_running)
{
    setenv("GPUDBG_SIM_STATS", "stats.json", true);
    if (fork() == 0) {
        start();
        add(NULL, new_word(0), 1);
        OK(cuCtxSynchronize());
        block_stream(NULL);
        exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert(wait(&status) > 0 && status == 0);
    AUTO_TEXT struct text stats = {0};
    ck_assert(text_add_file(&stats, "stats.json"));
    ASSERT_CONTAINS(stats.data, "{\"warp_instructions\": 4, ");
}

START_TEST(statistics_count_accesses_of_host_memory_alone)
{
    setenv("GPUDBG_SIM_STATS", "stats.json", true);
    if (fork() == 0) {
        start();
        void *pinned;
        OK(cuMemAllocHost(&pinned, sizeof(uint32_t)));
        OK(launch(find(module, "twice"), NULL, new_word(0), 0));
        OK(launch(find(module, "twice"), NULL, (uintptr_t)pinned, 0));
        add(NULL, (uintptr_t)pinned, 1);
        exit(cuCtxSynchronize());
    }
    int status;
    ck_assert(wait(&status) > 0 && status == 0);
    AUTO_TEXT struct text stats = {0};
    ck_assert(text_add_file(&stats, "stats.json"));
    ASSERT_CONTAINS(stats.data, "\"host_reads\": 1, \"host_writes\": 2}");
}

START_TEST(a_static_runtime_is_told_how_to_relink)
{
    divert(STDERR_FILENO);
    const void *table;
    FAILS(cuGetExportTable(&table, &(CUuuid){0}), NOT_SUPPORTED);
    ASSERT_CONTAINS(diverted(), "-cudart shared");
}

START_TEST(a_missing_call_is_refused_by_name)
{
    divert(STDERR_FILENO);
    FAILS(cuGreenCtxDestroy(NULL), NOT_SUPPORTED);
    FAILS(cuGreenCtxDestroy(NULL), NOT_SUPPORTED);
    ck_assert_str_eq(diverted(), "simulator: cuGreenCtxDestroy is not simulated\n");
}

START_TEST(handles_end_with_their_context)
{
    start();
    CUstream stream = new_stream(0);
    CUfunction function = find(module, "add");
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuStreamQuery(stream), INVALID_HANDLE);
    FAILS(cuEventQuery(event), INVALID_HANDLE);
    FAILS(cuFuncLoad(function), INVALID_HANDLE);
    FAILS(cuModuleUnload(module), INVALID_HANDLE);
}

START_TEST(a_later_context_has_the_same_address_and_another_id)
{
    CUcontext first, second;
    unsigned long long first_id, second_id;
    OK(cuInit(0));
    OK(cuCtxCreate(&first, NULL, 0, 0));
    OK(cuCtxGetId(first, &first_id));
    OK(cuCtxDestroy(first));
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuCtxGetId(second, &second_id));
    ck_assert(first == second && first_id != second_id);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_call_is_found_by_version_and_flags);
    ADD_TABLE_TEST(tests, settings_are_read_or_named_as_bad, choices);
    tcase_add_test(tests, there_can_be_no_device);
    tcase_add_test(tests, statistics_are_written_at_exit_even_with_a_kernel_running);
    tcase_add_test(tests, statistics_count_accesses_of_host_memory_alone);
    tcase_add_test(tests, a_static_runtime_is_told_how_to_relink);
    tcase_add_test(tests, a_missing_call_is_refused_by_name);
    tcase_add_test(tests, handles_end_with_their_context);
    tcase_add_test(tests, a_later_context_has_the_same_address_and_another_id);
}
