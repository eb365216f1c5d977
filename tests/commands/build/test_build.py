"""`cudashim build`, on a machine without CUDA, with projects that know nothing of it."""

import re
import sys

import pytest
import yaml

from cudashim.catalogue import shipped
from cudashim.catalogue.toml_table import Table
from cudashim.commands.build.gpus import architecture_lists, parse_targets
from cudashim.commands.toolkit.download import fetch
from cudashim.layout import cache_folder
from support import build, distribution, ecosystem, nvidia
from support.releasing import calling, requirements_of, wheel_of
from support.repairing import answers, gate, report_on

pytestmark = build.native_only

SETTINGS = '[tool.cudashim]\ncuda = "13.0"\nheaders = ["cublas"]\n'
KERNEL = b"""
#include <cstdio>
__global__ void kernel() {}
extern "C" int run() { kernel<<<1, 1>>>(); return printf("%d\\n", cudaDeviceSynchronize()) < 0; }
"""
NVCC = "nvcc -shared -Xcompiler -fPIC k.cu -o out/_ext.so"


@pytest.fixture
def maintainer(user):
    """Their index has no compiler, so that comes from the cache."""
    fetch("13.0", ["cublas"], shipped())
    user.deactivate()
    cache = cache_folder() / "toolkits"
    own = user.machine.outside("rejected")  # Tests run side by side.
    own.mkdir()
    user.machine.extra = ["--bind", cache, cache, "--bind", own, cache / "rejected"]
    user.env["CUDASHIM_CACHE"] = cache_folder()
    return user


def project(user, script, requires=(), settings=SETTINGS):
    """Its backend runs the script, and packs what that has left in out/."""
    system = f'requires = {list(requires)}\nbuild-backend = "shell_backend"\nbackend-path = ["."]'
    user.machine.put("pyproject.toml", f"[build-system]\n{system}\n{settings}".encode())
    user.machine.install(".", build.PROGRAMS / "shell_backend.py")
    user.machine.put("build.sh", script.encode())
    user.machine.put("k.cu", KERNEL)


def built(user, *options):
    done = user.cudashim("build", "-o", "dist", *options)
    (wheel,) = (user.machine.home / "dist").iterdir()
    assert done.stdout.endswith(f"wrote dist/{wheel.name}\n")
    assert gate(wheel, "--release")[0] == 0
    return wheel


def failure(user, *options):
    done = user.cudashim("build", "-o", "dist", *options, check=False)
    assert done.returncode == 1
    assert not [
        each for each in user.machine.home.iterdir() if each.name.startswith(("dist", ".cud"))
    ]
    return done.stderr


def test_a_wheel_with_only_kernels_needs_only_a_driver(maintainer):
    project(maintainer, NVCC)
    wheel, machine = built(maintainer, "--extra", "cuda"), maintainer.machine
    assert "manylinux" in wheel.name
    assert requirements_of(wheel, "cuda") == {}
    extension = distribution.unpack(wheel, machine.home / "site") / "pkg/_ext.so"
    assert answers(machine, extension) == ["35"]
    assert answers(machine, extension, LD_LIBRARY_PATH=nvidia.driver().parent) == ["100"]


@pytest.mark.parametrize("extra", ["", "gpu"])
def test_the_libraries_that_it_links_are_required_or_in_the_extra(maintainer, extra):
    link = "-cudart shared -Xlinker --no-as-needed,-rpath,$CUDA_HOME/lib64 -lcublas -lnvrtc -lcuda"
    project(maintainer, f"{NVCC} {link}", settings=SETTINGS + f"extra = '{extra}'")
    wheel, machine = built(maintainer), maintainer.machine
    assert requirements_of(wheel, extra) == {
        "nvidia-cublas": ">=13,<14",
        "nvidia-cuda-nvrtc": ">=13,<13.1",
        "nvidia-cuda-runtime": ">=13,<14",
    }
    assert bool(requirements_of(wheel)) != bool(extra)
    site = distribution.unpack(wheel, machine.home / "site-packages")
    assert answers(machine, site / "pkg/_ext.so") == ["100"]
    machine.install(site / "nvidia/cu13/lib", nvidia.runtime())
    assert answers(machine, site / "pkg/_ext.so") == ["35"]


def test_a_script_that_asks_for_a_gpu_sees_those_of_gpus_and_no_library_is_downloaded(
    maintainer, index
):
    asks = 'python -c "import brain, sys; sys.exit(brain.answer())"'
    project(maintainer, f"{asks} && {NVCC} -arch=native", ["brain"])
    assert report_on(built(maintainer, "--gpus", "A10,sm_120"))["cubins"] == ["sm_86", "sm_120"]
    assert index.sent("brain") > 0
    assert index.sent("nvidia") < ecosystem.BALLAST / 4


@pytest.mark.parametrize(
    ("setting", "ptx"), [("set(CMAKE_CUDA_ARCHITECTURES native)", []), ("", ["compute_86"])]
)
@pytest.mark.sample("*native*")
def test_cmake_builds_for_gpus(maintainer, setting, ptx):
    lists = f"""cmake_minimum_required(VERSION 3.24)
        {setting}
        project(pkg CUDA)
        add_library(ext MODULE k.cu)
    """
    maintainer.machine.put("CMakeLists.txt", lists.encode())
    project(maintainer, "cmake -B b -GNinja && ninja -C b && cp b/libext.so out")
    report = report_on(built(maintainer, "--gpus", "7.5 8.6"))
    assert report["cubins"] == ["sm_75", "sm_86"]
    assert report["ptx"] == ptx
    assert report["static_runtime"] == ["pkg/libext.so"]
    assert report["libraries"] == []


@pytest.mark.parametrize(
    ("requirement", "bounds"), [("brain", ">=1.0"), ("brain<9", "<9"), ("", None)]
)
@pytest.mark.sample("brain->*", "-None")
def test_a_required_packages_library_is_not_bundled_and_any_other_is(
    maintainer, requirement, bounds
):
    maintainer.machine.put("ext.c", b"int answer(void); int run(void) { return answer(); }")
    link = 'home=$(dirname "$VIRTUAL_ENV"/lib/*/*/brain/libbrain.so); cc -shared -fPIC ext.c -o out/_ext.so'
    project(maintainer, f"{link} -L$home -lbrain -Wl,-rpath,$home; {NVCC.replace('_ext', 'k')}")
    wheel = built(
        maintainer, "--with", "brain", *(["-C", f"requires={requirement}"] if requirement else [])
    )
    assert requirements_of(wheel).get("brain") == bounds
    assert ("nvidia-cuda-runtime" in requirements_of(wheel)) == (bounds is None)


@pytest.mark.parametrize(
    ("script", "options", "said"),
    [
        ("echo my own words; exit 3", [], 'my own words.*the step "Build the wheel for sm_75, sm_80, sm_90.*" failed'),
        (NVCC, ["--with", "nowhere"], 'the step "Install the build requirements" failed.*nowhere'),
        (NVCC, ["--plat", "manylinux_2_5_x86_64"], 'too-recent.*the step "Bundle other.*auditwheel exited with'),
        ("echo 'int x;' >x.c; cc -shared x.c -o out/x.so", [], "uses nothing of CUDA"),
        (f"{NVCC} -arch=sm_90", ["--gpus", "A100"], r"does not run on sm_80 \(A100\)"),
        ("true", [], "holds no binary"),
        ("false", ["--plat", "manylinux_2_82"], 'invalid choice.*the step "Check --plat" failed'),
        ("false", ["--keep", "cubals"], "unknown library 'cubals'"),
        (NVCC, ["--gpus", "V100"], "cannot compile for sm_70"),
    ],
)  # fmt: skip
def test_a_failure_names_its_step_and_writes_nothing(maintainer, script, options, said):
    project(maintainer, script)
    errors = failure(maintainer, *options)
    assert re.search(said, errors, re.DOTALL), errors


def test_no_device_code_fails_and_the_build_can_go_on_without_gpus(maintainer):
    maintainer.machine.put("x.c", b"int cuInit(int); int run(void) { return cuInit(0); }")
    project(maintainer, "cc -shared -fPIC x.c -lcuda -o out/x.so")
    errors = failure(maintainer, "--gpus", "A100")
    assert "holds no device code" in errors
    built(maintainer, re.search(r"backend's wheel is (.*)", errors)[1])


def test_a_kept_library_is_bundled_and_not_required(maintainer):
    fetch("13.0", ["cublas"], shipped(), ["cudart"])
    project(maintainer, f"{NVCC} -cudart shared")
    wheel, machine = built(maintainer, "--keep", "cudart"), maintainer.machine
    assert requirements_of(wheel) == {}
    assert answers(machine, distribution.unpack(wheel, machine.home / "site") / "pkg/_ext.so") == [
        "35"
    ]


def test_a_gpu_that_the_project_built_no_cubin_for_is_named(maintainer):
    project(maintainer, NVCC)
    said = maintainer.cudashim("build", "-o", "dist", "--gpus", "H100").stdout
    assert "no cubin for sm_90. Its PTX needs driver 580 (CUDA 13.0) there." in said


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("", "give --cuda RELEASE"),
        ("[tool.cudashim]\ncuda = 12", "'12' is no release of CUDA 12 or 13"),
        (SETTINGS + "gpu = 'A100'", "tool.cudashim.gpu: unknown key; did you mean gpus?"),
        (SETTINGS + "gpus = ['A1000']", "'A1000' is no GPU"),
        (SETTINGS + "extra = 'a b'", "tool.cudashim.extra: 'a b' is no name for an extra"),
        (SETTINGS + "keep = 'nvrtc'", "--keep nvrtc: it opens further files"),
        (SETTINGS + "with = 3", "tool.cudashim.with: expected a list"),
    ],
)
def test_a_wrong_setting_is_named(user, settings, said):
    project(user, "true", settings=settings)
    assert said in failure(user)


def test_a_wheel_that_another_tool_built_gets_the_last_steps(user):
    project(user, "false", settings="[tool.cudashim]\ncuda = 13.0\nextra = 'cuda'")
    raw = wheel_of(
        user.machine.home / "raw", {"pkg/_ext.so": calling("cublasCreate_v2", of=["cublas"])}
    )
    assert requirements_of(built(user, raw), "cuda") == {"nvidia-cublas": ">=13,<14"}
    assert "could replace" in user.cudashim("build", raw, "-o", "raw", check=False).stderr


@pytest.fixture
def pipx(maintainer):
    """`pipx run cudashim` is the one under test, and the recipes' release is the one in the cache."""
    machine = maintainer.machine
    script = f'#!/bin/sh\nshift\nexec {sys.executable} -m "$@" --headers cublas\n'
    machine.put("bin/pipx", script.encode()).chmod(0o755)
    machine.link("bin/python3.12", sys.executable)
    maintainer.env["PATH"] = f"{machine.home}/bin:{maintainer.env['PATH']}"
    project(maintainer, f"{NVCC} -Xlinker --no-as-needed,-u,cublasCreate_v2 -lcublas", settings="")
    return lambda command, **env: maintainer.shell(command.replace("12.8", "13.0"), **env)


def test_the_workflow_for_github_actions(machine, pipx):
    workflow = yaml.safe_load((build.ROOT / "examples/release/wheels.yml").read_text())
    pipx(
        next(each["run"] for each in workflow["jobs"]["wheel"]["steps"] if "run" in each),
        PYTHON="3.12",
    )
    assert "nvidia-cublas" in requirements_of(next(machine.home.glob("dist/*.whl")), "cuda")


def test_the_settings_for_cibuildwheel(machine, pipx):
    """Its steps, in its order, without its container."""
    page = (build.ROOT / "docs/wheels.md").read_text()
    text = re.search(r"(?s)```toml\n(\[tool.cibuildwheel.*?)```", page)[1]
    settings = Table.load(machine.put("settings.toml", text.encode())).values["tool"][
        "cibuildwheel"
    ]
    steps = [
        *(f'export {name}="{value}"' for name, value in settings["environment"].items()),
        settings["before-all"],
        "python -m build --wheel -o raw",
        settings["repair-wheel-command"].format(wheel="raw/*.whl", dest_dir="dist"),
    ]
    pipx("\n".join(steps))
    assert "nvidia-cublas" in requirements_of(next(machine.home.glob("dist/*.whl")), "cuda")


@pytest.mark.parametrize("text", ["9.0a;8.0+PTX", "sm_80 sm_90a", "NVIDIA A100-SXM4-80GB, 90a, 80"])
def test_gpus_are_read_as_people_write_them(text):
    assert architecture_lists(parse_targets([text])) == {
        "CUDAARCHS": "80-real;90a",
        "TORCH_CUDA_ARCH_LIST": "8.0;9.0a+PTX",
    }


def test_also_cuda_gives_the_wheel_a_bridge_and_an_extra_for_each_major(maintainer):
    machine = maintainer.machine
    machine.put("pyproject.toml", b'[tool.cudashim]\ncuda = "12.8"\nalso-cuda = 13\n')
    raw = wheel_of(
        machine.home / "raw", {"pkg/_ext.so": calling("cudaMemAdvise", of=["cudart"], cuda=12)}
    )
    wheel = built(maintainer, raw)
    assert list(requirements_of(wheel, "cu12")) == ["nvidia-cuda-runtime-cu12"]
    assert list(requirements_of(wheel, "cu13")) == ["nvidia-cuda-runtime"]
    assert report_on(wheel)["later_majors"][0]["is_bridged"]


def test_also_cuda_is_refused_before_a_build_with_that_major(maintainer):
    project(maintainer, "exit 9")
    assert "is for a build with the major before, not with 13" in failure(
        maintainer, "--also-cuda", "13"
    )
