import fnmatch
import os

import pytest

from support import build, ecosystem, wine
from support.index import serving
from support.machine import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def index():
    with serving(ecosystem.wheels()) as running:
        yield running


@pytest.fixture
def user(machine, index):
    return ecosystem.User(machine, index)


@pytest.fixture(scope="session")
def wine_prefix():
    with wine.running_prefix(os.environ.get("PYTEST_XDIST_WORKER", "main")) as prefix:
        yield prefix


@pytest.fixture
def pc(wine_prefix, tmp_path):
    """A machine with Windows."""
    computer = wine.Windows(wine_prefix, tmp_path)
    yield computer
    computer.clean_up()


@pytest.fixture(params=build.FORMS)
def form(request):
    return request.param


@pytest.fixture
def probe(form):
    """In each of the three forms. Where the form cannot matter, tests call build.probe()."""
    return build.probe(form)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem():
    """Marks those of a test's cases that its sample leaves out."""
    cases = yield
    if isinstance(cases, list) and cases:
        _mark_the_rest(cases, "sample", "exhaustive")
        _mark_the_rest(cases, "emulated_sample", "slow_under_emulation")
    return cases


def _mark_the_rest(cases, sample, mark):
    if not (marker := cases[0].get_closest_marker(sample)):
        return
    chosen = set()
    for pattern in marker.args:
        matching = {case for case in cases if fnmatch.fnmatchcase(case.callspec.id, pattern)}
        assert matching, f"{cases[0].originalname} has no case {pattern}"
        chosen |= matching
    for case in set(cases) - chosen:
        case.add_marker(mark)


def pytest_runtest_setup(item):
    if not build.IS_BUILT and not item.get_closest_marker("needs_no_build"):
        build.unavailable("the shims are not built; scripts/test builds them")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI only a test that needs a GPU may skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("needs_gpu"):
        report.outcome = "failed"
    return report
