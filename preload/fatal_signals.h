/* Rescues the findings before a signal ends the process. */
#pragma once

/* From now on. Until then, every call goes straight to the C library. */
void fatal_signals_catch(void);
