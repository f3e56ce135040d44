"""Inductor, JAX, MLX and ONNX Runtime, briefly. bench/hunt.py gives each five minutes."""

import sys

import pytest
from confirm import confirm_all, unconfirmed
from tool import REGRESSIONS, tensor, write_case

WITHOUT_FLOATS = {"jax": "bitwise", "mlx": "bitwise", "ort": ("bitwise", "logical", "remainder")}


def on(device):
    return ("--device", f"{device}:cpu", "--python", sys.executable)


def is_unexplained_error(finding):
    """MLX refuses some empty arrays, and its pools some strided ones."""
    known = "empty" in finding["trigger"] or "AsStrided" in finding["got"]
    return finding["kind"] == "error" and not known


def confirm_all_but_near_misses(done):
    """As exp(x) - 1, elu loses any number of places, and the second reference allows it 64."""
    left, printed = unconfirmed(done, sys.executable)
    assert done.findings
    assert {(f["op"], f["kind"]) for f in left} <= {("elu", "precision")}, printed


@pytest.mark.parametrize("half", [0, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize(("device", "each"), [("jax", 4), ("mlx", 40), ("ort", 40)])
def test_every_claim_runs_and_each_finding_is_confirmed(opsieve, device, each, half):
    claimed = opsieve("ops", *on(device)).stdout.splitlines()[1 + half :: 2]
    ops = ",".join(line.split()[0] for line in claimed)
    narrow = ("--op", ops, "--dtype", "float32", "--max-elements", 40, "--shrink-time", 0.3)
    done = opsieve("check", *on(device), *narrow, "--only", "calls", "--cases", each * len(claimed))
    assert len(claimed) > 40
    judged = {op: counts["judged"] for op, counts in done.summary["operators"].items()}
    # These are claimed for integers alone: the bitwise operators, and ONNX's logic and Mod.
    floats = [op for op in ops.split(",") if not op.startswith(WITHOUT_FLOATS[device])]
    lacking = [op for op in floats if not judged.get(op)]
    # JAX's few cases may all be of a call that is not judged.
    assert len(lacking) <= (10 if device == "jax" else 0), lacking
    assert not [f for f in done.findings if is_unexplained_error(f)]
    if done.findings or device != "jax":  # its few cases may show no defect
        confirm_all_but_near_misses(done)


@pytest.mark.parametrize(
    ("device", "wrong", "right"),
    [
        ("inductor", ["div-floor-tenth", "std-mean-huge"], ["div-floor-negative"]),
        ("mlx", ["div-floor-tenth", "div-floor-negative"], []),
        ("jax", ["jax/half-floor"], ["div-floor-tenth", "div-floor-negative"]),
        ("ort", ["ort/sum-int64"], []),
    ],
)
def test_a_known_defect_has_a_repro_in_the_frameworks_own_terms(opsieve, device, wrong, right):
    done = opsieve("replay", *on(device), *(REGRESSIONS / f"{x}.json" for x in wrong + right))
    assert done.summary["cases"] == len(wrong + right)
    assert {f["source"] for f in done.findings} == {str(REGRESSIONS / f"{x}.json") for x in wrong}
    repro = (done.out / done.findings[0]["repro"]).read_text()
    for word in ("torch", "torch.compile"):
        assert (word in repro) == (device == "inductor")
    confirm_all(done, sys.executable)


def write_gradient(path, op, values, **keys):
    x = tensor("float32", [len(values)], values=values, requires_grad=True)
    shape = [] if op in ("amax", "vector_norm") else [len(values)]
    return write_case(path, op, x, grad_outputs=[tensor("float32", shape, fill=3)], **keys)


@pytest.mark.parametrize(
    ("device", "name", "got"),
    [
        ("jax", "reciprocal-gradient", "a_grad[0] = -inf"),  # -1 / 1e-19**2 is -1e38
        ("mlx", "slice-gradient", "a_grad[2] = 1.0"),  # a[1::2] does not hold a[2]
    ],
)
def test_a_gradient_is_judged_and_a_wrong_one_is_found(opsieve, tmp_path, device, name, got):
    write_gradient(tmp_path / "cases" / "smooth.json", "log", [0.5, 2, 7])
    write_gradient(tmp_path / "cases" / "kink.json", "abs", [0, -1])  # JAX has 1, PyTorch 0
    write_gradient(tmp_path / "cases" / "tie.json", "amax", [2, 2, 1])
    write_gradient(tmp_path / "cases" / "origin.json", "vector_norm", [0], args={"ord": "inf"})
    wrong = REGRESSIONS / device / f"{name}.json"
    done = opsieve("replay", *on(device), "--shrink-time", 1e-9, "cases", wrong)
    judged = sum(counts["gradients"] for counts in done.summary["operators"].values())
    assert judged == (5 if device == "jax" else 4)  # that norm is not claimed for MLX
    assert [(f["source"], f["got"]) for f in done.findings] == [(str(wrong), got)]
    repro = (done.out / done.findings[0]["repro"]).read_text()
    assert ("vjp" in repro, "def pool" in repro) == (True, False)


def test_jax_is_given_no_incoming_gradient_with_strides(opsieve, tmp_path):
    narrow = ("--op", "neg", "--only", "gradients", "--max-elements", 8, "--cases", 320)
    done = opsieve("check", *on("jax"), *narrow)
    assert (done.status, done.summary["cases"]) == (0, 320)
    x = tensor("float32", [2], fill=1, requires_grad=True)
    grad = tensor("float32", [2], fill=1, strides=[2])
    case = write_case(tmp_path / "a.json", "neg", x, grad_outputs=[grad])
    assert opsieve("replay", *on("jax"), case).summary["unsupported"] == 1


@pytest.mark.full
@pytest.mark.parametrize(("device", "cases"), [("jax", 400), ("mlx", 4000)])
def test_every_gradient_runs_and_each_finding_is_confirmed(opsieve, device, cases):
    narrow = ("--dtype", "float32", "--max-elements", 40, "--shrink-time", 0.3)
    done = opsieve("check", *on(device), *narrow, "--only", "gradients", "--cases", cases)
    assert sum(counts["gradients"] > 0 for counts in done.summary["operators"].values()) > 60
    assert not [f for f in done.findings if is_unexplained_error(f)]
    if done.findings or device != "jax":
        confirm_all_but_near_misses(done)


def test_a_view_may_be_a_copy(opsieve, tmp_path):
    case = write_case(
        tmp_path / "a.json", "reshape", tensor("float32", [4]), args={"shape": [2, 2]}
    )
    done = opsieve("replay", *on("ort"), case)
    assert (done.status, done.summary["cases"]) == (0, 1)


def test_a_difference_of_convention_is_unsupported(opsieve, tmp_path):
    whole, half = tensor("int64", [2], fill=7), tensor("float16", [2])
    write_case(tmp_path / "cases" / "integers.json", "div", whole, whole)
    write_case(tmp_path / "cases" / "promotion.json", "mul", half, tensor("float32", []))
    write_case(tmp_path / "cases" / "subnormal.json", "neg", tensor("float32", [1], fill=1e-40))
    done = opsieve("replay", *on("jax"), "cases")
    assert (done.status, done.summary["unsupported"]) == (3, 3)


def test_mlx_is_asked_for_a_long_bfloat16_sum(opsieve, tmp_path):
    ones = write_case(tmp_path / "ones.json", "sum", tensor("bfloat16", [70_000]))
    done = opsieve("replay", *on("mlx"), "--shrink-time", 1e-9, ones)
    assert [f["got"] for f in done.findings] == ["result = 256.0"]
    done = opsieve("check", *on("mlx"), "--op", "sum", "--dtype", "bfloat16", "--cases", 200)
    assert done.status == 1


def test_a_search_finds_that_mlx_hangs_on_a_negative_power(opsieve):
    quick = (*on("mlx"), "--timeout", 0.5, "--shrink-time", 1e-9)
    replayed = opsieve("replay", *quick, REGRESSIONS / "pow-int-negative.json")
    searched = opsieve("check", *quick, "--op", "pow", "--dtype", "int32", "--cases", 40)
    for done in (replayed, searched):
        assert {f["kind"] for f in done.findings} == {"hang"}


def test_a_crash_counts_in_a_call_whose_answer_is_not_claimed(opsieve, tmp_path):
    seven = tensor("int32", [1], fill=7)
    write_case(tmp_path / "cases" / "number.json", "remainder", seven, 0)
    write_case(tmp_path / "cases" / "invalid.json", "sum", seven, args={"dim": 3})
    done = opsieve("replay", *on("mlx"), "--shrink-time", 1e-9, "cases")
    assert ([f["kind"] for f in done.findings], done.summary["unsupported"]) == (["crash"], 1)


@pytest.mark.parametrize(("device", "dtype"), [("mlx", "float64"), ("ort", "bfloat16")])
def test_a_dtype_that_numpy_does_not_hand_over_keeps_its_bits(opsieve, tmp_path, device, dtype):
    x = tensor(dtype, [3], values=[0.1, -1e30, "nan"])
    done = opsieve("replay", *on(device), write_case(tmp_path / "a.json", "cat", [x, x]))
    assert (done.status, done.summary["cases"]) == (0, 1)


def test_inductor_must_refuse_what_eager_refuses(opsieve, tmp_path):
    whole = tensor("int32", [2], fill=7)
    write_case(tmp_path / "cases" / "accepted.json", "mul", whole, 0.5, call="inplace")
    write_case(tmp_path / "cases" / "refused.json", "add", whole, 0.5, call="inplace")
    wide = REGRESSIONS / "clamp-int8-wide-bounds.json"
    done = opsieve("replay", *on("inductor"), "--shrink-time", 1e-9, "cases", wide)
    assert done.summary["cases"] == 3
    assert [(f["op"], f["kind"]) for f in done.findings] == [("mul", "error"), ("clamp", "range")]
    confirm_all(done, sys.executable)


def test_inductor_compiles_once_for_many_values_and_past_the_recompile_limit(opsieve, tmp_path):
    narrow = ("--op", "neg", "--dtype", "float32", "--cases", 256)
    done = opsieve("check", *on("inductor"), "--only", "calls", *narrow)
    assert (done.status, done.summary["cases"]) == (0, 256)
    # Eager PyTorch gets these right, so one that fell back would pass. The limit is 8.
    for n in range(1, 11):
        one, tenth = tensor("float32", [n]), tensor("float32", [n], fill=0.1)
        write_case(tmp_path / "cases" / f"{n}.json", "floor_divide", one, tenth)
    done = opsieve("replay", *on("inductor"), "--shrink-time", 0.001, "cases")
    assert done.summary["operators"]["floor_divide"]["failed"] == 10


def test_inductor_will_not_start_where_compiling_is_off(opsieve):
    done = opsieve("check", *on("inductor"), "--cases", 1, env={"TORCHDYNAMO_DISABLE": 1})
    assert (done.status, "turned off" in done.stderr) == (3, True)
