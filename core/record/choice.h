/* The value of GPUDBG_RECORD: a list of `error`, launch numbers and ranges. */
#pragma once

#include "core/base/util.h"

bool record_list_valid(const char *list);
bool record_list_has_error(const char *list);
bool record_list_selects(const char *list, uint64_t launch);
