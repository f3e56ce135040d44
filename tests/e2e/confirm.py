"""Confirms findings on PyTorch without the oracle: by their repros, and in exact fractions.

Run as a script, in the interpreter that has the defect, it takes a case and its repro, and exits
with 0 if the result is really wrong.
"""

import cmath
import json
import math
import subprocess
import sys
from fractions import Fraction


def confirm_all(done, python):
    for finding in done.findings:
        case, repro = (done.out / finding[key] for key in ("case", "repro"))
        wrong_number = finding["kind"] in ("value", "special", "range", "precision")
        command = [python, __file__, case, repro] if wrong_number else [python, repro]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert (ran.returncode == 0) == wrong_number, repro.read_text() + ran.stderr


def parts(x):
    return Fraction(x.real), Fraction(x.imag)


def exact_binary(op, mode, a, b):
    """A pair of fractions, or a float where IEEE 754 and Python's // fix the answer."""
    if not (cmath.isfinite(a) and cmath.isfinite(b)) or (op == "div" and b == 0):
        if op == "mul":
            return a * b
        if b == 0:
            return a * math.copysign(math.inf, b)
        return a // b if mode == "floor" and math.isfinite(a) else a / b
    (p, q), (r, s) = parts(a), parts(b)
    if op == "mul":
        return p * r - q * s, p * s + q * r
    real, imag = (p * r + q * s) / (r * r + s * s), (q * r - p * s) / (r * r + s * s)
    return {"floor": math.floor, "trunc": math.trunc, None: Fraction}[mode](real), imag


def exact_moments(data, correction):
    """The std and the mean."""
    if not all(map(cmath.isfinite, data)):
        return math.nan, sum(x for x in data if not cmath.isfinite(x))
    columns = list(zip(*map(parts, data)))
    mean = tuple(sum(column) / len(data) for column in columns)
    squares = sum((x - centre) ** 2 for column, centre in zip(columns, mean) for x in column)
    if len(data) <= correction:
        return math.inf if squares else math.nan, mean
    scale = 1 << 2400
    variance = squares / (len(data) - Fraction(correction))
    return (Fraction(math.isqrt(int(variance * scale * scale)), scale), 0), mean


def is_wrong(got, truth, limits, whole):
    if not isinstance(truth, tuple):
        return not (got == truth or (cmath.isnan(got) and cmath.isnan(truth)))
    size = max(map(abs, truth))
    if size > limits.max:
        return not cmath.isinf(got) or cmath.isnan(got)
    if not cmath.isfinite(got):
        return True
    spacing = Fraction(limits.eps) * Fraction(2) ** math.frexp(max(float(size), limits.tiny))[1] / 2
    # A 16-bit result is computed in float32, so it is the nearest value.
    if whole or limits.bits == 16:
        return got != round(truth[0] / spacing) * spacing
    error = sum((x - y) ** 2 for x, y in zip(parts(got), truth))
    return error > max(spacing**2, (2 * Fraction(limits.eps)) ** 2 * sum(x * x for x in truth))


def main(case_file, repro_file):
    import torch

    with open(case_file) as file, open(repro_file) as repro:
        case, lines = json.load(file), repro.read().splitlines()
    call = next(i for i, line in enumerate(lines) if line.startswith(("result", "std, mean")))
    names = {}
    exec("\n".join(lines[:call]), names)

    def flat(x, shape=None):
        if not isinstance(x, torch.Tensor):
            return [x] * math.prod(shape)
        dense = x.to_dense() if x.is_sparse else x
        return (dense if shape is None else dense.expand(shape)).reshape(-1).tolist()

    inputs = [names[name] for name in "ab"[: len(case["inputs"])]]
    inputs = [x.clone() if isinstance(x, torch.Tensor) else x for x in inputs]
    exec(lines[call], names)
    args = case.get("args", {})
    mode = args.get("rounding_mode")
    if case["op"] == "std_mean":
        dims, data = args.get("dim"), inputs[0]
        dims = [dims] if isinstance(dims, int) else dims or list(range(data.dim()))
        data = data.movedim(dims, [-1 - i for i in range(len(dims))]).reshape(
            names["std"].numel(), -1
        )
        correction = args.get("correction", args.get("unbiased", 1))
        truths = [x for row in data.tolist() for x in exact_moments(row, correction)]
        columns = ([(x, names[name].dtype) for x in flat(names[name])] for name in ("std", "mean"))
        results = [x for pair in zip(*columns) for x in pair]
    else:
        result = names["result"]
        pairs = zip(*(flat(x, result.shape) for x in inputs))
        truths = [exact_binary(case["op"], mode, a, b) for a, b in pairs]
        results = [(x, result.dtype) for x in flat(result)]
    assert any(
        is_wrong(got, truth, torch.finfo(dtype), mode is not None)
        for (got, dtype), truth in zip(results, truths)
    ), "in exact arithmetic the result is right"
    try:
        exec("\n".join(lines), {})
    except AssertionError:
        return
    sys.exit("the repro passes")


if __name__ == "__main__":
    main(*sys.argv[1:])
