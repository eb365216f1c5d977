"""The driver's and the runtime's answers on a machine without CUDA."""

import signal

import pytest

from support import absent, build, catalogue, nvidia

majors = pytest.mark.parametrize("cuda", [11, 12, 13])


@majors
@pytest.mark.emulated_sample("dropin-11", "private-12", "static-13")
def test_every_runtime_function_says_no_device(machine, form, cuda):
    answers, errors = absent.call_everything(
        machine, form, "cudart", cuda, ["cudaCreateChannelDesc"]
    )
    manifest = catalogue.manifest("cudart", cuda)
    special = {
        "cudaGetDeviceCount": (100, {0: 0}),
        "cudaGetExportTable": (100, {0: 0}),
        "cudaDriverGetVersion": (0, {0: 0}),
        "cudaRuntimeGetVersion": (0, {0: 1000 * cuda + 10 * manifest.release.minor}),
        "__cudaPushCallConfiguration": (0, {}),
        "__cudaPopCallConfiguration": (0, {0: 1, 1: 1, 2: 0, 3: 0}),
        "__cudaInitModule": (0, {}),
        "__cudaGetProcAddress": (0, {}),
    }
    for name, answer in answers.items():
        if name in ("cudaGetErrorName", "cudaGetErrorString", "__cudaRegisterFatBinary"):
            assert answer.word != 0
        elif manifest.functions[name].type == "void":
            assert answer.written == {}
        else:
            usual = (100, {1: 0} if name.startswith("cudaGetDriverEntryPoint") else {})
            assert (answer.code, answer.written) == special.get(name, usual), name
    assert errors == ""


@pytest.mark.emulated_sample("dropin")
def test_every_driver_function_says_not_initialised(machine, form):
    answers, errors = absent.call_everything(machine, form, "cuda", 13)
    special = {
        "cuInit": (100, {}),
        "cuGetProcAddress": (1, {}),  # An address is no set of flags.
        "cuGetProcAddress_v2": (1, {}),
        "cuDeviceGetCount": (3, {0: 0}),
        "cuDriverGetVersion": (0, {0: 0}),
    }
    for name, answer in answers.items():
        if name in ("cuGetErrorName", "cuGetErrorString"):
            assert (answer.code, list(answer.written)) == (1, [1])  # An address is no known code.
        elif name in special:
            assert (answer.code, answer.written) == special[name], name
        else:  # test_absent_results.py compares the results with the real driver's.
            assert answer.code == 3, name
    assert errors == ""


TEXTS = r"""
#include <stdio.h>
const char* cudaGetErrorName(int); const char* cudaGetErrorString(int);
int cuGetErrorName(int, const char**); int cuGetErrorString(int, const char**);
int cudaGetDeviceCount(int*);
int main(void) {
  const int codes[] = {0, 2, 3, 100, -5};
  for (int i = 0; i < 5; ++i) {
    const char *name = 0, *text = 0;
    int failed = cuGetErrorName(codes[i], &name) + cuGetErrorString(codes[i], &text);
    printf("%s|%s|%d|%s|%s\n", cudaGetErrorName(codes[i]), cudaGetErrorString(codes[i]), failed, name, text);
  }
  return cudaGetDeviceCount(0) != 100 || cuGetErrorName(0, 0) != 0;
}
"""


def test_error_names_come_from_the_headers_and_our_own_code_explains(machine, form):
    lines = machine.output(build.compile_c(TEXTS, *build.link(form, "cudart", "cuda")))
    success, memory, uninitialised, no_device, unknown = (line.split("|") for line in lines)
    assert success == ["cudaSuccess", "cudaSuccess", "0", "CUDA_SUCCESS", "CUDA_SUCCESS"]
    assert (memory[0], memory[3]) == ("cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY")
    assert (no_device[0], no_device[3]) == ("cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE")
    assert no_device[1] == (
        "cudashim: libcudart.so.13 not found; the GPU will not be used. Install the CUDA 13 "
        "toolkit or set CUDASHIM_PATH. CUDASHIM_LOG=debug lists every place tried."
    )
    assert "libcuda.so.1 not found" in no_device[4]
    assert uninitialised[4] == no_device[4]
    assert unknown == ["unrecognized error code"] * 2 + ["2", "(null)", "(null)"]


HOST_SIDE = r"""
#include <stdio.h>
typedef struct { unsigned x, y, z; } dim3;
typedef struct { int x, y, z, w, f; } Channel;
Channel cudaCreateChannelDesc(int, int, int, int, int);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t, void*);
int __cudaPopCallConfiguration(dim3*, dim3*, size_t*, void*);
int main(void) {
  Channel c = cudaCreateChannelDesc(8, 16, 24, 32, 2);
  printf("%d %d %d %d %d\n", c.x, c.y, c.z, c.w, c.f);
  for (unsigned i = 0; i < 1000; ++i) __cudaPushCallConfiguration((dim3){i, 2, 3}, (dim3){4, 5, 6}, 7, (void*)8);
  for (int i = 0; i < 2; ++i) {
    dim3 g, b; size_t s; long stream;
    int error = __cudaPopCallConfiguration(&g, &b, &s, &stream);
    printf("%d: %u %u %u %u %u %u %zu %ld\n", error, g.x, g.y, g.z, b.x, b.y, b.z, s, stream);
  }
}
"""


def test_channel_descriptors_and_nested_launch_configurations_work(machine, form):
    assert machine.output(build.compile_c(HOST_SIDE, *build.link(form, "cudart"))) == [
        "8 16 24 32 2",
        "0: 999 2 3 4 5 6 7 8",
        "0: 998 2 3 4 5 6 7 8",
    ]


@pytest.mark.parametrize(
    "files",
    [
        ["/dev/nvidiactl"],
        ["/dev/nvhost-gpu"],
        ["/dev/nvgpu/igpu0"],
        ["/dev/dxg", "/usr/lib/wsl/lib/libcuda.so.1"],
    ],
)
def test_absence_beside_a_device_is_one_line_on_stderr(machine, files):
    for file in files:
        machine.put(file)
    done = machine.run(build.probe(), "runtime", "reset", "load")
    assert done.stdout.split() == ["100", "100", "0"]
    assert done.stderr.startswith("cudashim: libcudart.so.13 not found")
    assert done.stderr.count("\n") == 1
    assert machine.output(build.probe(), "runtime", CUDASHIM_LOG="off") == ["100"]


def test_absence_beside_another_makers_card_in_wsl_is_quiet(machine):
    machine.put("/dev/dxg")
    assert machine.output(build.probe(), "runtime") == ["100"]


def test_a_failed_search_is_final_until_load_asks_again(machine, probe):
    setting = f"set=CUDASHIM_PATH={build.fake(1).parent}"
    assert machine.output(probe, "runtime", setting, "runtime", "load", "runtime") == [
        "100",
        "100",
        "loaded 1",
        "1",
        "1",
    ]


@build.native_only
def test_later_calls_make_no_system_call(machine, probe):
    calls = ["runtime", "say=from here", "runtime", "reset", "last-error", "error-string"]
    trace = machine.run(build.tool("strace"), probe, *calls).stderr
    later = trace[trace.rindex("from here") :].splitlines()[1:]
    assert [line.partition("(")[0] for line in later] == ["write"] * 4 + [
        "exit_group",
        "+++ exited with 0 +++",
    ]


@pytest.mark.parametrize("value", ["1", "cuda, CUDART", '"true"\r'])
def test_require_turns_absence_into_an_abort(machine, value):
    done = machine.run(
        build.probe(), "runtime", CUDASHIM_REQUIRE=value, CUDASHIM_LOG="off", check=False
    )
    assert (done.returncode, done.stdout) == (128 + signal.SIGABRT, "")
    assert "libcudart.so.13 not found" in done.stderr
    assert "CUDASHIM_REQUIRE" in done.stderr


def test_require_leaves_other_libraries_and_found_ones_alone(machine):
    lines = machine.output(
        build.probe(),
        "runtime",
        "driver",
        CUDASHIM_REQUIRE="cudart",
        CUDASHIM_PATH=build.fake(1).parent,
    )
    assert lines == ["loaded 1", "1", "100"]


@pytest.mark.parametrize("value", ["gpu", "cudart, cudrt", "device=1", "2"])
@pytest.mark.parametrize("found", [True, False], ids=["found", "absent"])
def test_a_mistyped_requirement_stops_and_names_the_right_words(machine, probe, value, found):
    env = {"CUDASHIM_REQUIRE": value, "CUDASHIM_PATH": build.fake(1).parent if found else ""}
    done = machine.run(probe, "runtime", check=False, CUDASHIM_LOG="off", **env)
    assert done.returncode == 128 + signal.SIGABRT
    assert f"CUDASHIM_REQUIRE has the unknown word '{value.split()[-1]}'" in done.stderr
    assert {"device", "1", "cudart", "nccl"} <= set(done.stderr.split())


def test_a_plus_marks_a_library_of_the_users_own(machine):
    assert machine.output(build.probe(), "runtime", CUDASHIM_REQUIRE="+widget") == ["100"]
    done = machine.run(build.probe(), "runtime", check=False, CUDASHIM_REQUIRE="+cudart")
    assert "Stopping, as CUDASHIM_REQUIRE asks" in done.stderr


def test_a_mistyped_name_to_disable_gets_one_warning(machine, probe):
    done = machine.run(probe, "runtime", "load", CUDASHIM_DISABLE="nccl, cudrt,off")
    assert done.stdout.split() == ["100", "0"]
    assert done.stderr == "cudashim: unknown library: cudrt in CUDASHIM_DISABLE.\n"


@build.native_only
def test_pip_is_the_cure_only_in_a_program_that_would_find_the_wheel(machine, form):
    source = "int puts(const char*); const char* cudaGetErrorString(int);\n"
    source += "int run(void) { return puts(cudaGetErrorString(100)) < 0; }\n"
    module = build.shared_library(source, "libmodule.so", *build.link(form, "cudart"))
    host, cure = build.compile_c("host.c"), "Install it (pip install nvidia-cuda-runtime) or set"
    assert "Install the CUDA 13 toolkit or set" in machine.output(host, module)[0]
    assert cure in machine.python("-c", f"import ctypes; ctypes.CDLL('{module}').run()").stdout
    in_a_wheel = machine.put("lib/python3.12/site-packages/pkg/libmodule.so", module)
    site = in_a_wheel.parents[1]
    assert f"nvidia-cuda-runtime) into {site} or set" in machine.output(host, in_a_wheel)[0]
    machine.install(site / "nvidia/cu13/lib", nvidia.runtime())
    assert "cudashim" not in machine.output(host, in_a_wheel)[0]
