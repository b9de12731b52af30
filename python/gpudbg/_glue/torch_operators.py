"""On the simulator, runs PyTorch's own CUDA operators on the CPU, since their kernels have no PTX.

Each takes the place of its CUDA kernel in the dispatcher, so it serves every thread, compiled graphs and C++
extensions alike. The tensors stay in device memory, where the program's own kernels are checked against them.
"""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from gpudbg import _native
from gpudbg._glue import torch_floats
from gpudbg._glue.torch_copies import Copies
from gpudbg._glue.torch_floats import leaves

Operator = Any

# These have CUDA kernels in the dispatcher that launch nothing. So do views.
LAUNCH_NOTHING = {
    "_efficientzerotensor", "_local_scalar_dense", "_resize_output_", "_use_cudnn_ctc_loss",
    "_use_miopen_ctc_loss", "empty", "empty_strided", "is_set_to", "record_stream", "resize_", "set_",
    "zero_",
}  # fmt: skip
# These have none, and would go on to cuDNN, straight to a launch, or through a NaN that they then mask.
RUN_WHOLE = ("_safe_softmax", "convolution", "convolution_backward", "copy_")
# On CUDA these are made of fused operators that the CPU lacks, so autograd must see their CPU forms.
DIFFERENTIATED_ON_CPU = ("gru.data", "gru.input", "gru_cell", "lstm.data", "lstm.input", "lstm_cell")
# These do not read the tensor that they change.
OVERWRITE = {"bernoulli_", "copy_", "exponential_", "fill_", "normal_", "random_", "uniform_"}
# Like the pointwise ones, these refuse a tensor that was left on the CPU.
ONE_DEVICE = {"addmm", "bmm", "cat", "convolution", "index_select", "mm", "native_layer_norm"}

FAMILY = b"PyTorch's own operators"
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_random_lock = threading.Lock()


def operator_named(name: str) -> Operator:
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


@contextlib.contextmanager
def drawing_from(generator: torch.Generator) -> Iterator[None]:
    """The CPU's numbers follow a CUDA generator's state and move it on, so seeds and checkpoints work."""
    with _random_lock:
        state, offset = torch.default_generator.get_state(), generator.get_offset()
        generator.set_offset(offset + 4)
        torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
        try:
            yield
        finally:
            torch.default_generator.set_state(state)


def cpu_form(operator: Operator) -> Operator:
    if operator.name() in ("aten::_softmax", "aten::_log_softmax"):
        return lambda x, axis, widens: operator(x.float() if widens else x, axis, False)
    if operator.name() in ("aten::_softmax_backward_data", "aten::_log_softmax_backward_data"):
        return lambda gradient, y, axis, dtype: operator(gradient, y, axis, y.dtype).to(dtype)
    if operator.name() in ("aten::mm.dtype", "aten::bmm.dtype"):
        return lambda a, b, dtype: (a.float() @ b.float()).to(dtype)
    if torch._C._dispatch_has_computed_kernel_for_dispatch_key(operator.name(), "CPU"):
        return operator
    from torch._decomp import decomposition_table

    if operator not in decomposition_table:
        raise NotImplementedError(f"gpudbg's simulator cannot run {operator}: it has no PTX, and no CPU form")
    return decomposition_table[operator]


class OnCpu:
    """Stands in for one operator's CUDA kernel."""

    def __init__(self, name: str) -> None:
        self.operator = operator = operator_named(name)
        self.base = name.partition(".")[0]
        self.name = f"aten::{self.base}"
        self.function = cpu_form(operator)
        arguments, effects = operator._schema.arguments, torch._C._SchemaInfo(operator._schema)
        self.names = [each.name for each in arguments]
        self.tensors = {each.name for each in arguments if isinstance(each.type, torch.TensorType)}
        self.written = {each for each in self.names if effects.is_mutable(each)}
        self.unread = {
            each.name for each in arguments if each.is_out or (each.name == "self" and self.base in OVERWRITE)
        }
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self.needs_one_device = torch.Tag.pointwise in operator.tags or self.base in ONE_DEVICE

    def device_of(self, values: list[Any]) -> torch.device:
        tensors = [each for each in leaves(values) if isinstance(each, torch.Tensor)]
        devices = list(dict.fromkeys(each.device for each in tensors if each.is_cuda or each.dim()))
        if len(devices) > 1 and self.needs_one_device:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{devices[0]} and {devices[1]}!"
            )
        named = [each for each in values if isinstance(each, torch.device) and each.index is not None]
        on_cuda = (each for each in [*devices, *named] if each.type == "cuda")
        return next(on_cuda, torch.device("cuda", torch.cuda.current_device()))

    def __call__(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        given = dict(zip(self.names, positional)) | keywords
        device = self.device_of(list(given.values()))
        with torch.cuda.device(device):
            if torch.cuda.is_current_stream_capturing():
                raise NotImplementedError(
                    f"gpudbg's simulator runs {self.name} on the CPU, which a CUDA graph cannot capture"
                )
            # It also makes the device's context current, which a new thread's is not.
            torch.cuda.current_stream().synchronize()
            return self.run(given, len(positional), device)

    def run(self, given: dict[str, Any], positional: int, device: torch.device) -> Any:
        copies = Copies(device)
        hosts = {name: copies.to_host(value, name not in self.unread) for name, value in given.items()}
        before = torch_floats.worst_state(value for name, value in hosts.items() if name not in self.unread)
        generator = hosts.get("generator") or torch.cuda.default_generators[device.index]
        values = [None if name == "generator" else value for name, value in hosts.items()]
        # The dispatcher hands over a scalar operand as a number, which only another overload takes back.
        has_number = any(isinstance(hosts.get(name), (int, float, complex)) for name in self.tensors)
        function = self.operator.overloadpacket if has_number else self.function
        with drawing_from(generator) if self.is_random else contextlib.nullcontext():
            result = function(*values[:positional], **dict(list(zip(hosts, values))[positional:]))
        written = [each for each in leaves(hosts.get(name) for name in self.written) if each is not None]
        for host in written:
            copies.write_back(host)
        _native.function("glue_count_routine")(FAMILY)
        torch_floats.judge(self.name, before, result, written)
        return given["self"] if self.base == "copy_" else copies.to_device(result)


stand_in_for = functools.cache(OnCpu)


def is_plain_copy(target: torch.Tensor, source: Any) -> bool:
    """Whether PyTorch makes it with one call of cudaMemcpy."""

    def form(tensor: torch.Tensor) -> tuple[Any, ...]:
        axes = [axis for axis in zip(tensor.stride(), tensor.shape) if axis[1] != 1]
        return tensor.dtype, tensor.shape, axes, tensor.is_conj(), tensor.is_neg()

    if not isinstance(source, torch.Tensor) or form(target) != form(source):
        return False
    dense = 1
    for stride, length in sorted(form(target)[2]):
        dense = dense * length if stride == dense else -1
    return dense >= 0


def run(name: str, /, *positional: Any, **keywords: Any) -> Any:
    with torch._C.DisableTorchFunction(), torch._C._DisableAutocast():
        if name == "copy_" and is_plain_copy(*positional[:2]):
            # The operator's kernel is the same for every back end but ours.
            return torch.ops.aten.copy_.default.redispatch(CPU_KEYS, *positional, **keywords)
        return stand_in_for(name)(positional, keywords)


def differentiate_on_cpu(name: str, /, *positional: Any) -> Any:
    dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else None

    def move(value: Any, device: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return tuple(move(each, device) for each in value)
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(device, dtype if value.is_floating_point() else None)

    _native.function("glue_count_routine")(FAMILY)
    return move(operator_named(name)(*move(positional, "cpu")), positional[0].device)


def launches(name: str) -> bool:
    base, _, overload = name.partition(".")
    results = torch._C._get_schema(f"aten::{base}", overload).returns
    is_view = any(each.alias_info and not each.alias_info.is_write for each in results)
    return not is_view and base not in LAUNCH_NOTHING


# The kernels last as long as this does.
library = torch.library.Library("aten", "IMPL")


def attach(_: Any) -> None:
    registered = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    names = [name.removeprefix("aten::") for name in registered if name.startswith("aten::")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that a kernel is replaced.
        for name in {*filter(launches, names), *RUN_WHOLE}:
            library.m.impl(name, "CUDA", functools.partial(run, name), False)
        for name in DIFFERENTIATED_ON_CPU:
            for key in ("AutogradCUDA", "CUDA"):
                library.m.impl(name, key, functools.partial(differentiate_on_cpu, name), False)
    # So that PyTorch chooses the forms that are made of plain operators.
    torch._C._set_cudnn_enabled(False)
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
