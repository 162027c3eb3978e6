"""Adds up the results that tests/run left in a folder. The exit status says whether all is well."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

CANNOT_RUN = 77
Outcome = tuple[str, str]  # passed, failed or skipped; and the test, with a skip's reason


def case_outcome(case: ElementTree.Element, name: str) -> Outcome:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed", name
    if (skipped := case.find("skipped")) is not None:
        reason = skipped.get("message", "")
        # ctest also calls a test skipped when its program was never built.
        return "failed" if reason.startswith("Unable to find") else "skipped", f"{name}: {reason}"
    # A cmocka program succeeds though it skips cases, each after printing why.
    output = case.findtext("system-out", "")
    if inner := re.search(r"\[ RUN +\] (\w+)\n([^\[]*)\[ +SKIPPED \]", output):
        return "skipped", f"{name} {inner[1]}: {inner[2].strip()}"
    return "passed", name


def pass_outcomes(status_file: Path) -> Iterator[Outcome]:
    label, status = status_file.stem, int(status_file.read_text())
    report = status_file.with_suffix(".xml")
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [case_outcome(case, f"{label} {case.get('name')}") for case in cases]
    yield from outcomes
    if status == CANNOT_RUN:
        yield "skipped", f"{label}: cannot run here, as it says above"
    elif (status != 0 or not outcomes) and all(kind != "failed" for kind, _ in outcomes):
        yield "failed", f"{label}: did not build or run (status {status})"


def main(folder: Path) -> int:
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for status_file in sorted(folder.glob("*.status")):
        for kind, name in pass_outcomes(status_file):
            if kind == "skipped" and os.environ.get("CI") == "true":
                kind, name = "failed", f"{name} (CI allows no skip)"
            counts[kind] += 1
            if kind != "passed":
                print(f"{kind.upper()} {name}")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
