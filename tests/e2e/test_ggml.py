"""examples/ggml, and the keyword KERNELS that it is built with. Only the full tests need ggml."""

import sys

import pytest
import tomllib
from tool import BUILD, ROOT, run, succeed

EXAMPLE = ROOT / "examples" / "ggml"
KNOWN = EXAMPLE / "known.toml"
PROJECT = f"""
cmake_minimum_required(VERSION 3.20)
project(parts C)
find_package(opsieve REQUIRED)
add_library(inner ${{TYPE}} "{ROOT}/tests/e2e/plugins/faulty.c")
target_compile_definitions(inner PRIVATE opsieve_plugin=inner_plugin)
target_link_libraries(inner PRIVATE opsieve::plugin)
opsieve_add_fuzzer(fuzzer SOURCES glue.c KERNELS inner LIBRARIES m)
"""
GLUE = """
#include <opsieve/plugin.h>
const OpsievePlugin* inner_plugin(void);
const OpsievePlugin* opsieve_plugin(void) { return inner_plugin(); }
"""


@pytest.fixture(scope="module")
def configure(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    succeed("cmake", "--install", BUILD, "--prefix", prefix)
    return ("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.fixture
def configure_parts(configure, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "glue.c").write_text(GLUE)
    return (*configure, "-S", tmp_path, "-B", tmp_path / "build")


def test_a_library_of_kernels_gets_sanitizers_and_coverage(configure_parts, tmp_path):
    succeed(*configure_parts, "-DTYPE=STATIC")
    succeed("cmake", "--build", tmp_path / "build")
    args = ("--op", "relu", "--cases", 5000, "--stop-early", "--shrink-time", 1)
    for fault, sign in {"reads": "heap-buffer-overflow", "magic": "1,237 or more elements"}.items():
        done = run(tmp_path / "build" / "fuzzer", *args, cwd=tmp_path, env={"FAULT": fault})
        assert (done.returncode, sign in done.stdout) == (1, True), done.stderr
    glue = next((tmp_path / "build").rglob("glue.c.o"))
    assert "__sanitizer_cov" not in succeed("nm", glue).stdout


def test_a_shared_library_of_kernels_is_refused(configure_parts):
    done = run(*configure_parts, "-DTYPE=SHARED")
    assert (done.returncode, "BUILD_SHARED_LIBS" in done.stderr) == (1, True)


@pytest.fixture(scope="module")
def plugin(configure, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ggml")
    source = succeed(EXAMPLE / "fetch", env={"PYTHON": sys.executable}).stdout.strip()
    compilers = {"CC": "clang-19", "CXX": "clang++-19"}
    succeed(*configure, "-S", EXAMPLE, "-B", folder, f"-DGGML_SOURCE={source}", env=compilers)
    succeed("cmake", "--build", folder)
    return folder / "fuzz_ggml.so"


@pytest.mark.full
@pytest.mark.parametrize(("search", "threads"), [("check", 1), ("check", 2), ("fuzz", 1)])
def test_every_operator_is_checked_and_shows_nothing_new(opsieve, plugin, search, threads):
    limits = ("--cases", 8000, "--max-elements", 20000, "--min-cases", 20, "--shrink-time", 2)
    device = ("--device", f"plugin:{plugin}", "--known", KNOWN)
    done = opsieve(search, *device, *limits, env={"GGML_THREADS": threads})
    assert (done.status, len(done.summary["operators"])) == (0, 52), done.stdout
    assert done.summary["unsupported"] < done.summary["cases"] / 10


@pytest.mark.full
def test_the_repro_of_each_known_issue_fails_without_opsieve(opsieve, plugin, tmp_path):
    issues = tomllib.loads(KNOWN.read_text())["issue"]
    files = [tmp_path / f"{issue['id']}.json" for issue in issues]
    for file, issue in zip(files, issues):
        file.write_text(issue["example"])
    done = opsieve("replay", "--device", f"plugin:{plugin}", *files)
    assert len(done.findings) == len(issues)
    program = tmp_path / "repro"
    build = ("clang-19", "-fsanitize=address,undefined", "-shared-libsan", "-o", program)
    runtime = succeed("clang-19", "-print-resource-dir").stdout.strip() + "/lib/linux"
    for finding in done.findings:
        source = done.out / finding["repro"]
        succeed(*build, source, "-I", ROOT / "devices" / "include", "-ldl", "-lm")
        shown = run(program, env={"LD_LIBRARY_PATH": runtime, "ASAN_OPTIONS": "detect_leaks=0"})
        assert (shown.returncode, "Sanitizer" in shown.stderr) == (1, False), shown.stderr
        print(finding["source"], shown.stdout, shown.stderr)
