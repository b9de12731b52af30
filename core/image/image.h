/* From any image that a program hands to the driver, to the PTX of the code that would run. */
#pragma once

#include "core/base/arena.h"

/* The size of an image known only by its address, as cuModuleLoadData gets it. Its own headers are then
 * trusted. A wrapper holds pointers, so it is accepted only with this size, and never from a file. */
#define IMAGE_UNSIZED SIZE_MAX

#define IMAGE_NO_PTX_REASON "no PTX: add -lineinfo"

enum image_format { IMAGE_UNKNOWN, IMAGE_PTX, IMAGE_CUBIN, IMAGE_LTO_IR, IMAGE_FATBIN, IMAGE_WRAPPER };

struct image_bytes {
    const uint8_t *data;
    size_t size;
};

struct image_arch {
    unsigned number; /* 90 for sm_90a */
    char suffix;     /* 'a', 'f' or NUL */
};

enum image_format image_identify(const void *image, size_t size);
/* The bytes that hold the image: PTX without its NUL, a cubin, a fatbin, or the fatbin behind a wrapper. */
bool image_measure(const void *image, size_t size, struct image_bytes *bytes, struct diag *diag);
/* Finds the next fatbin in `rest`, which may be a whole executable or library, and moves `rest` past it. */
bool image_next_fatbin(struct image_bytes *rest, struct image_bytes *fatbin);

/* ---- What an image holds ---- */

enum image_compression { IMAGE_PLAIN, IMAGE_LZ4, IMAGE_ZSTD };

/* PTX text or a cubin counts as an image of one entry. `stored` points into the image. */
struct image_entry {
    enum image_format format; /* PTX, CUBIN, LTO_IR or UNKNOWN */
    struct image_arch arch;   /* zero for PTX text that names no target */
    enum image_compression compression;
    struct image_bytes stored;
    uint64_t unpacked_size;
    const char *source_name, *options; /* "" when not recorded */
};

typedef VEC(struct image_entry) image_entries;

/* The results of these two live in `arena`. Unpacked bytes are followed by a NUL. */
bool image_list(struct arena *arena, const void *image, size_t size, image_entries *entries,
                struct diag *diag);
bool image_unpack(struct arena *arena, const struct image_entry *entry, struct image_bytes *bytes,
                  struct diag *diag);

/* Whether a device of this compute capability (90 for 9.0) can run a cubin, or compile PTX, for `arch`. */
bool image_arch_suits(enum image_format format, struct image_arch arch, unsigned capability);

/* ---- The code for one device ---- */

enum image_status {
    IMAGE_OK,
    IMAGE_NO_PTX,  /* the driver would run a cubin whose PTX is not there */
    IMAGE_NO_CODE, /* the driver would refuse the image with CUDA_ERROR_NO_BINARY_FOR_GPU */
    IMAGE_INVALID, /* damaged, not an image, or too large for the memory at hand */
};

struct image_location {
    const char *file;
    uint32_t line, column; /* the column is 0 when it is not known */
    const struct image_location *inlined_at;
};

enum image_load_cache { IMAGE_CACHE_DEFAULT, IMAGE_CACHE_ALL_LEVELS, IMAGE_CACHE_L2_ONLY };

/* What ptxas was told, or is to be told, for this PTX. */
struct image_options {
    const char *text;       /* in ptxas syntax, without the target; "" for none */
    unsigned max_registers; /* 0 for no limit */
    int optimisation;       /* -1 for the default */
    enum image_load_cache load_cache;
    bool no_fma, debug;
};

struct image_part {
    const char *ptx; /* ends in NUL; has no byte-order mark */
    size_t length;
    struct image_options options;
    /* Recovered from a cubin, or joined. It has then lost its .loc lines, which image_locate() makes up for,
     * and may have lost more if it was written by hand: compare each kernel's parameters with the cubin's. */
    bool is_embedded;
    const struct image_location **locations; /* by PTX line; NULL unless embedded */
    const uint32_t *written_lines;           /* likewise; NULL unless joined */
    uint32_t line_count;
};

typedef VEC(struct image_part) image_parts;

/* A kernel as its cubin describes it. */
struct image_kernel {
    const char *name;
    uint32_t registers;
    uint32_t stack_bytes; /* with its callees', where ptxas can work that out */
    uint32_t parameter_count;
    uint32_t *parameter_sizes;
};

/* Owns all that it points to, so the image need not outlive it. */
struct image_code {
    struct arena arena;
    image_parts parts;                /* several, yet to be linked, for a program built with -rdc=true */
    bool has_cubin;                   /* the driver would run machine code, not compile the PTX */
    bool needs_device_runtime;        /* NVIDIA's device runtime is linked in, and is not among the parts */
    bool calls_heap;                  /* the machine code calls malloc or free */
    VEC(struct image_kernel) kernels; /* of that machine code; also filled for IMAGE_NO_PTX */
    VEC(const char *) variables;      /* likewise: those with external linkage */
};

/* Unless the result is IMAGE_OK, `diag` gives the reason and its remedy. Release `code` either way. */
enum image_status image_select(const void *image, size_t size, unsigned capability, struct image_code *code,
                               struct diag *diag);
/* The same for what a linker made. `inputs` are the images that it was given, up to a NULL. */
enum image_status image_select_linked(const void *image, size_t size, const void *const *inputs,
                                      unsigned capability, struct image_code *code, struct diag *diag);
void image_code_release(struct image_code *code);

/* The source of a line (from 1) of embedded PTX, innermost frame first; NULL if it is not known. */
const struct image_location *image_locate(const struct image_part *part, uint32_t ptx_line);
/* The number that a line had before its part was joined to others. */
uint32_t image_written_line(const struct image_part *part, uint32_t ptx_line);
/* NULL if there is no such kernel, or no cubin. */
const struct image_kernel *image_find_kernel(const struct image_code *code, const char *name);
