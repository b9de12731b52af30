#include "sim/driver/device_runtime.h"

/* The handle is the address of the launch's workspace. Its second eight bytes count arrivals for good, so a
 * block waits until they reach the next multiple of the grid's size. */
static const char source[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {\n"
    "    .reg .b32 high, low; .reg .b64 workspace;\n"
    "    mov.b32 high, %envreg1; mov.b32 low, %envreg2; mov.b64 workspace, {low, high};\n"
    "    st.param.b64 [handle], workspace; ret;\n"
    "}\n"
    ".weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {\n"
    "    .reg .b32 x, y, z; .reg .b64 workspace, blocks, depth, seen, goal; .reg .pred p;\n"
    "    barrier.sync 0;\n"
    "    mov.b32 x, %tid.x; mov.b32 y, %tid.y; mov.b32 z, %tid.z; or.b32 x, x, y; or.b32 x, x, z;\n"
    "    setp.ne.b32 p, x, 0; @p bra done;\n"
    "    mov.b32 x, %nctaid.x; mov.b32 y, %nctaid.y; mov.b32 z, %nctaid.z;\n"
    "    mul.wide.u32 blocks, x, y; cvt.u64.u32 depth, z; mul.lo.u64 blocks, blocks, depth;\n"
    "    ld.param.b64 workspace, [handle]; atom.acq_rel.gpu.add.u64 seen, [workspace+8], 1;\n"
    "    div.u64 goal, seen, blocks; mad.lo.u64 goal, goal, blocks, blocks;\n"
    "again: ld.acquire.gpu.u64 seen, [workspace+8]; setp.lt.u64 p, seen, goal; @p bra again;\n"
    "done: barrier.sync 0; st.param.b32 [status], 0; ret;\n"
    "}\n";

bool device_runtime_is_needed(const struct image_part *part)
{
    static const char name[] = "cudaCGGetIntrinsicHandle";
    return memmem(part->ptx, part->length, name, strlen(name));
}

struct image_part device_runtime(void)
{
    return (struct image_part){.ptx = source, .length = strlen(source)};
}
