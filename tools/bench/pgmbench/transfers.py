"""A file carried from host 1 to the next hosts, by pgmcat or by a peer."""

import hashlib
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .lan import BUILD, PATIENCE, RECEIVER_CPU, SENDER_CPU, Absent, Program, Words
from .model import Sample, Side
from .rig import Rig

PGMCAT = BUILD / "bin/pgmcat"
UFTP = BUILD / "bench/uftp/usr/bin"


@dataclass(frozen=True)
class Copier:
    receiver: Callable[[Path], Words]  # given the copy to make
    sender: Callable[[Path, range], Words]  # given the original and the receiving hosts
    is_daemon: bool = False  # its receivers stay, and a copy gets its name only once it is whole


def pgmcat(endpoint: str, sender: str = "") -> Copier:
    """`sender` has options for that host alone."""
    return Copier(
        lambda copy: [PGMCAT, "recv", endpoint, copy],
        lambda original, _: [PGMCAT, "send", endpoint + sender, original],
    )


def counting_pgmcat(endpoint: str) -> Copier:
    """The sender is told how many receivers there are, as the peers' senders are."""
    return Copier(
        pgmcat(endpoint).receiver,
        lambda original, hosts: [PGMCAT, "send", "--receivers", len(hosts), endpoint, original],
    )


def uftp(flags: str) -> Copier:
    """The sender is told its receivers, so that it starts as soon as all have answered."""

    def sender(original: Path, hosts: range) -> Words:
        names = ",".join(f"0x0A4D00{host:02X}" for host in hosts)  # their addresses
        return [UFTP / "uftp", "-I", "eth0", "-H", names, "-x", 1, *flags.split(), original]

    receiver = "-d -I eth0 -q -t -x 1 -B 4194304 -D"
    return Copier(
        lambda copy: [UFTP / "uftpd", *receiver.split(), copy.parent], sender, is_daemon=True
    )


def udpcast(flags: str) -> Copier:
    """The sender counts its receivers at each hello, and would otherwise idle for 2 s."""
    both = "--interface eth0 --mcast-rdv-address 239.192.0.2 --nokbd --no-progress --file".split()
    receiver = ["udp-receiver", "--nosync", "--rcvbuf", 4 << 20, "--exit-wait", 0]
    return Copier(
        lambda copy: [*receiver, *both, copy],
        lambda original, hosts: [
            *(
                "udp-sender",
                "--min-receivers",
                len(hosts),
                "--rexmit-hello-interval",
                5,
                *flags.split(),
            ),
            *(*both, original),
        ],
    )


def has_socket(program: Program) -> bool:
    """Whether a receiver, alone on its host, has opened its socket."""
    process = Path(f"/proc/{program.process.pid}")
    if (process / "ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        return False  # it has yet to enter its host
    tables = ("udp", "udp6", "raw", "raw6")
    return any((process / "net" / table).read_text().count("\n") > 1 for table in tables)


def carry(
    copier: Copier, size: int, lan_flags: str, receivers: int, timeout: float = PATIENCE
) -> Side:
    """The time runs from the sender's start until the last receiver has its copy."""

    def finish(program: Program, copy: Path) -> int:
        if not copier.is_daemon:
            return program.wait(timeout)
        program.until(copy.exists, pause=0.005, timeout=timeout)
        return 0

    def run(rig: Rig) -> Sample:
        if not shutil.which(str(copier.receiver(rig.folder)[0])):
            raise Absent("it is not installed")
        lan, hosts = rig.lan(lan_flags), range(2, 2 + receivers)
        original, digest = rig.file(size)
        shutil.rmtree(rig.folder / "copies", ignore_errors=True)
        copies = {}
        for host in hosts:
            copy = rig.folder / "copies" / str(host) / original.name
            copy.parent.mkdir(parents=True)
            copies[lan.start(host, RECEIVER_CPU, copier.receiver(copy))] = copy
        for program in copies:
            program.until(partial(has_socket, program))
        time.sleep(0.05)
        start = time.monotonic_ns()
        lan.start(1, SENDER_CPU, copier.sender(original, hosts))
        statuses = [finish(program, copy) for program, copy in copies.items()]
        elapsed = time.monotonic_ns() - start
        whole = 0
        for (program, copy), status in zip(copies.items(), statuses, strict=True):
            if status == 0 and hashlib.sha256(copy.read_bytes()).hexdigest() == digest:
                whole += 1
            else:
                print(program.failure(f"a bad copy, exit status {status}"), file=sys.stderr)
        shutil.rmtree(rig.folder / "copies")
        # A copier that gives up early must not look fast.
        speed = {"time": elapsed, "goodput": size * 8e9 / elapsed} if whole == receivers else {}
        return {"whole": whole, **speed}

    return run


def transfer(size: int, lan_flags: str, receivers: int, endpoint: str, sender: str = "") -> Side:
    return carry(pgmcat(endpoint, sender), size, lan_flags, receivers)
