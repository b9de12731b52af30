/* The GNU build id, which ties an address in a log to one build of a program or library. */
#pragma once

#include "core/base/util.h"

/* Each gives it in hexadecimal, for the caller to free; or NULL. `alignment` is the note segment's. */
char *build_id_in_notes(const void *notes, size_t size, size_t alignment);
char *build_id_of_file(const char *path);
