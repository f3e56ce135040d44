"""The tensors of one call, built on a PyTorch device and copied back afterwards."""

from __future__ import annotations

import ctypes
import functools
import mmap
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import dlpack

from opsieve.adapters import torch_call
from opsieve.worker import wire

# By their numbers on the wire, without those that this version of PyTorch lacks.
DTYPES: dict[int, torch.dtype] = {
    number: getattr(torch, dtype.name)
    for number, dtype in enumerate(wire.DTYPES)
    if hasattr(torch, dtype.name)
}
CPU = torch.device("cpu")
MAX_SLACK_BYTES = 1 << 20
DLPACK_DEVICES = ("cuda", "xpu")

Convert = Callable[[torch.Tensor, torch_call.Conversion, wire.Placed], torch.Tensor]


class CannotTry(Exception):
    """The case cannot be tried on this device, through no fault of its operator."""

    @classmethod
    def because(cls, what: str, error: Exception) -> CannotTry:
        return cls(f"the device cannot {what}: {str(error) or repr(error)}")


@functools.cache
def needs_bytes(dtype: torch.dtype) -> bool:
    """DLPack has not always had these."""
    return dtype == torch.bool or "float8" in str(dtype)


def without_front(storage: torch.Tensor, guard_bytes: int) -> torch.Tensor:
    """The rest of it. Where the device has DLPack, storage_offset() does not show the guard."""
    rest = storage[guard_bytes // storage.element_size() :]
    if not rest.is_cpu and rest.device.type not in DLPACK_DEVICES:
        return rest
    dtype = rest.dtype
    capsule = dlpack.to_dlpack(rest.view(torch.uint8) if needs_bytes(dtype) else rest)  # type: ignore[attr-defined]
    hidden: torch.Tensor = torch._C._from_dlpack(capsule)
    return hidden.view(dtype) if needs_bytes(dtype) else hidden


class Operands:
    def __init__(
        self,
        call: wire.Call,
        request: mmap.mmap | bytearray,
        device: torch.device,
        convert: Convert = lambda tensor, *_: tensor,
    ) -> None:
        self.call = call
        self.request = request
        self.device = device
        self.on_cpu = device == CPU
        self.convert = convert
        self.storages: dict[int, torch.Tensor] = {}
        self.tensors: dict[wire.Placed, torch.Tensor] = {}  # one view is one Python object
        self.copies_back: list[Callable[[], object]] = []
        tensor, placed = self.tensor, wire.Placed
        self.inputs: list[Any] = [tensor(x) if isinstance(x, placed) else x for x in call.inputs]
        self.out = [tensor(x) for x in call.out]
        self.grad_outputs = [
            tensor(x) if isinstance(x, placed) else None for x in call.grad_outputs
        ]

    def storage(self, placed: wire.Placed) -> torch.Tensor:
        """The whole buffer on the device. An upload loses strides, so views are made after it."""
        name, width = wire.DTYPES[placed.dtype]
        if (dtype := DTYPES.get(placed.dtype)) is None:
            raise NotImplementedError(f"this PyTorch has no {name}")
        start, size = self.call.buffers[placed.buffer]
        on_host = self.on_cpu or placed.host
        is_out = self.call.out and placed.buffer in [x.buffer for x in self.call.out]
        if on_host and not is_out:  # it uses the request's memory, with the guards around it
            count = (size + wire.GUARD_BYTES) // width
            return torch.frombuffer(self.request, dtype=dtype, count=count, offset=start)
        # A copy takes the front guard along, unless it is an `out` that may grow: that must own its
        # memory.
        front = 0 if is_out and self.call.resizes else wire.GUARD_BYTES
        copy = self.copy_on_host if on_host else self.upload
        return copy(start - front, front + size + wire.GUARD_BYTES, front, placed)

    def copy_on_host(self, start: int, size: int, front: int, placed: wire.Placed) -> torch.Tensor:
        """What a kernel writes past the guard lands in slack, and not in the heap, where it would
        kill some later call."""
        slack = min(16 * size, MAX_SLACK_BYTES)
        storage = torch.empty(
            (size + slack) // wire.DTYPES[placed.dtype].size, dtype=DTYPES[placed.dtype]
        )
        given = ctypes.addressof(ctypes.c_char.from_buffer(self.request, start))
        ctypes.memmove(storage.data_ptr(), given, size)
        # A call may have resized the storage, which moves it.
        self.copies_back.append(lambda: ctypes.memmove(given, storage.data_ptr(), size))
        return without_front(storage, front) if front else storage

    def upload(self, start: int, size: int, front: int, placed: wire.Placed) -> torch.Tensor:
        dtype = DTYPES[placed.dtype]
        # Bools travel as bytes, since copying them as bools would turn poison bytes into ones.
        moved = torch.uint8 if needs_bytes(dtype) else dtype
        count = size // wire.DTYPES[placed.dtype].size
        host = torch.frombuffer(self.request, dtype=moved, count=count, offset=start)
        copy = storage = host.to(self.device, copy=True)
        if copy.dtype != moved:
            raise NotImplementedError(f"the device turns {moved} into {copy.dtype}")
        self.copies_back.append(lambda: host.copy_(copy))
        if front:
            storage = without_front(copy, front)
        return storage if moved == dtype else storage.view(dtype)

    def tensor(self, placed: wire.Placed) -> torch.Tensor:
        if (built := self.tensors.get(placed)) is not None:
            return built
        buffer, _, offset, format, _, sparse, shape, strides, names = placed
        if (storage := self.storages.get(buffer)) is None:
            storage = self.storages[buffer] = self.storage(placed)
        if not self.on_cpu:
            offset += int(storage.storage_offset())
        tensor = view = storage.as_strided(shape, strides, offset)
        for step in torch_call.conversions(placed) if sparse or format >= 3 or names else ():
            tensor = self.convert(tensor, step, placed)
            if step.copies and tensor is not view:
                self.copies_back.append(functools.partial(self.restore, view, tensor, placed))
        self.tensors[placed] = tensor
        return tensor

    def restore(self, view: torch.Tensor, converted: torch.Tensor, placed: wire.Placed) -> None:
        """Copies a converted tensor back to the view that it was made from."""
        if not placed.sparse:
            if converted.shape == view.shape:
                view.copy_(converted)
            return
        is_written = placed in self.call.out or (
            self.call.form == "inplace" and placed == self.call.inputs[0]
        )
        if not is_written and view.dim() > 0:
            try:
                view.index_put_(tuple(converted._indices()), converted._values())
            except Exception as error:
                raise CannotTry.because("make a sparse input dense again", error) from error

    def result_device(self) -> torch.device:
        """Where a new result belongs: with the tensors that are not on the host."""
        for placed, tensor in self.tensors.items():
            if not placed.host:
                return tensor.device
        return CPU

    def destinations(self) -> Sequence[object]:
        return self.out or self.inputs[: self.call.written_in_place]

    def copy_back(self) -> None:
        """Puts what the call did to its tensors into the request, where the program checks it."""
        for copy in reversed(self.copies_back):
            copy()

    def aliases_input(self, result: torch.Tensor) -> bool:
        if result.is_sparse or result.numel() == 0:
            return any(result is tensor for tensor in self.tensors.values())
        start = storage_start(result)
        return start in [storage_start(t) for t in self.tensors.values() if not t.is_sparse]


class CopiedOperands(Operands):
    """In memory of their own, so that the program does not see what becomes of them."""

    def __init__(self, call: wire.Call, request: mmap.mmap, device: torch.device) -> None:
        start = call.buffers[0][0] - wire.GUARD_BYTES
        buffers = [(at - start, size) for at, size in call.buffers]
        self.original = request[start : sum(call.buffers[-1]) + wire.GUARD_BYTES]
        super().__init__(call._replace(buffers=buffers), bytearray(self.original), device)

    def reset(self) -> None:
        """On the CPU, gives them their first values again."""
        memoryview(self.request)[:] = self.original


def storage_start(tensor: torch.Tensor) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())
