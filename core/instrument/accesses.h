/* Sorts accesses into those to check, those that are provably right, and gaps in coverage. */
#pragma once

#include "core/instrument/access.h"
#include "core/instrument/roots.h"

typedef VEC(struct access) access_list;

/* Gives those to check, in the order of the text. */
access_list accesses_find(struct pass *pass, struct roots *roots);
/* Whether the `init` check has to see it. */
bool access_has_marks(const struct pass *pass, const struct access *access);
