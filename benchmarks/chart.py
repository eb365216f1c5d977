"""The chart in the docs: each cost as a share of what it is with NVIDIA's real libraries."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from measuring import Row


def draw(rows: Sequence[Row], path: Path) -> None:
    # An empty function shows a call's cost. A real one's own time varies by more than that.
    calls = [row for row in rows if row.what.startswith("Call of an empty") and row.unit == "ns"]
    shown = [*calls, *(row for row in rows if row.beside.startswith("real"))]
    words = {"ms": "time", "ns": "time", "MiB": "memory", "KiB": "size"}
    ratios = [statistics.median(row.ratios()) for row in shown]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cudashim"}):
        figure = Figure(figsize=(8, 0.8 + 0.28 * len(shown)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            [f"{row.what} ({words[row.unit]})" for row in shown], ratios, color="#3b7ea1"
        )
        axes.bar_label(
            bars, [f"{ratio:.2g}" if ratio < 0.9 else f"{ratio:.2f}" for ratio in ratios], padding=3
        )
        axes.axvline(1, color="grey", linestyle=":")
        axes.set(
            xlabel="with shims / linked directly (less is better)", xlim=(0, max(ratios) + 0.15)
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None})
