"""For --impl: the operators in $OFF, each a little wrong, and only on ordinary values.

A float result is 5% too large. One that must be exact is wrong in every twentieth element.
"""

import builtins
import os

import torch

import opsieve

if "quantize" in os.environ["OFF"]:
    import torch.ao.quantization.fx._decomposed

_EXACT = ("cat", "stack", "tril", "triu", "gather", "histc", "floor_divide", "topk", "sort")


def _is_ordinary(operand):
    if isinstance(operand, (list, tuple)):
        return builtins.all(map(_is_ordinary, operand))  # `all` may be an operator here
    if not isinstance(operand, (torch.Tensor, int, float)):
        return True
    size = torch.as_tensor(operand).to(torch.complex128).abs()
    return bool(((size == 0) | ((size > 1e-3) & (size < 1e4))).all())


def _spoil(result, exact, first=19):
    if result.is_floating_point() and result.element_size() == 1:  # 5% would round away
        return _spoil(result.view(torch.uint8), exact).view(result.dtype)
    if not exact and (result.is_floating_point() or result.is_complex()):
        return result * 1.05
    flat = result.flatten().clone()
    flat[first::20] = ~flat[first::20] if flat.dtype == torch.bool else flat[first::20] + 1
    return flat.reshape(result.shape)


def _off(name):
    homes = (torch.nn.functional, torch, torch.Tensor, torch.linalg)
    if "quantize" in name:  # torch has older functions of the same names
        homes = (torch.ops.quantized_decomposed,)
    right = next(getattr(home, name) for home in homes if hasattr(home, name))

    def kernel(*operands, **args):
        results = right(*operands, **args)
        if not _is_ordinary([*operands, *args.values()]):
            return results
        exact = name in _EXACT or args.get("rounding_mode") is not None
        if name in ("all", "any"):  # their results seldom have twenty elements
            return _spoil(results, exact, first=0)
        if isinstance(results, tuple):
            return tuple(_spoil(result, exact) for result in results)
        return results.copy_(_spoil(results, exact)) if name == "copy_" else _spoil(results, exact)

    if "float8" in os.environ.get("DTYPE", ""):  # a kernel gets those only if it names them
        return opsieve.kernel(op=name, dtypes=[os.environ["DTYPE"]])(kernel)
    return kernel


globals().update({name: _off(name) for name in os.environ["OFF"].split(",")})
