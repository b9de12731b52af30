/* The simulator runs only PTX, so NVRTC and nvJitLink are made to keep it in their cubins. */
#pragma once

#include "core/image/image.h"

#include <link.h>

bool compilers_is_one(const char *path);
/* `symbols` and `names` are the dynamic ones, and lie in `file`. */
void compilers_wrap(const struct dl_phdr_info *loaded, struct image_bytes file, struct image_bytes symbols,
                    struct image_bytes names);
