"""NVIDIA's real packages, fetched on first use into the cache."""

import functools
import os

import filelock

from cudashim.catalogue import shapes, shipped
from cudashim.catalogue.sources import sources_of
from cudashim_tools import headers, packages

from . import build

_COMPILER = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-runtime==13.0.96",
]
_LIBRARIES = {
    "nvrtc": ["nvidia-cuda-nvrtc==13.0.88", "libnvrtc.so.13", "libnvrtc-builtins.so.13.0"],
    "nvJitLink": ["nvidia-nvjitlink==13.0.88", "libnvJitLink.so.13"],
    "curand": ["nvidia-curand==10.4.0.35", "libcurand.so.10"],
    "cudnn": [
        "nvidia-cudnn-cu13==9.19.0.56",
        "libcudnn.so.9",
        "libcudnn_graph.so.9",
        "libcudnn_ops.so.9",
    ],
    "cublas": ["nvidia-cublas==13.1.0.3", "libcublas.so.13"],
    "cublasLt": ["nvidia-cublas==13.1.0.3", "libcublasLt.so.13"],
    "cusparse": ["nvidia-cusparse==12.6.3.3", "libcusparse.so.12"],
    "cupti": [
        "nvidia-cuda-cupti==13.0.85",
        "libcupti.so.13",
        "libnvperf_host.so",
        "libnvperf_target.so",
    ],
    "cufile": ["nvidia-cufile==1.15.1.6", "libcufile.so.0"],
    "nvvm": ["nvidia-nvvm==13.0.88", "libnvvm.so.4"],
    "nvfatbin": ["nvidia-nvfatbin==13.0.85", "libnvfatbin.so.13"],
    "nvjpeg": ["nvidia-nvjpeg==13.0.1.86", "libnvjpeg.so.13"],
    "nppc": ["nvidia-npp==13.0.1.2", "libnppc.so.13"],
    "nppitc": ["nvidia-npp==13.0.1.2", "libnppitc.so.13"],
    "nvperf_host": ["nvidia-cuda-cupti==13.0.85", "libnvperf_host.so"],
    "nvToolsExt": ["nvidia-nvtx-cu12==12.8.90", "libnvToolsExt.so.1"],
    "cudnn_ops": ["nvidia-cudnn-cu13==9.19.0.56", "libcudnn_ops.so.9"],
}
LIBRARIES = list(_LIBRARIES)
_LIBRARIES |= {  # Only the benchmarks download these.
    "cufft": ["nvidia-cufft==12.0.0.61", "libcufft.so.12"],
    "cusolver": ["nvidia-cusolver==12.0.4.66", "libcusolver.so.12"],
    "nccl": ["nvidia-nccl-cu13==2.28.9", "libnccl.so.2"],
}
RUNTIMES = {
    11: "nvidia-cuda-runtime-cu11==11.8.89",
    12: "nvidia-cuda-runtime-cu12==12.9.79",
    13: "nvidia-cuda-runtime==13.0.96",
}


def lock():
    packages.cache_folder().mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(packages.cache_folder() / "tests.lock", is_singleton=True)


@functools.cache
def fetch(package, *patterns, machine=build.CPU):
    with lock():
        return packages.fetch(package, patterns or ["*"], machine)


def runtime(cuda=13):
    return next(fetch(RUNTIMES[cuda]).glob("nvidia/*/lib/libcudart.so.*"))


def driver():
    """The real user-mode driver. Without a device its cuInit gives 100."""
    return fetch("conda:cuda-compat-impl==595.45.04") / "cuda-compat" / "libcuda.so.1"


def link_stub():
    return next(
        fetch("conda:cuda-driver-dev_linux-64==13.0.96").glob("targets/*/lib/stubs/libcuda.so")
    )


@functools.cache
def library(name):
    """A real library of CUDA 13.0, without the rest of its wheel. All are in one `nvidia` folder."""
    wheel, *files = _LIBRARIES[name]
    site = merged("libraries-13.0", [wheel], *packages.HEADERS, *(f"*/{file}" for file in files))
    return next(site.glob(f"nvidia/*/lib/{files[0]}"))


def real(name, cuda=13):
    """The driver, a runtime or another library, with the companions that it needs to load."""
    if name in ("cuda", "cudart"):
        return driver() if name == "cuda" else runtime(cuda)
    for companion in {"cublas": ["cublasLt"], "cusparse": ["nvJitLink"], "nppitc": ["nppc"]}.get(
        name, []
    ):
        library(companion)
    return library(name)


@functools.cache
def newest(name, cuda):
    return sources_of(shipped().get(name, cuda))[-1]


@functools.cache
def include_folders(source):
    with lock():
        return tuple(headers.include_folders(source))


def merged(name, wheels, *patterns):
    """The wheels installed into one folder, as by pip."""
    target = packages.cache_folder() / build.CPU / name
    with lock():
        for wheel in wheels:
            source = fetch(wheel, *patterns)
            for file in source.rglob("*"):
                copy = target / file.relative_to(source)
                is_wanted = shapes.matches(str(file), patterns or ["*"])
                if is_wanted and file.is_file() and not copy.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    os.link(file, copy)
    return target


@functools.cache
def toolkit():
    """nvcc, the headers and the runtime of CUDA 13.0, from NVIDIA's wheels."""
    return merged("compiler-13.0", _COMPILER) / "nvidia" / "cu13"


def cuobjdump():
    return next(fetch("nvidia-cuda-cuobjdump==13.2.86", "*/bin/*").glob("nvidia/*/bin/cuobjdump"))


@functools.cache
def toolkit_with_cublas_headers():
    merged("compiler-and-cublas-13.0", [_LIBRARIES["cublas"][0]], *packages.HEADERS)
    return merged("compiler-and-cublas-13.0", _COMPILER) / "nvidia" / "cu13"
