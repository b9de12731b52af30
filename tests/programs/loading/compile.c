/* compile SOURCE OPTION... writes what NVRTC makes to the file `compiled`. With -DBY_NAME it finds the
 * compiling call with dlsym(). */
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
#ifdef BY_NAME
    __typeof__(nvrtcCompileProgram) *compile = dlsym(RTLD_DEFAULT, "nvrtcCompileProgram");
#else
    __typeof__(nvrtcCompileProgram) *compile = nvrtcCompileProgram;
#endif
    nvrtcProgram program;
    size_t size;
    if (nvrtcCreateProgram(&program, arguments[1], "scale.cu", 0, NULL, NULL) ||
        compile(program, count - 2, (const char *const *)arguments + 2) || nvrtcGetCUBINSize(program, &size))
        return 1;
    int is_ptx = size == 0;
    if (is_ptx && nvrtcGetPTXSize(program, &size))
        return 1;
    char *bytes = malloc(size + 1);
    FILE *file = fopen("compiled", "wb");
    int failed = (is_ptx ? nvrtcGetPTX(program, bytes) : nvrtcGetCUBIN(program, bytes)) ||
                 fwrite(bytes, 1, size, file) != size;
    free(bytes);
    return fclose(file) || failed;
}
