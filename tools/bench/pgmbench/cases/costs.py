"""Memory, wake-ups, growth with size, and the parts of the packet path."""

import re
import resource
import time
from dataclasses import replace
from pathlib import Path

from ..lan import BUILD, SENDER_CPU, Program
from ..model import Case, Column, Sample, Side, Target, ratio, summary
from ..rig import OFFLOAD, WIRE, Rig
from ..sides import OPENPGM, PGMCAST, SPINNING, Driver, Stream, flat_out
from ..units import digits, nanoseconds, percent, size, whole
from .common import DELIVERED, RATE
from .speed import FASTEST

IDLE_SECONDS = 1.0
BUSY = PGMCAST.given("rate=unlimited&flow=on&window=4MiB")
TOP_FLAGS = "--json --follow --interval 300ms"
SENDER_MEMORY = Column("sender_memory", "Sender's memory", size)
RECEIVER_MEMORY = Column("receiver_memory", "Receiver's", size)
EACH = Column("each", "Time for each", nanoseconds)


def with_costs(stream: Stream) -> Side:
    def run(rig: Rig) -> Sample:
        sample = stream(rig)
        return sample | {
            "each": 1e9 / sample["rate"],
            "sender_memory": sample["sender"]["peak_memory_bytes"],
            "receiver_memory": sample["receiver"]["peak_memory_bytes"],
        }

    return run


def full_window(driver: Driver) -> Side:
    flags = "--size 64 --count 100k"
    return with_costs(Stream(driver.given("window=100000"), flags, OFFLOAD, both=""))


def wake_ups(program: Program) -> int:
    tasks = Path(f"/proc/{program.process.pid}/task").glob("*/status")
    pattern = re.compile(r"^voluntary_ctxt_switches:\s*(\d+)", re.MULTILINE)
    return sum(int(number) for task in tasks for number in pattern.findall(task.read_text()))


def udp_datagrams_sent(program: Program) -> int:
    table = Path(f"/proc/{program.process.pid}/net/snmp").read_text()
    names, numbers = (line.split() for line in table.splitlines() if line.startswith("Udp:"))
    return int(numbers[names.index("OutDatagrams")])


def idle(rig: Rig) -> Sample:
    driver = PGMCAST.given("spm=100ms&heartbeat=2ms")
    sender = driver.start(rig.lan(WIRE), 1, "send", "--count 2 --interval 60s")
    time.sleep(0.15)

    def just_after_spm() -> tuple[int, int]:
        before = udp_datagrams_sent(sender)
        sender.until(lambda: udp_datagrams_sent(sender) > before)
        time.sleep(0.02)
        return wake_ups(sender), udp_datagrams_sent(sender)

    start = just_after_spm()
    time.sleep(IDLE_SECONDS)
    woken, spms = (after - before for after, before in zip(just_after_spm(), start, strict=True))
    return {"wake_ups": woken, "spms": spms, "others": max(woken - spms, 0)}


def watched(rig: Rig) -> Sample:
    top = rig.lan(OFFLOAD).start(0, SENDER_CPU, [BUILD / "bin/pgmtop", *TOP_FLAGS.split()])
    top.until(top.out)
    return flat_out(FASTEST.given("stats=on"), 1400, OFFLOAD)(rig)


def window_of(packets: int) -> Side:
    driver = SPINNING.given(f"window={packets}&flow=on")
    return with_costs(flat_out(driver, 64, OFFLOAD))


def run_of(messages: str) -> Side:
    driver = FASTEST.given("bundle=on")
    return with_costs(Stream(driver, f"--size 64 --count {messages}", OFFLOAD, both=""))


def allow_all_descriptors() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def crowded(rig: Rig) -> Sample:
    allow_all_descriptors()
    return flat_out(replace(BUSY, program=BUILD / "bench/perf_crowded"), 1400)(rig)


def peers(sources: int) -> Side:
    driver = PGMCAST.given("rate=unlimited&service=off&window=64&stats=off")
    both = f"--streams {sources} --warmup 0.3s"
    stream = Stream(driver, "--size 64 --batch 8 --time 1s", OFFLOAD, both=both)

    def run(rig: Rig) -> Sample:
        allow_all_descriptors()
        sample = stream(rig)
        receiver = sample["receiver"]
        return sample | {
            "each": receiver["cpu_seconds"] * 1e9 / (sample["rate"] * receiver["seconds"]),
            "receiver_memory": receiver["peak_memory_bytes"],
        }

    return run


def grows_little(what: str, larger: str, smaller: str) -> Target:
    return Target(f"Ten times the {what}: time for each", ratio("each", larger, smaller), "≤", 1.5)


def parts(rig: Rig) -> Sample:
    return rig.lan(WIRE).start(0, SENDER_CPU, [BUILD / "bench/microbench"]).succeed().report()


CASES = [
    Case(
        "memory",
        "Memory of a full window",
        "The peak resident memory of the whole sending process, with 100,000 packets of 64 bytes "
        "in its window.",
        {"pgmcast": full_window(SPINNING), "OpenPGM": full_window(OPENPGM)},
        [SENDER_MEMORY],
        [
            Target(
                "Sender's memory: against OpenPGM",
                ratio("sender_memory", "pgmcast", "OpenPGM"),
                "≤",
                0.25,
            )
        ],
    ),
    Case(
        "idle",
        "An idle socket",
        "Wake-ups of all the threads of a source that sends only SPMs, with `spm=100ms`.",
        {"pgmcast": idle},
        [
            Column("spms", "SPMs", whole),
            Column("wake_ups", "Wake-ups", whole),
            Column("others", "Not for an SPM", whole),
        ],
        [
            Target(
                "Idle socket: other wake-ups, worst run",
                summary("pgmcast", "others", max),
                "≤",
                0,
                whole,
            )
        ],
    ),
    Case(
        "crowd",
        "1,000 idle sockets beside a busy one",
        "1,400 bytes on the wire with `rate=unlimited&flow=on&window=4MiB`, blocking calls and "
        "the service thread. In the crowd, both processes also hold 500 senders and 500 "
        "receivers. Those have `heartbeat=2ms`, so that they fall idle at once.",
        {"Alone": flat_out(BUSY, 1400), "In a crowd": crowded},
        [RATE],
        [
            Target(
                "1,000 idle sockets: rate kept",
                ratio("rate", "In a crowd", "Alone"),
                "≥",
                0.97,
                percent,
            )
        ],
        turns=5,
    ),
    Case(
        "statistics",
        "Statistics read from outside",
        "1,400 bytes in offload mode, where the library's share of the cost is largest. `pgmtop` "
        "runs on the sender's processor and reads every 0.3 s.",
        {"`stats=off`": flat_out(FASTEST.given("stats=off"), 1400, OFFLOAD), "Watched": watched},
        [RATE],
        [
            Target(
                "Statistics: rate kept", ratio("rate", "Watched", "`stats=off`"), "≥", 0.98, percent
            )
        ],
        turns=5,
    ),
    Case(
        "scaling",
        "Ten times as much",
        "64-byte messages in offload mode, where the library is most of the cost. The long runs "
        "are bundled. Sources are sockets that take turns to send 8 messages, and their figure is "
        "the receiver's processor time. They share one port, so 1,000 of them spend this whole "
        "run [passing on the receiver's greetings](networks.md#several-sockets-on-one-host).",
        {
            "Window of 10,000": window_of(10_000),
            "Window of 100,000": window_of(100_000),
            "100 sources": peers(100),
            "1,000 sources": peers(1000),
            "10 million messages": run_of("10M"),
            "100 million messages": run_of("100M"),
        },
        [EACH, SENDER_MEMORY, RECEIVER_MEMORY, DELIVERED],
        [
            grows_little("window", "Window of 100,000", "Window of 10,000"),
            grows_little("sources", "1,000 sources", "100 sources"),
            grows_little("run", "100 million messages", "10 million messages"),
            *(
                Target(
                    f"100 million messages against 10 million: {role}'s memory",
                    ratio(f"{role}_memory", "100 million messages", "10 million messages"),
                    "≤",
                    1.1,
                )
                for role in ("sender", "receiver")
            ),
        ],
    ),
    Case(
        "parts",
        "Parts of the packet path",
        "The library's own modules, with no network. Windows hold 4,096 packets.",
        {"all": parts},
        [Column("each", "Nanoseconds a packet", digits)],
        rows=lambda sample: {name: {"each": each} for name, each in sample.items()},
    ),
]
