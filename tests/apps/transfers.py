"""Starts pgmcat, and makes things to send."""

import hashlib
import os
import random
import subprocess
from pathlib import Path

from harness import BIN

PGMCAT = BIN / "pgmcat"
ENDPOINT = "epgm://eth0;239.192.0.1:7500"
INCOMPLETE = 3
# A sender still waits for those that report to it.
BRIEF = ENDPOINT + "?linger=50ms"


def receive(bed, host, *args, endpoint=ENDPOINT, **options):
    return bed.spawn(host, PGMCAT, "recv", endpoint, *args, **options).wait_for("waiting for a")


def send(bed, *args, query="", endpoint=ENDPOINT, host=1, **options):
    return bed.spawn(host, PGMCAT, "send", endpoint + query, *args, **options)


def send_from_pipe(bed, *args, **options):
    """Write to the result's stdin."""
    return send(bed, *args, stdin=subprocess.PIPE, bufsize=0, **options)


def noise(size):
    return random.Random(size).randbytes(size)


def noise_file(folder, size):
    path = folder / "original"
    path.write_bytes(noise(size))
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def partial_size(target):
    """How much a running receiver has written."""
    return sum(path.stat().st_size for path in target.parent.glob(target.name + ".partial-*"))


def write_real_files(path, size):
    """The machine's own libraries and programs, end to end."""
    with path.open("wb") as joined:
        for folder, _, names in os.walk("/usr/lib"):
            for file in (Path(folder, name) for name in sorted(names)):
                if file.is_file() and not file.is_symlink() and os.access(file, os.R_OK):
                    with file.open("rb") as part:
                        joined.write(part.read(size - joined.tell()))
                if joined.tell() == size:
                    return path
    raise AssertionError(f"/usr/lib holds less than {size} bytes")


def three_in_a_row(bed, folder, sender=PGMCAT, quick=PGMCAT, query=""):
    """Host 2 is back for the next file while host 3 is still storing the last."""

    def start_quick(number):
        return bed.spawn(2, quick, "recv", ENDPOINT + query, folder / f"copy{number}")

    waiting = start_quick(0)
    for number, size in enumerate([100_000, 100_001, 100_002]):
        slow = receive(bed, 3, stdout=subprocess.PIPE)
        sending = bed.spawn(1, sender, "send", BRIEF, noise_file(folder, size), "-n2")
        waiting.finish()
        assert (folder / f"copy{number}").read_bytes() == noise(size)
        waiting = start_quick(number + 1).wait_for("too late for a transfer from 10.77.0.1")
        assert slow.stdout.read() == noise(size)
        slow.finish()
        assert "2 of 2 receivers got everything" in sending.finish().err
