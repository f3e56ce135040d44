"""The numbers of exact.py: NumPy's extended precision, and dual numbers over it.

An array of objects may hold Duals among plain numbers. The functions here take either kind.
"""

import functools
import math
from fractions import Fraction

import numpy as np

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))


class NoVerdict(NotImplementedError):
    """The second reference does not know the right value. The message says why."""


def wide(x):
    if isinstance(x, Fraction):
        shift = x.numerator.bit_length() - x.denominator.bit_length() - 63
        return np.ldexp(WIDE(int(x / Fraction(2) ** shift)), shift)
    x = np.array(x.tolist() if isinstance(x, np.ndarray) else x).reshape(np.shape(x))
    return x.astype(np.clongdouble if np.iscomplexobj(x) else WIDE)


def _binary(function, by_first, by_second):
    def apply(a, b):
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return np.frompyfunc(apply, 2, 1)(np.asarray(a), np.asarray(b))
        x, y = _value(a), _value(b)
        pairs = ((a, by_first), (b, by_second))
        terms = [slope(x, y) * n.change for n, slope in pairs if isinstance(n, Dual)]
        return Dual(function(x, y), sum(terms)) if terms else function(x, y)

    return apply


def _with_reflection(method):
    return method, lambda a, b: method(b, a)


@functools.total_ordering
class Dual:
    """value + change·ε for a vanishing ε > 0. So `change` breaks ties, and slopes are one-sided."""

    def __init__(self, value, change):
        self.value, self.change = WIDE(value), WIDE(change)

    __add__ = __radd__ = _binary(np.add, lambda x, y: 1, lambda x, y: 1)
    __mul__ = __rmul__ = _binary(np.multiply, lambda x, y: y, lambda x, y: x)
    __sub__, __rsub__ = _with_reflection(_binary(np.subtract, lambda x, y: 1, lambda x, y: -1))
    __truediv__, __rtruediv__ = _with_reflection(
        _binary(np.divide, lambda x, y: 1 / y, lambda x, y: -x / y / y)
    )
    __pow__, __rpow__ = _with_reflection(
        _binary(
            np.power,
            lambda x, y: y * x ** (y - 1) if y else 0,
            lambda x, y: 0 if x == 0 and y > 0 else x**y * np.log(x),
        )
    )

    def __neg__(self):
        return Dual(-self.value, -self.change)

    def __abs__(self):
        return -self if self < 0 else self

    def __eq__(self, other):
        return (self.value, self.change) == (_value(other), _change(other))

    def __lt__(self, other):
        return (self.value, self.change) < (_value(other), _change(other))


def _value(x):
    return x.value if isinstance(x, Dual) else WIDE(x)


def _change(x):
    return x.change if isinstance(x, Dual) else WIDE(0)


def has_objects(x):
    return np.asarray(x).dtype == object


def value(x):
    return np.vectorize(_value, otypes=[WIDE])(x) if has_objects(x) else x


def change(x):
    return np.vectorize(_change, otypes=[WIDE])(x) if has_objects(x) else np.zeros(np.shape(x))


def with_value(x, given):
    """Numbers that change as x does, from other values."""
    one = lambda n, start: Dual(start, n.change) if isinstance(n, Dual) else start  # noqa: E731
    return np.frompyfunc(one, 2, 1)(x, given)


def smooth(function, slope):
    def one(x):
        if isinstance(x, Dual):
            return Dual(function(x.value), slope(x.value) * x.change)
        return WIDE(function(WIDE(x)))

    return lambda x: np.frompyfunc(one, 1, 1)(x) if has_objects(x) else function(x)


def _bell(x):
    return 2 / np.sqrt(PI) * np.exp(-x * x)


exp = smooth(np.exp, np.exp)
expm1 = smooth(np.expm1, np.exp)
log = smooth(np.log, lambda x: 1 / x)
log1p = smooth(np.log1p, lambda x: 1 / (1 + x))
sqrt = smooth(np.sqrt, lambda x: 0.5 / np.sqrt(x))
sigmoid = smooth(lambda x: 1 / (1 + np.exp(-x)), lambda x: 0.25 / np.cosh(x / 2) ** 2)
erf = smooth(np.vectorize(math.erf, otypes=[WIDE]), _bell)
erfc = smooth(np.vectorize(math.erfc, otypes=[WIDE]), lambda x: -_bell(x))
atan2 = _binary(np.arctan2, lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y))


def place_of_greatest(x, axis=-1):
    """The first NaN, or else the first of the greatest. It keeps the dimension."""
    values = value(x)
    tied = (values == values.max(axis, keepdims=True)) | np.isnan(values)
    return np.expand_dims(np.where(tied, change(x), -np.inf).argmax(axis), axis)


def by_name(*functions):
    return {function.__name__: function for function in functions}
