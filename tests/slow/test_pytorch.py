"""PyTorch from PyPI, installed without NVIDIA's wheels."""

import json
import re

import pytest

from support import applications, build, nvidia
from support.distribution import unpack
from support.python import cudashim, make_venv

CHECK = build.PROGRAMS / "torch_check.py"
every_version = pytest.mark.parametrize("version", applications.TORCH_VERSIONS)


def check(machine, *folders, before=(), **env):
    """In an empty environment, so that only `folders` can be imported from."""
    python = machine.home / "venv/bin/python"
    if not python.exists():
        make_venv(machine)
    done = machine.python(
        *([*before, python] if before else []),
        CHECK,
        python=python,
        **build.package_with(*folders),
        timeout=600,
        **env,
    )
    assert done.stderr == ""
    return json.loads(done.stdout)


def assert_same_on_the_cpu(results, expected):
    assert (results["available"], results["devices"]) == (False, 0)
    assert results["losses"] == expected["losses"]
    assert results["losses"][-1] < results["losses"][0]
    assert results["cudnn"] >= expected["cudnn"] > 90000


@every_version
def test_it_trains_the_same_under_cudashim_run_and_reaches_libraries_that_only_we_find(
    machine, version
):
    torch, needs, wheels = applications.torch(version)
    expected = check(machine, torch, needs, wheels)
    alone = machine.python("-c", "import torch", PYTHONPATH=f"{torch}:{needs}", check=False)
    assert alone.returncode != 0
    run = ["-m", "cudashim", "run", "--"]

    absent = check(machine, torch, needs, before=run)
    assert_same_on_the_cpu(absent, expected)
    assert absent["mapped"] == []
    assert "No CUDA GPUs are available" in absent["error"]

    roots = ":".join(map(str, wheels.glob("nvidia/*/lib")))
    found = check(machine, torch, needs, before=run, CUDASHIM_PATH=roots)
    assert_same_on_the_cpu(found, expected)
    assert (found["cudnn"], found["error"]) == (expected["cudnn"], expected["error"])
    assert {"libcudart", "libcudnn"} <= {
        path.rpartition("/")[2].partition(".")[0] for path in found["mapped"]
    }


@every_version
def test_the_repaired_wheel_trains_alone_and_reaches_nvidias_wheels_once_they_are_there(
    machine, version
):
    torch, needs, wheels = applications.torch(version)
    expected = check(machine, torch, needs, wheels)
    cudashim(
        "repair", applications.torch_wheel(version), "-o", machine.home / "out", "--extra", "cuda"
    )
    site = unpack(next((machine.home / "out").iterdir()), machine.home / "site-packages")
    metadata = next(site.glob("*.dist-info/METADATA")).read_text()
    required = re.findall(
        r"(?m)^Requires-Dist: (?!.*extra ==)((?:nvidia|cuda-toolkit)[^ =;]*)", metadata
    )
    assert required in (["nvidia-nvtx-cu12"], ["cuda-toolkit[nvtx]"])  # NVTX has no shim.

    absent = check(machine, site, needs)
    assert_same_on_the_cpu(absent, expected)
    assert absent["mapped"] == []

    (site / "nvidia").symlink_to(wheels / "nvidia")
    found = check(machine, site, needs)
    assert_same_on_the_cpu(found, expected)
    assert (found["cudnn"], found["error"]) == (expected["cudnn"], expected["error"])
    assert any("libcudnn.so" in path for path in found["mapped"])


EXTENSION = """
import torch.utils.cpp_extension as builder
source = '''
#include <ATen/cuda/CUDAContextLight.h>
#include <torch/library.h>
__global__ void kernel() {}
TORCH_LIBRARY(mine, m) { m.def("launch", []() -> int64_t { kernel<<<1, 1>>>(); return cudaGetLastError(); }); }
'''
open("mine.cu", "w").write(source)
builder.load("mine", ["mine.cu"], build_directory=".", is_python_module=False)
import torch
print(torch.ops.mine.launch())
"""


def test_its_extension_builder_works_through_the_toolkit(machine):
    torch, needs, wheels = applications.torch("2.16.0")
    nvcc = nvidia.toolkit() / "bin/nvcc"
    machine.python("-m", "cudashim", "toolkit", "cuda", "--nvcc", nvcc, "--include", wheels)
    python, _ = make_venv(machine)
    done = machine.python(
        *["-m", "cudashim", "run", "--", python, "-c", EXTENSION],
        **build.package_with(torch, needs),
        CUDA_HOME=machine.home / "cuda",
        TORCH_CUDA_ARCH_LIST="8.0",
        timeout=900,
    )
    assert done.stdout.splitlines()[-1] == "100"
