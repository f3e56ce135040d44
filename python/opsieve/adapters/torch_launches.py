"""What PyTorch says that it ran for a call. `fuzz` counts each new name as a new feature."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

import torch
from torch._C._autograd import _disable_profiler_legacy, _enable_profiler_legacy
from torch.autograd import profiler_legacy

from opsieve.worker import wire
from opsieve.worker.spool import Spool


class Launches:
    def __init__(self, device: torch.device) -> None:
        self.has_onednn = device.type == "cpu" and torch.backends.mkldnn.is_available()
        self.names: set[str] = set()
        # The newer profiler takes milliseconds to start.
        self.config = profiler_legacy.profile().config()
        self.log = Spool()
        self.standard_output = os.dup(1)
        self.flush = ctypes.CDLL(None).fflush

    @contextlib.contextmanager
    def watch(self, reply: wire.ReplyWriter) -> Iterator[None]:
        self.names.clear()
        with (
            self.watch_operators(),
            self.watch_onednn() if self.has_onednn else contextlib.nullcontext(),
        ):
            yield
        reply.kernels = [*self.names]

    @contextlib.contextmanager
    def watch_operators(self) -> Iterator[None]:
        """Those that it called in turn, such as aten::cudnn_convolution or aten::contiguous."""
        _enable_profiler_legacy(self.config)
        try:
            yield
        finally:
            threads = _disable_profiler_legacy()
            self.names.update(event.name() for events in threads for event in events)

    @contextlib.contextmanager
    def watch_onednn(self) -> Iterator[None]:
        """oneDNN prints each primitive with its implementation, as in convolution,jit:avx2."""
        os.dup2(self.log.fd, 1)
        try:
            with torch.backends.mkldnn.verbose(1):
                yield
        finally:
            self.flush(None)
            os.dup2(self.standard_output, 1)
            for line in self.log.take().decode(errors="replace").splitlines():
                if fields := line.partition(",exec,")[2].split(",")[1:3]:
                    self.names.add(",".join(fields))
