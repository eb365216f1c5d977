"""NVIDIA's large DLLs and the release wheel, under Wine."""

import json
import sys

import pefile
import pytest

from support import build, distribution, nvidia, windows

WHEELS = {
    "nvrtc": "nvidia-cuda-nvrtc==13.0.88",
    "nvJitLink": "nvidia-nvjitlink==13.0.88",
    "curand": "nvidia-curand==10.4.0.35",
    "cudnn": "nvidia-cudnn-cu13==9.19.0.56",
}


def real(name):
    patterns = [
        f"*/{windows.dll_name(name)}",
        "*/nvrtc-builtins*",
        "*/cudnn_graph*.dll",
        "*/cudnn_ops*.dll",
    ]
    return next(windows.fetch(WHEELS[name], *patterns).rglob(windows.dll_name(name)))


def test_nvrtc_compiles_a_kernel_and_the_others_work_as_they_do_directly(pc):
    source, files = build.PROGRAMS / "real_work.c", list(map(real, WHEELS))
    folders = ";".join(f"Z:{file.parent}" for file in files)
    direct = pc.output(windows.compile_c(source, *files), WINEPATH=folders, timeout=600)
    assert [line for line in direct if ": " in line and not line.endswith(": 0")] == []
    assert direct[1] == "nvrtcCompileProgram: 0" and len(direct[4]) > 1000
    for form in build.FORMS:
        program = windows.compile_c(source, *windows.link(form, *WHEELS))
        assert pc.output(program, CUDASHIM_PATH=folders, timeout=600) == direct


@pytest.mark.parametrize(
    ("cuda", "wheel"), [(11, "nvidia-cublas-cu11==11.11.3.6"), (13, "nvidia-cublas==13.1.0.3")]
)
def test_the_real_cublas_loads_over_the_drop_in_of_cublaslt(pc, cuda, wheel):
    names = [windows.dll_name(name, cuda) for name in ("cublas", "cublasLt")]
    file = next(windows.fetch(wheel, *(f"*/{name}" for name in names)).rglob(names[0]))
    with pefile.PE(file) as dll:
        assert names[1].encode() in [each.dll for each in dll.DIRECTORY_ENTRY_IMPORT]
    source = """
        #include <cudashim.h>
        #include <stdio.h>
        int main(void) {
          puts(cudashim_cublas_explain());
          puts(cudashim_cublasLt_explain());
        }
    """
    program = windows.compile_c(source, *windows.link("dropin", "cublas", "cublasLt", cuda=cuda))
    blas, companion = pc.output(program, CUDASHIM_CUBLAS_PATH=file, timeout=600)
    assert blas.endswith(f"{names[0]} (step pinned).")
    assert f"{names[1]} (step companion)." in companion


def test_the_shims_cover_every_wheel_for_windows():
    done = build.run(build.ROOT / "scripts/compare", "win_amd64")
    without = {"cuda": [11, 13], "cudnn8": [11], "cusparseLt": [11]}
    without |= {name: [11, 12, 13] for name in ("nvToolsExt", "nvcuvid", "nvenc")}
    assert [line for line in done.stdout.splitlines() if line.endswith("no wheel")] == [
        f"{name} for CUDA {cuda}: no wheel" for name, majors in without.items() for cuda in majors
    ]


def test_the_release_wheel_finds_nvidias_wheel_and_generates_what_linux_does(pc):
    wheel = distribution.release_wheel("windows")
    pc.python("-m", "venv", "--without-pip", pc.home / "venv")
    platform = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
    target = ["--target", pc.home / "venv/Lib/site-packages"]
    build.run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *platform,
        *target,
        "--no-deps",
        wheel,
        "Jinja2",
        "MarkupSafe",
        "libclang",
        "pyelftools",
        nvidia.RUNTIMES[13],
    )

    def cudashim(*words):
        python = pc.home / "venv/Scripts/python.exe"
        return pc.python("-m", "cudashim", *words, python=python, PYTHONPATH="").stdout

    report = json.loads(cudashim("doctor", "--json"))
    assert [(e["name"], e["version"], e["step"]) for e in report["libraries"] if e["path"]] == [
        ("cudart", "13.0.96", "wheel")
    ]

    cudashim("generate", "--include", nvidia.toolkit(), "-o", "here")
    build.run(
        sys.executable,
        "-m",
        "cudashim",
        "generate",
        "--include",
        nvidia.toolkit(),
        "-o",
        pc.home / "there",
    )
    build.run("diff", "-r", "--strip-trailing-cr", pc.home / "here", pc.home / "there")
