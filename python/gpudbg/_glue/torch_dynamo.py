"""Keeps torch.compile from tracing the glue, which runs inside the functions that it compiles."""

from typing import Any


def attach(trace_rules: Any) -> None:
    trace_rules.add("gpudbg")
