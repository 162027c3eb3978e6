"""Aeron: a JVM on each of two hosts, kept between runs so that its code stays compiled."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .lan import BUILD, RECEIVER_CPU, ROOT, SENDER_CPU, Lan, Program, RunFailed

VERSION = "1.47.4"
FOLDER = BUILD / "bench"
JAR = FOLDER / f"aeron-all-{VERSION}.jar"
SOURCE = ROOT / "tools/bench/peers/AeronPerf.java"
WARMUP_SECONDS = (1.0, 0.5, 0.5)
JAVA_OPTIONS = [
    "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    "-Dagrona.disable.bounds.checks=true",
    "-Daeron.network.publication.max.messages.per.send=16",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xms256m",
]


def prepare() -> None:
    """Fetches Aeron from Maven Central and compiles its driver, if that is still to do."""
    compiled = FOLDER / "AeronPerf.class"
    commands: list[list[str | Path]] = []
    if not JAR.exists():
        artifact = f"-Dartifact=io.aeron:aeron-all:{VERSION}"
        commands += [
            ["mvn", "-B", "-q", "dependency:copy", artifact, f"-DoutputDirectory={FOLDER}"]
        ]
    if not compiled.exists() or compiled.stat().st_mtime < SOURCE.stat().st_mtime:
        commands += [["javac", "-cp", JAR, "-d", FOLDER, SOURCE]]
    for command in commands:
        done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RunFailed(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Jvm:
    def __init__(self, lan: Lan, host: int, cpu: int, folder: str) -> None:
        self._host = host
        self._lines_read = 0
        java = ["java", *JAVA_OPTIONS, f"-Daeron.dir={folder}/h{host}", "-cp", f"{JAR}:{FOLDER}"]
        self.program = Program([*lan.on(host, cpu), *java, "AeronPerf"])

    def begin(self, mode: str, term: str, arguments: str) -> None:
        channel = f"interface=10.77.0.{self._host}"
        self.program.tell(f"{mode} {channel}|term-length={term}|fc=min {arguments}")

    def line(self) -> str:
        self.program.until(lambda: self.program.out().count("\n") > self._lines_read, pause=0.025)
        self._lines_read += 1
        return self.program.out().splitlines()[self._lines_read - 1]


class Aeron:
    def __init__(self, lan: Lan) -> None:
        prepare()
        self._folder = tempfile.mkdtemp(prefix="pgmbench-", dir="/dev/shm")
        self._sender = Jvm(lan, 1, SENDER_CPU, self._folder)
        self._receiver = Jvm(lan, 2, RECEIVER_CPU, self._folder)
        self._warm: set[tuple[str, int, int]] = set()

    def run(
        self, modes: tuple[str, str], sizes: tuple[int, int], term: str, times: tuple[float, float]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The reports of both sides. The first run of each kind is rehearsed, for the JIT."""
        if (modes[0], *sizes) not in self._warm:
            self._warm.add((modes[0], *sizes))
            for seconds in WARMUP_SECONDS:
                self.run(modes, sizes, term, (seconds, times[1]))
        arguments = " ".join(str(number) for number in (*sizes, *times))
        self._receiver.begin(modes[1], term, arguments)
        self._sender.begin(modes[0], term, arguments)
        self._receiver.line()
        sent, received = json.loads(self._sender.line()), json.loads(self._receiver.line())
        self._sender.program.tell("")
        self._sender.line()
        return sent, received

    def close(self) -> None:
        self._sender.program.close()
        self._receiver.program.close()
        shutil.rmtree(self._folder)
