"""The least CUDA that a Python program can do, since a framework takes seconds to import."""

import ctypes

PTX = b"""
.version 8.0
.target sm_75
.address_size 64
.visible .entry divide(.param .u64 out, .param .f32 x) {
    .reg .b64 %at, %offset; .reg .b32 %t; .reg .f32 %x;
    ld.param.u64 %at, [out]; ld.param.f32 %x, [x];
    mov.u32 %t, %tid.x; mul.wide.u32 %offset, %t, 4; add.u64 %at, %at, %offset;
    div.rn.f32 %x, %x, %x;
    st.global.f32 [%at], %x;
    ret;
}
.visible .entry collide(.param .u64 out, .param .f32 x) {
    .reg .b64 %at; .reg .b32 %t;
    ld.param.u64 %at, [out]; mov.u32 %t, %tid.x;
    st.global.u32 [%at], %t;
    ret;
}
"""
DRIVER = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(DRIVER, name)(*arguments)
    assert status == 0, f"{name}: error {status}"


context, module = ctypes.c_void_p(), ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)


def prepare(floats, x=1.0, kernel=b"divide"):
    """cuLaunchKernel's arguments, for 32 threads that write x / x to a new buffer of that many floats."""
    function, buffer, value = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_float(x)
    call("cuModuleGetFunction", ctypes.byref(function), module, kernel)
    call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(4 * floats))
    arguments = (ctypes.c_void_p * 2)(*(ctypes.addressof(each) for each in (buffer, value)))
    arguments.values = buffer, value
    return function, 1, 1, 1, 32, 1, 1, 0, None, arguments, None


def launch(*arguments, **keywords):
    """It does not wait."""
    call("cuLaunchKernel", *prepare(*arguments, **keywords))
