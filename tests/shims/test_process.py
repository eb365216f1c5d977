"""The process stays sound: races, forks, exits, hooks and lack of memory."""

import re

import pytest

from support import build

CONSTRUCTOR = (
    "void from_constructor(void);\n__attribute__((constructor)) void f(void) {"
    " from_constructor(); }\n"
)
LIFETIME = [
    "constructor",
    "atexit",
    "destructor",
    "small-stack",
    "cancelled",
    "constructor-race",
    "threads",
]


def stress(form, *flags, lib=build.LIB):
    return build.compile_c("stress.c", "-rdynamic", *flags, *build.link(form, "cudart", lib=lib))


def run_scenario(machine, command, scenario, library, **env):
    extra = build.shared_library(CONSTRUCTOR, "libconstructor.so")
    expected = 7 if library else 100
    if scenario == "replay":
        extra, library = (
            build.shared_library("recorder.c", "libcudart.so.13", "-DQUIET").parent,
            None,
        )
    path = library.parent if library else ""
    done = machine.run(
        *command,
        scenario,
        expected,
        extra,
        CUDASHIM_PATH=path,
        CUDASHIM_LOG="off",
        timeout=200,
        **env,
    )
    assert done.stderr == ""


@pytest.mark.parametrize("scenario", [*LIFETIME, "fork-in-first-call", "fork-in-registration"])
@pytest.mark.parametrize("found", [True, False], ids=["found", "absent"])
@pytest.mark.emulated_sample("static-*", "*-threads", "*-constructor*", "*-small-stack")
def test_every_call_gets_the_right_answer(machine, form, scenario, found):
    run_scenario(machine, [stress(form)], scenario, build.fake(7) if found else None)


@pytest.mark.parametrize(
    "flags",
    [("-DSLEEPS=100",), ("-DCALLS_ITSELF",), ("-DCALLS_ITSELF", "-DSLEEPS=100")],
    ids="".join,
)
def test_no_thread_gets_in_before_the_real_constructor_has_finished(machine, form, flags):
    run_scenario(machine, [stress(form)], "threads", build.fake(7, "libcudart.so.13", *flags))


def test_a_library_that_is_loaded_at_exit_may_call_itself_from_its_constructor(machine, form):
    real = build.fake(7, "libcudart.so.13", "-DCALLS_ITSELF")
    run_scenario(machine, [stress(form)], "atexit", real)


FORKS_IN_LOAD = r"""
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>
int cudaDeviceSynchronize(void);
static sem_t loading, forking, forked;
static _Atomic int has_loaded;
void from_constructor(void) {
  sem_post(&loading);
  sem_wait(&AWAITED);
  usleep(20 * 1000);
  has_loaded = 1;
}
static void* first_call(void* unused) { return (void*)(long)cudaDeviceSynchronize(); }
static void before_fork(void) { sem_post(&forking); }
int main(void) {
  pthread_t thread;
  void* answer;
  sem_init(&loading, 0, 0), sem_init(&forking, 0, 0), sem_init(&forked, 0, 0);
  pthread_create(&thread, NULL, first_call, NULL);
  sem_wait(&loading);
  pthread_atfork(before_fork, NULL, NULL);  /* Added after the shim's, so it runs first. */
  if (fork() == 0) _exit(0);
  printf("%d\n", has_loaded);
  sem_post(&forked);
  pthread_join(thread, &answer);
  printf("%ld\n", (long)answer);
}
"""


@pytest.mark.parametrize(("awaited", "has_loaded"), [("forking", "1"), ("forked", "0")])
def test_a_fork_waits_for_a_load_unless_the_load_waits_for_the_fork(machine, awaited, has_loaded):
    source = CONSTRUCTOR + "int cudaDeviceSynchronize(void) { return 7; }\n"
    real = build.shared_library(source, "libcudart.so.13")
    flags = ("-rdynamic", f"-DAWAITED={awaited}", *build.link("private", "cudart"))
    program = build.compile_c(FORKS_IN_LOAD, *flags)
    assert machine.output(program, CUDASHIM_PATH=real.parent) == [has_loaded, "7"]


@pytest.mark.parametrize("scenario", ["missing", "replay"])
@pytest.mark.emulated_sample("private-missing", "static-replay")
def test_races_with_a_missing_function_and_with_the_replay(machine, form, scenario):
    for _ in range(5):
        run_scenario(machine, [stress(form)], scenario, build.fake(7))


@build.native_only
@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_clean_under_sanitizers(machine, form, sanitizers):
    # ThreadSanitizer cannot cope with every address layout, nor see the loader's own lock.
    command = [
        build.tool("setarch"),
        "-R",
        stress(form, f"-fsanitize={sanitizers}", lib=build.sanitized(sanitizers)),
    ]
    scenarios = [each for each in LIFETIME if each not in ("small-stack", "cancelled")]
    for scenario in scenarios:
        run_scenario(machine, command, scenario, None)
    for scenario in [*scenarios, "missing", "replay"]:
        run_scenario(machine, command, scenario, build.fake(7, "libcudart.so.13", "-DSLEEPS=20"))


@build.native_only
def test_a_programs_own_thread_sanitizer_finds_nothing_in_an_ordinary_build(machine, form):
    command = [build.tool("setarch"), "-R", stress(form, "-fsanitize=thread")]
    run_scenario(machine, command, "threads", None)
    for scenario in ("threads", "missing", "replay"):
        run_scenario(machine, command, scenario, build.fake(7, "libcudart.so.13", "-DSLEEPS=20"))


@build.native_only
@pytest.mark.parametrize("is_instrumented", [False, True], ids=["ordinary", "sanitized"])
@pytest.mark.sample("static-sanitized", "private-ordinary")
def test_thread_sanitizer_finds_nothing_for_any_length_of_the_path(machine, form, is_instrumented):
    lib = build.sanitized("thread") if is_instrumented else build.LIB
    command = [build.tool("setarch"), "-R", stress(form, "-fsanitize=thread", lib=lib)]
    slow = build.fake(7, "libcudart.so.13", "-DSLEEPS=20")
    for length in range(29, 37):
        library = machine.put(f"/opt/{'x' * (length - 21)}/{slow.name}", slow)
        assert len(str(library)) == length
        run_scenario(machine, command, "threads", library)


def valgrind():
    return [
        build.tool("valgrind"),
        "-q",
        "--error-exitcode=1",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite",
        "--show-leak-kinds=definite",
    ]


@build.native_only
def test_clean_under_valgrind(machine, probe):
    broken = machine.put("broken/libcudart.so.13").parent
    calls = [
        "runtime",
        "driver",
        "error-string",
        f"add={build.fake(1).parent}",
        "load",
        "runtime",
        "explain",
    ]
    assert machine.output(*valgrind(), probe, *calls, CUDA_HOME=broken)[-2] == "1"


REOPENER = r"""
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char** words) {
  long settled = 0;
  for (int round = 0; round < 300; ++round) {
    void* plugin = dlopen(words[1], RTLD_NOW);
    ((int (*)(void))dlsym(plugin, "run"))();
    dlclose(plugin);
    if (round == 99) settled = mallinfo2().uordblks;
  }
  const long grown = mallinfo2().uordblks - settled;
  fflush(stdout);
  if (fork() == 0) _exit(0);  /* Would run the fork handlers of a plugin that is gone. */
  int status;
  wait(&status);
  printf("%ld %d %d\n", grown / 1024, dup(0), status);
}
"""
REGISTERING = r"""
#include <stdio.h>
void **__cudaRegisterFatBinary(void*), __cudaUnregisterFatBinary(void**);
int cudaDeviceSynchronize(void);
static void** handle;
__attribute__((constructor)) static void start(void) { handle = __cudaRegisterFatBinary(&handle); }
__attribute__((destructor)) static void end(void) { __cudaUnregisterFatBinary(handle); }
int run(void) { return printf("%d\n", cudaDeviceSynchronize()); }
"""


@pytest.mark.parametrize("found", [True, False], ids=["found", "absent"])
@pytest.mark.emulated_sample("dropin-*", "private-*", "static-found")
def test_a_plugin_opened_and_closed_many_times_leaks_no_memory_or_descriptors(machine, form, found):
    plugin = build.shared_library(REGISTERING, "libplugin.so", *build.link(form, "cudart"))
    path = build.shared_library("recorder.c", "libcudart.so.13", "-DQUIET").parent if found else ""
    lines = machine.output(build.compile_c(REOPENER), plugin, CUDASHIM_PATH=path)
    assert lines == ["7" if found else "100"] * 300 + ["0 3 0"]


def test_without_proc_the_library_is_found_by_its_real_path(machine, probe):
    machine.has_proc = False
    link = machine.link("links/libcudart.so.13", build.fake(1))
    assert machine.output(probe, "runtime", "path", CUDASHIM_PATH=link.parent) == [
        "loaded 1",
        "1",
        str(build.fake(1)),
    ]


@build.native_only
@pytest.mark.parametrize("flags", [(), ("-DCALLS_CUDA",)], ids=["wraps", "calls-cuda"])
def test_a_preloaded_tool_that_wraps_the_loader_makes_no_loop(machine, form, flags):
    hooks = build.shared_library("dl_hooks.c", "libhooks.so", *flags)
    path = f"{build.fake(1).parent}:{build.fake_driver(2).parent}"
    lines = machine.output(
        build.probe(form), "runtime", "driver", LD_PRELOAD=hooks, CUDASHIM_PATH=path
    )
    assert sorted(lines) == ["1", "2", "hook", "loaded 1", "loaded 2"]


@build.native_only
def test_a_tool_that_hands_back_the_shim_itself_makes_no_loop(machine):
    hooks = build.shared_library("dl_hooks.c", "libhooks.so", "-DREDIRECTS")
    assert (
        machine.run(
            build.probe("dropin"), "runtime", LD_PRELOAD=hooks, CUDASHIM_PATH=build.fake(1).parent
        ).stdout
        == "36\n"
    )


@pytest.mark.parametrize("found", [True, False], ids=["found", "absent"])
@pytest.mark.parametrize("later", [[], ["too"]], ids=["once", "from-then-on"])
def test_any_allocation_may_fail(machine, found, later):
    program = build.compile_c("failing_malloc.c", *build.link("private", "cudart"))
    pin = (
        build.shared_library("recorder.c", "libcudart.so.13", "-DQUIET")
        if found
        else machine.put("empty.so")
    )
    # The copy on the path must never answer in place of the pinned one.
    env = {
        "CUDASHIM_CUDART_PATH": pin,
        "CUDASHIM_PATH": build.fake(1).parent,
        "CUDASHIM_LOG": "off",
    }
    answer, allocations = machine.output(program, 10**6, **env)[0].split()
    assert answer == ("7" if found else "100")
    for failing in range(1, int(allocations) + 1):
        assert re.fullmatch(
            rf"({answer}|100) \d+", "".join(machine.output(program, failing, *later, **env))
        )


def test_a_warning_into_a_closed_pipe_does_not_kill_the_process(machine):
    source = """
        #include <unistd.h>
        int cudaDeviceSynchronize(void);
        int main(void) {
          int ends[2];
          if (pipe(ends) || close(ends[0]) || dup2(ends[1], 2) < 0) return 2;
          return cudaDeviceSynchronize() != 100;
        }
    """
    assert (
        machine.run(
            build.compile_c(source, *build.link("private", "cudart")),
            CUDASHIM_PATH="/nope",
            check=False,
        ).returncode
        == 0
    )
