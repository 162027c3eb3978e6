"""Writes the README's Speed section from the same results as performance.md."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .aeron import JAVA, C
from .cases.common import AS_IT_COMES, TUNED
from .cases.latency import BARE
from .cases.speed import SEGMENTS, SUPER_PACKETS
from .model import Results, Samples, best, median, ratio, summary
from .page import table, wrap
from .units import Format, count, nanoseconds, percent

SECTION = re.compile(r"(<!-- generated: speed -->\n).*?(<!-- end -->)", re.DOTALL)
KERNEL = "The kernel's limit"

# Each row has the best of these sides.
ROWS = {
    f"**{AS_IT_COMES}**": [AS_IT_COMES],
    TUNED: [TUNED],
    "Aeron, the better of Java and C": [JAVA, C],
    "OpenPGM": ["OpenPGM"],
    "ZeroMQ on OpenPGM": ["ZeroMQ on OpenPGM"],
    KERNEL: [SEGMENTS, SUPER_PACKETS, BARE],
}


@dataclass(frozen=True)
class Headline:
    heading: str
    case: str
    key: str = "rate"
    show: Format = count
    skipped: Sequence[str] = ()  # rows that would not be like for like


HEADLINES = [
    Headline("1,400 B", "wire"),
    Headline("64 B, packed into packets", "small", skipped=[KERNEL]),
    Headline("1,400 B, without the network card's work", "offload"),
    Headline("Round trip, 64 B", "round-trip", "p50", nanoseconds),
]
SAME_HOST = [
    Headline("64 B, with `flow=on`", "ipc-small"),
    Headline("Round trip, 64 B", "ipc-round-trip", "p50", nanoseconds),
]


def samples_of(results: Results, case: str) -> Samples:
    return dict(results.get(case, {}).get("samples", {}))


def cell(results: Results, row: str, headline: Headline) -> str:
    samples = samples_of(results, headline.case)
    sides = [side for side in ROWS[row] if side in samples]
    if not sides or row in headline.skipped:
        return ""
    figure = median(best(samples, headline.key, sides), headline.key)(samples)
    return "no figure" if math.isnan(figure) else headline.show(figure)


def comparison(results: Results, corner: str, headlines: Sequence[Headline]) -> str:
    """Our own rows always, and the others where they have a figure."""
    rows = [[row, *(cell(results, row, headline) for headline in headlines)] for row in ROWS]
    shown = (row for row in rows if "pgmcast" in row[0] or any(row[1:]))
    return table([corner, *(headline.heading for headline in headlines)], shown)


def through_loss(results: Results) -> str:
    samples, side = samples_of(results, "loss"), "Default, 10% loss"
    kept = ratio("rate", side, "Default, no loss")(samples)
    if math.isnan(kept):
        return ""
    delivered = summary(side, "delivered", min)(samples)
    share = "everything" if delivered == 1 else f"{percent(delivered)} in its worst run"
    return f"At 10% loss the default keeps {percent(kept)} of its rate, and delivers {share}. "


def section(results: Results) -> str:
    shown = [results[headline.case] for headline in HEADLINES if headline.case in results]
    processors = " or ".join(
        sorted({result["machine"].partition(", Linux")[0] for result in shown})
    )
    has_same_host = any(headline.case in results for headline in SAME_HOST)
    blocks = [
        wrap(
            "Messages a second from one sender to one receiver, with every byte verified, and the "
            f"median round trip. The hosts are network namespaces on {processors or 'one machine'}."
        ),
        comparison(results, "", HEADLINES),
        wrap(
            "The default row calls `pgm_send` once a message and sleeps in its receive call. Its "
            "only option is `rate=unlimited`, with `bundle=on` in the second column and `flow=on` "
            "in the third. The other rows are driven as fast as we could make them go. "
            f"{through_loss(results)}[Performance](docs/performance.md) has the method, every "
            "setting and the spread of the figures."
        ),
    ]
    if has_same_host:
        blocks.append(comparison(results, "On one host, through shared memory", SAME_HOST))
    return "\n" + "\n\n".join(blocks) + "\n\n"


def write_readme(results: Results, path: Path) -> bool:
    """Returns False, and leaves the file alone, unless it is a README with the section's marks."""
    text = path.read_text() if path.is_file() else ""
    text, found = SECTION.subn(lambda marks: marks[1] + section(results) + marks[2], text)
    if found:
        path.write_text(text)
    return bool(found)
