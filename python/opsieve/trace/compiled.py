"""Tells `audit` when a region of torch.compile runs. Its fused kernels pass the dispatcher by."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

DYNAMO = "torch._dynamo.output_graph"


class Regions(threading.local):
    depth = 0

    def is_inside(self) -> bool:
        """Or CUDA is recording a graph, when nothing runs, and nothing may be read."""
        is_recording = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        return self.depth > 0 or is_recording

    @contextlib.contextmanager
    def watching(self, on_run: Callable[[], None]) -> Iterator[None]:
        """For the regions that are compiled meanwhile. DYNAMO must have been imported."""
        graph = sys.modules[DYNAMO].OutputGraph
        compile_graph = graph.call_user_compiler

        def compile_and_watch(*args: Any, **kwargs: Any) -> Callable[..., Any]:
            compiled = compile_graph(*args, **kwargs)

            def region(*inputs: Any, **keywords: Any) -> Any:
                on_run()
                self.depth += 1
                try:
                    return compiled(*inputs, **keywords)
                finally:
                    self.depth -= 1

            return region

        graph.call_user_compiler = compile_and_watch
        try:
            yield
        finally:
            graph.call_user_compiler = compile_graph
