"""Throughput and round trips, with no loss."""

from dataclasses import replace

from ..model import Case, Side, Target, ratio
from ..plots import rate_bars
from ..rig import OFFLOAD
from ..sides import (
    OPENPGM,
    SPINNING,
    ZEROMQ,
    aeron,
    aeron_round_trip,
    flat_out,
    kernel,
    kernel_round_trip,
    round_trip,
)
from ..units import percent
from .common import DELIVERED, GOODPUT, P50, P99, P999, RATE

US = "pgmcast"
FAST = SPINNING.given("window=16MiB")
# In offload mode a window lasts a few milliseconds, so the sender must wait for its reader.
FASTEST = SPINNING.given("window=4MiB&flow=on")
BUNDLED = FAST.given("bundle=on")
RATES = [RATE, GOODPUT, DELIVERED]
LARGE_SIZES = (4, 16, 64)


def faster(text: str, other: str, bound: float, side: str = US) -> Target:
    return Target(text, ratio("rate", side, other), "≥", bound)


def share_of_kernel(text: str, other: str, bound: float) -> Target:
    return Target(text, ratio("rate", US, other), "≥", bound, percent)


def small_messages(name: str, title: str, smallest: int, largest: int, method: str) -> Case:
    sizes = f"{smallest}-{largest}"
    sides: dict[str, Side] = {
        US: flat_out(BUNDLED, sizes),
        "Aeron": aeron(smallest, largest),
        "ZeroMQ on OpenPGM": flat_out(ZEROMQ, sizes),
    }
    targets = [
        faster(f"{title}: against Aeron", "Aeron", 3),
        faster(f"{title}: against ZeroMQ", "ZeroMQ on OpenPGM", 5),
    ]
    return Case(name, title, method, sides, RATES, targets)


def large_sides(kib: int) -> dict[str, Side]:
    return {f"{US}, {kib} KiB": flat_out(FAST, kib << 10), f"Aeron, {kib} KiB": aeron(kib << 10)}


BRIEF_CASES = [
    Case(
        "wire",
        "1,400 bytes, wire",
        "The `libpgm program` is one binary, built against OpenPGM, that calls `pgm_send` once a "
        "message. It runs on pgmcast through `LD_LIBRARY_PATH`, with `PGM_OPTIONS` for `batch=on`.",
        {
            "Kernel, `UDP_SEGMENT`": kernel("gso", 1400),
            "Aeron": aeron(1400),
            US: flat_out(FAST, 1400),
            "OpenPGM": flat_out(OPENPGM, 1400),
            "libpgm program on pgmcast": flat_out(OPENPGM.on_pgmcast(), 1400),
            "libpgm program on pgmcast, `batch=on`": flat_out(OPENPGM.on_pgmcast("batch=on"), 1400),
        },
        RATES,
        [
            share_of_kernel("1,400 B, wire: share of the kernel's", "Kernel, `UDP_SEGMENT`", 0.85),
            faster("1,400 B, wire: against Aeron", "Aeron", 1.7),
            faster("1,400 B, wire: against OpenPGM", "OpenPGM", 2.4),
            faster("Unchanged program, against OpenPGM", "OpenPGM", 1, "libpgm program on pgmcast"),
            faster(
                "Unchanged program with `batch=on`",
                "OpenPGM",
                2,
                "libpgm program on pgmcast, `batch=on`",
            ),
        ],
        rate_bars,
    ),
    Case(
        "zeromq",
        "ZeroMQ, 1,400 bytes, wire",
        "PUB and SUB of the system's libzmq, unchanged, over `epgm://` on each library.",
        {
            "On OpenPGM": flat_out(ZEROMQ, 1400),
            "On pgmcast": flat_out(ZEROMQ.on_pgmcast(), 1400),
            "On pgmcast, `batch=on`": flat_out(ZEROMQ.on_pgmcast("batch=on"), 1400),
        },
        RATES,
        [
            faster("Unchanged ZeroMQ, against OpenPGM", "On OpenPGM", 1, "On pgmcast"),
            faster("Unchanged ZeroMQ with `batch=on`", "On OpenPGM", 1.5, "On pgmcast, `batch=on`"),
        ],
    ),
    Case(
        "offload",
        "1,400 bytes, offload",
        "Processor cost only. OpenPGM sends one packet a system call, so it gains nothing here.",
        {
            "Kernel, `UDP_SEGMENT` and `UDP_GRO`": kernel("gso", 1400, OFFLOAD),
            US: flat_out(FASTEST, 1400, OFFLOAD),
            "OpenPGM": flat_out(OPENPGM, 1400, OFFLOAD),
        },
        RATES,
        [
            share_of_kernel(
                "1,400 B, offload: share of the kernel's",
                "Kernel, `UDP_SEGMENT` and `UDP_GRO`",
                0.6,
            ),
            faster("1,400 B, offload: against OpenPGM", "OpenPGM", 10),
        ],
    ),
    small_messages(
        "small",
        "64 B, bundled, wire",
        64,
        64,
        "pgmcast has `bundle=on`; Aeron and ZeroMQ always pack small messages.",
    ),
    small_messages(
        "mixed",
        "12-50 B, bundled, wire",
        12,
        50,
        "Sizes are spread evenly over the range of ITCH market-data messages.",
    ),
    Case(
        "small-offload",
        "64 B, bundled, offload",
        "Processor cost only.",
        {US: flat_out(FASTEST.given("bundle=on"), 64, OFFLOAD), "Aeron": aeron(64, lan=OFFLOAD)},
        RATES,
        [faster("64 B, bundled, offload: against Aeron", "Aeron", 10)],
    ),
    Case(
        "unbundled",
        "12-50 B, not bundled, wire",
        "Packets of unequal size cannot share a `UDP_SEGMENT` run, so `sendmmsg` is the ceiling.",
        {"Kernel, `sendmmsg`": kernel("sendmmsg", "12-50"), US: flat_out(FAST, "12-50")},
        RATES,
        [share_of_kernel("12-50 B, not bundled: share of the kernel's", "Kernel, `sendmmsg`", 0.9)],
    ),
    Case(
        "large",
        "4, 16 and 64 KiB, wire",
        "Both libraries cut messages into packets and put them together again.",
        {name: side for kib in LARGE_SIZES for name, side in large_sides(kib).items()},
        RATES,
        [
            faster(f"{kib} KiB, wire: against Aeron", f"Aeron, {kib} KiB", 1.5, f"{US}, {kib} KiB")
            for kib in LARGE_SIZES
        ],
    ),
    Case(
        "round-trip",
        "Round trip, 64 bytes",
        "One message in flight, with every side busy-polling. pgmcast's batching is left on.",
        {
            "Bare UDP": kernel_round_trip,
            US: round_trip(SPINNING.given("window=1024")),
            "Aeron": aeron_round_trip,
            "OpenPGM": round_trip(OPENPGM),
        },
        [P50, P99, P999],
        [
            Target("Round trip p50: against bare UDP", ratio("p50", US, "Bare UDP"), "≤", 1.15),
            Target("Round trip p50: against Aeron", ratio("p50", US, "Aeron"), "≤", 1),
            Target("Round trip p99: against OpenPGM", ratio("p99", US, "OpenPGM"), "<", 1),
        ],
    ),
]
CASES = [replace(case, is_brief=True) for case in BRIEF_CASES]
