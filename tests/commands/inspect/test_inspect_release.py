"""`inspect --release`, what each of three users gets, and device code in files of its own."""

import pytest

from support import build, device_code, nvidia
from support.python import cudashim
from support.releasing import calling, wheel_of
from support.repairing import gate, importing, module, report_on

pytestmark = build.native_only

NOTICE = {
    "pkg-1.0.dist-info/licenses/THIRD_PARTY": b"Ours.\n" + (build.ROOT / "LICENSE").read_bytes()
}
RUNTIME = "nvidia-cuda-runtime>=13,<14"
PTX = b"// A comment\r\n.version 9.0\r\n.target sm_80, debug\r\n.address_size 64\r\n"


def static():
    return calling("cudaFree", of=["cudart"], form="static")


def outcomes(path):
    return [(user["starts"], user["uses_gpu"]) for user in report_on(path)["users"]]


def test_the_static_shim_starts_without_cuda_and_nvidias_shared_runtime_does_not():
    assert report_on(static())["starts_without_cuda"] is True
    assert report_on(module())["starts_without_cuda"] is False
    assert report_on(module())["binaries"][0]["starts_without_cuda"] is False
    assert "no start: the loader needs libcudart.so.13" in cudashim("inspect", module()).stdout


def test_a_toolkit_on_this_machine_does_not_count():
    binary = module(nvidia.runtime(), f"-Wl,-rpath,{nvidia.runtime().parent}")
    assert report_on(binary)["starts_without_cuda"] is False


NO, STARTS, GPU, MAYBE = (False, False), (True, False), (True, True), (None, None)


@pytest.mark.parametrize(
    ("files", "requirements", "expected"),
    [
        (lambda: {"k": device_code.compiled("-arch=sm_80", "-O2")}, [], [STARTS, GPU, GPU]),
        (lambda: {"a.so": static()}, [], [STARTS, STARTS, STARTS]),
        (lambda: {"a.so": static()}, [RUNTIME], [STARTS, STARTS, GPU]),
        (lambda: {"a.so": static()}, [f"{RUNTIME}; os_name == 'nt'"], [STARTS, STARTS, STARTS]),
        (lambda: {"a.so": calling("cuInit", of=["cuda"])}, [], [NO, GPU, GPU]),
        (lambda: {"a.so": module()}, [], [NO, NO, NO]),
        (lambda: {"a.so": module()}, [RUNTIME], [NO, NO, MAYBE]),
        (lambda: {"a.so": module(nvidia.runtime(), "-Wl,-rpath,$ORIGIN/nvidia/cu13/lib")}, [RUNTIME], [NO, NO, GPU]),
        (lambda: {"a.so": module(), "libcudart.so.13": nvidia.runtime()}, [], [STARTS, GPU, GPU]),
        (lambda: {"a.so": importing("cudaFree", libraries=[])}, [], [NO, NO, MAYBE]),
    ],
)  # fmt: skip
def test_what_three_users_get(tmp_path, files, requirements, expected):
    assert outcomes(wheel_of(tmp_path, files(), *requirements)) == expected


def test_the_table_names_the_extra(tmp_path):
    wheel = wheel_of(tmp_path, {"a.so": static()}, f"{RUNTIME}; extra == 'gpu'")
    assert (
        "errors from libcudart.so.13; the extra [gpu] brings that"
        in cudashim("inspect", wheel).stdout
    )


@pytest.mark.parametrize(
    "requirement", [RUNTIME, f"{RUNTIME}; extra == 'gpu'", "cuda-toolkit[all]==13.0.2"]
)
def test_a_fit_wheel_passes(tmp_path, requirement):
    assert gate(wheel_of(tmp_path, {"a.so": static()} | NOTICE, requirement), "--release") == (
        0,
        "",
    )


@pytest.mark.parametrize(
    ("files", "requirement", "said"),
    [
        (lambda: {"a.so": module()}, RUNTIME, "does not load without CUDA: the loader needs libcudart.so.13 for a.so"),
        (lambda: {"a.so": calling("cudaFree", of=["cudart"], form="private")}, RUNTIME, "needs libshim_cudart.so.13"),
        (lambda: {"a.so": module("-Wl,--no-as-needed", build.fake(1, "libcudla.so.1"))}, RUNTIME, "libcudla.so.1"),
        (lambda: {"a.py": b"import ctypes\nctypes.CDLL('libcublas.so.13')"}, RUNTIME, "a.py loads cublas by name"),
        (lambda: {"a.so": static()} | NOTICE, "numpy", "no requirement or extra brings nvidia-cuda-runtime<14,>=13"),
        (lambda: {"a.so": static()} | NOTICE, "nvidia-cuda-runtime-cu12", "no requirement or extra brings"),
        (lambda: {"a.so": static()} | NOTICE, "nvidia-cuda-runtime", "allows nvidia-cuda-runtime 14"),
        (lambda: {"a.so": static()} | NOTICE, "cuda-toolkit[cudart]>=13", "allows cuda-toolkit 14"),
        (lambda: {"a.so": calling("cudaMemcpyBatchAsync", of=["cudart"], form="static", cuda=12)} | NOTICE,
         "nvidia-cuda-runtime-cu12>=12.4", "allows nvidia-cuda-runtime-cu12 12.4, which does not serve"),
        (lambda: {"a.so": static()}, RUNTIME, "not their licence notice"),
        (lambda: {"a.so": importing("puts", libraries=["-Wl,-rpath,/build/lib"])}, RUNTIME, "run path /build/lib in"),
    ],
)  # fmt: skip
def test_an_unfit_wheel_fails_with_the_reason(tmp_path, files, requirement, said):
    status, errors = gate(wheel_of(tmp_path, files(), requirement), "--release")
    assert status == 1
    assert said in errors


def test_another_packages_library_is_named_as_not_judged(tmp_path):
    binary = importing("puts", libraries=["-Wl,--no-as-needed", build.fake(1, "libtorch.so")])
    status, errors = gate(wheel_of(tmp_path, {"a.so": binary}), "--release")
    assert status == 0
    assert "cannot judge libtorch.so" in errors
    assert "--release checks a wheel" in gate(binary, "--release")[1]


def test_ptx_in_a_file_of_its_own_is_judged(tmp_path):
    wheel = wheel_of(tmp_path, {"a.so": calling("cuInit", of=["cuda"]), "k.ptx": PTX})
    (tmp_path / "k.ptx").write_bytes(PTX)
    for path in (wheel, tmp_path / "k.ptx"):
        assert (
            "needs driver 580 (CUDA 13.0) to load the device code in k.ptx"
            in gate(path, "--driver", "535")[1]
        )
        assert gate(path, "--driver", "580", "--gpu", "H100") == (0, "")
    assert report_on(wheel)["oldest_cuda"] == "11.0"


@pytest.mark.parametrize("kind", ["ptx", "cubin", "fatbin"])
@pytest.mark.parametrize("architecture", ["86", "90a", "120"])
@pytest.mark.sample("86-ptx", "90a-cubin", "120-fatbin")
def test_nvccs_files_are_read(tmp_path, kind, architecture):
    file = tmp_path / f"k.{kind}"
    file.write_bytes(
        device_code.compiled(
            f"-{kind}",
            f"-gencode=arch=compute_{architecture},code="
            f"{'compute' if kind == 'ptx' else 'sm'}_{architecture}",
        ).read_bytes()
    )
    report = report_on(file)
    assert report["ptx" if kind == "ptx" else "cubins"] == [
        f"{'compute' if kind == 'ptx' else 'sm'}_{architecture}"
    ]


def test_a_cubin_needs_a_driver_of_the_major_that_made_it(tmp_path):
    cubin = device_code.compiled("-cubin", "-gencode=arch=compute_86,code=sm_86")
    wheel = wheel_of(tmp_path, {"k.cubin": cubin})
    assert "needs driver 580 (CUDA 13.0) for k.cubin" in gate(wheel, "--driver", "535")[1]


@pytest.mark.parametrize("slip", ["--driver=53", "--driver=5355", "--max-cuda=128"])
def test_a_mistyped_limit_does_not_pass(slip):
    assert gate(module(), slip)[0] == 2


def test_files_that_differ_only_in_their_target_are_alternatives(tmp_path):
    files = {f"k_{target}.fatbin": device_code.fatbin(target) for target in ("sm_80", "sm_90a")}
    assert gate(wheel_of(tmp_path, files), "--gpu", "A100,H100") == (0, "")
    files["other.fatbin"] = device_code.fatbin("sm_80")
    assert (
        "in other.fatbin (built for sm_80)" in gate(wheel_of(tmp_path, files), "--gpu", "H100")[1]
    )


def test_orin_runs_its_familys_cubins_from_cuda_13_2_and_thor_has_two_numbers():
    ampere, thor = (
        device_code.library_with(device_code.fatbin(each)) for each in ("sm_80", "sm_101")
    )
    assert gate(ampere, "--gpu", "Orin", "--driver", "13.2") == (0, "")
    assert (
        "needs driver 595 (CUDA 13.2) on sm_87"
        in gate(ampere, "--gpu", "Orin", "--driver", "12.6")[1]
    )
    assert gate(thor, "--gpu", "sm_110,sm_101,Thor") == (0, "")
