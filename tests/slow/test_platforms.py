"""The release shims on the oldest and the newest glibc, and the aarch64 release."""

import json
import re

import pytest

from cudashim_tools import packages
from support import build, distribution, elf, nvidia
from support.python import cudashim

QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def for_glibc_2_17(source, output, *flags):
    compiler = packages.cache_folder() / "release-tools-linux-64/bin/x86_64-conda-linux-gnu-gcc"
    build.run(
        compiler,
        "-I",
        build.ROOT / "include",
        build.PROGRAMS / source,
        *flags,
        "-ldl",
        "-pthread",
        "-o",
        output,
    )
    return output


@pytest.mark.parametrize("glibc", ["2.17", "2.39"])
def test_the_release_shims_work_under_that_glibcs_own_loader(machine, form, glibc):
    shims = build.link(form, "cudart", "cuda", lib=distribution.release_shims("x86_64"))
    root = next(packages.fetch(f"conda:sysroot_linux-64=={glibc}").glob("*/sysroot"))
    loader = [
        f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{root}/lib64"
    ]
    probe = for_glibc_2_17("probe.c", machine.home / "probe", *loader, *shims)
    assert str(root) in machine.output(probe, "maps=/libc")[0]

    assert machine.output(probe, "runtime", "driver") == ["100", "100"]
    found = machine.output(probe, "load", "reset", "step", CUDA_HOME=nvidia.runtime().parent)
    # The real runtime's own search for a driver may leave dlerror set.
    assert [found[0], *found[-2:]] == ["1", "35", "environment"]

    stress = for_glibc_2_17("stress.c", machine.home / "stress", "-rdynamic", *loader, *shims)
    fake = for_glibc_2_17(
        "fake.c", machine.home / "libcudart.so.13", "-shared", "-fPIC", "-DTAG=7", "-DCALLS_ITSELF"
    )
    for scenario in (
        "threads",
        "fork-in-first-call",
        "fork-in-registration",
        "small-stack",
        "atexit",
    ):
        machine.run(stress, scenario, 100)
        machine.run(stress, scenario, 7, CUDASHIM_PATH=fake.parent, CUDASHIM_LOG="off")


def test_an_aarch64_wheel_is_inspected_and_repaired_here_and_runs_under_qemu(machine):
    real = next(
        nvidia.fetch(nvidia.RUNTIMES[13], "*/libcudart.so*", machine="aarch64").rglob(
            "libcudart.so.13"
        )
    )
    build.run(
        "aarch64-linux-gnu-gcc",
        build.PROGRAMS / "plugin.c",
        "-Drun=main",
        real,
        "-o",
        machine.home / "tool",
    )
    wheel = distribution.make_wheel(
        machine.home, "pkg", {"pkg/tool": machine.home / "tool"}, "manylinux_2_34_aarch64"
    )
    assert json.loads(cudashim("inspect", "--json", wheel).stdout)["libraries"][0]["functions"] == [
        "cudaDeviceSynchronize"
    ]
    assert (
        "another CPU: aarch64"
        in cudashim("repair", wheel, "-o", machine.home / "out", check=False).stderr
    )

    cudashim(
        "repair",
        wheel,
        "-o",
        machine.home / "out",
        "--shims",
        distribution.release_shims("aarch64"),
    )
    tool = (
        distribution.unpack(machine.home / "out" / wheel.name, machine.home / "site") / "pkg/tool"
    )
    tool.chmod(0o755)
    assert re.search(
        "BTI, PAC", elf.readelf(next((machine.home / "site/pkg.libs").iterdir()), "--notes")
    )
    assert machine.output(*QEMU, tool) == ["100"]
    assert machine.output(*QEMU, tool, CUDA_HOME=real.parent) == ["35"]


def test_the_real_aarch64_nvrtc_compiles_a_kernel_under_qemu(machine):
    real = nvidia.fetch(
        "nvidia-cuda-nvrtc==13.0.88",
        "*/libnvrtc.so.13",
        "*/libnvrtc-builtins.so.*",
        machine="aarch64",
    )
    shims = build.link(
        "private",
        "nvrtc",
        "nvJitLink",
        "curand",
        "cudnn",
        lib=distribution.release_shims("aarch64"),
    )
    build.run(
        "aarch64-linux-gnu-gcc", build.PROGRAMS / "real_work.c", *shims, "-o", machine.home / "work"
    )
    lines = machine.output(
        *QEMU, machine.home / "work", CUDA_HOME=real / "nvidia/cu13", timeout=600
    )
    assert lines[1] == "nvrtcCompileProgram: 0"
    assert len(lines[4]) > 1000


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_no_released_library_looks_into_a_folder_of_the_machine_that_built_it(cpu):
    libraries = [
        file
        for file in distribution.release_shims(cpu).rglob("*.so*")
        if file.read_bytes().startswith(b"\x7fELF")
    ]
    assert len(libraries) > 300
    for file in libraries:
        run_path = elf.dynamic(file, "RPATH") + elf.dynamic(file, "RUNPATH")
        assert all(each.startswith("$ORIGIN") for each in ":".join(run_path).split(":") if each)
