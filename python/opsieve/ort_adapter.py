"""ONNX Runtime on the CPU: each call is a model of one node, in opset 20."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import onnxruntime

from opsieve.foreign_adapter import INTEGERS, RANKED, WIDE, Claim, ForeignAdapter, claim

FLOATS = ["float16", *WIDE]  # its Python API takes no bfloat16
REALS = INTEGERS + FLOATS
ALL = ["bool", *REALS]
FINITE: dict[str, object] = {"finite": True, "empty": False}  # ONNX does not say what these give


def claims() -> Iterator[Claim]:
    def node(op: str, name: str, rest: str, dtypes: list[str], **takes: object) -> Claim:
        return claim(op, f'run("{name}", {rest})', dtypes, **takes)

    for op in ("add", "sub", "mul"):
        yield node(op, op.title(), "a, b", REALS)
    yield node("div", "Div", "a, b", FLOATS)
    # It may refuse a zero divisor even where there is nothing to divide.
    yield node("div", "Div", "a, b", INTEGERS, args={"rounding_mode": "trunc"}, empty=False)
    yield node("remainder", "Mod", "a, b", INTEGERS, empty=False)
    yield node("fmod", "Mod", "a, b, fmod=1", FLOATS)
    yield node("pow", "Pow", "a, b", FLOATS, finite=True)
    for op in ("maximum", "minimum"):
        yield node(op, op[:3].title(), "a, b", REALS, finite=True)
    comparisons = {"eq": "Equal", "lt": "Less", "gt": "Greater"}
    for op, name in {**comparisons, "le": "LessOrEqual", "ge": "GreaterOrEqual"}.items():
        yield node(op, name, "a, b", REALS)
    yield node("neg", "Neg", "a", REALS[1:])
    yield node("abs", "Abs", "a", REALS)
    for op in ("round", "reciprocal", "sqrt", "exp", "log", "sin", "cos", "sinh", "tanh", "erf"):
        yield node(op, op.title(), "a", FLOATS)
    for op in ("relu", "sigmoid"):
        yield node(op, op.title(), "a", FLOATS, finite=True)
    yield node("gelu", "Gelu", "a, approximate={approximate}", ["float32"], finite=True)
    yield node("where", "Where", "a, b, c", ALL)
    yield node("cat", "Concat", "*{tensors}, axis={dim}", ALL, empty=False)
    yield node("tril", "Trilu", "a, ints({diagonal}), upper=0", ALL)
    yield node("triu", "Trilu", "a, ints({diagonal}), upper=1", ALL)
    yield node("index_select", "Gather", "a, b.reshape(-1), axis={dim}", ALL, **RANKED)
    yield node("gather", "GatherElements", "a, b, axis={dim}", ALL, empty=False, **RANKED)

    along = "a, axes({dim}), keepdims={keepdim}"
    yield node("sum", "ReduceSum", along, [*WIDE, "int64"], **RANKED)
    yield node("mean", "ReduceMean", along, WIDE, empty=False, **RANKED)
    yield node("logsumexp", "ReduceLogSumExp", along, WIDE, **FINITE, **RANKED)
    for op in ("max", "min"):
        yield node(f"a{op}", f"Reduce{op.title()}", along, REALS, **FINITE, **RANKED)
        first = {"args": {"dim": 0}, **FINITE, **RANKED}
        yield node(f"arg{op}", f"Arg{op.title()}", "a, keepdims={keepdim}", REALS, **first)
    yield node("cumsum", "CumSum", "a, ints({dim})", [*WIDE, "int64"], **RANKED)
    top = "a, ints([{k}]), axis={dim}, largest={largest}, sorted={sorted}, outputs=2"
    yield node("topk", "TopK", top, REALS, **FINITE, **RANKED)
    for op, name in {"softmax": "Softmax", "log_softmax": "LogSoftmax"}.items():
        yield node(op, name, "a, axis={dim}", WIDE, **FINITE, **RANKED)
    for op in ("mm", "bmm"):
        yield node(op, "MatMul", "a, b", [*WIDE, "int32", "int64"])


class Adapter(ForeignAdapter):
    NAME = "ORT"
    PREAMBLE = """\
import functools
import numpy as np
import onnxruntime
from onnx import helper

@functools.lru_cache(256)
def session(op, dtypes, outputs, **attributes):
    types = map(helper.np_dtype_to_tensor_dtype, dtypes)
    given = [helper.make_tensor_value_info(f"x{i}", t, None) for i, t in enumerate(types)]
    wanted = [helper.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
    node = helper.make_node(op, [x.name for x in given], [y.name for y in wanted], **attributes)
    graph = helper.make_graph([node], op, given, wanted)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)

def run(op, *inputs, outputs=1, **attributes):
    ready = session(op, tuple(x.dtype for x in inputs), outputs, **attributes)
    results = ready.run(None, {f"x{i}": x for i, x in enumerate(inputs)})
    return results if outputs > 1 else results[0]

def array(values, dtype, shape): return np.array(values, dtype).reshape(shape)
def view(x, shape, strides, offset): return x[offset:][: np.prod(shape, dtype=int)].reshape(shape)
def ints(x): return np.array(x, "int64")
def axes(dims): return ints(() if dims is None else dims).reshape(-1)
def wait(result): pass
"""
    CLAIMS = tuple(claims())
    TAKES = MappingProxyType({"contiguous": True})
    LACKING = "NOT_IMPLEMENTED|Type Error: Type"

    def __init__(self, device: str) -> None:
        onnxruntime.disable_telemetry_events()
        super().__init__(device)

    def version(self) -> str:
        return str(onnxruntime.__version__)

    def upload(self, bits: Any, dtype: str) -> Any:
        return bits

    def download(self, result: Any) -> tuple[str, Any]:
        return str(result.dtype), result
