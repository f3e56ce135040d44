"""Compiles the C++ kernels of one graph in one file.

Inductor starts a new kernel after each library call, such as a matrix product, and runs the C++
compiler for each. That has a fixed cost of about half a second. Their code and flags stay the same.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._inductor.async_compile import AsyncCompile

INCLUDE = re.compile(r"^\s*#include .*$", re.MULTILINE)
ENTRY = re.compile(r'extern "C"\s+void\s+kernel\(')


def joined_source(kernels: Sequence[tuple[list[str], str]]) -> str:
    includes = dict.fromkeys(x for _, source in kernels for x in INCLUDE.findall(source))
    parts, cases = [*includes], []
    for number, (types, source) in enumerate(kernels):
        body = ENTRY.sub("__attribute__((noinline)) void run(", INCLUDE.sub("", source))
        parts.append(f"namespace k{number} {{{body}}}")
        arguments = ", ".join(f"({kind})words[{i}]" for i, kind in enumerate(types))
        cases.append(f"case {number}: return k{number}::run({arguments});")
    entry = 'extern "C" void kernel(int64_t number, const int64_t* words)'
    return "\n".join([*parts, f"{entry} {{ switch (number) {{", *cases, "} }"])


class JoinedKernels:
    """The first of them to be called compiles all that have been added."""

    def __init__(self, compile_kernel: Callable[[list[str], str], Any]) -> None:
        self.compile_kernel = compile_kernel
        self.kernels: list[tuple[list[str], str]] = []
        self.entry: Any = None

    def run(self, number: int, *arguments: Any) -> None:
        if self.entry is None:
            types = ["int64_t", "const int64_t*"]
            self.entry = self.compile_kernel(types, joined_source(self.kernels))
        words = [x.data_ptr() if isinstance(x, torch.Tensor) else x for x in arguments]
        self.entry(number, torch.tensor(words, dtype=torch.int64, device="cpu"))


@contextlib.contextmanager
def joining_kernels() -> Iterator[None]:
    original: Any = AsyncCompile.cpp_pybinding
    files: dict[AsyncCompile, JoinedKernels] = {}  # each graph has its own

    def add(graph: AsyncCompile, types: list[str], source: str) -> Any:
        takes_words = all(kind.endswith(("*", "int64_t")) for kind in types)
        if not takes_words or not ENTRY.search(source):
            return original(graph, types, source)
        file = files.setdefault(graph, JoinedKernels(functools.partial(original, graph)))
        file.kernels.append((types, source))
        return functools.partial(file.run, len(file.kernels) - 1)

    setattr(AsyncCompile, "cpp_pybinding", add)  # noqa: B010
    try:
        yield
    finally:
        setattr(AsyncCompile, "cpp_pybinding", original)  # noqa: B010
