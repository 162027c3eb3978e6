"""Two processes of one host: shared memory beside loopback, a Unix socket pair and Aeron's IPC."""

from dataclasses import replace

from ..aeron import AERON_IPC, AERON_IPC_ECHO, against_aeron
from ..lan import BUILD
from ..model import HEADLINE_TURNS, Case, Target, ratio
from ..rig import WIRE
from ..sides import DEFAULT, LONG, SPINNING, Driver, flat_out, paced, round_trip
from .common import AS_IT_COMES, DELIVERED, GOODPUT, P50, P99, P999, RATE, TUNED

POLLING = f"{AS_IT_COMES}, `busy-poll=on`"
SLEEPING = f"{AS_IT_COMES}, `busy-poll=off`"
UNCHECKED = f"{AS_IT_COMES}, no flow control"
LOOPBACK = "pgmcast on `epgm://lo`, `busy-poll=on`"
LOOPBACK_STREAM = "pgmcast on `epgm://lo`, tuned"
PAIR = "Unix socket pair"

IPC = replace(DEFAULT, scheme="ipc", options="")
IPC_TUNED = replace(SPINNING, scheme="ipc", options="busy-poll=on&service=off&loop=off")
ON_LOOPBACK = replace(DEFAULT, network="lo").given("busy-poll=on")
UNIX = Driver(BUILD / "bench/perf_unix", "", scheme="unix", network="lo")

CASES = [
    Case(
        "ipc-round-trip",
        "Round trip on one host, 64 bytes",
        "One message is in flight, over `ipc://` unless a row says otherwise. The default row and "
        "the Unix sockets make blocking calls, in which pgmcast spins for as long as answers come "
        "quickly; with `busy-poll=off` it always sleeps. The other rows busy-poll.",
        {
            AS_IT_COMES: round_trip(IPC),
            SLEEPING: round_trip(IPC.given("busy-poll=off")),
            PAIR: round_trip(UNIX),
            POLLING: round_trip(IPC.given("busy-poll=on")),
            TUNED: round_trip(IPC_TUNED.given("window=1024&batch=off&bundle=off")),
            LOOPBACK: round_trip(ON_LOOPBACK),
            **AERON_IPC_ECHO.round_trip(),
        },
        [P50, P99, P999],
        [
            Target(
                f"p50 of {AS_IT_COMES}, against {PAIR}", ratio("p50", AS_IT_COMES, PAIR), "<", 1
            ),
            Target(
                f"p50 of {POLLING}, against loopback", ratio("p50", POLLING, LOOPBACK), "≤", 0.1
            ),
            Target(f"p50 of {TUNED}, against Aeron", against_aeron("p50", TUNED), "≤", 1),
        ],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "ipc-small",
        "64 bytes on one host, flat out",
        "Over `ipc://` unless a row says otherwise. pgmcast has `flow=on`, since Aeron's IPC and "
        "the Unix sockets always wait for their reader.",
        {
            AS_IT_COMES: flat_out(IPC.given("flow=on"), 64, WIRE, LONG),
            TUNED: flat_out(IPC_TUNED.given("flow=on&window=1MiB"), 64, WIRE, LONG),
            **AERON_IPC.flat_out(64, WIRE, LONG),
            UNCHECKED: flat_out(IPC, 64, WIRE, LONG),
            LOOPBACK_STREAM: flat_out(
                replace(SPINNING, network="lo").given("loop=on&bundle=on&flow=on&window=4MiB"), 64
            ),
            PAIR: flat_out(UNIX, 64),
        },
        [RATE, GOODPUT, DELIVERED],
        [Target(f"{TUNED}, against Aeron", against_aeron("rate", TUNED), "≥", 1)],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "ipc-sparse",
        "Delivery time on one host, to a reader that sleeps",
        "64 bytes come every millisecond, which is too seldom for a blocking call to spin.",
        {AS_IT_COMES: paced(IPC, 64, "1ms"), PAIR: paced(UNIX, 64, "1ms")},
        [P50, P99, DELIVERED],
    ),
]
