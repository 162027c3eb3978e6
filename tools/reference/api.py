"""The declarations in docs/api.md, and the man pages of section 3, from the public headers.

The page says what goes where. <!-- generated: pgm_open reply.h --> stands for the entry that
declares that name, and for all of that header that no marker names. A section that has
<!-- man: pgm_open - what it is about --> is also that man page, and the others make pgmcast(3).
"""

import os
import re
import textwrap
from pathlib import Path

import headers
from headers import Entry
from pages import ROOT, filled, table
from roff import man_page

PAGE = "docs/api.md"
MAN_MARKER = re.compile(r"<!-- man: (\w+) - (.+) -->")
CODE_WIDTH = 66  # what a man page's indents leave of 80 columns

# Wire layouts, compilers' attributes and Windows's types, which only libpgm's programs need.
UNDESCRIBED = "in.h list.h macros.h packet.h pgm.h types.h winint.h wininttypes.h zinttypes.h"
# Helpers of the headers themselves, and two enums of which the manual has fuller tables.
LEFT_OUT = re.compile(
    r"_.*|.*_|of_.*|PGM_\w+_STATS|PGM_STATS_FIELD|PGM_SEND_SOCK|PGM_IO_STATUS_ERROR"
)
CODE_WORD = re.compile(
    r"""`[^`]+` | <pgm/\w+\.h> | \b(?:struct|enum)\ \w+_\w+
    | \b\w+\((?:[^()]|\([^()]*\))*\)   # a call
    | \(\w+\)\(\S+\ \S+\w | \w*\[?\*\w+\]?   # a cast, or a pointer's target
    | \b\w*[a-zA-Z]_[\w.]*[\w*] | \b(?:NULL|NORMAL|RESET|EVENT|EOF|ERROR|CONGESTION|E?POLL\w+)\b""",
    re.VERBOSE,
)


def _title(entry: Entry) -> str:
    if entry.tag:
        return f"{entry.kind} {entry.tag}"
    if entry.kind and len(entry.names) > 1:
        return os.path.commonprefix(entry.names) + "..."
    return ", ".join(entry.names) if len(entry.names) < 4 else f"{entry.names[0]} and its kin"


def _anchor(title: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _wrapped(code: str) -> str:
    unbroken = re.sub(r"(?<!,) ", "\0", code)
    lines = textwrap.wrap(unbroken, CODE_WIDTH, subsequent_indent=" " * 8, break_long_words=False)
    return "\n".join(lines).replace("\0", " ")


class Reference:
    def __init__(self) -> None:
        paths = sorted((ROOT / "include/pgm").glob("*.h"))
        every = [e for p in paths if p.name not in UNDESCRIBED.split() for e in headers.read(p)]
        self._entries = [e for e in every if not (e.names and LEFT_OUT.fullmatch(e.names[0]))]
        self._by_name = {name: entry for entry in self._entries for name in entry.names}
        self._page = (ROOT / PAGE).read_text()
        self._check()

    def _check(self) -> None:
        placed = {id(entry) for entry in self._entries_in(self._page)}
        for entry in self._entries:
            if entry.names and id(entry) not in placed:
                raise SystemExit(f"{PAGE}: add {entry.names[0]} to the marker of a section")
            if entry.functions and not entry.text:
                raise SystemExit(f"{entry.header}: {entry.names[0]} has no comment")

    @staticmethod
    def _markers(text: str) -> list[str]:
        return " ".join(re.findall(r"<!-- generated: (?!index )(.+?) -->", text)).split()

    def _chosen(self, words: list[str]) -> list[Entry]:
        named = set(self._markers(self._page))
        chosen = []
        for word in words:
            if word.endswith(".h"):
                chosen += [e for e in self._entries if e.header == word and not named & {*e.names}]
            elif word in self._by_name:
                chosen.append(self._by_name[word])
            else:
                raise SystemExit(f"{PAGE}: no header declares {word}")
        return chosen

    def _entries_in(self, text: str) -> list[Entry]:
        return self._chosen(self._markers(text))

    def _marked_up(self, text: str, own: Entry) -> str:
        def code(match: re.Match[str]) -> str:
            word = match[0].strip("`")
            target = self._by_name.get(word.partition("(")[0].rpartition(" ")[2], own)
            return f"`{word}`" if target is own else f"[`{word}`]({_anchor(_title(target))})"

        return CODE_WORD.sub(code, text)

    def _describe(self, entry: Entry) -> list[str]:
        blocks = [f"### {_title(entry)}"] if entry.names else []
        if entry.codes:
            blocks.append("\n".join(["```c", *map(_wrapped, entry.codes), "```"]))
        blocks.append(self._marked_up(entry.text, entry))
        rows = [
            [f"`{'`, `'.join(each.codes)}`", _capital(self._marked_up(each.text, entry))]
            for each in entry.members
        ]
        if any(text for _, text in rows):
            heads = ["Field" if entry.kind == "struct" else "Constant", "Meaning"]
            blocks.append(table(heads, rows).rstrip())
        else:
            blocks.append(", ".join(codes for codes, _ in rows))
        return [block for block in blocks if block]

    def _part(self, what: str) -> str:
        if what == "index":
            found = re.findall(rf"^## (.+)\n\n{MAN_MARKER.pattern}", self._page, re.MULTILINE)
            rows = [[f"[{title}]({_anchor(title)})", f"`{name}(3)`"] for title, name, _ in found]
            return table(["Section", "Man page"], rows)
        entries = self._chosen(what.split())
        blocks = [self._marked_up(entry.note, entry) for entry in entries if entry.note]
        blocks += [block for entry in entries for block in self._describe(entry)]
        return "\n\n".join(blocks) + "\n"

    def _man_page(self, name: str, about: str, text: str) -> str:
        entries = self._entries_in(text)
        names = dict.fromkeys([name, *(each for entry in entries for each in entry.functions)])
        has_glib = any(entry.header == "gsource.h" for entry in entries)
        others = ["pgmcast(3)"] * (name != "pgmcast") + ["pgmcast-options(7)"]
        blocks = [
            "## Synopsis",
            "```\n#include <pgm/ext.h>\n" + "#include <pgm/gsource.h>\n" * has_glib + "```",
            "## Description",
            text.strip(),
            "## See also",
            ", ".join(f"`{each}`" for each in others),
        ]
        summary = f"{', '.join(names)} - {about}"
        return man_page(name, 3, f"{PAGE} and include/pgm", summary, "\n\n".join(blocks))

    def files(self) -> dict[Path, str]:
        page = filled(self._page, self._part)
        files, general = {ROOT / PAGE: page}, ""
        for section in re.split(r"^(?=## )", page.partition("\n")[2], flags=re.MULTILINE):
            if marker := MAN_MARKER.search(section):
                text = self._man_page(marker[1], marker[2], section[marker.end() :])
                files[ROOT / f"man/{marker[1]}.3"] = text
            else:
                general += section
        about = "reliable multicast library (PGM, RFC 3208)"
        return files | {ROOT / "man/pgmcast.3": self._man_page("pgmcast", about, general)}
