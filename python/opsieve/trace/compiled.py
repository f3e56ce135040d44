"""Tells `audit` when a region of torch.compile runs. Its fused kernels pass the dispatcher by."""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

DYNAMO = "torch._dynamo.output_graph"


class Region(NamedTuple):
    graph: Callable[..., Any]  # as Dynamo traced it
    compiled: Callable[..., Any]
    backend: str


class Regions(threading.local):
    depth = 0

    def is_inside(self) -> bool:
        """Or CUDA is recording a graph, when nothing runs, and nothing may be read."""
        is_recording = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        return self.depth > 0 or is_recording

    @contextlib.contextmanager
    def watching(self, run: Callable[[Region, tuple[Any, ...]], Any]) -> Iterator[None]:
        """`run` runs each region that is compiled meanwhile. DYNAMO must have been imported."""
        graph = sys.modules[DYNAMO].OutputGraph
        compile_graph = graph.call_user_compiler

        def run_compiled(compiled: Callable[..., Any], *inputs: Any) -> Any:
            self.depth += 1
            try:
                return compiled(*inputs)
            finally:
                self.depth -= 1

        def compile_and_watch(owner: Any, module: Any, *rest: Any) -> Callable[..., Any]:
            # A back end may change the graph.
            traced = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
            compiled = functools.partial(run_compiled, compile_graph(owner, module, *rest))
            region = Region(traced, compiled, getattr(owner.compiler_fn, "_compiler_name", ""))
            return lambda *inputs: run(region, inputs)

        graph.call_user_compiler = compile_and_watch
        try:
            yield
        finally:
            graph.call_user_compiler = compile_graph
