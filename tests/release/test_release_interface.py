"""What programs are built on: a release's symbols, types, constants and options are all there."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from headers import Headers
from releases import TODAY, assert_kept, output


@pytest.mark.parametrize("library", ["libpgmcast.so.1", "compat/libpgm-5.3.so.0"])
def test_symbols_and_the_soname(release, library):
    def facts(version):
        path = version.build / "lib" / library
        rows = [line.split() for line in output("nm", "-DS", "--defined-only", path).splitlines()]
        # A program holds its own copy of each variable that it uses, of the size that it saw.
        symbols = {name if kind == "T" else (name, size) for _, size, kind, name in rows}
        return symbols | set(re.findall(r"SONAME +\S+", output("objdump", "-p", path)))

    assert_kept(facts(release), facts(TODAY), at_least=80)


def test_headers_prototypes_constants_and_layouts(release, tmp_path):
    before = Headers(release.source / "include", tmp_path / "before")
    now = Headers(TODAY.source / "include", tmp_path / "now")
    assert_kept(before.files, now.files, at_least=20)
    assert_kept(before.functions(), now.functions(), at_least=80)
    assert_kept(before.constants(), now.constants(), at_least=500)
    assert_kept(before.layouts(), now.layouts(), at_least=300)


def test_a_break_in_the_headers_would_be_noticed(release, tmp_path):
    include = shutil.copytree(release.source / "include", tmp_path / "include")
    for header, old, new in [
        ("ext.h", "uint64_t reserved;", "uint64_t reserved, more;"),
        ("ext.h", "bool pgm_configure(", "int pgm_configure("),
        ("stats.h", "X(messages_sent,", 'X(first, GAUGE, "") X(messages_sent,'),
        ("options.h", "PGM_SO_RATE = 0x3000", "PGM_SO_RATE = 0x4000"),
    ]:
        path = include / "pgm" / header
        path.write_text(path.read_text().replace(old, new))
    before = Headers(release.source / "include", tmp_path / "before")
    broken = Headers(include, tmp_path / "broken")
    assert "pgm_message has" in str(before.layouts() - broken.layouts())
    assert "pgm_socket_stats.messages_sent" in str(before.layouts() - broken.layouts())
    assert "pgm_configure" in str(before.functions() - broken.functions())
    assert before.constants() - broken.constants() == {"PGM_SO_RATE = 12288"}


def values_to_try(release, rows):
    """Every word that the release's parsers hold or its table shows, alone and as a unit."""
    sources = "".join(path.read_text() for path in (release.source / "src/config").glob("*.c"))
    literals = re.findall(r'"([^"\s]+)"', sources)
    words = {word for text in literals for word in re.findall(r"[A-Za-z][\w/-]*", text)}
    shown = {word for row in rows for word in re.findall(r"[\w.+%/,-]*[\w%]", " ".join(row[3:6]))}
    units = {word for word in words if len(word) < 8} | {"Mbit", "Mbps", "MB/s", "KiB", "MB", "%"}
    others = ["10.77.0.2", "10.77.0.2,10.77.0.3", "10.77.0.2:7600", "fd77::2", "[fd77::2]:7600"]
    others += ["1.5s", "0.1%", "100 Mbps", "ON", "EF", "AF11", "AF41", "CS0", "CS5"]
    return sorted({*words, *shown, *others, *(f"2{unit}" for unit in units)})


def test_each_key_keeps_its_number_and_takes_the_same_values(release, testbed, tmp_path):
    table = [line.split("\t") for line in output(release.program("list_options")).splitlines()]
    rows = [row for row in table if row[0] == "key"]
    numbers = Headers(release.source / "include", tmp_path / "headers").enumerators()
    keys = {row[2]: numbers["PGM_SO_" + row[2].upper().replace("-", "_")] for row in rows}
    trials = tmp_path / "trials"
    trials.write_text(json.dumps({"keys": keys, "values": values_to_try(release, rows)}))
    bed = testbed(hosts=1)

    def facts(version):
        script = [sys.executable, Path(__file__).with_name("try_options.py")]
        with trials.open() as given:
            done = bed.run(1, *script, version.build / "lib/libpgmcast.so.1", stdin=given)
        return done.out.splitlines()

    before = facts(release)
    assert {re.match(r"[\w-]+", line)[0] for line in before} == set(keys)
    assert "congestion=slowest" in str(before)
    assert_kept(before, facts(TODAY), at_least=1000)
