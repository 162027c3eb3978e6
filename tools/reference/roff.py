"""Turns the little Markdown that the reference uses into a man page."""

import re

PROSE_COLUMNS = ["Meaning", "When to change it"]
BLOCK = re.compile(r"^```.*?^```$|^\S.*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


def _escaped(text: str) -> str:
    for plain, escape in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("^", r"\(ha")]:
        text = text.replace(plain, escape)
    return rf"\&{text}" if text.startswith(".") else text


def _inline(text: str) -> str:
    text = re.sub(r"\[([^\]]+)\]\(#[^)]*\)", r"\1", text)
    text = re.sub(r"\[([^\]]+)\]\(([^)#]+)[^)]*\)", r"\1 (\2)", text)
    return re.sub(r"`([^`]+)`", r"\\fB\\%\1\\fR", _escaped(text))


def _table(lines: list[str]) -> list[str]:
    """A tagged paragraph for each row."""
    heads, _, *rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]
    out = []
    for tag, *cells in rows:
        filled = {head: cell for head, cell in zip(heads[1:], cells, strict=True) if cell}
        sentences = [filled.pop(head) for head in PROSE_COLUMNS if head in filled]
        notes = [" ".join(sentences)] if sentences else []
        notes += [cell if len(cells) == 1 else f"{head}: {cell}" for head, cell in filled.items()]
        out += [".TP", _inline(tag), "\n.br\n".join(map(_inline, notes)) or r"\&"]
    return out


def man_page(name: str, section: int, origin: str, summary: str, markdown: str) -> str:
    """`summary` is the NAME line, as in "pgm_open - open a socket"."""
    out = [
        rf".\" Written by tools/reference from {origin}; edit that.",
        f'.TH {_escaped(name.upper())} {section} "" pgmcast',
        ".nh\n.ad l\n.SH NAME",
        _escaped(summary),
    ]
    for block in BLOCK.findall(markdown.strip()):
        lines = block.splitlines()
        if block.startswith("### "):
            out.append(f".SS {_inline(block[4:])}")
        elif block.startswith("## "):
            out.append(f".SH {_inline(block[3:].upper())}")
        elif block.startswith("```"):
            out += [".IP\n.EX", *map(_escaped, lines[1:-1]), ".EE"]
        elif block.startswith("|"):
            out += _table(lines)
        elif not block.startswith("<!--"):
            out += [*([] if out[-1].startswith(".S") else [".PP"]), _inline(" ".join(lines))]
    return "\n".join(out) + "\n"
