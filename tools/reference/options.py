"""The tables of docs/options.md, and all of man/pgmcast-options.7, from the library's own."""

from pathlib import Path

from pages import ROOT, Rows, filled, table
from roff import PROSE_COLUMNS, man_page

PAGE = "docs/options.md"


def _key_tables(keys: Rows) -> str:
    sections: dict[str, Rows] = {}
    for section, name, values, default, classic, meaning, when in keys:
        defaults = f"{default} (classic: {classic})" if classic else default
        sections.setdefault(section, []).append([f"`{name}`", values, defaults, meaning, when])
    heads = ["Key", "Values", "Default", *PROSE_COLUMNS]
    return "\n".join(f"### {title}\n\n{table(heads, rows)}" for title, rows in sections.items())


def files(listing: str) -> dict[Path, str]:
    """`listing` is what list_options prints."""

    def rows(kind: str) -> Rows:
        fields = [line.split("\t") for line in listing.splitlines()]
        return [row[1:] for row in fields if row[0] == kind]

    profiles = [[f"`{name}`", f"`{keys}`".replace("&", "`, `")] for name, keys in rows("profile")]
    libpgm = [[f"`{name}`", *rest, key and f"`{key}`"] for name, *rest, key in rows("libpgm")]
    parts = {
        "keys": _key_tables(rows("key")),
        "profiles": table(["Profile", "Stands for"], profiles),
        "libpgm": table(["Option", "Value", "Access", "Key"], libpgm),
    }
    page = filled((ROOT / PAGE).read_text(), parts.__getitem__)
    summary = "pgmcast-options - endpoints and socket options of pgmcast"
    body = "## Description\n" + page.partition("\n")[2]
    return {
        ROOT / PAGE: page,
        ROOT / "man/pgmcast-options.7": man_page("pgmcast-options", 7, PAGE, summary, body),
    }
