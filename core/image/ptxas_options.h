/* The ptxas arguments that fatbins and cubins record. */
#pragma once

#include "core/image/image.h"

/* Needs a running arena. */
struct image_options ptxas_options_parse(struct arena *arena, const char *arguments);
