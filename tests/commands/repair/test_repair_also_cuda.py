"""--also-cuda: what `repair` writes and refuses, and what `inspect` and `doctor` say of it."""

import json
import zipfile

import pytest

from cudashim.elf.binary import read_binary
from support import build, two_majors
from support.distribution import unpack
from support.python import cudashim
from support.releasing import calling, requirements_of, wheel_of
from support.repairing import gate, importing, inspect, repair
from support.two_majors import ALSO, call, install

pytestmark = build.native_only


def refusal(tmp_path, files, *options):
    done = cudashim(
        "repair", wheel_of(tmp_path, files), "-o", tmp_path / "out", *ALSO, *options, check=False
    )
    assert done.returncode == 1
    assert not list(tmp_path.glob("out/*"))
    return done.stderr


def names_in(wheel):
    return sorted(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize("form", build.FORMS)
@pytest.mark.sample("static", "private")
def test_a_wheel_gets_an_extra_for_each_major_and_passes_the_release_check(tmp_path, machine, form):
    source = wheel_of(
        tmp_path, {"pkg/_ext.so": two_majors.module(form)}, "nvidia-cublas-cu12==12.8.4.1"
    )
    wheel, report = repair(source, tmp_path / "out", *ALSO)
    assert "it can use CUDA 12 or 13, with cudaThreadSynchronize adapted" in report
    assert requirements_of(wheel) == {}
    assert requirements_of(wheel, "cu12") == {
        "nvidia-cublas-cu12": "==12.8.4.1",
        "nvidia-cuda-runtime-cu12": ">=12.0,<13",
    }
    assert requirements_of(wheel, "cu13") == {
        "nvidia-cublas": ">=13,<14",
        "nvidia-cuda-runtime": ">=13,<14",
    }
    assert gate(wheel, "--release") == (0, "")
    assert repair(wheel, tmp_path / "again", *ALSO)[0].read_bytes() == wheel.read_bytes()
    assert repair(wheel, tmp_path / "plain")[0].read_bytes() == wheel.read_bytes()

    site = unpack(wheel, tmp_path / "site-packages")
    for name in ("cudart", "cublas"):
        machine.install(site / "nvidia/cu13/lib", two_majors.fake(name, 13))
    assert call(machine, f"{site}/pkg/_ext.so:runtime", f"{site}/pkg/_ext.so:blas") == (
        ["13", "13"],
        "",
    )


@pytest.mark.parametrize(
    ("name", "own", "later"), [("gpu", ["gpu", "gpu12"], "gpu13"), ("cuda12", ["cuda12"], "cuda13")]
)
def test_a_named_extra_keeps_its_meaning_and_names_the_two(tmp_path, name, own, later):
    source = wheel_of(tmp_path, {"_ext.so": calling("nvrtcVersion", of=["nvrtc"], cuda=12)})
    wheel, _ = repair(source, tmp_path / "out", *ALSO, "--extra", name, "--cuda", "12.6")
    for extra in own:
        assert requirements_of(wheel, extra) == {"nvidia-cuda-nvrtc-cu12": ">=12.0,<12.7"}
    assert requirements_of(wheel, later) == {"nvidia-cuda-nvrtc": ">=13,<13.1"}


def test_the_release_check_wants_a_source_for_the_later_major_too(tmp_path):
    source = wheel_of(
        tmp_path,
        {"_ext.so": calling("cudaFree", of=["cudart"], cuda=12)},
        "nvidia-cuda-runtime-cu12",
    )
    status, said = gate(
        repair(source, tmp_path / "out", *ALSO, "--no-requirements")[0], "--release"
    )
    assert status == 1
    assert "uses libcudart.so.13, and no requirement or extra brings nvidia-cuda-runtime" in said


@pytest.mark.parametrize("form", ["private", "static"])
def test_a_wheel_that_was_repaired_before_comes_out_as_its_original_would(tmp_path, form):
    source = wheel_of(tmp_path, {"pkg/_ext.so": two_majors.module(form)})
    plain, _ = repair(source, tmp_path / "plain")
    assert not [name for name in names_in(plain) if "bridge" in name]
    later, _ = repair(plain, tmp_path / "later", *ALSO)
    assert names_in(later) == names_in(repair(source, tmp_path / "direct", *ALSO)[0])
    assert inspect(later)["later_majors"][0]["is_bridged"]


def test_each_package_has_a_bridge_of_its_own(tmp_path):
    for name in ("a.so", "b.so"):
        (tmp_path / name).write_bytes(two_majors.module().read_bytes())
    cudashim("repair", tmp_path / "a.so", tmp_path / "b.so", "-o", tmp_path / "out", *ALSO)
    needs = [set(read_binary(tmp_path / "out" / name).needs) for name in ("a.so", "b.so")]
    assert not [name for name in needs[0] & needs[1] if name.startswith("libshim_")]


def test_binaries_of_other_majors_in_the_wheel_get_no_bridge(tmp_path, machine):
    files = {
        f"cu{cuda}.so": calling("cudaDeviceReset", of=["cudart"], cuda=cuda)
        for cuda in (11, 12, 13)
    }
    wheel, _ = repair(wheel_of(tmp_path, files), tmp_path / "out", *ALSO)
    shims = (
        read_binary(file) for file in unpack(wheel, tmp_path / "site").glob("*/libshim_cudart*")
    )
    assert [s.records[0].cuda for s in shims if any("bridge" in need for need in s.needs)] == [12]
    assert list(requirements_of(wheel, "cu12")) == ["nvidia-cuda-runtime-cu12"]
    assert list(requirements_of(wheel, "cu13")) == ["nvidia-cuda-runtime"]


@pytest.mark.parametrize("form", ["dropin", "static"])
def test_a_different_function_is_refused_by_name_and_inspect_names_it(tmp_path, form):
    files = {
        "bad.so": calling("cudaFree", "cudaChooseDevice", of=["cudart"], form=form, cuda=12),
        "good.so": calling("cudaMemAdvise", of=["cudart"], form=form, cuda=12),
    }
    cause = "bad.so uses cudaChooseDevice (cudaDeviceProp has 1008 bytes, not 1032"
    assert f"it cannot use CUDA 13: {cause}" in refusal(tmp_path, files)
    wheel = wheel_of(tmp_path, files)
    assert f"CUDA 13: only good.so could use it\n  {cause}" in cudashim("inspect", wheel).stdout
    [report] = inspect(wheel)["later_majors"]
    assert report["binaries"] == {"bad.so": False, "good.so": True}
    assert report["adapted"] == ["cudaMemAdvise"]
    assert [each["name"] for each in report["obstacles"]] == ["cudaChooseDevice"]


def test_inspect_tells_could_from_can_and_is_silent_on_the_newest_major(tmp_path):
    module = two_majors.module("dropin")
    assert (
        "it could use that too, after `cudashim repair --also-cuda 13`"
        in cudashim("inspect", module).stdout
    )
    bridged = two_majors.repaired(module, *ALSO) / module.name
    assert "CUDA 13: it can use that too" in cudashim("inspect", bridged).stdout
    assert inspect(calling("cudaFree", of=["cudart"]))["later_majors"] == []


@pytest.mark.parametrize(
    ("library", "function", "cause"),
    [
        (
            "cupti",
            "cuptiGetVersion",
            "libcupti.so.12 (it has not been compared with that of CUDA 13)",
        ),
        ("cudnn8", "cudnnCreate", "libcudnn.so.8 (it has not been compared"),
        ("nvrtc", "nvrtcGetNVVM", "nvrtcGetNVVM (it is gone)"),
        ("cublas", "cublasSbdmm", "cublasSbdmm (no header declares it)"),
    ],
)
def test_what_is_not_shown_to_be_the_same_is_refused(tmp_path, library, function, cause):
    module = calling(function, "cudaFree", of=[library, "cudart"], cuda=12)
    assert f"_ext.so uses {cause}" in refusal(tmp_path, {"_ext.so": module})


def test_pytorchs_own_device_properties_are_refused(tmp_path):
    """They come in the layout of PyTorch's major, and pass no shim."""
    symbol = "_ZN2at4cuda26getCurrentDevicePropertiesEv"
    module = calling("cudaFree", symbol, of=["cudart"], cuda=12)
    assert f"uses {symbol} (PyTorch gives its own major's" in refusal(tmp_path, {"_ext.so": module})


def test_an_adapted_function_without_a_symbol_version_is_refused(tmp_path):
    """CUDA 13's runtime in the global scope would get the call."""
    runtime = build.shared_library("void cudaMemAdvise(void) {}\n", "libcudart.so.12")
    module = importing("cudaMemAdvise", libraries=[runtime])
    assert "is imported without the version of libcudart.so.12" in refusal(
        tmp_path, {"_ext.so": module}
    )


def test_a_library_that_would_stay_of_cuda_12_is_refused(tmp_path):
    module = two_majors.module("dropin")
    assert "libcublas.so.12 (it stays linked, as with --keep)" in refusal(
        tmp_path, {"_ext.so": module}, "--keep", "cublas"
    )
    bundled = {"_ext.so": module, "libcudart.so.12": two_majors.fake("cudart", 12)}
    assert "this copy stays" in refusal(tmp_path, bundled, "--keep", "cudart")
    opener = {"open.py": b"def later():\n    ctypes.CDLL('libcudart.so.12')\n"}
    assert "open.py uses libcudart.so.12 (it is opened by name" in refusal(
        tmp_path, bundled | opener
    )


def test_a_bundled_copy_goes_and_the_driver_and_optional_libraries_are_no_obstacle(tmp_path):
    module = calling(
        "cudaDeviceReset", "cuInit", "nvtxMarkA", of=["cudart", "cuda", "nvToolsExt"], cuda=12
    )
    files = {"_ext.so": module, "libcudart.so.12": two_majors.fake("cudart", 12)}
    wheel, report = repair(wheel_of(tmp_path, files), tmp_path / "out", *ALSO)
    assert "dropped libcudart.so.12" in report
    assert requirements_of(wheel) == {}


def test_static_shims_of_another_build_are_refused(tmp_path):
    [entry] = read_binary(next(build.LIB.glob("libshim_bridge_*"))).exports
    other = two_majors.module("static").read_bytes().replace(entry.encode(), entry.upper().encode())
    assert "_ext.so: its static shims are of another build" in refusal(tmp_path, {"_ext.so": other})


def test_the_option_fails_where_it_can_do_nothing_that_is_asked(tmp_path):
    newest = {"_ext.so": calling("cudaFree", of=["cudart"])}
    assert "is for binaries of CUDA 12, and these are of CUDA 13" in refusal(tmp_path, newest)
    opener = build.shared_library('const char* name = "libcublas.so.12";\n', "_ext.so")
    assert "cannot reach those that it opens by name: cublas" in refusal(
        tmp_path, {"_ext.so": opener}
    )
    done = cudashim("repair", opener, "--dry-run", "--also-cuda", "12", check=False)
    assert done.returncode == 2
    assert "there is no bridge to '12', only to 13 (for CUDA 12)" in done.stderr


def test_a_wheel_that_needs_only_the_driver_serves_both_as_it_is(tmp_path):
    wheel = wheel_of(tmp_path, {"_ext.so": calling("cuInit", of=["cuda"])})
    wheel, report = repair(wheel, tmp_path / "out", *ALSO)
    assert "so it serves CUDA 13 as it is" in report
    assert not [name for name in names_in(wheel) if "bridge" in name]


@pytest.mark.parametrize("form", ["private", "static"])
def test_doctor_says_which_major_answers_for_each_package(tmp_path, machine, form):
    wheel, _ = repair(
        wheel_of(tmp_path, {"pkg/_ext.so": two_majors.module(form)}), tmp_path / "out", *ALSO
    )
    site = unpack(wheel, tmp_path / "site-packages")

    def doctor(*options):
        return machine.python(
            "-m", "cudashim", "doctor", *options, **build.package_with(site)
        ).stdout

    [package] = json.loads(doctor("--json"))["bridged_packages"]
    assert (package["name"], package["answers"]) == ("pkg", None)
    install(machine, 12, "cudart")
    assert "cudart): CUDA 12 answers, without cublas" in doctor()
    install(machine, 13)
    assert "cudart): CUDA 13 answers\n" in doctor()
