"""The differential tests with many more layouts, and with other Pythons."""

import shutil

import pytest

from cudashim_tools import packages
from support import loader_layouts, python_layouts
from support.machine import Machine

# Before 3.7 Python has no lock from the start, and from 3.12 on another call tells who holds it.
PYTHONS = ["python 3.6.*", "python 3.7.*", "python 3.12.*", "python 3.15.*"]
PYTHONS += ["python-freethreading 3.14.*", "pypy3.9"]


def count(tmp_path, seeds, compare):
    found = 0
    for seed in seeds:
        found += compare(Machine(tmp_path / str(seed)), seed)
        shutil.rmtree(tmp_path / str(seed))
    print(f"{found} of {len(seeds)} layouts had a copy within reach")
    return found


@pytest.mark.parametrize("start", range(0, 2000, 250))
def test_the_search_agrees_with_the_loader(tmp_path, start):
    assert count(tmp_path, range(start, start + 250), loader_layouts.compare) > 125


def conda_python(spec):
    prefix = packages.cache_folder() / "pythons" / spec.replace(" ", "-").removesuffix(".*")
    if not (prefix / "ready").exists():
        packages.install_conda([spec], prefix)
        (prefix / "ready").touch()
    return prefix / "bin" / ("pypy3" if "pypy" in spec else "python")


@pytest.mark.parametrize("spec", [*PYTHONS, "/usr/bin/python3"])
def test_the_search_agrees_with_python(tmp_path, spec):
    python = python_layouts.describe(spec if spec.startswith("/") else conda_python(spec))
    seeds = range(2000 if spec == PYTHONS[3] else 200)
    found = count(tmp_path, seeds, lambda on, seed: python_layouts.compare(on, python, seed))
    assert found > len(seeds) / 3
