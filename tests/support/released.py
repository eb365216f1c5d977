"""The last release, built from the git history, to make the files that its users have."""

import shutil
import sys
import sysconfig

from cudashim.layout import cache_folder

from . import build, nvidia

COMMIT = "d61767a"
INTERFACE = build.ROOT / "tests" / "released" / "0.1.0.json"
_HOME = cache_folder() / f"released-{COMMIT}-{build.CPU}"


def source():
    folder = _HOME / "source"
    with nvidia.lock():
        if not folder.exists():
            shutil.rmtree(_HOME, ignore_errors=True)
            (_HOME / "new").mkdir(parents=True)
            archive = ["git", "-C", build.ROOT, "archive", COMMIT, "-o", _HOME / "source.tar"]
            if build.run(*archive, check=False).returncode:
                build.unavailable(f"the git history lacks the released commit {COMMIT}")
            build.run("tar", "-xf", _HOME / "source.tar", "-C", _HOME / "new")
            (_HOME / "new").rename(folder)
    return folder


def prefix():
    """Its build of a few libraries."""
    folder = _HOME / "build"
    options = ["-DCUDASHIM_LIBRARIES=cuda,cudart,cusparse", "-DCUDASHIM_CUDA_MAJORS=13"]
    with nvidia.lock():
        if not (folder / "ready").exists():
            python = f"-DPython_EXECUTABLE={sys.executable}"
            build.run("cmake", "--fresh", "-S", source(), "-B", folder, python, *options)
            build.run("cmake", "--build", folder, "-j2")
            (folder / "ready").touch()
    return folder


def cudashim(*arguments):
    """Its command. -S keeps out the editable install of the checkout."""
    path = f"{prefix()}/python:{sysconfig.get_path('purelib')}"
    env = {"PYTHONPATH": path, "PATH": f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"}
    return build.run(sys.executable, "-S", "-m", "cudashim", *arguments, env=env)
