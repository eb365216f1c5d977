"""Reading sys.path never waits for a lock that cannot come. test_differential.py has the layouts."""

import pytest

from support import build
from support.loader_layouts import copy
from support.python import make_venv
from support.python_layouts import caller

pytestmark = build.native_only


@pytest.fixture
def wheels(machine):
    """Python, the folder in its environment, and one that only sys.path can name."""
    python, site = make_venv(machine)
    folders = (machine.install(f"{top}/nvidia/cu13/lib", copy()) for top in (site, "late"))
    return python, *map(str, folders)


def run(machine, python, code):
    start = "import ctypes, sys, threading\nsys.path[:0] = [None, b'x', 'nul\\0', 'late']\n"
    return machine.output(python, "-c", start + code)


def test_a_thread_that_the_locks_owner_waits_for_gets_the_environments_wheel(machine, wheels, form):
    python, installed, _ = wheels
    assert run(machine, python, f"ctypes.PyDLL('{caller(form)}').run(1)") == [installed]


def test_a_thread_that_python_does_not_know_sees_sys_path_while_others_are_busy(machine, wheels):
    python, _, late = wheels
    code = f"""
def spin():
    while True: pass
threading.Thread(target=spin, daemon=True).start()
ctypes.CDLL('{caller("private")}').run(1)
"""
    assert run(machine, python, code) == [late]


def test_a_constructor_that_calls_cuda_during_an_import_sees_sys_path(machine, wheels, form):
    python, _, late = wheels
    source = "int cudaDeviceSynchronize(void);\n"
    source += "__attribute__((constructor)) static void start(void) { cudaDeviceSynchronize(); }\n"
    module = build.shared_library(source, "libmodule.so", *build.link(form, "cudart"))
    assert run(machine, python, f"ctypes.CDLL('{module}')") == [late]


def test_a_static_plugin_may_be_closed_while_its_helper_still_waits(machine, wheels):
    python, installed, _ = wheels
    code = f"""
import time
sys.setswitchinterval(100)
plugin = ctypes.PyDLL('{caller("static")}')
plugin.run(1)
ctypes.PyDLL(None).dlclose(ctypes.c_void_p(plugin._handle))
time.sleep(0.05)
"""
    assert run(machine, python, code) == [installed]


def test_a_pending_exception_survives_the_search(machine, wheels):
    python, _, late = wheels
    source = """
        extern void* PyExc_KeyError; void PyErr_SetString(void*, const char*);
        int cudaDeviceSynchronize(void);
        void run(void) { PyErr_SetString(PyExc_KeyError, "kept"); cudaDeviceSynchronize(); }
    """
    module = build.shared_library(source, "libmodule.so", *build.link("private", "cudart"))
    code = f"try: ctypes.PyDLL('{module}').run()\nexcept KeyError as error: print(error)"
    assert sorted(run(machine, python, code)) == ["'kept'", late]
