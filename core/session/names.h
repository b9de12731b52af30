/* C++ function names. */
#pragma once

#include "core/session/word_list.h"

/* "scale(float*, int)" for "_Z5scalePfi", and a copy of any name that is not mangled. The caller frees it.
 * NULL when memory runs out. */
char *demangle(const char *symbol);

/* Of "void ns::scale<float>(float*, int)": */
struct name_parts {
    struct word instance;  /* ns::scale<float> */
    struct word qualified; /* ns::scale */
    struct word bare;      /* scale */
};

struct name_parts name_parts(const char *demangled);

/* `string` may be NULL, and `globs` ends in NULL. */
bool matches_any(const char *string, const char *const *globs);
/* Whether it is a header of the toolkit's or the system's. `path` may be NULL. */
bool is_toolkit_file(const char *path);
