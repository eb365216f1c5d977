"""PyTorch and others on the simulated GPU; and the simulator under sanitizers and on aarch64."""

import json
import os
import re
import sys

import pytest
from gpu import architectures

from cudashim.catalogue.release import Release
from cudashim.layout import SIMULATOR
from cudashim.simulator import cards, settings
from cudashim_tools import packages
from support import applications, build, nvidia
from support.simulating import (
    computing_program,
    conformance_program,
    cuda_program,
    in_python,
    run_with_torch,
    simulate,
)

ALL_OF_TORCH = pytest.mark.parametrize("version", applications.TORCH_VERSIONS)


def with_torch(*arguments, **options):
    return json.loads(run_with_torch(*arguments, **options).stdout.splitlines()[-1])


@ALL_OF_TORCH
@pytest.mark.parametrize("has_nvidia", [False, True])
def test_a_dry_run_of_stock_pytorch(machine, version, has_nvidia):
    program = build.PROGRAMS / "torch_on_cards.py"
    seen = with_torch(machine, version, program, has_nvidia=has_nvidia, cards="h100,a100")
    assert seen["devices"] == ["NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-80GB"]
    assert (seen["properties"], seen["round trip"], seen["graph"]) == ([8, 0, 108], True, None)
    assert seen["out of memory"].startswith("OutOfMemoryError: CUDA out of memory")
    assert "Expected all tensors to be on the same device" in seen["wrong device"]
    for name in ("comparison", "copy", "item", "mask"):
        assert "the simulated GPU skipped" in seen[name]
    assert set(seen["training"].values()) == {None}


@ALL_OF_TORCH
def test_eight_billion_parameters_take_little_of_the_hosts_memory(machine, version):
    code = """if True:
        import resource, torch
        with torch.device("cuda"):
            layers = [torch.nn.TransformerEncoderLayer(4096, 32, 16384).bfloat16() for _ in range(40)]
        count = sum(each.numel() for layer in layers for each in layer.parameters())
        print([count, torch.cuda.max_memory_reserved(), resource.getrusage(0).ru_maxrss << 10])
    """
    count, reserved, host = with_torch(machine, version, "-c", code, options="--report r.json")
    assert (count > 8e9, host < 1 << 30) == (True, True)
    assert json.loads((machine.home / "r.json").read_text())["cards"][0]["peak_bytes"] == reserved


def test_cuda_bindings_and_nvidia_ml_py_see_the_same_cards(machine):
    folder = applications.pip_folder("bindings", "cuda-bindings==13.5.1", "nvidia-ml-py")
    code = """if True:
        import pynvml as nvml
        from cuda.bindings import driver
        driver.cuInit(0), nvml.nvmlInit()
        for index in range(driver.cuDeviceGetCount()[1]):
            card = nvml.nvmlDeviceGetHandleByIndex(index)
            assert nvml.nvmlDeviceGetUUID(card)[4:].replace("-", "") == driver.cuDeviceGetUuid(index)[1].bytes.hex()
            assert nvml.nvmlDeviceGetMemoryInfo(card).free == driver.cuDeviceTotalMem(index)[1]
            print(nvml.nvmlDeviceGetName(card))
    """
    done = simulate(machine, "t4,l4", sys.executable, "-c", code, **build.package_with(folder))
    assert done.stdout == "Tesla T4\nNVIDIA L4\n"


def test_pinned_memory_that_only_serves_pytorchs_copies_fails_no_synchronisation(machine):
    code = """if True:
        import torch
        data = torch.utils.data.DataLoader(torch.randn(256, 64), 16, pin_memory=True)
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        for batch in data:
            model(torch.cat([batch.to("cuda", non_blocking=True)] * 2)).sum().backward()
            optimizer.step(), torch.cuda.synchronize()
        print([torch.cuda.utilization(), torch.cuda.temperature(), torch.cuda.power_draw()])
    """
    nvml = applications.pip_folder("bindings", "cuda-bindings==13.5.1", "nvidia-ml-py")
    code = f"import sys; sys.path.append('{nvml}')\n{code}"
    assert with_torch(machine, applications.TORCH_VERSIONS[-1], "-c", code) == [0, 30, 70000]


def test_cuda_core_and_the_monitoring_tools(machine):
    packages = ["cuda-core[cu13]==1.3.1", "nvitop==1.7.2", "gpustat==1.1.1"]
    folder = applications.pip_folder("cuda-core", *packages)
    path = build.package_with(folder) | {"LD_LIBRARY_PATH": folder / "nvidia/cu13/lib"}
    done = simulate(machine, "h100", sys.executable, build.PROGRAMS / "with_cuda_core.py", **path)
    assert json.loads(done.stdout) == {"filled": [7] * 5, "callbacks": 2}
    assert "skipped: work (5 times)" in done.stderr
    for tool in (["nvitop", "--once", "--ascii"], ["gpustat", "--show-all"]):
        done = simulate(machine, "h100,rtx5090", sys.executable, "-m", *tool, **path)
        assert ("RTX 5090" in done.stdout, done.stderr) == (True, "")


def test_jax_falls_back_to_the_cpu_and_that_fails_the_run(machine):
    path = build.package_with(applications.pip_folder("jax", "jax[cuda13-local]==0.10.2"))
    code = "import jax; print(jax.numpy.ones(3).sum())"
    done = simulate(machine, "h100", sys.executable, "-c", code, check=False, **path)
    assert (done.stdout, done.returncode) == ("3.0\n", 1)
    assert "error: JAX cannot use the simulated GPU" in done.stderr
    assert simulate(machine, "h100", sys.executable, "-c", code, JAX_PLATFORMS="cpu", **path).stdout


def test_the_page_in_a_browser(machine, tmp_path):
    code = "[runtime.cudaFree(result(runtime.cudaMalloc, size << 30)) for size in (1, 7, 2)]"
    in_python(machine, code, "t4", options="--report report.html")
    probe = """<script>
        const shape = document.querySelector("polygon").getBoundingClientRect();
        const top_line = document.querySelector(".capacity").getBoundingClientRect();
        document.title = (shape.height / (shape.bottom - top_line.top)).toFixed(1) + " " + (shape.width > 400);
    </script>"""
    (tmp_path / "page.html").write_text((machine.home / "report.html").read_text() + probe)
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom"]
    page = build.run(build.tool("chromium"), *options, tmp_path / "page.html").stdout
    assert "<title>0.5 true</title>" in page  # 7.1 of 14.7 GiB.


@pytest.mark.parametrize(("card", "architecture"), [("l4", 89), ("b200", 100)])
def test_inspect_and_the_simulator_agree_on_what_runs(machine, card, architecture):
    nvcc = nvidia.toolkit() / "bin/nvcc"
    for name, options in architectures.builds(nvcc, architecture).items():
        libraries = [
            f"-L{build.folder('dropin')}",
            f"-L{nvidia.runtime().parent}",
            "-cudart=shared",
        ]
        build.run(
            nvcc,
            build.ROOT / "tests/gpu/one_kernel.cu",
            *options,
            *libraries,
            "-o",
            machine.home / name,
        )
        gate = machine.python("-m", "cudashim", "inspect", name, "--gpu", card, check=False)
        assert simulate(machine, card, f"./{name}").stdout == (
            "209\n" if gate.returncode else "0\n"
        ), name


def built_simulator(*options):
    def make(folder):
        common = [
            "-DCUDASHIM_LIBRARIES=cudart",
            "-DCUDASHIM_SIMULATOR=ON",
            f"-DPython_EXECUTABLE={sys.executable}",
        ]
        build.run("cmake", "-S", build.ROOT, "-B", folder, *common, *options)
        build.run("make", f"-j{os.cpu_count()}", "-C", folder / "simulator")

    key = (options, (SIMULATOR / "libshim_simulator.so").stat().st_mtime)
    return build.made_once(key, make) / "lib/cudashim/simulator"


def variables_for(folder, preloaded="", budget=0):
    simulation = settings.Simulation(cards.cards_named("2xa100"), Release(13), [], False, budget)
    return settings.variables(simulation, folder, None, {"LD_PRELOAD": preloaded})


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_clean_under_sanitizers(sanitizer):
    folder = built_simulator(f"-DCUDASHIM_SANITIZE={sanitizer}")
    runtime = build.run("cc", f"-print-file-name=lib{sanitizer[0]}san.so").stdout.strip()
    threads = build.compile_c("simulator_threads.c", nvidia.runtime(), f"-fsanitize={sanitizer}")
    for program in (threads, conformance_program()):
        assignments = (f"{name}={value}" for name, value in variables_for(folder, runtime).items())
        done = build.run("setarch", "--addr-no-randomize", "env", *assignments, program)
        assert "Sanitizer" not in done.stderr
        assert done.stdout.endswith(("0 failures\n", "a call after fork: 3\n"))
        assert "not as documented" not in done.stdout
    benchmark = cuda_program(build.ROOT / "benchmarks/computed_kernels.cu", "-arch=sm_80")
    instructions = [sys.executable, build.ROOT / "tests/gpu/instructions"]
    variables = variables_for(folder, f"{runtime}:libstdc++.so.6", 1 << 30) | {
        "ASAN_OPTIONS": "detect_leaks=0"
    }
    for command in ([computing_program()], [benchmark, "50000"], instructions):
        assignments = (f"{name}={value}" for name, value in variables.items())
        done = build.run("setarch", "--addr-no-randomize", "env", *assignments, *command)
        assert ("Sanitizer" in done.stderr, " not " in done.stdout) == (False, False)


def test_built_with_clang_it_computes_the_same():
    folder = built_simulator("-DCMAKE_C_COMPILER=clang", "-DCMAKE_CXX_COMPILER=clang++")
    for command in ([computing_program()], [sys.executable, build.ROOT / "tests/gpu/instructions"]):
        assert " not " not in build.run(*command, env=variables_for(folder, budget=1 << 30)).stdout


@pytest.mark.parametrize(("card", "target"), [("a100", 80), ("h100", 90), ("rtx5090", 120)])
def test_cubs_and_thrusts_algorithms_equal_the_standard_librarys(machine, card, target):
    program = cuda_program(
        build.PROGRAMS / "with_thrust.cu", f"-arch=compute_{target}", "--extended-lambda"
    )
    done = simulate(machine, card, program, compute="2GiB")
    assert done.stdout == ""
    assert done.stderr.endswith("kernels were computed.\n")


def test_on_aarch64(tmp_path):
    folder = built_simulator(f"--toolchain={build.ROOT}/cmake/toolchains/aarch64-linux-gnu.cmake")
    source = """#include <stdio.h>
        int cublasCreate_v2(), cudaMalloc(), cublasSgemm_v2(), cudaImportExternalMemory();
        int main(void) {
          void *h, *x;
          cublasCreate_v2(&h), cudaMalloc(&x, 4L);
          for (int i = 0; i < 2; ++i)
            printf("%d ", cublasSgemm_v2(h, 0, 0, 1, 1, 1, &h, x, 1, x, 1, &h, i ? &h : x, 1));
          printf("%d", cudaImportExternalMemory());
        }
    """
    (tmp_path / "rules.c").write_text(source)
    libraries = [folder / "libcudart.so.13", folder / "libcublas.so.13", f"-Wl,-rpath,{folder}"]
    variables = {"CUDASHIM_SIMULATION": variables_for(folder)["CUDASHIM_SIMULATION"]}
    expected = {
        tmp_path / "rules.c": "0 15 801",
        build.PROGRAMS / "simulator_threads.c": "0 failures\n",
    }
    for file, output in expected.items():
        build.run(
            "aarch64-linux-gnu-gcc", "-w", "-pthread", file, *libraries, "-o", tmp_path / "a.out"
        )
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
        assert build.run(*emulator, tmp_path / "a.out", env=variables).stdout == output


def test_the_instructions_on_aarch64(tmp_path):
    folder = built_simulator(f"--toolchain={build.ROOT}/cmake/toolchains/aarch64-linux-gnu.cmake")
    packages.install_conda(["python 3.11.*"], tmp_path, subdir="linux-aarch64")
    variables = {
        "CUDASHIM_SIMULATION": variables_for(folder, budget=1 << 30)["CUDASHIM_SIMULATION"],
        "LD_LIBRARY_PATH": folder,
    }
    python = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "bin/python3.11", "-B"]
    done = build.run(*python, build.ROOT / "tests/gpu/instructions", env=variables, timeout=900)
    assert re.fullmatch(r"9\d\d forms\n", done.stdout)
