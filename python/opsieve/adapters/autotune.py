"""Triton's autotuner would time its configurations and run only the fastest. A case picks one."""

from __future__ import annotations

import gc
import sys
from typing import Any

# Those for which the autotuner itself passes over a configuration.
SKIPS = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")


class Autotuners:
    """Those that exist once the user's file has been imported."""

    def __init__(self) -> None:
        kind = getattr(sys.modules.get("triton.runtime"), "Autotuner", None)
        self.all: list[Any] = [x for x in gc.get_objects() if type(x) is kind] if kind else []
        self.configurations = max((len(x.configs) for x in self.all), default=1)

    def forget(self) -> None:
        for tuner in self.all:
            tuner.best_config = None

    def used(self) -> str:
        """The configurations that have run since `forget`."""
        return "; ".join(
            f"{tuner.base_fn.__name__}("
            + ", ".join(f"{key}={value!r}" for key, value in tuner.best_config.all_kwargs().items())
            + ")"
            for tuner in self.all
            if tuner.best_config is not None
        )
