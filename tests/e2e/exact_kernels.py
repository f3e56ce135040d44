"""For --impl: kernels that give the true value of exact.py, rounded once.

Where the second reference has no verdict, the case is unsupported.
"""

import builtins  # since the kernels below hide some of them
import functools
import json

import confirm
import exact
import exact_backward
import exact_gradients
import numpy as np
import tool
import torch
from exact_numbers import NoVerdict

# It imports these only as a script.
vars(confirm).update(exact_quantized=exact.exact_quantized, np=np, torch=torch)

_DECLARED = json.loads(tool.succeed(tool.BUILD / "opsieve", "ops", "--json").stdout)["operators"]


def _tensors(given):
    return [x for x in exact_gradients.flattened(given) if isinstance(x, torch.Tensor)]


def as_arrays(given):
    return exact_gradients.nested_like(
        given, map(confirm.as_array, exact_gradients.flattened(given))
    )


def _result_dtype(op, given, args, true):
    if op == "_int_mm":
        return torch.int32
    if op.startswith("dequantize"):
        return args.get("out_dtype") or torch.float32
    if op == "where":
        return torch.result_type(*given[1:])
    if named := args.get("out_dtype") or args.get("dtype"):
        return named
    if true.dtype.kind in "bi" and op != "histc":
        return torch.bool if true.dtype == bool else torch.int64
    tensors = [x for x in _tensors(given) if x.is_floating_point()]
    if not tensors:
        return _tensors(given)[0].dtype
    if op.endswith(("_statistics", "_logsumexp")):
        return torch.promote_types(tensors[0].dtype, torch.float32)
    if op == "_scaled_mm" or op.endswith("_norm"):
        return tensors[0].dtype
    tensors = [x for x in tensors if x.ndim > 0] or tensors
    return functools.reduce(torch.promote_types, (x.dtype for x in tensors))


def _rounded(true, dtype):
    is_integer = not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
    if is_integer and not builtins.all(builtins.abs(x.real) < np.inf for x in true.flat):
        raise NoVerdict("no integer stands for inf or NaN")
    return torch.tensor([confirm.nearest(x, dtype) for x in true.flat], dtype=dtype).view(
        true.shape
    )


def true_gradient(call, number, like):
    elements = [call.gradient(number, place) for place in np.ndindex(*like.shape)]
    if builtins.any(least < greatest for least, greatest in elements):
        raise NoVerdict("there is a kink")
    return _rounded(np.array([x.least for x in elements]).reshape(like.shape), like.dtype)


def _forward(op, given, args):
    if op.startswith("_foreach_") and not op.endswith("_"):
        return [_forward(exact.base_of(op), x, args)[0] for x in exact.one_of_each_list(given)]
    truths = exact.truth(op, as_arrays(given), args)
    if op.endswith("_"):
        updated = _tensors(given)[: len(truths)]
        for x, true in zip(updated, truths):
            x.copy_(_rounded(true, x.dtype))
        return None
    results = [_rounded(true, _result_dtype(op, given, args, true)) for true in truths]
    if op == "batch_norm":
        for x, true in zip(given[1:3], truths[1:] if args.get("training") else []):
            x.copy_(_rounded(true, x.dtype))
        return results[:1]
    if op == "native_dropout":
        return [
            *results,
            torch.full(truths[0].shape, args.get("p") != 1 or not args.get("training", True)),
        ]
    return results


def _views(op, given, args):
    """The results lie where the operator takes the addresses of the input's elements."""
    x, source = [*given, None][:2]
    if source is not None:
        x.copy_(_rounded(exact.truth(op, as_arrays(given), args)[1], x.dtype))
    addresses = torch.arange(x.untyped_storage().nbytes()).as_strided(
        x.shape, x.stride(), x.storage_offset()
    )
    results = []
    for places in exact.truth(op, as_arrays([addresses]), args):
        if places.size == 0:
            results.append(x.as_strided(places.shape, [0] * places.ndim))
            continue
        steps = [np.diff(places, axis=d) for d in range(places.ndim)]
        if builtins.any(step.size and not 0 <= step.min() == step.max() for step in steps):
            return _forward(op, given, args)[:1]
        strides = [int(step.max(initial=0)) for step in steps]
        results.append(x.as_strided(places.shape, strides, int(places.flat[0])))
    return results


def _kernel(op, inputs, keywords, **_):
    def run(*given, **args):
        given = [*given, *[None] * (len(inputs) - len(keywords) - len(given))]
        given += [args.pop(name, None) for name in keywords]
        if op in confirm.RANDOM and args.get("training", True) and 0 < args.get("p", 0.5) < 1:
            raise NoVerdict("any element may be dropped")
        args = confirm.with_default_eps(op, args, given[0])
        if exact_backward.is_backward(op):
            call, wanted = exact_backward.differentiated(op, as_arrays(given), args)
            return [true_gradient(call, i, given[i]) for i in wanted]
        is_view = op in exact.exact_indexing.VIEWS or op == "split"
        return (_views if is_view else _forward)(op, given, args)

    return run


globals().update({x["name"]: _kernel(x["name"], **x) for x in _DECLARED})
