/* Prints what dlsym() and dlerror() say in a program that does not link the driver. */
#include <dlfcn.h>
#include <stdio.h>

static void *show(const char *where, void *handle, const char *name)
{
    void *symbol = dlsym(handle, name);
    printf("%s %s: %s, %s\n", where, name, symbol ? "found" : "missing", dlerror() ? "an error" : "no error");
    return symbol;
}

int main(void)
{
    show("no driver", RTLD_DEFAULT, "cuLaunchKernel");
    show("no driver", RTLD_NEXT, "cuLaunchKernel");
    show("program", dlopen(NULL, RTLD_NOW), "cuLaunchKernel");
    show("libm", dlopen("libm.so.6", RTLD_NOW), "cuLaunchKernel");
    int (*layers)(void) = dlsym(RTLD_DEFAULT, "layers");
    printf("%d layers\n", layers ? layers() : 0);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW | (layers ? RTLD_GLOBAL : RTLD_LOCAL));
    show("loaded", RTLD_DEFAULT, "cuLaunchKernel");
    show("driver", driver, "cuLaunchKernelEx");
    show("driver", driver, "cuDeviceGet");
    show("driver", driver, "cuNoSuchCall");
    int (*init)(unsigned) = show("driver", layers ? RTLD_DEFAULT : driver, "cuInit");
    printf("cuInit: %d\n", init(0));
    printf("%s\n", dlerror() ? "an error" : "no error");
    return 0;
}
