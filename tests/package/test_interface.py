"""What the library exports, needs and documents."""

import re
import subprocess

import pytest

import abi
from harness import BUILD, COMPAT_LIB, ROOT, need_program, skip

LIBRARY = BUILD / "lib/libpgmcast.so.1"
BOTH = pytest.mark.parametrize(
    "library", [LIBRARY, COMPAT_LIB / "libpgm-5.3.so.0"], ids=["pgmcast", "compat"]
)


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@BOTH
def test_the_api_and_nothing_else_is_exported(library):
    glib = output("pkg-config", "--cflags", "glib-2.0").split()
    headers = ["poll.h", "sys/epoll.h", *(f"pgm/{p.name}" for p in abi.INCLUDE.glob("pgm/*.h"))]
    source = "".join(f"#include <{name}>\n" for name in headers if "/win" not in name)
    text = output("cc", "-I", abi.INCLUDE, *glib, "-E", "-P", "-", input=source)
    while (flat := re.sub(r"\{[^{}]*\}", " BODY;", text)) != text:
        text = flat
    declared = {
        match[1]
        for statement in text.split(";")
        if not re.search(r"\b(BODY|typedef|static|_Static_assert)\b", statement)
        and (
            match := re.search(r"\b(pgm_\w+)\s*\(", statement)
            or re.search(r"\bextern\b.*\b(pgm_\w+)\s*$", statement)
        )
    }
    symbols = output("nm", "-D", "--defined-only", library).splitlines()
    # OpenPGM's own examples use this one, though no header of its declares it.
    assert {line.split()[-1] for line in symbols} == declared | {"pgm_time_update_now"}


@BOTH
def test_the_library_needs_only_glib_isal_mnl_and_libcrypto(library):
    needed = set(re.findall(r"NEEDED +([\w-]+?)(?:-[\d.]+)?\.so", output("objdump", "-p", library)))
    assert {name for name in needed if not name.startswith("ld-")} - {"libm"} == {
        "libc",
        "libcrypto",
        "libglib",
        "libisal",
        "libmnl",
    }


def test_the_abi_is_kept_and_a_break_would_be_noticed():
    need_program("abidiff")
    if not abi.TYPES.exists():
        skip(f"there is no {abi.TYPES.name} to compare with")
    types, constants = abi.describe_types(LIBRARY), abi.list_constants()
    changes = abi.changed_types(abi.TYPES.read_text(), types)
    changes += abi.changed_constants(abi.CONSTANTS.read_text(), constants)
    assert not changes, f"{changes}\nIf old programs still work: tests/package/abi.py update"

    grown = re.sub(r"(name='pgm_message' size-in-bits=')", r"\g<1>1", types)
    assert "pgm_message" in abi.changed_types(types, grown)
    assert "pgm_flush" in abi.changed_types(types, types.replace("'pgm_flush'", "'pgm_gone'"))
    renumbered = constants.replace("PGM_SO_TTL ", "PGM_SO_TTL 1")
    assert "PGM_SO_TTL" in abi.changed_constants(constants, renumbered)


def test_the_reference_is_current():
    command = [ROOT / "tools/reference/render.py", BUILD / "tools/reference/list_options"]
    done = subprocess.run([*command, "--check"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_manual_pages_format_without_warnings():
    pages = sorted(ROOT.glob("man/*.[137]"))
    assert pages
    for page in pages:
        command = [need_program("groff"), "-man", "-t", "-Tutf8", "-ww", "-z", page]
        assert output(*command, stderr=subprocess.STDOUT) == ""
