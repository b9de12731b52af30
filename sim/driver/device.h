/* The simulated hardware. All devices are alike. */
#pragma once

#include "sim/driver/driver.h"

/* Far fewer multiprocessors than any real GPU, so that programs that size their grids by it stay quick. */
enum { SM_COUNT = 8 };

enum {
    WARP_SIZE = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_WIDTH = INT32_MAX,
    MAX_GRID_HEIGHT = 65535,
    SM_REGISTERS = 65536,
    DEFAULT_SHARED_BYTES = 48 * 1024,
    PORTABLE_CLUSTER_BLOCKS = 8,
    MAX_CLUSTER_BLOCKS = 16,
    FIRST_ARCH_WITH_CLUSTERS = 90,
    MAX_IMAGE_WIDTH = 131072,
    MAX_IMAGE_HEIGHT = 65536,
    MAX_IMAGE_DEPTH = 16384,
    MAX_LINEAR_IMAGE_WIDTH = 1 << 28,
    IMAGE_PITCH_ALIGNMENT = 32,
    PITCH_ALIGNMENT = 512,
};

#define DEVICE_MEMORY_BYTES (UINT64_C(8) << 30)

/* What differs between compute capabilities. */
struct model {
    unsigned arch;
    int sm_threads, sm_blocks, sm_shared_bytes;
    int reserved_shared_bytes; /* of each block, by the system */
};

/* Ends with a row of zeroes. */
extern const struct model models[];

const struct model *device_model(void);
int device_max_shared_bytes(void); /* of one block */
CUresult device_check(CUdevice device);
