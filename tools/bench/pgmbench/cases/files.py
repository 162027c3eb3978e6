"""pgmcat with no options, beside UFTP and udpcast, and over a long path."""

from ..model import Case, Column, Sample, Target, median, ratio
from ..rig import Rig
from ..transfers import carry, counting_pgmcat, pgmcat, udpcast, uftp
from ..units import percent
from .groups import TRANSFER_COLUMNS, copies_are_whole
from .networks import ENDPOINT, LINK

US, UNTOLD = "pgmcat", "pgmcat, not told"
LANS = {"no loss": "--hosts 4", "2% loss": "--hosts 4 --loss 2"}
COPIERS = {
    US: counting_pgmcat(ENDPOINT),
    UNTOLD: pgmcat(ENDPOINT),
    "UFTP": uftp("-R -1 -r 0.01:0.001:0.01 -b 1440 -B 4194304"),
    "udpcast": udpcast(
        "--full-duplex --min-slice-size 1024 --slice-size 1024 --max-slice-size 1024"
    ),
}


def over_a_long_path(rig: Rig) -> Sample:
    lan = "--rate 100mbit --delay 20 --loss 2"
    sample = carry(COPIERS[UNTOLD], 100_000_000, lan, 1, timeout=60)(rig)
    return sample | {"share": sample.get("goodput", 0) / LINK}


def faster(side: str, other: str) -> Target:
    return Target(f"{side}, against {other}", ratio("goodput", side, other), "≥", 1.5)


CASES = [
    Case(
        "copiers",
        "200 MB to 3 hosts",
        "`pgmcat` has no options, and the peers have the best settings that trials found. Each "
        "sender is told how many receivers to expect. One that is not told waits 200 ms for "
        "them. The time runs from the sender's "
        "start until the last copy is whole. Files are in memory, and the receivers share one "
        "processor.",
        {
            f"{name}, {loss}": carry(copier, 200_000_000, lan, 3, timeout=60)
            for loss, lan in LANS.items()
            for name, copier in COPIERS.items()
        },
        TRANSFER_COLUMNS,
        [
            faster(f"{US}, {loss}", f"{name}, {loss}")
            for loss in LANS
            for name in COPIERS
            if name not in (US, UNTOLD)
        ],
    ),
    Case(
        "long-path",
        "100 MB over a long path with loss",
        "`pgmcat` has no options. The path has 100 Mbit/s, a round trip of 40 ms and 2% loss each "
        "way. The time runs from the sender's start.",
        {US: over_a_long_path},
        [*TRANSFER_COLUMNS, Column("share", "Share of the link", percent)],
        [
            copies_are_whole("Long path", US, 1),
            Target("Long path: share of the link", median(US, "share"), "≥", 0.75, percent),
        ],
    ),
]
