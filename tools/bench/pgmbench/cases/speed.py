"""Throughput with no loss, by default and tuned, beside the peers."""

from dataclasses import replace

from ..aeron import AERON, against_aeron
from ..model import HEADLINE_TURNS, Case, Side, Target, median, ratio
from ..plots import rate_bars
from ..rig import OFFLOAD, WIRE
from ..sides import DEFAULT, LONG, OPENPGM, SHORT, SPINNING, ZEROMQ, Length, flat_out, kernel
from ..units import digits, percent
from .common import AS_IT_COMES, DELIVERED, GOODPUT, RATE, TUNED

FAST = SPINNING.given("window=16MiB")
# In offload mode a window lasts a few milliseconds, so the sender must wait for its reader.
FASTEST = SPINNING.given("window=4MiB&flow=on")
AERON_OFFLOAD = replace(AERON, term="4m", flow="min")
RATES = [RATE, GOODPUT, DELIVERED]
LARGE_SIZES = (4, 16, 64)

SEGMENTS = "Kernel, `UDP_SEGMENT`"
SUPER_PACKETS = "Kernel, `UDP_SEGMENT` and `UDP_GRO`"
SENDMMSG = "Kernel, `sendmmsg`"
UNCHECKED = f"{AS_IT_COMES}, no flow control"
ZEROMQ_ROW = "ZeroMQ on OpenPGM"


def faster(side: str, other: str, bound: float) -> Target:
    return Target(f"{side}, against {other}", ratio("rate", side, other), "≥", bound)


def faster_than_aeron(bound: float, suffix: str = "") -> Target:
    side = TUNED + suffix
    return Target(f"{side}, against Aeron", against_aeron("rate", side, suffix), "≥", bound)


def share_of_kernel(side: str, other: str, bound: float) -> Target:
    return Target(f"{side}, share of the kernel's", ratio("rate", side, other), "≥", bound, percent)


def bundled_sides(sizes: str, length: Length) -> dict[str, Side]:
    return {
        AS_IT_COMES: flat_out(DEFAULT.given("bundle=on"), sizes, WIRE, length),
        TUNED: flat_out(FAST.given("bundle=on"), sizes, WIRE, length),
        **AERON.flat_out(sizes, WIRE, length),
        ZEROMQ_ROW: flat_out(ZEROMQ.given("queue=5000"), sizes, WIRE, length),
    }


def large_sides(kib: int) -> dict[str, Side]:
    size = kib << 10
    sides = {AS_IT_COMES: flat_out(DEFAULT, size), TUNED: flat_out(FAST, size)}
    return {f"{name}, {kib} KiB": side for name, side in (sides | AERON.flat_out(size)).items()}


CASES = [
    Case(
        "wire",
        "1,400 bytes, wire",
        "Each message fills a packet.",
        {
            AS_IT_COMES: flat_out(DEFAULT, 1400, WIRE, LONG),
            SEGMENTS: kernel("gso", 1400, WIRE, LONG),
            TUNED: flat_out(FAST, 1400, WIRE, LONG),
            **AERON.flat_out(1400, WIRE, LONG),
            "OpenPGM": flat_out(OPENPGM, 1400, WIRE, LONG),
            ZEROMQ_ROW: flat_out(ZEROMQ, 1400, WIRE, LONG),
        },
        RATES,
        [
            share_of_kernel(AS_IT_COMES, SEGMENTS, 0.9),
            share_of_kernel(TUNED, SEGMENTS, 0.85),
            faster_than_aeron(1.7),
            faster(TUNED, "OpenPGM", 2.4),
        ],
        rate_bars,
        turns=HEADLINE_TURNS,
    ),
    Case(
        "offload",
        "1,400 bytes, offload",
        "This is processor cost only. pgmcast has `flow=on`, except in the row that shows what a "
        "receiver gets from a source that does not wait for it. The peers send one packet at a "
        "time, so they gain nothing here.",
        {
            AS_IT_COMES: flat_out(DEFAULT.given("flow=on"), 1400, OFFLOAD, LONG),
            SUPER_PACKETS: kernel("gso", 1400, OFFLOAD, LONG),
            TUNED: flat_out(FASTEST, 1400, OFFLOAD, LONG),
            UNCHECKED: flat_out(DEFAULT, 1400, OFFLOAD, LONG),
            **AERON_OFFLOAD.flat_out(1400, OFFLOAD, LONG),
            "OpenPGM": flat_out(OPENPGM, 1400, OFFLOAD, LONG),
        },
        RATES,
        [
            share_of_kernel(AS_IT_COMES, SUPER_PACKETS, 0.6),
            share_of_kernel(TUNED, SUPER_PACKETS, 0.8),
            Target(f"{UNCHECKED}, delivered", median(UNCHECKED, "delivered"), "≥", 1, percent),
            faster(TUNED, "OpenPGM", 10),
        ],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "small",
        "64 B, bundled, wire",
        "pgmcast has `bundle=on`; Aeron and ZeroMQ always pack small messages. The kernel's row "
        "counts packets of 1,400 bytes, and 21 messages fit one of pgmcast's.",
        bundled_sides("64", LONG) | {SEGMENTS: kernel("gso", 1400, WIRE, LONG)},
        RATES,
        [
            Target(
                f"{AS_IT_COMES}, messages for each packet of the kernel's",
                ratio("rate", AS_IT_COMES, SEGMENTS),
                "≥",
                17,
                digits,
            ),
            faster_than_aeron(3),
            faster(TUNED, ZEROMQ_ROW, 5),
        ],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "mixed",
        "12-50 B, bundled, wire",
        "Sizes are spread evenly over the range of ITCH market-data messages.",
        bundled_sides("12-50", SHORT),
        RATES,
        [faster_than_aeron(3), faster(TUNED, ZEROMQ_ROW, 5)],
    ),
    Case(
        "small-offload",
        "64 B, bundled, offload",
        "This is processor cost only. pgmcast has `bundle=on&flow=on`.",
        {
            AS_IT_COMES: flat_out(DEFAULT.given("bundle=on&flow=on"), 64, OFFLOAD),
            TUNED: flat_out(FASTEST.given("bundle=on"), 64, OFFLOAD),
            **AERON_OFFLOAD.flat_out(64, OFFLOAD),
        },
        RATES,
        [faster_than_aeron(10)],
    ),
    Case(
        "unbundled",
        "12-50 B, not bundled, wire",
        "Packets of unequal size cannot share a `UDP_SEGMENT` run, so `sendmmsg` is the ceiling.",
        {
            AS_IT_COMES: flat_out(DEFAULT, "12-50"),
            SENDMMSG: kernel("sendmmsg", "12-50"),
            TUNED: flat_out(FAST, "12-50"),
        },
        RATES,
        [share_of_kernel(TUNED, SENDMMSG, 0.9)],
    ),
    Case(
        "large",
        "4, 16 and 64 KiB, wire",
        "Both libraries cut messages into packets and put them together again.",
        {name: side for kib in LARGE_SIZES for name, side in large_sides(kib).items()},
        RATES,
        [faster_than_aeron(1.5, f", {kib} KiB") for kib in LARGE_SIZES],
    ),
    Case(
        "libpgm",
        "A program built for OpenPGM, 1,400 bytes, wire",
        "One binary, which calls `pgm_send` once a message, runs on each library. It gets pgmcast "
        "through `LD_LIBRARY_PATH`, and `batch=on` through `PGM_OPTIONS`.",
        {
            "On OpenPGM": flat_out(OPENPGM, 1400),
            "On pgmcast": flat_out(OPENPGM.on_pgmcast(), 1400),
            "On pgmcast, `batch=on`": flat_out(OPENPGM.on_pgmcast("batch=on"), 1400),
        },
        RATES,
        [faster("On pgmcast", "On OpenPGM", 1), faster("On pgmcast, `batch=on`", "On OpenPGM", 2)],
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
            faster("On pgmcast", "On OpenPGM", 1),
            faster("On pgmcast, `batch=on`", "On OpenPGM", 1.5),
        ],
    ),
]
