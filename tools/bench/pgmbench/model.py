"""A case: sides that are run in turn, the columns of its table, and its targets."""

import math
import operator
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .rig import Rig

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Sample = dict[str, Any]  # what one run measured, or {"error": why}
Samples = dict[str, list[Sample]]  # by side
Side = Callable[[Rig], Sample]
Format = Callable[[float], str]
Measure = Callable[[Samples], float]


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    decimals = 2 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{rounded:,.{max(decimals, 0)}f}"


def scaled(*units: str) -> Format:
    def show(value: float) -> str:
        step = 0
        while abs(value) >= 999.5 and step + 1 < len(units):
            value, step = value / 1000, step + 1
        return digits(value) + units[step]

    return show


count = scaled("", "k", "M", "G")
nanoseconds = scaled(" ns", " µs", " ms", " s")
size = scaled(" B", " kB", " MB", " GB")
bit_rate = scaled(" bit/s", " kbit/s", " Mbit/s", " Gbit/s")


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    """Never rounds to 100% what is not."""
    shown = digits(value * 100)
    if shown == "100" and value != 1:
        return "99.9%" if value < 1 else "100.1%"
    return shown + "%"


def times(value: float) -> str:
    return digits(value) + "×"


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
        return bool(COMPARISONS[self.comparison](self.measure(samples), self.bound))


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
    is_brief: bool = False  # its runs are short, so it takes more of them
    # For a run that measures many things at once: splits its sample into one for each row.
    rows: Callable[[Sample], dict[str, Sample]] | None = field(default=None)


RATE = Column("rate", "Messages a second", count)
GOODPUT = Column("goodput", "Payload", bit_rate)
DELIVERED = Column("delivered", "Delivered", percent)
P50 = Column("p50", "p50", nanoseconds)
P99 = Column("p99", "p99", nanoseconds)
P999 = Column("p99.9", "p99.9", nanoseconds)


def all_delivered(side: str, text: str) -> Target:
    return Target(f"{text}, worst run", summary(side, "delivered", min), "≥", 1, percent)
