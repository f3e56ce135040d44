"""The least that a Python worker could do: build the tensors, call, and copy the result out."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import operator
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from common import MEASURE, ROOT

sys.path.insert(0, str(ROOT / "python"))
from opsieve.adapters import torch_call
from opsieve.worker import wire

DTYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
)


def recipe(call: wire.Call, operand: Any) -> Any:
    if not isinstance(operand, wire.Placed):
        return operand
    start, size = call.buffers[operand.buffer]
    dtype = DTYPES[operand.dtype]
    count = (size + wire.GUARD_BYTES) // dtype.itemsize
    return dtype, count, start, operand.shape, operand.strides, operand.offset, operand.sparse


def seconds_for_a_small_mul(scratch: Path, count: int = 20_000) -> float:
    """On the calls that opsieve generates. The rest is done before the clock starts."""
    subprocess.run([MEASURE, "request", str(count), scratch / "request"], check=True)
    with (scratch / "request").open("r+b") as file:
        request = mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE)
    request[:] = request[:]  # so that no page is first touched in the loop
    names = {"torch": torch, "operator": operator}
    calls = [
        (
            eval(torch_call.function_path(call), names),
            [recipe(call, x) for x in (*call.inputs, *call.out)],
            call.out,
        )
        for call in wire.read_calls(request)
        if not any(isinstance(x, wire.Placed) and x.blocked for x in (*call.inputs, *call.out))
    ]

    def build(
        dtype: torch.dtype,
        count: int,
        start: int,
        shape: Any,
        strides: Any,
        offset: int,
        sparse: int,
    ) -> Any:
        view = torch.frombuffer(request, dtype=dtype, count=count, offset=start).as_strided(
            shape, strides, offset
        )
        return view.to_sparse() if sparse else view

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    started = time.perf_counter()
    for function, recipes, has_out in calls:
        with contextlib.suppress(RuntimeError, TypeError):
            a, b, *out = [build(*x) if type(x) is tuple else x for x in recipes]
            result = function(a, b, out=out[0]) if has_out else function(a, b)
            result = result.to_dense() if result.is_sparse else result.contiguous()
            ctypes.string_at(result.data_ptr(), result.nbytes)
    return (time.perf_counter() - started) / len(calls)
