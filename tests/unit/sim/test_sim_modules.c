#include "core/base/text.h"
#include "tests/unit/sim/fixture.h"

#include <stdio.h>
#include <unistd.h>

static CUlibrary load_library(const char *ptx)
{
    CUlibrary library;
    OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static const char *load_error(const char *ptx)
{
    static char log[512];
    CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUmodule loaded;
    FAILS(cuModuleLoadDataEx(&loaded, ptx, COUNT_OF(names), names, values), INVALID_PTX);
    ck_assert_int_eq((size_t)values[1], strlen(log));
    return log;
}

START_TEST(a_library_enters_a_context_at_its_first_launch)
{
    start();
    CUdeviceptr word = new_word(0);
    struct gate *gate = block_stream(new_stream(CU_STREAM_NON_BLOCKING));
    CUkernel kernel;
    OK(cuLibraryGetKernel(&kernel, load_library(kernels), "add"));
    open_soon(gate);
    OK(launch((CUfunction)kernel, NULL, word, 3));
    ck_assert(gate->has_passed);
    ck_assert_int_eq(read_word(word), 3);
}

START_TEST(a_preserved_image_is_read_late)
{
    start();
    char image[] = PTX_HEADER ".entry a() { ret; }";
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    CUlibrary library;
    CUkernel kernel;
    OK(cuLibraryLoadData(&library, image, NULL, NULL, 0, &option, (void *[]){(void *)1}, 1));
    *strstr(image, "a()") = 'b';
    OK(cuLibraryGetKernel(&kernel, library, "b"));
}

START_TEST(contexts_share_only_the_managed_variables_of_a_library)
{
    start();
    CUlibrary library =
        load_library(PTX_HEADER ".global .u32 own = 1;\n.global .attribute(.managed) .u32 common = 2;\n");
    CUdeviceptr own[2], common[2];
    CUcontext other;
    for (int i = 0; i < 2; i++) {
        OK(cuLibraryGetGlobal(&own[i], NULL, library, "own"));
        OK(cuLibraryGetManaged(&common[i], NULL, library, "common"));
        ++*(uint32_t *)common[i];
        OK(cuCtxCreate(&other, NULL, 0, 0));
    }
    ck_assert(own[0] != own[1] && common[0] == common[1]);
    ck_assert_int_eq(*(uint32_t *)common[0], 4);
    OK(cuLibraryUnload(library));
}

START_TEST(the_log_says_what_is_wrong_with_ptx)
{
    start();
    ASSERT_CONTAINS(load_error(PTX_HEADER ".entry k() {\nmov.u32 nowhere, 1; }"), "line 5");
    ASSERT_CONTAINS(load_error(PTX_HEADER ".extern .func f();\n.entry k() { call f; }"), "f is not defined");
}

/* Keeps 100 values alive at once. */
static char *hungry_kernel(const char *directive)
{
    AUTO_TEXT struct text ptx = {0};
    text_format(&ptx, PTX_HEADER ".entry hungry(.param .u64 p) %s { .reg .u64 a; .reg .u32 v<100>;\n",
                directive);
    text_add(&ptx, "ld.param.u64 a, [p];\n");
    for (int i = 0; i < 100; i++)
        text_format(&ptx, "ld.volatile.global.u32 v%d, [a];\n", i);
    for (int i = 0; i < 100; i++)
        text_format(&ptx, "st.volatile.global.u32 [a], v%d;\n", i);
    text_add(&ptx, "ret; }\n");
    return text_take(&ptx);
}

static const struct {
    const char *ptxas, *directive;
    CUresult result;
} register_cases[] = {
    {"", "", CUDA_SUCCESS},
    {PTXAS, "", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES},
    {PTXAS, ".maxnreg 64", CUDA_SUCCESS},
};

START_TEST(with_ptxas_too_many_registers_fail_a_launch)
{
    setenv("GPUDBG_SIM_PTXAS", register_cases[_i].ptxas, true);
    start();
    AUTO_FREE char *ptx = hungry_kernel(register_cases[_i].directive);
    CUdeviceptr word = new_word(0);
    ck_assert_int_eq(
        cuLaunchKernel(find(load(ptx), "hungry"), 1, 1, 1, 1024, 1, 1, 0, NULL, (void *[]){&word}, NULL),
        register_cases[_i].result);
}

START_TEST(ptxas_judges_modules)
{
    setenv("GPUDBG_SIM_PTXAS", PTXAS, true);
    start();
    ASSERT_CONTAINS(load_error(PTX_HEADER ".entry k() { .reg .u64 a; add.u32 a, a, 1; }"),
                    "Arguments mismatch");
}

START_TEST(arguments_can_come_in_one_buffer)
{
    start();
    struct {
        CUdeviceptr word;
        uint32_t number;
    } buffer = {new_word(1), 2};
    size_t size = sizeof buffer.word + sizeof buffer.number;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernelEx(&(CUlaunchConfig){3, 1, 1, 2, 1, 1, 0, NULL, NULL, 0}, find(module, "add"), NULL,
                        extra));
    ck_assert_int_eq(read_word(buffer.word), 1 + 3 * 2 * 2);
}

#define WEAK_FUNCTION ".weak .func (.reg .u32 r) both() { mov.u32 r, 100; ret; }\n"

static const char *const parts[] = {
    PTX_HEADER WEAK_FUNCTION
    ".extern .func (.reg .u32 r) far();\n.extern .global .u32 shared_word;\n"
    ".global .u32 own = 1;\n"
    ".visible .entry sum(.param .u64 p) { .reg .u64 a; .reg .u32 v, w;\n"
    "call (v), far; call (w), both; add.u32 v, v, w;\n"
    "ld.global.u32 w, [own]; add.u32 v, v, w; ld.global.u32 w, [shared_word]; add.u32 v, v, w;\n"
    "ld.param.u64 a, [p]; st.global.u32 [a], v; ret; }\n",
    PTX_HEADER WEAK_FUNCTION ".visible .global .u32 shared_word = 4000;\n.global .u32 own = 20;\n"
                             ".visible .func (.reg .u32 r) far() { ld.global.u32 r, [own]; ret; }\n",
};

static CUresult link_parts(const char *first, const char *second, void **cubin)
{
    CUlinkState link;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)first, strlen(first) + 1, "first", 0, NULL, NULL));
    write_file("second.ptx", second);
    OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "second.ptx", 0, NULL, NULL));
    return cuLinkComplete(link, cubin, &(size_t){0});
}

START_TEST(the_linker_shares_public_names_and_keeps_private_ones_apart)
{
    setenv("GPUDBG_SIM_PTXAS", PTXAS, true);
    start();
    void *cubin;
    OK(link_parts(parts[0], parts[1], &cubin));
    CUdeviceptr word = new_word(0);
    OK(launch(find(load(cubin), "sum"), NULL, word, 0));
    ck_assert_int_eq(read_word(word), 4121);
    ck_assert_int_ne(link_parts(parts[1], parts[1], &cubin), CUDA_SUCCESS);
}

static bool assemble(const char *flag)
{
    char command[4096];
    write_file("kernels.ptx", kernels);
    snprintf(command, sizeof command, "'%s' -arch=sm_90 %s kernels.ptx -o kernels.cubin", PTXAS, flag);
    return system(command) == 0; // NOLINT(cert-env33-c): the command is fixed
}

START_TEST(a_cubin_runs_only_through_its_embedded_ptx)
{
    start();
    ck_assert(assemble("-lineinfo"));
    OK(cuModuleLoad(&module, "kernels.cubin"));
    CUdeviceptr word = new_word(1);
    add(NULL, word, 2);
    ck_assert_int_eq(read_word(word), 3);

    divert(STDERR_FILENO);
    ck_assert(assemble(""));
    FAILS(cuModuleLoad(&module, "kernels.cubin"), NO_BINARY_FOR_GPU);
    ASSERT_CONTAINS(diverted(), "add -lineinfo");
}

/* Each block adds one in each of three rounds, and in between finds that all the others have. */
START_TEST(the_device_runtime_has_a_barrier_for_the_grid)
{
    start();
    CUmodule rounds = load(
        PTX_HEADER
        ".extern .func (.param .b64 r) cudaCGGetIntrinsicHandle(.param .b32 s);\n"
        ".extern .func (.param .b32 r) cudaCGSynchronize(.param .b64 h, .param .b32 f);\n"
        ".entry rounds(.param .u64 p) { .reg .b64 a, grid; .reg .b32 v, goal, status; .reg .pred q;\n"
        "ld.param.u64 a, [p]; mov.u32 goal, 0; call (grid), cudaCGGetIntrinsicHandle, (1);\n"
        "next: red.add.u32 [a], 1; add.u32 goal, goal, 6 * 40; call (status), cudaCGSynchronize, (grid, 0);\n"
        "ld.u32 v, [a]; setp.ne.u32 q, v, goal; @q trap; call (status), cudaCGSynchronize, (grid, 0);\n"
        "setp.lt.u32 q, goal, 3 * 6 * 40; @q bra next; ret; }\n");
    CUdeviceptr word = new_word(0);
    OK(cuLaunchCooperativeKernel(find(rounds, "rounds"), 3, 1, 2, 20, 2, 1, 0, NULL, (void *[]){&word}));
    ck_assert_int_eq(read_word(word), 3 * 6 * 40);
}

START_TEST(the_only_archive_that_links_is_the_device_runtime)
{
    start();
    CUlinkState link;
    char archive[] = "!<arch>\n";
    void *linked;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    FAILS(cuLinkAddData(link, CU_JIT_INPUT_LIBRARY, archive, strlen(archive), "libown.a", 0, NULL, NULL),
          NOT_SUPPORTED);
    OK(cuLinkAddData(link, CU_JIT_INPUT_LIBRARY, archive, strlen(archive), "libcudadevrt.a", 0, NULL, NULL));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)kernels, strlen(kernels), NULL, 0, NULL, NULL));
    OK(cuLinkComplete(link, &linked, NULL));
    find(load(linked), "add");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_only_archive_that_links_is_the_device_runtime);
    tcase_add_test(tests, the_device_runtime_has_a_barrier_for_the_grid);
    tcase_add_test(tests, a_library_enters_a_context_at_its_first_launch);
    tcase_add_test(tests, a_preserved_image_is_read_late);
    tcase_add_test(tests, contexts_share_only_the_managed_variables_of_a_library);
    tcase_add_test(tests, the_log_says_what_is_wrong_with_ptx);
    ADD_TABLE_TEST(tests, with_ptxas_too_many_registers_fail_a_launch, register_cases);
    tcase_add_test(tests, ptxas_judges_modules);
    tcase_add_test(tests, arguments_can_come_in_one_buffer);
    tcase_add_test(tests, the_linker_shares_public_names_and_keeps_private_ones_apart);
    tcase_add_test(tests, a_cubin_runs_only_through_its_embedded_ptx);
}
