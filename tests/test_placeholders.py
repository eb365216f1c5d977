"""`cudashim placeholders`, with the real pip and uv and an index on loopback."""

import itertools
import json
import re
import zipfile

import pytest
from packaging.version import Version

from cudashim.catalogue import shipped
from cudashim.placeholders import wheels
from support import build, distribution, ecosystem
from support.ecosystem import BALLAST, CUBLAS, LIB, RUNTIME

pytestmark = build.native_only

PROJECT = b"""
[project]
name = "project"
version = "1"
requires-python = ">=3.10"
dependencies = ["brain"]
"""


def next_line(done):
    return done.stdout.splitlines()[-1].strip()


def replaced(done):
    return re.findall(r"(?m)^replaced (\S+)", done.stdout)


@pytest.fixture
def installed(user):
    """`brain` over placeholders."""
    user.shell(next_line(user.cudashim("placeholders", "brain", "-o", "wheels", "--installer=uv")))
    return user


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_nvidias_wheels_are_never_downloaded_and_the_printed_command_brings_one(
    user, index, installer
):
    done = user.cudashim("placeholders", "brain==1.0", "-o", "my wheels", "--installer", installer)
    assert replaced(done) == [CUBLAS, RUNTIME]
    user.shell(next_line(done))
    pip = {"pip": "pip", "uv": "uv pip"}[installer]
    user.shell(f"{pip} install ears && {pip} check")
    assert ecosystem.answer(user.machine, user.python) == (100, "")
    assert index.sent("nvidia") < BALLAST / 8

    user.machine.put("/dev/nvidiactl")
    code, said = ecosystem.answer(user.machine, user.python)
    assert code != 0
    assert f"/{LIB}/libcudart.so.13 is a placeholder" in said
    user.shell(re.search(r"Install the real one \((.*?)\)", said)[1])
    assert user.answer() == 7


@pytest.mark.parametrize(
    ("lock", "installer"),
    [("uv.lock", "uv"), *itertools.product(["pylock.toml", "hashed.txt"], ["pip", "uv"])],
)
def test_a_locked_install_skips_nvidias_wheels(user, index, lock, installer):
    user.machine.put("pyproject.toml", PROJECT)
    user.shell("uv lock" if lock == "uv.lock" else f"uv export --no-emit-project -o {lock}")
    index.log.clear()
    done = user.cudashim("placeholders", lock, "-o", "wheels", "--installer", installer)
    assert (replaced(done), index.log) == ([CUBLAS, RUNTIME], [])
    user.shell(next_line(done))
    assert (user.answer(), index.sent("nvidia")) == (100, 0)
    user.shell("uv pip check")


def test_a_placeholder_uses_a_toolkit_that_the_machine_has(installed):
    installed.machine.install("toolkit/lib64", ecosystem.runtime())
    assert installed.answer(CUDA_HOME=installed.machine.home / "toolkit") == 7


def test_doctor_names_placeholders_and_calls_them_a_problem_only_beside_a_gpu(installed):
    def doctor(*options):
        variables = {"LD_LIBRARY_PATH": installed.site / LIB}
        return installed.machine.python("-m", "cudashim", "doctor", *options, **variables).stdout

    command = f"uv pip install --force-reinstall --no-deps {RUNTIME}===13.0.96"
    assert f"only a placeholder ({command})" in doctor()
    assert "only placeholders" not in doctor()
    installed.machine.put("/dev/nvidiactl")
    problems = {each["code"]: each for each in json.loads(doctor("--json"))["problems"]}
    assert problems["placeholder"]["cure"].endswith(f"{CUBLAS}===13.1.0.3 {RUNTIME}===13.0.96")


def test_cuda_pathfinder_finds_a_placeholder(installed):
    code = "from cuda.pathfinder import *; print(load_nvidia_dynamic_lib('cublas').abs_path)"
    distribution.environment(installed.machine.home / ".venv", borrows_tools=True)
    found = installed.machine.output(installed.python, "-B", "-c", code)
    assert found == [f"{installed.site}/{LIB}/libcublas.so.13"]


def test_what_is_left_alone_is_said_with_the_reason(user):
    arguments = ["brain", "cuda-toolkit[nvcc]", "--keep", "cublas", "--installer=uv"]
    done = user.cudashim("placeholders", *arguments, "-o", "wheels")
    assert replaced(done) == [RUNTIME]
    assert f"left {CUBLAS} 13.1.0.3 alone: --keep names it" in done.stdout
    assert "left nvidia-cuda-nvcc 13.0.88 alone: it holds no library that has" in done.stdout


@pytest.mark.parametrize(
    ("soname", "function", "reason"),
    [
        ("libnvblas.so.13", "dgemm_", "links its libnvblas.so.13, which has no shim"),
        (
            "libcublas.so.13",
            "cublasOfNextYear",
            "imports cublasOfNextYear, which the drop-in lacks",
        ),
    ],
)
def test_a_wheel_keeps_what_it_needs_beyond_the_drop_ins(user, soname, function, reason):
    library = build.versioned(soname, f"void {function}(void) {{}}")
    source = f"void {function}(void);\nvoid f(void) {{ {function}(); }}"
    files = {"own/_ext.so": build.shared_library(source, "_ext.so", library)}
    wheel = distribution.make_wheel(
        user.machine.home, "own", files, ecosystem.TAG, "Requires-Dist: brain\n"
    )
    done = user.cudashim("placeholders", wheel, "-o", "wheels", "--installer=uv")
    assert replaced(done) == [RUNTIME]
    assert reason in done.stdout


def test_placeholders_are_sound_wheels_and_the_same_each_time(user):
    folders = [user.machine.home / name for name in ("first", "second")]
    for folder in folders:
        user.cudashim("placeholders", "brain", "-o", folder, "--installer=uv")
    for wheel in folders[0].glob("*.whl"):
        assert wheel.read_bytes() == (folders[1] / wheel.name).read_bytes()
        distribution.unpack(wheel, user.machine.home / "unpacked")
    with zipfile.ZipFile(next(folders[0].glob("nvidia_cublas-13.1.0.3+cudashim-*"))) as wheel:
        assert wheel.namelist()[:2] == [f"{LIB}/libcublas.so.13", f"{LIB}/libcublasLt.so.13"]
        assert b"Private :: Do Not Upload" in wheel.read(wheel.namelist()[2])


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_broken_index_is_named_and_nothing_is_written(user, index, installer):
    index.status = 500
    done = user.cudashim(
        "placeholders", "brain", "-o", "out", "--installer", installer, check=False
    )
    assert done.returncode == 1
    assert done.stderr.startswith(f"cudashim: {installer} cannot resolve the requirements: ")
    assert "500" in done.stderr
    assert not (user.machine.home / "out").exists()


def test_a_project_that_does_not_build_is_named_with_the_cause(user):
    settings = b"[build-system]\nrequires=[]\nbuild-backend='backend'\nbackend-path=['.']"
    user.machine.put("broken/pyproject.toml", settings)
    user.machine.put("broken/backend.py", b"raise ValueError('two top-level packages')")
    done = user.shell("cudashim placeholders ./broken -o wheels --installer pip", check=False)
    assert (done.returncode, "two top-level packages" in done.stderr) == (1, True)


@pytest.mark.parametrize(("version", "is_replaced"), [("11.7.101", False), ("11.8.87", True)])
def test_a_cupti_of_cuda_11_with_another_soname_stays_real(version, is_replaced):
    outcome = wheels.placeholder_for("nvidia-cuda-cupti-cu11", Version(version), shipped())
    assert isinstance(outcome, wheels.Placeholder) == is_replaced
