"""`pytest --simulate`."""

import sys
from xml.etree import ElementTree

import pytest

from support import build
from support.simulating import simulate

pytestmark = build.native_only

CONFTEST = """
import ctypes
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
def pytest_addoption(parser): parser.addoption("--own")
"""
TESTS = """
import ctypes, os, pytest
runtime, cublas = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13")

def made(function, *arguments):
    assert function(ctypes.byref(result := ctypes.c_size_t()), *arguments) == 0
    return result

@pytest.fixture(scope="module")
def kept(): yield

def test_plain(kept, request):
    assert request.config.getoption("own") == "mine"
    runtime.cudaFree(made(runtime.cudaMalloc, 3 << 20))

@pytest.mark.simulate(max_memory="1MiB")
def test_too_much(): runtime.cudaFree(made(runtime.cudaMalloc, 2 << 20))

def test_missing(): assert runtime.cudaImportExternalMemory() == 0, "not supported"

def test_swallowed():
    x = made(runtime.cudaMalloc, 8)
    cublas.cublasCscal_v2(made(cublas.cublasCreate_v2), 1, b"12345678", x, 1)
    assert runtime.cudaMemcpy(ctypes.create_string_buffer(8), x, 8, 4) != 0

@pytest.mark.simulate(max_memory=1)
def test_too_much_and_swallowed(): test_swallowed()

def test_own_fault():
    runtime.cudaImportExternalMemory()
    assert 1 == 2

@pytest.mark.simulate(fail="cudaMalloc:1=cudaErrorIllegalAddress")
def test_failure(): assert runtime.cudaMalloc(b"12345678", 1) == 700

@pytest.mark.simulate(fail="cudaMalloc:1=cudaErrorIllegalAddress")
def test_failure_not_reached(): pass

@pytest.mark.simulate("2xl4")
def test_crash(): os.abort()

class TestCards:
    @pytest.mark.simulate(cards="3xl4")
    @pytest.mark.parametrize("count", [3, 1], ids=["a::b [c]", "wrong"])
    def test_count(self, count, kept): assert made(runtime.cudaGetDeviceCount).value == count
"""


def run_pytest(machine, *arguments):
    return machine.python(
        "-m", "pytest", "-pno:cacheprovider", *arguments, check=False, timeout=300
    )


@pytest.mark.parametrize("workers", [[], pytest.param(["-n2"], marks=pytest.mark.exhaustive)])
def test_each_test_gets_its_outcome_and_its_peak(machine, workers):
    machine.put("conftest.py", CONFTEST.encode())
    machine.put("test_a.py", TESTS.encode())
    machine.put("test_b.py", b"def test_in_the_next_module(): pass")
    done = run_pytest(
        machine, "--simulate", "t4", "--own=mine", "--strict-markers", "--junitxml=r.xml", *workers
    )
    cases = {
        each.get("name"): each
        for each in ElementTree.parse(machine.home / "r.xml").iter("testcase")
    }
    outcomes = {
        name: "".join(each.tag for each in case if each.tag != "properties")
        for name, case in cases.items()
    }
    assert outcomes == {
        "test_plain": "",
        "test_too_much": "failure",
        "test_missing": "skipped",
        "test_swallowed": "skipped",
        "test_too_much_and_swallowed": "failure",
        "test_own_fault": "failure",
        "test_failure": "",
        "test_failure_not_reached": "failure",
        "test_crash": "failure",
        "test_count[a::b [c]]": "",
        "test_count[wrong]": "failure",
        "test_in_the_next_module": "",
    }
    assert done.returncode == 1
    assert cases["test_plain"].find("properties/property").get("value") == str(3 << 20)
    assert "3.0 MiB  test_a.py::test_plain" in done.stdout
    assert "Skipped, for what is not simulated: 2 tests" in done.stdout
    assert "1  cudaImportExternalMemory is not simulated." in done.stdout


def test_a_run_of_only_passes_and_such_skips_succeeds(machine):
    machine.put("test_a.py", TESTS.encode())
    machine.put(
        "pytest.ini", b"[pytest]\naddopts = --simulate=t4 --simulate-with='--report r.json'"
    )
    assert run_pytest(machine, "-k", "missing").returncode == 0
    assert (machine.home / "r.json").is_file()


def test_a_limit_on_memory_also_holds_under_run(machine):
    machine.put("test_a.py", TESTS.encode())
    tests = ["test_a.py::test_too_much", "test_a.py::test_failure"]
    done = simulate(
        machine, "t4", sys.executable, "-m", "pytest", "-pno:cacheprovider", *tests, check=False
    )
    assert "1,048,576 bytes more than max_memory allows" in done.stdout
    assert "1 failed, 1 skipped" in done.stdout


def test_it_does_nothing_when_not_asked_and_leaves_a_projects_own_option(machine):
    machine.put("conftest.py", b"def pytest_addoption(parser): parser.addoption('--simulate')")
    test = """if True:
        import cudashim.simulator, pytest
        @pytest.mark.simulate(cards="2xt4")
        def test_it(request):
            assert (request.config.getoption("simulate"), cudashim.simulator.is_active()) == ("rain", False)
    """
    machine.put("test_a.py", test.encode())
    done = run_pytest(machine, "--simulate", "rain", "--strict-markers")
    assert (done.returncode, "simulated" in done.stdout) == (0, False)


def test_a_mistake_is_named_before_any_test_runs(machine):
    machine.put("test_a.py", b"import pytest\n@pytest.mark.simulate(memory=1)\ndef test_it(): pass")
    assert "--simulate: " in run_pytest(machine, "--simulate", "t5").stderr
    assert "max_memory; not memory" in run_pytest(machine, "--simulate", "t4").stderr
