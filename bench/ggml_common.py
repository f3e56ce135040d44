"""What the benchmarks on ggml share: its source, and building examples/ggml."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from common import OPSIEVE, ROOT

EXAMPLE = ROOT / "examples" / "ggml"
KNOWN = EXAMPLE / "known.toml"


def parser(description: str | None, seconds: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("out", type=lambda text: Path(text).resolve(), help="for the results")
    options.add_argument("--seconds", type=int, default=seconds, help="for each search")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--searches", type=lambda text: text.split(","), default=["check", "fuzz"])
    options.add_argument("--jobs", type=int, default=2, help="searches or compilers at once")
    options.add_argument("--program", type=Path, default=OPSIEVE)
    options.add_argument(
        "--checkout",
        type=Path,
        default=ROOT,
        help="whose CMake functions and coverage hooks to build with; they must suit --program",
    )
    return options


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | (env or {}))
    if done.returncode != 0:
        raise RuntimeError(f"{words[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def fetch_source() -> Path:
    """The folder `ggml`. The benchmarks keep their builds beside it, in the cache."""
    return Path(output_of(EXAMPLE / "fetch", env={"PYTHON": sys.executable}).strip())


def write_if_changed(path: Path, contents: bytes) -> None:
    """Leaves the file's time alone otherwise, so that nothing is compiled again."""
    if not path.exists() or path.read_bytes() != contents:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)


def build(project: Path, folder: Path, target: str, jobs: int, *settings: str) -> None:
    compilers = ("-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_CXX_COMPILER=clang++-19")
    output_of("cmake", "-S", project, "-B", folder, "-GNinja", *compilers, *settings)
    output_of("cmake", "--build", folder, "--target", target, "--parallel", jobs)


def build_plugin(source: Path, folder: Path, args: argparse.Namespace, *settings: str) -> Path:
    """Builds in `folder`, and returns a copy in the results, which no later build disturbs."""
    prefix = folder / "prefix"
    parts = {"cmake/package": "share/cmake/opsieve", "devices/include": "include"}
    for part, installed in parts.items():
        for file in (args.checkout / part).rglob("*.*"):
            copy = prefix / installed / file.relative_to(args.checkout / part)
            write_if_changed(copy, file.read_bytes())
    # By way of a copy, so that every checkout can use the same build folder.
    for file in EXAMPLE.glob("*.*"):
        write_if_changed(folder / "example" / file.name, file.read_bytes())
    places = (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DGGML_SOURCE={source}")
    build(folder / "example", folder / "build", "fuzz_ggml", args.jobs, *places, *settings)
    args.out.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(folder / "build" / "fuzz_ggml.so", args.out))
