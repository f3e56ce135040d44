"""Reads calls from shared memory and writes answers to it. devices/wire.h is the other side."""

from __future__ import annotations

import enum
import json
import mmap
import os
import struct
from collections.abc import Sequence
from typing import NamedTuple

DTYPE_NAMES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
GUARD_BYTES = 64
WORD = 8
ALIGNMENT = 16


class Status(enum.IntEnum):
    RETURNED = 0
    RAISED = 1
    FAILED = 2  # a runtime failure: the worker is retired
    UNSUPPORTED = 3
    MALFORMED = 4


FUNCTION, INPLACE, OUT = range(3)  # forms
METHOD, OPERATOR = 2, 3  # spellings


class Placed(NamedTuple):
    """A tensor within a buffer."""

    buffer: int
    dtype: int
    offset: int
    format: int
    host: int
    sparse: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    names: tuple[str, ...]

    @property
    def blocked(self) -> bool:
        return self.format >= 3 and len(self.shape) >= (2 if self.format == 29 else 1)


class Call(NamedTuple):
    op: str
    callee: str
    form: int
    spelling: int
    positional: int
    args: dict[str, object]
    options: dict[str, object]
    buffers: list[tuple[int, int]]  # where each starts in the request, and its size
    inputs: list[Placed | complex | None]
    out: list[Placed]
    listed: int  # the inputs go as one list
    keywords: tuple[str, ...]  # of the last inputs, which go by name


def input_name(index: int) -> str:
    """As in oracles/signature.h."""
    return chr(ord("a") + index) if index < 26 else f"x{index}"


def remap(fd: int, mapping: mmap.mmap | None, size: int = 0) -> mmap.mmap:
    """All of a memfd, grown to `size`. An old mapping stays open for the tensors in it."""
    length = os.fstat(fd).st_size
    if length < size:
        length = (size + size // 2) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
        os.ftruncate(fd, length)
    return mapping if mapping is not None and len(mapping) == length else mmap.mmap(fd, length)


def write_manifest(fd: int, manifest: object) -> None:
    text = b"" if manifest is None else json.dumps(manifest).encode()
    remap(fd, None, len(text) + 1)[: len(text) + 1] = text + b"\0"


class RequestReader:
    def __init__(self, request: mmap.mmap) -> None:
        self.count, self.start = struct.unpack_from("2q", request)
        self.bytes = request[: self.start]
        self.words: tuple[int, ...] = struct.unpack(f"{self.start // WORD}q", self.bytes)
        self.at = 2

    def calls(self) -> list[Call]:
        return [self.call() for _ in range(self.count)]

    def take(self, count: int) -> tuple[int, ...]:
        self.at += count
        return self.words[self.at - count : self.at]

    def word(self) -> int:
        self.at += 1
        return self.words[self.at - 1]

    def text(self) -> str:
        size = self.word()
        start = self.at * WORD
        self.at += -(-size // WORD)
        return self.bytes[start : start + size].decode(errors="replace")

    def texts(self) -> tuple[str, ...]:
        return tuple([self.text() for _ in range(self.word())])

    def number(self) -> complex:
        kind, integer, re, im = struct.unpack_from("2q2d", self.bytes, self.at * WORD)
        self.at += 4
        value: complex = (bool(integer), integer, re, complex(re, im))[kind]
        return value

    def arg(self) -> object:
        kind = self.word()
        if kind == 0:
            return None
        if kind == 1:
            return self.number()
        if kind == 2:
            return self.text()
        return list(self.take(self.word()) if kind == 3 else self.texts())

    def args(self) -> dict[str, object]:
        return {self.text(): self.arg() for _ in range(self.word())}

    def placed(self) -> Placed:
        buffer, dtype, offset, fmt, host, sparse, rank = self.take(7)
        shape = self.take(rank)
        strides = self.take(rank + 1)[1:]
        return Placed(buffer, dtype, offset, fmt, host, sparse, shape, strides, self.texts())

    def operand(self) -> Placed | complex | None:
        kind = self.word()
        return self.placed() if kind == 0 else self.number() if kind == 1 else None

    def call(self) -> Call:
        memory = self.start + self.take(2)[0]
        op, callee = self.text(), self.text()
        form, spelling, positional = self.take(3)
        args, options = self.args(), self.args()
        buffers = [(memory + self.word(), self.word()) for _ in range(self.word())]
        inputs = [self.operand() for _ in range(self.word())]
        out = [self.placed() for _ in range(self.word())]
        rest = (args, options, buffers, inputs, out, self.word(), self.texts())
        return Call(op, callee, form, spelling, positional, *rest)


class ReplyWriter:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.memory = remap(fd, None)
        self.start_batch()

    def start_batch(self) -> None:
        self.done = 0
        self.start = self.end = WORD

    def append(self, size: int) -> int:
        """Makes room, and returns where it starts in `memory`."""
        at = self.end
        self.end += -(-size // WORD) * WORD
        if self.end > len(self.memory):
            self.memory = remap(self.fd, self.memory, self.end)
        return at

    def begin(self, status: Status, fell_back: bool, results: int, message: str = "") -> None:
        """Starts the answer to the current call, over any earlier attempt at it."""
        self.end = self.start
        text = message[:4000].encode(errors="replace")
        at = self.append(4 * WORD + len(text))
        struct.pack_into(
            f"4q{len(text)}s", self.memory, at, status, fell_back, results, len(text), text
        )

    def add_result(
        self, dtype: int, is_destination: bool, aliases_input: bool, shape: Sequence[int], size: int
    ) -> int:
        """Returns where its `size` bytes of elements go."""
        words = (dtype, is_destination, aliases_input, len(shape), *shape)
        at = self.append(len(words) * WORD)
        struct.pack_into(f"{len(words)}q", self.memory, at, *words)
        self.end += -self.end % ALIGNMENT
        return self.append(size)

    def finish(self) -> None:
        self.done += 1
        self.start = self.end
        struct.pack_into("q", self.memory, 0, self.done)
