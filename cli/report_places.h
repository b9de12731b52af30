/* Finds, where a log is read, the sources and symbols that its process had elsewhere or lacked. */
#pragma once

#include "core/session/finding.h"

struct places {
    char *root; /* absolute: the one that was given, else the current folder; may be NULL */
    bool finds_sources;
    struct symbol_file *files;
    struct answer *answers;
};

/* `source_root` and `symbols`, a file or a folder, may be NULL. Complains before it returns false. */
bool places_prepare(struct places *places, const char *source_root, const char *symbols);
void places_release(struct places *places);
/* As a report's `improve`, with the places as its context. */
void places_improve(void *context, struct finding *finding);
