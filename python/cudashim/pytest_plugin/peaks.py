"""Each test's peak of memory, and the limit that its marker sets."""

import ctypes
import gc
import sys
from collections.abc import Generator
from typing import Any

import pytest

from cudashim.terminal import size_in_words

from .marker import wishes_of
from .outcomes import PEAK, cause_of_skip


def _take_peak() -> int:
    function = ctypes.CDLL(None).cudashim_simulator_take_peak
    function.restype = ctypes.c_size_t
    return int(function())


class Peaks:
    def __init__(self, *, weighs_all: bool) -> None:
        self.weighs_all = weighs_all  # Else only the tests with a limit.
        self.has_raised = False

    def _weighs(self, item: pytest.Item) -> bool:
        return self.weighs_all or wishes_of(item).most_memory is not None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not self._weighs(item):
            return
        if self.has_raised:  # The exception still holds that test's memory.
            for name in ("last_exc", "last_type", "last_value", "last_traceback"):
                vars(sys).pop(name, None)
            gc.collect()
            self.has_raised = False
        torch: Any = sys.modules.get("torch")
        if torch is not None and torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # Or what earlier tests took would count.
        _take_peak()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.when != "call":
            return
        self.has_raised |= call.excinfo is not None
        if not self._weighs(item):
            return
        peak, most = _take_peak(), wishes_of(item).most_memory
        for properties in (item.user_properties, report.user_properties):
            properties.append((PEAK, peak))
        if most is not None and peak > most and (report.passed or cause_of_skip(report)):
            report.outcome = "failed"
            report.longrepr = (
                f"Its allocations on a card reached {size_in_words(peak)}, which is"
                f" {peak - most:,} bytes more than max_memory allows."
            )
