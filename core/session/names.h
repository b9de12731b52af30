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
