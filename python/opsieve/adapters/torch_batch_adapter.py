"""Many calls on an accelerator with one upload, one wait and one download.

Their answers are held until all have run. If one ends the worker, the program runs them again one
by one, to tell which.
"""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from opsieve.adapters.torch_adapter import Step, TorchAdapter
from opsieve.adapters.torch_operands import DTYPES, Convert, Operands, without_front
from opsieve.adapters.torch_results import as_sequence, is_raw_copyable, write_results
from opsieve.worker import wire
from opsieve.worker.wire import Status

OPTION = "upload_together"


class Held(NamedTuple):
    """What became of a call: an error, or its results and the operands that it was given."""

    status: Status
    message: str = ""
    results: Sequence[Any] = ()
    operands: Operands | None = None


class Upload:
    """The memory of the calls, with their guards, in one tensor of bytes on the device."""

    def __init__(
        self, calls: Sequence[wire.Call], request: mmap.mmap, device: torch.device
    ) -> None:
        self.start = calls[0].buffers[0][0] - wire.GUARD_BYTES
        size = sum(calls[-1].buffers[-1]) + wire.GUARD_BYTES - self.start
        self.host = torch.frombuffer(request, dtype=torch.uint8, count=size, offset=self.start)
        self.bytes = self.host.to(device, copy=True)

    def download(self) -> None:
        self.host.copy_(self.bytes)


class UploadedOperands(Operands):
    def __init__(
        self,
        call: wire.Call,
        request: mmap.mmap,
        upload: Upload,
        device: torch.device,
        convert: Convert,
    ) -> None:
        self.whole = upload
        super().__init__(call, request, device, convert)

    def upload(self, start: int, size: int, front: int, placed: wire.Placed) -> torch.Tensor:
        start -= self.whole.start
        return without_front(self.whole.bytes[start : start + size], front).view(
            DTYPES[placed.dtype]
        )


def download_together(results: Sequence[Any], device: torch.device) -> dict[int, torch.Tensor]:
    """Host copies of the plain ones, by their ids. It asks the device for nothing but copies."""
    plain = [x for x in results if is_raw_copyable(x) and x.numel() > 0]
    sizes = [x.numel() * x.element_size() for x in plain]
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % wire.ALIGNMENT)
    packed = torch.empty(starts[-1], dtype=torch.uint8, device=device)
    for x, start, size in zip(plain, starts, sizes):
        packed[start : start + size].copy_(
            x.detach().as_strided((x.numel(),), (1,)).view(torch.uint8)
        )
    host = packed.cpu()
    return {id(x): host[start : start + size] for x, start, size in zip(plain, starts, sizes)}


class Adapter(TorchAdapter):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.to_upload: list[wire.Call] = []
        self.held: dict[int, Held] = {}  # by the id of the call
        self.downloaded: dict[int, torch.Tensor] = {}

    def look_ahead(self, calls: Sequence[wire.Call]) -> None:
        super().look_ahead(calls)
        self.to_upload = [call for call in calls if OPTION in call.options]
        self.downloaded = {}

    def run_uploaded(self, call: wire.Call, request: mmap.mmap, upload: Upload) -> Held:
        self.op, self.step = call.op, Step.CHOOSING
        try:
            self.prepare(call, request)
            function = self.callable(call)
            self.step = Step.UPLOADING
            operands = UploadedOperands(call, request, upload, self.device, self.convert)
            self.step = Step.CALLING
            results = as_sequence(self.invoke(function, call, operands))
        except Exception as error:
            status, message = self.explain(error)
            if status in wire.ENDS_WORKER:
                raise
            return Held(status, message)
        return Held(Status.RETURNED, results=results, operands=operands)

    def run_together(self, request: mmap.mmap) -> None:
        calls, self.to_upload = self.to_upload, []
        upload = Upload(calls, request, self.device)
        wait, self.synchronize = self.synchronize, ""
        self.held = {id(call): self.run_uploaded(call, request, upload) for call in calls}
        self.synchronize = wait
        if self.synchronize:
            self.evaluate(self.synchronize)
        upload.download()
        results = [x for held in self.held.values() for x in held.results]
        self.downloaded = download_together(results, self.device)

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> Status:
        if OPTION not in call.options:
            return super().answer(call, request, reply)
        try:
            if self.to_upload:
                self.run_together(request)
        except Exception as error:
            reply.begin(Status.FAILED, False, 0, self.message_of(error))
            return Status.FAILED
        self.op, self.step = call.op, Step.DOWNLOADING
        status, message, results, operands = self.held.pop(id(call))
        try:
            reply.begin(status, self.fell_back(), len(results), message)
            if operands is not None:
                write_results(
                    results, operands.destinations(), operands.aliases_input, reply, self.downloaded
                )
        except Exception as error:
            status, message = self.explain(error)
            reply.begin(status, self.fell_back(), 0, message)
        return status
