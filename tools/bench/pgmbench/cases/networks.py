"""Parity, congestion control, redundant paths and unicast."""

import time
from pathlib import Path

from ..lan import RECEIVER_CPU, SENDER_CPU, Absent, Lan
from ..model import Case, Column, Sample, Side, Target, median, ratio, summary
from ..rig import Rig
from ..sides import GROUP, PGMCAST, Stream
from ..transfers import transfer
from ..units import bit_rate, nanoseconds, percent, whole
from .common import DELIVERED, GOODPUT, P50, P99, all_delivered
from .groups import PARITY, REPAIRS, TRANSFER_COLUMNS, copies_are_whole

ENDPOINT = f"epgm://eth0;{GROUP}:7500"
LINK = 100e6
# Without some delay, TCP takes the switch's queue for its own host's and holds back.
BOTTLENECK = "--rate 100mbit --delay 1"
FAR_BOTTLENECK = "--rate 100mbit --delay 20"
TCP_SECONDS = 8
TCP_KINDS = Path("/proc/sys/net/ipv4/tcp_available_congestion_control")
FAR = "--delay 20 --loss 2"


def fifty_receivers(options: str) -> Stream:
    driver = PGMCAST.given(f"rate=30Mbit&burst=16&{options}")
    return Stream(driver, "--size 1400 --count 2560", "--hosts 51 --loss 2", receivers=50)


def far_away(options: str) -> Side:
    driver = PGMCAST.given(f"rate=unlimited&{options}")
    stream = Stream(driver, "--size 1400 --interval 50us --time 1.5s", FAR)

    def run(rig: Rig) -> Sample:
        time.sleep(0.1)  # the last run's packets are still on their way
        return stream(rig)

    return run


def file_alone(rig: Rig) -> Sample:
    sample = transfer(25_000_000, BOTTLENECK, 1, ENDPOINT)(rig)
    return sample | {"share": sample.get("goodput", 0) / LINK}


def beside_tcp(kind: str, path: str) -> Side:
    stream = Stream(PGMCAST.given("congestion=on"), f"--size 1400 --time {TCP_SECONDS}s", path)

    def run(rig: Rig) -> Sample:
        if kind not in TCP_KINDS.read_text().split():
            raise Absent(f"the kernel has no {kind}")
        lan = rig.lan(path)
        server = lan.start(2, RECEIVER_CPU, ["iperf3", "--server", "--one-off", "--forceflush"])
        server.until(lambda: "listening" in server.out())
        flags = f"--client 10.77.0.2 --congestion {kind} --time {TCP_SECONDS} --json"
        client = lan.start(1, SENDER_CPU, ["iperf3", *flags.split()])
        sample = stream(rig)
        tcp = client.succeed().report()["end"]["sum_received"]["bits_per_second"]
        return sample | {"share": sample["goodput"] / LINK, "tcp": tcp, "tcp_share": tcp / LINK}

    return run


RIVALS = {
    f"Beside {kind.upper()}, {trip}": beside_tcp(kind, path)
    for trip, path in (("2 ms", BOTTLENECK), ("40 ms", FAR_BOTTLENECK))
    for kind in ("cubic", "bbr")
}


def cut_first_path(lan: Lan) -> None:
    time.sleep(0.4)
    lan.shell(0, "ip link set port2 down")


def cut_path(rig: Rig) -> Sample:
    driver = PGMCAST.given("rate=200Mbit&redundant=eth1")
    stream = Stream(driver, "--size 1400 --time 0.8s", "--second-lan", during=cut_first_path)
    try:
        sample = stream(rig)
    finally:
        rig.end_case()
    return sample | {
        key: sample["receiver"][f"pgm_{key}"] for key in ("path1_packets", "path2_packets")
    }


CASES = [
    Case(
        "parity",
        "Parity on demand",
        "2,560 messages of 1,400 bytes at 30 Mbit/s, to 50 hosts that each lose 2%. One parity "
        "packet repairs a different loss at each receiver.",
        {"Plain repair": fifty_receivers("fec=off"), "`fec=32`": fifty_receivers("fec=32")},
        [REPAIRS, Column("naks", "NAKs", whole), DELIVERED],
        [
            Target(
                "50 receivers, 2% loss: repairs with parity, against plain",
                ratio("repairs", "`fec=32`", "Plain repair"),
                "≤",
                0.5,
            )
        ],
    ),
    Case(
        "distance",
        "Proactive parity over a long path",
        "20,000 messages a second of 1,400 bytes, with 20 ms each way and 2% loss. The delay comes "
        "from a program that cannot carry pgmcast's top rate, so the rate with parity is measured "
        "without it, under [loss](#loss).",
        {"Plain repair": far_away("fec=off"), f"`{PARITY}`": far_away(PARITY)},
        [P50, P99, REPAIRS, DELIVERED],
        [
            Target(
                "20 ms, 2% loss: p99 with plain repair",
                median("Plain repair", "p99"),
                "<",
                130e6,
                nanoseconds,
            ),
            Target(
                "20 ms, 2% loss: p99 with 25% parity, against plain",
                ratio("p99", f"`{PARITY}`", "Plain repair"),
                "≤",
                0.25,
            ),
        ],
    ),
    Case(
        "congestion",
        "A bottleneck, with no rate set",
        "100 Mbit/s with a 20 ms queue. Alone, `pgmcat` carries 25 MB over a round trip of 2 ms, "
        f"timed from its start. Then `pgmperf` with `congestion=on` runs for {TCP_SECONDS} s "
        "beside one flow of the kernel's TCP, which starts just before it.",
        {"Alone": file_alone, **RIVALS},
        [
            GOODPUT,
            Column("share", "Share of the link", percent),
            Column("tcp", "TCP", bit_rate),
            Column("tcp_share", "TCP's share", percent),
        ],
        [
            Target("Bottleneck: a file's share", median("Alone", "share"), "≥", 0.8, percent),
            *(
                Target(f"{side}: {whose} share", median(side, key), "≥", 0.25, percent)
                for side in RIVALS
                for whose, key in (("pgmcast's", "share"), ("TCP's", "tcp_share"))
            ),
        ],
    ),
    Case(
        "paths",
        "One of two paths is cut",
        "200 Mbit/s with `redundant=eth1`. The receiver's first link goes down in mid-stream.",
        {"pgmcast": cut_path},
        [
            DELIVERED,
            Column("naks", "NAKs", whole),
            Column("path1_packets", "Packets on the first", whole),
            Column("path2_packets", "On the second", whole),
        ],
        [
            all_delivered("pgmcast", "Path cut: delivered"),
            Target("Path cut: NAKs, worst run", summary("pgmcast", "naks", max), "≤", 0, whole),
        ],
    ),
    Case(
        "unicast",
        "No multicast",
        "`pgmcat` carries 10 MB by unicast to 3 hosts that each lose 5%, with `rate=200Mbit`, on "
        "a LAN that blocks multicast.",
        {
            "pgmcast": transfer(
                10_000_000,
                "--hosts 4 --loss 5 --no-multicast",
                3,
                f"{ENDPOINT}?rate=200Mbit&unicast=on",
                "&to=10.77.0.2,10.77.0.3,10.77.0.4",
            )
        },
        TRANSFER_COLUMNS,
        [copies_are_whole("Multicast blocked, 5% loss", "pgmcast", 3)],
    ),
]
