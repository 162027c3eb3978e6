"""Turns results into tables, and into performance.md with its pictures."""

import math
import statistics
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .cases import CASES, SECTIONS
from .model import Case, Column, Samples, Target, values

Results = dict[str, dict[str, Any]]  # by case: its "samples" and the "machine" that gave them

TEMPLATE = Path(__file__).with_name("page.md")
PICTURES = "performance"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def cell(samples: Samples, side: str, column: Column) -> str:
    if any("error" in sample for sample in samples[side]):
        return "a run failed"
    found = values(samples, side, column.key)
    if not found:
        return ""
    middle, low, high = map(column.show, (statistics.median(found), min(found), max(found)))
    if low == high:
        return middle
    unit = " " + middle.partition(" ")[2]
    if low.endswith(unit) and high.endswith(unit):
        low, high = low.removesuffix(unit), high.removesuffix(unit)
    return f"{middle} ({low} to {high})"


def figures(case: Case, samples: Samples) -> str:
    rows = ([side, *(cell(samples, side, column) for column in case.columns)] for side in samples)
    return table(["", *(column.heading for column in case.columns)], rows)


def verdict(target: Target, samples: Samples) -> list[str]:
    figure = target.measure(samples)
    return [
        target.text,
        "none" if math.isnan(figure) else target.show(figure),
        f"{target.comparison} {target.show(target.bound)}",
        "yes" if target.is_met(samples) else "**no**",
    ]


def verdicts(results: Results) -> str:
    rows = [
        [*verdict(target, results[name]["samples"]), f"[{name}](#{name})"]
        for name, case in CASES.items()
        if name in results
        for target in case.targets
    ]
    return table(["What", "Figure", "Target", "Met", "Case"], rows)


def draw(case: Case, samples: Samples, folder: Path) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    assert case.plot
    with rc_context({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9}):
        figure = Figure(figsize=(8.5, 3), layout="constrained")
        case.plot(figure, samples)
        figure.savefig(folder / PICTURES / f"{case.name}.png", dpi=100)
    return f"![{case.title}]({PICTURES}/{case.name}.png)"


def wrap(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False)


def write_page(results: Results, folder: Path) -> Path:
    blocks = []
    for heading, cases in SECTIONS.items():
        measured = [case for case in cases if case.name in results]
        blocks += [f"## {heading}"] if measured else []
        for case in measured:
            samples = results[case.name]["samples"]
            blocks += [f"### {case.name}", wrap(f"**{case.title}.** {case.method}")]
            blocks += [figures(case, samples)]
            blocks += [draw(case, samples, folder)] if case.plot else []
    machines = sorted({result["machine"] for result in results.values()})
    runs = min(len(runs) for result in results.values() for runs in result["samples"].values())
    page = folder / "performance.md"
    page.write_text(
        TEMPLATE.read_text().format(
            machine=wrap("Measured on: " + "; and on: ".join(machines) + "."),
            runs=runs,
            targets=verdicts(results),
            cases="\n\n".join(blocks),
        )
    )
    return page
