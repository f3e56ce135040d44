"""The elementwise operators of exact.py."""

import cmath
import math
import operator
from fractions import Fraction

import numpy as np
from exact_numbers import (
    PI,
    WIDE,
    atan2,
    by_name,
    erf,
    erfc,
    exp,
    expm1,
    has_objects,
    log,
    log1p,
    sigmoid,
    smooth,
    sqrt,
    value,
    wide,
)


def rounding_division(whole, leaves_rest):
    def one(a, b):
        if not (cmath.isfinite(a) and cmath.isfinite(b)) or b == 0:
            floors = whole is math.floor
            rest, quotient = (np.mod, np.floor_divide) if floors else (np.fmod, np.divide)
            return (rest if leaves_rest else quotient)(wide(a), wide(b))
        quotient = Fraction(whole(Fraction(a) / Fraction(b)))
        return wide(Fraction(a) - quotient * Fraction(b) if leaves_rest else quotient)

    return np.vectorize(one, otypes=[WIDE])


def div(a, b, rounding_mode=None):
    whole = {"floor": math.floor, "trunc": math.trunc}.get(rounding_mode)
    return rounding_division(whole, False)(a, b) if whole else wide(a) / wide(b)


def rest_of(division):
    """a - quotient·b, with the quotient held still."""
    return lambda a, b: a - division(exactly(a), exactly(b)) * b


def exactly(x):
    return np.asarray(value(x), float).astype(object)


def power(a, b):
    if has_objects(a) or has_objects(b):
        return a**b
    return np.vectorize(lambda x, y: math.pow(x, y) if np.isinf(x) else x**y, otypes=[WIDE])(a, b)


def gelu(x, approximate="none"):
    if approximate == "none":
        return x * erfc(-x / math.sqrt(2)) / 2
    return x * sigmoid(2 * np.sqrt(2 / PI) * (x + WIDE("0.044715") * x**3))


def glu(x, dim=-1):
    a, b = np.split(x, 2, dim)
    return a * sigmoid(b)


def clamp(x, low=None, high=None):
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def hardsigmoid(x):
    return clamp(x + 3, WIDE(0), WIDE(6)) / 6


def elu(x, alpha=1, scale=1, input_scale=1):
    return np.where(x > 0, x, alpha * expm1(input_scale * x)) * scale


def log_of_1_plus_exp(x):
    return smooth(lambda n: np.logaddexp(0, n), sigmoid)(x)


def softplus(x, beta=1, threshold=20):
    return np.where(x * beta > threshold, x, log_of_1_plus_exp(x * beta) / beta)


def logit(x, eps=None):
    x = x if eps is None else clamp(x, WIDE(eps), 1 - WIDE(eps))
    return np.where(abs(x - 0.5) < 0.25, log1p((2 * x - 1) / (1 - x)), log(x / (1 - x)))


def lerp(a, b, weight):
    return np.where(value(weight) < 0.5, a + weight * (b - a), b - (1 - weight) * (b - a))


def dropout(x, p=0.5, training=True):
    """What it gives for an element that is kept."""
    return x if not training else x * 0 if p == 1 else x / (1 - WIDE(p))


def in_logic(function):
    return lambda *operands: function(*(x != 0 for x in operands))


def in_bits(function):
    return lambda *operands: np.frompyfunc(function, len(operands), 1)(*operands)


SLOPES = {
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: np.cos(x) ** -2,
    "sinh": np.cosh,
    "cosh": np.sinh,
    "tanh": lambda x: np.cosh(x) ** -2,
    "arcsin": lambda x: ((1 - x) * (1 + x)) ** -0.5,
    "arccos": lambda x: -(((1 - x) * (1 + x)) ** -0.5),
    "arctan": lambda x: 1 / (1 + x * x),
    "arcsinh": lambda x: (1 + x * x) ** -0.5,
    "arccosh": lambda x: ((x - 1) * (x + 1)) ** -0.5,
    "arctanh": lambda x: 1 / ((1 - x) * (1 + x)),
    "log2": lambda x: 1 / (x * np.log(WIDE(2))),
    "log10": lambda x: 1 / (x * np.log(WIDE(10))),
    **dict.fromkeys(["floor", "ceil", "trunc", "round"], lambda x: 0),
}
AS_GIVEN = {
    "div": div,
    "floor_divide": rounding_division(math.floor, False),
    "remainder": rounding_division(math.floor, True),
    "fmod": rounding_division(math.trunc, True),
    "bitwise_and": in_bits(operator.and_),
    "bitwise_or": in_bits(operator.or_),
    "bitwise_xor": in_bits(operator.xor),
    "bitwise_not": in_bits(lambda x: not x if isinstance(x, bool) else ~x),
}
# Fractions carry no slopes, so gradients come from these.
DIFFERENTIABLE = {
    "div": lambda a, b, rounding_mode=None: a / b if rounding_mode is None else value(a / b),
    "remainder": rest_of(rounding_division(math.floor, False)),
    "fmod": rest_of(rounding_division(math.trunc, False)),
}
OPERATORS = {
    **{
        name: getattr(operator, name)
        for name in ["mul", "eq", "ne", "lt", "le", "gt", "ge", "neg", "abs"]
    },
    **{name: getattr(np, name) for name in ["maximum", "minimum", "isnan", "isinf"]},
    **{f"logical_{x}": in_logic(getattr(np, f"logical_{x}")) for x in ["and", "or", "xor", "not"]},
    **{name.replace("arc", "a"): smooth(getattr(np, name), x) for name, x in SLOPES.items()},
    **{"exp": exp, "expm1": expm1, "log": log, "log1p": log1p, "sqrt": sqrt, "erf": erf},
    "sigmoid": sigmoid,
    **by_name(gelu, glu, clamp, hardsigmoid, elu, softplus, logit, lerp, dropout),
    "add": lambda a, b, alpha=1: a + wide(alpha) * b,
    "sub": lambda a, b, alpha=1: a - wide(alpha) * b,
    "addcmul": lambda a, b, c, value=None: a + (1 if value is None else value) * b * c,
    "addcdiv": lambda a, b, c, value=None: a + (1 if value is None else value) * b / c,
    "pow": power,
    "atan2": atan2,
    "sign": smooth(lambda x: (x > 0) * WIDE(1) - (x < 0), lambda x: 0),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / sqrt(x),
    "relu": lambda x: clamp(x, WIDE(0)),
    "leaky_relu": lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
    "threshold": lambda x, threshold, value=0: np.where(x <= threshold, WIDE(value), x),
    "silu": lambda x: x * sigmoid(x),
    "hardswish": lambda x: x * hardsigmoid(x),
    "where": lambda mask, a, b: np.where(mask != 0, a, b),
    "masked_fill": lambda x, mask, value: np.where(mask != 0, value, x),
    "to": lambda x, dtype: x,
    "clone": lambda x: x,
    "copy_": lambda x, source: np.broadcast_to(source, x.shape),
    "native_dropout": dropout,
    "native_dropout_backward": lambda grad, mask, scale: grad * mask * scale,
}
