#include <stdint.h>

enum { WARP = 32 };

/* One warp's access. */
struct request {
    uint32_t site, lanes; /* a bit for each that takes part */
    uint64_t addresses[WARP];
};
