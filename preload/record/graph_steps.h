/* Records kernel nodes, by running their graph in steps: each launch of it has only some nodes enabled. */
#pragma once

#include "preload/graph.h"

/* Launches the graph, in one step unless a node is to be recorded. `records` has one for each that launches.
 */
CUresult graph_steps_launch(const struct call *call, const struct graph *graph, CUstream stream,
                            const struct launch_record *records);
