"""What the two references share: tables, and the parts of a page that are generated."""

import re
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Rows = list[list[str]]


def table(heads: list[str], rows: Rows) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def filled(page: str, part: Callable[[str], str]) -> str:
    """Puts part(WHAT) between each <!-- generated: WHAT --> and its <!-- end -->."""
    return re.sub(
        r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{part(match[2])}\n{match[3]}",
        page,
        flags=re.DOTALL,
    )
