/* A graph as a Graphviz file. */
#include "sim/driver/graph.h"
#include "sim/driver/module.h"

#include <inttypes.h>
#include <stdio.h>

static const char *label_of(const struct work *work)
{
#define LABEL(type) [CU_GRAPH_NODE_TYPE_##type] = #type
    static const char *const labels[] = {LABEL(MEMCPY),       LABEL(MEMSET),     LABEL(HOST),
                                         LABEL(GRAPH),        LABEL(EMPTY),      LABEL(WAIT_EVENT),
                                         LABEL(EVENT_RECORD), LABEL(MEM_ALLOC),  LABEL(MEM_FREE),
                                         LABEL(BATCH_MEM_OP), LABEL(CONDITIONAL)};
#undef LABEL
    return work->type == CU_GRAPH_NODE_TYPE_KERNEL ? exec_kernel_info(work->kernel.function->code)->name
                                                   : labels[work->type];
}

static void draw(FILE *file, CUgraph graph)
{
    fprintf(file, "subgraph cluster_%" PRIu64 " {\n", graph->handle.id);
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes) {
        fprintf(file, "node_%" PRIu64 " [label=\"%s\"];\n", node->handle.id, label_of(node->work));
        LIST_EACH (struct CUgraphNode_st, earlier, node->before)
            fprintf(file, "node_%" PRIu64 " -> node_%" PRIu64 ";\n", earlier->handle.id, node->handle.id);
        LIST_EACH (struct CUgraph_st, inner, work_graphs(node->work))
            draw(file, inner);
    }
    fputs("}\n", file);
}

CUresult graph_draw(CUgraph graph, const char *path, unsigned flags)
{
    (void)flags;
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && path, INVALID_VALUE);
    FILE *file = fopen(path, "we");
    REQUIRE(file, OPERATING_SYSTEM);
    fputs("digraph dot {\n", file);
    draw(file, graph);
    fputs("}\n", file);
    return fclose(file) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}
