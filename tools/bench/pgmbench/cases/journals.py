"""What a journal costs a source, and how one is opened and searched."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..lan import BUILD, SENDER_CPU, RunFailed
from ..model import Case, Column, Sample, Side, Target, ratio
from ..rig import OFFLOAD, WIRE, Rig
from ..sides import DEFAULT, LONG, Driver, flat_out
from ..units import nanoseconds, percent, size
from .common import AS_IT_COMES, DELIVERED, GOODPUT, RATE, TUNED
from .speed import FAST, FASTEST

JOURNAL_SEEK = BUILD / "bench/journal_seek"
SMALL, LARGE = "1 GB", "10 GB"
KEPT = ", with a journal"
STEPS = {"open": "Opening a source", "position": "Seek by position", "time": "Seek by time"}
TIMES = [
    Column(key + suffix, f"{step}, {place}", nanoseconds)
    for key, step in STEPS.items()
    for suffix, place in (("_cold", "disk"), ("", "cache"))
]


@contextmanager
def on_disk(rig: Rig) -> Iterator[Path]:
    """A link from the rig's folder, which is in memory, but whose paths the page leaves out."""
    link = rig.folder / "journal"
    with tempfile.TemporaryDirectory(prefix="journal-", dir=BUILD) as folder:
        link.symlink_to(folder)
        try:
            yield link
        finally:
            link.unlink()


def pair(name: str, driver: Driver, length: int, lan: str) -> dict[str, Side]:
    def kept(rig: Rig) -> Sample:
        with on_disk(rig) as link:
            keeper = replace(driver, env={"PGM_OPTIONS": f"journal={link}"})
            return flat_out(keeper, length, lan, LONG)(rig)

    return {name: flat_out(driver, length, lan, LONG), name + KEPT: kept}


def share(name: str) -> Target:
    return Target(f"{name}{KEPT}, share", ratio("rate", name + KEPT, name), "≥", 0.8, percent)


def seeking(gigabytes: int) -> Side:
    def run(rig: Rig) -> Sample:
        if shutil.disk_usage(BUILD).free < 2e9 * gigabytes:
            raise RunFailed(f"the build's disk needs {2 * gigabytes} GB free")
        lan = rig.lan(OFFLOAD)
        with on_disk(rig) as link:
            lan.start(1, SENDER_CPU, [JOURNAL_SEEK, "fill", link, gigabytes]).succeed(600)
            timer = lan.start(1, SENDER_CPU, [JOURNAL_SEEK, "time", link])
            return dict(json.loads(timer.succeed().out()))

    return run


CASES = [
    Case(
        "journal",
        "With a journal, 1,400 bytes, wire",
        "The journal is on the build's disk, with the default `sync`. Its threads share the "
        "sender's one processor.",
        pair(AS_IT_COMES, DEFAULT, 1400, WIRE) | pair(TUNED, FAST, 1400, WIRE),
        [RATE, GOODPUT, DELIVERED],
        [share(AS_IT_COMES), share(TUNED)],
    ),
    Case(
        "journal-small",
        "With a journal, 64 B, bundled, wire",
        "The same, with `bundle=on`.",
        pair(AS_IT_COMES, DEFAULT.given("bundle=on"), 64, WIRE)
        | pair(TUNED, FAST.given("bundle=on"), 64, WIRE),
        [RATE, GOODPUT, DELIVERED],
        [share(AS_IT_COMES), share(TUNED)],
    ),
    Case(
        "journal-offload",
        "With a journal, 1,400 bytes, offload",
        "Without the network card's work, what is left is the cost of the journal and its disk.",
        pair(AS_IT_COMES, DEFAULT.given("flow=on"), 1400, OFFLOAD)
        | pair(TUNED, FASTEST, 1400, OFFLOAD),
        [RATE, GOODPUT, DELIVERED],
        [share(AS_IT_COMES), share(TUNED)],
    ),
    Case(
        "journal-seek",
        "Opening and seeking in a journal",
        "Medians of 101 tries, each made from the disk and then again from the kernel's cache. A "
        "source's opening includes its syncs. A seek opens a reader and reads the message at a "
        "random place.",
        {SMALL: seeking(1), LARGE: seeking(10)},
        [*TIMES, Column("memory", "Peak memory", size)],
        [
            *(Target(each.heading, ratio(each.key, LARGE, SMALL), "≤", 2) for each in TIMES),
            Target("Memory", ratio("memory", LARGE, SMALL), "≤", 1.1),
        ],
        turns=1,
    ),
]
