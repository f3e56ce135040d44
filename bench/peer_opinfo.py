"""PyTorch's own OpInfo samples, against the CPU with assert_close."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from calls import Call, Results, Unsupported, on_torch
from torch.testing._internal.common_methods_invocations import op_db

# The arguments that samples give by position.
POSITIONAL = {
    "std_mean": ["dim", "unbiased", "keepdim"],
    "topk": ["k", "dim", "largest", "sorted"],
    "softmax": ["dim", "dtype"],
    "sum": ["dim", "keepdim"],
    "cat": ["dim"],
    "index_select": ["dim"],
}
DTYPES = "float32 float16 bfloat16 int32 int64 float64 complex64 int8 uint8 int16 bool complex128"


def calls(op: str) -> Iterator[Call]:
    """The samples, each also as a view with gaps; and then the larger set of reference inputs."""
    infos = [info for info in op_db if info.name.removeprefix("nn.functional.") == op]
    for kind in ("sample_inputs", "reference_inputs"):
        for dtype in (getattr(torch, name) for name in DTYPES.split()):
            for info in (info for info in infos if dtype in info.supported_dtypes("cpu")):
                for sample in getattr(info, kind)("cpu", dtype):
                    views = (
                        [sample, sample.noncontiguous()] if kind == "sample_inputs" else [sample]
                    )
                    for view in views:
                        rest = list(view.args)
                        others = [x for x in rest if isinstance(x, torch.Tensor)]
                        operands = others if op in POSITIONAL else rest
                        named = [x for x in rest if not isinstance(x, torch.Tensor)]
                        args = {**dict(zip(POSITIONAL.get(op, []), named)), **view.kwargs}
                        call = Call(op, [view.input, *operands], args)
                        if op == "where":  # its OpInfo puts the condition second
                            call.inputs[:2] = call.inputs[1::-1]
                        if all(x.numel() < 100_000 for x in call.tensors()):
                            yield call


def compare(call: Call, results: Results) -> None:
    try:
        wanted = on_torch(call)
    except (RuntimeError, TypeError) as error:
        raise Unsupported from error
    # As PyTorch's own comparison with the CPU, it leaves out indices, which ties make ambiguous.
    count = 1 if call.op == "topk" else None
    if call.op == "topk" and not call.args.get("sorted", True):
        results, wanted = ([x[0].sort(call.args.get("dim", -1))[0]] for x in (results, wanted))
    torch.testing.assert_close(results[:count], wanted[:count], equal_nan=True)
