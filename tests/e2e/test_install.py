"""The main job, from each way of installing, outside the checkout.

test_plugins.py does the same from `cmake --install`.
"""

import json
import shutil
import site
import sys
from pathlib import Path

import pytest
from tool import ROOT, run, succeed

pytestmark = pytest.mark.full
KERNELS = "def mul(a, b):\n    return (a * b).clamp(max=1000)\n"
TEST = """
import opsieve
from kernels import mul

def test_mul():
    opsieve.check(mul, dtypes=["float32"], broadcast=False)
"""
# Unoptimized, since it is the packaging that is under test.
QUICK = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_kernel_is_checked_after_pip_install(tmp_path, source):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    if source == "git":
        succeed(tools / "pip", "install", QUICK, f"git+file://{ROOT}")
    else:
        succeed(tools / "pip", "wheel", QUICK, "--wheel-dir", tmp_path / "dist", ROOT)
        from_wheels = ("--no-index", "--only-binary=:all:", "--find-links", tmp_path / "dist")
        succeed(tools / "pip", "install", *from_wheels, "opsieve")
    # PyTorch and pytest are borrowed, after all that the environment has itself.
    packages = next((tmp_path / "venv").glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    program = packages / "opsieve" / "bin" / "opsieve"
    libraries = succeed("ldd", program).stdout
    assert ("libfmt" in libraries, "libtoml" in libraries) == (False, False)

    work = tmp_path / "work"
    work.mkdir()
    (work / "kernels.py").write_text(KERNELS)
    (work / "test_kernels.py").write_text(TEST)
    no_compiler = {"cwd": work, "env": {"PATH": work, "PYTHONPATH": ""}}
    for command in ("check", "fuzz"):
        args = ("--device", "torch:cpu", "--impl", "kernels.py", "--dtype", "float32", "--json")
        done = run(tools / "opsieve", command, *args, "--cases", 500, "--stop-early", **no_compiler)
        assert (done.returncode, json.loads(done.stdout)["findings"][0]["op"]) == (1, "mul")
    done = run(tools / "python", "-m", "pytest", "-q", "test_kernels.py", **no_compiler)
    assert ("1 failed" in done.stdout, "= 1000.0" in done.stdout) == (True, True), done.stdout

    package = Path(succeed(tools / "opsieve", "--cmake-dir").stdout.strip())
    project = shutil.copytree(ROOT / "examples" / "c", work / "c")
    succeed("cmake", "-S", project, "-B", work / "build", f"-Dopsieve_DIR={package}")
