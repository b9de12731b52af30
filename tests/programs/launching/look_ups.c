/* Finds the driver as NVIDIA's runtime does, and looks up each "NAME VERSION FLAGS" line of stdin.
 * For each it prints the result, and the file and the symbol of the function that it was given. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    __typeof__(cuGetProcAddress) *look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    char line[256];
    while (look_up && fgets(line, sizeof line, stdin)) {
        char *rest = line, *name = strsep(&rest, "\t");
        int version = (int)strtol(rest, &rest, 10);
        void *found = NULL;
        Dl_info where = {0};
        CUresult result = look_up(name, &found, version, strtoul(rest, NULL, 10), NULL);
        if (found)
            dladdr(found, &where);
        printf("%d %s %s\n", result, where.dli_fname ? basename(where.dli_fname) : "-",
               where.dli_sname ? where.dli_sname : "-");
        if (found && strcmp(name, "cuGetProcAddress") == 0 && version == 12000)
            look_up = found;
    }
    return dlerror() || !look_up;
}
