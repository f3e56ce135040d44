"""A short way through plain calls on PyTorch's CPU, where the general one costs more than the call.

Its tensors are those that Operands would build.
"""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opsieve.adapters import torch_batch_adapter, torch_call
from opsieve.adapters.torch_adapter import Step, TorchAdapter, dtype_named
from opsieve.adapters.torch_operands import CPU, DTYPES, MAX_SLACK_BYTES
from opsieve.adapters.torch_results import (
    DTYPE_NUMBERS,
    SMALL,
    as_sequence,
    check_device,
    is_raw_copyable,
    write_results,
)
from opsieve.worker import wire
from opsieve.worker.wire import GUARD_BYTES, Placed, Status

KINDS = {number: (dtype, wire.DTYPES[number].size) for number, dtype in DTYPES.items()}
# The last fields of a call that has no list, no gradient and no `out` to resize.
NOTHING_ELSE: tuple[object, ...] = ([], (), False, False, False, (), [])


class Adapter(torch_batch_adapter.Adapter):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        # torch:cpu:0 goes the way of an accelerator, and a user's kernels have steps of their own.
        self.is_plain = self.device == CPU and type(self).invoke is TorchAdapter.invoke
        # Of the last operator, while the switches are set for a call of it with no options.
        self.functions: dict[tuple[str, ...], Callable[..., Any]] = {}
        self.out_memory = mmap.mmap(-1, SMALL + MAX_SLACK_BYTES, flags=mmap.MAP_PRIVATE)
        self.request: mmap.mmap | None = None
        self.addresses = range(0)  # of the request

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> Status:
        function = self.functions.get(call[:4])
        args, options, buffers, _, out = call[5:10]
        if function is None or options or call[10:] != NOTHING_ELSE or len(out) > 1:
            return self.answer_in_general(call, request, reply)
        inputs = self.operands(call, request)
        if inputs is None:
            return self.answer_in_general(call, request, reply)
        given = [inputs.pop()] if out else inputs[:1] if call.form == "inplace" else []
        self.step = Step.CALLING
        try:
            try:
                if args:
                    by_position, keywords = torch_call.arguments(
                        call, inputs, given if out else (), dtype_named
                    )
                    result = function(*by_position, **keywords)
                else:
                    result = function(*inputs, out=given[0]) if out else function(*inputs)
            finally:
                if out:
                    start, size = buffers[-1][0] - GUARD_BYTES, buffers[-1][1] + 2 * GUARD_BYTES
                    request[start : start + size] = self.out_memory[:size]
            self.step = Step.DOWNLOADING
            self.write(result, inputs, given, reply)
            return Status.RETURNED
        except Exception as error:
            status, message = self.explain(error)
            reply.begin(status, self.fell_back(), 0, message)
            return status

    def answer_in_general(
        self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter
    ) -> Status:
        if call.op != self.op or call.options:
            self.functions.clear()
        status = super().answer(call, request, reply)
        if self.is_plain and status == Status.RETURNED and not (call.is_source or call.options):
            self.functions[call[:4]] = self.callable(call)
        return status

    def operands(self, call: wire.Call, request: mmap.mmap) -> list[Any] | None:
        """The inputs and then `out`. None unless each tensor is dense, and alone in its buffer."""
        if request is not self.request:
            start = ctypes.addressof(ctypes.c_char.from_buffer(request))
            self.request, self.addresses = request, range(start, start + len(request))
        built: list[Any] = []
        next_buffer = 0
        buffers, inputs, out = call[7:10]
        for x in inputs + out:
            if type(x) is not Placed:
                built.append(x)
                continue
            buffer, number, offset, format, _, sparse, shape, strides, names = x
            is_dense = not (sparse or names or (format >= 3 and x.blocked))
            if buffer != next_buffer or not is_dense or number not in KINDS:
                return None
            next_buffer += 1
            start, size = buffers[buffer]
            size += GUARD_BYTES
            memory = request
            if out and x is out[0]:
                if size > SMALL:
                    return None
                memory = self.out_memory
                memory[: GUARD_BYTES + size] = request[start - GUARD_BYTES : start + size]
                start = GUARD_BYTES
            dtype, width = KINDS[number]
            storage = torch.frombuffer(memory, dtype=dtype, count=size // width, offset=start)
            built.append(storage.as_strided(shape, strides, offset))
        return built

    def write(
        self, result: Any, inputs: list[Any], given: Sequence[object], reply: wire.ReplyWriter
    ) -> None:
        if is_raw_copyable(result) and result.is_cpu and not self.fallen_back:
            number = DTYPE_NUMBERS.get(result.dtype)
            if number is not None and 0 < (size := result.numel() * KINDS[number][1]) < SMALL:
                address = result.data_ptr()
                is_given = bool(given) and result is given[0]
                aliases = not given and address in self.addresses
                elements = ctypes.string_at(address, size)
                reply.return_one(number, is_given, aliases, result.shape, elements)
                return
        self.write_in_general(result, inputs, given, reply)

    def write_in_general(
        self, result: Any, inputs: list[Any], given: Sequence[object], reply: wire.ReplyWriter
    ) -> None:
        def aliases_input(x: torch.Tensor) -> bool:
            if x.is_sparse or x.numel() == 0:
                return any(x is each for each in inputs)
            return x.data_ptr() in self.addresses

        check_device(result, CPU, given)
        reply.begin(Status.RETURNED, self.fell_back(), len(as_sequence(result)))
        write_results(as_sequence(result), given, aliases_input, reply)
