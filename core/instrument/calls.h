/* Makes a clone's calls go to clones, which take the frame's address before their other arguments. */
#pragma once

#include "core/instrument/pass.h"

/* Adds the function's own parameter for it. */
void calls_add_frame_parameter(struct ptx_builder *builder, struct ptx_symbol **parameter);
/* Calls through pointers go to functions of our own, which are added to the variant's `dispatchers`. */
void calls_redirect(struct pass *pass);
