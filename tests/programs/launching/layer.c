/* A library that stands in front of another one's `layers` and cuInit, as other tools do. */
#include <dlfcn.h>
#include <stdio.h>

int layers(void);
int cuInit(unsigned flags);

int layers(void)
{
    int (*next)(void) = dlsym(RTLD_NEXT, "layers");
    return 1 + (next ? next() : 0);
}

int cuInit(unsigned flags)
{
    int (*next)(unsigned) = dlsym(RTLD_NEXT, "cuInit");
    puts("through a layer");
    return next ? next(flags) : -1;
}
