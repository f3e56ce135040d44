"""Runs the functions of an `--impl` file in place of PyTorch's."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import json
import mmap
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from opsieve import declaration
from opsieve.adapters import autotune
from opsieve.adapters.torch_adapter import TorchAdapter
from opsieve.adapters.torch_operands import Operands
from opsieve.declaration import Function, Kernel
from opsieve.reference import calling, examples
from opsieve.reference.calling import ReferenceFailed
from opsieve.reference.report import ReferenceReport
from opsieve.worker import wire
from opsieve.worker.adapter import Refused, user_line
from opsieve.worker.compiling import CompileWatch
from opsieve.worker.wire import Status

# `from math import sqrt` does not ask for sqrt to be checked.
LIBRARIES = ("builtins", "cmath", "math", "numpy", "scipy", "triton", "statistics")


def has_memory_left() -> bool:
    try:
        bytearray(1 << 26)
    except MemoryError:
        return False
    return True


class UserFile(NamedTuple):
    functions: dict[str, Function]
    autotuners: autotune.Autotuners


@functools.cache
def load_file(file: str) -> UserFile:
    path = Path(file).absolute()
    name = f"impl_{path.stem}" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    sys.argv = [file]
    torch.set_num_threads(1)  # a pool of threads would not survive the fork
    try:
        loader.exec_module(module)
    except BaseException as error:
        del sys.modules[name]
        raise Refused(
            f"cannot import it: {type(error).__name__}: {error}{user_line(error)}"
        ) from None

    def is_candidate(name: str, value: object) -> bool:
        origin = str(getattr(value, "__module__", "")).partition(".")[0]
        is_function = callable(value) and not isinstance(value, type) and origin not in LIBRARIES
        # The program passes over a helper's name. It may not go by the `_`, as in `_int_mm`.
        return isinstance(value, Kernel) or (is_function and name.isascii())

    if dynamo := sys.modules.get("torch._dynamo"):
        # Past these limits, a compiled function would silently run eagerly.
        dynamo.config.cache_size_limit = dynamo.config.accumulated_cache_size_limit = 1 << 20
    functions = {name: value for name, value in vars(module).items() if is_candidate(name, value)}
    return UserFile(functions, autotune.Autotuners())


def is_own(function: Function) -> bool:
    return isinstance(function, Kernel) and function.reference is not None


class ImplAdapter(TorchAdapter):
    NARROW_SIGNATURES = False
    LIMITED_ON_ACCELERATORS = ()
    file: UserFile

    launches = None  # the operators that it would see are mostly those of the reference

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.compile_watch = CompileWatch()

    def compiles(self, function: Function) -> bool:
        """Whether a new signature is likely to cost it a compilation."""
        runs_triton = "triton" in sys.modules and os.environ.get("TRITON_INTERPRET", "0") == "0"
        own = function.function if isinstance(function, Kernel) else function
        is_compiled = "_torchdynamo_orig_callable" in getattr(own, "__dict__", {})
        return bool(self.backend) or is_compiled or (runs_triton and self.device.type != "cpu")

    def manifest(self) -> list[dict[str, object]]:
        entries = []
        for name, function in self.file.functions.items():
            entry = declaration.manifest_entry(name, function)
            entry["configurations"] = self.file.autotuners.configurations
            entry["compiles"] = self.compiles(function)
            try:
                if isinstance(function, Kernel) and is_own(function):
                    examples.add_results(function, entry)
            except (ReferenceFailed, ValueError) as failure:
                raise Refused(f"{name}: {failure}") from None
            entries.append(entry)
        return entries

    def callable(self, call: wire.Call) -> Function:
        function = self.file.functions[call.callee]
        if not self.backend:
            return function
        compiled = functools.partial(self.compiled_alone, call)
        return function.through(compiled) if isinstance(function, Kernel) else compiled(function)

    def status_of(self, error: Exception) -> Status:
        status = super().status_of(error)
        if type(error).__name__ in autotune.SKIPS and self.file.autotuners.used():
            return Status.UNSUPPORTED
        if not isinstance(error, ReferenceFailed):
            return status
        # The reference can run out of memory by itself, or because the kernel has leaked it all.
        is_leak = status == Status.OUT_OF_MEMORY and not has_memory_left()
        return status if is_leak else Status.UNSUPPORTED

    def message_of(self, error: Exception) -> str:
        if isinstance(error, (ReferenceFailed, NotImplementedError)):
            return super().message_of(error)
        tuned = self.file.autotuners.used()
        where = user_line(error) + (tuned and f" in {tuned}")
        return f"{type(error).__name__}: {str(error)[:300]}{where}"

    def gradients(
        self,
        call: wire.Call,
        inputs: Sequence[Any],
        results: Sequence[Any],
        incoming: Sequence[Any],
    ) -> list[torch.Tensor]:
        if len(results) != len(incoming):
            raise RuntimeError(f"it returned {len(results)} results, and not {len(incoming)}")
        leaves = [inputs[i] for i in call.requires_grad]
        return [*calling.gradients(results, leaves, incoming), *(results if call.is_random else ())]

    def answer(self, call: wire.Call, request: mmap.mmap, reply: wire.ReplyWriter) -> Status:
        self.file.autotuners.forget()
        with self.compile_watch:
            return super().answer(call, request, reply)

    def invoke(self, function: Function, call: wire.Call, operands: Operands) -> object:
        heading: dict[str, object] = {}
        data = b""
        if isinstance(function, Kernel) and is_own(function):
            report = ReferenceReport(function, call, operands.inputs, operands.grad_outputs)
            returned: Any = super().invoke(function.new_results, call, operands)
            heading, data = report.conclude(returned, operands.inputs), bytes(report.data.data)
        else:
            returned = super().invoke(function, call, operands)
            if returned is None:  # a kernel need not return what it was given to write to
                returned = operands.destinations() or None
        if tuned := self.file.autotuners.used():
            heading = {"autotune": tuned, **heading}
        self.report = b"\n".join([json.dumps(heading).encode(), data]) if heading else b""
        return returned
