"""Finds the operator on the CPU at which a NaN or an Inf is born."""

from __future__ import annotations

import cmath
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from gpudbg import _native
from gpudbg._glue.torch_autograd import Place, caller_at, users_place
from gpudbg._glue.torch_copies import Copies

FINITE, INF, NAN = range(3)
REMEMBERED_NODES = 1 << 16

# Where the forward pass made each node of autograd's graph, by its sequence number.
_forward_places: dict[int, Place | None] = {}


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from leaves(value) if isinstance(value, (list, tuple)) else [value]


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """The CPU has few operators for the narrowest types."""
    if tensor.dtype == torch.complex32:
        return tensor.to(torch.complex64)
    return tensor if tensor.element_size() > 1 else tensor.float()


def state_of(value: Any) -> int:
    if isinstance(value, (float, complex)):
        return NAN if cmath.isnan(value) else INF if cmath.isinf(value) else FINITE
    if not isinstance(value, torch.Tensor) or not (value.is_floating_point() or value.is_complex()):
        return FINITE
    if "_x2" in str(value.dtype):  # Packed four-bit floats have neither.
        return FINITE
    value = widened(value)
    return (
        FINITE
        if value.sum().isfinite()
        else NAN
        if value.isnan().any()
        else INF
        if value.isinf().any()
        else FINITE
    )


def worst_state(values: Iterable[Any]) -> int:
    return max(map(state_of, leaves(values)), default=FINITE)


def note_forward_place() -> None:
    _forward_places.setdefault(torch.autograd._get_sequence_nr() - 1, users_place())
    if len(_forward_places) > REMEMBERED_NODES:
        for number in list(_forward_places)[: REMEMBERED_NODES // 2]:
            _forward_places.pop(number, None)


def describe(result: torch.Tensor, state: int) -> str:
    result = widened(result)
    where = (result.isnan() if state == NAN else result.isinf()).nonzero()
    return f"in {len(where)} of the result's {result.numel()} elements, first at {where[0].tolist()}"


def judge(name: str, before: int, result: Any, written: list[torch.Tensor]) -> None:
    """`before` is the worst state of what the operator read."""
    node = torch._C._current_autograd_node()
    if node is None:
        note_forward_place()
        # Further results are kept for the backward pass, and may hold anything.
        result = result[:1] if isinstance(result, tuple) else result
    results = [result, written]
    state = worst_state(results)
    if state <= before:
        return
    detail = describe(next(each for each in leaves(results) if state_of(each) == state), state)

    def report() -> None:
        _native.function("glue_report_birth")(name.encode(), state == NAN, detail.encode())

    def report_if_passed_on(gradients: tuple[torch.Tensor | None, ...], _: Any) -> None:
        hook.remove()
        with torch.no_grad():
            hosts = [Copies(each.device).to_host(each) for each in gradients if each is not None]
        if worst_state(hosts) >= state:
            caller_at(_forward_places.get(node._sequence_nr()))(report)

    if node is None or isinstance(node, torch.autograd.function.BackwardCFunction):
        report()
    else:
        # PyTorch's own derivatives may make a NaN and then mask it, as that of a norm does at 0.
        hook = node.register_hook(report_if_passed_on)
