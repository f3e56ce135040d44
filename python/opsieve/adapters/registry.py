"""The adapter and the repro writer of each device. A worker's supervisor starts here."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from typing import Any, NamedTuple

from opsieve.adapters.foreign_repro import ForeignWriter
from opsieve.adapters.repro import CallWriter
from opsieve.adapters.torch_repro import ImplWriter, TorchWriter
from opsieve.worker import supervisor
from opsieve.worker.adapter import Adapter, CannotStart


class Framework(NamedTuple):
    needs: list[str]  # the modules that the user's interpreter must have
    adapter: str  # the module with its `Adapter` class, and optionally `warm_up`
    writer: type[CallWriter] = ForeignWriter
    survives_fork: bool = True  # on the CPU; an accelerator's runtime never does
    # Programs need PyTorch, which cannot load after this framework has chosen an older libstdc++.
    after_torch: bool = False


# By the start of the device's name. The longer match wins.
FRAMEWORKS = {
    "torch": Framework(["torch"], "opsieve.adapters.torch_batch_adapter", TorchWriter),
    "torch:cpu": Framework(["torch"], "opsieve.adapters.torch_cpu_adapter", TorchWriter),
    "torch:npu": Framework(["torch"], "opsieve.adapters.npu_adapter", TorchWriter),
    "inductor": Framework(["torch"], "opsieve.adapters.inductor_adapter", TorchWriter),
    "compile": Framework(["torch"], "opsieve.adapters.inductor_adapter", TorchWriter),
    "jax": Framework(["jax"], "opsieve.adapters.jax_adapter"),
    "mlx": Framework(
        ["mlx.core", "numpy"], "opsieve.adapters.mlx_adapter", survives_fork=False, after_torch=True
    ),
    "ort": Framework(["onnxruntime", "onnx"], "opsieve.adapters.ort_adapter", after_torch=True),
}


def find_framework(name: str, hardware: str) -> Framework:
    return FRAMEWORKS.get(f"{name}:{hardware.partition(':')[0]}") or FRAMEWORKS[name]


def writer_class(framework: str, hardware: str, impl: str) -> type[CallWriter]:
    return ImplWriter if impl else find_framework(framework, hardware).writer


class Device:
    def __init__(self, framework: str, hardware: str, impl: str, backend: str) -> None:
        self.framework = find_framework(framework, hardware)
        self.hardware, self.impl, self.backend = hardware, impl, backend
        self.survives_fork = hardware == "cpu" and self.framework.survives_fork
        self.starts_ahead = framework == "torch" and hardware == "cpu" and not impl

    def import_adapter(self) -> Any:
        if sys.version_info < (3, 9):  # noqa: UP036 - the interpreter is the user's choice
            raise CannotStart(
                f"{sys.executable} is older than Python 3.9; pass --python a newer one"
            )
        if self.framework.after_torch:
            with contextlib.suppress(ImportError):
                importlib.import_module("torch")
        for module in self.framework.needs:
            try:
                importlib.import_module(module)
            except ImportError as error:
                raise CannotStart(
                    f"{sys.executable} cannot import {module} ({error}); "
                    "install it there, or pass --python the interpreter that has it"
                ) from error
        return importlib.import_module(self.framework.adapter)

    def adapter_class(self) -> Any:
        builtin = type("Adapter", (self.import_adapter().Adapter,), {"backend": self.backend})
        if not self.impl:
            return builtin
        from opsieve.adapters.impl_adapter import ImplAdapter, load_file

        return type("Impl", (ImplAdapter, builtin), {"file": load_file(self.impl)})

    def prepare(self) -> None:
        self.adapter_class()
        if self.hardware == "cpu" and hasattr(module := self.import_adapter(), "warm_up"):
            module.warm_up(self.backend)

    def make_adapter(self) -> Adapter:
        adapter: Adapter = self.adapter_class()(self.hardware)
        return adapter


def main(_: None, framework: str, hardware: str, impl: str, backend: str, cache: str) -> None:
    """The program removes the folder `cache` at the end of the run."""
    if backend:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    elif cache:  # where MLX keeps what it has compiled
        os.environ["TMPDIR"] = cache
    supervisor.supervise(Device(framework, hardware, impl, backend))
