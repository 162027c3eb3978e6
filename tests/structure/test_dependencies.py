"""src/ keeps the shape that docs/architecture.md gives it. The rules are in dependencies.py."""

import subprocess

import pytest

from dependencies import circle, impurities, includes, symbols, wrong_directions
from harness import BUILD, ROOT, need_program

SRC = ROOT / "src"


@pytest.fixture(scope="module")
def library_symbols():
    need_program("nm")
    return symbols(SRC, BUILD / "src/CMakeFiles/pgmcast_objects.dir")


def test_includes_point_down():
    uses = list(includes(SRC))
    assert uses
    assert wrong_directions(uses) == []


def test_calls_point_down(library_symbols):
    assert wrong_directions(library_symbols) == []


def test_files_of_the_protocol_and_the_links_form_no_circle(library_symbols):
    assert circle(library_symbols) == []


def test_the_protocol_does_no_io_and_reads_no_clock(library_symbols):
    assert impurities(library_symbols) == []


# The rest shows that each check can fail.


def write(src, files):
    for name, text in files.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(text + "\n")


def symbols_of(src, files):
    write(src, files)
    for name in files:
        subprocess.run([need_program("cc"), "-c", name, "-o", f"{name}.o"], cwd=src, check=True)
    return symbols(src, src)


def calling(name, callee):
    return f"void {callee}(void); void {name}(void) {{ {callee}(); }}"


@pytest.mark.parametrize(
    ("user", "owner", "is_allowed"),
    [
        ("engine", "protocol/send", True),
        ("protocol/send", "protocol/congestion", True),
        ("link/udp", "os", True),
        ("engine", "loop", False),
        ("api/ext", "api/libpgm", False),
        ("protocol/receive", "protocol/send", False),
        ("protocol/congestion", "protocol/send", False),
        ("protocol/send", "link", False),
        ("link/udp", "protocol", False),
        ("protocol", "os", False),
        ("unlisted", "base", False),
    ],
)
def test_an_include_is_judged_by_its_folders(tmp_path, user, owner, is_allowed):
    write(tmp_path, {f"{user}/a.c": f'#include "{owner}/b.h"', f"{owner}/b.h": ""})
    expected = [] if is_allowed else [f"{user}/a.c uses an #include of {owner}/b.h"]
    assert wrong_directions(includes(tmp_path)) == expected


def test_a_relative_include_is_found(tmp_path):
    write(tmp_path, {"base/a.h": '#include "../os/b.h"', "os/b.h": ""})
    assert wrong_directions(includes(tmp_path)) == ["base/a.h uses an #include of os/b.h"]


def test_an_upward_call_is_found_without_an_include(tmp_path):
    uses = symbols_of(tmp_path, {"engine/a.c": calling("a", "b"), "loop/b.c": "void b(void) {}"})
    assert wrong_directions(uses) == ["engine/a.c uses b of loop/b.c"]


@pytest.mark.parametrize("folder", ["protocol/receive", "link/udp"])
def test_a_circle_is_found(tmp_path, folder):
    files = {f"{folder}/{name}.c": calling(name, callee) for name, callee in ("ab", "bc", "ca")}
    assert set(circle(symbols_of(tmp_path, files))) == set(files)


def test_a_clock_is_found_even_behind_another_folder(tmp_path):
    files = {
        "wire/a.c": calling("a", "time"),
        "protocol/b.c": calling("b", "now"),
        "base/now.c": calling("now", "time"),
    }
    assert impurities(symbols_of(tmp_path, files)) == [
        "protocol/b.c uses now of base/now.c",
        "wire/a.c uses time",
    ]
