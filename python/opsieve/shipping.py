"""Writes a function of this process to a file that a worker can load."""

from __future__ import annotations

import functools
import importlib
import io
import os
import re
import sys
from pathlib import Path
from typing import Any

import cloudpickle

from opsieve import callables
from opsieve.declaration import Kernel

TEMPLATE = """\
# Written by opsieve.check. Functions that a module defines are imported, so they are as it has them
# now. A lambda or an inner function is as it was when the check ran.
import importlib.machinery
import importlib.util
import pickle
import sys

sys.path[:0] = {path!a}
for _name, _file in {modules!a}:
    if _name not in sys.modules and not importlib.machinery.PathFinder.find_spec(_name):
        _spec = importlib.util.spec_from_file_location(_name, _file)
        sys.modules[_name] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules[_name])
{name} = pickle.loads({pickled!r})
"""


def find_operator(name: str, module: str, libraries: list[str]) -> Any:
    """An operator of torch.ops, after loading what may have registered it."""
    ops = importlib.import_module("torch").ops
    for library in libraries:
        ops.load_library(library)
    if module != "__main__":
        importlib.import_module(module)
    return functools.reduce(getattr, name.split("."), ops)


def define_operator(name: str, schema: str, function: Any, backward: Any, setup: Any) -> Any:
    library = importlib.import_module("torch").library
    written = re.findall(r"Tensor\(\w+!\)\S* (\w+)", schema.partition("->")[0])
    operator = library.custom_op(name, function, mutates_args=written, schema=schema)
    if backward is not None:
        operator.register_autograd(backward, setup_context=setup)
    return operator


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    caller = "__main__"  # the module that asked for the check

    def reduce_operator(self, value: Any) -> Any:
        name = callables.schema_of(value).name
        defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(name)
        module = self.caller
        if defined is not None:
            source = defined._init_fn
            module = source.__module__
            if module == "__main__" or "<locals>" in source.__qualname__:
                autograd = (defined._backward_fn, defined._setup_context_fn)
                return define_operator, (name, defined._schema, source, *autograd)
        libraries = sorted(sys.modules["torch"].ops.loaded_libraries)
        return find_operator, (name.replace("::", "."), module, libraries)

    def reducer_override(self, value: Any) -> Any:
        """A compiled kernel holds locks and handles. So it goes by name, or as its source."""
        if callables.schema_of(value) is not None:
            return self.reduce_operator(value)
        if type(value).__module__.startswith("triton") and hasattr(value, "fn"):
            source = value
            while hasattr(source, "fn"):
                source = source.fn
            module = sys.modules[source.__module__]
            if module.__name__ != "__main__" and vars(module).get(source.__name__) is value:
                return getattr, (module, source.__name__)
            if source is value.fn:
                return importlib.import_module("triton").jit, (source,)
        return super().reducer_override(value)


def unlisted_modules(kernel: Kernel, caller: str) -> list[tuple[str, str]]:
    """The test modules that pytest may have imported by file name, and sys.path cannot find."""
    names = {getattr(f, "__module__", None) for f in (kernel.function, kernel.reference)}
    names |= {caller} if callables.schema_of(kernel.function) is not None else set()
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in names if name}
    tests = {name: file for name, file in files.items() if file and "test" in Path(file).name}
    return sorted((name, file) for name, file in tests.items() if name != "__main__")


def write_impl(file: Path, name: str, kernel: Kernel, caller: str) -> None:
    pickled = io.BytesIO()
    try:
        pickler = Pickler(pickled)
        pickler.caller = caller
        pickler.dump(kernel)
    except Exception as error:
        raise ValueError(
            f"{name} cannot be sent to another process ({error}); "
            "define it, and what it uses, at the top level of a module"
        ) from error
    path = [os.path.abspath(folder) for folder in sys.path]
    modules = unlisted_modules(kernel, caller)
    file.write_text(
        TEMPLATE.format(path=path, modules=modules, name=name, pickled=pickled.getvalue())
    )
