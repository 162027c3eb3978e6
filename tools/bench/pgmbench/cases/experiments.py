"""A market-data feed, scheduling on a busy host, and a shared link."""

import csv
import math
import statistics
from dataclasses import replace

from ..lan import RECEIVER_CPU, SENDER_CPU
from ..model import Case, Column, Sample, Side, Target, median
from ..plots import coarse, feed_histograms, scatter
from ..rig import WIRE, Rig
from ..sides import PGMCAST, SHORT, SPINNING, UDP, Driver, Stream, summarize, total
from ..units import bit_rate, count, nanoseconds, percent, whole
from .common import DELIVERED, GOODPUT, P50, P99, P999, RATE

PRIORITIES = {"normal": "", "nice -20": "nice -n -20", "real-time": "chrt --fifo 50"}
SOURCES = 5
HOG = ["sh", "-c", "while :; do :; done"]
SHARED_LINK = "--hosts 20 --shared-rate 100mbit"
LINK_SENDERS = 3
SPREAD = {4: 30, 16: 52, 64: 64}  # KiB: the Spread toolkit's published Mbit/s


def feed(driver: Driver, pace: str, is_crowded: bool) -> Side:
    if is_crowded:
        driver = driver.given("receive-buffer=104KiB")  # which the kernel doubles
    flags = f"--size 12-50 --batch 1 {SHORT.time_flag} {pace}"
    stream = Stream(driver, flags, both=f"{SHORT.warmup_flag} --histogram")

    def run(rig: Rig) -> Sample:
        if is_crowded:
            rig.lan(WIRE).start(2, RECEIVER_CPU, HOG)
        sample = stream(rig)
        cost, runs = sample["sender"]["send_cost_ns"], sample["receiver"]["loss_runs"]
        return sample | {
            "cost": cost["mean"],
            "costs": coarse(cost["histogram"]),
            "delays": coarse(sample["histogram"]),
            "loss_runs": runs,
            "losses": sum(number for _, number in runs),
        }

    return run


def feed_case(name: str, title: str, pace: str, method: str, is_crowded: bool = False) -> Case:
    sides = {
        "Plain UDP": feed(UDP, pace, is_crowded),
        "pgmcast": feed(SPINNING, pace, is_crowded),
        "pgmcast, `batch=off`": feed(SPINNING.given("batch=off"), pace, is_crowded),
        "pgmcast, `bundle=on`": feed(SPINNING.given("bundle=on"), pace, is_crowded),
    }
    cost, losses = (
        Column("cost", "Mean send cost", nanoseconds),
        Column("losses", "Loss runs", whole),
    )
    columns = [RATE, cost, P50, P99, DELIVERED, losses]
    return Case(
        name, title, method, sides, columns, (), feed_histograms, ["costs", "delays", "loss_runs"]
    )


def scheduling(receivers: int, priority: str) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(WIRE)
        driver = PGMCAST.given("loop=on")
        files = [rig.folder / f"{index}.csv" for index in range(receivers)]
        commands = [
            driver.command("recv", f"--streams {SOURCES} --samples {file}") for file in files
        ]
        programs = [lan.start(1, RECEIVER_CPU, [*priority.split(), *words]) for words in commands]
        for program in programs:
            if program.listening().err().startswith("nice:"):
                raise program.failure("a higher priority needs root")
        lan.start(1, RECEIVER_CPU, HOG)
        for _ in range(SOURCES):
            words = driver.command("send", "--size 2000 --interval 100ms --count 16")
            lan.start(1, RECEIVER_CPU, [*priority.split(), *words])
        for program in programs:
            program.succeed()
        points = []
        for file in files:
            with file.open() as rows:
                points += [
                    (int(row["time_ns"]), int(row["latency_ns"])) for row in csv.DictReader(rows)
                ]
        # The first and last messages leave while other senders start or close.
        points = [(at, delay) for at, delay in points if 0.25e9 < at < 1.35e9]
        delays = sorted(delay for _, delay in points)
        return {
            "mean": statistics.mean(delays),
            "p99.9": delays[math.ceil(len(delays) * 0.999) - 1],
            "max": delays[-1],
            "points": [[at // 1_000_000, delay // 1000] for at, delay in points[:: receivers // 3]],
        }

    return run


def shared_link(kib: int) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(SHARED_LINK)
        driver = PGMCAST.given("rate=32.6Mbit&burst=8")
        echo = replace(PGMCAST, port=7501)
        flags = f"--streams {LINK_SENDERS} --warmup 0.3s"
        receivers = [driver.start(lan, host, "recv", flags) for host in range(LINK_SENDERS + 1, 21)]
        for program in [*receivers, echo.start(lan, 20, "pong")]:
            program.listening()
        flags = f"--size {kib}KiB --batch 1 --time 1.8s --warmup 0.3s"
        senders = [driver.start(lan, host + 1, "send", flags) for host in range(LINK_SENDERS)]
        ping = lan.start(1, SENDER_CPU, echo.command("ping", "-i 20ms --time 1.5s --warmup 0.3s"))
        received = [program.report() for program in receivers]
        sent = [program.interrupt().report() for program in senders]
        return summarize(sent, received) | {
            "repair_rate": total(sent, "pgm_repairs_sent") / sent[0]["open_seconds"],
            "trip": ping.interrupt().report()["round_trip_ns"]["p50"],
            "sender_cpu": total(sent, "cpu_seconds") / total(sent, "seconds"),
            "receiver_cpu": total(received, "cpu_seconds") / total(received, "seconds"),
        }

    return run


CASES = [
    feed_case(
        "feed",
        "A market-data feed, flat out",
        "",
        "Messages of 12 to 50 bytes, one to each send call: "
        "`pgmperf send ENDPOINT --size 12-50 --batch 1 --histogram`.",
    ),
    feed_case(
        "feed-paced",
        "A market-data feed, one message every 10 µs",
        "--interval 10us",
        "The same, with `--interval 10us`. Delivery time runs from when a message was due, so a "
        "sender that falls behind is charged for it. This pace is close to all that the kernel "
        "takes one packet at a time.",
    ),
    feed_case(
        "feed-loss",
        "The feed at a busy receiver",
        "--interval 10us",
        "The receiver has the kernel's usual buffer of 208 KiB, and shares its processor with a "
        "program that never sleeps.",
        is_crowded=True,
    ),
    Case(
        "scheduling",
        "Scheduling on a busy host",
        "Five sources send 2,000 bytes ten times a second. They, the receivers and a program "
        "that never sleeps share one processor of one host. Delivery time runs from when a "
        "message was due. A run has under 1,000 deliveries, so its p99.9 is its maximum. "
        "The higher priorities need root.",
        {
            f"{receivers} receivers, {name}": scheduling(receivers, prefix)
            for receivers in (3, 10)
            for name, prefix in PRIORITIES.items()
        },
        [Column("mean", "Mean", nanoseconds), P999, Column("max", "Maximum", nanoseconds)],
        plot=scatter,
        plot_keys=["points"],
    ),
    Case(
        "shared-link",
        "A shared link",
        "20 hosts share 100 Mbit/s. Three send, with `rate=32.6Mbit&burst=8` each, and 17 receive; "
        "payload is that of the slowest. Round trips cross the same link. Processor use is for one "
        "process, and a sender's includes the switch's work. The Spread toolkit's published "
        f"figures for these sizes, on other hardware, are {SPREAD[4]}, {SPREAD[16]} and "
        f"{SPREAD[64]} Mbit/s.",
        {f"{kib} KiB": shared_link(kib) for kib in SPREAD},
        [
            GOODPUT,
            DELIVERED,
            Column("repair_rate", "Repairs a second", count),
            Column("trip", "Round trip p50", nanoseconds),
            Column("sender_cpu", "Sender's processor", percent),
            Column("receiver_cpu", "Receiver's", percent),
        ],
        [
            Target(
                f"Shared link, {kib} KiB: payload",
                median(f"{kib} KiB", "goodput"),
                "≥",
                90e6,
                bit_rate,
            )
            for kib in SPREAD
        ],
    ),
]
