"""Runs the sides of a case in turns, and repeats a run that the machine's host spoiled."""

import math
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .lan import RECEIVER_CPU, SENDER_CPU, Absent, RunFailed
from .model import Case, Sample, Samples, Side
from .rig import Rig

SPOILING_SHARE = 0.01  # of a run's time, stolen from either processor
MOST_REPEATS = 2  # of one run
REPEATED_SHARE = 0.2  # of a case's runs, so that a bad hour cannot treble the benchmark's length
TICK = 1 / os.sysconf("SC_CLK_TCK")
STEAL_FIELD = 8
BOOKKEEPING = {"error", "absent", "stolen", "spoiled"}


def stolen_ticks(stat: str) -> list[int]:
    """From the text of /proc/stat, for the senders' processor and the receivers'."""
    rows = {line.split()[0]: line.split() for line in stat.splitlines() if line.startswith("cpu")}
    return [int(rows[f"cpu{cpu}"][STEAL_FIELD]) for cpu in (SENDER_CPU, RECEIVER_CPU)]


def theft(before: str, after: str, seconds: float) -> Sample:
    ticks = max(b - a for a, b in zip(stolen_ticks(before), stolen_ticks(after), strict=True))
    share = ticks * TICK / seconds
    # The counter can step once however little was stolen.
    is_spoiled = share > SPOILING_SHARE and ticks > 1
    return {"stolen": round(share, 4)} | ({"spoiled": True} if is_spoiled else {})


def run_once(rig: Rig, name: str, side: Side) -> Sample:
    stat = Path("/proc/stat")
    before, start = stat.read_text(), time.monotonic()
    try:
        sample = side(rig)
    except Absent as why:
        sample = {"absent": str(why)}
    except (RunFailed, OSError, KeyError) as error:
        print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
        sample = {"error": type(error).__name__}
    sample |= theft(before, stat.read_text(), time.monotonic() - start)
    return sample | {"commands": rig.end_run(failed="error" in sample)}


def least_spoiled(run: Callable[[], Sample], allowed: int) -> tuple[Sample, int]:
    """Returns a sample and how many repeats it took. Stolen time alone chooses, never the figure,
    and a failure is never repeated away."""
    tries = [run()]
    while "spoiled" in tries[-1] and "error" not in tries[-1] and len(tries) <= allowed:
        tries.append(run())
    kept = min(tries, key=lambda sample: ("error" not in sample, sample["stolen"]))
    return kept, len(tries) - 1


def measure(rig: Rig, case: Case, turns: int, only: str) -> dict[str, Any]:
    sides = [(name, side) for name, side in case.sides.items() if re.search(only, name)]
    kept = {*BOOKKEEPING, *case.plot_keys, *(column.key for column in case.columns)}
    allowance = math.ceil(REPEATED_SHARE * turns * len(sides))
    samples: Samples = {}
    commands: dict[str, list[str]] = {}
    repeats = 0
    for turn in range(turns):
        # Back and forth, so that no side always follows the same one.
        for name, side in sides[:: -1 if turn % 2 else 1]:
            run = partial(run_once, rig, f"{case.name}, {name}", side)
            sample, extra = least_spoiled(run, min(MOST_REPEATS, allowance - repeats))
            repeats += extra
            commands[name] = sample.pop("commands")
            shared = {key: sample.pop(key) for key in BOOKKEEPING if key in sample}
            rows = case.rows(sample) if case.rows and "error" not in shared else {name: sample}
            for row, found in rows.items():
                figures = {key: value for key, value in found.items() if key in kept}
                samples.setdefault(row, []).append(figures | shared)
    rig.end_case()
    return {"repeats": repeats, "commands": commands, "samples": samples}
