"""The search beside the real loader, and beside Python's own import. The slow tests try more."""

import sys

import pytest

from support import build, loader_layouts, python_layouts
from support.machine import Machine

pytestmark = build.native_only
BATCHES = [range(start, start + 25) for start in (0, 25)]


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
@pytest.mark.sample("range(0, *")
def test_the_copy_that_direct_linking_finds_answers_from_the_same_origin(tmp_path, seeds):
    found = [loader_layouts.compare(Machine(tmp_path / str(seed)), seed) for seed in seeds]
    assert sum(found) > len(found) / 2


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
@pytest.mark.sample("range(0, *")
def test_the_wheel_that_python_would_import_answers(tmp_path, seeds):
    python = python_layouts.describe(sys._base_executable)
    found = [python_layouts.compare(Machine(tmp_path / str(seed)), python, seed) for seed in seeds]
    assert len(found) / 3 < sum(found) < len(found)
