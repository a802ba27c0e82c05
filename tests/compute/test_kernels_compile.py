import re
from pathlib import Path

import pytest

import gpu_thyro
from gpu_thyro.compute.cuda import COMPILE_OPTIONS
from tests.cuda_on_host.compilers import compile_for_card, kernel_names

SOURCES = sorted(Path(gpu_thyro.__file__).parent.rglob("*.cu"))


def test_there_are_kernels():
    assert SOURCES


@pytest.mark.parametrize("architecture", [75, 80, 89, 90, 100])
@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.parent.name)
def test_nvrtc_compiles_every_kernel_without_warnings_or_spills(path, architecture):
    source = path.read_text()
    log = compile_for_card(source, COMPILE_OPTIONS, architecture)
    assert sorted(re.findall(r"entry function '(\w+)'", log)) == sorted(kernel_names(source))
    assert "warning" not in log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}
    # Above 64 registers, a multiprocessor holds fewer than four of our blocks.
    assert max(map(int, re.findall(r"Used (\d+) registers", log))) <= 64


def test_nvrtc_refuses_bad_source():
    with pytest.raises(RuntimeError, match="undeclared"):
        compile_for_card("__global__ void broken() { undeclared(); }", (), 90)
