"""What Inductor does with each member of a combined function, to guide `fuzz`.

It wraps private parts of Inductor. One that a version lacks gives no signals.
"""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from torch._inductor import pattern_matcher, scheduler
from torch.fx.passes import graph_transform_observer

from opsieve.adapters.together import member_in

# By the member's number. A function that is compiled alone has None.
noted: dict[int | None, set[str]] = collections.defaultdict(set)


def note(node: Any, signal: str) -> None:
    noted[member_in(node.meta.get("stack_trace") or "")].add(signal)


def name_of(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target))


def calls(nodes: Iterable[Any]) -> list[Any]:
    return [node for node in nodes if node.op.startswith("call_")]


def watch_pass(run: Callable[..., Any], observer: Any, *args: Any) -> Any:
    before = set(calls(observer.gm.graph.nodes))
    returned = run(observer, *args)
    for node in before.symmetric_difference(calls(observer.gm.graph.nodes)):
        change = "removes" if node in before else "adds"
        note(node, f"pass {observer.passname} {change} {name_of(node)}")
    return returned


def watch_pattern(run: Callable[..., Any], entry: Any, match: Any, graph: Any, node: Any) -> Any:
    handler = getattr(entry, "pattern_name", None) or getattr(entry, "handler", None)
    name = getattr(handler, "__name__", handler)
    note(node, f"pattern {name} matches {sorted(set(map(name_of, match.nodes)))}")
    return run(entry, match, graph, node)


def watch_kernels(run: Callable[..., Any], own: Any, *args: Any) -> Any:
    for kernel in own.nodes:
        parts = [x for x in kernel.get_nodes() if x.node is not None]
        for part in parts:
            kind = type(getattr(part.node, "data", part.node)).__name__
            for node in calls(part.node.get_origins()):
                writes = " in place" if part.has_aliasing_or_mutation() else ""
                dtype = getattr(node.meta.get("val"), "dtype", "")
                note(node, f"lowers {name_of(node)} of {dtype} in {kind}{writes}")
        roots = [x for part in parts if (x := part.node.get_origin_node()) is not None]
        for first, second in itertools.permutations(roots[:16], 2):
            if first in second.all_input_nodes:
                note(second, f"fuses {name_of(first)} with {name_of(second)}")
    return run(own, *args)


@functools.cache
def install() -> None:
    observer = graph_transform_observer.GraphTransformObserver
    entries = pattern_matcher.PatternEntry.__subclasses__()
    for owner, name, watch in [
        (observer, "apply_gm_pass", watch_pass),
        (observer, "apply_graph_pass", watch_pass),
        *((entry, "apply", watch_pattern) for entry in entries),
        (scheduler.Scheduler, "codegen", watch_kernels),
    ]:
        if (run := getattr(owner, name, None)) is not None:
            setattr(owner, name, functools.partialmethod(watching, watch, run))


def watching(own: Any, watch: Callable[..., Any], run: Callable[..., Any], *args: Any) -> Any:
    return watch(run, own, *args)
