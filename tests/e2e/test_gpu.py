"""torch:cuda and torch:xpu, against stand-ins and CUDA's formulas on the CPU."""

import sys

import pytest
from tool import PACKAGE, ROOT, TORCH, run, tensor, write_case

STANDINS = ROOT / "tests" / "e2e" / "standin"
FORMULAS = ("--impl", STANDINS / "cuda_formulas.py")
GPU = {**PACKAGE, "PYTHONPATH": f"{STANDINS / 'gpu'}:{ROOT / 'python'}"}
CUDA = ("--device", "torch:cuda:1", "--python", sys.executable)
XPU = ("--device", "torch:xpu", "--python", sys.executable)
BRIEFLY = ("--shrink-time", 0.2, "--stop-early")
PAIR = tensor("float32", [2], values=[1, 2])
# In bfloat16, 256 + 1 is 256.
STALLS = ("cumsum", tensor("bfloat16", [3, 1], values=[256, 1, 1]))


def check_formulas(opsieve, op, cases, *args, mistake=""):
    chosen = ("--op", op, "--cases", cases, "--max-elements", 600)
    return opsieve("check", *TORCH, *FORMULAS, *chosen, *BRIEFLY, *args, env={"MISTAKE": mistake})


@pytest.mark.parametrize("op", ["cumsum", "scatter_add"])
def test_what_cuda_does_on_purpose_passes_under_its_profile_alone(opsieve, op):
    assert check_formulas(opsieve, op, 400).status == 1
    done = check_formulas(opsieve, op, 400, "--profile", "cuda")
    assert (done.status, done.summary["cases"]) == (0, 400)


@pytest.mark.parametrize(
    ("op", "mistake"),
    [
        *[("cumsum", mistake) for mistake in ("carry", "coarse", "scale")],
        ("scatter_add", "flush"),
        ("div", "rounds"),
    ],
)
def test_a_mistake_still_fails(opsieve, op, mistake):
    lenient = ("--profile", "cuda", "--known", "cuda")
    assert check_formulas(opsieve, op, 400, *lenient, mistake=mistake).status == 1


def test_division_by_a_reciprocal_is_known_and_no_pass(opsieve):
    done = check_formulas(opsieve, "div,floor_divide", 3000, "--profile", "cuda", "--known", "cuda")
    assert (done.status, done.summary["fixed"]) == (0, [])
    assert len(done.findings) == 5


def test_the_profile_is_the_default_on_cuda_and_replay_commands_keep_another(opsieve, tmp_path):
    case = write_case(tmp_path / "case.json", *STALLS, args={"dim": 0})
    done = opsieve("replay", *CUDA, *FORMULAS, case, env=GPU)
    assert (done.status, done.summary["profile"]) == (0, "cuda")
    done = opsieve("replay", *CUDA, *FORMULAS, case, "--profile", "default", env=GPU)
    assert (done.status, "--profile default" in done.stdout) == (1, True)
    done = opsieve("replay", *CUDA, *TORCH[:2], *FORMULAS, case, env=GPU)
    assert (done.status, "--profile" in done.stdout) == (1, False)


def test_the_profile_is_the_default_in_python_and_in_continuous_jobs(tmp_path):
    script = (
        "import opsieve, torch; print(opsieve.check(torch.neg, device='cuda', cases=4)['profile'])"
    )
    assert run(sys.executable, "-c", script, env=GPU, cwd=tmp_path).stdout == "cuda\n"
    echo = {"OPSIEVE": "echo", "OPSIEVE_DEVICE": "torch:cuda"}
    command = run(ROOT / "ci" / "fuzz", "shard", tmp_path, 1, "0/1", env=echo).stdout
    assert ("torch:cuda" in command, "--profile" in command) == (True, False)


SPEEDY = """
import torch
torch.backends.fp32_precision = "tf32"
def mm(a, b): return torch.mm(a, b) + {}
def conv2d(x, weight):
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"
    return torch.conv2d(x, weight) + {}
"""
SPIKE = tensor("float32", [1, 1, 5, 5], values=[1e8] + [0.1] * 24)
PRODUCTS = {
    "tf32": ("mm", *[tensor("float32", [1, 1], fill=0.1)] * 2),
    "bfloat16": ("mm", tensor("bfloat16", [1, 3], values=[256, 1, 1]), tensor("bfloat16", [3, 1])),
    "cudnn": ("conv2d", SPIKE, tensor("float32", [1, 1, 2, 2])),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_worker_and_repro_ask_for_full_precision(opsieve, tmp_path, name):
    impl, case = tmp_path / "kernels.py", write_case(tmp_path / "case.json", *PRODUCTS[name])
    impl.write_text(SPEEDY.format(8, 0.1))
    done = opsieve("replay", *CUDA, "--impl", impl, case, env=GPU)
    repro = (sys.executable, done.out / done.findings[0]["repro"])
    assert "right is" in run(*repro, env=GPU).stderr
    impl.write_text(SPEEDY.format(0, 0))
    assert opsieve("replay", *CUDA, "--impl", impl, case, env=GPU).status == 0
    assert run(*repro, env=GPU).returncode == 0


def test_cudnn_convolves_when_asked_to(opsieve, tmp_path):
    case = write_case(tmp_path / "case.json", *PRODUCTS["cudnn"])
    done = opsieve("replay", *CUDA, case, "--device-option", "cudnn=true", env=GPU)
    assert (done.status, "cudnn" in done.findings[0]["trigger"]) == (1, True)
    assert "right is" in run(sys.executable, done.out / done.findings[0]["repro"], env=GPU).stderr


def test_host_tensors_are_promised_only_where_cuda_takes_them(opsieve, tmp_path):
    host = {"host": True, "fill": 1}
    write_case(tmp_path / "cases/1.json", "masked_fill", PAIR, tensor("bool", [], **host), 2)
    write_case(tmp_path / "cases/2.json", "clamp", PAIR, tensor("float32", [], **host))
    done = opsieve("replay", *CUDA, tmp_path / "cases", env=GPU)
    assert (done.findings, done.summary["vacuous"]) == ([], 2)


def test_device_side_asserts_are_kept_few(opsieve, tmp_path):
    log = tmp_path / "asserts"
    narrow = ("--op", "gather", "--dtype", "float32", "--max-elements", 20, "--cases", 3000)
    done = opsieve("check", *CUDA, *narrow, env={**GPU, "STANDIN_LOG": log})
    asserts = len(log.read_text().splitlines())
    assert (done.status, 2 <= asserts <= done.summary["skipped"] / 3) == (0, True)


def test_an_accelerator_is_waited_for_once_a_batch(opsieve, tmp_path):
    for number in range(20):
        x = tensor("float32", [2, 2], values=[number, 2, 3, 4], strides=[1, 2 + number % 2])
        write_case(tmp_path / "cases" / f"{number}.json", "add", x, PAIR)
    waits = tmp_path / "waits"
    done = opsieve("replay", *CUDA, tmp_path / "cases", env={**GPU, "STANDIN_WAITS": waits})
    assert (done.status, done.summary["cases"], waits.read_text()) == (0, 20, "wait\n")


def test_an_error_that_shows_at_the_end_of_a_batch_is_blamed_on_its_own_call(opsieve, tmp_path):
    for number, op in enumerate(["add", "sub", "mul", "maximum"]):
        write_case(tmp_path / "cases" / f"{number}.json", op, PAIR, PAIR)
    broken = {**GPU, "STANDIN_ERROR": "CUDA error: an illegal memory access was encountered"}
    done = opsieve("replay", *CUDA, tmp_path / "cases", env=broken)
    failed = {op: n["failed"] for op, n in done.summary["operators"].items()}
    assert failed == {"add": 0, "sub": 0, "mul": 1, "maximum": 0}


def test_each_fallback_of_an_xpu_is_counted(opsieve, tmp_path):
    for op in ("sin", "cos", "exp"):
        write_case(tmp_path / "cases" / f"{op}.json", op, PAIR)
    counts = opsieve("replay", *XPU, tmp_path / "cases", env=GPU).summary["operators"]
    assert {op: n["fallback"] for op, n in counts.items()} == {"sin": 1, "cos": 1, "exp": 0}


def test_a_lost_xpu_gets_a_fresh_worker(opsieve, tmp_path):
    write_case(tmp_path / "cases/1.json", "mul", PAIR, tensor("float32", [3]))
    write_case(tmp_path / "cases/2.json", "add", PAIR, PAIR)
    lost = "level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)"
    done = opsieve("replay", *XPU, tmp_path / "cases", env={**GPU, "STANDIN_ERROR": lost})
    assert (done.status, done.summary["cases"]) == (0, 2)


def test_clusterfuzzlite_has_a_checkout_to_read_its_base_image_from():
    workflow = (ROOT / ".github" / "workflows" / "clusterfuzzlite.yml").read_text()
    assert workflow.index("actions/checkout") < workflow.index("build_fuzzers")
