"""Loss, a bad receiver, and many receivers."""

import random

from ..lan import BUILD, Program
from ..model import Case, Column, Sample, Side, Target, median, ratio, summary
from ..rig import Rig
from ..sides import DEFAULT, GROUP, PGMCAST, SPINNING, Stream, flat_out
from ..transfers import transfer
from ..units import bit_rate, count, digits, nanoseconds, percent, whole
from .common import DELIVERED, GOODPUT, RATE, all_delivered

TRANSFER_COLUMNS = [
    Column("whole", "Whole copies", whole),
    Column("time", "Time", nanoseconds),
    GOODPUT,
]
REPAIRS = Column("repairs", "Repairs", whole)
REPAIR_RATE = 10e6
PARITY = "fec=32+8"
SIMULATED_GROUPS = (1000, 10000)
FAMILIES = {
    "UDP, IPv4": f"epgm://eth0;{GROUP}",
    "UDP, IPv6": "epgm://eth0;[ff18::8000:1]",
    "Raw, IPv4": f"pgm://eth0;{GROUP}",
    "Raw, IPv6": "pgm://eth0;[ff18::8000:1]",
}


def copies_are_whole(text: str, side: str, receivers: int) -> Target:
    return Target(
        f"{text}: whole copies, worst run", summary(side, "whole", min), "≥", receivers, whole
    )


def with_crybaby(loss: int) -> Side:
    driver = PGMCAST.given(f"rate=100Mbit&repair-rate={REPAIR_RATE / 1e6:.0f}Mbit")
    stream = Stream(driver, "--size 1400 --time 1.5s", "--hosts 10", receivers=8)

    def run(rig: Rig) -> Sample:
        driver.given(f"drop={loss}%").start(rig.lan(stream.lan), 10, "recv").listening()
        sample = stream(rig)
        sender = sample["sender"]
        return sample | {
            "repair_rate": sender["pgm_repair_bytes_sent"] * 8 / sender["open_seconds"]
        }

    return run


def simulate(rig: Rig, flags: str) -> Sample:
    rig.note(["pgmsim", *flags.split()])
    seed = random.randrange(1 << 30)
    program = Program([BUILD / "bin/pgmsim", *flags.split(), "--seed", seed, "--json"])
    try:
        return program.succeed().report() | {"seed": seed}
    finally:
        program.close()


def shared_loss(receivers: int) -> Side:
    flags = "--messages 40 --size 100 --interval 20ms --shared-loss 25% --delay 250us"
    return lambda rig: simulate(rig, f"--receivers {receivers} {flags}")


CASES = [
    Case(
        "file",
        "A file through 5% loss",
        "`pgmcat` carries 100 MB of programs and libraries to 3 receivers that each lose 5% of "
        "their packets, with `rate=600Mbit`. A copy is whole if `pgmcat` succeeds and its SHA-256 "
        "is the original's.",
        {
            name: transfer(100_000_000, "--hosts 4 --loss 5", 3, f"{network}:7500?rate=600Mbit")
            for name, network in FAMILIES.items()
        },
        TRANSFER_COLUMNS,
        [copies_are_whole(f"100 MB, 5% loss, {name}", name, 3) for name in FAMILIES],
    ),
    Case(
        "loss",
        "Flat out through loss",
        "1,400 bytes, wire. Both hosts lose that share of what arrives, so "
        "NAKs are lost too. The firewall rule that drops packets has a cost, so the rows with no "
        "loss have it too, set to one in a million. The rows after the first two are tuned. "
        "The window is the default 64 MiB: with 16 MiB, which "
        "lasts 50 ms at this rate, 10% loss can cost a message or two a run.",
        {
            "Default, no loss": flat_out(DEFAULT, 1400, "--loss 0.0001"),
            "Default, 10% loss": flat_out(DEFAULT, 1400, "--loss 10"),
            "No loss": flat_out(SPINNING, 1400, "--loss 0.0001"),
            "1% loss": flat_out(SPINNING, 1400, "--loss 1"),
            "10% loss": flat_out(SPINNING, 1400, "--loss 10"),
            f"2% loss, `{PARITY}`": flat_out(SPINNING.given(PARITY), 1400, "--loss 2"),
        },
        [RATE, DELIVERED, REPAIRS],
        [
            Target("1% loss: rate kept", ratio("rate", "1% loss", "No loss"), "≥", 0.9, percent),
            Target("10% loss: rate kept", ratio("rate", "10% loss", "No loss"), "≥", 0.7, percent),
            Target(
                "2% loss, 25% parity, no delay: rate kept",
                ratio("rate", f"2% loss, `{PARITY}`", "No loss"),
                "≥",
                0.5,
                percent,
            ),
            all_delivered("Default, 10% loss", "10% loss, default: delivered"),
            all_delivered("1% loss", "1% loss: delivered"),
            all_delivered("10% loss", "10% loss: delivered"),
        ],
    ),
    Case(
        "crybaby",
        "One bad receiver",
        "Eight clean receivers and a ninth, with `rate=100Mbit&repair-rate=10Mbit`. The figures "
        "are those of the slowest clean one.",
        {"Ninth is clean": with_crybaby(0), "Ninth loses 50%": with_crybaby(50)},
        [RATE, DELIVERED, Column("repair_rate", "Repairs", bit_rate)],
        [
            all_delivered("Ninth loses 50%", "Bad receiver: delivered to the others"),
            Target(
                "Bad receiver: rate that the others keep",
                ratio("rate", "Ninth loses 50%", "Ninth is clean"),
                "≥",
                0.95,
                percent,
            ),
            Target(
                "Bad receiver: repairs, worst run",
                summary("Ninth loses 50%", "repair_rate", max),
                "≤",
                REPAIR_RATE,
                bit_rate,
            ),
        ],
    ),
    Case(
        "hundred",
        "100 receivers",
        "`pgmcat` carries 2 MB to 100 hosts that each lose 1%, with `rate=20Mbit&burst=8`. All "
        "the receivers share one processor.",
        {
            "pgmcast": transfer(
                2_000_000,
                "--hosts 101 --loss 1",
                100,
                f"epgm://eth0;{GROUP}:7500?rate=20Mbit&burst=8",
            )
        },
        TRANSFER_COLUMNS,
        [copies_are_whole("100 receivers, 1% loss", "pgmcast", 100)],
    ),
    Case(
        "suppression",
        "NAK suppression, simulated",
        "`pgmsim` runs the library in virtual time, with a new seed each run. Every receiver "
        "loses the same quarter of 40 messages.",
        {f"{size:,} receivers": shared_loss(size) for size in SIMULATED_GROUPS},
        [
            Column("requests_per_shared_loss", "NAKs for each loss", digits),
            Column("shared_losses", "Losses", whole),
        ],
        [
            Target(
                f"{size:,} receivers: NAKs for a shared loss",
                median(f"{size:,} receivers", "requests_per_shared_loss"),
                "<",
                10,
                count,
            )
            for size in SIMULATED_GROUPS
        ],
        plot_keys=["seed"],
    ),
]
