"""Plug-ins, their repros, and the CMake package."""

import json
import shutil

import pytest
from tool import BUILD, ROOT, input_elements, run, succeed

FAULTY = ROOT / "tests" / "e2e" / "plugins" / "faulty.c"
INCLUDE = ("-I", ROOT / "devices" / "include")
SANITIZE = ("-g", "-fsanitize=address,undefined")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("My Plug-ins")
    for name, flags in (("plain", ()), ("sanitized", SANITIZE)):
        succeed("cc", "-shared", "-fPIC", *flags, *INCLUDE, FAULTY, "-o", folder / f"{name}.so")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    return folder


def check(opsieve, library, fault, *args):
    return opsieve("check", "--device", f"plugin:{library}", *args, env={"FAULT": fault})


def assert_repro_shows(done, finding, fault, *flags):
    program = done.out / "repro"
    source = done.out / finding["repro"]
    succeed("cc", "-Wall", "-Werror", *flags, *INCLUDE, source, "-o", program, "-ldl", "-lm")
    assert run(program, env={"FAULT": fault}).returncode != 0
    succeed(program)


@pytest.mark.parametrize("fault", ["none", "own-memory"])
def test_a_correct_plugin_passes_and_gets_only_calls_that_it_takes(opsieve, built, fault):
    done = check(opsieve, built / "plain.so", fault, "--cases", 3000)
    assert (done.status, done.summary["cases"], done.summary["unsupported"]) == (0, 3000, 0)


@pytest.mark.parametrize(
    ("fault", "kind", "elements"),
    [
        ("tail", "value", 17),
        ("writes", "memory", 5),
        ("strides", "memory", 2),
        ("answer", "meta", 1),
        ("scribbles", "error", 1),
    ],
)
def test_a_fault_is_shrunk_and_has_a_repro_in_c(opsieve, built, fault, kind, elements):
    done = check(opsieve, built / "plain.so", fault, "--cases", 1000)
    finding = next(f for f in done.findings if f["kind"] == kind)
    assert (done.status, input_elements(done.case(finding))) == (1, elements)
    assert_repro_shows(done, finding, fault)


def test_a_leak_is_a_finding(opsieve, built):
    done = check(opsieve, built / "plain.so", "leaks", "--op", "relu", "--cases", 50)
    assert (done.status, "ran out of memory" in done.findings[0]["manner"]) == (1, True)


def test_a_driver_finds_its_addresses_free_under_addresssanitizer(opsieve, built):
    assert check(opsieve, built / "sanitized.so", "driver", "--cases", 10).status == 0


def test_invalid_calls_come_when_asked_for(opsieve, built):
    done = check(opsieve, built / "plain.so", "accepts", "--op", "cumsum", "--cases", 500)
    assert any(f["manner"].startswith("no error though") for f in done.findings)


@pytest.mark.parametrize(
    ("fault", "error", "line"),
    [
        ("reads", "AddressSanitizer: heap-buffer-overflow in relu", "read = x["),
        ("overflows", "UndefinedBehaviorSanitizer: signed integer overflow in relu", "sum +="),
    ],
)
def test_a_sanitizer_report_is_a_finding_with_its_stack(opsieve, built, fault, error, line):
    args = ("--op", "relu", "--cases", 30, "--stop-early", "--shrink-time", 2)
    done = check(opsieve, built / "sanitized.so", fault, *args)
    finding = done.findings[0]
    number = next(i for i, text in enumerate(FAULTY.read_text().splitlines(), 1) if line in text)
    assert (finding["kind"], finding["manner"]) == ("crash", f"was stopped by {error}")
    assert f"#0 in relu {FAULTY}:{number}" in finding["stack"]
    assert (f"faulty.c:{number}" in done.stdout, "faulty.c" in done.stderr) == (True, False)
    if fault == "reads":
        assert_repro_shows(done, finding, fault, *SANITIZE)


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("version", 3, "version 99 of the plug-in interface"),
        ("null", 3, "returned NULL"),
        ("count", 3, "at least one kernel"),
        ("no-run", 3, "NULL for op or run"),
        ("wild-name", 3, "died of SIGSEGV"),
        ("lacks", 3, "all are unsupported"),
        ("unknown-op", 2, "did you mean 'relu'"),
        ("bad-takes", 2, "did you mean 'dtypes'"),
        ("bad-toml", 2, "relu: takes: line 1: not valid TOML"),
    ],
)
def test_nonsense_gets_a_clear_message(opsieve, built, fault, status, cause):
    done = check(opsieve, built / "plain.so", fault, "--op", "relu", "--cases", 10)
    assert (done.status, cause in done.stderr) == (status, True), done.stderr


def test_a_file_that_is_no_plugin_gets_a_clear_message(opsieve, tmp_path):
    (tmp_path / "empty.c").write_text("int unused;\n")
    succeed("cc", "-shared", tmp_path / "empty.c", "-o", tmp_path / "empty.so")
    causes = {"absent.so": "no such file", "empty.c": "empty.c", "empty.so": "no opsieve_plugin()"}
    for file, cause in causes.items():
        done = check(opsieve, file, "none")
        assert (done.status in (2, 3), cause in done.stderr) == (True, True)


def build_project(source, folder, built, *settings):
    """From a copy, outside the checkout."""
    shutil.copytree(source, folder / "source", dirs_exist_ok=True)
    prefix = f"-DCMAKE_PREFIX_PATH={built / 'prefix'}"
    succeed("cmake", "-S", folder / "source", "-B", folder / "build", "-GNinja", prefix, *settings)
    succeed("cmake", "--build", folder / "build")
    return ("ctest", "--test-dir", folder / "build", "--output-on-failure", "--no-tests=error")


def test_the_c_example_passes_and_fails_once_it_is_wrong(built, tmp_path):
    ctest = build_project(ROOT / "examples" / "c", tmp_path, built)
    assert "kernels.relu" in succeed(*ctest, "-L", "property").stdout
    assert "fuzz_kernels" in succeed(*ctest, "-L", "fuzz").stdout
    source = tmp_path / "source" / "kernels.c"
    source.write_text(source.read_text().replace(" || isnan(x[i])", ""))
    succeed("cmake", "--build", tmp_path / "build")
    done = run(*ctest, "-L", "property")
    assert (done.returncode != 0, "a number for nan" in done.stdout) == (True, True)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_the_fuzzer_learns_a_size_from_the_plugins_comparisons(built, tmp_path, compiler):
    source = shutil.copytree(ROOT / "examples" / "c", tmp_path / "project")
    shutil.copy(FAULTY, source / "kernels.c")
    build_project(source, tmp_path, built, f"-DCMAKE_C_COMPILER={compiler}")
    args = ("--op", "relu", "--cases", 5000, "--stop-early", "--shrink-time", 1)
    done = run(tmp_path / "build" / "fuzz_kernels", *args, cwd=tmp_path, env={"FAULT": "magic"})
    assert (done.returncode, "1,237 or more elements" in done.stdout) == (1, True), done.stderr
    fuzzer = (tmp_path / "build" / "fuzz_kernels", *args, "--corpus", "narrow")
    done = run(*fuzzer, cwd=tmp_path, env={"FAULT": "narrow"})
    assert (done.returncode, "751 or more elements" in done.stdout) == (1, True), done.stderr


def test_onednn_agrees_with_our_format_3(opsieve, built, tmp_path):
    succeed(*build_project(ROOT / "examples" / "onednn", tmp_path, built), "-L", "property")
    for op in ("clone", "mul"):
        reached = (
            tmp_path / "build" / "opsieve-out" / f"onednn.{op}" / "histograms.json"
        ).read_text()
        assert json.loads(reached)["operators"][op]["reached"]["layout: format 3"]["passed"] > 10


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_the_cuda_example_compiles_and_runs_if_there_is_a_gpu(built, tmp_path):
    done = run(*build_project(ROOT / "examples" / "cuda", tmp_path, built))
    if "there is no memory for its tensors" in done.stdout and not shutil.which("nvidia-smi"):
        pytest.skip("it compiles and loads, but there is no GPU")
    assert done.returncode == 0, done.stdout
