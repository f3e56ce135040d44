"""The `opsieve` command of the wheel."""

import os
import sys

from opsieve import program


def main() -> None:
    if sys.argv[1:] == ["--cmake-dir"]:
        print(program.path().resolve().parents[1] / "share" / "cmake" / "opsieve")
        return
    # The framework is most likely installed where this package is.
    os.environ.setdefault("OPSIEVE_PYTHON", sys.executable)
    os.execv(program.path(), ["opsieve", *sys.argv[1:]])


if __name__ == "__main__":
    main()
