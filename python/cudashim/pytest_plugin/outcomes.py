"""A skip for a test that needs what is not simulated, and the summary of the run."""

import ctypes
import os
import re
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from cudashim.terminal import counted, printable, size_in_words

PEAK, NOT_SIMULATED = "gpu_peak_bytes", "not simulated: "
_MOST_LISTED = 5
_REFUSAL = re.compile("not.supported|not simulated", re.IGNORECASE)


def _take_limit() -> tuple[str, bool]:
    """What the simulator could not do since this was last asked, and whether that spoils a result."""
    function, spoils_result = ctypes.CDLL(None).cudashim_simulator_take_limit, ctypes.c_bool()
    function.restype = ctypes.c_char_p
    return os.fsdecode(function(ctypes.byref(spoils_result))), spoils_result.value


def cause_of_skip(report: pytest.TestReport) -> str | None:
    """If it was skipped for what is not simulated."""
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return reason.removeprefix(NOT_SIMULATED) if reason.startswith(NOT_SIMULATED) else None


class Outcomes:
    def __init__(self) -> None:
        self.peaks: dict[str, int] = {}
        self.skips: dict[str, str] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        limit, spoils_result = _take_limit()
        was_refused = call.excinfo is not None and _REFUSAL.search(str(call.excinfo.value))
        if limit and (spoils_result or was_refused):
            report.outcome = "skipped"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, NOT_SIMULATED + limit)
            vars(report).pop("wasxfail", None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """With xdist, the reports of all workers come here."""
        if isinstance(peak := dict(report.user_properties).get(PEAK), int) and peak:
            self.peaks[report.nodeid] = peak
        if cause := cause_of_skip(report):
            self.skips.setdefault(report.nodeid, cause)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        most = None if config.option.verbose > 0 else _MOST_LISTED
        lines = [
            f"{size_in_words(peak):>10}  {name}"
            for name, peak in Counter(self.peaks).most_common(most)
        ]
        lines = ["Peaks of GPU memory:", *lines] if lines else []
        if self.skips:
            lines.append(f"Skipped, for what is not simulated: {counted(len(self.skips), 'test')}")
            lines += [
                f"{count:>10}  {cause}"
                for cause, count in Counter(self.skips.values()).most_common(most)
            ]
        terminalreporter.section(f"simulated GPU: {printable(config.option.cudashim_cards)}")
        for line in lines:
            terminalreporter.line(printable(line))
