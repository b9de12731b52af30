/* The type of what an access moves, from the instructions that make and use the value. */
#pragma once

#include "core/instrument/pass.h"

/* Needs pass->uses. */
struct element_evidence element_flow_judge(const struct pass *pass, const struct ptx_stmt *access);
