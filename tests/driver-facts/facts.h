/* Prints how a CUDA driver behaves at its edges, one `name: value` line each. The simulator must print what a
 * GPU does. To ask a GPU, from this folder:
 *
 *     cc -D_GNU_SOURCE -I$CUDA_HOME/include *.c -L$CUDA_HOME/lib64/stubs -lcuda -lpthread -o facts
 *     ./facts --timed
 *     nvcc -arch=sm_90 runtime.cu -o runtime-facts && ./runtime-facts
 *
 * --timed adds the facts about which calls wait for a running kernel; a slow host can get those wrong. Each
 * topic runs in a process of its own, and no kernel runs for more than half a second. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

/* A step that the facts rest on. */
#define MUST(call) must(call, #call)
void must(CUresult result, const char *call);

void say(const char *name, CUresult result);
void say_number(const char *name, long long value);

/* Has the kernels store(p), trap_now(p), hold(p), bounded(p) and exact(p), and the variables `hidden` and
 * `shown`. */
extern const char module_text[];
/* Set by start(), which makes the primary context current. */
extern CUcontext context;
extern CUmodule module;

void start(void);
CUfunction find(const char *kernel);
CUresult launch(CUfunction function, CUstream stream, CUdeviceptr argument);
CUdeviceptr allocate(size_t size);
CUstream new_stream(unsigned flags);
CUevent new_event(unsigned flags);

void lookup_facts(void);
void context_facts(void);
void fault_facts(void);
void exit_facts(void);
void memory_facts(void);
void pool_facts(void);
void module_facts(void);
void library_facts(void);
void launch_facts(void);
void stream_facts(void);
void capture_facts(void);
void graph_facts(void);
void waiting_facts(void);
