"""Inserts the faults of ggml_faults.py into a copy of ggml's source."""

from __future__ import annotations

import re
from pathlib import Path

from ggml_common import write_if_changed
from ggml_faults import FAULTS, Fault

KERNELS = Path("src") / "ggml-cpu"
# Each file reads the variable once, outside the coverage. A flag for each fault spares a comparison
# of numbers, which the fuzzer would see.
PRELUDE = f"""
#include <stdlib.h>
static char planted[{len(FAULTS) + 1}];
__attribute__((constructor, no_sanitize("coverage"))) static void choose_fault(void) {{
    const char * name = getenv("GGML_FAULT");
    const unsigned number = name && name[0] ? atoi(name + 1) : 0;
    if (number < sizeof planted) planted[number] = 1;
}}
#define AT(T, t, i1, i2, i3) \\
    ((T *) ((char *) (t)->data + (i1) * (t)->nb[1] + (i2) * (t)->nb[2] + (i3) * (t)->nb[3]))
"""


def with_fault(text: str, number: int, fault: Fault) -> str:
    head = re.search(rf"^\w.* {fault.function}\([^;{{]*{{", text, re.MULTILINE)
    body = text[head.end() : text.index("\n}", head.end())] if head else ""
    if not head or fault.before not in body:
        raise RuntimeError(f"this source has no place for fault {number}")
    line = text.rindex("\n", 0, head.end() + body.index(fault.before))
    # The barrier keeps the compiler from evaluating the condition of a fault that is off.
    guard = f'\nif (planted[{number}]) {{ __asm__ volatile("" ::: "memory");'
    return f"{text[:line]}{guard}{fault.code}\n    }}{text[line:]}"


def plant(source: Path, copy: Path) -> None:
    planted: dict[Path, str] = {}
    for name, fault in FAULTS.items():
        path = KERNELS / fault.file
        if path not in planted:
            # After the first include, since some files define feature macros above it.
            text = (source / path).read_text()
            end = text.index("\n", text.index("#include"))
            planted[path] = text[:end] + PRELUDE + text[end:]
        planted[path] = with_fault(planted[path], int(name[1:]), fault)
    for file in filter(Path.is_file, source.rglob("*")):
        path = file.relative_to(source)
        contents = planted[path].encode() if path in planted else file.read_bytes()
        write_if_changed(copy / path, contents)
