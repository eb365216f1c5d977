"""`pytest --simulate CARDS`. Pytest imports this in every run, so all else is imported on demand."""

from __future__ import annotations  # An old pytest lacks the types.

import os
from collections.abc import Generator

import pytest

# Set in the processes that the plugin has started on a simulated GPU.
IS_SIMULATED = "CUDASHIM_PYTEST"
_MARKER = "simulate(cards=None, fail=None, max_memory=None): with --simulate, for this test alone"


def pytest_addoption(parser: pytest.Parser) -> None:
    if IS_SIMULATED in os.environ:
        _add_options(parser)


def _add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("cudashim", "a simulated GPU")
    group.addoption(
        "--simulate", dest="cudashim_cards", metavar="CARDS", help="such as h100 or 2xa100"
    )
    summary = "more options of `cudashim run`, such as --simulate-with='--compute 8GiB'"
    group.addoption(
        "--simulate-with", dest="cudashim_options", metavar="OPTIONS", default="", help=summary
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """It starts again before a conftest.py can use CUDA. A project's own --simulate stays its own."""
    is_outside = IS_SIMULATED not in os.environ
    if is_outside and any(each.partition("=")[0] == "--simulate" for each in args):
        from .starting import start_again_if_cards_are_named

        start_again_if_cards_are_named(early_config, args)
    yield
    groups = [*parser._groups, parser._anonymous]
    if is_outside and not any(
        "--simulate" in each.names() for group in groups for each in group.options
    ):
        _add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if (cards := config.getoption("cudashim_cards", None)) is not None:
        from . import alone, outcomes, starting

        if IS_SIMULATED not in os.environ:
            starting.refuse(cards)
        config.pluginmanager.register(outcomes.Outcomes())
        config.pluginmanager.register(alone.plugin_for(config))
    if "CUDASHIM_SIMULATION" in os.environ:  # Also under `cudashim run --simulate`.
        from cudashim.simulator import is_active

        from .peaks import Peaks

        if is_active():  # Registered last, it sees each report after the others have.
            config.pluginmanager.register(Peaks(weighs_all=cards is not None))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_runtest_setup(item: pytest.Item) -> None:
    marker = item.get_closest_marker("simulate")
    if marker and marker.kwargs.get("fail") and not item.config.getoption("cudashim_cards", None):
        pytest.skip("it needs --simulate, to make a call fail")
