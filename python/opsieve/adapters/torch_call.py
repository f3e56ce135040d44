"""How a call is spelled in PyTorch. The adapter runs what this says, and a repro prints it.

The repro writer imports this module, so it must not import PyTorch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opsieve.adapters.source import literal
from opsieve.worker import wire

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv"}
ARITHMETIC.update({"%": "mod", "**": "pow"})
SYMBOLS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", **ARITHMETIC}
SYMBOLS.update({f"{symbol}=": f"i{name}" for symbol, name in ARITHMETIC.items()})
DTYPE_ARGUMENTS = ("dtype", "out_dtype")
INDUCTOR_OPTIONS = ("freezing", "cpp_wrapper", "max_autotune")
SEED = "torch.manual_seed(0)"


def count_calls(call: wire.Call) -> int:
    """A program may be called on other inputs first."""
    arity: Any = call.args.get("arity")
    return len(call.inputs) // int(arity) if call.is_program else 1


def compiler_options(call: wire.Call) -> dict[str, object]:
    return {
        name.removeprefix("inductor."): value
        for name, value in call.options.items()
        if name in INDUCTOR_OPTIONS or name.startswith("inductor.")
    }


def compile_source(function: str, backend: str, call: wire.Call) -> str:
    """With `fullgraph`, a graph break or the recompile limit raises, so nothing runs eagerly."""
    keywords: dict[str, object] = {"fullgraph": True}
    if count_calls(call) == 1 or "dynamic" in call.options:
        keywords["dynamic"] = call.options.get("dynamic", False)
    if backend != "inductor":
        keywords["backend"] = backend
    if options := compiler_options(call):
        keywords["options"] = options
    source = f"torch.compile({function}, {', '.join(f'{k}={x!r}' for k, x in keywords.items())})"
    freezes = options.get("freezing") and not call.requires_grad
    return f"torch.no_grad()({source})" if freezes else source


def function_path(call: wire.Call) -> str:
    """Such as "torch.nn.functional.gelu", "torch.Tensor.div_" or "operator.mul"."""
    if call.spelling == "operator":
        return f"operator.{SYMBOLS[call.callee]}"
    if call.form == "inplace" or call.spelling == "method":
        return f"torch.Tensor.{call.callee}"
    return f"torch_npu.{call.callee}" if call.callee.startswith("npu_") else f"torch.{call.callee}"


def arguments(
    call: wire.Call,
    inputs: Sequence[object],
    out: Sequence[object],
    dtype_named: Callable[[str], object],
) -> tuple[list[object], dict[str, object]]:
    """Those that go by position, and those that go by keyword.

    `inputs` and `out` are tensors for the adapter, and the names of variables for a repro.
    """
    if call.is_source:
        return [*inputs, *out], {}
    keywords = {} if call.spelling == "operator" else dict(call.args)
    by_position = [*inputs]
    if call.keywords:
        named = zip(call.keywords, by_position[-len(call.keywords) :])
        del by_position[-len(call.keywords) :]
        keywords.update((name, operand) for name, operand in named if operand is not None)
    for first, count in reversed(call.lists):
        by_position[first : first + count] = [by_position[first : first + count]]
    for name in DTYPE_ARGUMENTS:
        if isinstance(dtype := keywords.get(name), str):
            keywords[name] = dtype_named(dtype)
    if call.positional:
        by_position += [keywords.pop(name) for name in list(call.args)[: call.positional]]
    if out:
        keywords["out"] = tuple(out) if len(out) > 1 else out[0]
    return by_position, keywords


class Conversion(NamedTuple):
    """A step from a strided view towards the tensor that the call gets."""

    expression: str  # of the tensor `x`, and of the fields of its `Placed`
    purpose: str  # completes "the device cannot ..."
    copies: bool  # its result has memory of its own

    def source(self, variable: str, placed: wire.Placed) -> str:
        return self.expression.format(
            x=variable, format=placed.format, names=literal([*placed.names])
        )


TO_SPARSE = Conversion("{x}.to_sparse()", "make it sparse", copies=True)
CAST_FORMAT = Conversion(
    "torch_npu.npu_format_cast({x}, {format})", "store it in format {format}", copies=True
)
NAME_DIMS = Conversion("{x}.refine_names(*{names})", "name its dimensions", copies=False)


def conversions(placed: wire.Placed) -> list[Conversion]:
    # A format that is not blocked is row-major, as every upload is. A cast would only undo a view.
    steps = [TO_SPARSE] if placed.sparse else [CAST_FORMAT] if placed.blocked else []
    return [*steps, NAME_DIMS] if placed.names else steps
