// Leaks from a template: from two callers in turn, first in the main thread and then in another.
#include "shared.h"

#include <cuda.h>
#include <pthread.h>

static CUcontext context;

template <class T> void leak(int count)
{
    CUdeviceptr address;
    cuMemAlloc(&address, count * sizeof(T)); // the allocation
}

static void *leak_by_turns(void *)
{
    cuCtxSetCurrent(context);
    for (int i = 0; i < 5; i++) {
        if (i % 2)
            leak<float>(shared_by_both(i)); // odd turns
        else
            leak<float>(other(i)); // even turns
    }
    return nullptr;
}

int main()
{
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    leak_by_turns(nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, leak_by_turns, nullptr);
    return pthread_join(thread, nullptr);
}
