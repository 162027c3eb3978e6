"""The manual's links lead somewhere, it leaves nothing out, and its endpoints work."""

import json
import re

from harness import BIN, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each relative link, as a path and an anchor."""
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_resolves():
    every = [(page.name, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert any(anchor for _, _, anchor in every)
    assert [
        f"{name}: {target.name}#{anchor}"
        for name, target, anchor in every
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(target for target, _ in links(index))}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def test_pgmdoctor_accepts_the_group_and_options_of_every_endpoint(testbed):
    # The benchmark's drivers for other libraries have options of their own.
    peers = re.compile(r"^.*\bperf_(?:libpgm|zeromq) .*$", re.MULTILINE)
    texts = [peers.sub("", path.read_text()) for path in [*PAGES, ROOT / "examples/demo"]]
    endpoints = set(re.findall(r"""\be?pgm://[^\s'"`$]+:7500[^\s'"`$]*""", "\n".join(texts)))
    assert len(endpoints) > 10
    bed = testbed(hosts=1, second_lan=True)
    for endpoint in sorted(endpoints):
        doctor = bed.run(1, BIN / "pgmdoctor", "--json", "--duration=0", endpoint, status=None)
        assert doctor.err == ""
        found = [finding["id"] for finding in json.loads(doctor.out)["findings"]]
        assert not [name for name in found if re.match("group-|ttl-1", name)], endpoint


def test_every_column_of_pgmtop_is_defined():
    code = "".join(path.read_text() for path in (ROOT / "tools/pgmtop").glob("*.c"))
    columns = set(re.findall(r'\{ "([A-Z][A-Z\d/.-]*)", -?\d', code))
    assert {"BACKLOG", "NAK/S", "P99.9"} <= columns
    defined = set(re.findall(r"[A-Z][A-Z\d/.-]*[A-Z\d]", prose(ROOT / "docs/monitoring.md")))
    assert columns - defined == set()


def test_every_option_says_when_to_change_it():
    """The tables are generated, so the sentence goes in `.when` in src/config/table.c."""
    keys = (ROOT / "docs/options.md").read_text().split("generated: keys")[1].split("<!-- end")[0]
    rows = [line.split("|")[1:-1] for line in keys.splitlines() if line.startswith("| `")]
    assert len(rows) > 80
    assert [key for key, *_, when in rows if not re.fullmatch(r" [A-Z]\w* .{20,}\. ", when)] == []
