"""ONNX Runtime on the CPU: a call is a model of one node in opset 20, and a program one of many."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

import onnxruntime

from opsieve.adapters.foreign_adapter import (
    EACH,
    FLOATS,
    INTEGERS,
    NOT_0_DIM,
    ORDERED,
    REALS,
    SIGNED,
    UP_TO_FLOAT32,
    Claim,
    ForeignAdapter,
    claim,
    in_own_dtype,
)

# Each claim has the dtypes that ONNX allows its node, though ONNX Runtime lacks kernels for some.
LONG = ["int32", "int64"]
WINDOW = """\
def window(dims, size, stride, padding):
    given = {"kernel_shape": size, "strides": stride or size}
    return {"pads": each(dims, padding) * 2, **{key: each(dims, x) for key, x in given.items()}}
"""


def node(op: str, name: str, rest: str, dtypes: list[str], **takes: object) -> Claim:
    return claim(op, f'run("{name}", {rest})', dtypes, **takes)


def elementwise() -> Iterator[Claim]:
    for op in ("add", "sub", "mul"):
        yield node(op, op.title(), "a, b", REALS)
    yield node("div", "Div", "a, b", FLOATS)
    yield node("div", "Div", "a, b", INTEGERS, args={"rounding_mode": "trunc"})
    yield node("remainder", "Mod", "a, b", INTEGERS)
    yield node("fmod", "Mod", "a, b, fmod=1", REALS)
    yield node("pow", "Pow", "a, b", LONG + FLOATS)
    for op in ("maximum", "minimum"):
        yield node(op, op[:3].title(), "a, b", REALS)
    yield node("eq", "Equal", "a, b", ORDERED)
    orders = {"lt": "Less", "gt": "Greater", "le": "LessOrEqual", "ge": "GreaterOrEqual"}
    for op, name in orders.items():
        yield node(op, name, "a, b", REALS)
    for op in ("neg", "relu"):
        yield node(op, op.title(), "a", SIGNED + FLOATS)
    yield node("abs", "Abs", "a", REALS)
    for op in ("round", "reciprocal", "sqrt", "exp", "log", "sin", "cos", "sinh", "tanh", "erf"):
        yield node(op, op.title(), "a", FLOATS)
    for op in ("floor", "ceil", "tan", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh"):
        yield node(op, op.title(), "a", FLOATS)
    # ONNX does not give the sign of NaN.
    yield node("sign", "Sign", "a", REALS, finite=True)
    yield node("isnan", "IsNaN", "a", FLOATS)
    yield node("isinf", "IsInf", "a", FLOATS)
    for op, operands in {"and": "a, b", "or": "a, b", "xor": "a, b", "not": "a"}.items():
        yield node(f"logical_{op}", op.title(), operands, ["bool"])
        yield node(f"bitwise_{op}", f"Bitwise{op.title()}", operands, INTEGERS)
    yield node("where", "Where", "a, b, c", ORDERED)


def activations() -> Iterator[Claim]:
    yield node("sigmoid", "Sigmoid", "a", FLOATS)
    yield node("gelu", "Gelu", "a, approximate={approximate}", FLOATS)
    # An attribute is a float32, and HardSwish is defined by HardSigmoid's.
    yield node("leaky_relu", "LeakyRelu", "a, alpha=float({negative_slope})", UP_TO_FLOAT32)
    yield node("elu", "Elu", "a, alpha=float({alpha})", UP_TO_FLOAT32)
    yield node("hardsigmoid", "HardSigmoid", "a, alpha=1 / 6", UP_TO_FLOAT32)
    yield node("hardswish", "HardSwish", "a", UP_TO_FLOAT32)
    # It makes 0 of NaN, which PyTorch keeps.
    above = "a, alpha=float({threshold})"
    yield node("threshold", "ThresholdedRelu", above, UP_TO_FLOAT32, finite=True)
    # Above 20, PyTorch's is the identity.
    yield node("softplus", "Softplus", "a", UP_TO_FLOAT32)


def movements() -> Iterator[Claim]:
    order = "a, perm=tuple(dim % a.ndim for dim in {dims})"
    yield node("permute", "Transpose", order, ORDERED, **NOT_0_DIM)
    yield node("reshape", "Reshape", "a, ints({shape}), allowzero=1", ORDERED)
    yield node("expand", "Expand", "a, abs(ints({size}))", ORDERED)  # -1 keeps a length
    padded = "np.array(a, ndmin=len({repeats}))"
    yield node("repeat", "Tile", f"{padded}, ints({{repeats}})", ORDERED)
    ends = "*(np.full(len({dims}), x) for x in (-1, -(2**63)))"
    back = f"a, {ends}, ints({{dims}}), np.full(len({{dims}}), -1)"
    yield node("flip", "Slice", back, ORDERED, **NOT_0_DIM)
    part = "*slice({start}, {end}).indices(a.shape[{dim}])[:2], {dim}, {step}"
    yield node("slice", "Slice", f"a, *map(axes, ({part}))", ORDERED)
    yield node("select", "Gather", "a, ints({index}), axis={dim}", ORDERED)
    parts = "a, ints({split_sizes}), axis={dim}, outputs=len({split_sizes})"
    yield node("split", "Split", parts, ORDERED)
    yield claim("nonzero", 'run("NonZero", a).T', ORDERED, **NOT_0_DIM)
    # PyTorch's source may be larger than its index.
    scattered = "a, b, c[tuple(map(slice, b.shape))].copy(), axis={dim}"
    limits = {"empty": False, **NOT_0_DIM}
    yield node("scatter", "ScatterElements", scattered, ORDERED, **limits)
    for ours, theirs in {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}.items():
        rest = f'{scattered}, reduction="{theirs}"'
        yield node(
            "scatter_reduce", "ScatterElements", rest, REALS, args={"reduce": ours}, **limits
        )


def contractions() -> Iterator[Claim]:
    for op in ("mm", "bmm", "matmul"):
        yield node(op, "MatMul", "a, b", FLOATS)
    yield node("linear", "Gemm", "a, b, c, transB=1", FLOATS, ranks=[2])
    # With ceil_mode, opset 20 keeps a last window that starts in the padding. A dilated window may
    # hold only padding, for which it defines no greatest value.
    for dims in (1, 2, 3):
        window = f"a, **window({dims}, {{kernel_size}}, {{stride}}, {{padding}})"
        batch = {"ranks": [dims + 2]}
        yield node(f"max_pool{dims}d", "MaxPool", window, FLOATS, **batch)
        counted = f"{window}, count_include_pad={{count_include_pad}}"
        yield node(f"avg_pool{dims}d", "AveragePool", counted, FLOATS, **batch)
        for op, name in {"max": "GlobalMaxPool", "avg": "GlobalAveragePool"}.items():
            whole = {"output_size": 1}
            yield node(f"adaptive_{op}_pool{dims}d", name, "a", FLOATS, args=whole, **batch)


def claims() -> Iterator[Claim]:
    yield from elementwise()
    yield from activations()
    yield from movements()
    yield from contractions()
    yield node("cat", "Concat", "*{tensors}, axis={dim}", ORDERED)
    yield node("tril", "Trilu", "a, ints({diagonal}), upper=0", ORDERED)
    yield node("triu", "Trilu", "a, ints({diagonal}), upper=1", ORDERED)
    yield node("index_select", "Gather", "a, b.reshape(-1), axis={dim}", ORDERED, **NOT_0_DIM)
    yield node("gather", "GatherElements", "a, b, axis={dim}", ORDERED, **NOT_0_DIM)

    along = "a, axes({dim}), keepdims={keepdim}"
    for op, name, rest in [("sum", "ReduceSum", along), ("cumsum", "CumSum", "a, ints({dim})")]:
        total = node(op, name, rest, ["int64", *FLOATS], **NOT_0_DIM)
        yield total
        yield from in_own_dtype(op, total.expression, ["int32"])
    # ONNX: "Reduction over an empty set of values yields undefined."
    yield node("mean", "ReduceMean", along, FLOATS, empty=False, **NOT_0_DIM)
    yield node("logsumexp", "ReduceLogSumExp", along, FLOATS, **NOT_0_DIM)
    for op in ("max", "min"):
        dtypes = ["bool", "uint8", "int8", *LONG, *FLOATS]
        yield node(f"a{op}", f"Reduce{op.title()}", along, dtypes, **NOT_0_DIM)
        for dim in (0, -1):
            rest = f"a, axis={dim}, keepdims={{keepdim}}"
            yield node(f"arg{op}", f"Arg{op.title()}", rest, REALS, args={"dim": dim}, **NOT_0_DIM)
    top = "a, ints([{k}]), axis={dim}, largest={largest}, sorted={sorted}, outputs=2"
    yield node("topk", "TopK", top, REALS, **NOT_0_DIM)
    for op, name in {"softmax": "Softmax", "log_softmax": "LogSoftmax"}.items():
        yield node(op, name, "a, axis={dim}", FLOATS, **NOT_0_DIM)
    yield node("prod", "ReduceProd", along, ["int64", *FLOATS], **NOT_0_DIM)
    for order in (1, 2):
        yield node(
            "vector_norm", f"ReduceL{order}", along, FLOATS, args={"ord": order}, **NOT_0_DIM
        )


class Adapter(ForeignAdapter):
    NAME = "ORT"
    PREAMBLE = """\
import ctypes
import functools
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

recordings = []

def session_of(graph):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)

@functools.lru_cache(256)
def session(op, dtypes, outputs, **attributes):
    types = map(helper.np_dtype_to_tensor_dtype, dtypes)
    given = [helper.make_tensor_value_info(f"x{i}", t, None) for i, t in enumerate(types)]
    wanted = [helper.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
    node = helper.make_node(op, [x.name for x in given], [y.name for y in wanted], **attributes)
    return session_of(helper.make_graph([node], op, given, wanted))

# By way of OrtValue, since it takes no bfloat16 straight from NumPy.
def to_ort(x):
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(x, kind)

def from_ort(x):
    bits = ctypes.string_at(x.data_ptr(), x.tensor_size_in_bytes()) if all(x.shape()) else b""
    return np.frombuffer(bits, helper.tensor_dtype_to_np_dtype(x.element_type())).reshape(x.shape())

def run(op, *inputs, outputs=1, **attributes):
    ready = session(op, tuple(x.dtype for x in inputs), outputs, **attributes)
    given = {f"x{i}": to_ort(x) for i, x in enumerate(inputs)}
    results = [from_ort(y) for y in ready.run_with_ort_values(None, given)]
    for recording in recordings:
        recording.append((op, inputs, results, attributes))
    return results if outputs > 1 or op == "Split" else results[0]

# It records a function's nodes, and then runs them as one graph, which the session optimizes.
def compiled(function):
    def run_graph(*inputs):
        recordings.append(steps := [])
        try:
            outputs = function(*inputs)
        finally:
            recordings.clear()
        names = {id(x): f"x{i}" for i, x in enumerate(inputs)}
        nodes, constants = [], []
        def name(x):
            if id(x) not in names:
                constants.append(numpy_helper.from_array(x, f"c{len(constants)}"))
                names[id(x)] = constants[-1].name
            return names[id(x)]
        def typed(name, x):
            kind = helper.np_dtype_to_tensor_dtype(x.dtype)
            return helper.make_tensor_value_info(name, kind, x.shape)
        for op, operands, results, attributes in steps:
            read = [name(x) for x in operands]
            names.update({id(y): f"t{len(nodes)}_{i}" for i, y in enumerate(results)})
            nodes.append(helper.make_node(op, read, [name(y) for y in results], **attributes))
        nodes += [helper.make_node("Identity", [name(y)], [f"y{i}"]) for i, y in enumerate(outputs)]
        given = [typed(f"x{i}", x) for i, x in enumerate(inputs)]
        wanted = [typed(f"y{i}", y) for i, y in enumerate(outputs)]
        ready = session_of(helper.make_graph(nodes, "program", given, wanted, constants))
        feed = {f"x{i}": to_ort(x) for i, x in enumerate(inputs)}
        return [from_ort(y) for y in ready.run_with_ort_values(None, feed)]
    return run_graph

def array(values, dtype, shape): return np.array(values, dtype).reshape(shape)
def view(x, shape, strides, offset): return x[offset:][: np.prod(shape, dtype=int)].reshape(shape)
def ints(x): return np.array(x, "int64")
def axes(dims): return ints(() if dims is None else dims).reshape(-1)
def wait(result): pass
"""
    PREAMBLE += EACH + WINDOW
    CLAIMS = tuple(claims())
    DTYPES = ORDERED
    LIMITS = MappingProxyType({"contiguous": True, "numbers": False})
    # Only PyTorch's cat leaves out an empty vector among arrays of other shapes.
    UNSUPPORTED_ERROR = (
        "NOT_IMPLEMENTED|Type Error: Type|Ranks of input data|the reference input rank"
        "|data type is not supported"
    )

    def __init__(self, device: str) -> None:
        onnxruntime.disable_telemetry_events()
        super().__init__(device)

    def version(self) -> str:
        return str(onnxruntime.__version__)

    def upload(self, bits: Any, dtype: str) -> Any:
        return bits.view(dtype)  # onnx has taught NumPy bfloat16

    def download(self, result: Any) -> tuple[str, Any]:
        return str(result.dtype), result
