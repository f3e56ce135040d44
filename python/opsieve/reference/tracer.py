"""Records the ATen calls of a reference as a program. ops/program/trace.cpp is the other side.

The program starts from what is exact: integers, masks, and copies of the inputs. So the reference
may branch and loop on those.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from opsieve.reference.calling import Tensors
from opsieve.reference.elements import Bytes, Described, Elements, Untraceable, type_of
from opsieve.reference.rewrites import REWRITES
from opsieve.trace.calls import Arguments, Overload, overload_of, tensors_in

MOST_ELEMENTS = 1 << 22  # of all the values of a program
TERMS_PER_ELEMENT = 64  # of a matrix product, that take as long to bound

# Each element of their results is an element of an operand, or the argument `value`.
MOVES = re.compile(
    r"(cat|stack|clone|copy|fill|zero|repeat|flip|roll|tril|triu|where|masked_(fill|select|scatter)"
    r"|(_unsafe_)?index|index_(select|copy|fill)|gather|take|embedding|diag_embed|constant_pad_nd"
    r"|(slice|select|diagonal)_(scatter|backward)|_?(unsafe_)?index_put(_impl)?|scatter)_?"
)
PLACES = ("index", "indices", "mask", "condition")  # their operands that say where
FILLS = re.compile(r"(new_)?(zeros|ones|full)(_like)?|scalar_tensor|eye|arange|linspace")
ORDERS = ("argmax", "argmin", "topk", "sort", "kthvalue", "median")
PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")
READS = ("numpy", "__array__", "__dlpack__", "tolist", "data_ptr")  # that no ATen call shows


class TooLarge(Untraceable):
    pass


def holds_all(wide: torch.dtype, narrow: torch.dtype) -> bool:
    if wide == narrow or narrow == torch.bool:
        return True
    both = wide.is_floating_point and narrow.is_floating_point
    return both and torch.finfo(wide).bits > torch.finfo(narrow).bits


def may_overflow(source: torch.Tensor, result: torch.Tensor) -> bool:
    """A float that an integer dtype does not hold may become any integer."""
    if not source.is_floating_point() or result.is_floating_point() or result.dtype == torch.bool:
        return False
    return not result.double().equal(source.double().trunc())


def writes_twice(name: str, named: Arguments) -> bool:
    """Either value may then stay, which only the operator's oracle allows for."""
    if name.startswith("scatter"):
        index = named["index"].long()
        counts = torch.zeros_like(named["self"], dtype=torch.int64)
        return bool(counts.scatter_add_(named["dim"], index, torch.ones_like(index)).gt(1).any())
    if "index_put" not in name:
        return False
    counts = torch.zeros_like(named["self"], dtype=torch.int64)
    torch.ops.aten.index_put_(counts, named["indices"], torch.tensor(1), True)
    return bool(counts.gt(1).any())


def has_two_gradients(factors: torch.Tensor, product: torch.Tensor) -> bool:
    """Eager PyTorch divides the product by each factor, but multiplies the others while it is
    traced or compiled. The two differ where the product has left the normal range."""
    if not factors.requires_grad or not factors.all():
        return False
    return not (product.isfinite() & (product.abs() >= torch.finfo(product.dtype).tiny)).all()


def is_in_backward() -> bool:
    return bool(getattr(torch._C, "_current_graph_task_id", lambda: -1)() != -1)


def has_plain_numbers(args: Sequence[object], tensor: torch.Tensor) -> bool:
    """Whether a kernel compares with the same Python numbers in whichever precision it has."""
    floats = [x for x in args if isinstance(x, float)]
    return not floats or torch.tensor(floats, dtype=tensor.dtype).tolist() == floats


class Tracer(TorchDispatchMode):
    def __init__(self, data: Bytes) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.elements = Elements(data)
        self.nodes: list[Described] = []
        self.terms = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or each new worker would import it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        overload, kwargs = overload_of(func), kwargs or {}
        if overload.is_composite:  # as under inference_mode
            with self:
                return func.decompose(*args, **kwargs)
        if not overload.computes or (overload.is_aten and FILLS.fullmatch(overload.bare_name)):
            return func(*args, **kwargs)
        if not overload.is_aten:
            raise Untraceable(f"there is no oracle for {overload.name}")
        with torch._C.DisableTorchFunction():
            returned = self.run(overload, args, kwargs)
        if self.elements.count + self.terms // TERMS_PER_ELEMENT > MOST_ELEMENTS:
            raise TooLarge("the case is too large to derive a bound for")
        return returned

    def run(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        name, named = overload.bare_name, overload.bind(args, kwargs)
        tensors = tensors_in(named.values())
        computed = [shadow for x in tensors if (shadow := self.elements.shadow(x)) is not None]
        if name == "_to_copy":
            return self.cast(args[0], overload.func(*args, **kwargs))
        if MOVES.fullmatch(name) and not named.get("accumulate") and "reduce" not in named:
            places = tensors_in(named.get(place) for place in PLACES)
            open_places = [shadow for x in places if (shadow := self.elements.shadow(x))]
            casts = name.startswith("copy") and args[0].dtype != getattr(args[1], "dtype", None)
            if not open_places and writes_twice(name, named):
                return self.compute(overload, args, kwargs)
            if not open_places:
                return (self.move if computed or casts else self.move_exact)(overload, args, kwargs)
            if not name.startswith(("where", "masked_fill")):
                raise Untraceable(f"{name} takes its places from {open_places[0].source}")
        # A negative power of an integer has no one right answer, and its oracle knows that.
        if not computed and name != "pow" and not any(x.is_floating_point() for x in tensors):
            returned = overload.func(*args, **kwargs)
            if not any(x.is_floating_point() for x in tensors_in([returned])):
                return returned
        if name in ORDERS:
            return self.order(overload, args, kwargs, is_exact=not computed)
        if overload.name in REWRITES:
            return self.rewrite(overload, args, kwargs)
        is_square = overload.name == "aten::mul.Tensor" and args[0] is args[1]
        if is_square and args[0].is_floating_point():  # which cannot be negative
            return self.compute(overload_of(torch.ops.aten.pow.Tensor_Scalar), (args[0], 2), {})
        return self.compute(overload, args, kwargs, may_fold=not computed)

    def compute(
        self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments, may_fold: bool = False
    ) -> Any:
        operands: list[Described] = []

        def described(tensor: torch.Tensor) -> Described:
            operands.append(self.elements.operand(tensor))
            return {**type_of(tensor), "fill": 0, "storage": str(len(operands) - 1)}

        case = {**overload.describe(overload.bind(args, kwargs), described), "call": "function"}
        returned = overload.func(*args, **kwargs)
        results = tensors_in([returned])
        if not results:
            raise Untraceable(f"it reads a computed value in Python, through {overload.name}")
        if overload.bare_name == "prod" and has_two_gradients(args[0], results[0]):
            raise Untraceable("it takes the gradient of a product outside the normal range")
        is_mask = results[0].dtype == torch.bool and not is_in_backward()
        if may_fold and is_mask and has_plain_numbers(args, tensors_in(args)[0]):
            return returned
        if overload.bare_name.startswith("nll_loss"):
            del results[1:]  # the total weight counts as exact
        if overload.bare_name in PRODUCTS:
            self.terms += results[0].numel() * args[-1].shape[-2]
        values = [{**type_of(x), "first": self.elements.take(x.numel())} for x in results]
        for result, value in zip(results, values):
            if overload.written and any(result is x for x in tensors_in([args, *kwargs.values()])):
                self.elements.write(result, value["first"])
            else:
                self.elements.define(result, overload.bare_name, value["first"])
        if any(x.numel() for x in results):
            node = {"name": overload.name, "case": json.dumps(case), "backward": is_in_backward()}
            self.nodes.append({**node, "operands": operands, "results": values})
        return returned

    def cast(self, source: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        shadow = self.elements.shadow(source)
        if shadow is not None and holds_all(result.dtype, source.dtype):
            self.elements.define(result, shadow.source, self.elements.numbers(source))
            return result
        # A kernel need not round where the reference does, but it must quantize where that does.
        rounds = result.is_floating_point() and result.element_size() > 1
        if shadow is None and (
            not (rounds or may_overflow(source, result))
            or holds_all(result.dtype, source.dtype)
            or result.to(source.dtype).equal(source)
        ):
            self.elements.name(result, self.elements.name_of(source))
            return result
        to_copy = overload_of(torch.ops.aten._to_copy.default)
        rounded: torch.Tensor = self.compute(to_copy, (source,), {"dtype": result.dtype})
        return rounded

    def move_exact(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        returned = overload.func(*args, **kwargs)
        self.elements.name(returned, self.elements.name_of(tensors_in(args)[0]))
        return returned

    def move(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        """Makes the same call on the elements' numbers."""
        named = overload.bind(args, kwargs)
        written = named[overload.written[0]] if overload.written else None
        result = overload.func(*args, **kwargs) if written is None else written

        def numbers(name: str, x: Any) -> Any:
            if isinstance(x, (list, tuple)) and tensors_in(x) and name not in PLACES:
                return [numbers(name, item) for item in x]
            if name == "value" and not isinstance(x, torch.Tensor):
                return self.elements.leaf(torch.full([1], x, dtype=result.dtype))
            if name in PLACES or not isinstance(x, torch.Tensor):
                return x
            if name in overload.written:
                return self.elements.numbers(x, to_write=True)
            own = self.elements.numbers(
                x if x.dtype == result.dtype else self.cast(x, x.to(result.dtype))
            )
            return own if written is None else own.clone()  # the two may overlap

        shadows = [numbers(name, x) for name, x in zip(overload.names, args)]
        moved = overload.func(*shadows, **{k: numbers(k, x) for k, x in kwargs.items()})
        if written is not None:
            return overload.func(*args, **kwargs)
        self.elements.define(result, overload.bare_name, moved)
        return result

    def order(
        self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments, is_exact: bool
    ) -> Any:
        returned = overload.func(*args, **kwargs)
        for result in tensors_in([returned]):
            if not (is_exact and result.is_floating_point()):
                self.elements.define(result, overload.bare_name, None)
        return returned

    def rewrite(self, overload: Overload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        first, *others = tensors_in([overload.func(*args, **kwargs)])
        for other in others:
            if not other.is_floating_point():
                self.elements.define(other, overload.bare_name, None)
        is_exact = overload.bare_name in ("max", "min")
        with self:
            wide = [
                x.float() if torch.is_tensor(x) and x.element_size() < 4 and not is_exact else x
                for x in args
            ]
            first = REWRITES[overload.name](*wide, **kwargs).to(first.dtype)
        return (first, *others) if others else first


class ReadGuard(TorchFunctionMode):
    """A float that leaves PyTorch would come back as a constant, with no bound on its error."""

    def __init__(self, elements: Elements) -> None:
        super().__init__()
        self.elements = elements

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in READS and (args[0].is_floating_point() or self.elements.shadow(args[0])):
            raise Untraceable(f"it reads a tensor outside PyTorch, through {name}")
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def attention_in_steps() -> Iterator[None]:
    """The switch is that of the CPU's fused kernel too."""
    was_enabled = torch.backends.cuda.flash_sdp_enabled()
    torch.backends.cuda.enable_flash_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_flash_sdp(was_enabled)


def trace(
    reference: Callable[[Tensors], Tensors], tensors: Tensors, names: Sequence[str], data: Bytes
) -> Described:
    """`names` are those of the first tensors. Raises Untraceable."""
    tracer = Tracer(data)
    for tensor, name in zip(tensors, names):
        tracer.elements.name(tensor, name)
    with attention_in_steps(), ReadGuard(tracer.elements), tracer:
        outputs = reference(tensors)
    wires, own = [tracer.elements.operand(x) for x in outputs], [data.add(x) for x in outputs]
    return {"leaves": tracer.elements.leaves, "nodes": tracer.nodes, "outputs": wires, "own": own}
