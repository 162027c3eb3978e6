"""docs/conformance.md names only tests that exist and run, and omits no scripted one."""

import re
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PAGE = (TESTS.parent / "docs" / "conformance.md").read_text()
ROWS = [line.strip("|").split("|") for line in PAGE.splitlines() if re.match(r"\| \d", line)]
NAMED = {name for row in ROWS for name in re.findall(r"`([^`]+)`", row[-1])}


def registered_in(pattern):
    """The names of the tests that cmocka or pytest would run from these files."""
    test = re.compile(r"(?:SIM_TEST\(|cmocka_unit_test\w*\(|^def (?=test_))\s*(\w+)", re.MULTILINE)
    return {name for path in TESTS.glob(pattern) for name in test.findall(path.read_text())}


def test_each_test_that_the_page_names_exists():
    assert NAMED - registered_in("*/test_*.c") - registered_in("*/test_*.py") == set()


def test_each_conformance_test_is_on_the_page():
    scripted = registered_in("sim/test_conformance_*.c")
    assert scripted
    assert scripted - NAMED == set()


def test_each_requirement_has_a_test_or_a_reason():
    assert ROWS
    for _, requirement, verdict, tests in ROWS:
        assert "`" in tests or verdict.strip().startswith("No: "), requirement
