"""A kernel as its author declares it, and the manifest that oracles/manifest.cpp reads."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opsieve import callables, dimensions
from opsieve.callables import Function
from opsieve.inputs import Between, Input, OneOf
from opsieve.sizes import Sizes, least_integer

__all__ = ["Function", "Input", "Kernel", "as_list", "kernel", "manifest_entry", "plain"]


def plain(value: object) -> object:
    """As JSON can hold it. A dtype becomes its name."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset, range)):
        return [plain(item) for item in value]
    if hasattr(value, "item"):  # a NumPy number
        return value.item()
    return value if value is None or isinstance(value, (bool, int, float, str)) else str(value)


def as_list(value: Any) -> list[Any]:
    """Of a function's results, or of a keyword's values."""
    return [*value] if isinstance(value, (tuple, list)) else [] if value is None else [value]


class Kernel:
    """A function, with its operator and the calls that it takes. Calling it calls the function."""

    __name__: str
    # For one that release 1 has pickled.
    dims: Mapping[str, Any] = {}
    varying: Mapping[str, OneOf | Between] = {}
    results: Sequence[str] | None = None
    stores_16bit: bool | Sequence[str] = False

    def __init__(
        self,
        function: Function,
        *,
        op: str | None = None,
        reference: Function | None = None,
        inputs: Mapping[str, Any] | Sequence[Any] | None = None,
        dims: Mapping[str, Any] | None = None,
        results: str | Sequence[str] | None = None,
        stores_16bit: bool | str | Sequence[str] = False,
        slack: float | None = None,
        **takes: object,
    ) -> None:
        if not callable(function):
            raise TypeError(f"the kernel must be a function, not {type(function).__name__}")
        if (reference is None) != (inputs is None) or (op and reference):
            raise ValueError("give either op=, or both reference= and inputs=")
        if reference is None and (dims or results or stores_16bit):
            raise ValueError("dims=, results= and stores_16bit= go with reference= and inputs=")
        functools.update_wrapper(self, function, updated=())
        if (schema := callables.schema_of(function)) is not None:
            self.__name__ = self.__qualname__ = schema.name.partition("::")[2]
        elif (owner := callables.autograd_class(function)) is not None:
            self.__name__, self.__qualname__ = owner.__name__, owner.__qualname__
        self.function, self.op, self.reference, self.slack = function, op, reference, slack
        named = inputs if isinstance(inputs, Mapping) else dict(enumerate(inputs or ()))
        self.inputs = {str(k): x if isinstance(x, Input) else Input(x) for k, x in named.items()}
        self.takes = {key: value for key, value in takes.items() if value is not None}
        self.keywords: Any = {}
        self.dims, self.results = dims or {}, results and as_list(results)
        self.stores_16bit = stores_16bit is True or as_list(stores_16bit or None)
        args: Any = self.takes.get("args", {})
        if isinstance(args, Mapping):
            self.varying = {k: x for k, x in args.items() if isinstance(x, (OneOf, Between))}
        if reference is not None:
            self.complete_inputs()
            self.keywords = {k: x for k, x in args.items() if k not in self.varying}
            self.takes.pop("args", None)
            self.sizes().check(self.takes.get("max_elements"))
        elif self.varying:
            raise ValueError("args: with op=, an argument varies unless it is given one value")

    def complete_inputs(self) -> None:
        self.inputs = {name: copy.copy(x) for name, x in self.inputs.items()}
        every = [*self.inputs.values()]
        for position in callables.written_positions(self.function):
            for declared in every[position : position + 1]:
                declared.updated = True
        if any(x.dtype is None for x in every):
            self.takes.setdefault("dtypes", ["float16", "bfloat16", "float32"])
            return
        # The dtype of the first input that holds numbers stands for the call's.
        first = next((x.dtype for x in every if not x.limit and not x.out), None)
        if first is None or "dtypes" in self.takes:
            raise ValueError("inputs: at least one must have no dtype of its own")
        self.takes["dtypes"] = as_list(first)
        for declared in every:
            declared.dtype = (
                None if declared.dtype == first and not declared.limit else declared.dtype
            )

    def sizes(self) -> Sizes:
        return Sizes(self.inputs, self.dims, self.takes.get("empty") is not False)

    def __call__(self, *operands: object, **keywords: object) -> Any:
        return callables.call(self.function, operands, {**self.keywords, **keywords})

    def new_results(self, *operands: object, **keywords: object) -> list[Any]:
        """Calls it, and returns its results but those that it was handed."""
        returned = self(*operands, **keywords)
        handed = [x for x, declared in zip(operands, self.inputs.values()) if declared.out]
        return [x for x in as_list(returned) if not any(x is out for out in handed)]

    def through(self, wrap: Callable[[Function], Function]) -> Kernel:
        """The same kernel with its function wrapped, as by torch.compile. Its reference is not."""
        wrapped = copy.copy(self)
        wrapped.function = wrap(lambda *x, **named: callables.call(self.function, x, named))
        return wrapped


def kernel(function: Function | None = None, /, **declared: Any) -> Any:
    """Says what a function of an `--impl` file takes: `@opsieve.kernel(dtypes=["float16"])`."""
    return Kernel(function, **declared) if function else functools.partial(Kernel, **declared)


def parameters_of(function: Function) -> dict[str, object]:
    signature = callables.signature_of(function)
    if signature is None:
        return {"parameters": [], "varargs": True, "varkw": True}
    every = list(signature.parameters.values())
    listed = [
        {"name": p.name, "positional": p.kind != p.KEYWORD_ONLY, "required": p.default is p.empty}
        for p in every
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    return {
        "parameters": listed,
        "varargs": any(p.kind == p.VAR_POSITIONAL for p in every),
        "varkw": any(p.kind == p.VAR_KEYWORD for p in every),
    }


def own_entry(kernel: Kernel) -> dict[str, Any]:
    """For oracles/own_manifest.cpp. The worker adds what only running the reference shows."""
    sizes, inputs = kernel.sizes(), []
    for name, declared in kernel.inputs.items():
        inputs.append({"name": name, **vars(declared)})
        if declared.offsets or declared.lengths:
            inputs[-1]["low"] = least_integer(declared, kernel.takes.get("empty") is not False)
    limits = [x.limit for x in kernel.inputs.values() if x.limit]
    formulas = [*sizes.formulas, *limits, *(side for need in sizes.needs for side in need[:2])]
    unlisted = {"choices": [], "low": 0, "high": 0}
    return {
        "inputs": plain(inputs),
        "formulas": {formula: dimensions.postfix(formula) for formula in formulas},
        **sizes.manifest(),
        "varying": [{"name": name, **unlisted, **vars(x)} for name, x in kernel.varying.items()],
        "stores_16bit": kernel.stores_16bit,
        "always_measured": kernel.slack is not None,
    }


def manifest_entry(name: str, function: Function) -> dict[str, Any]:
    if not isinstance(function, Kernel):
        return {"function": name, **parameters_of(function)}
    entry = {"function": name, "op": function.op or name, "takes": plain(function.takes)}
    if function.reference is not None:
        return {**entry, **own_entry(function)}
    # A module's __call__ takes anything, and its forward says what.
    own = function.function
    if callables.autograd_class(own) is None and callables.schema_of(own) is None:
        own = getattr(own, "forward", own)
    return {**entry, **parameters_of(own)}
