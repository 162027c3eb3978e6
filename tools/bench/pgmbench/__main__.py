"""Measures pgmcast beside its peers on a private LAN, and writes performance.md."""

import argparse
import json
import os
import platform
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import aeron, jvm
from .cases import CASES
from .lan import ROOT
from .model import Results
from .page import PICTURES, figures, notes, write_page
from .readme import write_readme
from .rig import Rig
from .turns import measure


def first_match(pattern: str, command: str) -> str:
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    found = re.search(pattern, done.stdout + done.stderr)
    return found[1] if found else "unknown"


def describe_machine() -> str:
    processor = first_match(r"Model name:\s*(.+)", "LC_ALL=C lscpu")
    virtual = " virtual" if "hypervisor" in Path("/proc/cpuinfo").read_text() else ""
    version = r"(\d+(?:\.\d+)+)"
    return (
        f"{len(os.sched_getaffinity(0))}{virtual} processors ({processor}), "
        f"Linux {platform.release().partition('-')[0]}, "
        f"OpenPGM {first_match(version, 'pkg-config --modversion openpgm-5.3')}, "
        f"ZeroMQ {first_match(version, 'pkg-config --modversion libzmq')}, "
        f"Aeron {jvm.VERSION} on Java {first_match(version, 'java -version')}, "
        f"Aeron {aeron.C_VERSION} in C"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run",
        description=__doc__,
        epilog="Each case's results replace its earlier ones in DIR/performance/results.json, from "
        "which DIR/performance.md and the Speed section of DIR/../README.md are written. Exit "
        "status: 0 if every run gave a figure, whether or not it met its target; otherwise 1.",
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="the cases to run; all, if none is named")
    add("--list", action="store_true", help="name the cases")
    add("--runs", type=int, metavar="N", help="runs of each side (3 to 5, by case)")
    add("--only", default="", metavar="REGEX", help="run the sides that match, and keep nothing")
    add("--output", type=Path, default=ROOT / "docs", metavar="DIR", help="for the page (docs)")
    add("--page-only", action="store_true", help="judge and write again from the kept results")
    add("--no-build", action="store_true", help="install and build nothing first")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    return arguments


def save(results: Results, path: Path) -> None:
    lines = (
        f"{json.dumps(name)}: {json.dumps(results[name])}" for name in CASES if name in results
    )
    partial = path.with_suffix(".part")
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    partial.replace(path)


def judge(name: str, result: dict[str, Any]) -> None:
    """Prints a case's figures, and whether they meet its targets."""
    case, samples = CASES[name], result["samples"]
    print(f"\n{name}: {case.title}", figures(case, samples), *notes(result), sep="\n")
    for target in case.targets:
        print(f"  {target.verdict(samples)}")
    sys.stdout.flush()


def run_cases(arguments: argparse.Namespace, results: Results, path: Path) -> bool:
    """Returns whether every run gave a figure."""
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("tools/bench/run: a sender and a receiver need a processor each")
    machine, rig, succeeded = describe_machine(), Rig(), True
    try:
        for name in arguments.cases or CASES:
            case, start = CASES[name], time.monotonic()
            result = measure(rig, case, arguments.runs or case.turns, arguments.only)
            runs = (run for side in result["samples"].values() for run in side)
            succeeded &= not any("error" in run for run in runs)
            judge(name, result)
            print(f"  ({time.monotonic() - start:.0f} s)", flush=True)
            if not arguments.only:
                results[name] = {"machine": machine, **result}
                save(results, path)
    finally:
        rig.close()
    return succeeded


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{name:16}{case.title}" for name, case in CASES.items()))
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    path = arguments.output / PICTURES / "results.json"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        results = json.loads(path.read_text()) if path.exists() or arguments.page_only else {}
    except (OSError, ValueError) as error:
        sys.exit(f"tools/bench/run: cannot use {path}: {error}")
    try:
        succeeded = arguments.page_only or run_cases(arguments, results, path)
    except KeyboardInterrupt:
        return 130
    for name in (arguments.cases or CASES) if arguments.page_only else ():
        if name in results:
            judge(name, results[name])
    if results and not arguments.only:
        print(f"\nWrote {write_page(results, arguments.output)}")
        if write_readme(results, readme := arguments.output.resolve().parent / "README.md"):
            print(f"Wrote {readme}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
