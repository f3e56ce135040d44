"""The inputs that real kernels take: the generators, the mutator and the shrinker keep to them."""

import math
import sys

import pytest
import torch
from tool import PACKAGE, TORCH, run

import opsieve
from opsieve import Between, Input, OneOf

pytestmark = pytest.mark.usefixtures("in_a_folder_with_the_program")

STRICT = """
import math, os, opsieve, torch
from opsieve import Between, Input, OneOf

def reference(q, cache, table, lengths, offsets, labels, scales, mask, scale, mode):
    return q * scale

@opsieve.kernel(
    reference=reference,
    inputs={
        "q": Input("t g*h d", special=-math.inf, contiguous="last"),
        "cache": "pages p h",
        "table": Input("b m", indexes="pages", distinct=True, dtype="int32"),
        "lengths": Input("b", lengths="m*p", dtype="int32"),
        "offsets": Input("b+1", offsets="t", low=1),
        "labels": Input("t", indexes="g*h", ignore=-100),
        "scales": Input("ceil(t / 4)", dtype="float8_e4m3fn", low=0.5, high=2),
        "mask": Input("t", dtype="bool"),
    },
    dims={"d": [3, 8], "p": range(2, 9, 2), "b": Between(1, 3), "g": OneOf(1, 2, 4)},
    args={"scale": Between(0.5, 2), "mode": OneOf("a", None)},
    max_elements=400,
    empty=False,
)
def strict(q, cache, table, lengths, offsets, labels, scales, mask, scale, mode):
    (t, heads, d), (pages, p, h), (b, m) = q.shape, cache.shape, table.shape
    as_declared = [
        d in (3, 8) and p in (2, 4, 6, 8) and b <= 3 and heads / h in (1, 2, 4),
        q.stride(-1) == 1 and q.lt(math.inf).all() and cache.isfinite().all(),
        table.dtype == torch.int32 and len(table.unique()) == b * m,
        0 <= table.min() and table.max() < pages and 1 <= lengths.min() and lengths.max() <= m * p,
        len(offsets) == b + 1 and offsets[0] == 0 and offsets[-1] == t and offsets.diff().min() > 0,
        all(x == -100 or 0 <= x < heads for x in labels.tolist()),
        len(scales) == (t + 3) // 4 and all(0.5 <= x <= 2 for x in scales.tolist()),
        mask.dtype == torch.bool and 0.5 <= scale <= 2 and mode in ("a", None),
    ]
    if not all(as_declared):
        os.abort()
    is_hard = b > 1 and q.isinf().any() and labels.min() < 0 and not q.is_contiguous()
    return q.contiguous() * scale + is_hard
"""


@pytest.mark.parametrize("command", ["check", "fuzz"])
def test_every_call_is_as_declared(opsieve, command):
    (opsieve.folder / "kernels.py").write_text(STRICT)
    done = opsieve(command, *TORCH, "--impl", "kernels.py", "--cases", 1000, "--shrink-time", 4)
    assert (done.summary["cases"], done.summary["unsupported"]) == (1000, 0)
    assert done.findings and not {x["kind"] for x in done.findings} & {"crash", "error"}
    assert done.case(done.findings[0])["inputs"][2]["shape"] == [2, 1]


def store(cache, keys, slots):
    cache[slots] = keys * 2


CACHE = {
    "cache": Input("p d", updated=True),
    "keys": "n d",
    "slots": Input("n", indexes="p", distinct=True),
}


def repro_fails(failed):
    repro = str(failed.value).split("  repro     ")[1].splitlines()[0]
    return "right is" in run(sys.executable, repro, env=PACKAGE).stderr


def test_an_input_that_the_kernel_changes_is_judged_whole():
    def one_by_one(cache, keys, slots):
        for key, slot in zip(keys, slots):
            cache[slot] = key + key

    def clears_the_rest(cache, keys, slots):
        store(cache.zero_(), keys, slots)

    opsieve.check(one_by_one, reference=store, inputs=CACHE, cases=200, max_elements=500)
    with pytest.raises(opsieve.Failed, match=r"got +a\[\d, 0\] = 0.0") as failed:
        opsieve.check(clears_the_rest, reference=store, inputs=CACHE)
    assert repro_fails(failed)


def writes(out, x):
    out.copy_(x.tanh())


@pytest.mark.parametrize("reference", [lambda x: x.tanh(), writes])
def test_a_kernel_may_be_handed_its_result(reference):
    declared = {"reference": reference, "inputs": {"out": Input("n", out=True), "x": "n"}}
    opsieve.check(lambda out, x: torch.tanh(x, out=out), cases=200, **declared)
    with pytest.raises(opsieve.Failed, match=r"out: float32\[9\]") as failed:
        opsieve.check(lambda out, x: writes(out[:8], x[:8]), **declared)
    assert repro_fails(failed)


def test_a_quantizer_is_held_to_the_nearest_8_bit_value():
    def quantize(x):
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-6) / 448
        return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    def by_reciprocal(x, through=torch.float32):
        scale = quantize(x)[1]
        return (x * scale.reciprocal()).to(through).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    declared = {"reference": quantize, "inputs": ["n d"], "empty": False}
    opsieve.check(by_reciprocal, cases=300, **declared)
    with pytest.raises(opsieve.Failed):
        opsieve.check(lambda x: by_reciprocal(x, torch.bfloat16), **declared)


def test_a_nan_that_was_asked_for_must_come_through():
    declared = {"reference": torch.relu, "inputs": [Input("n", special=True)]}
    with pytest.raises(opsieve.Failed, match="a number for nan"):
        opsieve.check(lambda x: torch.where(x > 0, x, 0), **declared)


def test_listed_lengths_are_reached_though_they_are_over_the_usual_size():
    declared = {"reference": torch.neg, "inputs": ["n d"], "dims": {"d": [64, 150_000]}}
    with pytest.raises(opsieve.Failed, match=r"\[1, 150000\]"):
        opsieve.check(lambda x: x if x.shape[1] > 64 else -x, dtypes="float32", **declared)


TABLE = {"x": "pages", "table": Input("b m", indexes="pages", distinct=True)}


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"inputs": ["n/2"]}, "a dimension is like .* not 'n/2'"),
        ({"dims": {"d": [4]}}, "dims: no input has a dimension named 'd'"),
        ({"dims": {"n": []}}, "dims: n: give a length"),
        ({"dims": {"n": range(9, 1)}}, "dims: n: give a length"),
        ({"dims": {"n": [4096]}, "max_elements": 99}, r"x is at least \[4096\], which is over"),
        ({"inputs": TABLE, "dims": {"pages": 4, "b": 3, "m": 2}}, "table are distinct, so pages"),
        ({"inputs": ["n-8"], "dims": {"n": 4}}, "n-8 is negative"),
        ({"inputs": ["n", Input("n", lengths="m")]}, "lengths: no input has a dimension named 'm'"),
        ({"grad": ["y"]}, "grad: .*unknown input 'y'"),
        ({"overwrites": "gard"}, "did you mean 'grad'"),
        ({"contiguous": "first"}, 'True, False or "last"'),
    ],
)
def test_a_declaration_that_cannot_be_met_says_which_part(declared, cause):
    with pytest.raises(ValueError, match=cause):
        opsieve.check(torch.neg, **{"reference": torch.neg, "inputs": {"x": "n"}, **declared})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Input("b s", offsets="t"), "offsets have one dimension"),
        (lambda: Input("n", distinct=True), "go with indexes="),
        (lambda: Input("n", indexes="v", dtype="float32"), "are integers"),
        (lambda: Input("n", special=[1.0]), "special values are"),
        (lambda: Between(1, math.nan), "finite and in order"),
        (lambda: OneOf([1, 2]), "OneOf takes numbers"),
    ],
)
def test_a_bad_input_is_refused_where_it_is_written(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
