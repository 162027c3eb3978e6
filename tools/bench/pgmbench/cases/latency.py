"""Round trips and delivery times, by default and tuned."""

from ..aeron import AERON, against_aeron
from ..model import HEADLINE_TURNS, Case, Target, ratio, ratio_to_best
from ..sides import DEFAULT, OPENPGM, SPINNING, kernel_round_trip, paced, round_trip
from .common import AS_IT_COMES, DELIVERED, P50, P99, P999, TUNED

BARE = "Bare UDP"
BUNDLING = f"{AS_IT_COMES}, `bundle=on`"
POLLING = f"{AS_IT_COMES}, `busy-poll=on`"
UNBATCHED = f"{AS_IT_COMES}, `batch=off`"
EAGER = f"{TUNED}, SPM after 20 µs"
EAGER_OPENPGM = "OpenPGM, SPM after 20 µs"

LOW_LATENCY = SPINNING.given("profile=low-latency")
SERVING = OPENPGM.given("serve-every=1")
LOSSY = "--loss 1"


def within(key: str, side: str, other: str, bound: float) -> Target:
    return Target(f"{key} of {side}, against {other}", ratio(key, side, other), "≤", bound)


def repaired_sooner(side: str, bound: float) -> Target:
    measure = ratio_to_best("p99", side, ("OpenPGM", EAGER_OPENPGM))
    return Target(f"p99 of {side}, against OpenPGM", measure, "≤", bound)


CASES = [
    Case(
        "round-trip",
        "Round trip, 64 bytes",
        "One message is in flight. The first two rows sleep while they wait, and the others "
        "busy-poll. pgmcast's batching is left on.",
        {
            AS_IT_COMES: round_trip(DEFAULT),
            BUNDLING: round_trip(DEFAULT.given("bundle=on")),
            POLLING: round_trip(DEFAULT.given("busy-poll=on")),
            TUNED: round_trip(SPINNING.given("window=1024")),
            **AERON.round_trip(),
            "OpenPGM": round_trip(OPENPGM),
            BARE: kernel_round_trip,
        },
        [P50, P99, P999],
        [
            within("p50", BUNDLING, AS_IT_COMES, 1.3),
            *(
                Target(f"{key} of {side}, against Aeron", against_aeron(key, side), "≤", 1)
                for side in (POLLING, TUNED)
                for key in ("p50", "p99.9")
            ),
            within("p50", TUNED, BARE, 1.15),
            within("p99", TUNED, "OpenPGM", 1),
        ],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "paced",
        "Delivery time of 64 bytes every 10 µs",
        "Delivery time runs from when a message was due, so a sender that falls behind is charged "
        "for it. This pace is close to all that the kernel takes one packet at a time.",
        {
            AS_IT_COMES: paced(DEFAULT, 64, "10us"),
            UNBATCHED: paced(DEFAULT.given("batch=off"), 64, "10us"),
            BUNDLING: paced(DEFAULT.given("bundle=on"), 64, "10us"),
            TUNED: paced(SPINNING, 64, "10us"),
        },
        [P50, P99, P999, DELIVERED],
        [within("p50", AS_IT_COMES, UNBATCHED, 1.5)],
        turns=HEADLINE_TURNS,
    ),
    Case(
        "repair-time",
        "Delivery time through 1% loss",
        "10,000 messages a second of 1,400 bytes are delivered in order. OpenPGM has a NAK "
        "back-off of 0.2 ms and repeats after 1 ms; pgmcast has `profile=low-latency`. A loss "
        "shows only when the next message or a heartbeat SPM comes. An SPM soon after each message "
        "shows it sooner, and doubles the packets.",
        {
            AS_IT_COMES: paced(DEFAULT.given("profile=low-latency"), 1400, "100us", LOSSY),
            TUNED: paced(LOW_LATENCY, 1400, "100us", LOSSY),
            "OpenPGM": paced(SERVING, 1400, "100us", LOSSY),
            EAGER: paced(LOW_LATENCY.given("heartbeat=20us,250us,2ms"), 1400, "100us", LOSSY),
            EAGER_OPENPGM: paced(SERVING.given("heartbeat=20"), 1400, "100us", LOSSY),
        },
        [P50, P99, P999, DELIVERED],
        [
            repaired_sooner(AS_IT_COMES, 0.3),
            repaired_sooner(TUNED, 0.3),
            repaired_sooner(EAGER, 0.2),
        ],
        turns=HEADLINE_TURNS,
    ),
]
