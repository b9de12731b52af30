/* The library that a run on the simulator preloads, from the simulator's folder. */
#pragma once

#define REDIRECT_FILE "libsimredirect.so"
