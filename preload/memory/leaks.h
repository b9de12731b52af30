#pragma once

#include "preload/driver.h"

/* Of a context that has ended, or with NULL of the process. Needs the state lock. */
void leaks_report(CUcontext context);
