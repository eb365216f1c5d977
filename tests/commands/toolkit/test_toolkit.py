"""`cudashim toolkit`, with projects that know nothing of it and each layout of nvcc."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import build, distribution, elf, nvidia
from support.projects import EXAMPLES, cmake, project

pytestmark = build.native_only

MAIN = b"""
#include <stdio.h>
int cuInit(int), cudaDeviceSynchronize(void), cublasCreate_v2(void*);
int main(void) { printf("%d %d %d\\n", cuInit(0), cudaDeviceSynchronize(), cublasCreate_v2(0)); }
"""
KERNEL = b"""
#include <cstdio>
__global__ void kernel() {}
int main() { kernel<<<1, 1>>>(); printf("%d\\n", cudaDeviceSynchronize()); }
"""
REPLACE = ("--replace", "cudart_static")


@pytest.fixture
def toolkit(machine):
    def make(*options, **more):
        return machine.run(distribution.installed(), "toolkit", "my cuda", *options, **more)

    make.folder = machine.home / "my cuda"
    return make


def built_by_nvcc(machine, toolkit, *options):
    machine.run(toolkit.folder / "bin/nvcc", machine.put("k.cu", KERNEL), *options)
    return machine.output(machine.home / "a.out", LD_LIBRARY_PATH=toolkit.folder / "lib64")


def put_nvidias_in_a_default_folder(machine):
    machine.install("/usr/local/lib", nvidia.runtime().with_name("libcudart_static.a"))
    machine.put("/usr/local/lib/libcudart.so", nvidia.runtime())
    machine.put("/usr/local/lib/libcudla.so", build.fake(1, "libcudla.so.1"))


@pytest.mark.parametrize("system", ["make", "cmake"])
@pytest.mark.sample("static-cmake", "private-make", "dropin-make")
def test_an_unchanged_nvcc_project_links_the_shims(machine, form, system):
    machine.run(distribution.installed(), "toolkit", "cuda", "--form", form, *REPLACE)
    toolkit = machine.home / "cuda"
    source = shutil.copytree(EXAMPLES / "nvcc", machine.home / "source")
    if system == "make":
        machine.run("make", "-C", source, CUDA_HOME=toolkit)
    else:
        source = cmake(machine, source, CUDAToolkit_ROOT=toolkit, CUDACXX=toolkit / "bin/nvcc")
    needed = [name for name in elf.dynamic(source / "norm", "NEEDED") if "cublas." in name]
    assert (
        needed
        == {"static": [], "private": ["libshim_cublas.so.13"], "dropin": ["libcublas.so.13"]}[form]
    )
    env = {"LD_LIBRARY_PATH": toolkit / "lib64"}
    assert machine.output(source / "norm", **env) == ["no GPU: cudaErrorNoDevice"]
    real = machine.output(source / "norm", CUDA_HOME=f"{toolkit}:{nvidia.toolkit()}", **env)
    assert real == ["no GPU: cudaErrorInsufficientDriver"]


@pytest.mark.sample("dropin", "private")
def test_c_targets_of_findcudatoolkit_link_the_shims_and_not_nvidias(machine, toolkit, form):
    put_nvidias_in_a_default_folder(machine)
    toolkit("--form", form, *REPLACE)
    machine.put("source/main.c", MAIN)
    body = """
        find_package(CUDAToolkit REQUIRED)
        foreach(kind "" _static)
          add_executable(main${kind} main.c)
          target_link_libraries(main${kind} CUDA::cuda_driver CUDA::cudart${kind} CUDA::cublas${kind})
        endforeach()
    """
    folder = cmake(machine, project(machine, body), CUDAToolkit_ROOT=toolkit.folder)
    for name in ("main", "main_static"):
        assert machine.output(folder / name) == ["100 100 1"]


def test_links_by_full_path_and_through_stubs_with_each_linker(machine, toolkit):
    put_nvidias_in_a_default_folder(machine)
    toolkit()
    lib = toolkit.folder / "lib64"
    for linker in ("bfd", "gold", "lld", "mold"):
        build.tool(f"ld.{linker}")
        options = [lib / "libcudart.so", "-L", lib / "stubs", "-lcuda", "-lcublas"]
        machine.run("cc", f"-fuse-ld={linker}", machine.put("main.c", MAIN), *options)
        assert machine.output(machine.home / "a.out") == ["100 100 1"], linker


def test_a_library_without_a_shim_does_not_slip_in_unless_it_is_kept(machine, toolkit):
    put_nvidias_in_a_default_folder(machine)
    link = [
        "cc",
        machine.put("main.c", b"int main(void) {}"),
        "-L",
        toolkit.folder / "lib64",
        "-lcudla",
    ]
    assert "link only with --keep: libcudla.so" in toolkit().stdout
    assert "--keep cudla" in machine.run(*link, check=False).stderr
    assert "kept NVIDIA's /usr/local/lib/libcudla.so" in toolkit("--keep", "cudla").stdout
    machine.run(*link)


@pytest.mark.parametrize(
    ("options", "static", "shared"),
    [((), "35", "100"), (("--keep", "cudart"), "35", "35"), (REPLACE, "100", "100")],
)
def test_nvidias_static_runtime_stays_unless_it_is_replaced(
    machine, toolkit, options, static, shared
):
    said = toolkit(*options).stdout
    assert ("users need only a driver" in said) == (static == "35")
    assert built_by_nvcc(machine, toolkit) == [static]
    assert built_by_nvcc(machine, toolkit, "-cudart", "shared") == [shared]


def test_what_static_builds_name_and_do_not_use_is_there(machine, toolkit):
    toolkit()
    names = (
        "nvrtc_static nvptxcompiler_static nvrtc-builtins_static cublas_static culibos cuda cudart"
    )
    machine.run(
        "cc",
        machine.put("main.c", MAIN),
        "-L",
        toolkit.folder / "lib64",
        *(f"-l{e}" for e in names.split()),
    )
    assert machine.output(machine.home / "a.out") == ["100 100 1"]


def test_whole_archives_link_as_the_recipe_for_rust_says(machine, toolkit):
    toolkit()
    names = [f"-l{name}_static" for name in ("cublas", "cublasLt", "nvrtc", "cuda")]
    options = [
        "-Wl,--allow-multiple-definition,--whole-archive",
        *names,
        "-Wl,--no-whole-archive",
        "-lcudart",
    ]
    machine.run("cc", machine.put("main.c", MAIN), "-L", toolkit.folder / "lib64", *options)
    assert machine.output(machine.home / "a.out") == ["100 100 1"]


def test_each_folder_that_nvcc_names_is_there_with_the_headers_of_cuda_12(machine, toolkit):
    own = own_copy(machine)
    for entry in (own / "include/cccl").iterdir():
        shutil.move(
            entry,
            own / "include" / f"{entry.name}{'-twin' * (own / 'include' / entry.name).exists()}",
        )
    (own / "include/cccl").rmdir()
    toolkit("--nvcc", own / "bin/nvcc")
    assert (toolkit.folder / "include/cccl").is_dir()


def test_the_device_runtime_of_another_toolkit_is_not_taken(machine, toolkit):
    own = shutil.copytree(nvidia.toolkit(), machine.home / "own", copy_function=os.symlink)
    machine.put("own/bin/nvcc.real", nvidia.toolkit() / "bin/nvcc").replace(own / "bin/nvcc")
    (own / "lib/libcudadevrt.a").unlink()
    machine.put("/usr/local/lib/libcudadevrt.a", b"of another release")
    toolkit("--nvcc", own / "bin/nvcc")
    assert (toolkit.folder / "lib64/libcudadevrt.a").read_bytes() == b"!<arch>\n"


def test_meson_finds_it(machine):
    machine.run(distribution.installed(), "toolkit", "cuda", *REPLACE)
    machine.put("source/main.c", MAIN)
    machine.put("source/k.cu", KERNEL)
    machine.put(
        "source/meson.build",
        b"project('user', 'c', 'cuda')\nexecutable('k', 'k.cu')\n"
        b"executable('main', 'main.c', dependencies: dependency('cuda', modules: ['cuda', 'cublas']))\n",
    )
    env = {"CUDA_PATH": machine.home / "cuda", "PATH": f"{machine.home}/cuda/bin:/usr/bin:/bin"}
    machine.run(
        Path(sys.executable).with_name("meson"), "setup", "build", "source", timeout=300, **env
    )
    machine.run("ninja", "-C", "build", timeout=300, **env)
    assert machine.output(machine.home / "build/main") == ["100 100 1"]
    assert machine.output(machine.home / "build/k") == ["100"]


def own_copy(machine, *left_out):
    """NVIDIA's compiler as links in a folder of the test's own, less some parts."""
    root = machine.home / "nvidia-copy"
    shutil.copytree(
        nvidia.toolkit(), root, copy_function=lambda old, new: Path(new).symlink_to(old)
    )
    (root / "bin/nvcc").unlink()
    shutil.copy(nvidia.toolkit() / "bin/nvcc", root / "bin")
    for part in left_out:
        build.run("rm", "-r", root / part)
    return root


def test_debians_layout_with_cicc_beside_nvcc_and_the_headers_among_the_systems(machine, toolkit):
    real, usr = nvidia.toolkit(), machine.home / "usr"
    home = usr / "lib/nvidia-cuda-toolkit"
    machine.install(home / "bin", real / "bin/nvcc")
    for name, target in {
        "bin/cicc": "nvvm/bin/cicc",
        "bin/crt": "bin/crt",
        "libdevice": "nvvm/libdevice",
    }.items():
        machine.link(home / name, real / target)
    for name in ("ptxas", "fatbinary", "nvlink", "cudafe++"):
        machine.link(usr / "bin" / name, real / "bin" / name)
    machine.link(usr / "include", real / "include")
    profile = (
        f"NVVMIR_LIBRARY_DIR = {home}/libdevice\nPATH += {home}/bin:\nINCLUDES += $(_SPACE_)\n"
    )
    machine.put(home / "bin/nvcc.profile", profile.encode())
    machine.put(usr / "bin/nvcc", f'#!/bin/sh\nexec {home}/bin/nvcc "$@"\n'.encode()).chmod(0o755)
    toolkit("--nvcc", "nvcc", *REPLACE, PATH=f"{usr}/bin:/usr/bin:/bin")
    assert built_by_nvcc(machine, toolkit) == ["100"]


@pytest.mark.parametrize("way", ["link", "ccache", "CUDACXX", "CONDA_PREFIX", "earlier toolkit"])
def test_nvcc_is_found_as_wrappers_and_distributions_install_it(machine, way):
    real = nvidia.toolkit() / "bin/nvcc"
    env = {"PATH": f"{machine.home}/bin:/usr/bin:/bin"}
    if way == "link":
        machine.link("bin/nvcc", real)
    elif way == "ccache":  # It stands in for the compiler that it was started as.
        script = f'#!/bin/sh\nexec {real.parent}/"${{0##*/}}" "$@"\n'
        machine.put("ccache", script.encode()).chmod(0o755)
        machine.link("bin/nvcc", "../ccache")
    elif way == "earlier toolkit":
        machine.python("-m", "cudashim", "toolkit", "cuda", "--nvcc", real)
        env = {"PATH": f"{machine.home}/cuda/bin:{real.parent}:/usr/bin:/bin"}
    else:
        env[way] = f"{real} -O2" if way == "CUDACXX" else real.parents[1]
    assert (
        f"from {real.parents[1]},"
        in machine.python("-m", "cudashim", "toolkit", "cuda", **env).stdout
    )


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("nvvm", "lacks nvvm's cicc; install the wheel nvidia-nvvm"),
        ("lib/libcudart_static.a", "found no libcudart_static.a.* --replace cudart_static"),
        ("nvvm/libdevice", "lacks nvvm's libdevice"),
        ("bin/ptxas", "lacks ptxas"),
        ("include/nv include/cccl", "nv/target is not among the headers.* nvidia-cuda-cccl"),
        ("include/cuda_runtime.h", "cuda_runtime.h is not among the headers"),
        ("include/fatbinary_section.h", "cannot build a small program.*fatbinary_section.h"),
    ],
)
def test_a_compiler_that_lacks_a_part_is_refused_by_that_part(machine, toolkit, part, message):
    done = toolkit("--nvcc", own_copy(machine, *part.split()) / "bin/nvcc", check=False)
    assert (done.returncode, bool(re.search(message, done.stderr))) == (1, True), done.stderr
    assert not toolkit.folder.exists()


def test_mistakes_are_named_and_nothing_is_written(toolkit):
    for options, message in [
        (["--nvcc", "/bin/true"], "does not answer as nvcc does"),
        (["--nvcc", "/nope"], "cannot run /nope"),
        (["--cuda", "12"], "is of CUDA 13"),
        (["--keep", "nope"], "found no libnope.so"),
        (["--keep", "cufft"], "found no libcufft.so.12"),
    ]:
        assert message in toolkit(*options, check=False).stderr
    assert not toolkit.folder.exists()


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.sample("True")
def test_a_second_run_keeps_what_the_user_added(machine, toolkit, has_list):
    toolkit("--form", "private")
    if not has_list:  # As the first release wrote it.
        (toolkit.folder / ".cudashim-toolkit").write_text("cudashim wrote this folder.\n")
    added = [
        machine.put(toolkit.folder / name, b"mine")
        for name in ("lib64/libmine.so", "include/my/own.h", "notes")
    ]
    toolkit()
    assert [path.read_bytes() for path in added] == [b"mine"] * 3
    assert (toolkit.folder / "lib64/libshim_cudart.so.13").exists() != has_list
    assert built_by_nvcc(machine, toolkit, "-cudart", "shared") == ["100"]


def test_a_second_run_refuses_to_overwrite_a_file_of_the_users(machine, toolkit):
    toolkit()
    mine = machine.put(toolkit.folder / "lib64/libcudart.so.13", b"mine")
    assert "libcudart.so.13 is not cudashim's" in toolkit("--form", "dropin", check=False).stderr
    assert mine.read_bytes() == b"mine"


def test_the_compilers_own_runtime_headers_go_before_those_of_another_release(machine, toolkit):
    machine.put("more/cuda_runtime_api.h", b"#define CUDART_VERSION 13020\n")
    machine.put("more/other.h")
    toolkit("--include", "more")
    assert "13000" in (toolkit.folder / "include/cuda_runtime_api.h").read_text()
    assert (toolkit.folder / "include/other.h").exists()
