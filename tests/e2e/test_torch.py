"""Real PyTorch 2.14.1, on the CPU."""

import itertools
import sys

import pytest
import torch
from confirm import confirm_all
from tool import REPORTED, ROOT, TORCH, input_elements, run, tensor, write_case

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"


def test_this_is_the_pytorch_that_the_tests_are_for():
    assert torch.__version__.startswith("2.14.1")


def shared_defects(done):
    """The input elements of the findings behind three of the regressions."""
    marks = {
        "floor": ("div", "value", "float16 or bfloat16; rounding_mode: floor"),
        "trap": ("div", "crash", "values: limit"),
        "infinity": ("std_mean", "special", "values: inf"),
    }
    return {
        name: input_elements(done.case(f))
        for name, (op, kind, trigger) in marks.items()
        for f in done.findings
        if (f["op"], f["kind"]) == (op, kind) and trigger in f["trigger"]
    }


def test_a_search_finds_real_defects_and_nothing_else(opsieve):
    done = opsieve("check", *TORCH, "--op", "mul,div,std_mean,topk", "--cases", 24_000)
    assert shared_defects(done) == {"floor": 4, "trap": 2, "infinity": 2}
    confirm_all(done, sys.executable)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(1, 6))
def test_four_minutes_on_all_operators_find_them_on_any_seed(opsieve, seed):
    done = opsieve("check", *TORCH, "--time", 240, "--seed", seed)
    assert shared_defects(done) == {"floor": 4, "trap": 2, "infinity": 2}


def test_the_regressions_fail_where_pytorch_is_wrong_and_export_to_pytest(opsieve):
    done = opsieve("replay", *TORCH, *REPORTED)
    wrong = {f["source"].rpartition("/")[2] for f in done.findings}
    assert wrong == {
        "div-floor-bfloat16.json",
        "div-trunc-int-min.json",
        "remainder-overflow.json",
        "std-mean-infinity.json",
    }
    exported = run(sys.executable, "-m", "pytest", "-q", "test_findings.py", cwd=done.out)
    assert "4 failed" in exported.stdout
    assert "result[0] is 187.0; right is 186.0" in exported.stdout


def test_the_seeds_pass(opsieve):
    seeds = [path for path in (ROOT / "corpus" / "seeds").iterdir() if path.name != "large"]
    done = opsieve("replay", *TORCH, *seeds)
    # In a few, PyTorch's 16-bit floor division is wrong, as in div-floor-bfloat16.
    assert [f["source"] for f in done.findings if "floor-float16" not in f["source"]] == []
    assert done.summary["cases"] > 150


def test_promotion_and_shapes_agree_for_every_pair_of_operand_kinds(opsieve, tmp_path):
    kinds = [tensor(dtype, shape) for dtype in DTYPES.split() for shape in ([], [2])]
    kinds += [{"scalar": value} for value in (True, 1, 1.0, [1, 0])]
    pairs = [pair for pair in itertools.product(kinds, kinds) if any("shape" in x for x in pair)]
    shapes = [[], [0], [1], [2], [3], [1, 1], [2, 1], [1, 2], [0, 1], [2, 0], [3, 1, 2]]
    pairs += [[tensor("int8", s) for s in pair] for pair in itertools.product(shapes, shapes)]
    calls = [("mul", {}), *(("div", {"rounding_mode": m}) for m in (None, "trunc", "floor"))]
    for i, (pair, (op, args)) in enumerate(itertools.product(pairs, calls)):
        for form in ("function", "inplace") if "shape" in pair[0] else ("function",):
            write_case(tmp_path / "cases" / f"{i}-{form}.json", op, *pair, args=args, call=form)
    for device in (TORCH, ()):
        done = opsieve("replay", *device, "cases")
        assert done.findings == []
        assert done.summary["cases"] > 5000


def test_a_device_with_its_own_memory_differs_in_nothing_from_the_cpu(opsieve):
    """`cpu:0` goes the way of an accelerator: a spawned worker, uploads and downloads."""
    device = ("--device", "torch:cpu:0", "--python", sys.executable, "--against", "torch:cpu")
    done = opsieve("check", *device, "--op", "mul,topk", "--cases", 4000, "--shrink-time", 0.2)
    assert done.status == 0
    assert done.summary["cases"] > 3000


def test_what_the_device_lacks_is_counted_and_no_pass(opsieve):
    done = opsieve("check", *TORCH, "--op", "ifmr", "--cases", 50)
    assert (done.status, done.summary["cases"], done.summary["unsupported"]) == (3, 0, 50)
    assert "PyTorch has no ifmr" in done.stdout


def test_a_device_that_will_not_start_again_loses_no_finding(opsieve, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import itertools, os\n"
        "if os.path.exists('broken'): os._exit(1)\n"
        "def fail(): open('broken', 'w'), os._exit(1)\n"
        "forks = itertools.count()\n"
        "os.register_at_fork(before=lambda: next(forks) == 8 and fail())\n"
    )
    done = opsieve("check", *TORCH, "--op", "div", "--cases", 50_000, env={"PYTHONPATH": tmp_path})
    assert (done.status, done.summary["interrupted"]) == (3, True)
    assert "would not start" in done.stderr
    assert done.findings
