"""A case: sides that are run in turn, the columns of its table, and its targets."""

import math
import operator
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .rig import Rig
from .units import Format, times

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What one run measured; or {"error": why}; or {"absent": why} for a peer that cannot be had.
Sample = dict[str, Any]
Samples = dict[str, list[Sample]]  # by side
Side = Callable[[Rig], Sample]
Measure = Callable[[Samples], float]
Results = dict[str, dict[str, Any]]  # by case: its "samples", "commands", "repeats" and "machine"

TURNS = 3
HEADLINE_TURNS = 4


def values(samples: Samples, side: str, key: str) -> list[float]:
    """One from each run, or none at all if a run failed: a median of the rest would flatter."""
    found = [sample.get(key) for sample in samples.get(side, [])]
    return [] if None in found else [float(value or 0) for value in found]


def summary(side: str, key: str, pick: Callable[[list[float]], float]) -> Measure:
    return lambda samples: pick(values(samples, side, key) or [math.nan])


def median(side: str, key: str) -> Measure:
    return summary(side, key, statistics.median)


def ratio(key: str, side: str, other: str) -> Measure:
    """The median of each turn's ratio, which cancels slow changes in the machine's speed."""

    def measure(samples: Samples) -> float:
        turns = zip(values(samples, side, key), values(samples, other, key), strict=False)
        return statistics.median([a / b if b else math.inf for a, b in turns] or [math.nan])

    return measure


def best(samples: Samples, key: str, sides: Sequence[str]) -> str:
    """The side with the highest rate, or the lowest time. One that failed might have been it."""
    present = [side for side in sides if any("absent" not in run for run in samples.get(side, []))]
    medians = {side: median(side, key)(samples) for side in present}
    failed = [side for side in present if math.isnan(medians[side])]
    pick = max if key in ("rate", "goodput") else min
    return failed[0] if failed else pick(present, key=medians.__getitem__, default=sides[0])


def ratio_to_best(key: str, side: str, others: Sequence[str]) -> Measure:
    return lambda samples: ratio(key, side, best(samples, key, others))(samples)


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    show: Format


COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    text: str
    measure: Measure
    comparison: str
    bound: float
    show: Format = times

    def is_met(self, samples: Samples) -> bool:
        figure = self.measure(samples)
        return math.isfinite(figure) and bool(COMPARISONS[self.comparison](figure, self.bound))

    def verdict(self, samples: Samples) -> str:
        figure = self.measure(samples)
        shown = self.show(figure) if math.isfinite(figure) else "none"
        outcome = "met" if self.is_met(samples) else "MISSED"
        return f"{self.text}: {shown} (target {self.comparison} {self.show(self.bound)}): {outcome}"


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    method: str
    sides: dict[str, Side]
    columns: Sequence[Column]
    targets: Sequence[Target] = ()
    plot: Callable[["Figure", Samples], None] | None = None
    plot_keys: Sequence[str] = ()  # kept from each run besides the columns
    turns: int = TURNS
    # For a run that measures many things at once: splits its sample into one for each row.
    rows: Callable[[Sample], dict[str, Sample]] | None = None
