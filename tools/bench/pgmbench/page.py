"""Turns results into tables, and into performance.md with its pictures."""

import statistics
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .cases import SECTIONS
from .model import Case, Column, Results, Samples, values
from .turns import MOST_REPEATS, REPEATED_SHARE, SPOILING_SHARE

TEMPLATE = Path(__file__).with_name("page.md")
PICTURES = "performance"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def cell(samples: Samples, side: str, column: Column) -> str:
    if any("error" in sample for sample in samples[side]):
        return "a run failed"
    if any("absent" in sample for sample in samples[side]):
        return "not measured"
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


def notes(result: dict[str, Any]) -> list[str]:
    """What a reader must know besides the figures."""
    runs = [(side, run) for side, runs in result["samples"].items() for run in runs]
    absent = {f"{side}: {run['absent']}." for side, run in runs if "absent" in run}
    stolen = [run["stolen"] for _, run in runs if "stolen" in run]
    if not stolen:
        return sorted(absent)
    turns = max(len(runs) for runs in result["samples"].values())
    return [
        *sorted(absent),
        f"Turns: {turns}. Stolen time: {statistics.median(stolen):.1%} in the median run and "
        f"{max(stolen):.1%} in the worst. Runs repeated for it: {result['repeats']}. Spoiled runs "
        f"kept: {sum('spoiled' in run for _, run in runs)}.",
    ]


def commands(result: dict[str, Any]) -> list[str]:
    lines = [
        line for side, run in result.get("commands", {}).items() for line in (f"# {side}", *run)
    ]
    if not lines:
        return []
    listing = "\n".join(["```sh", *lines, "```"])
    return ["<details><summary>The commands of each row</summary>", listing, "</details>"]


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
            result = results[case.name]
            samples = result["samples"]
            blocks += [f"### {case.name}", wrap(f"**{case.title}.** {case.method}")]
            blocks += [figures(case, samples), wrap(" ".join(notes(result))), *commands(result)]
            blocks += [draw(case, samples, folder)] if case.plot else []
    machines = sorted({result["machine"] for result in results.values()})
    page = folder / "performance.md"
    page.write_text(
        TEMPLATE.read_text().format(
            machine=wrap("Measured on: " + "; and on: ".join(machines) + "."),
            spoiling=f"{SPOILING_SHARE:.0%}",
            most_repeats=MOST_REPEATS,
            repeated=f"{REPEATED_SHARE:.0%}",
            cases="\n\n".join(blocks),
        )
    )
    return page
