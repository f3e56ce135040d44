"""Run with `python -c`: imports the package from the sources in the request memory.

So nothing has to be installed in the interpreter that has the framework.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import mmap
import sys
import types

REQUEST_FD = 4


class SourcesInMemory(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    @staticmethod
    def file_of(module: str) -> str:
        return (module.partition(".")[2] or "__init__") + ".py"

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != "opsieve" or self.file_of(name) not in self.sources:
            return None
        return importlib.util.spec_from_loader(name, self, is_package=name == "opsieve")

    def exec_module(self, module: types.ModuleType) -> None:
        file = self.file_of(module.__name__)
        exec(compile(self.sources[file], f"<opsieve>/{file}", "exec"), module.__dict__)


def main() -> None:
    # `-c` puts the current folder first, where a checkout of the framework would hide the real one.
    sys.path[:] = [folder for folder in sys.path if folder]
    with mmap.mmap(REQUEST_FD, 0) as request:
        sys.meta_path.insert(0, SourcesInMemory(json.loads(request[: request.find(b"\0")])))
    worker = importlib.import_module("opsieve.worker")
    worker.supervise(worker.Device(*sys.argv[1:]))


if __name__ == "__main__":
    main()
