/* What the tests of the simulated driver share. Its plain error codes are tested by tests/driver-facts. */
#pragma once

#include "tests/unit/suite.h"

#include <cuda.h>

#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)
#define FAILS(call, error) ck_assert_int_eq(call, CUDA_ERROR_##error)
#define PTX_HEADER ".version 7.8\n.target sm_75\n.address_size 64\n"
#define MIB ((size_t)1 << 20)

/* add(p, n) adds n to the word at p, and twice(p, n) doubles it. */
extern const char kernels[];
extern CUcontext context;
extern CUmodule module;

/* Makes device 0's primary context current, and loads `kernels`. */
void start(void);
CUmodule load(const char *ptx);
CUfunction find(CUmodule owner, const char *name);
CUresult launch(CUfunction function, CUstream stream, CUdeviceptr address, uint32_t number);
void add(CUstream stream, CUdeviceptr address, uint32_t number);
CUstream new_stream(unsigned flags);
CUdeviceptr new_word(uint32_t value);
uint32_t read_word(CUdeviceptr address);

/* A kernel that spins until the gate opens. A test that wrongly waits for it hangs, and so fails. */
struct gate {
    volatile uint32_t is_open, has_passed;
};

struct gate *block_stream(CUstream stream);
/* Opens it from another thread, late enough that a call which fails to wait is likely to be seen. */
void open_soon(struct gate *gate);

/* Sends stdout or stderr to a file, and gives what has been written so far. */
void divert(int descriptor);
const char *diverted(void);
