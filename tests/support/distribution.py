"""cudashim as a user installs it, and small wheels to repair."""

import functools
import shutil
import sys
import sysconfig
import venv
import zipfile

from wheel.wheelfile import WheelFile

from . import build, nvidia
from .python import VERSION

_LIBRARIES = "cufile,cuda,cudart,cublas,cublasLt,cudss,cusolver,cusparse,nvcomp,nvperf_host,nvrtc"


def _files_of_checkout():
    names = build.run("git", "ls-files", "-co", "--exclude-standard", cwd=build.ROOT).stdout
    return [name for name in names.splitlines() if (build.ROOT / name).exists()]


def copy_of_checkout(folder):
    """Without builds."""
    for name in _files_of_checkout():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build.ROOT / name, folder / name)
    return folder


@functools.cache
def built_distribution():
    """The folder with the sdist, and the wheel that was built from it. A slow test builds it whole."""
    command = [sys.executable, "-m", "build", "--no-isolation", build.ROOT, "--outdir"]
    sources = (name for name in _files_of_checkout() if not name.startswith(("tests", "docs")))
    changed = max((build.ROOT / name).stat().st_mtime for name in sources)
    env = {"PYTHONPATH": "", "SKBUILD_CMAKE_DEFINE": f"CUDASHIM_LIBRARIES={_LIBRARIES}"}
    return build.made_once(
        ("distribution", changed), lambda path: build.run(*command, path, env=env)
    )


@functools.cache
def release_wheel(target):
    """The whole one for a CPU, or for "windows". The sdist is beside it."""
    return build.ROOT / build.run(build.ROOT / "scripts/release", target).stdout.splitlines()[-1]


def wheel_of_this_build(folder):
    """With every library, and quick to make: its shims are those that the tests' build has."""
    package = folder / "cudashim"
    shutil.copytree(build.ROOT / "python/cudashim", package)
    build.run("cmake", "--install", build.BUILD, "--prefix", package)
    files = {str(file.relative_to(folder)): file for file in package.rglob("*") if file.is_file()}
    return make_wheel(folder, "cudashim", files, "any")


def environment(folder, *wheels, borrows_tools=False):
    """A new virtual environment with these wheels. It may borrow the tests' own packages."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    if borrows_tools:
        (folder / "lib" / VERSION / "site-packages/tools.pth").write_text(
            sysconfig.get_path("purelib")
        )
    if wheels:
        pip = [sys.executable, "-m", "pip", "--python", python]
        build.run(*pip, "install", "--no-deps", "--no-index", *wheels, env={"PYTHONPATH": ""})
    return python


def installed():
    """The `cudashim` command of an environment that has the wheel, nvcc's wheels and cuBLAS's headers."""
    wheel = next(built_distribution().glob("*.whl"))

    def make(path):
        environment(path, wheel, borrows_tools=True)
        wheels = nvidia.toolkit_with_cublas_headers().parent
        (path / "lib" / VERSION / "site-packages/nvidia").symlink_to(wheels)

    return build.made_once(("installed", wheel), make) / "bin/cudashim"


def make_wheel(folder, name, files, tag="linux_x86_64", metadata="", version="1.0"):
    """`files` maps members' names to bytes or to files."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-{tag}.whl"
    tags = "".join(f"Tag: py3-none-{each}\n" for each in tag.split("."))
    files = files | {
        f"{stem}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}\nText.\n".encode()
        ),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n{tags}".encode(),
    }
    with WheelFile(path, "w") as wheel:
        for member, content in files.items():
            info = zipfile.ZipInfo(member, (2020, 2, 2, 0, 0, 0))
            info.external_attr = (0o100644 if isinstance(content, bytes) else 0o100755) << 16
            wheel.writestr(info, content if isinstance(content, bytes) else content.read_bytes())
    return path


def unpack(wheel, folder):
    """Reads every member through the wheel library, which checks it against RECORD."""
    with WheelFile(wheel) as archive:
        assert len(archive.read(archive.record_path).splitlines()) == len(archive.namelist()) - sum(
            n.endswith("/") for n in archive.namelist()
        )
        archive.extractall(folder)
    return folder


def auditwheel(wheel, folder, **env):
    path = f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"
    build.run(
        sys.executable, "-m", "auditwheel", "repair", wheel, "-w", folder, env={"PATH": path, **env}
    )
    return next(folder.glob("*.whl"))


@functools.cache
def release_shims(cpu):
    """The lib/cudashim folder of the release wheel."""
    wheel = release_wheel(cpu)
    unpacked = build.made_once((wheel, wheel.stat().st_mtime), lambda path: unpack(wheel, path))
    return unpacked / "cudashim/lib/cudashim"
