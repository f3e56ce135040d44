"""What a kernel may be beside a function: an autograd.Function, or an operator of torch.library."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]
Parameter = inspect.Parameter


def autograd_class(function: object) -> Any:
    """The autograd.Function that it is, or whose `apply` it is. Else None."""
    owner: Any = getattr(function, "__self__", function)
    torch = sys.modules.get("torch")
    is_class = torch is not None and isinstance(owner, type)
    return owner if is_class and issubclass(owner, sys.modules["torch"].autograd.Function) else None


def schema_of(function: Any) -> Any:
    """That of a custom operator with one overload, in any of its forms. Else None."""
    form = type(function).__name__
    if form == "CustomOpDef":
        return function._opoverload._schema
    if form == "OpOverloadPacket" and function.overloads() == ["default"]:
        function = function.default
    return function._schema if type(function).__name__ == "OpOverload" else None


def written_positions(function: Function) -> list[int]:
    arguments = getattr(schema_of(function), "arguments", [])
    return [i for i, x in enumerate(arguments) if x.alias_info and x.alias_info.is_write]


def signature_of(function: Function) -> inspect.Signature | None:
    """None for a function that is written in C."""
    if (schema := schema_of(function)) is not None:
        return inspect.Signature(
            [
                Parameter(
                    x.name,
                    Parameter.KEYWORD_ONLY if x.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
                    default=x.default_value if x.has_default_value() else Parameter.empty,
                )
                for x in schema.arguments
            ]
        )
    if (owner := autograd_class(function)) is not None:
        base = sys.modules["torch"].autograd.Function
        parameters = [*inspect.signature(owner.forward).parameters.values()]
        sets_up = getattr(owner, "setup_context", None) is not getattr(base, "setup_context", None)
        has_context = not sets_up and parameters[0].kind != Parameter.VAR_POSITIONAL
        return inspect.Signature(parameters[has_context:])
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


def call(function: Function, operands: tuple[object, ...], keywords: dict[str, object]) -> Any:
    if (owner := autograd_class(function)) is None:
        return function(*operands, **keywords)
    signature = signature_of(function)
    assert signature is not None
    bound = signature.bind(*operands, **keywords)  # `apply` takes all by position
    bound.apply_defaults()
    return owner.apply(*bound.args)
