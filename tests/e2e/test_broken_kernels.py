"""A kernel that is broken is a finding. Only a device that lacks a call may leave it unchecked."""

import sys

import pytest
from tool import PACKAGE, TORCH, run, tensor, write_case

UPLOADING = ("--device", "torch:cpu:0", "--python", sys.executable)
FEW = ("--dtype", "float32", "--max-elements", 20, "--shrink-time", 0.5, "--stop-early")


def write(tmp_path, source):
    file = tmp_path / "kernels.py"
    file.write_text("import ctypes, resource, sys\nimport opsieve, torch\n" + source)
    return file


def replay(opsieve, tmp_path, body, *args, x=None, signature="x", **keys):
    impl = write(tmp_path, f"def neg({signature}):\n    {body}\n")
    case = write_case(tmp_path / "case.json", "neg", x or tensor("float32", [3]), **keys)
    return opsieve("replay", *(args or TORCH), "--impl", impl, case, "--shrink-time", 0.2)


def assert_repro_shows(done, tmp_path, cause):
    repro = (sys.executable, done.out / done.findings[0]["repro"])
    assert cause in run(*repro, env=PACKAGE).stderr
    write(tmp_path, "def neg(x, out=None): return torch.neg(x, out=out)")
    assert run(*repro, env=PACKAGE).returncode == 0


LEAK = """
kept = []
def leak():
    if not kept:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (80 << 20),) * 2)
    kept.append({})
"""


@pytest.mark.parametrize("block", ["bytes(8 << 20)", "torch.empty(2 << 20)"])
def test_a_kernel_that_leaks_is_a_finding(opsieve, tmp_path, block):
    impl = write(tmp_path, LEAK.format(block) + "def neg(x): leak(); return -x")
    done = opsieve("check", *TORCH, "--impl", impl, "--cases", 40, *FEW)
    assert (done.status, done.summary["unsupported"]) == (1, 0)
    assert "ran out of memory" in done.findings[0]["manner"]


@pytest.mark.parametrize(("leaks", "needs", "status"), [(True, 16 << 20, 1), (False, 1 << 60, 0)])
def test_a_reference_without_memory_blames_only_a_leak(opsieve, tmp_path, leaks, needs, status):
    source = f"""
def reference(x):
    bytes({needs} if x.numel() != 2 else 0)
    return -x
@opsieve.kernel(reference=reference, inputs=["n"])
def minus(x):
    {"leak()" if leaks else "pass"}
    return -x
"""
    impl = write(tmp_path, LEAK.format("bytes(4 << 20)") + source)
    assert opsieve("check", *TORCH, "--impl", impl, "--cases", 60, *FEW).status == status


@pytest.mark.parametrize(("rows", "status"), [(1, 1), (5000, 3)])
def test_only_a_large_call_may_lack_memory(opsieve, tmp_path, rows, status):
    x = tensor("float32", [rows, 5000], strides=[0, 0], fill=1)
    body = "raise torch.OutOfMemoryError('CUDA out of memory. Tried to allocate 2 MiB')"
    assert replay(opsieve, tmp_path, body, x=x).status == status


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ("return torch.empty_like(x, device='meta')", "meta", "is on meta"),
        ("return x.clone().copy_(x.to('meta'))", "error", "meta tensor"),
        ("return (-x).to_mkldnn()", "meta", "Error"),
    ],
)
def test_a_result_that_cannot_be_had_is_a_finding(opsieve, tmp_path, body, kind, cause):
    done = replay(opsieve, tmp_path, body)
    assert (done.status, done.findings[0]["kind"]) == (1, kind)
    assert_repro_shows(done, tmp_path, cause)


@pytest.mark.parametrize(("device", "target"), [(UPLOADING, "x"), (TORCH, "out")])
def test_a_write_before_a_storage_is_seen(opsieve, tmp_path, device, target):
    body = f"ctypes.memset({target}.data_ptr() - 4, 0, 4); torch.neg(x, out=out)"
    out = [tensor("float32", [3])]
    done = replay(opsieve, tmp_path, body, *device, signature="x, out", call="out", out=out)
    assert (done.status, "place -1" in done.stdout) == (1, True)
    assert_repro_shows(done, tmp_path, "_storage changed")


def test_the_guard_in_front_is_no_part_of_a_storage(opsieve, tmp_path):
    body = "assert x.storage_offset() == 0; return -x"
    assert replay(opsieve, tmp_path, body, *UPLOADING).status == 0


def test_a_kernel_that_exits_keeps_its_reason(opsieve, tmp_path):
    done = replay(opsieve, tmp_path, "sys.exit('no\\nlicence')")
    assert (done.status, done.findings[0]["manner"]) == (1, "exited with status 1")
    assert "no licence (kernels.py, line 4)" in done.stdout


@pytest.mark.parametrize(
    "source",
    [
        "sys.exit('no licence')",
        "f = opsieve.kernel(abs, reference=lambda x: sys.exit('no licence'), inputs=['n'])",
    ],
)
def test_a_file_that_exits_keeps_its_reason(opsieve, tmp_path, source):
    done = opsieve("check", *TORCH, "--impl", write(tmp_path, source))
    assert (done.status in (2, 3), "no licence (kernels.py, line 3)" in done.stderr) == (True, True)
