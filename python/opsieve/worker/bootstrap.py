"""Run as `python -c SOURCE MODULE ARGUMENT...`: imports the package from the request memory.

So nothing has to be installed in the interpreter that has the framework. The memory holds one JSON
object: "sources" by their paths in the package, the "dtypes" of the wire format, and "data". This
calls MODULE's `main(data, *arguments)`.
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

    def file_of(self, module: str) -> str | None:
        package, *parts = module.split(".")
        candidates = ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py")
        return next((f for f in candidates if package == "opsieve" and f in self.sources), None)

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        file = self.file_of(name)
        if file is None:
            return None
        return importlib.util.spec_from_loader(name, self, is_package=file.endswith("__init__.py"))

    def exec_module(self, module: types.ModuleType) -> None:
        file = self.file_of(module.__name__)
        assert file is not None
        exec(compile(self.sources[file], f"<opsieve>/{file}", "exec"), module.__dict__)


def main() -> None:
    # `-c` puts the current folder first, where a checkout of the framework would hide the real one.
    sys.path[:] = [folder for folder in sys.path if folder]
    with mmap.mmap(REQUEST_FD, 0) as request:
        given = json.loads(request[: request.find(b"\0")])
    sys.meta_path.insert(0, SourcesInMemory(given["sources"]))
    importlib.import_module("opsieve.worker.wire").set_dtypes(given["dtypes"])
    importlib.import_module(sys.argv[1]).main(given["data"], *sys.argv[2:])


if __name__ == "__main__":
    main()
