"""A folder carried from host 1 to the next hosts, by pgmsync or by a peer."""

import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .lan import BUILD, RECEIVER_CPU, SENDER_CPU, Absent, Lan, Program, RunFailed, Words
from .model import Sample, Side
from .rig import Rig
from .transfers import UFTP, has_socket

PGMSYNC = BUILD / "bin/pgmsync"
ENDPOINT = "epgm://eth0;239.192.0.1:7500"
SMALL_FILE = 16 << 10
PATIENCE = 80.0

Tree = Callable[[Rig], Path]


def made_once(name: str, make: Callable[[Rig, Path], object]) -> Tree:
    def tree(rig: Rig) -> Path:
        folder = rig.folder / "trees" / name / "tree"
        if not folder.exists():
            folder.mkdir(parents=True)
            make(rig, folder)
        return folder

    return tree


def small_files() -> Iterator[Path]:
    for folder, folders, names in os.walk("/usr"):
        folders.sort()
        for path in (Path(folder, name) for name in sorted(names)):
            if not path.is_symlink() and os.access(path, os.R_OK) and path.is_file():
                if path.stat().st_size <= SMALL_FILE:
                    yield path


def real_files(count: int) -> Tree:
    def make(_: Rig, folder: Path) -> None:
        found = [path for _, path in zip(range(count), small_files(), strict=False)]
        if len(found) < count:
            raise RunFailed(f"/usr has fewer than {count} small files")
        for path in found:
            (copy := folder / path.relative_to("/usr")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)

    return made_once(f"real-{count}", make)


def real_file(size: int) -> Tree:
    return made_once(
        f"file-{size}", lambda rig, folder: os.link(rig.file(size)[0], folder / "file")
    )


def random_files(count: int, size: int) -> Tree:
    def make(_: Rig, folder: Path) -> None:
        dice = random.Random(count)
        for number in range(count):
            (folder / str(number // 100)).mkdir(exist_ok=True)
            with (folder / str(number // 100) / str(number)).open("wb") as file:
                for left in range(size, 0, -(1 << 24)):
                    file.write(dice.randbytes(min(left, 1 << 24)))

    return made_once(f"random-{count}-{size}", make)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Run:
    """One LAN, with empty folders for the copies and no index from an earlier run."""

    def __init__(self, rig: Rig, tree: Tree, lan: str, hosts: int, uplink: str) -> None:
        self.source, self.hosts = tree(rig), range(2, 2 + hosts)
        self.lan: Lan = rig.lan(f"--hosts {hosts + 1} {lan}".strip())
        self.folder = rig.folder / "copies"
        shutil.rmtree(self.folder, ignore_errors=True)
        for host in self.hosts:
            self.home(host).mkdir(parents=True)
        # A few hosts share one processor, as in the other cases. Many need all that there are.
        self.cpus = (SENDER_CPU, RECEIVER_CPU) if hosts <= 3 and not uplink else (None, None)
        if uplink:
            shape = f"tbf rate {uplink} burst 16kb latency 20ms"
            self.lan.shell(1, f"tc qdisc replace dev eth0 root {shape}")

    def home(self, host: int) -> Path:
        return self.folder / str(host)

    def start(self, host: int, command: Words) -> Program:
        cache = ["env", f"XDG_CACHE_HOME={self.folder}/cache"]
        return self.lan.start(host, self.cpus[host > 1], [*cache, *command])

    def listen(self, command: Callable[[int], Words]) -> list[Program]:
        programs = [self.start(host, command(host)) for host in self.hosts]
        for program in programs:
            program.until(partial(has_socket, program))
        time.sleep(0.05)
        return programs

    def traffic(self) -> tuple[int, int]:
        """Bytes that host 1 has sent and received, Ethernet headers included."""
        counts = self.lan.shell(1, "grep eth0: /proc/net/dev").partition(":")[2].split()
        return int(counts[8]), int(counts[0])

    def timed(self, work: Callable[[], Sample | None]) -> Sample:
        before, start = self.traffic(), time.monotonic_ns()
        extra = work() or {}
        elapsed, after = time.monotonic_ns() - start, self.traffic()
        return {"time": elapsed, "out": after[0] - before[0], "back": after[1] - before[1]} | extra

    def checked(self, sample: Sample) -> Sample:
        compare = ["diff", "-rq", str(self.source)]
        for host in self.hosts if "stopped" not in sample else ():
            if subprocess.run([*compare, f"{self.home(host)}/tree"], check=False).returncode:
                raise RunFailed(f"host {host} has a bad copy")
        share = sample["out"] / size_of(self.source)
        shutil.rmtree(self.folder)
        return sample | {"share": share}


def peak_memory(program: Program) -> int:
    return int(program.err().split()[-1]) * 1024


def pgmsync(run: Run) -> Sample:
    measured = ["/usr/bin/time", "-f", "%U %S %M", "setpriv", "--pdeathsig=KILL", PGMSYNC, "-q"]
    receivers = run.listen(lambda host: [*measured, "recv", ENDPOINT, run.home(host) / "tree"])

    def work() -> Sample:
        sending = [*measured, "send", ENDPOINT, run.source, "--json", "-n", len(run.hosts)]
        sender = run.start(1, sending).succeed(PATIENCE)
        report = sender.report()
        counts = {key: report[key] for key in ("passes", "chunk_bytes", "repair_bytes")}
        return counts | {"read": report["files_read"], "sender_memory": peak_memory(sender)}

    sample = run.timed(work)
    busy = sum(sum(map(float, program.succeed().err().split()[-3:-1])) for program in receivers)
    return sample | {"host_memory": peak_memory(receivers[0]), "busy": busy * 1e9}


def pgmsync_again(change: Callable[[Path], object]) -> Callable[[Run], Sample]:
    def second_transfer(run: Run) -> Sample:
        run.source = Path(shutil.copytree(run.source, run.folder / "source/tree"))
        pgmsync(run)
        change(run.source)
        return pgmsync(run)

    return second_transfer


def uftp(flags: str, as_archive: bool = False, limit: float = PATIENCE) -> Callable[[Run], Sample]:
    """AES-GCM is how it checks integrity. A run that is stopped at `limit` counts as that long."""

    def carry(run: Run) -> Sample:
        if not (UFTP / "uftp").exists():
            raise Absent("it is not installed")
        daemon = [UFTP / "uftpd", *"-d -I eth0 -q -t -x 1 -B 4194304 -K ec:prime256v1 -D".split()]
        run.listen(lambda host: [*daemon, run.home(host)])
        names = ",".join(f"0x0A4D00{host:02X}" for host in run.hosts)
        send = [UFTP / "uftp", "-I", "eth0", "-H", names, "-x", 1, *flags.split()]

        def work() -> Sample | None:
            archive = run.folder / "tree.tar"
            if as_archive:
                run.start(1, ["tar", "-C", run.source.parent, "-cf", archive, "tree"]).succeed()
            sender = run.start(1, [*send, archive if as_archive else run.source])
            try:
                sender.wait(limit)
            except RunFailed:
                run.lan.end_run()
                files = sum(path.is_file() for path in run.home(2).rglob("*"))
                return {"stopped": files, "time": limit * 1e9}
            for unpacking in [
                run.start(host, ["tar", "-C", run.home(host), "-xf", run.home(host) / "tree.tar"])
                for host in (run.hosts if as_archive else ())
            ]:
                unpacking.succeed()
            return None

        return run.timed(work)

    return carry


def is_rsync_listening(daemon: Program) -> bool:
    return f":{873:04X} 00000000:0000" in Path(f"/proc/{daemon.process.pid}/net/tcp").read_text()


def rsync(run: Run) -> Sample:
    """To a daemon on each host, all at once, with no SSH."""
    if not shutil.which("rsync"):
        raise Absent("it is not installed")
    settings = run.folder / "rsyncd.conf"
    owner = f"uid = {os.geteuid()}\ngid = {os.getegid()}\n" if os.geteuid() == 0 else ""
    settings.write_text(
        f"use chroot = no\nread only = no\nreverse lookup = no\nlog file = /dev/null\n{owner}"
        f"[copies]\npath = {run.folder}\n"
    )
    for daemon in [
        run.start(host, ["rsync", "--daemon", "--no-detach", "--config", settings])
        for host in run.hosts
    ]:
        daemon.until(partial(is_rsync_listening, daemon))

    def work() -> None:
        send = ["rsync", "-rlpt", "--compress", "--compress-choice=zstd", run.source]
        for sender in [
            run.start(1, [*send, f"rsync://10.77.0.{host}/copies/{host}/"]) for host in run.hosts
        ]:
            sender.succeed(PATIENCE)

    return run.timed(work)


def side(
    copier: Callable[[Run], Sample], tree: Tree, hosts: int, lan: str = "", uplink: str = ""
) -> Side:
    def run_once(rig: Rig) -> Sample:
        run = Run(rig, tree, lan, hosts, uplink)
        return run.checked(copier(run))

    return run_once
