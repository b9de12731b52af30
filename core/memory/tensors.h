/* A kernel's argument as the user's framework knows it, so that a finding can say x[7, 0] and not "byte 140".
 */
#pragma once

#include "core/base/text.h"
#include "core/inspect/element.h"

/* python/gpudbg/_glue/tensors.py packs these. */
struct tensor {
    char name[48], type[16];
    uint64_t address;  /* of the element whose indices are all 0 */
    int32_t parameter; /* the kernel's that holds `address`, or -1 */
    uint32_t rank;
    uint64_t element_size;
    int64_t shape[MAX_RANK], strides[MAX_RANK]; /* the second in bytes */
};

struct tensors {
    const struct tensor *items;
    size_t count;
};

/* The one that an access at `address` went through, of those that start in the buffer at `base`; or NULL.
 * `parameter` is the one that its pointer came from, or -1. */
const struct tensor *tensors_find(struct tensors tensors, uint64_t base, uint64_t size, uint64_t address,
                                  int32_t parameter);
/* Fills `tensor->rank` indices. For an address outside the tensor, it is the outermost axis that runs over.
 * False if the address lies between elements. */
bool tensor_index(const struct tensor *tensor, uint64_t address, int64_t index[MAX_RANK]);
/* Adds "x[7, 0], where x is float16[7, 10]". */
void tensor_add_element(struct text *text, const struct tensor *tensor, uint64_t address);
