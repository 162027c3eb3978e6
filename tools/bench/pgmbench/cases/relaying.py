"""What choosing by topic costs a receiver, and how much a relay carries."""

from dataclasses import replace

from ..lan import BUILD, RECEIVER_CPU, SENDER_CPU, Lan, Program
from ..model import Case, Column, Sample, Side, Target, ratio
from ..rig import OFFLOAD, Rig
from ..sides import PGMCAST, SHORT, Driver, summarize
from ..units import count, percent
from .common import DELIVERED, RATE

PREFIXES = 10_000
ALL, CHOSEN = "No `topics`", f"{PREFIXES:,} prefixes"
DIRECT, SHARING, RELAYED = "Direct", "Direct, on one processor", "Through a relay"
STEADY = PGMCAST.given("rate=unlimited&flow=on&window=4MiB&service=off&busy-poll=off")
CAPACITY = Column("capacity", "A second of its own processor time", count)
LAN = f"{OFFLOAD} --hosts 3"


def stream(
    lan: Lan, source: Driver, receiver: Driver, flags: str, receiver_cpu: int = RECEIVER_CPU
) -> Sample:
    command = receiver.command("recv", f"{SHORT.warmup_flag} --timeout 3s")
    receiving = lan.start(2, receiver_cpu, command).listening()
    sending = source.start(lan, 1, "send", f"{flags} {SHORT.time_flag} {SHORT.warmup_flag}")
    received = receiving.report()
    sample = summarize([sending.interrupt().report()], [received])
    return sample | {"capacity": sample["rate"] * received["seconds"] / received["cpu_seconds"]}


def choosing(options: str, size: int) -> dict[str, Side]:
    source = STEADY.given(options)
    prefixes = ",".join(f"t{number:07}" for number in range(PREFIXES))
    flags = f"--size {size} --topics {PREFIXES} --batch 1"

    def side(receiver: Driver) -> Side:
        return lambda rig: stream(rig.lan(LAN), source, receiver, flags)

    return {ALL: side(source), CHOSEN: side(source.given(f"topics={prefixes}"))}


def processor_seconds(program: Program) -> float:
    with open(f"/proc/{program.process.pid}/schedstat") as times:
        return int(times.read().split()[0]) / 1e9


def relaying(options: str, size: int, lan_flags: str = LAN) -> dict[str, Side]:
    near = STEADY.given(options)
    far = replace(near, port=7502)
    flags = f"--size {size}"

    def relayed(rig: Rig) -> Sample:
        lan = rig.lan(lan_flags)
        command = [BUILD / "bin/pgmrelay", near.endpoint(), far.endpoint()]
        relay = lan.start(3, RECEIVER_CPU, command)
        relay.until(lambda: "waiting" in relay.err())
        sample = stream(lan, near, far, flags, SENDER_CPU)
        return sample | {"capacity": sample["receiver"]["messages"] / processor_seconds(relay)}

    return {
        DIRECT: lambda rig: stream(rig.lan(lan_flags), near, near, flags),
        SHARING: lambda rig: stream(rig.lan(lan_flags), near, near, flags, SENDER_CPU),
        RELAYED: relayed,
    }


def shares(side: str, other: str) -> list[Target]:
    return [
        Target(
            f"{column.heading}, share of {other}", ratio(column.key, side, other), "≥", 0.8, percent
        )
        for column in (RATE, CAPACITY)
    ]


RELAY_TARGETS = [
    *shares(RELAYED, DIRECT),
    Target(
        f"{RATE.heading}, share of {SHARING}", ratio(RATE.key, RELAYED, SHARING), "≥", 0.8, percent
    ),
]

CASES = [
    Case(
        "topics",
        "Topics, 1,400 bytes, offload",
        "Each message has another of 10,000 topics, and every one of them is wanted, which is the "
        "most work. The second column is the receiver's.",
        choosing("", 1400),
        [RATE, CAPACITY, DELIVERED],
        shares(CHOSEN, ALL),
    ),
    Case(
        "topics-small",
        "Topics, 64 B, bundled, offload",
        "The same with bundles, in which no two neighbours share a topic.",
        choosing("bundle=on", 64),
        [RATE, CAPACITY, DELIVERED],
        shares(CHOSEN, ALL),
    ),
    Case(
        "relay",
        "Relay, 1,400 bytes, wire",
        "In the first row the source and the receiver have a processor each. In the others they "
        "share one, and in the last the relay has the other, so the second row is the most that "
        "any relay could show on two processors. The second column is the receiver's, and in the "
        "last row the relay's.",
        relaying("", 1400, "--hosts 3"),
        [RATE, CAPACITY, DELIVERED],
        RELAY_TARGETS,
    ),
    Case(
        "relay-offload",
        "Relay, 1,400 bytes, offload",
        "The same with processor cost only. A relay's one thread does a receiver's work and a "
        "source's.",
        relaying("", 1400),
        [RATE, CAPACITY, DELIVERED],
        RELAY_TARGETS,
    ),
    Case(
        "relay-small",
        "Relay, 64 B, bundled, offload",
        "The same with bundles, which the relay passes on whole.",
        relaying("bundle=on", 64),
        [RATE, CAPACITY, DELIVERED],
        RELAY_TARGETS,
    ),
]
