"""The built files, and the ways to link them."""

import sys

import pefile
import pytest

from cudashim_tools.compare_windows import compare, dll_functions
from support import build, catalogue, nvidia, windows

HELLO = build.ROOT / "examples/hello/hello.c"
ON_THE_CPU = "No usable GPU (cudaErrorNoDevice, 100). On the CPU: 4 3 2 1"


@pytest.mark.parametrize(("name", "cuda"), windows.SHIMS)
def test_a_dll_exports_its_functions_needs_only_the_system_and_runs_nothing_at_load(name, cuda):
    expected = sorted([*windows.shim(name, cuda).manifest.functions, f"cudashim_{name}_api"])
    for form in ("private", "dropin"):
        file = windows.shim_file(form, name, cuda)
        with pefile.PE(file) as dll:
            assert (
                sorted(each.name.decode() for each in dll.DIRECTORY_ENTRY_EXPORT.symbols)
                == expected
            )
            assert {each.dll.lower() for each in dll.DIRECTORY_ENTRY_IMPORT} == {
                b"kernel32.dll",
                b"msvcrt.dll",
            }
            header = dll.OPTIONAL_HEADER
            assert header.AddressOfEntryPoint == 0
            assert not hasattr(dll, "DIRECTORY_ENTRY_TLS")
            assert (
                header.IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
                and header.IMAGE_DLLCHARACTERISTICS_NX_COMPAT
            )


@pytest.mark.parametrize(
    ("name", "cuda"), [("cudart", 11), ("cudart", 12), ("cudart", 13), ("cuda", 12)]
)
def test_the_shim_covers_nvidias_wheels(name, cuda):
    """The slow tests compare the other libraries."""
    with nvidia.lock():
        is_covered, words = compare(catalogue.shim(name, cuda))
    assert is_covered and "functions in" in words, words


MSVC_PROGRAM = """
#include <cudashim.h>
__declspec(dllimport) int cudaDeviceSynchronize(void);
int cuInit(unsigned flags);
__declspec(dllimport) void ExitProcess(unsigned status);
void start(void) { ExitProcess(cudaDeviceSynchronize() + cuInit(0) + cudashim_cudart_load()); }
"""


@pytest.mark.parametrize("form", ["private", "dropin"])
def test_code_for_the_msvc_abi_links_the_import_libraries(pc, form):
    source = pc.put("program.c", MSVC_PROGRAM.encode())
    target = ["--target=x86_64-pc-windows-msvc", "-ffreestanding"]
    build.run(
        build.tool("clang"),
        *target,
        "-I",
        build.ROOT / "include",
        "-c",
        source,
        "-o",
        "program.obj",
        cwd=pc.home,
    )
    system = build.run(windows.tool("gcc"), "-print-file-name=libkernel32.a").stdout.strip()
    options = ["/entry:start", "/subsystem:console", "/nodefaultlib", "/opt:ref", "/WX"]
    build.run(
        build.tool("lld-link"),
        *options,
        "program.obj",
        system,
        *windows.link(form, "cudart", "cuda"),
        cwd=pc.home,
    )
    pc.install(".", *(windows.shim_file(form, name) for name in ("cudart", "cuda")))
    assert pc.run(pc.home / "program.exe", check=False).returncode == 100 + 100 + 0
    assert (
        pc.run(
            pc.home / "program.exe", check=False, CUDASHIM_PATH=windows.fake(5).parent
        ).returncode
        == 5 + 100 + 1
    )


def cross_build(source, folder, *options):
    build.run("cmake", "-S", source, "-B", folder, "--toolchain", windows.TOOLCHAIN_FILE, *options)
    build.run("cmake", "--build", folder, "--parallel", "2")
    return folder


PROJECT = f"""
cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(cudashim REQUIRED)
foreach(target cudart cudart_static cudart_dropin)
  add_executable(with_${{target}} "{HELLO}")
  target_link_libraries(with_${{target}} cudashim::${{target}})
endforeach()
add_custom_command(TARGET with_cudart POST_BUILD
  COMMAND "${{CMAKE_COMMAND}}" -E copy $<TARGET_RUNTIME_DLLS:with_cudart> .)
add_library(module SHARED "{HELLO}")
target_compile_definitions(module PRIVATE main=run)
target_link_libraries(module PRIVATE cudashim::cudart_static)
"""


def test_cmake_links_each_form_of_an_installation(pc):
    build.run("cmake", "--install", windows.BUILD, "--prefix", pc.home / "prefix")
    source = pc.put("source/CMakeLists.txt", PROJECT.encode()).parent
    built = cross_build(source, pc.home / "built", f"-DCMAKE_PREFIX_PATH={pc.home}/prefix")
    drop_ins = pc.home / "prefix/lib/cudashim/cuda13/dropin"
    for program in ("with_cudart.exe", "with_cudart_static.exe", "with_cudart_dropin.exe"):
        assert pc.output(built / program, WINEPATH=drop_ins)[-1] == ON_THE_CPU
    assert dll_functions(built / "libmodule.dll") == ["run"]


def test_cudashim_bundle_says_that_it_is_for_elf(pc):
    source = pc.put(
        "source/CMakeLists.txt", f"{PROJECT}cudashim_bundle(with_cudart)".encode()
    ).parent
    with pytest.raises(AssertionError, match="cudashim_bundle is for ELF alone"):
        cross_build(source, pc.home / "built", f"-DCMAKE_PREFIX_PATH={windows.BUILD}")


def test_pkg_config_links_each_form(pc, form):
    package = "cudashim-cudart" + {"private": "", "static": "-static", "dropin": "-dropin"}[form]
    flags = build.run(
        "pkg-config",
        "--cflags",
        "--libs",
        package,
        env={"PKG_CONFIG_PATH": windows.BUILD / "lib/pkgconfig"},
    )
    build.run(windows.tool("gcc"), HELLO, *flags.stdout.split(), "-o", pc.home / "hello.exe")
    assert (pc.run(pc.home / "hello.exe", check=False).returncode == 0) == (form == "static")
    pc.install(".", windows.shim_file(form, "cudart"))
    assert pc.output(pc.home / "hello.exe")[-1] == ON_THE_CPU


def test_a_library_without_a_dll_says_that_windows_has_none(pc):
    with pytest.raises(AssertionError, match="None of these libraries exists on Windows"):
        cross_build(
            build.ROOT,
            pc.home,
            "-DCUDASHIM_LIBRARIES=nccl",
            f"-DPython_EXECUTABLE={sys.executable}",
        )


def test_a_library_of_ones_own_gets_a_shim_for_windows(pc):
    description = build.ROOT / "examples/description/widget.toml"
    build.run(
        sys.executable,
        "-m",
        "cudashim",
        "generate",
        "--description",
        description,
        "-o",
        pc.home / "shim",
    )
    lib = cross_build(pc.home / "shim", pc.home / "built") / "lib/cudashim/cuda13"
    source = '#include <stdio.h>\nint widgetCount(int*);\nint main(void) { int n; printf("%d", widgetCount(&n)); }'
    program = windows.compile_c(source, lib / "libshim_widget.a")
    real = windows.dll("int widgetCount(void) { return 51; }", "widget2.dll")
    assert pc.output(program) == ["7"]
    assert pc.output(program, CUDASHIM_WIDGET_PATH=real) == ["51"]
