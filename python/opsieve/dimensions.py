"""Dimensions as an author writes them, such as "g*h" or "ceil(k/128)", and the lengths allowed."""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence

BATCH = "..."
BATCH_ELEMENTS = "_batch"  # as in ops/own/own_operator.h
LONGEST = 1 << 40
SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//"}
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "/": lambda a, b: -(-a // b),  # rounded up
}

Lengths = Sequence[int]  # ascending: a list or a range


def split_shape(shape: str | Sequence[object]) -> list[str]:
    text = shape if isinstance(shape, str) else " ".join(map(str, shape))
    text = re.sub(r"\s*([-+*/])\s*", r"\1", text.replace("Ellipsis", BATCH))
    dims, depth = [""], 0
    for letter in text:
        depth += (letter == "(") - (letter == ")")
        if depth == 0 and (letter.isspace() or letter == ","):
            dims.append("")
        elif not letter.isspace():
            dims[-1] += letter
    return [dim for dim in dims if dim]


def words_of(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id[1:]]
    if isinstance(node, ast.Constant) and type(node.value) is int and 0 < node.value < 10**6:
        return [str(node.value)]
    if isinstance(node, ast.BinOp) and type(node.op) in SYMBOLS:
        return [*words_of(node.left), *words_of(node.right), SYMBOLS[type(node.op)]]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        if node.func.id == "_cdiv" and len(node.args) == 2:
            return [*words_of(node.args[0]), *words_of(node.args[1]), "/"]
        inner = node.args[0] if node.func.id == "_ceil" and len(node.args) == 1 else None
        if isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.Div):
            return [*words_of(inner.left), *words_of(inner.right), "/"]
    raise SyntaxError


@functools.cache
def postfix(formula: str) -> list[str]:
    """Its numbers, names and operations, in the order in which a stack evaluates them."""
    try:
        # With a prefix, a name may be a keyword of Python's, such as `in`.
        source = re.sub(r"\b[^\W\d]", r"_\g<0>", formula[:200])
        return words_of(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError):
        raise ValueError(
            'a dimension is like "n", "64", "g*h", "b+1", "k//2", "ceil(k/128)" or "...", '
            f"not {formula!r}"
        ) from None


def names_in(formula: str) -> list[str]:
    words = [] if formula == BATCH else postfix(formula)
    return [*dict.fromkeys(word for word in words if word.isidentifier())]


def length_of(formula: str, values: Mapping[str, int]) -> int:
    """-1 if it divides by zero."""
    stack: list[int] = []
    for word in postfix(formula):
        if word not in OPERATIONS:
            stack.append(int(word) if word.isdigit() else values[word])
        elif stack[-1] == 0 and "/" in word:
            return -1
        else:
            stack[-2:] = [OPERATIONS[word](*stack[-2:])]
    return stack[0]


def shape_of(dims: Sequence[str], values: Mapping[str, int], batch: Sequence[int]) -> list[int]:
    return [n for dim in dims for n in (batch if dim == BATCH else [length_of(dim, values)])]
