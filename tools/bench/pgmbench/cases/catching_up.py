"""Catching up from a journal, and what that costs the live stream."""

import shutil
import time
from pathlib import Path

from ..lan import BUILD, SENDER_CPU, RunFailed
from ..model import Case, Column, Sample, Side, Target, ratio, summary
from ..rig import WIRE, Rig
from ..sides import PGMCAST, SHORT, Driver, summarize
from ..units import nanoseconds, percent
from .common import DELIVERED, GOODPUT, P99, RATE, all_delivered

UNICAST, REPLAY = "Unicast", "From a journal"
ALONE, BESIDE = "Alone", "Beside ten that catch up"
BEHIND = Column("behind", "Time until live", nanoseconds)
PACKET_BITS = 8 * 1480
HEAD_START, CHASE_SECONDS, PATIENCE = 1, 5, 60
SOURCE = PGMCAST.given("rate=unlimited")
TO_ONE = SOURCE.given("unicast=on&flow=on")


def empty_journal(rig: Rig) -> Path:
    shutil.rmtree(rig.folder / "served", ignore_errors=True)
    return rig.folder / "served"


def unicast(driver: Driver, size: int) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(WIRE)
        receiver = driver.start(lan, 2, "recv", SHORT.warmup_flag).listening()
        flags = f"--size {size} {SHORT.time_flag}"
        sender = driver.given("to=10.77.0.2").start(lan, 1, "send", flags)
        received = receiver.report()
        return summarize([sender.interrupt().report()], [received])

    return run


def replay(driver: Driver, size: int, messages: int) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(WIRE)
        source = driver.given(f"journal={empty_journal(rig)}")
        flags = f"--size {size} --count {messages}"
        sent = source.given("linger=0").start(lan, 1, "send", flags).report()
        lan.start(1, SENDER_CPU, [BUILD / "bin/pgmcat", "send", "--lines", source.endpoint()])
        receiver = PGMCAST.given("join=oldest").start(lan, 2, "recv", SHORT.warmup_flag)
        return summarize([sent], [receiver.report()])

    return run


def replay_case(name: str, title: str, options: str, size: int, messages: int) -> Case:
    return Case(
        name,
        title,
        "The first row is a live stream to one receiver under flow control. In the second, a "
        "source that sends nothing more serves its journal, which is in memory, to a new receiver.",
        {
            UNICAST: unicast(TO_ONE.given(options), size),
            REPLAY: replay(SOURCE.given(options), size, messages),
        },
        [RATE, GOODPUT, DELIVERED],
        [
            Target("Share of unicast", ratio("rate", REPLAY, UNICAST), "≥", 0.8, percent),
            all_delivered(REPLAY, "Delivered from the journal"),
        ],
    )


def chase(rig: Rig) -> Sample:
    top = unicast(TO_ONE, 1400)(rig)["rate"]
    lan = rig.lan(WIRE)
    rate = int(top / 2 * PACKET_BITS)
    source = SOURCE.given(f"journal={empty_journal(rig)}&rate={rate}bit&window=4MiB")
    sender = lan.start(1, None, source.command("send", f"--size 1400 --time {CHASE_SECONDS}s"))
    time.sleep(HEAD_START)
    received = PGMCAST.given("join=oldest").start(lan, 2, "recv").report(PATIENCE)
    sent = sender.interrupt().report()
    return summarize([sent], [received]) | {
        "share": sent["messages_per_second"] / top,
        # One that is not live before the stream ends has been behind all its life.
        "behind": received.get("pgm_catch_up_seconds", received["seconds"]) * 1e9,
    }


def live_beside(late: int) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(WIRE)
        source = SOURCE.given(f"journal={empty_journal(rig)}&rate=100Mbit&window=4MiB")
        live = PGMCAST.start(lan, 2, "recv", f"--warmup {HEAD_START}s").listening()
        sender = source.start(lan, 1, "send", f"--size 1400 --time {HEAD_START + 2}s")
        time.sleep(HEAD_START)
        others = [PGMCAST.given("join=oldest").start(lan, 2, "recv") for _ in range(late)]
        received = live.report()
        caught_up = [other.report(PATIENCE)["messages"] for other in others]
        sent = sender.interrupt().report()
        if any(messages != sent["messages"] for messages in caught_up):
            raise RunFailed(f"of {sent['messages']} messages, those that caught up got {caught_up}")
        return summarize([sent], [received])

    return run


CASES = [
    # Enough messages for a replay to last about as long as the stream that it is compared with.
    replay_case("catch-up", "Catching up, 1,400 bytes, wire", "", 1400, 360_000),
    replay_case("catch-up-small", "Catching up, 64 B, bundled, wire", "bundle=on", 64, 7_000_000),
    Case(
        "catch-up-chase",
        "Reaching a live stream",
        f"A source with a journal sends 1,400-byte messages for {CHASE_SECONDS} s, at half the "
        f"rate that unicast has just reached. After {HEAD_START} s a receiver starts from the "
        "oldest. Unicast took a whole processor, so on one the live stream would leave its replay "
        "less than half of that rate. The source may therefore use the receiver's processor too.",
        {REPLAY: chase},
        [Column("share", "Live rate, of unicast", percent), BEHIND, DELIVERED],
        [
            Target(
                "Time until live, worst run",
                summary(REPLAY, "behind", max),
                "<",
                (CHASE_SECONDS - HEAD_START) * 1e9,
                nanoseconds,
            ),
            all_delivered(REPLAY, "Delivered"),
        ],
    ),
    Case(
        "catch-up-crowd",
        "A live receiver beside ten that catch up",
        f"A source with a journal sends 1,400-byte messages at 100 Mbit/s. After {HEAD_START} s "
        "ten receivers start from the oldest, on the processor of the live one, whose figures "
        "these are.",
        {ALONE: live_beside(0), BESIDE: live_beside(10)},
        [RATE, DELIVERED, P99],
        [
            Target("Rate, share of that alone", ratio("rate", BESIDE, ALONE), "≥", 0.98, percent),
            all_delivered(BESIDE, "Delivered live"),
        ],
    ),
]
