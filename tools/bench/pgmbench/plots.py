"""The pictures of the page."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .model import Samples, values
from .units import count, nanoseconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OURS, THEIRS = "#1f6fb2", "#a0a6ad"
STEPS_A_DECADE = 10


def label(side: str) -> str:
    return side.replace("`", "")


def coarse(histogram: Sequence[Sequence[int]]) -> list[list[int]]:
    """Regroups [nanoseconds, count] as [step on a logarithmic scale, count]."""
    steps: Counter[int] = Counter()
    for value, number in histogram:
        steps[round(math.log10(max(value, 1)) * STEPS_A_DECADE)] += number
    return [list(item) for item in sorted(steps.items())]


def pooled(samples: Samples, side: str, key: str) -> Counter[int]:
    counts: Counter[int] = Counter()
    for sample in samples[side]:
        counts.update(dict(sample.get(key, [])))
    return counts


def time_label(value: float, _position: int) -> str:
    return nanoseconds(value).replace(".00 ", " ").replace(".0 ", " ")


def rate_bars(figure: "Figure", samples: Samples) -> None:
    axes = figure.subplots()
    for side in samples:
        rates = values(samples, side, "rate") or [0]
        middle = statistics.median(rates)
        spread = [[middle - min(rates)], [max(rates) - middle]]
        axes.barh(label(side), middle, xerr=spread, color=OURS if "pgmcast" in side else THEIRS)
        axes.text(max(rates), label(side), f"  {count(middle)}", va="center")
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.xaxis.set_major_formatter(lambda value, _: count(value).replace(".0k", "k"))
    axes.set_xlabel("Messages a second: median, lowest and highest")


def draw_times(axes: "Axes", samples: Samples, key: str, name: str) -> None:
    for side in samples:
        counts = pooled(samples, side, key)
        if not counts:
            continue
        steps = range(min(counts), max(counts) + 2)
        edges = [10 ** ((step - 0.5) / STEPS_A_DECADE) for step in steps]
        shares = [counts[step] / counts.total() for step in steps[:-1]]
        axes.stairs(shares, edges, label=label(side), linewidth=1.5)
    axes.set(xscale="log", yscale="log", xlabel=name, ylabel="Share of messages")
    axes.xaxis.set_major_formatter(time_label)
    axes.xaxis.get_major_locator().set_params(numticks=5)


def feed_histograms(figure: "Figure", samples: Samples) -> None:
    losses = {side: pooled(samples, side, "loss_runs") for side in samples}
    panels = figure.subplots(1, 3 if any(losses.values()) else 2)
    draw_times(panels[0], samples, "costs", "Send cost")
    draw_times(panels[1], samples, "delays", "Delivery time")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="upper center", ncols=4, frameon=False
    )
    figure.get_layout_engine().set(rect=(0, 0, 1, 0.92))
    for axes in panels[2:]:
        for runs in losses.values():
            axes.plot(sorted(runs), [runs[length] for length in sorted(runs)], "o-")
        axes.set(xscale="log", yscale="log", xlabel="Messages lost in a row", ylabel="Runs")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")


def scatter(figure: "Figure", samples: Samples) -> None:
    figure.set_figheight(4.5)
    panels = figure.subplots(2, len(samples) // 2, sharex=True, sharey=True)
    for axes, (side, runs) in zip(panels.flat, samples.items(), strict=True):
        start = 0.0
        for run in runs:
            points = run.get("points", [])
            moments = [start + at / 1000 for at, _ in points]
            axes.scatter(moments, [delay * 1000 for _, delay in points], s=3, color=OURS, alpha=0.5)
            start = max(moments, default=start)
        axes.set(yscale="log", title=side)
        axes.yaxis.set_major_formatter(time_label)
    figure.supxlabel("Seconds, with the runs end to end", size="medium")
    figure.supylabel("Delivery time", size="medium")
