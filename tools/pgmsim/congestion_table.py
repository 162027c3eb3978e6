#!/usr/bin/env python3
"""Prints how congestion control fares in the simulator, against the targets of docs/congestion.md.

Each case runs for several seeds and shows its worst. The exit status is 1 if any misses.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Report = dict[str, Any]
MBIT = 125_000


@dataclass(frozen=True)
class Case:
    name: str
    flags: str
    # Gives the figure as text, and by how much it beats the target; a miss is negative.
    judge: Callable[[Report], tuple[str, float]]
    mbit: float = 0


def path(mbit: float, trip_ms: float) -> str:
    return f"--receivers 1 --bottleneck {mbit}Mbit --delay {round(trip_ms * 500)}us"


def stretch(start_ms: float, length_ms: float) -> str:
    return f"--measure {round(start_ms)}ms --until {round(start_ms + length_ms)}ms"


def queue_of(mbit: float, time_ms: float) -> str:
    return f"--queue {round(mbit * MBIT * time_ms / 1000)}"


def use_of(figures: Report, mbit: float) -> float:
    return float(sum(flow["goodput"] for flow in figures["flows"]) / (mbit * MBIT))


def transfer() -> Iterator[Case]:
    def judge(report: Report) -> tuple[str, float]:
        use = report["goodput_least"] / (100 * MBIT)
        return f"{use:.0%} of the link", use - 0.75

    yield Case("100 Mbit/s, 40 ms, 2%", f"{path(100, 40)} --loss 2% --messages 71429", judge)


def grid_cell(mbit: int, trip: float, loss: int, burst: int) -> Case:
    def judge(report: Report) -> tuple[str, float]:
        use = use_of(report["measured"], mbit) / (1 - loss / 100)
        return f"{use:.0%} of what the loss leaves", use - 0.8

    is_vast = mbit * trip > 1_000_000
    # A burst is so many packets, so it lasts long if it meets the first few.
    start = max((35 if is_vast else 30) * trip, 300) + (1000 if burst > 1 and trip < 40 else 0)
    # A dozen round trips take in a probe and all that the controller remembers.
    trips = 20 if mbit * trip < 100_000 else 12
    times = stretch(start, max(trips * trip, 100_000 / mbit, 300))
    name = f"{mbit} Mbit/s, {trip} ms, {loss}%" + (f" in bursts of {burst}" if burst > 1 else "")
    flags = f"{path(mbit, trip)} --loss {loss}% --burst {burst} {times}"
    # What waits for repairs there is more than the default allows.
    if is_vast and loss:
        name, flags = f"{name}, 8GiB", f"{flags} --options max-memory=8GiB"
    return Case(name, flags, judge, mbit)


def grid() -> Iterator[Case]:
    for mbit in (10, 100, 1000, 10000):
        for trip in (0.1, 10, 40, 300):
            for loss, burst in ((0, 1), (1, 1), (5, 1), (5, 10)):
                yield grid_cell(mbit, trip, loss, burst)


def deep_queue_case(mbit: int, trip: float) -> Case:
    def judge(report: Report) -> tuple[str, float]:
        use = use_of(report["measured"], mbit)
        queue = report["measured"]["queue_us"]["p50"] / 1000
        return f"{use:.0%}, queue {queue:.1f} ms", min(use - 0.9, 1 - queue / max(trip, 5))

    flags = f"{path(mbit, trip)} {queue_of(mbit, max(10 * trip, 200))}"
    times = stretch(max(20 * trip, 500), max(40 * trip, 1_000_000 / mbit**1.5, 500))
    return Case(f"{mbit} Mbit/s, {trip} ms", f"{flags} {times}", judge, mbit)


def deep_queue() -> Iterator[Case]:
    for mbit, trip in ((10, 0.2), (10, 40), (10, 300), (100, 0.2), (100, 40), (1000, 0.2)):
        yield deep_queue_case(mbit, trip)


def beside_tcp() -> Iterator[Case]:
    def judge(report: Report) -> tuple[str, float]:
        share = report["measured"]["flows"][0]["share"]
        return f"a share of {share:.0%}", 0.25 - abs(share - 0.5)

    paths = (
        (20, 0.2, 100),
        (20, 40, 20),
        (20, 40, 40),
        (20, 40, 160),
        (20, 100, 100),
        (100, 10, 20),
    )
    for kind in ("cubic", "bbr"):
        for mbit, trip, queue in paths:
            for first, start in (("we", "--tcp-start 2s"), ("TCP", "--for s:start=2s")):
                flags = f"{path(mbit, trip)} {queue_of(mbit, queue)} --tcp {kind} {start}"
                name = f"{kind}, {mbit} Mbit/s, {trip} ms, queue {queue} ms, {first} first"
                yield Case(name, f"{flags} {stretch(5000, 500_000 / mbit)}", judge)


def own_flows() -> Iterator[Case]:
    def judge(report: Report) -> tuple[str, float]:
        figures = report["measured"]
        queue = figures["queue_us"]["p50"] / 1000
        text = f"{figures['fairness']:.3f}, queue {queue:.1f} ms, loss {figures['loss']:.1%}"
        return text, figures["fairness"] - 0.9

    for count in (2, 3, 4):
        for trip, queue in ((0.2, 50), (20, 100), (40, 10), (40, 200), (100, 100)):
            link = f"--bandwidth 20Mbit --delay {round(trip * 500)}us {queue_of(20, queue)}"
            starts = " ".join(f"--for s{n + 1}:start={2 * n}s" for n in range(1, count))
            flags = f"--receivers 1 --sources {count} {link} {starts} {stretch(10_000, 20_000)}"
            yield Case(f"{count} sources, {trip} ms, queue {queue} ms", flags, judge)


def change_case(name: str, flags: str, mbit: float, trip: float) -> Case:
    """The change comes at 4 s, and is followed once the link is used and not overloaded."""
    limit = max(20 * trip, 1000)

    def judge(report: Report) -> tuple[str, float]:
        settled = 4.0
        for step in report["timeline"]:
            is_good = (
                use_of(step, mbit) > 0.8
                and step["loss"] < 0.1
                and step["queue_us"]["p50"] < 1000 * max(trip, 10)
            )
            if step["to"] > 4 and not is_good:
                settled = step["to"]
        taken = 1000 * (settled - 4)
        return f"followed in {taken:.0f} ms", 1 - taken / limit

    times = f"--timeline {round(limit / 10)}ms --until {round(4000 + 2.5 * limit)}ms"
    return Case(f"{name}, {trip} ms", f"{flags} --delay {round(trip * 500)}us {times}", judge)


def changes() -> Iterator[Case]:
    link = "--receivers 2 --bandwidth 200Mbit --for r1:bandwidth=40Mbit"
    move = "--at 4s:r1:bandwidth=200Mbit --at 4s:r2:bandwidth=20Mbit"
    for trip in (0.2, 40, 100):
        yield change_case("halves", f"{link} --at 4s:r1:bandwidth=20Mbit", 20, trip)
        yield change_case("doubles", f"{link} --at 4s:r1:bandwidth=80Mbit", 80, trip)
        yield change_case("moves", f"{link} {move}", 20, trip)
        yield change_case("moves, flow=off", f"{link} {move} --options flow=off", 20, trip)


def policer_case(mbit: int, trip: float, burst: str) -> Case:
    def judge(report: Report) -> tuple[str, float]:
        loss, use = report["measured"]["loss"], use_of(report["measured"], mbit)
        return f"{loss:.1%} lost, {use:.0%} of its rate", min(0.05 - loss, use - 0.8)

    flags = f"--receivers 1 --policer {mbit}Mbit --policer-burst {burst}"
    times = stretch(max(30 * trip, 2000), max(100 * trip, 200_000 / mbit))
    name = f"{mbit} Mbit/s, {trip} ms, a burst of {burst}"
    return Case(name, f"{flags} --delay {round(trip * 500)}us {times}", judge)


def policer() -> Iterator[Case]:
    for mbit, burst in ((10, "8KiB"), (10, "64KiB"), (100, "64KiB"), (100, "1MiB")):
        for trip in (0.2, 40, 150):
            yield policer_case(mbit, trip, burst)


def crowd() -> Iterator[Case]:
    def judge(report: Report) -> tuple[str, float]:
        share = report["measured"]["feedback"]
        whole = report["naks"] + report["other_feedback"]
        return f"{share:.2%}; {whole} packets in all", 0.01 - share

    link = "--receivers 10000 --bottleneck 20Mbit --queue 1MiB --options flow=off"
    yield Case("10,000 receivers", f"{link} {stretch(300, 700)}", judge, mbit=10_000)


ROWS: dict[str, tuple[str, Callable[[], Iterator[Case]]]] = {
    "transfer": ("100 MB, timed from its start: 75% of the link", transfer),
    "grid": ("Any path: 80% of what the loss leaves", grid),
    "queue": ("A deep queue: 90%, and a median queue under a round trip or 5 ms", deep_queue),
    "tcp": ("Beside one TCP flow: a share of 25% to 75%", beside_tcp),
    "own": ("Several sources: Jain's index 0.9", own_flows),
    "change": ("A bottleneck that changes: followed within 20 round trips or 1 s", changes),
    "policer": ("A policer: under 5% loss", policer),
    "crowd": ("A crowd: feedback under 1% of the data's packets", crowd),
}


def run_case(case: Case, given: argparse.Namespace) -> bool:
    outcomes = []
    for seed in range(1, given.seeds + 1):
        flags = f"--options congestion={given.controller} {case.flags} --expect-all --seed {seed}"
        command = [str(given.pgmsim), "--json", *flags.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        failure = (done.stderr.strip(), -1.0)
        outcomes.append(
            (*(failure if done.returncode else case.judge(json.loads(done.stdout))), flags)
        )
    text, margin, flags = min(outcomes, key=lambda outcome: outcome[1])
    print(f"  {'met   ' if margin >= 0 else 'MISSED'} {case.name:<52} {text}", flush=True)
    if margin < 0:
        print(f"         pgmsim {flags}", flush=True)
    return margin >= 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--controller", default="on", help="a value of the option congestion")
    parser.add_argument("--most-mbit", type=float, default=10_000, help="skip dearer cases")
    parser.add_argument("--only", default="", help="cases whose name has this text")
    parser.add_argument("--pgmsim", default=Path(__file__).parents[2] / "build/bin/pgmsim")
    given = parser.parse_args()
    if set(given.rows) - set(ROWS) or given.seeds < 1:
        parser.error(f"the rows are {', '.join(ROWS)}, and each needs at least one seed")
    results = []
    for row in given.rows or ROWS:
        title, cases = ROWS[row]
        print(title, flush=True)
        chosen = [c for c in cases() if c.mbit <= given.most_mbit and given.only in c.name]
        results += [run_case(case, given) for case in chosen]
    if not results:
        parser.error("--only and --most-mbit leave no case")
    print(f"{sum(results)} of {len(results)} cases met")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
