"""Text for people: tables, colour on a terminal only, and paths that stay text."""

import os
import sys
from collections.abc import Sequence

_COLOURS = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def paint(text: str, colour: str) -> str:
    # Windows' old console shows the codes as text.
    is_dumb = os.environ.get("TERM") == "dumb" or (
        os.name == "nt" and "WT_SESSION" not in os.environ
    )
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and not is_dumb
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if wanted and colour else text


def table(
    header: Sequence[str], rows: Sequence[Sequence[str]], colours: Sequence[str] = ()
) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return list(map(paint, lines, ["bold", *(colours or [""] * len(rows))]))


def size_in_words(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20)):
        if size >> shift:
            return f"{size / (1 << shift):.1f} {unit}"
    return f"{size / 1024:.0f} KiB"


def some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
