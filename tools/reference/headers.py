"""Reads the declarations of a public header, with their comments.

A comment is about the declarations that follow it, up to the next empty line. One that an empty
line follows is a note on what comes next. In a struct or an enum, a comment may also end a line.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/"
PIECE = re.compile(
    rf"""(?P<gap>\n(?=\n))
    | (?P<comment>{COMMENT})
    | ^(?P<directive>\#(?:.*\\\n)*.*)
    | ^PGM_(?:BEGIN|END)_DECLS$
    | ^(?P<inline>[^\n;{{}}]*static\ inline[^{{]*)\{{(?s:.*?)^\}}
    | ^(?P<declaration>\w[^;{{]*(?:\{{(?:{COMMENT}|[^}}])*\}}[^;]*)?);""",
    re.MULTILINE | re.VERBOSE,
)
MEMBER = re.compile(
    rf"""(?P<gap>\n(?=\n))
    | (?P<before>{COMMENT})
    | (?P<list>PGM_\w+_STATS)\(\w+\)
    | (?P<code>\w(?:=\n|[^;,/\n])*)[;,]?\ *(?P<after>{COMMENT})?""",
    re.VERBOSE,
)
ATTRIBUTE = re.compile(r"PGM_GNUC_\w+(\([^)]*\))?")


@dataclass
class Member:
    """A row of a table: the fields or constants that share a comment."""

    codes: list[str]
    text: str


@dataclass
class Entry:
    """Declarations that share a comment, or one struct or enum."""

    header: str
    note: str
    text: str
    names: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    kind: str = ""  # "struct" or "enum", if it has members
    tag: str = ""
    members: list[Member] = field(default_factory=list)


def _words(code: str) -> str:
    return " ".join(ATTRIBUTE.sub("", code).split()).replace("* ", "*")


def _prose(comment: str | None) -> str:
    lines = re.sub(r"^ +\*( |$)", "", (comment or "")[2:-2].strip(), flags=re.MULTILINE)
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in lines.split("\n\n"))


def _statistics(source: str, name: str) -> list[Member]:
    listed = source.partition(f"#define {name}(X)")[2].partition('")\n')[0] + '"'
    return [
        Member([f"uint64_t {each}"], f"{kind.capitalize()}: {text}")
        for each, kind, text in re.findall(r'X\((\w+), (\w+), "(.*)"', listed)
    ]


def _members(source: str, body: str) -> list[Member]:
    members: list[Member] = []
    before, can_join = "", False
    for match in MEMBER.finditer(body):
        if match["list"]:
            members += _statistics(source, match["list"])
        elif match["code"]:
            code, after = _words(match["code"]), _prose(match["after"])
            if can_join and not after:
                members[-1].codes.append(code)
            else:
                members.append(Member([code], f"{before} {after}".strip()))
            before, can_join = "", not after
        else:
            before, can_join = _prose(match["before"]), False
    return members


def _add_type(entry: Entry, source: str, code: str) -> None:
    head, _, rest = code.removeprefix("typedef ").partition("{")
    entry.kind, _, entry.tag = head.strip().partition(" ")
    entry.members = _members(source, rest.rpartition("}")[0])
    constants = [code.split()[0] for member in entry.members for code in member.codes]
    entry.names = [entry.tag] if entry.tag else constants


def _add_declaration(entry: Entry, code: str) -> None:
    pointer = re.search(r"^typedef .*?\(\*(\w+)\)", code)
    function = None if pointer else re.search(r"(\w+)\(", code)
    name = pointer or function or re.search(r"(\w+)$", code)
    assert name, code
    entry.names.append(name[1])
    entry.functions += [name[1]] if function else []
    entry.codes.append(code + ";")


def _add_macro(entry: Entry, name: str, rest: str) -> None:
    shown = re.match(r"\([^)]*\)| [^\\]*$", rest)
    entry.names.append(name)
    entry.codes.append(f"#define {name}{shown[0] if shown else ''}")


def read(path: Path) -> list[Entry]:
    """The header's opening comment is the note of the first entry, which declares nothing."""
    source = re.sub(r"^/\* (NOLINT|clang-format).*", "", path.read_text(), flags=re.MULTILINE)
    opening, *pieces = PIECE.finditer(source)
    entries = [Entry(path.name, _prose(opening["comment"]), "")]
    note, text, can_join = "", "", False
    for piece in pieces:
        macro = re.fullmatch(r"#define (\w+)(.+)", piece["directive"] or "", re.DOTALL)
        code = piece["inline"] or piece["declaration"] or ""
        if piece["comment"]:
            text, can_join = _prose(piece["comment"]), False
        elif piece["gap"]:
            note, text, can_join = text or note, "", False
        elif macro or (code and not re.fullmatch(r"struct \w+", code)):
            # Each inline function stands between empty lines, even if it shares a comment.
            if "{" in code or not (can_join or (piece["inline"] and not text)):
                entries.append(Entry(path.name, note, text))
            if macro:
                _add_macro(entries[-1], macro[1], macro[2])
            elif "{" in code:
                _add_type(entries[-1], source, code)
            else:
                _add_declaration(entries[-1], _words(code))
            note, text, can_join = "", "", "{" not in code
        else:
            text = ""
    return entries
