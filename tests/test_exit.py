"""Calls at the end of the process, each beside the same program linked directly."""

import pytest

from support import build, nvidia

MOMENTS = ["run", "atexit", "global", "marked"]
# Each of its ways of being destroyed makes later calls crash.
FRAGILE = r"""
#include <cstdio>
#include <cstdlib>
static int *by_global, *by_marked;
static struct Global {
  Global() { by_global = by_marked = new int(7); }
  ~Global() { by_global = nullptr; std::puts("library destroyed"); }
} global;
__attribute__((destructor)) static void end() { by_marked = nullptr; }
extern "C" int FUNCTION() { return *by_global & *by_marked; }
"""
SHOW = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/wait.h>
#include <unistd.h>
#define AT_ONE_MOMENT if (std::strcmp(moment, std::getenv("MOMENT")) == 0)
#define SHOW(f, ...) do { extern int f(...) asm(#f); std::printf(#f ": %d\n", f(__VA_ARGS__)); } while (0)
static void *a, *b;
static int n;
"""
SYNCHRONISE = "SHOW(cudaDeviceSynchronize);"


def fragile(soname="libcudart.so.13", function="cudaDeviceSynchronize"):
    return build.shared_library(FRAGILE, soname, f"-DFUNCTION={function}", cxx=True)


def directly(*files):
    paths = (f"-Wl,-rpath,{file.parent}" for file in files)
    return ("-Wl,--no-as-needed,--disable-new-dtags", *files, *paths)


def user(calls, link, *flags, module=None):
    """programs/at_exit.cpp with these calls: a program, or a module of that name."""
    source = f'{SHOW}extern "C" void use(const char* moment) {{ {calls} }}\n'
    main = build.PROGRAMS / "at_exit.cpp"
    if module:
        return build.shared_library(source, module, main, "-Wl,-Bsymbolic", *link, cxx=True)
    return build.compile_c(source, main, "-DPROGRAM", *flags, *link, cxx=True)


def at_each_moment(*lines):
    return [line for moment in MOMENTS for line in (moment, *lines)]


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["pie", "no-pie"])
def test_the_library_outlives_a_programs_globals_and_is_destroyed_once(machine, form, flags):
    program = user(SYNCHRONISE, build.link(form, "cudart"), *flags)
    assert (
        machine.output(program, CUDASHIM_PATH=fragile().parent)
        == machine.output(user(SYNCHRONISE, directly(fragile()), *flags))
        == [*at_each_moment("cudaDeviceSynchronize: 7"), "library destroyed"]
    )


KEEPER = r"""
#include <dlfcn.h>
#include <stdlib.h>
static void nothing(void) {}
int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    int (*run)(void) = dlsym(dlopen(paths[i] + (*paths[i] == '-'), RTLD_NOW), "run");
    if (*paths[i] != '-') run();
    for (int n = 0; n < 40; ++n) atexit(nothing);  /* glibc keeps them in blocks of 32. */
  }
}
"""


def modules(link):
    return [user(SYNCHRONISE, link, module=f"lib{name}.so") for name in "ab"]


def test_it_outlives_modules_that_were_opened_before_and_after_it(machine, form):
    opened = modules(build.link(form, "cudart"))
    lines = machine.output(build.compile_c(KEEPER), *opened, CUDASHIM_PATH=fragile().parent)
    assert (lines.count("cudaDeviceSynchronize: 7"), lines[-1]) == (8, "library destroyed")


def test_a_copy_that_other_code_opened_meanwhile_outlives_the_module_too(machine, form):
    module = modules(build.link(form, "cudart"))[0]
    lines = machine.output(build.compile_c(KEEPER), f"-{module}", f"-{fragile()}", module)
    assert lines == [*at_each_moment("cudaDeviceSynchronize: 7"), "library destroyed"]


def test_what_the_library_needs_outlives_its_users_too(machine, form):
    inner = fragile("libinner.so", "inner")
    source = "int inner(void); int cudaDeviceSynchronize(void) { return inner(); }\n"
    outer = build.shared_library(source, "libcudart.so.13", *directly(inner))
    lines = machine.output(user(SYNCHRONISE, build.link(form, "cudart")), CUDA_HOME=outer.parent)
    assert lines == [*at_each_moment("cudaDeviceSynchronize: 7"), "library destroyed"]


# As NVIDIA's runtime does: the first call adds a handler, after which calls give 4.
UNLOADING = r"""
#include <stdlib.h>
static int state;
static void unload(void) { state = 4; }
static void nothing(void) {}
__attribute__((constructor)) static void start(void) { atexit(nothing); }
int cudaDeviceSynchronize(void) { if (state == 0) atexit(unload), state = 7; return state; }
"""


def test_a_handler_that_the_library_adds_in_use_keeps_its_place(machine, form):
    real = build.shared_library(UNLOADING, "libcudart.so.13")

    def output(link, **env):
        first, second = modules(link)
        opened = [f"-{first}", f"-{second}", first, second]
        return machine.output(build.compile_c(KEEPER), *opened, **env)

    direct = output(directly(real))
    assert "cudaDeviceSynchronize: 4" in direct
    assert output(build.link(form, "cudart"), CUDASHIM_PATH=real.parent) == direct


def test_a_module_may_be_closed_before_the_end(machine, form):
    opened = modules(build.link(form, "cudart"))
    lines = machine.output(build.compile_c("host.c"), *opened, CUDASHIM_PATH=fragile().parent)
    assert (lines.count("cudaDeviceSynchronize: 7"), lines[-1]) == (8, "library destroyed")


def test_a_forked_child_ends_in_the_same_order(machine):
    calls = SYNCHRONISE + "if (!n++) { std::fflush(0); if (fork()) wait(0); }"
    lines = machine.output(user(calls, build.link("private", "cudart")), CUDA_HOME=fragile().parent)
    ending = [*at_each_moment("cudaDeviceSynchronize: 7")[2:], "library destroyed"]
    assert lines[2:] == 2 * ending


REOPENER = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
int main(int count, char** words) {
  int reported = 0;
  for (int round = 0; round < 1100; ++round) {
    void* plugin = dlopen(words[1], RTLD_NOW);
    reported += ((int (*)(void))dlsym(plugin, "run"))() == 36;
    dlclose(plugin);
  }
  pthread_key_t key;
  printf("%d %d\n", reported, pthread_key_create(&key, NULL));
}
"""


@build.native_only
def test_a_static_plugin_that_meets_a_missing_function_leaks_no_thread_key(machine):
    source = (
        "int cudaDeviceReset(void), cudaGetLastError(void);\n"
        "int run(void) { cudaDeviceReset(); return cudaGetLastError(); }\n"
    )
    plugin = build.shared_library(source, "libplugin.so", *build.link("static", "cudart"))
    env = {"CUDASHIM_PATH": build.fake(1).parent, "CUDASHIM_LOG": "off"}
    assert machine.output(build.compile_c(REOPENER), plugin, **env) == ["loaded 1", "1100 0"]


# NVRTC and CUPTI make globals in use, and crash at the end if they have been used, however linked.
REAL_CALLS = {
    "cudart": "SHOW(cudaFree, a); SHOW(cudaDeviceReset); SHOW(cudaDriverGetVersion, &n);",
    "cuda": "SHOW(cuInit, 0); SHOW(cuDriverGetVersion, &n); SHOW(cuCtxSynchronize);",
    "nvrtc": """SHOW(nvrtcCreateProgram, &a, "__global__ void k() {}", "k.cu", 0, b, b);
        AT_ONE_MOMENT SHOW(nvrtcCompileProgram, a, 0, b); SHOW(nvrtcDestroyProgram, &a);""",
    "nvJitLink": """const char* options[] = {"-arch=sm_80"};
        char ptx[] = ".version 8.0\\n.target sm_80\\n.address_size 64\\n.visible .entry k() { ret; }";
        SHOW(__nvJitLinkCreate_13_0, &a, 1, options);
        SHOW(__nvJitLinkAddData_13_0, a, 2, ptx, sizeof ptx, "k");
        SHOW(__nvJitLinkComplete_13_0, a); SHOW(__nvJitLinkDestroy_13_0, &a);""",
    "curand": """unsigned numbers[4]; if (a) SHOW(curandDestroyGenerator, a);
        SHOW(curandCreateGeneratorHost, &a, 100); SHOW(curandGenerate, a, numbers, 4L);""",
    "cudnn": """if (a) SHOW(cudnnDestroyTensorDescriptor, a);
        SHOW(cudnnCreateTensorDescriptor, &a); SHOW(cudnnCreate, &b);""",
    "cublas": "SHOW(cublasCreate_v2, &a); SHOW(cublasDestroy_v2, b);",
    "cublasLt": """if (a) SHOW(cublasLtMatmulPreferenceDestroy, a);
        SHOW(cublasLtMatmulPreferenceCreate, &a); SHOW(cublasLtCreate, &b);""",
    "cusparse": """if (a) SHOW(cusparseDestroyMatDescr, a);
        SHOW(cusparseCreateMatDescr, &a); SHOW(cusparseCreate, &b);""",
    "cupti": "SHOW(cuptiGetVersion, &n); AT_ONE_MOMENT SHOW(cuptiActivityFlushAll, 0);",
    "cufile": "SHOW(cuFileGetVersion, &n); SHOW(cuFileUseCount);",
}


@build.native_only
@pytest.mark.parametrize(
    ("name", "form"),
    [(name, build.FORMS[index % 3]) for index, name in enumerate(REAL_CALLS)]
    + [("cudart", form) for form in build.FORMS[1:]],
)
def test_a_real_library_answers_at_the_end_as_when_linked_directly(machine, name, form):
    real = nvidia.real(name)
    env = {"LD_LIBRARY_PATH": f"{nvidia.driver().parent}:{real.parent}"}

    def outputs(link, moment):
        env["MOMENT"] = moment
        module = user(REAL_CALLS[name], link, module="libuser.so")
        code = f"import ctypes; ctypes.CDLL('{module}').run()"
        in_python = machine.python("-c", code, SKIP_MARKED=1, **env)
        return machine.run(user(REAL_CALLS[name], link), **env).stdout, in_python.stdout

    for moment in ["atexit", "global"] if "MOMENT" in REAL_CALLS[name] else [""]:
        direct = outputs(directly(real), moment)
        assert all(each in output for each in MOMENTS[:3] for output in direct)
        assert outputs(build.link(form, name), moment) == direct
