"""Threads and the loader's lock."""

import pytest

from support import build, windows

PLUGIN = """
#include <windows.h>
BOOL DllMain(HINSTANCE self, DWORD reason, void* unused) {
  const char* hook = reason == DLL_PROCESS_ATTACH ? "when_attached" : "when_detached";
  if (reason == DLL_PROCESS_ATTACH || reason == DLL_PROCESS_DETACH) GetProcAddress(GetModuleHandleA(0), hook)();
  return TRUE;
}
"""


@pytest.fixture
def stress(form):
    return windows.compile_c(windows.PROGRAMS / "stress.c", *windows.link(form, "cudart"))


def test_64_threads_make_the_first_call_while_the_dll_is_slow_to_start(pc, stress):
    slow = windows.fake(7, windows.RUNTIME, "-DSLEEPS=100")
    for _ in range(3):
        assert pc.output(stress, "threads", 7, CUDASHIM_PATH=slow.parent) == ["loaded 7"]


def test_64_threads_find_it_absent(pc, stress):
    assert pc.output(stress, "threads", 100) == []


def test_each_thread_has_its_own_last_error(pc, stress):
    assert (
        pc.run(stress, "missing", 7, CUDASHIM_PATH=windows.fake(7).parent).stderr.count("\n") == 1
    )


def test_threads_register_kernels_while_others_replay_them(pc, stress):
    runtime = windows.dll(build.PROGRAMS / "recorder.c", windows.RUNTIME, "-DQUIET")
    assert pc.output(stress, "replay", 7, runtime.parent) == []


@pytest.mark.parametrize("scenario", ["in-dll-main", "dll-main-race"])
def test_calls_from_dll_main_work_at_load_and_at_exit(pc, stress, scenario):
    plugin = windows.dll(PLUGIN, "plugin.dll")
    runtime = windows.dll(build.PROGRAMS / "recorder.c", windows.RUNTIME, "-DQUIET")
    assert pc.output(stress, scenario, 7, plugin, CUDASHIM_PATH=runtime.parent) == []
    assert pc.output(stress, scenario, 100, plugin) == []


def test_a_dll_that_calls_the_shim_while_it_is_being_loaded_gets_its_own_function(pc):
    source = """
        #include <windows.h>
        static int seen;
        int cudaDeviceReset(void) { return 8; }
        int cudaDeviceSynchronize(void) { return seen; }
        __attribute__((constructor)) static void start(void) {
          seen = GetProcAddress(GetModuleHandleA("shim_cudart_13.dll"), "cudaDeviceReset")();
        }
    """
    library = windows.dll(source, windows.RUNTIME)
    assert pc.output(windows.probe(), "runtime", CUDASHIM_PATH=library.parent) == ["8"]


def test_a_thread_that_was_killed_with_the_lock_held_stops_no_other(pc, stress):
    source = """
        #include <windows.h>
        void __cudaRegisterFatBinary(void) {
          SetEvent(CreateEventA(NULL, TRUE, FALSE, "cudashim-replaying"));
          Sleep(INFINITE);
        }
    """
    runtime = windows.dll(source, windows.RUNTIME)
    assert pc.output(stress, "killed-lock-holder", 0, runtime.parent, timeout=30) == []
