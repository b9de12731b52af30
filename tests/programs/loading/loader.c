/* loader ROUTE BLOCKS THREADS INPUTS OUTPUTS FILE...
 *
 * Loads the files by one of the driver's routes, runs k(in, out) with in[i] = i, and prints `out`. If a call
 * fails it prints the error's name and the compiler's log, and exits with 3. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_BYTES = 128, MAX_REGISTERS = 40 };

static char error_log[512], info_log[512] = "untouched";
static CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                                 CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                                 CU_JIT_MAX_REGISTERS};
static void *values[] = {error_log, (void *)sizeof error_log, info_log, (void *)sizeof info_log,
                         (void *)MAX_REGISTERS};
enum { OPTIONS = sizeof options / sizeof *options };

static void check(CUresult result)
{
    const char *name = "unknown";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    printf("%s\n%s\n", name, error_log);
    exit(3);
}

struct image {
    char *bytes;
    size_t size;
};

static struct image read_image(const char *path)
{
    struct image image = {0};
    FILE *file = fopen(path, "rb"), *copy = open_memstream(&image.bytes, &image.size);
    if (!file || !copy)
        abort();
    for (int byte; (byte = getc(file)) != EOF;)
        putc(byte, copy);
    fclose(file);
    fclose(copy);
    return image;
}

/* Nothing may depend on an image once its call has returned. */
static void discard(struct image image)
{
    explicit_bzero(image.bytes, image.size);
    free(image.bytes);
}

static CUjitInputType type_of(const char *path)
{
    if (strstr(path, ".ptx"))
        return CU_JIT_INPUT_PTX;
    return strstr(path, ".cubin") ? CU_JIT_INPUT_CUBIN : CU_JIT_INPUT_FATBINARY;
}

static struct image link_with_driver(char **paths, int by_path)
{
    CUlinkState link;
    check(cuLinkCreate(OPTIONS, options, values, &link));
    for (; *paths; paths++) {
        struct image input = read_image(*paths);
        check(by_path
                  ? cuLinkAddFile(link, type_of(*paths), *paths, 0, NULL, NULL)
                  : cuLinkAddData(link, type_of(*paths), input.bytes, input.size + 1, *paths, 0, NULL, NULL));
        discard(input);
    }
    void *cubin;
    struct image copy;
    check(cuLinkComplete(link, &cubin, &copy.size));
    copy.bytes = memcpy(malloc(copy.size), cubin, copy.size);
    check(cuLinkDestroy(link));
    return copy;
}

/* As numba-cuda does it: by name, and with no line information. */
static struct image link_with_nvjitlink(char **paths)
{
    enum { INPUT_PTX = 2 };
    void *library = dlopen(getenv("NVJITLINK"), RTLD_NOW), *link;
    if (!library)
        abort();
#define CALL(name, ...) check(((int (*)())dlsym(library, name))(__VA_ARGS__))
    CALL("nvJitLinkCreate", &link, 1, (const char *[]){getenv("NVJITLINK_ARCH")});
    for (; *paths; paths++)
        CALL("nvJitLinkAddFile", link, INPUT_PTX, *paths);
    struct image cubin = {0};
    CALL("nvJitLinkComplete", link);
    CALL("nvJitLinkGetLinkedCubinSize", link, &cubin.size);
    cubin.bytes = malloc(cubin.size + 1);
    CALL("nvJitLinkGetLinkedCubin", link, cubin.bytes);
    CALL("nvJitLinkDestroy", &link);
    return cubin;
}

static struct image make_image(const char *route, char **paths)
{
    if (strncmp(route, "link", 4) == 0)
        return link_with_driver(paths, strcmp(route, "link-file") == 0);
    if (strcmp(route, "nvjitlink") == 0)
        return link_with_nvjitlink(paths);
    return strstr(route, "path") ? (struct image){calloc(1, 1), 0} : read_image(*paths);
}

static CUfunction load(const char *route, char **paths)
{
    struct image image = make_image(route, paths);
    CUmodule module = NULL;
    CUlibrary library = NULL;
    if (strcmp(route, "path") == 0)
        check(cuModuleLoad(&module, *paths));
    else if (strcmp(route, "options") == 0)
        check(cuModuleLoadDataEx(&module, image.bytes, OPTIONS, options, values));
    else if (strcmp(route, "fatbinary") == 0)
        check(cuModuleLoadFatBinary(&module, image.bytes));
    else if (strcmp(route, "library") == 0)
        check(cuLibraryLoadData(&library, image.bytes, NULL, NULL, 0, NULL, NULL, 0));
    else if (strcmp(route, "library-path") == 0)
        check(cuLibraryLoadFromFile(&library, *paths, NULL, NULL, 0, NULL, NULL, 0));
    else
        check(cuModuleLoadData(&module, image.bytes));
    discard(image);

    CUfunction function;
    unsigned count;
    check(library ? cuLibraryGetKernel((CUkernel *)&function, library, "k")
                  : cuModuleGetFunction(&function, module, "k"));
    check(library ? cuLibraryGetKernelCount(&count, library) : cuModuleGetFunctionCount(&count, module));
    printf("kernels %u; logs '%s' '%s' of %zu and %zu bytes\n", count, error_log, info_log, (size_t)values[1],
           (size_t)values[3]);
    return function;
}

int main(int count, char **arguments)
{
    if (count < 7)
        return 2;
    unsigned blocks = strtoul(arguments[2], NULL, 10), threads = strtoul(arguments[3], NULL, 10);
    size_t inputs = strtoul(arguments[4], NULL, 10), outputs = strtoul(arguments[5], NULL, 10);
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    CUfunction function = load(arguments[1], arguments + 6);

    CUdeviceptr in, out;
    float *host = calloc(inputs + outputs, sizeof *host);
    for (size_t i = 0; i < inputs; i++)
        host[i] = (float)i;
    check(cuMemAlloc(&in, inputs * sizeof *host));
    check(cuMemAlloc(&out, outputs * sizeof *host));
    check(cuMemcpyHtoD(in, host, inputs * sizeof *host));
    check(cuMemsetD32(out, 0, outputs));
    check(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, SHARED_BYTES, NULL, (void *[]){&in, &out},
                         NULL));
    check(cuMemcpyDtoH(host, out, outputs * sizeof *host));
    for (size_t i = 0; i < outputs; i++)
        printf("%.9g ", host[i]);
    printf("\n");
    free(host);
    return 0;
}
