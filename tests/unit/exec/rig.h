/* A small device for the executor's tests, with one buffer for input and one for output. */
#pragma once

#include "core/base/text.h"
#include "sim/exec/exec.h"
#include "tests/unit/suite.h"

enum { RIG_WORDS = 1 << 16, RIG_RANGES = 64 };

#define PTX_HEADER ".version 8.7\n.target sm_90\n.address_size 64\n"

/* A kernel `k` around `body`, which finds the buffers' addresses in %in and %out, its number in the grid in
 * %id and its lane in %lane. What it leaves in %result goes to out[%id]. */
#define KERNEL(body)                                                             \
    ".entry k(.param .u64 in, .param .u64 out) {\n"                              \
    ".reg .b64 %in, %out, %place, %d<8>; .reg .b32 %id, %lane, %result, %r<32>;" \
    ".reg .b16 %h<4>; .reg .pred %p<4>;\n"                                       \
    "ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %lane, %laneid;"  \
    "mov.u32 %id, %ctaid.x; mov.u32 %r0, %ntid.x; mov.u32 %r1, %tid.x;"          \
    "mad.lo.u32 %id, %id, %r0, %r1; mov.u32 %result, 0;\n" body                  \
    "\nmad.wide.u32 %place, %id, 4, %out; st.global.u32 [%place], %result; ret;\n}\n"

struct rig {
    struct exec_device device;
    struct exec_launch launch; /* one block of 32 threads, until a test says otherwise */
    struct exec_result result;
    struct ptx_module *ptx;
    struct exec_module *module;
    uint32_t *in, *out; /* RIG_WORDS each, zeroed */
    uint64_t arguments[2];
    struct text printed, asserted;
    struct exec_range ranges[RIG_RANGES];
    _Atomic unsigned range_count, heap_blocks;
};

/* Loads the module and finds its kernel `k`. The rig is released when the test's process ends. */
struct rig *rig_load(const char *source);
/* The same for KERNEL(body), after the header and `preamble`. */
struct rig *rig_load_body(const char *preamble, const char *body);
enum exec_status rig_run(struct rig *rig);
/* Loads and runs a kernel that must succeed. */
struct rig *rig_run_ok(const char *source, uint32_t blocks, uint32_t threads);
void *rig_host(struct rig *rig, uint64_t address);
