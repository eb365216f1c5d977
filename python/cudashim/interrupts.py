"""Ctrl-C and SIGTERM, which can come between any two steps of a command."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from types import FrameType


class _State:
    number: int = 0
    is_held: bool = False


_state = _State()


@contextlib.contextmanager
def ending_quietly() -> Iterator[None]:
    """A signal unwinds the block, and the process ends with 128 plus its number.

    The signal is remembered, since its exception may not arrive: code that it leaves half-way can
    raise another as it cleans up, and a finaliser swallows it.
    """
    _state.is_held = False
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    try:
        yield
    finally:
        _state.is_held = True  # What is left is cleaning up.
        _exit_if_interrupted()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """The block runs to its end, or does not start."""
    _exit_if_interrupted()
    _state.is_held = True
    try:
        yield
    finally:
        _state.is_held = False
        _exit_if_interrupted()


def _on_signal(number: int, _frame: FrameType | None) -> None:
    _state.number = number
    sys.unraisablehook = lambda _: None  # Objects that are left half-way complain as they go.
    if not _state.is_held:
        _exit_if_interrupted()


def _exit_if_interrupted() -> None:
    if _state.number:
        sys.exit(128 + _state.number)
