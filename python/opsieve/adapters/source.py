"""Python source as text: writing values as it, and compiling it."""

from __future__ import annotations

import functools
import itertools
import json
import math
import types
from collections.abc import Callable
from typing import Any


class Code(str):
    """Text that is source already, such as the name of a variable."""


def literal(value: object) -> str:
    """An expression for exactly this value. A string stays a string, whatever it holds."""
    if isinstance(value, Code):
        return str(value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{"-" if math.copysign(1, value) < 0 else ""}{abs(value)}")'
    return repr(value)


def message(before: str, expression: str, after: str = "") -> str:
    """An f-string that shows the value of `expression` between two texts."""
    before, after = (text.replace("{", "{{").replace("}", "}}") for text in (before, after))
    return "f" + literal(f"{before}{{{expression}}}{after}")


def comment(text: str) -> str:
    return "# " + " ".join(text.splitlines())


@functools.lru_cache(4096)
def compiled_expression(source: str) -> types.CodeType:
    return compile(source, "<call>", "eval")


FILE_NUMBERS = itertools.count()


def function_of(source: str, names: dict[str, Any]) -> Callable[..., Any]:
    """The one function that it defines. Dynamo remembers sizes by file, so each has its own."""
    defined: dict[str, Callable[..., Any]] = {}
    exec(compile(source, f"<function {next(FILE_NUMBERS)}>", "exec"), {**names}, defined)
    return defined.popitem()[1]
