"""Confirms findings on a framework without the oracle: by their repros, and by exact.py.

Run as a script, in the interpreter that has the defect, it takes the folders of findings. Each is
confirmed in a process of its own, and those that are not are printed. The reason goes to stderr:
the finding is refuted, or there is no verdict on it.
"""

import contextlib
import importlib
import json
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

WRONG_NUMBERS = ("value", "special", "range", "precision")
SELECTIONS = ("topk", "sort")
RANDOM = ("dropout", "native_dropout")
ONE_STEP = ("mul", "div", "exp", "log", "sin", "cos", "sinh", "tanh", "erf", "sigmoid")
ONE_STEP += ("expm1", "log1p", "log2", "log10", "tan", "cosh", "asin", "acos", "atan", "atan2")
ONE_STEP += ("asinh", "acosh", "atanh")


def unconfirmed(done, python):
    """Those of a run's findings that cannot be confirmed, and what was printed on the way."""
    assert done.status in (0, 1), done.stderr
    folders = {str((done.out / finding["case"]).parent): finding for finding in done.findings}
    ran = subprocess.run([python, __file__, *folders], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return [folders[line.partition(": ")[2]] for line in ran.stdout.splitlines()], ran.stderr


def confirm_all(done, python):
    """The run has findings, and each is confirmed, the crashes and the flaky ones too."""
    assert done.findings, "there is no finding to confirm"
    left, printed = unconfirmed(done, python)
    assert not left, f"not confirmed: {[finding['id'] for finding in left]}\n{printed}"


def fails(source, names):
    try:
        exec(source, names)
    except (ImportError, NameError, SyntaxError):
        raise  # a repro that cannot run shows no defect
    except Exception:
        return True
    return False


def as_torch(x):
    """The arrays of JAX, MLX and NumPy."""
    if isinstance(x, torch.Tensor) or not hasattr(x, "dtype"):
        return x
    dtype = getattr(torch, str(x.dtype).rpartition(".")[2])
    return torch.tensor(x.tolist(), dtype=dtype).reshape(tuple(x.shape))


def as_array(x):
    x = as_torch(x)
    if isinstance(x, torch.Tensor):
        dense = (
            (x.to_dense() if x.is_sparse else x).rename(None)
            if hasattr(x, "rename")
            else x.to_dense()
        )
        return np.array(dense.tolist(), object).reshape(x.shape)
    return None if x is None else np.array(x, object)


def nearest(true, dtype):
    """The value of the dtype, in one rounding."""
    if dtype == torch.bool:
        return bool(true)
    if dtype.is_complex:
        parts = torch.ones(1, dtype=dtype).real.dtype
        return complex(nearest(true.real, parts), nearest(true.imag, parts))
    true = true.real  # as a cast takes it
    if not dtype.is_floating_point:
        least = torch.iinfo(dtype).min
        return (int(true) - least) % 2 ** torch.iinfo(dtype).bits + least
    if (name := str(dtype).removeprefix("torch.")) in exact_quantized.FLOAT8:
        return exact_quantized.nearest_float8(true, name)
    if not np.isfinite(true):
        return float(true)
    limits = torch.finfo(dtype)
    spacing = np.ldexp(np.longdouble(limits.eps), np.frexp(max(abs(true), limits.tiny))[1] - 1)
    rounded = np.rint(true / spacing) * spacing
    return float(rounded if abs(rounded) <= limits.max else rounded * np.inf)


def input_name(number):
    return chr(ord("a") + number) if number < 26 else f"x{number}"


def with_default_eps(op, args, first):
    """That of rms_norm goes by the dtype."""
    is_double = op in ("rms_norm", "rms_norm_statistics") and as_torch(first).dtype == torch.float64
    return {**args, "eps": 2**-52} if is_double and args.get("eps") is None else args


def true_range(case, operands, results, output, place):
    """The least and the greatest right value of an element. They differ only at a kink."""
    op, args = case["op"], case.get("args", {})
    names = [input_name(i) for i in range(len(exact_gradients.flattened(case["inputs"])))]
    inputs = exact_gradients.nested_like(case["inputs"], map(operands.get, names))
    if "grad_outputs" in case:
        count = len(case["grad_outputs"])
        incoming = [operands.get(f"grad{i}" if count > 1 else "grad") for i in range(count)]
        call = exact_gradients.differentiated(op, inputs, args, incoming)
        if output in results:
            raise NoVerdict("it does not judge the results of a gradient case")
        return call.gradient(names.index(output.removesuffix("_grad")), place)
    if exact_backward.is_backward(op):
        call, wanted = exact_backward.differentiated(op, inputs, args)
        return call.gradient(wanted[results.index(output)], place)
    # The inputs that a call updates follow its results, which may stand for its first inputs.
    order = results if output in results else [name for name in names if name in operands]
    order = [*results, "a"] if output == "a" and op in exact.exact_indexing.VIEWS else order
    true = exact.truth(op, inputs, args)[order.index(output)][place]
    return true, true


def beside_a_kink(least, greatest, got, dtype, assertion):
    """A subgradient that the repro accepts, if the device's value is none at all."""
    margin = 2 * torch.finfo(dtype).eps * max(abs(least), abs(greatest))
    if least - margin <= got <= greatest + margin:
        raise NoVerdict(f"at a kink, {got} is among the subgradients, {least} to {greatest}")
    tried = [least, greatest, *(least + (greatest - least) * k / 12 for k in range(1, 12))]
    accepted = (x for x in tried if not fails(assertion, {"got": nearest(x, dtype)}))
    return next(accepted, least)


def confirm_number(case, lines):
    """The repro accepts the true value and refuses PyTorch's, which no few roundings explain."""
    call = len(lines) - 3
    while re.match(r"\[.*\] = torch.autograd.grad|[\w.]+synchronize", lines[call]):
        call -= 1
    names = {}
    exec("\n".join(lines[:call]), names)
    is_operand = re.compile(r"[a-z]|x\d+|grad\d*").fullmatch
    operands = {name: as_array(x) for name, x in names.items() if is_operand(name)}
    case["args"] = with_default_eps(case["op"], case.get("args", {}), names["a"])
    exec("\n".join(lines[call:-1]), names)
    assert fails(lines[-1], names), "the repro passes"

    results = re.search(r"(?:^|; )(?!returned)\[?([\w, ]+)\]? = ", lines[call])[1].split(", ")
    if "gradients(" in lines[call]:  # another framework's, which binds no results
        results = []
    output, place = re.match(r"got = (\w+)(?:.to_dense\(\))?(.*).item", lines[-2]).groups()
    got, dtype = names["got"], as_torch(names[output]).dtype
    if case["op"] in RANDOM and (got == 0 or dtype == torch.bool):
        raise NoVerdict("any element may be dropped")
    true, greatest = true_range(case, operands, results, output, tuple(json.loads(place or "[]")))
    if greatest is not true and true < greatest:
        true = beside_a_kink(true, greatest, got, dtype, lines[-1])
    if case["op"] == "clamp" and not dtype.is_floating_point:  # a limit may be outside the dtype
        true = min(max(true, torch.iinfo(dtype).min), torch.iinfo(dtype).max)
    right = nearest(true, dtype)
    assert not fails(lines[-1], {"got": right}), f"the repro refuses the true value, {right}"
    # A 16-bit result is computed in float32, so it is the nearest value or one as near.
    if (dtype.is_floating_point or dtype.is_complex) and torch.finfo(dtype).bits > 16:
        whole = right == round(right.real) if np.isfinite(right) else True
        of_one_term = case["op"] == "mean" and operands["a"].size == as_array(names[output]).size
        is_one_step = exact.base_of(case["op"]) in ONE_STEP and "grad_outputs" not in case
        close = (2 if is_one_step else 64) * torch.finfo(dtype).eps * abs(true)
        assert whole or of_one_term or not abs(got - true) <= close, "it is close"


def confirm(folder):
    source = (folder / "repro.py").read_text()
    case = json.loads((folder / "case.json").read_text())
    # The repro of a selection needs no true value: it checks the order and the indices itself.
    is_selection = case["op"] in SELECTIONS and "grad_outputs" not in case
    if re.search(rf"-({'|'.join(WRONG_NUMBERS)})-", folder.name) and not is_selection:
        confirm_number(case, source.splitlines())
    else:
        assert fails(source, {}), "the repro passes"


def main(folders):
    with contextlib.suppress(ImportError):  # which autograd would import in each process
        if any("grad_outputs" in Path(folder, "case.json").read_text() for folder in folders):
            importlib.import_module("torch.fx.experimental.symbolic_shapes")
    for folder in map(Path, folders):
        if os.fork() == 0:
            os.dup2(2, 1)
            try:
                confirm(folder)
            except NoVerdict as reason:
                print(f"{folder.name}: no verdict, as {reason}", flush=True)
                os._exit(1)
            except Exception:
                print(f"{folder.name}:", flush=True)
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.wait()[1]
        # A write outside a tensor may kill the script before it can look.
        died = os.WIFSIGNALED(status) and not re.search("-(memory|flaky)-", folder.name)
        if "-crash-" in folder.name and not died:  # a damaged heap may need the script as it is
            died = subprocess.run([sys.executable, folder / "repro.py"], stdout=2).returncode < 0
        if died != ("-crash-" in folder.name) or os.WEXITSTATUS(status) != 0:
            print(f"not confirmed: {folder}", flush=True)


if __name__ == "__main__":
    import exact
    import exact_backward
    import exact_gradients
    import exact_quantized
    import numpy as np
    import torch
    from exact_numbers import NoVerdict

    main(sys.argv[1:])
