"""Projects that `generate` wrote, built once."""

import shutil

from . import build, nvidia
from .python import cudashim

WIDGET = build.ROOT / "examples/description"


def build_project(folder):
    build.run("cmake", "-S", folder, "-B", folder / "build", "-GNinja")
    build.run("cmake", "--build", folder / "build")
    return folder


def newer_headers(folder):
    """Those of a CUDA 13.9 whose runtime has one more function, cudaBrandNew."""
    headers = shutil.copytree(nvidia.runtime().parents[1] / "include", folder)
    api = headers / "cuda_runtime_api.h"
    text = api.read_text().replace("13000", "13090")
    api.unlink()  # It may be a hard link into the cache.
    api.write_text(text + "\nextern cudaError_t cudaBrandNew(void);\n")
    return headers


def project():
    """The example's library `widget`, and the runtime of `newer_headers`."""

    def make(path):
        includes = ["--include", newer_headers(path / "headers"), "--include", WIDGET]
        own = ["--description", WIDGET / "widget.toml", "--only", "cudart"]
        cudashim("generate", *includes, *own, "-o", path / "out")
        build_project(path / "out")

    return build.made_once("generated project", make) / "out"


def lib():
    return project() / "build/lib/cudashim"


def user_source(entry="main"):
    """Prints what a function of each library returns."""
    return (
        "#include <stdio.h>\nint widgetCount(int*), cudaBrandNew(void);\n"
        f'int {entry}(void) {{ printf("%d %d\\n", widgetCount(0), cudaBrandNew()); return 0; }}\n'
    )


def real_libraries():
    """Fakes whose functions return 1 and 2."""
    runtime = ["-Wl,--default-symver"]
    return (
        build.shared_library("int widgetCount(void) { return 1; }\n", "libwidget.so.2"),
        build.shared_library("int cudaBrandNew(void) { return 2; }\n", "libcudart.so.13", *runtime),
    )
