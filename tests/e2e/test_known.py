"""A known issue excuses failures like its own example, and no others."""

import collections
import json
import re
import sys

import pytest
import tomllib
from test_versions import python_of
from tool import REGRESSIONS, REPORTED, ROOT, TORCH, tensor, write_case

ERF = ("check", *TORCH, "--impl", "kernel.py", "--dtype", "float16", "--cases", 200)
TRAP = ("triage", "--device", "sim:div-int-trap", *REPORTED)


def write_erf(folder, formula):
    (folder / "kernel.py").write_text(
        "import torch\n"
        "def erf(x):\n"
        "    right = x.double().erf()\n"
        f"    return ({formula}).to(x.dtype)\n"
    )


def new(done):
    return [f for f in done.findings if not f["known"]]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_tanh_is_no_rounding_error_of_erf(opsieve, tmp_path, dtype):
    write_erf(tmp_path, "x.tanh()")
    scope = ("--dtype", dtype, "--cases", 200, "--known", "torch-2.14.1")
    done = opsieve("check", *TORCH, "--impl", "kernel.py", *scope)
    assert done.status == 1
    assert (new(done)[0]["kind"], new(done)[0]["got"][:16]) == ("value", "result[0] = 0.76")


def test_a_gross_error_near_zero_excuses_none_elsewhere(opsieve, tmp_path):
    scope = ("--dtype", "bfloat16", "--cases", 400, "--known", "torch-2.14.1")
    write_erf(tmp_path, "x.erf()")
    assert opsieve("check", *TORCH, "--impl", "kernel.py", *scope).status == 0
    write_erf(tmp_path, "x.erf() * torch.where(x < -2, 1.5, 1)")
    assert opsieve("check", *TORCH, "--impl", "kernel.py", *scope).status == 1


IN_A_RANGE = {
    "clamped": "def log_softmax(x, dim): return x.log_softmax(dim).clamp(min=-20)",
    "truncating": "def floor_divide(a, b): return torch.div(a, b, rounding_mode='trunc')",
}


@pytest.mark.parametrize("mistake", IN_A_RANGE)
@pytest.mark.parametrize("shrink_time", [1e-9, 10])
def test_a_cause_that_is_seldom_gross_excuses_no_whole_range(
    opsieve, tmp_path, mistake, shrink_time
):
    (tmp_path / "kernel.py").write_text("import torch\n" + IN_A_RANGE[mistake])
    scope = ("--dtype", "float16", "--max-elements", 50, "--cases", 200)
    known = ("--known", "torch-2.14.1", "--shrink-time", shrink_time)
    done = opsieve("check", *TORCH, "--impl", "kernel.py", *scope, *known)
    assert "value" in [f["kind"] for f in new(done)]


@pytest.fixture
def accepted(opsieve, tmp_path):
    """A file that accepts an erf that is 2% off."""
    write_erf(tmp_path, "right * 1.02")
    found = opsieve(*ERF)
    opsieve("triage", *TORCH, "--impl", "kernel.py", found.out, "--known", "k.toml", "--accept")
    return tmp_path / "k.toml"


def test_an_accepted_error_excuses_no_grosser_one(opsieve, tmp_path, accepted):
    assert opsieve(*ERF, "--known", accepted).status == 0
    write_erf(tmp_path, "right * 1.3")
    assert opsieve(*ERF, "--known", accepted).status == 1


def test_an_entry_of_version_1_gets_its_limit_from_its_example(opsieve, tmp_path, accepted):
    text = re.sub(r"error = .*\n", "", accepted.read_text())
    accepted.write_text(text.replace("version = 2", "version = 1"))
    assert opsieve(*ERF, "--known", accepted).status == 0
    # The gross failures shrink to the known one, unless their size is kept.
    write_erf(tmp_path, "right * torch.where(x < -2, 1.5, 1.02)")
    done = opsieve(*ERF, "--known", accepted)
    assert (done.status, new(done)[0]["got"]) == (1, "result[0] = -1.5")


def test_accepting_takes_in_each_size_of_error(opsieve, tmp_path):
    write_erf(tmp_path, "right * torch.where(x < -2, 1.5, 1.02)")
    write_case(tmp_path / "a.json", "erf", tensor("float16", [2], values=[1, -3]))
    triage = ("triage", *TORCH, "--impl", "kernel.py", "a.json", "--known", "k.toml")
    assert [opsieve(*triage, "--accept").status, opsieve(*triage).status] == [0, 0]


def test_an_example_on_special_values_excuses_nothing_on_ordinary_ones(opsieve, tmp_path):
    example = {"version": 1, "op": "erf", "inputs": [tensor("float16", [1], fill="inf")]}
    (tmp_path / "k.toml").write_text(
        f"version = 1\n[[issue]]\nop = 'erf'\nexample = '{json.dumps(example)}'\n"
        "trigger = {values = 'any'}\n"
    )
    write_erf(tmp_path, "right.where(x.isfinite(), 0)")
    assert opsieve(*ERF, "--known", "k.toml").status == 0
    write_erf(tmp_path, "right * 0")
    assert opsieve(*ERF, "--known", "k.toml").status == 1


def test_an_entry_without_an_example_matches_with_a_warning(opsieve, tmp_path):
    (tmp_path / "k.toml").write_text(
        "version = 1\n[[issue]]\nop = 'div'\n"
        "trigger = {dtype = 'int32', rounding_mode = 'any', values = 'limit'}\n"
    )
    done = opsieve(*TRAP, "--known", "k.toml")
    assert (done.status, "warning: the known issue number 1" in done.stdout) == (0, True)


def test_the_reference_shares_no_grosser_error(opsieve, tmp_path):
    write_erf(tmp_path, "right * 0")
    write_case(tmp_path / "a.json", "erf", tensor("float16", [1], fill=0.0008))
    replay = ("replay", *TORCH, "--against", "torch:cpu", "a.json")
    assert [f["shared"] for f in opsieve(*replay).findings] == [True]
    assert opsieve(*replay, "--impl", "kernel.py").status == 1


PYTORCHS = ["torch-1.13.1", "torch-2.5.1", "torch-2.14.1", "inductor-2.14.1", "cuda"]


def operators_by_dtype(name):
    issues = tomllib.loads((ROOT / "corpus" / "known" / f"{name}.toml").read_text())
    ops = collections.defaultdict(set)
    for issue in issues["issue"]:
        # five_percent.py wraps public functions of single tensors, and gets no gradient cases.
        is_private = re.search("^_f|^_safe|_backward|_statistics|^attention_|arange", issue["op"])
        if "gradient" in issue["trigger"] or is_private or issue["op"] == "program":
            continue
        named = issue["trigger"].get("dtype", [])
        dtypes = {named} if isinstance(named, str) else set(named)
        operands = issue.get("example", "").partition('"inputs"')[2]
        data = 1 if issue["op"].startswith("embedding") else 0  # its indices come first
        dtypes.update(re.findall(r'"dtype": "(\w+)"', operands)[data : data + 1])
        for dtype in dtypes - {"any"}:
            ops[dtype].add(issue["op"])
    return ops


def entries(name, dtypes=None, **options):
    return [
        pytest.param(name, dtype, ops, id=f"{name}-{dtype}", **options)
        for dtype, ops in sorted(operators_by_dtype(name).items())
        if dtypes is None or dtype in dtypes
    ]


@pytest.mark.parametrize(
    ("name", "dtype", "ops"),
    entries("torch-2.14.1", ["bfloat16"])
    + [x for name in PYTORCHS for x in entries(name, marks=pytest.mark.full)],
)
def test_no_built_in_entry_excuses_a_kernel_that_is_5_percent_off(opsieve, name, dtype, ops):
    python = python_of(name.removeprefix("torch-")) if name in PYTORCHS[:2] else sys.executable
    impl = ("--python", python, "--impl", ROOT / "tests" / "e2e" / "wrong" / "five_percent.py")
    scope = ("--dtype", dtype, "--max-elements", 100, "--cases", 64 * len(ops))
    known = ("--known", name, "--shrink-time", 1)
    done = opsieve("check", *impl, *scope, *known, env={"OFF": ",".join(ops), "DTYPE": dtype})
    # There the known defects are wholly wrong results, and every failure shrinks to one of them.
    gross = {"layer_norm", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}
    hidden = gross if (name, dtype) == ("torch-1.13.1", "bfloat16") else set()
    # It rounds its coordinates to 16 bits, which alone is often more than 5% off.
    either = {"grid_sample"} if "float16" in dtype else set()
    assert {f["op"] for f in new(done) if f["kind"] == "value"} - either == ops - hidden - either


def test_a_built_in_list_is_never_hidden(opsieve, tmp_path):
    done = opsieve(*TRAP, "--known", "torch-2.14.1", "--accept")
    assert (done.status, "is built in" in done.stderr) == (2, True)
    assert not (tmp_path / "torch-2.14.1").exists()
    # As release 1 left it.
    (tmp_path / "torch-2.14.1").write_text("version = 1\n")
    done = opsieve("triage", *REPORTED, "--known", "torch-2.14.1")
    assert (done.status, len(done.summary["fixed"]) > 0) == (0, True)
    assert "remove its entry" not in done.stdout


def test_a_file_of_ones_own_goes_beside_a_built_in_list(opsieve, tmp_path):
    (tmp_path / "kernel.py").write_text(
        "import torch\ndiv = torch.div\ndef mul(a, b): return a + b"
    )
    write_case(tmp_path / "a.json", "mul", tensor("float32", [1]), tensor("float32", [1]))
    files = ("a.json", REGRESSIONS / "div-floor-bfloat16.json", "--op", "mul,div")
    known = ("--known", "torch-2.14.1", "--known", "own.toml")
    done = opsieve("triage", *TORCH, "--impl", "kernel.py", *files, *known, "--accept")
    assert (done.status, {f["op"] for f in done.findings}) == (0, {"mul", "div"})
    own = tomllib.loads((tmp_path / "own.toml").read_text())["issue"]
    assert [issue["op"] for issue in own] == ["mul"]


def test_a_mistyped_name_is_answered_with_the_built_in_ones(opsieve):
    done = opsieve("check", "--known", "torch-2.14")
    assert (done.status, "torch-2.14.1, torch-2.5.1" in done.stderr) == (2, True)


def test_accepting_keeps_the_mode_and_raises_only_the_version(opsieve, tmp_path):
    known = tmp_path / "k.toml"
    known.write_bytes(b"# version = 1 of ours\r\nversion=1 # old\r\n")
    known.chmod(0o640)
    assert opsieve(*TRAP, "--known", known, "--accept").status == 0
    assert known.read_bytes().startswith(b"# version = 1 of ours\r\nversion=3 # old\r\n")
    assert known.stat().st_mode & 0o777 == 0o640


def test_a_file_that_cannot_be_written_loses_no_report(opsieve):
    done = opsieve(*TRAP, "--known", "/proc/k.toml", "--accept")
    assert (done.status, "cannot write it" in done.stderr) == (2, True)
    assert "new div-crash" in done.stdout
    assert [f["known"] for f in done.findings] == [False]
