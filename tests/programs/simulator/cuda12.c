/* Calls whose form differs in CUDA 12, declared as its headers have them. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

int cudaRuntimeGetVersion(int *version);
int cudaGetDeviceProperties_v2(void *properties, int device);
int cudaMallocManaged(void **pointer, size_t size, unsigned flags);
int cudaMemPrefetchAsync(const void *pointer, size_t size, int device, void *stream);
int cudaPointerGetAttributes(void *attributes, const void *pointer);
int cudaThreadSynchronize(void);

/* Offsets in cudaDeviceProp, and the sizes of two structs. */
enum { CLOCK_RATE = 348, MAJOR = 360, MULTIPROCESSORS = 388, SHARED_OPT_IN = 696, CLUSTER_LAUNCH = 772 };
enum { PROPERTIES_BYTES = 1032, ATTRIBUTES_BYTES = 24 };

int main(void)
{
    _Alignas(8) int properties[512], attributes[64], version;
    void *managed;
    memset(properties, -1, sizeof properties);
    memset(attributes, -1, sizeof attributes);
    if (cudaRuntimeGetVersion(&version) || cudaGetDeviceProperties_v2(properties, 0) ||
        cudaMallocManaged(&managed, 64, 1) || cudaMemPrefetchAsync(managed, 64, 0, NULL) ||
        cudaPointerGetAttributes(attributes, managed) || cudaThreadSynchronize())
        return 1;
    printf("%d %d %d %d %d %d\n", version / 1000, properties[CLOCK_RATE / 4], properties[MAJOR / 4],
           properties[MULTIPROCESSORS / 4], properties[SHARED_OPT_IN / 4], properties[CLUSTER_LAUNCH / 4]);
    return properties[PROPERTIES_BYTES / 4] != -1 || attributes[ATTRIBUTES_BYTES / 4] != -1;
}
