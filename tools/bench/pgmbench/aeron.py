"""Aeron's rows: the same workload on its Java driver and on its C driver."""

from dataclasses import dataclass, replace

from .lan import BUILD, Absent
from .model import Measure, Sample, Side, ratio_to_best
from .rig import WIRE, Rig
from .sides import LONG, SHORT, Driver, Length, flat_out, round_trip, summarize

C_VERSION = "1.54.0"  # in the crate that peers/aeron-c/Cargo.toml pins
C_PEER = BUILD / "bench/perf_aeron"
JAVA, C = "Aeron, Java", "Aeron, C"


@dataclass(frozen=True)
class Aeron:
    """Settings that both drivers get. The defaults are the best that trials found."""

    is_ipc: bool = False
    term: str = "16m"
    flow: str = "max"
    window: str = "2m"
    buffers: str = "4m"
    per_send: int = 64  # packets a system call, which only the C driver can vary
    call: str = "claim"  # tryClaim where a message fits a frame; or "offer"

    def channel(self) -> str:
        if self.is_ipc:
            return f"aeron:ipc?mtu=1472|term-length={self.term}"
        return (
            f"aeron:udp?interface=10.77.0.0/24|mtu=1472|term-length={self.term}|fc={self.flow}"
            f"|rcv-wnd={self.window}|so-sndbuf={self.buffers}|so-rcvbuf={self.buffers}"
        )

    def in_java(self, modes: tuple[str, str], size: object, lan: str, length: Length) -> Side:
        smallest, _, largest = str(size).partition("-")

        def run(rig: Rig) -> Sample:
            jvms = rig.jvms(lan)
            words = [self.channel(), rig.folder / "aeron-java", self.call]
            words += [smallest, largest or smallest]
            for mode in reversed(modes):
                rig.note(["AeronPerf", mode, *words, length.seconds, length.warmup])
            sent, received = jvms.run(modes, words, length.seconds, length.warmup)
            return sent["round_trip_ns"] if modes[0] == "ping" else summarize([sent], [received])

        return run

    def in_c(self, rig: Rig) -> Driver:
        if not C_PEER.exists():
            raise Absent("tools/bench/peers/aeron-c/build could not build it on this machine")
        env = {"AERON_DIR": str(rig.open_folder / "aeron-c"), "PERF_AERON_CALL": self.call}
        for name in (
            "NETWORK_PUBLICATION_MAX_MESSAGES_PER_SEND",
            "SENDER_IO_VECTOR_CAPACITY",
            "RECEIVER_IO_VECTOR_CAPACITY",
        ):
            env |= {} if self.is_ipc else {f"AERON_{name}": str(self.per_send)}
        return Channel(C_PEER, self.channel(), env)

    def flat_out(self, size: object, lan: str = WIRE, length: Length = SHORT) -> dict[str, Side]:
        return {
            JAVA: self.in_java(("send", "recv"), size, lan, length),
            C: lambda rig: flat_out(self.in_c(rig), size, lan, length)(rig),
        }

    def round_trip(self, length: Length = LONG) -> dict[str, Side]:
        return {
            JAVA: self.in_java(("ping", "pong"), 64, WIRE, length),
            C: lambda rig: round_trip(self.in_c(rig), length)(rig),
        }


class Channel(Driver):
    """The C peer, whose endpoint is one of Aeron's channels."""

    def endpoint(self) -> str:
        return self.options

    def is_local(self) -> bool:
        return self.options.startswith("aeron:ipc")


AERON = Aeron()
# Short terms stay in the cache, which helps a stream. Long ones turn over less, which helps tails.
AERON_IPC = replace(AERON, is_ipc=True, term="1m")
AERON_IPC_ECHO = replace(AERON, is_ipc=True)


def against_aeron(key: str, side: str, suffix: str = "") -> Measure:
    """The ratio to whichever driver did better. `suffix` ends the names of their rows."""
    return ratio_to_best(key, side, (JAVA + suffix, C + suffix))
