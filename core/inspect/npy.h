/* NumPy's file format for one array, version 1.0. */
#pragma once

#include "core/base/diag.h"
#include "core/inspect/element.h"

/* Fills `into` with the array's bytes from `offset` on. */
typedef bool npy_source(void *context, uint64_t offset, void *into, size_t size, struct diag *diag);

/* NumPy has no bf16, so that becomes f32. With an unknown type, `layout` counts bytes. The file appears only
 * once it is whole, so a failure leaves an earlier one as it was. */
bool npy_save(const char *path, const struct layout *layout, npy_source *source, void *context,
              struct diag *diag);
