"""The reference and the manual pages, which are generated, leave nothing of the library out."""

import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT
from libpgm import output

REFERENCE = (ROOT / "docs/api.md").read_text()
EXAMPLE, *DECLARATIONS = re.findall(r"^```c\n(.*?)^```", REFERENCE, re.S | re.M)
EXTENSIONS = ["ext.h", "event.h", "gsource.h", "options.h", "reply.h", "stats.h"]


def exported(*kinds):
    rows = output("nm", "-D", "--defined-only", BUILD / "lib/libpgmcast.so.1").splitlines()
    names = {name.split("@")[0] for _, kind, name in map(str.split, rows) if kind in kinds}
    assert "pgm_open" in names
    return names


def check_syntax(source):
    glib = output("pkg-config", "--cflags", "glib-2.0").split()
    command = ["cc", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT / 'include'}", *glib]
    output(*command, "-xc", "-", input=source)


def test_the_reference_names_every_export():
    assert not exported("T", "D", "B", "R") - set(re.findall(r"\w+", REFERENCE))


def test_the_example_in_the_reference_compiles():
    check_syntax(EXAMPLE)


def test_every_function_has_its_true_prototype_and_a_man_page():
    code = re.sub(r"^#define.*", "", "".join(DECLARATIONS), flags=re.M)
    assert not exported("T") - set(re.findall(r"(\w+)\(", code))
    check_syntax("#include <pgm/gsource.h>\n" + code)
    pages = [page.read_text() for page in ROOT.glob("man/*.3")]
    assert all("Written by tools/reference" in page for page in pages)
    named = "".join(page.split(".SH ")[1] for page in pages)
    assert not exported("T") - set(re.findall(r"\w+", named))


def test_every_field_and_constant_of_the_extensions_is_there():
    """The preprocessor takes the generator's place."""
    source = "".join((ROOT / "include/pgm" / name).read_text() for name in EXTENSIONS)
    source = re.sub(r"^#include.*", "", source, flags=re.M)
    bodies = re.findall(r"\{(.*?)\}", output("cc", "-E", "-P", "-xc", "-", input=source), re.S)
    members = {" ".join(each.split()) for body in bodies for each in re.split("[;,]", body)} - {""}
    assert len(members) > 300
    shown = re.sub(r"\[\w+\]`", "`", REFERENCE)
    assert {each for each in members if f"`{each.partition('[')[0]}`" not in shown} == set()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("PGM_END", "/* New. */\nvoid pgm_novel(void);\n\nPGM_END", "add pgm_novel to the marker"),
        ("PGM_END", "struct pgm_novel {\n    int x;\n};\n\nPGM_END", "add pgm_novel to the marker"),
        (r"/\* The release.*", "", "pgm_library_version has no comment"),
        ("The release", "The version", "man/pgm_open.3 is out of date"),
    ],
)
def test_a_header_that_has_changed_is_noticed(tmp_path, old, new, complaint):
    for folder in ("include", "man", "tools/reference"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("*.png"))
    header = tmp_path / "include/pgm/ext.h"
    header.write_text(re.sub(old, new, header.read_text()))
    command = [tmp_path / "tools/reference/render.py", BUILD / "tools/reference/list_options"]
    done = subprocess.run([*command, "--check"], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and complaint in done.stdout + done.stderr
