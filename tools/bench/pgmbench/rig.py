"""What runs share: LANs, Aeron's JVMs and files."""

import hashlib
import os
import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path

from .jvm import Jvms
from .lan import BUILD, Lan, RunFailed, Words

WIRE = ""
OFFLOAD = "--offload"


class Rig:
    def __init__(self) -> None:
        self._lans: dict[str, Lan] = {}
        self._jvms: dict[str, Jvms] = {}
        self._commands: list[str] = []
        self._files: dict[int, tuple[Path, str]] = {}
        # In memory, so that no figure depends on a disk.
        self._scratch = tempfile.TemporaryDirectory(prefix="pgmbench-", dir="/dev/shm")
        self.folder = Path(self._scratch.name)
        # For programs that have given up root.
        self.open_folder = self.folder / "open"
        self.open_folder.mkdir()
        self.open_folder.chmod(0o1777)
        self.folder.chmod(0o711)

    def lan(self, flags: str) -> Lan:
        if flags not in self._lans:
            self._lans[flags] = Lan(flags, self.note)
        if (line := f"testbed {flags}".strip()) not in self._commands:
            self._commands.append(line)
        return self._lans[flags]

    def jvms(self, flags: str) -> Jvms:
        lan = self.lan(flags)
        if flags not in self._jvms:
            self._jvms[flags] = Jvms(lan)
        return self._jvms[flags]

    def note(self, command: Words) -> None:
        """Keeps a command of this run for the page, without the paths of this machine."""
        words = (re.sub(rf"{re.escape(str(self.folder))}/\S+", "PATH", str(w)) for w in command)
        line = re.sub(rf"{re.escape(str(BUILD))}/(bench/)?(\S*bin/)?", "", shlex.join(words))
        self._commands.append(re.sub(r"((?:,\w+){2})(?:,\w+){100,}", r"\1,...", line))

    def file(self, size: int) -> tuple[Path, str]:
        """The first bytes of the programs and libraries under /usr, with their SHA-256."""
        if size not in self._files:
            content = bytearray()
            for folder, _, names in os.walk("/usr"):
                for path in (Path(folder, name) for name in sorted(names)):
                    if len(content) < size and path.is_file() and os.access(path, os.R_OK):
                        content += path.read_bytes()[: size - len(content)]
                if len(content) == size:
                    break
            else:
                raise RunFailed(f"/usr holds less than {size} bytes")
            (self.folder / f"{size}.in").write_bytes(content)
            self._files[size] = self.folder / f"{size}.in", hashlib.sha256(content).hexdigest()
        return self._files[size]

    def end_run(self, failed: bool) -> list[str]:
        """Returns the run's commands."""
        for lan in self._lans.values():
            lan.end_run(failed)
        while failed and self._jvms:
            self._jvms.popitem()[1].close()
        counts, self._commands = Counter(self._commands), []
        return [line if n == 1 else f"{line}  # {n} times" for line, n in counts.items()]

    def end_case(self) -> None:
        for flags in set(self._lans) - {WIRE, OFFLOAD}:
            self._lans.pop(flags).close()

    def close(self) -> None:
        while self._jvms:
            self._jvms.popitem()[1].close()
        while self._lans:
            self._lans.popitem()[1].close()
        self._scratch.cleanup()
