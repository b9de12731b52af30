/* Results that are kept on disk for later runs of the same build of gpudbg. Any number of processes may use
 * one folder at once. */
#pragma once

#include "core/base/diag.h"
#include "core/load/digest.h"
#include "core/session/options.h"

/* Adds the path that the options ask for. False if there is to be no cache. */
bool cache_folder(const struct options *options, struct text *folder);
/* False, leaving `content` empty, unless the entry is there, whole, and the user's own. */
bool cache_get(const struct options *options, struct digest key, struct text *content);
/* Makes room by removing the entries that were used longest ago. It is no failure if there is to be no
 * cache, or the content is too large for it. */
bool cache_put(const struct options *options, struct digest key, const struct text *content,
               struct diag *diag);
