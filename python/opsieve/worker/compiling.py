"""Tells the program while a kernel is being compiled, so that the time is not taken for a hang."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
import traceback

from opsieve.worker import wire

COMPILERS = re.compile(
    r"/triton/(compiler/|runtime/build\.py)"
    r"|/torch/(_dynamo/convert_frame|_inductor/compile_fx|utils/cpp_extension)\.py"
)
POLL_SECONDS = 0.1


def is_compiling() -> bool:
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return any(COMPILERS.search(frame.f_code.co_filename) for each in stacks for frame, _ in each)


class CompileWatch:
    """Watches the stacks of the worker's threads within its `with` block."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.in_call = self.compiling = False
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self.lock:
                self.report(self.in_call and is_compiling())

    def report(self, compiling: bool) -> None:
        if compiling != self.compiling:
            self.compiling = compiling
            os.write(wire.SOCKET_FD, b"compiling" if compiling else b"compiled")

    def __enter__(self) -> None:
        self.in_call = True

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.in_call = False
            self.report(False)
