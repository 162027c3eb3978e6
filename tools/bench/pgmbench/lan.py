"""Programs on the hosts of a private LAN from tools/testbed."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PGMCAST_BUILD", ROOT / "build")).resolve()
PATIENCE = 15.0

# Senders share the first processor and receivers the last, whatever the library.
SENDER_CPU = min(os.sched_getaffinity(0))
RECEIVER_CPU = max(os.sched_getaffinity(0))

Words = Sequence[object]


class RunFailed(Exception):
    """A run gave no figure."""


class Absent(Exception):
    """A peer cannot be had on this machine, which the page then says."""


class Program:
    """A running program. Its output goes to files, so that it never waits for a reader."""

    def __init__(self, command: Words, env: Mapping[str, str] | None = None) -> None:
        self.command = [str(word) for word in command]
        self._out = tempfile.TemporaryFile()
        self._err = tempfile.TemporaryFile()
        inherited = {key: value for key, value in os.environ.items() if key != "PGM_OPTIONS"}
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=self._out,
            stderr=self._err,
            env=inherited | dict(env or {}),
            bufsize=0,
        )

    def out(self) -> str:
        return os.pread(self._out.fileno(), 1 << 24, 0).decode(errors="replace")

    def err(self) -> str:
        return os.pread(self._err.fileno(), 1 << 16, 0).decode(errors="replace")

    def failure(self, what: str) -> RunFailed:
        return RunFailed(f"{what}: {' '.join(self.command)}\n{self.err()[-1000:]}")

    def tell(self, line: str) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{line}\n".encode())
        except BrokenPipeError:
            raise self.failure("ended early") from None

    def until(
        self, condition: Callable[[], object], pause: float = 0.002, timeout: float = PATIENCE
    ) -> "Program":
        deadline = time.monotonic() + timeout
        while True:
            ended = self.process.poll() is not None
            if condition():
                return self
            if ended or time.monotonic() > deadline:
                raise self.failure("ended early" if ended else "took too long")
            time.sleep(pause)

    def listening(self) -> "Program":
        return self.until(lambda: "listening" in self.err())

    def wait(self, timeout: float = PATIENCE) -> int:
        """Sleeps without polling, to leave both processors to what is measured."""
        if self.process.poll() is None:
            handle = os.pidfd_open(self.process.pid)
            poller = select.poll()
            poller.register(handle, select.POLLIN)
            ended = poller.poll(timeout * 1000)
            os.close(handle)
            if not ended:
                raise self.failure("took too long")
        return self.process.wait()

    def succeed(self, timeout: float = PATIENCE) -> "Program":
        if self.wait(timeout) != 0:
            raise self.failure(f"exit status {self.process.returncode}")
        return self

    def report(self, timeout: float = PATIENCE) -> dict[str, Any]:
        """The JSON that it has printed by its end."""
        self.wait(timeout)
        try:
            return dict(json.loads(self.out()))
        except ValueError:
            raise self.failure(f"no result, exit status {self.process.returncode}") from None

    def interrupt(self) -> "Program":
        self.process.send_signal(signal.SIGTERM)
        return self

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.process.stdin, self._out, self._err):
            assert file
            file.close()


class Lan:
    """Host K is 10.77.0.K, and host 0 the switch. `flags` are the testbed's.

    `note` is told of each command that is started.
    """

    def __init__(self, flags: str, note: Callable[[Words], None]) -> None:
        self.note = note
        self._programs: list[Program] = []
        script = ROOT / "tools/testbed/testbed"
        # The LAN lasts until cat's input closes, which it does however this process ends.
        holder = [script, *flags.split(), "sh", "-c", "echo listening >&2; exec cat"]
        self._holder = Program(
            ["taskset", "-c", RECEIVER_CPU, *holder],
            {"TESTBED_SHARE_PIDS": "1", "PGMCAST_BUILD": str(BUILD)},
        ).listening()

    def on(self, host: int, cpu: int | None = None) -> list[object]:
        """The words that run a command on a host, pinned if `cpu` is given."""
        process = f"/proc/{self._holder.process.pid}"
        network = f"{process}/root/run/netns/h{host}" if host else f"{process}/ns/net"
        words: list[object] = ["nsenter", f"--net={network}"]
        if os.geteuid() != 0:
            words += [f"--user={process}/ns/user", "--preserve-credentials"]
        return words if cpu is None else [*words, "taskset", "-c", cpu]

    def start(
        self, host: int, cpu: int | None, command: Words, env: Mapping[str, str] | None = None
    ) -> Program:
        """The program is killed at the end of the run."""
        self.note([*(f"{name}={value}" for name, value in (env or {}).items() if value), *command])
        self._programs.append(Program([*self.on(host, cpu), *command], env))
        return self._programs[-1]

    def shell(self, host: int, script: str) -> str:
        return self.start(host, None, ["sh", "-ec", script]).succeed().out()

    def end_run(self, failed: bool = False) -> None:
        if failed:
            said = {line for program in self._programs for line in program.err().splitlines()}
            print(*sorted(said)[:20], sep="\n", file=sys.stderr)
        while self._programs:
            self._programs.pop().close()

    def close(self) -> None:
        self.end_run()
        # Left to end by itself, the testbed takes its forwarder with it.
        assert self._holder.process.stdin
        self._holder.process.stdin.close()
        self._holder.wait()
        self._holder.close()
