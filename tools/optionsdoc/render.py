#!/usr/bin/env python3
"""Writes the tables of docs/options.md, and all of man/pgmcast-options.7, from the library's own.

Usage: render.py LIST_OPTIONS_PROGRAM [--check]
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/options.md"
MANUAL = ROOT / "man/pgmcast-options.7"
PROSE_COLUMNS = ["Meaning", "When to change it"]
Rows = list[list[str]]


def table(heads: list[str], rows: Rows) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def key_tables(keys: Rows) -> str:
    sections: dict[str, Rows] = {}
    for section, name, values, default, classic, meaning, when in keys:
        defaults = f"{default} (classic: {classic})" if classic else default
        sections.setdefault(section, []).append([f"`{name}`", values, defaults, meaning, when])
    heads = ["Key", "Values", "Default", *PROSE_COLUMNS]
    return "\n".join(f"### {title}\n\n{table(heads, rows)}" for title, rows in sections.items())


def markdown(listing: str) -> str:
    def rows(kind: str) -> Rows:
        fields = [line.split("\t") for line in listing.splitlines()]
        return [row[1:] for row in fields if row[0] == kind]

    profiles = [[f"`{name}`", f"`{keys}`".replace("&", "`, `")] for name, keys in rows("profile")]
    libpgm = [[f"`{name}`", *rest, key and f"`{key}`"] for name, *rest, key in rows("libpgm")]
    parts = {
        "keys": key_tables(rows("key")),
        "profiles": table(["Profile", "Stands for"], profiles),
        "libpgm": table(["Option", "Value", "Access", "Key"], libpgm),
    }
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{parts[match[2]]}\n{match[3]}",
        PAGE.read_text(),
        flags=re.DOTALL,
    )


def roff(text: str) -> str:
    text = re.sub(r"\[([^\]]+)\]\([^)]+\)", r"\1", text).replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"`([^`]+)`", r"\\fB\1\\fR", text).replace("'", r"\(aq").replace("^", r"\(ha")
    return rf"\&{text}" if text.startswith(".") else text


def roff_table(lines: list[str]) -> list[str]:
    """A tagged paragraph for each row."""
    heads, _, *rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]
    out = []
    for tag, *cells in rows:
        filled = {head: cell for head, cell in zip(heads[1:], cells, strict=True) if cell}
        sentences = [filled.pop(head) for head in PROSE_COLUMNS if head in filled]
        notes = [" ".join(sentences)] if sentences else []
        notes += [cell if len(cells) == 1 else f"{head}: {cell}" for head, cell in filled.items()]
        out += [".TP", roff(tag), "\n.br\n".join(map(roff, notes))]
    return out


def manual(page: str) -> str:
    out = [
        r".\" Written by tools/optionsdoc from docs/options.md; edit that.",
        '.TH PGMCAST\\-OPTIONS 7 "" pgmcast',
        ".nh\n.ad l\n.SH NAME",
        r"pgmcast\-options \- endpoints and socket options of pgmcast",
        ".SH DESCRIPTION",
    ]
    for block in page.strip().split("\n\n")[1:]:
        lines = block.splitlines()
        if block.startswith("### "):
            out.append(f".SS {roff(block[4:])}")
        elif block.startswith("## "):
            out.append(f".SH {roff(block[3:].upper())}")
        elif block.startswith("```"):
            out += [".IP\n.EX", *map(roff, lines[1:-1]), ".EE"]
        elif block.startswith("|"):
            out += roff_table(lines)
        elif not block.startswith("<!--"):
            out += [*([] if out[-1].startswith(".S") else [".PP"]), roff(" ".join(lines))]
    return "\n".join(out) + "\n"


def main(program: str, *flags: str) -> int:
    page = markdown(subprocess.check_output([program], text=True))
    for path, text in {PAGE: page, MANUAL: manual(page)}.items():
        if "--check" not in flags:
            path.write_text(text)
        elif path.read_text() != text:
            print(f"{path} is out of date: cmake --build build --target update-options-doc")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
