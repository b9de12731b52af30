/* User objects: resources of the program's that graphs keep alive. */
#pragma once

#include "sim/driver/graph.h"

/* Gives `copy` the references that `graph` has. */
CUresult user_objects_copy(CUgraph copy, CUgraph graph);
void user_objects_drop(CUgraph graph);
/* Keeps the graph's objects until the stream has done its work so far. */
CUresult user_objects_keep(CUgraph graph, CUstream stream);
