"""Aeron in Java: a JVM on each of two hosts, kept between runs so that its code stays compiled."""

import json
import subprocess
import time
from collections.abc import Sequence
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
    def __init__(self, lan: Lan, host: int, cpu: int) -> None:
        self._lines_read = 0
        java = ["java", *JAVA_OPTIONS, "-cp", f"{JAR}:{FOLDER}", "AeronPerf"]
        self.program = Program([*lan.on(host, cpu), *java])

    def line(self) -> str:
        self.program.until(lambda: self.program.out().count("\n") > self._lines_read, pause=0.025)
        self._lines_read += 1
        return self.program.out().splitlines()[self._lines_read - 1]


class Jvms:
    def __init__(self, lan: Lan) -> None:
        prepare()
        self._sender = Jvm(lan, 1, SENDER_CPU)
        self._receiver = Jvm(lan, 2, RECEIVER_CPU)
        self._warm: set[str] = set()

    def run(
        self, modes: tuple[str, str], arguments: Sequence[object], seconds: float, warmup: float
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The reports of both sides. The first run of each kind is rehearsed, for the JIT."""
        words = " ".join(map(str, arguments))
        if (kind := f"{modes[0]} {words}") not in self._warm:
            self._warm.add(kind)
            for rehearsal in WARMUP_SECONDS:
                self.run(modes, arguments, rehearsal, 0.1)
        self._receiver.program.tell(f"{modes[1]} {words} {seconds} {warmup}")
        self._receiver.line()
        self._sender.program.tell(f"{modes[0]} {words} {seconds} {warmup}")
        # Asleep, to leave both processors to what is measured.
        time.sleep(seconds)
        sent, received = json.loads(self._sender.line()), json.loads(self._receiver.line())
        # The receiver's driver may serve the sender too, so it goes last.
        for jvm in (self._sender, self._receiver):
            jvm.program.tell("")
            jvm.line()
        return sent, received

    def close(self) -> None:
        self._sender.program.close()
        self._receiver.program.close()
