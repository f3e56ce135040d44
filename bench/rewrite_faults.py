"""Wrong rewrites to plant in Inductor's graph passes, for a blind benchmark.

`plant(names)` installs some of `FAULTS` in this process. Each takes several operator calls to
show. Run this file to check that each example is wrong with its fault and right without it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

aten = torch.ops.aten
prims = torch.ops.prims


class Fault(NamedTuple):
    description: str
    # Returns the node that replaces the given one, or None.
    rewrite: Callable[[Node], Node | None]
    example: Callable[..., Any]
    make_inputs: Callable[[], tuple[Tensor, ...]]


# Matching and building


def _is(node: object, *targets: object) -> bool:
    return isinstance(node, Node) and node.op == "call_function" and node.target in targets


def _arg(node: Node, index: int, name: str = "", default: object = None) -> Any:
    return node.args[index] if index < len(node.args) else node.kwargs.get(name, default)


def _val(node: Node) -> Any:
    return node.meta.get("val")


def _is_tensor(node: Any) -> bool:
    return isinstance(node, Node) and isinstance(_val(node), Tensor)


def _dim(dim: int, node: Node) -> int:
    return dim % max(int(_val(node).ndim), 1)


def _equal(a: Any, b: Any) -> bool:
    """Compares sizes without adding a guard."""
    return statically_known_true(a == b)


def _same_type(a: Any, b: Any) -> bool:
    return (
        isinstance(a, Tensor)
        and isinstance(b, Tensor)
        and (a.dtype, a.device, a.ndim) == (b.dtype, b.device, b.ndim)
        and all(map(_equal, a.shape, b.shape))
    )


def _same_strides(a: Tensor, b: Tensor) -> bool:
    return all(_equal(a.shape[d], 1) or _equal(a.stride(d), b.stride(d)) for d in range(a.ndim))


def _call(node: Node) -> str | None:
    """Names the call in the user's program that a node came from."""
    sources = node.meta.get("from_node")
    name = None
    while sources:
        name, sources = sources[0].name, sources[0].from_node
    return name


def _separate_calls(a: Node, b: Node) -> bool:
    """False for two parts of one operator's decomposition, and where the origin is unknown."""
    first, second = _call(a), _call(b)
    return first is not None and second is not None and first != second


def _producer(node: Node, index: int, *targets: object) -> Node | None:
    """Returns an argument of the node, if another call made it with one of the targets."""
    arg: Node = _arg(node, index)
    return arg if _is(arg, *targets) and _separate_calls(arg, node) else None


def _emit(before: Node, target: Any, *args: Any, **kwargs: Any) -> Node:
    mode = _val(before).fake_mode
    guards = mode.shape_env.suppress_guards() if mode.shape_env else contextlib.nullcontext()
    with mode, guards, enable_python_dispatcher():
        val = target(*map_arg(args, _val), **kwargs)
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, args, kwargs)
    node.meta["val"] = val
    for key in ("stack_trace", "from_node", "source_fn_stack", "original_aten"):
        if key in before.meta:
            node.meta[key] = before.meta[key]
    return node


def _span(node: Node, first: int) -> tuple[int, range] | None:
    """Returns the dim and indices of a slice whose dim is argument `first`, if they are static."""
    base = _arg(node, 0)
    dim = _dim(_arg(node, first, "dim", 0), base)
    size = _val(base).shape[dim]
    start, end = _arg(node, first + 1, "start"), _arg(node, first + 2, "end")
    step = _arg(node, first + 3, "step", 1)
    if not all(v is None or isinstance(v, int) for v in (size, start, end, step)):
        return None
    return dim, range(size)[start:end:step]


# The rewrites


def _merge_slices(node: Node) -> Node | None:
    if not _is(node, aten.slice.Tensor) or not (inner := _producer(node, 0, aten.slice.Tensor)):
        return None
    first, second = _span(inner, 1), _span(node, 1)
    if not first or not second or first[0] != second[0] or not second[1]:
        return None
    (dim, a), (_, b) = first, second
    start = a.start + b.start  # Should be b.start * a.step.
    step = a.step * b.step
    end = start + (len(b) - 1) * step + 1
    return _emit(node, aten.slice.Tensor, _arg(inner, 0), dim, start, end, step)


def _sink_flip(node: Node) -> Node | None:
    if not _is(node, aten.cumsum.default, aten.cumprod.default):
        return None
    flip = _producer(node, 0, prims.rev.default, aten.flip.default)
    if not flip:
        return None
    # Should leave a flip of the scanned dim alone.
    scan = _emit(node, node.target, _arg(flip, 0), *node.args[1:], **node.kwargs)
    return _emit(node, flip.target, scan, _arg(flip, 1, "dims"))


def _merge_casts(node: Node) -> Node | None:
    cast = prims.convert_element_type.default
    if not _is(node, cast) or not (inner := _producer(node, 0, cast)):
        return None
    x = _arg(inner, 0)
    source, middle, result = (_val(n).dtype for n in (x, inner, node))
    if source.is_complex or middle.is_complex or result.is_complex:
        return None
    if middle.itemsize < source.itemsize:  # A type as wide can still lose values.
        return None
    return _emit(node, aten.clone.default, x) if source == result else _emit(node, cast, x, result)


def _hoist_scale(node: Node) -> Node | None:
    if not _is(node, aten.amax.default, aten.amin.default, aten.max.default, aten.min.default):
        return None
    scale = _producer(node, 0, aten.mul.Tensor, aten.div.Tensor)
    if not scale:
        return None
    x, factor = _arg(scale, 0), _arg(scale, 1)
    if not _is_tensor(x) or type(factor) not in (int, float) or factor == 0:
        return None
    if not _val(x).is_floating_point():
        return None
    # Should swap max and min for a negative factor.
    reduced = _emit(node, node.target, x, *node.args[1:], **node.kwargs)
    return _emit(node, scale.target, reduced, factor)


def _merge_pads(node: Node) -> Node | None:
    pad = aten.constant_pad_nd.default
    if not _is(node, pad) or not (inner := _producer(node, 0, pad)):
        return None
    first, second = _arg(inner, 1), _arg(node, 1)
    if not all(isinstance(n, int) and n >= 0 for n in (*first, *second)):
        return None
    widths = [a + b for a, b in itertools.zip_longest(first, second, fillvalue=0)]
    # Should compare the two fill values.
    return _emit(node, pad, _arg(inner, 0), widths, _arg(node, 2, "value", 0))


def _cancel_split_cat(node: Node) -> Node | None:
    if not _is(node, aten.cat.default):
        return None
    parts = _arg(node, 0)
    if not parts or not all(_is(part, operator.getitem) for part in parts):
        return None
    split = _arg(parts[0], 0)
    if not _is(split, aten.split.Tensor, aten.split_with_sizes.default):
        return None
    if any(_arg(part, 0) is not split for part in parts) or not _separate_calls(split, node):
        return None
    x = _arg(split, 0)
    if _dim(_arg(split, 2, "dim", 0), x) != _dim(_arg(node, 1, "dim", 0), node):
        return None
    # Should not sort.
    if sorted(_arg(part, 1) for part in parts) != list(range(len(_val(split)))):
        return None
    return _emit(node, aten.clone.default, x, memory_format=torch.contiguous_format)


def _fuse_mm_sub(node: Node) -> Node | None:
    if not _is(node, aten.sub.Tensor) or node.kwargs:
        return None
    for side in (0, 1):
        mm, bias = _producer(node, side, aten.mm.default), _arg(node, 1 - side)
        if not mm or len(mm.users) != 1 or not _is_tensor(bias):
            continue
        product = _val(mm)
        if not product.is_floating_point() or not _same_type(product, _val(node)):
            continue
        if _val(bias).dtype != product.dtype or _val(bias).device != product.device:
            continue
        if any(_equal(n, 0) for operand in mm.all_input_nodes for n in _val(operand).shape):
            continue
        # Should negate alpha instead when the product is on the right.
        return _emit(node, aten.addmm.default, bias, *mm.args, beta=-1)
    return None


def _drop_snapshot(node: Node) -> Node | None:
    if not _is(node, aten.clone.default):
        return None
    x: Node = _arg(node, 0)
    if x.op != "placeholder":
        return None
    # Takes the write-back for a sign that the graph owns the buffer, but it overwrites the copy.
    for user in x.users:
        writes_x = _is(user, aten.copy_.default) and _arg(user, 0) is x
        if writes_x and _separate_calls(_arg(user, 1), node):
            return x
    return None


def _drop_dead_store(node: Node) -> Node | None:
    store = aten.slice_scatter.default
    if not _is(node, store) or not (inner := _producer(node, 0, store)):
        return None
    first, second = _span(inner, 2), _span(node, 2)
    if not first or not second or first[0] != second[0]:
        return None
    a, b = first[1], second[1]
    if not a or not b or a.start < b.start or a[-1] >= b.stop:  # Should look at b.step too.
        return None
    return _emit(node, store, _arg(inner, 0), *node.args[1:], **node.kwargs)


def _reuse_twin(node: Node) -> Node | None:
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or op.namespace != "aten":
        return None
    if op.is_view or op._schema.is_mutable or torch.Tag.nondeterministic_seeded in op.tags:
        return None
    x = _arg(node, 0)
    if not _is_tensor(x):
        return None
    for twin in sorted(x.users):
        # The two should have the same keyword arguments. True twins are left to Inductor.
        if (
            twin < node
            and _is(twin, op)
            and twin.args == node.args
            and twin.kwargs != node.kwargs
            and _same_type(_val(twin), _val(node))
            and _separate_calls(twin, node)
        ):
            return _emit(node, aten.clone.default, twin)
    return None


def _drop_softmax_shift(node: Node) -> Node | None:
    # Softmax and its relatives start with y - amax(y), which cancels a constant added to y.
    if not _is(node, aten.sub.Tensor) or node.kwargs:
        return None
    shifted, peak = _producer(node, 0, aten.add.Tensor, aten.sub.Tensor), _arg(node, 1)
    if not shifted or not _is(peak, aten.amax.default):
        return None
    if _arg(peak, 0) is not shifted or not _arg(peak, 2, "keepdim", False):
        return None
    x, shift = _arg(shifted, 0), _arg(shifted, 1)
    if not _is_tensor(x) or not _is_tensor(shift) or not _same_type(_val(x), _val(shifted)):
        return None
    if not _val(shift).ndim or not _equal(_val(shift).shape[-1], 1):  # Should be the softmax dim.
        return None
    return _emit(node, node.target, x, _emit(node, peak.target, x, *peak.args[1:], **peak.kwargs))


_OPPOSITES = {
    getattr(a, overload): getattr(b, overload)
    for pair in ((aten.lt, aten.ge), (aten.gt, aten.le))
    for a, b in (pair, pair[::-1])
    for overload in ("Tensor", "Scalar")
}


def _invert_comparison(node: Node) -> Node | None:
    if not _is(node, aten.logical_not.default, aten.bitwise_not.default):
        return None
    comparison = _producer(node, 0, *_OPPOSITES)
    if not comparison:
        return None
    # Should be for integers only: both comparisons are false for NaN.
    return _emit(node, _OPPOSITES[comparison.target], *comparison.args)


# The examples


def _randn(*shapes: tuple[int, ...]) -> Callable[[], tuple[Tensor, ...]]:
    def make() -> tuple[Tensor, ...]:
        generator = torch.Generator().manual_seed(0)
        return tuple(3 * torch.randn(shape, generator=generator) for shape in shapes)

    return make


def _swap_halves(x: Tensor) -> Tensor:
    low, high = torch.split(x, 3, dim=1)
    return torch.cat([high, low], dim=1)


def _snapshot(x: Tensor) -> Tensor:
    before = x.clone()
    x.add_(1)
    return before


def _two_stores(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    x[1:4] = a
    x[::2] = b
    return x


FAULTS: dict[str, Fault] = {
    "slice-step": Fault(
        "Merges two slices without scaling the second start by the first step.",
        _merge_slices,
        lambda x: x[::2][1:] + 1,
        _randn((8, 3)),
    ),
    "flip-scan": Fault(
        "Moves a flip past a cumulative sum or product, even along the scanned dim.",
        _sink_flip,
        lambda x: x.flip(1).cumsum(1),
        _randn((3, 5)),
    ),
    "cast-width": Fault(
        "Skips an intermediate cast to any type that is as wide as the source.",
        _merge_casts,
        lambda x: x.to(torch.int32).to(torch.float32),
        _randn((3, 5)),
    ),
    "max-scale": Fault(
        "Moves a scalar factor out of a max or min reduction, whatever its sign.",
        _hoist_scale,
        lambda x: (x * -2).amax(1),
        _randn((3, 5)),
    ),
    "pad-value": Fault(
        "Merges two constant pads that have different fill values.",
        _merge_pads,
        lambda x: F.pad(F.pad(x, (1, 1), value=2.0), (0, 1, 1, 0)),
        _randn((3, 5)),
    ),
    "split-cat-order": Fault(
        "Cancels a cat of all the pieces of a split, whatever their order.",
        _cancel_split_cat,
        _swap_halves,
        _randn((3, 6)),
    ),
    "mm-sub-side": Fault(
        "Fuses c - a @ b into addmm as if it were a @ b - c.",
        _fuse_mm_sub,
        lambda a, b, c: c - a @ b,
        _randn((3, 4), (4, 5), (3, 5)),
    ),
    "clone-alias": Fault(
        "Removes the clone of an input that is then written in place.",
        _drop_snapshot,
        _snapshot,
        _randn((3, 5)),
    ),
    "dead-store": Fault(
        "Drops a write to a slice that a later, strided write spans but does not cover.",
        _drop_dead_store,
        _two_stores,
        _randn((6, 2), (3, 2), (3, 2)),
    ),
    "cse-kwargs": Fault(
        "Takes two calls that differ only in keyword arguments for a common subexpression.",
        _reuse_twin,
        lambda x: x.var(1, correction=0) + x.var(1, correction=1),
        _randn((3, 5)),
    ),
    "softmax-shift": Fault(
        "Drops a shift before softmax if it is constant along the last dim, whatever the dim.",
        _drop_softmax_shift,
        lambda x, shift: torch.softmax(x + shift, 0),
        _randn((3, 5), (3, 1)),
    ),
    "not-compare": Fault(
        "Turns a negated comparison into the opposite comparison, which is wrong for NaN.",
        _invert_comparison,
        lambda x: ~(x < 0),
        lambda: (torch.tensor([-1.0, float("nan"), 1.0]),),
    ),
}


# Planting

_planted: list[Fault] = []


def _erase_unused(node: Node) -> None:
    """Erases a node, and the producers that only it kept alive."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.op == "call_function" and not (node._erased or node.users or node.is_impure()):
            pending.extend(node.all_input_nodes)
            node.graph.erase_node(node)


def _apply(fault: Fault, gm: GraphModule) -> None:
    for node in list(gm.graph.nodes):
        if node.op != "call_function" or not node.users or not _is_tensor(node):
            continue
        previous = node.prev
        try:
            new = fault.rewrite(node)
        except Exception:  # An argument of a form that the rewrite does not know.
            new = None
        if new and _same_type(_val(new), _val(node)) and _same_strides(_val(new), _val(node)):
            node.replace_all_uses_with(new)
            _erase_unused(node)
        else:
            while node.prev is not previous:
                gm.graph.erase_node(node.prev)


@functools.cache
def _install() -> None:
    compile_fx: Any = importlib.import_module("torch._inductor.compile_fx")
    original = compile_fx.post_grad_passes

    @functools.wraps(original)
    def post_grad_passes(gm: GraphModule, *args: Any, **kwargs: Any) -> Any:
        for fault in _planted:
            _apply(fault, gm)
        return original(gm, *args, **kwargs)

    compile_fx.post_grad_passes = post_grad_passes


def plant(names: Iterable[str]) -> None:
    """Makes these the faults of every later compilation in this process."""
    chosen = sorted(set(names))
    _planted[:] = [FAULTS[name] for name in chosen]
    _install()
    # Keeps graphs compiled with other faults, or with none, apart in Inductor's caches.
    config: Any = importlib.import_module("torch.compiler.config")
    tag = config.cache_key_tag.partition("+faults-")[0]
    if chosen:
        digest = hashlib.sha256(Path(__file__).read_bytes() + " ".join(chosen).encode())
        tag += "+faults-" + digest.hexdigest()[:16]
    config.cache_key_tag = tag
    config._config["cache_key_tag"].env_value_default = tag  # What other threads see.


def _agrees(fault: Fault) -> bool:
    torch.compiler.reset()
    expected = fault.example(*fault.make_inputs())
    actual = torch.compile(fault.example, fullgraph=True)(*fault.make_inputs())
    if not _same_type(actual, expected):
        raise AssertionError("the shape or dtype changed")
    return torch.allclose(actual.double(), expected.double(), rtol=1e-4, atol=1e-4, equal_nan=True)


def main() -> int:
    passed = 0
    for name, fault in FAULTS.items():
        plant([])
        right_without = _agrees(fault)
        plant([name])
        wrong_with = not _agrees(fault)
        if not right_without:
            print(f"{name}: wrong with no fault planted")
        if not wrong_with:
            print(f"{name}: does not show")
        passed += right_without and wrong_with
    print(f"{passed} of {len(FAULTS)} examples are wrong with their fault and right without it")
    return 0 if passed == len(FAULTS) else 1


if __name__ == "__main__":
    sys.exit(main())
