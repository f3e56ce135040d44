import signal

import pytest
from auditing import Scripts
from tool import PACKAGE, Tool

# A shell's background job ignores SIGINT, and so would the scripts that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def opsieve(tmp_path):
    return Tool(tmp_path)


@pytest.fixture
def in_a_folder_with_the_program(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", PACKAGE["PATH"])
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def same_kernels_everywhere(monkeypatch):
    """PyTorch's defects differ with the processor's instructions."""
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    for library in ("ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"):
        monkeypatch.setenv(library, "AVX2")


@pytest.fixture
def scripts(opsieve):
    return Scripts(opsieve)
