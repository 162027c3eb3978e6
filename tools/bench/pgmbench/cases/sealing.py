"""What a key costs."""

import os
import re
import statistics
from collections.abc import Callable
from dataclasses import replace

from ..lan import SENDER_CPU, RunFailed
from ..model import Case, Sample, Samples, Side, Target, ratio, values
from ..rig import OFFLOAD, WIRE, Rig
from ..sides import SHORT, SPINNING, Driver, flat_out, round_trip
from ..units import nanoseconds, percent
from .common import DELIVERED, P50, P99, RATE
from .speed import FAST, FASTEST

PLAIN, SEALED, OPENSSL = "Plain", "Sealed", "`openssl speed`"
SIZE = 1400
TURNS = 5  # the margins are about as large as one run's noise


def pair(driver: Driver, side: Callable[[Driver], Side]) -> dict[str, Side]:
    def sealed(rig: Rig) -> Sample:
        key = rig.folder / "stream.key"
        key.touch(mode=0o600)
        key.write_text(os.urandom(32).hex())
        return side(replace(driver, env={"PGM_OPTIONS": f"key-file={key}"}))(rig)

    return {PLAIN: side(driver), SEALED: sealed}


def openssl_speed(rig: Rig) -> Sample:
    flags = f"speed -mr -seconds 1 -bytes {SIZE} -evp aes-256-gcm"
    said = rig.lan(OFFLOAD).start(1, SENDER_CPU, ["openssl", *flags.split()]).succeed().out()
    if not (found := re.search(r"^\+F:.*:([\d.]+)$", said, re.M)):
        raise RunFailed(f"openssl speed gave no figure: {said}")
    return {"rate": float(found[1]) / SIZE}


def each_turn(
    key: str, sides: list[str], figure: Callable[..., float]
) -> Callable[[Samples], float]:
    def measure(samples: Samples) -> float:
        turns = zip(*(values(samples, side, key) for side in sides), strict=False)
        return statistics.median([figure(*turn) for turn in turns] or [float("nan")])

    return measure


SHARE = Target("Sealed, share of plain", ratio("rate", SEALED, PLAIN), "≥", 0.85, percent)

CASES = [
    Case(
        "sealed",
        "Sealed, 1,400 bytes, wire",
        "Both rows are the tuned pgmcast, and the second has `key-file` through `PGM_OPTIONS`.",
        pair(FAST, lambda driver: flat_out(driver, SIZE, WIRE)),
        [RATE, DELIVERED],
        [SHARE],
        turns=TURNS,
    ),
    Case(
        "sealed-small",
        "Sealed, 64 B, bundled, wire",
        "The 48 bytes that sealing takes are those of one message in most bundles.",
        pair(FAST.given("bundle=on"), lambda driver: flat_out(driver, 64, WIRE)),
        [RATE, DELIVERED],
        [SHARE],
        turns=TURNS,
    ),
    Case(
        "sealed-offload",
        "Sealed, 1,400 bytes, offload",
        "This is processor cost only. `openssl speed` encrypts blocks of that size as one endless "
        "message, with no nonce or tag for each.",
        pair(FASTEST, lambda driver: flat_out(driver, SIZE, OFFLOAD)) | {OPENSSL: openssl_speed},
        [RATE],
        [
            Target(
                "Time added to a message, against that of `openssl speed`",
                each_turn("rate", [PLAIN, SEALED, OPENSSL], lambda a, b, c: (1 / b - 1 / a) * c),
                "≤",
                1.3,
            )
        ],
        turns=TURNS,
    ),
    Case(
        "sealed-trip",
        "Sealed round trips, 64 B",
        "Each round trip seals two packets and opens two.",
        pair(SPINNING.given("window=1024"), lambda driver: round_trip(driver, SHORT)),
        [P50, P99],
        [
            Target(
                "Time added to the median",
                each_turn("p50", [PLAIN, SEALED], lambda plain, sealed: sealed - plain),
                "<",
                2000,
                nanoseconds,
            )
        ],
        turns=TURNS,
    ),
]
