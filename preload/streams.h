/* The program's streams, for a driver before 12.5, which cannot be asked whether a whole context is idle. */
#pragma once

#include "preload/driver.h"

/* As cuStreamQuery, for all the streams of the current context. None may be capturing. */
CUresult streams_query_all(CUcontext context);
/* The driver has destroyed the context. */
void streams_forget(CUcontext context);
