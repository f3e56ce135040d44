"""Shows the recorder a call of each ATen overload that is named, made up from its schema.

Nothing is run, so CUDA's overloads need no GPU. It runs under `opsieve record`.
"""

import re
import sys

import torch
from torch.utils._python_dispatch import _pop_mode

SPATIAL = "conv|pool|upsample|_pad|grid_sampler|attention|nll_loss2d"
VECTORS = "bias|running_.*|save_.*|offsets|per_sample_weights|vec|tensor|scales|zero_points"
INDICES = "index|indices|offsets|offset2bag|bag_size|maximum_indices|zero_points"
NUMBERS = {
    "dim2": 1,
    "num_weights|split_size|end|output_size|size|shape|.*_sizes?|normalized_shape": 2,
    "dim|dims|index|start|mode|.*padding.*|pad|.*offset|dim1|axis|dropout_p|min.*": 0,
}
# What the general rules get wrong, by a pattern of the operator's name.
SHAPES = {
    "bmm|baddbmm": {".*": (2, 2, 2)},
    "dot": {".*": (2,)},
    ".*(batch|group)_norm.*": {"weight": (2,)},
    ".*(layer|rms)_norm.*": {"weight": (2,), "mean|rstd": (2, 1)},
    "nll_loss2d.*": {"target": (2, 2, 2)},
    "nll_loss.*|cross_entropy_loss": {"target|weight": (2,), "total_weight": ()},
    "index_(select|add)": {"index": (2,)},
    ".*embedding_(bag|dense).*": {"indices": (2,)},
    "(select|diagonal)_(scatter|backward)": {"src|grad_output": (2,)},
    "masked_fill|fill": {"value": ()},
    "_foreach_.*": {"other": ()},
    "_fused_(adam|sgd).*": {"state_steps|lr": ()},
    "col2im": {"self": (2, 4, 1)},
    "_scaled_mm": {"scale_.": ()},
}
VALUES = {
    "permute": {"dims": [1, 0]},
    "as_strided": {"size": [2], "stride": [1]},
    "view|_unsafe_view|reshape|expand|repeat|.*(slice|select|diagonal)_backward": {
        "size|shape|repeats|input_sizes": [2, 2]
    },
    "split_with_sizes": {"split_sizes": [1, 1]},
    "scatter_reduce": {"reduce": "sum"},
    "clamp": {"min": 0},
    "pad": {"pad": [1, 1]},
    "_native_batch_norm_legit": {"training": True},
    "div": {"rounding_mode": "floor"},
    "_fused_.*": {"beta.": 0.5},
}


def matching(table, name):
    return [value for pattern, value in table.items() if re.fullmatch(pattern, name)]


def special(tables, op, name):
    return [value for table in matching(tables, op) for value in matching(table, name)]


def spatial_rank(op):
    stated = re.search(r"(\d)d", op)
    return int(stated[1]) if stated else 2


def dtype_of(op, name):
    if op == "_scaled_mm" and name in ("self", "mat2"):
        return torch.float8_e4m3fn
    if op == "_int_mm" or op.startswith("bitwise"):
        return torch.int8
    if name.startswith("philox"):
        return torch.uint64
    if re.fullmatch(INDICES, name) or (name == "target" and re.match("nll|cross", op)):
        return torch.int64
    return torch.bool if name in ("mask", "condition") else torch.float32


def tensor_for(op, name):
    rank = spatial_rank(op) + 2 if re.search(SPATIAL, op) else 2
    shape = [*special(SHAPES, op, name), (2,) * (1 if re.fullmatch(VECTORS, name) else rank)][0]
    dtype = dtype_of(op, name)
    return torch.full(shape, int(dtype != torch.int64), dtype=dtype)


def value_for(op, argument):
    name, kind = argument.name, str(argument.real_type).replace("SymInt", "int")
    for value in special(VALUES, op, name):
        return value
    if name == "input_size":
        return [2] * (spatial_rank(op) + 2)
    if argument.has_default_value():
        return None if argument.kwarg_only else argument.default_value
    number = [*matching(NUMBERS, name), 1][0]
    if "List[int]" in kind:
        length = spatial_rank(op) if re.search(SPATIAL + "|col2im", op) else 1
        return [number] * length * (2 if "_pad" in op else 1)
    if "List" in kind and "Tensor" in kind:
        return [tensor_for(op, name) if name != "other" else torch.ones(2, 2)]
    if kind == "Tensor" or (kind == "Optional[Tensor]" and re.match("save_|running_|weight", name)):
        return tensor_for(op, name)
    if kind == "List[bool]":
        return [True] + [False] * (argument.N - 1)
    plain = {"int": number, "number": number, "float": float(number), "bool": False}
    return {**plain, "List[number]": [1], "ScalarType": torch.float32}.get(kind)


def overload_named(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def call_of(name):
    func = overload_named(name)
    op = name.removeprefix("aten::").split(".")[0].removesuffix("_")
    args = {argument.name: value_for(op, argument) for argument in func._schema.arguments}
    return func, {key: value for key, value in args.items() if value is not None}


if __name__ == "__main__":
    recorder = _pop_mode()
    for listed in sys.argv[1:]:
        func, args = call_of(listed)
        recorder.note(sys.modules["_opsieve_trace.calls"].overload_of(func), args)
