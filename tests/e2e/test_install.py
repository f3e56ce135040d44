"""The main jobs, from each way of installing, outside the checkout.

test_plugins.py does the same from `cmake --install`.
"""

import functools
import json
import platform
import re
import shutil
import site
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from tool import ROOT, run, succeed

NOTICES = "THIRD-PARTY-NOTICES.txt"
KERNELS = "def mul(a, b):\n    return (a * b).clamp(max=1000)\n"
TEST = """
import opsieve
from kernels import mul

def test_mul():
    opsieve.check(mul, dtypes=["float32"], broadcast=False)
"""
SCRIPT = """
import torch

library = torch.library.Library("aten", "IMPL")
library.impl("silu", lambda x: x * x.sigmoid() + 0.5, "CPU")
torch.nn.functional.silu(torch.ones(4, 3) @ torch.ones(3, 2))
"""
THROWING_PLUGIN = """
#include <opsieve/plugin.h>
#include <sstream>
#include <stdexcept>

static int relu(OpsieveCall* call) {
  std::ostringstream text;
  try {
    text << std::stoi(call->op);
  } catch (const std::invalid_argument&) {
    text << "thrown at " << 1.5;
  }
  throw std::runtime_error(text.str());
}

const OpsievePlugin* opsieve_plugin() {
  static const OpsieveKernel kernel{"relu", relu, "dtypes = ['float32']"};
  static const OpsievePlugin plugin{OPSIEVE_PLUGIN_VERSION, "throwing", &kernel, 1};
  return &plugin;
}
"""
# Unoptimized, since it is the packaging that is under test.
QUICK = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
# The libraries of glibc, and the unwinder that it depends on.
SYSTEM = re.compile(r"(lib(c|m|dl|pthread|rt|gcc_s)|ld-linux-.*)\.so\.\d")


def advice_in(text):
    [packages] = re.findall(r"sudo apt-get install ([^#\n]*)", text.replace("\\\n", ""))
    return packages.split()


def test_all_that_is_missing_is_named_at_once_as_in_the_readme(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{x}=ONLY" for x in ("PACKAGE", "LIBRARY", "INCLUDE")]
    nowhere += [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY"]
    ninja = ("-GNinja", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}")
    configure = ("cmake", "-S", ROOT, "-B", tmp_path, "-DOPSIEVE_TESTS=OFF", *ninja, *nowhere)
    done = run("env", "-u", "CXX", *configure)
    assert (done.returncode, done.stderr.count("CMake Error")) == (1, 1), done.stderr
    assert advice_in(done.stderr) == advice_in((ROOT / "README.md").read_text())


def test_each_library_of_the_program_has_a_notice():
    for_program = (ROOT / "cmake" / "dependencies.cmake").read_text().split("OPSIEVE_TESTS")[0]
    libraries = re.findall(r'^need\(\w+ "?(\w+).*-dev\)', for_program, re.MULTILINE)
    noticed = re.findall(r"^\w+", (ROOT / NOTICES).read_text(), re.MULTILINE)
    assert (len(libraries) >= 8, set(libraries) - set(noticed)) == (True, set())


@pytest.mark.full
def test_pip_names_the_command_that_gets_a_missing_library(tmp_path):
    hidden = [f"-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_{x}=ON" for x in ("fmt", "rapidcheck")]
    done = run(sys.executable, "-m", "pip", "install", "--target", tmp_path, *hidden, ROOT)
    advice = advice_in(done.stdout + done.stderr)
    assert (done.returncode, advice) == (1, ["libfmt-dev", "librapidcheck-dev"])


@functools.cache
def wheel_for(arch):
    succeed(ROOT / "ci" / "wheel", arch)
    wheels = (ROOT / "dist").glob(f"opsieve-*-py3-none-manylinux_2_28_{arch}.whl")
    return max(wheels, key=lambda wheel: wheel.stat().st_mtime)


def assert_needs_only_the_system(file):
    dynamic = succeed("readelf", "--dynamic", file).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    assert ("libc.so.6" in needed, [x for x in needed if not SYSTEM.fullmatch(x)]) == (True, [])
    assert not re.search("RPATH|RUNPATH", dynamic)


def assert_stands_alone(program):
    assert_needs_only_the_system(program)
    symbols = succeed("readelf", "--dyn-syms", "--wide", program).stdout.splitlines()
    assert not [x for x in symbols if re.search(r" \d+ (_Z|__cxa|__gxx|_Unwind)", x)]


@pytest.mark.full
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_wheels_program_searches_sim_on_glibc_2_28(tmp_path, arch):
    with zipfile.ZipFile(wheel_for(arch)) as wheel:
        program = Path(wheel.extract("opsieve/bin/opsieve", tmp_path))
    program.chmod(0o755)
    assert_stands_alone(program)
    # The program holds this one as data, where auditwheel does not look.
    assert_needs_only_the_system(ROOT / f"build-wheel-{arch}" / "libopsieve_guard_pages.so")

    def search(command, device, *args):
        words = (command, "--device", device, "--seed", 1, "--json", *args)
        done = run(ROOT / "ci" / "on-old-glibc", arch, program, *words, cwd=tmp_path)
        assert done.returncode in (0, 1), done.stderr
        summary = json.loads(done.stdout)
        return summary["cases"], {(x["op"], x["kind"]) for x in summary["findings"]}

    judged, found = search("check", "sim", "--cases", 2000)
    assert (judged > 1900, found) == (True, set())
    first = ("--cases", 20000, "--stop-early")
    assert search("check", "sim:div-int-trap", "--op", "div", *first)[1] == {("div", "crash")}
    assert search("fuzz", "sim:mul-tail", "--op", "mul", *first)[1] == {("mul", "value")}


@dataclass
class Installed:
    tools: Path
    packages: Path

    def run(self, tool, *args, cwd):
        """As on a machine with no compiler."""
        return run(self.tools / tool, *args, cwd=cwd, env={"PATH": cwd, "PYTHONPATH": ""})


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    venv = tmp_path_factory.mktemp("venv")
    succeed(sys.executable, "-m", "venv", venv)
    if request.param == "git":
        succeed(venv / "bin" / "pip", "install", QUICK, f"git+file://{ROOT}")
    else:
        succeed(venv / "bin" / "pip", "install", wheel_for(platform.machine()))
    # PyTorch and pytest are borrowed, after all that the environment has itself.
    packages = next(venv.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return Installed(venv / "bin", packages)


@pytest.mark.full
def test_it_needs_no_cxx_runtime_and_carries_the_notices(installed):
    assert_stands_alone(installed.packages / "opsieve" / "bin" / "opsieve")
    [notices] = installed.packages.glob(f"opsieve-*.dist-info/licenses/{NOTICES}")
    assert notices.read_text() == (ROOT / NOTICES).read_text()


@pytest.mark.full
def test_a_kernel_is_checked(installed, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "test_kernels.py").write_text(TEST)
    for command in ("check", "fuzz"):
        args = ("--device", "torch:cpu", "--impl", "kernels.py", "--dtype", "float32", "--json")
        first = ("--cases", 500, "--stop-early")
        done = installed.run("opsieve", command, *args, *first, cwd=tmp_path)
        assert (done.returncode, json.loads(done.stdout)["findings"][0]["op"]) == (1, "mul")
    done = installed.run("python", "-m", "pytest", "-q", "test_kernels.py", cwd=tmp_path)
    assert ("1 failed" in done.stdout, "= 1000.0" in done.stdout) == (True, True), done.stdout


@pytest.mark.full
def test_a_script_is_audited(installed, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    script = ("--", installed.tools / "python", "train.py")
    done = installed.run("opsieve", "audit", "--json", "--shrink-time", 2, *script, cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["script_status"], [x["op"] for x in summary["findings"]]) == (0, ["silu"])


@pytest.mark.full
@pytest.mark.parametrize("flags", ["", "-fsanitize=address", "-fsanitize=address,undefined"])
def test_a_plugin_in_cxx_may_throw(installed, tmp_path, flags):
    (tmp_path / "throwing.cpp").write_text(THROWING_PLUGIN)
    include = ("-I", installed.packages / "opsieve" / "include")
    succeed("c++", "-shared", "-fPIC", *flags.split(), *include, "throwing.cpp", cwd=tmp_path)
    args = ("--device", "plugin:a.out", "--cases", 20, "--shrink-time", 1, "--json")
    done = run(installed.tools / "opsieve", "check", *args, cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    found = {(x["kind"], "thrown at 1.5" in x["got"]) for x in json.loads(done.stdout)["findings"]}
    assert found == {("error", True)}


@pytest.mark.full
@pytest.mark.parametrize("text", ["a = [}", "[!]"])
def test_bad_toml_is_refused_by_the_parser_that_is_compiled_in(installed, tmp_path, text):
    (tmp_path / "bad.toml").write_text(text)
    args = ("--device", "sim", "--known", "bad.toml", "--cases", 1)
    done = installed.run("opsieve", "check", *args, cwd=tmp_path)
    assert (done.returncode, "not valid TOML" in done.stderr) == (2, True), done.stderr


@pytest.mark.full
def test_cmake_finds_the_package(installed, tmp_path):
    package = succeed(installed.tools / "opsieve", "--cmake-dir").stdout.strip()
    project = shutil.copytree(ROOT / "examples" / "c", tmp_path / "c")
    succeed("cmake", "-S", project, "-B", tmp_path / "build", f"-Dopsieve_DIR={package}")
