"""The tensors of one call, built on a PyTorch device and copied back afterwards."""

from __future__ import annotations

import functools
import mmap
from collections.abc import Callable, Sequence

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
DLPACK_DEVICES = ("cpu", "cuda", "xpu")

Convert = Callable[[torch.Tensor, torch_call.Conversion, wire.Placed], torch.Tensor]


class CannotTry(Exception):
    """The case cannot be tried on this device, through no fault of its operator."""

    @classmethod
    def because(cls, what: str, error: Exception) -> CannotTry:
        return cls(f"the device cannot {what}: {str(error) or repr(error)}")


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
        self.inputs = [self.tensor(x) if isinstance(x, wire.Placed) else x for x in call.inputs]
        self.out = [self.tensor(x) for x in call.out]
        self.grad_outputs = [
            self.tensor(x) if isinstance(x, wire.Placed) else None for x in call.grad_outputs
        ]

    def storage(self, placed: wire.Placed) -> torch.Tensor:
        """The whole buffer on the device. An upload loses strides, so views are made after it."""
        if placed.buffer in self.storages:
            return self.storages[placed.buffer]
        start, size = self.call.buffers[placed.buffer]
        name, width = wire.DTYPES[placed.dtype]
        if (dtype := DTYPES.get(placed.dtype)) is None:
            raise NotImplementedError(f"this PyTorch has no {name}")
        # Bools travel as bytes, since copying them as bools would turn poison bytes into ones. So
        # do 8-bit floats, which DLPack has not always had.
        transfer_dtype = torch.uint8 if dtype == torch.bool or name.startswith("float8") else dtype
        on_host = placed.host or self.on_cpu
        is_out = bool(self.call.out) and any(x.buffer == placed.buffer for x in self.call.out)
        # A tensor on the host uses the request's memory, where a guard lies in front of it. A copy
        # takes that guard along, unless it is an `out` that may grow: that must own its memory.
        front = 0 if (self.call.resizes if is_out else on_host) else wire.GUARD_BYTES
        count = (front + size + wire.GUARD_BYTES) // width
        host = torch.frombuffer(
            self.request, dtype=transfer_dtype, count=count, offset=start - front
        )
        storage = copy = host
        if not on_host:
            storage = copy = host.to(self.device, copy=True)
            if copy.dtype != transfer_dtype:
                raise NotImplementedError(f"the device turns {transfer_dtype} into {copy.dtype}")
        elif is_out:
            # What a kernel writes past the guard then lands in slack, and not in the heap, where it
            # would kill some later call.
            storage = torch.empty(
                count + min(16 * size, MAX_SLACK_BYTES) // width, dtype=transfer_dtype
            )
            copy = storage[:count].copy_(host)
        if copy is not host:
            self.copies_back.append(lambda: host.copy_(copy))
        if front:
            storage = storage[front // width :]
            # This hides the guard from storage_offset().
            if on_host or self.device.type in DLPACK_DEVICES:
                storage = dlpack.from_dlpack(dlpack.to_dlpack(storage))  # type: ignore[attr-defined]
        self.storages[placed.buffer] = storage if transfer_dtype == dtype else storage.view(dtype)
        return self.storages[placed.buffer]

    def tensor(self, placed: wire.Placed) -> torch.Tensor:
        if (built := self.tensors.get(placed)) is not None:
            return built
        storage = self.storage(placed)
        offset = storage.storage_offset() + placed.offset
        tensor = view = storage.as_strided(placed.shape, placed.strides, offset)
        for step in torch_call.conversions(placed):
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
