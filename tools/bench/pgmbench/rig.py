"""What runs share: LANs, Aeron's JVMs and files."""

import hashlib
import os
import tempfile
from pathlib import Path

from .aeron import Aeron
from .lan import Lan, RunFailed

WIRE = ""
OFFLOAD = "--offload"


class Rig:
    def __init__(self) -> None:
        self._lans: dict[str, Lan] = {}
        self._aerons: dict[str, Aeron] = {}
        self._files: dict[int, tuple[Path, str]] = {}
        # In memory, so that no figure depends on a disk.
        self._scratch = tempfile.TemporaryDirectory(prefix="pgmbench-", dir="/dev/shm")
        self.folder = Path(self._scratch.name)

    def lan(self, flags: str) -> Lan:
        if flags not in self._lans:
            self._lans[flags] = Lan(flags)
        return self._lans[flags]

    def aeron(self, flags: str) -> Aeron:
        if flags not in self._aerons:
            self._aerons[flags] = Aeron(self.lan(flags))
        return self._aerons[flags]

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

    def end_run(self, failed: bool) -> None:
        for lan in self._lans.values():
            lan.end_run(failed)
        while failed and self._aerons:
            self._aerons.popitem()[1].close()

    def end_case(self) -> None:
        for flags in set(self._lans) - {WIRE, OFFLOAD}:
            self._lans.pop(flags).close()

    def close(self) -> None:
        while self._aerons:
            self._aerons.popitem()[1].close()
        while self._lans:
            self._lans.popitem()[1].close()
        self._scratch.cleanup()
