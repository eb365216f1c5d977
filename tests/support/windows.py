"""The build for Windows, and compiling small programs against it."""

import functools
import shutil

from cudashim.catalogue import shipped
from cudashim_tools import packages

from . import build, catalogue, nvidia

BUILD = build.ROOT / "build-windows"
LIB = BUILD / "lib" / "cudashim"
PROGRAMS = build.ROOT / "tests" / "windows" / "programs"
TOOLCHAIN_FILE = build.ROOT / "cmake/toolchains/x86_64-w64-mingw32.cmake"
RUNTIME, DRIVER = "cudart64_13.dll", "nvcuda.dll"
WITHOUT_A_DRIVER = {11: 35, 12: 35, 13: 801}  # What NVIDIA's runtime answers.
_CATALOGUE = shipped().on("windows")
SHIMS = catalogue.built(_CATALOGUE)


def tool(name):
    return build.tool(f"x86_64-w64-mingw32-{name}")


def shim(name, cuda=13):
    return _CATALOGUE.get(name, cuda)


def dll_name(name, cuda=13):
    return shim(name, cuda).soname


def shim_file(form, name, cuda=13):
    return build.folder(form, cuda, LIB) / shim(name, cuda).file(form).name


def link(form, *names, cuda=13):
    """The linker's arguments for these shims."""
    pattern = {"dropin": "{}.lib", "private": "shim_{}.lib", "static": "libshim_{}.a"}[form]
    return tuple(build.folder(form, cuda, LIB) / pattern.format(name) for name in names)


@functools.cache
def _state_of_inputs():
    return max(path.stat().st_mtime_ns for path in [*LIB.rglob("*.a"), *PROGRAMS.iterdir()])


def compile_c(source, *flags, name="program.exe", cxx=False):
    """`source` is a file, or code. The shims that it links are put beside it."""

    def make(path):
        file = source
        if isinstance(source, str):
            file = path / ("source.cpp" if cxx else "source.c")
            file.write_text(source)
        compiler = tool("g++" if cxx else "gcc")
        include = ["-I", build.ROOT / "include"]
        build.run(compiler, "-O1", "-static-libgcc", *include, file, *flags, "-o", path / name)
        for library in (flag for flag in flags if str(flag).startswith(str(LIB))):
            if library.suffix == ".lib":
                dll = build.run(tool("dlltool"), "--identify", library).stdout.strip()
                shutil.copy(library.with_name(dll), path)

    return build.made_once((source, flags, name, _state_of_inputs()), make) / name


def dll(source, name, *flags, **options):
    return compile_c(source, "-shared", *flags, name=name, **options)


def probe(form="private", cuda=13):
    """programs/probe.c, which does what its arguments say, linked to the runtime and the driver."""
    return compile_c(PROGRAMS / "probe.c", "-municode", *link(form, "cudart", "cuda", cuda=cuda))


def fake(tag, name=RUNTIME, *flags):
    """A DLL whose functions return `tag`, and which prints "loaded TAG" when it is loaded."""
    return dll(build.PROGRAMS / "fake.c", name, f"-DTAG={tag}", *flags)


def fetch(package, *patterns):
    """The folder that holds these files of NVIDIA's wheel for Windows."""
    return nvidia.fetch(package, *patterns, machine="win_amd64")


def runtime(cuda=13):
    return next(fetch(nvidia.RUNTIMES[cuda], "*.dll").rglob("cudart64_*.dll"))


def python():
    """conda-forge's Python for Windows. From 3.12 on, `platform` needs more than Wine 8 has."""
    prefix = packages.cache_folder() / "win_amd64" / "python-3.11"
    with nvidia.lock():
        if not (prefix / "ready").exists():
            packages.install_conda(["python 3.11.*"], prefix, subdir="win-64")
            (prefix / "ready").touch()
    return prefix / "python.exe"
