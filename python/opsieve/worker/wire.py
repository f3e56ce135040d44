"""Reads calls from shared memory and writes answers to it. devices/wire.h is the other side."""

from __future__ import annotations

import enum
import functools
import json
import math
import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

SOCKET_FD, REQUEST_FD, REPLY_FD = 3, 4, 5
GUARD_BYTES = 64
WORD = 8
ALIGNMENT = 16
HEADING = struct.Struct("4q")  # of an answer


class DType(NamedTuple):
    name: str
    size: int  # in bytes


# A dtype, a form and a spelling cross as indices into these lists. The program sends the lists
# before any adapter is imported.
DTYPES: list[DType] = []
FORMS: list[str] = []
SPELLINGS: list[str] = []


def set_tables(dtypes: list[tuple[str, int]], forms: list[str], spellings: list[str]) -> None:
    DTYPES[:], FORMS[:], SPELLINGS[:] = [DType(*row) for row in dtypes], forms, spellings


class Status(enum.IntEnum):
    RETURNED = 0
    RAISED = 1
    FAILED = 2  # a runtime failure, after which the worker is replaced
    UNSUPPORTED = 3
    MALFORMED = 4  # it returned something that is not a readable tensor
    OUT_OF_MEMORY = 5  # the worker is replaced too


ENDS_WORKER = (Status.FAILED, Status.OUT_OF_MEMORY)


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
        """Whether it is stored in one of an NPU's tiled formats, and not row-major."""
        return self.format >= 3 and len(self.shape) >= (2 if self.format == 29 else 1)


class Call(NamedTuple):
    op: str
    callee: str
    form: str  # "function", "inplace" or "out"
    spelling: str  # "function", "alias", "method" or "operator"
    positional: int  # how many of `args` go by position
    args: dict[str, object]
    options: dict[str, object]
    buffers: list[tuple[int, int]]  # where each starts in the request, and its size
    inputs: list[Placed | complex | None]
    out: list[Placed]
    lists: list[tuple[int, int]]  # inputs that go as one list: the first, and how many
    keywords: tuple[str, ...]  # of the last inputs, which go by name
    resizes: int  # an `out` may have to grow
    is_source: int  # `callee` is the whole call, in terms of a, b, ... and out
    is_random: int  # the generator is seeded first, and the results follow the gradients
    requires_grad: tuple[int, ...]  # the inputs whose gradients it returns in place of its results
    grad_outputs: list[Placed | complex | None]  # for each result, if it returns gradients

    @property
    def is_program(self) -> bool:
        """Then `callee` defines a function, and ops/program/program_operator.cpp gives `args`."""
        return self.op == "program" and bool(self.is_source)

    @property
    def written_in_place(self) -> int:
        """How many of the first inputs it writes its results to."""
        if self.form != "inplace":
            return 0
        return self.lists[0][1] if self.lists and self.lists[0][0] == 0 else 1

    def fills_buffer(self, placed: Placed) -> bool:
        """Whether the tensor is its whole buffer, in row-major order."""
        lengths = [max(length, 1) for length in placed.shape]
        strides = tuple(math.prod(lengths[dim + 1 :]) for dim in range(len(lengths)))
        size = math.prod(placed.shape) * DTYPES[placed.dtype].size
        return placed.strides == strides and size == self.buffers[placed.buffer][1]


def input_name(index: int) -> str:
    """As in core/case.h."""
    return chr(ord("a") + index) if index < 26 else f"x{index}"


def remap(fd: int, mapping: mmap.mmap | None, size: int = 0) -> mmap.mmap:
    """Maps a whole memfd, grown to `size`. An old mapping stays open, as tensors may use it."""
    length = os.fstat(fd).st_size
    if length < size:
        length = (size + size // 2) // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
        os.ftruncate(fd, length)
    return mapping if mapping is not None and len(mapping) == length else mmap.mmap(fd, length)


def write_manifest(fd: int, manifest: object) -> None:
    text = b"" if manifest is None else json.dumps(manifest).encode()
    remap(fd, None, len(text) + 1)[: len(text) + 1] = text + b"\0"


@functools.lru_cache(1024)
def text_of(size: int, *words: int) -> str:
    return struct.pack(f"{len(words)}q", *words)[:size].decode(errors="replace")


class RequestReader:
    """Reading a small call costs as much as running it, so this avoids Python calls and lookups."""

    def __init__(self, request: mmap.mmap | bytes) -> None:
        self.count, self.start = struct.unpack_from("2q", request)
        self.words: Iterator[int] = iter(
            struct.unpack_from(f"{self.start // WORD - 2}q", request, 2 * WORD)
        )
        self.word = self.words.__next__

    def calls(self) -> list[Call]:
        return [self.call() for _ in range(self.count)]

    def text(self) -> str:
        size = self.word()
        return text_of(size, *islice(self.words, (size + WORD - 1) // WORD))

    def texts(self, count: int) -> tuple[str, ...]:
        return tuple([self.text() for _ in range(count)])

    def number(self) -> complex:
        kind, integer, *bits = islice(self.words, 4)
        if kind < 2:
            return integer if kind else bool(integer)
        re, im = struct.unpack("2d", struct.pack("2q", *bits))
        value: complex = re if kind == 2 else complex(re, im)
        return value

    def arg(self) -> object:
        kind = self.word()
        if kind == 0:
            return None
        if kind == 1:
            return self.number()
        if kind == 2:
            return self.text()
        return list(islice(self.words, self.word()) if kind == 3 else self.texts(self.word()))

    def args(self, count: int) -> dict[str, object]:
        return {self.text(): self.arg() for _ in range(count)}

    def placed(self) -> Placed:
        *fields, rank = islice(self.words, 7)
        rest = tuple(islice(self.words, 2 * rank + 2))
        names = self.texts(rest[-1]) if rest[-1] else ()
        return tuple.__new__(Placed, (*fields, rest[:rank], rest[rank + 1 : -1], names))

    def operands(self, count: int) -> list[Placed | complex | None]:
        word = self.word
        return [
            self.placed() if (kind := word()) == 0 else self.number() if kind == 1 else None
            for _ in range(count)
        ]

    def call(self) -> Call:
        word = self.word
        memory, _ = self.start + word(), word()
        head = (self.text(), self.text(), FORMS[word()], SPELLINGS[word()], word())
        args = self.args(count) if (count := word()) else {}
        options = self.args(count) if (count := word()) else {}
        buffers = [(memory + word(), word()) for _ in range(word())]
        inputs = self.operands(word())
        out = [self.placed() for _ in range(count)] if (count := word()) else []
        lists = [(word(), word()) for _ in range(count)] if (count := word()) else []
        tail = (lists, self.texts(count) if (count := word()) else (), word(), word(), word())
        wanted = tuple(islice(self.words, count)) if (count := word()) else ()
        incoming = self.operands(count) if (count := word()) else []
        fields = (*head, args, options, buffers, inputs, out, *tail, wanted, incoming)
        return tuple.__new__(Call, fields)


def read_call(words: list[int]) -> Call:
    """From the words of one call, which come without its memory."""
    request = [1, (len(words) + 4) * WORD, 0, 0, *words]
    return RequestReader(struct.pack(f"{len(request)}q", *request)).call()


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

    def begin(
        self, status: Status, fell_back: bool, results: int, message: str | bytes = b""
    ) -> None:
        """Starts the answer to the current call, over any earlier attempt at it."""
        self.end = self.start
        text = message[:4000].encode(errors="replace") if isinstance(message, str) else message
        at = self.append(HEADING.size + len(text))
        HEADING.pack_into(self.memory, at, status, fell_back, results, len(text))
        if text:
            self.memory[at + HEADING.size : at + HEADING.size + len(text)] = text

    def add_result(
        self, dtype: int, is_destination: bool, aliases_input: bool, shape: Sequence[int], size: int
    ) -> int:
        """Returns where its `size` bytes of elements go."""
        words = (dtype, is_destination, aliases_input, len(shape), *shape)
        heading = len(words) * WORD
        heading += -(self.end + heading) % ALIGNMENT
        at = self.append(heading + size)
        struct.pack_into(f"{len(words)}q", self.memory, at, *words)
        return at + heading

    def finish(self) -> None:
        self.done += 1
        self.start = self.end
        struct.pack_into("q", self.memory, 0, self.done)
