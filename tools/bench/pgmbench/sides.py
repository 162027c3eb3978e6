"""One run of each library, as a Side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .lan import BUILD, RECEIVER_CPU, SENDER_CPU, Lan, Program, RunFailed
from .model import Sample, Side
from .rig import WIRE, Rig

GROUP = "239.192.0.1"
KERNEL_LIMIT = BUILD / "bench/kernel_limit"


@dataclass(frozen=True)
class Length:
    """How long a run lasts, and how much of its start is left out."""

    seconds: float
    warmup: float

    @property
    def time_flag(self) -> str:
        return f"--time {self.seconds:g}s"

    @property
    def warmup_flag(self) -> str:
        return f"--warmup {self.warmup:g}s"


LONG = Length(3, 0.5)  # for the headline cases
SHORT = Length(1.2, 0.3)


@dataclass(frozen=True)
class Driver:
    """pgmperf or a peer's build of it, with the endpoint options of both sides."""

    program: Path
    options: str
    env: Mapping[str, str] = field(default_factory=dict)
    scheme: str = "epgm"
    port: int = 7500
    # OpenPGM asks DNS about an interface's name, so the network stands for it.
    network: str = "10.77.0.0/24"
    send_flags: str = ""

    def given(self, options: str) -> "Driver":
        """With more options, which replace those of the same name."""
        pairs = [pair.split("=") for pair in f"{self.options}&{options}".split("&") if pair]
        merged = {pair[0]: pair[1] for pair in pairs}
        return replace(self, options="&".join(f"{key}={value}" for key, value in merged.items()))

    def on_pgmcast(self, options: str = "") -> "Driver":
        """The same binary, with our library in place of OpenPGM."""
        library = BUILD / "lib/compat/libpgm-5.3.so.0"
        return replace(self, env={"LD_LIBRARY_PATH": str(library.parent), "PGM_OPTIONS": options})

    def is_local(self) -> bool:
        """Whether both sides must be on one host."""
        return self.scheme == "ipc" or self.network == "lo"

    def endpoint(self) -> str:
        place = "pgmbench" if self.scheme == "ipc" else f"{self.network};{GROUP}:{self.port}"
        return f"{self.scheme}://{place}?{self.options}".removesuffix("?")

    def command(self, mode: str, flags: str = "") -> list[object]:
        if "LD_LIBRARY_PATH" in self.env and not any(Path(self.env["LD_LIBRARY_PATH"]).glob("*.0")):
            raise RunFailed("our stand-in for OpenPGM is not built")
        flags += f" {self.send_flags}" if mode == "send" else ""
        return [self.program, mode, self.endpoint(), "--json", *flags.split()]

    def start(self, lan: Lan, host: int, mode: str, flags: str = "") -> Program:
        cpu = SENDER_CPU if mode in ("send", "ping") else RECEIVER_CPU
        return lan.start(1 if self.is_local() else host, cpu, self.command(mode, flags), self.env)


# As a first program has it: a message a call, a blocking receive and the service thread. The rate
# is its one option, because a source otherwise keeps to 10 Mbit/s.
DEFAULT = Driver(BUILD / "bin/pgmperf", "rate=unlimited", send_flags="--batch 1")
PGMCAST = Driver(BUILD / "bin/pgmperf", "loop=off")
SPINNING = PGMCAST.given("rate=unlimited&busy-poll=on&service=off")
UDP = Driver(BUILD / "bin/pgmperf", "loop=off&busy-poll=on", scheme="udp")
OPENPGM = Driver(BUILD / "bench/perf_libpgm", "")
ZEROMQ = Driver(BUILD / "bench/perf_zeromq", "")


def total(reports: Sequence[Mapping[str, Any]], key: str) -> float:
    return float(sum(report.get(key) or 0 for report in reports))


def summarize(sent: Sequence[Mapping[str, Any]], received: Sequence[Mapping[str, Any]]) -> Sample:
    """Rates, shares and times are those of the slowest receiver."""
    if total(received, "corrupt") or total(received, "duplicates"):
        raise RunFailed(f"a message was corrupt or came twice: {received}")
    if not all(report.get("messages_per_second") for report in received):
        raise RunFailed(f"a receiver got nothing after the warm-up: {received}")
    slowest = min(received, key=lambda report: float(report["messages_per_second"]))
    return {
        "rate": slowest["messages_per_second"],
        "goodput": slowest["bytes_per_second"] * 8,
        "delivered": min(report["messages"] for report in received) / total(sent, "messages"),
        "repairs": total(sent, "pgm_repairs_sent"),
        "naks": total(received, "pgm_naks_sent"),
        "sender": sent[0],
        "receiver": slowest,
        **slowest.get("latency_ns", {}),
    }


@dataclass(frozen=True)
class Stream:
    """Host 1 sends and the next hosts receive."""

    driver: Driver
    flags: str
    lan: str = WIRE
    receivers: int = 1
    both: str = "--warmup 0.1s"  # flags for the sender and the receivers
    during: Callable[[Lan], None] | None = None

    def __call__(self, rig: Rig) -> Sample:
        lan = rig.lan(self.lan)
        hosts = range(2, 2 + self.receivers)
        flags = f"{self.both} --timeout 2s"
        receivers = [self.driver.start(lan, host, "recv", flags) for host in hosts]
        for receiver in receivers:
            receiver.listening()
        sender = self.driver.start(lan, 1, "send", f"{self.both} {self.flags}")
        if self.during:
            self.during(lan)
        received = [receiver.report() for receiver in receivers]
        return summarize([sender.interrupt().report()], received)


def flat_out(driver: Driver, size: object, lan: str = WIRE, length: Length = SHORT) -> Stream:
    return Stream(driver, f"--size {size} {length.time_flag}", lan, both=length.warmup_flag)


def paced(driver: Driver, size: object, interval: str, lan: str = WIRE) -> Stream:
    flags = f"--size {size} --interval {interval} {LONG.time_flag}"
    return Stream(driver, flags, lan, both=LONG.warmup_flag)


def round_trip(driver: Driver, length: Length = LONG) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(WIRE)
        pong = driver.start(lan, 2, "pong").listening()
        ping = driver.start(lan, 1, "ping", f"--size 64 {length.time_flag} {length.warmup_flag}")
        pong.wait()
        return dict(ping.interrupt().report()["round_trip_ns"])

    return run


def kernel(call: str, size: object, lan_flags: str = WIRE, length: Length = SHORT) -> Side:
    def run(rig: Rig) -> Sample:
        lan = rig.lan(lan_flags)
        receiver = lan.start(
            2, RECEIVER_CPU, [KERNEL_LIMIT, "recv", "spin", length.warmup]
        ).listening()
        lan.start(1, SENDER_CPU, [KERNEL_LIMIT, "send", call, size, length.seconds]).succeed()
        report = receiver.report()
        return {"rate": report["messages_per_second"], "goodput": report["bytes_per_second"] * 8}

    return run


def kernel_round_trip(rig: Rig) -> Sample:
    lan = rig.lan(WIRE)
    lan.start(2, RECEIVER_CPU, [KERNEL_LIMIT, "pong"]).listening()
    ping = lan.start(1, SENDER_CPU, [KERNEL_LIMIT, "ping", LONG.seconds, LONG.warmup])
    return dict(ping.report()["round_trip_ns"])
