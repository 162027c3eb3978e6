"""The reference and the manual pages keep up with the library."""

import re

from harness import BUILD, ROOT, need_program
from libpgm import output

PAGES = sorted((ROOT / "man").glob("*.3"))
REFERENCE = (ROOT / "docs/api.md").read_text()


def exported(*kinds):
    rows = output("nm", "-D", "--defined-only", BUILD / "lib/libpgmcast.so.1").splitlines()
    names = {name.split("@")[0] for _, kind, name in map(str.split, rows) if kind in kinds}
    assert "pgm_open" in names
    return names


def section(title):
    """That section of every page."""
    texts = [page.read_text().split(f".SH {title}\n")[1].split(".SH ")[0] for page in PAGES]
    return "".join(texts)


def check_syntax(source):
    glib = output("pkg-config", "--cflags", "glib-2.0").split()
    command = ["cc", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT / 'include'}", *glib]
    output(*command, "-xc", "-", input=source)


def test_the_reference_names_every_export():
    assert not exported("T", "D", "B", "R") - set(re.findall(r"\w+", REFERENCE))


def test_the_example_in_the_reference_compiles():
    check_syntax(REFERENCE.split("```c\n")[1].split("```")[0])


def test_every_function_has_a_page_with_its_true_prototype():
    assert not exported("T") - set(re.findall(r"\w+", section("NAME")))
    lines = re.findall(r"^\.(?:BI |B (?=#))(.*)", section("SYNOPSIS"), re.MULTILINE)
    assert len(lines) > len(exported("T"))
    check_syntax("#include <pgm/ext.h>\n" + "\n".join(lines).replace('"', ""))


def test_the_pages_are_well_formed():
    command = f'{need_program("groff")} -man -ww -z -Tutf8 "$@" 2>&1'
    assert output("sh", "-c", command, "sh", *PAGES) == ""
