"""The program puts this on PYTHONPATH as sitecustomize: it waits for `import torch`.

devices/hooked_command.cpp writes it, beside settings.json and a copy of this package.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import sys
import types

HERE = os.path.dirname(__file__)


class AfterTorch(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_hook(module: types.ModuleType) -> None:
            load(module)
            start_hook()

        spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec


def start_hook() -> None:
    try:
        with open(os.path.join(HERE, "settings.json"), encoding="utf-8") as file:
            settings = json.load(file)
    except FileNotFoundError:  # this process has outlived the program
        return
    importlib.import_module("_opsieve_trace." + settings["module"]).start(settings)


def run_users_sitecustomize() -> None:
    folders = [folder for folder in sys.path if folder != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", folders)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, AfterTorch())
    run_users_sitecustomize()
