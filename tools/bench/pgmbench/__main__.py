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

from . import aeron
from .cases import CASES
from .lan import ROOT, RunFailed
from .model import Case, Sample, Samples, Side
from .page import PICTURES, Results, figures, verdict, write_page
from .rig import Rig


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
        f"Aeron {aeron.VERSION} on Java {first_match(version, 'java -version')}"
    )


def run_once(rig: Rig, name: str, side: Side) -> Sample:
    try:
        sample = side(rig)
    except (RunFailed, OSError, KeyError) as error:
        print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
        sample = {"error": type(error).__name__}
    rig.end_run(failed="error" in sample)
    return sample


def measure(rig: Rig, case: Case, runs: int, only: str) -> Samples:
    kept = {"error", *case.plot_keys, *(column.key for column in case.columns)}
    samples: Samples = {}
    for turn in range(2 * runs - 1 if case.is_brief else runs):
        # Back and forth, so that no side always follows the same one.
        for name, side in list(case.sides.items())[:: -1 if turn % 2 else 1]:
            if not re.search(only, name):
                continue
            sample = run_once(rig, f"{case.name}, {name}", side)
            rows = case.rows(sample) if case.rows and "error" not in sample else {name: sample}
            for row, found in rows.items():
                samples.setdefault(row, []).append({k: v for k, v in found.items() if k in kept})
    rig.end_case()
    return samples


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run",
        description=__doc__,
        epilog="Each case's results replace its earlier ones in DIR/performance/results.json. Exit "
        "status: 0 if every run gave a figure, whether or not it met its target; otherwise 1.",
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="the cases to run; all, if none is named")
    add("--list", action="store_true", help="name the cases")
    add("--runs", type=int, default=5, metavar="N", help="runs of each side (5); 2N-1 if brief")
    add("--only", default="", metavar="REGEX", help="run the sides that match, and keep nothing")
    add("--output", type=Path, default=ROOT / "docs", metavar="DIR", help="for the page (docs)")
    add("--page-only", action="store_true", help="write the page again from the kept results")
    add("--no-build", action="store_true", help="install and build nothing first")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    if arguments.runs < 1:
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


def run_cases(arguments: argparse.Namespace, results: Results, path: Path) -> bool:
    """Returns whether every run gave a figure."""
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("tools/bench/run: a sender and a receiver need a processor each")
    machine, rig, succeeded = describe_machine(), Rig(), True
    try:
        for name in arguments.cases or CASES:
            case, start = CASES[name], time.monotonic()
            samples = measure(rig, case, arguments.runs, arguments.only)
            succeeded &= not any("error" in run for runs in samples.values() for run in runs)
            print(f"\n{name}: {case.title} ({time.monotonic() - start:.0f} s)")
            print(figures(case, samples), flush=True)
            for target in case.targets:
                print("  {}: {} (target {}), met: {}".format(*verdict(target, samples)), flush=True)
            if not arguments.only:
                results[name] = {"machine": machine, "samples": samples}
                save(results, path)
    finally:
        rig.close()
    return succeeded


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{name:15}{case.title}" for name, case in CASES.items()))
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
    if results and not arguments.only:
        print(f"\nWrote {write_page(results, arguments.output)}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
