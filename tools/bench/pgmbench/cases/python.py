"""The Python package beside pyzmq, and beside our own C."""

from dataclasses import replace

from ..lan import BUILD
from ..model import Case, Samples, Side, Target, median, ratio
from ..sides import LONG, PGMCAST, Driver, Stream, flat_out
from .common import DELIVERED, GOODPUT, RATE

SINGLY = "Python, a message a call"
BATCHES = "Python, 256 messages a call"
PYZMQ = "pyzmq on OpenPGM, a message a call"
IN_C = "C, 64 messages a call"
ENOUGH_IN_BATCHES = 5e6

OURS = Driver(BUILD / "bench/perf_python", "", {"PYTHONPATH": str(BUILD / "python")})


def stream(driver: Driver, size: int, flags: str = "") -> Side:
    return Stream(driver, LONG.time_flag, both=f"--size {size} {LONG.warmup_flag} {flags}")


def share_of_goal(samples: Samples) -> float:
    return max(
        2 * ratio("rate", BATCHES, IN_C)(samples),
        median(BATCHES, "rate")(samples) / ENOUGH_IN_BATCHES,
    )


def case(name: str, size: int, options: str, queue: int, method: str) -> Case:
    return Case(
        name,
        f"{size:,} bytes from Python",
        method,
        {
            SINGLY: stream(OURS.given(options), size),
            PYZMQ: stream(replace(OURS, env={}), size, f"--pyzmq --queue {queue}"),
            BATCHES: stream(OURS.given(options), size, "--batch 256"),
            IN_C: flat_out(replace(PGMCAST, options=options), size, length=LONG),
        },
        [RATE, GOODPUT, DELIVERED],
        [
            Target(f"{SINGLY}, against pyzmq", ratio("rate", SINGLY, PYZMQ), "≥", 2),
            Target(f"{BATCHES}, against half of C or 5M a second", share_of_goal, "≥", 1),
        ],
    )


CASES = [
    case(
        "python-small",
        64,
        "rate=unlimited&bundle=on",
        1000,
        "Both ends are Python programs with blocking calls, and the receiver compares each message "
        "with the one that is due, from a ring of 1,024. A run lasts 3 s. No row has flow control, "
        "so a receiver that is outrun loses messages; the rate is what it took. pyzmq has the "
        "settings of the other ZeroMQ rows, with the queue that did best in trials. ZeroMQ always "
        "packs small messages into packets, so pgmcast has `bundle=on`.",
    ),
    case(
        "python-wire",
        1400,
        "rate=unlimited",
        500,
        "The programs are the same, and each message fills a packet.",
    ),
]
