"""Starts pgmsync, and makes and compares trees."""

import functools
import hashlib
import json
import os
import random
import stat
from pathlib import Path

from harness import BIN, wait_until

PGMSYNC = BIN / "pgmsync"
LAN = "epgm://eth0;239.192.0.1:7500"
LOOPBACK = "epgm://lo;239.192.0.1:7500"
INCOMPLETE = 3
PARTIAL = ".pgmsync-partial"
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


class Fleet:
    """A tree to send, at `source`, and copies of it. With one host, all run over its loopback."""

    def __init__(self, testbed, folder, hosts=1, **options):
        self.bed, self.folder, self.hosts = testbed(hosts=hosts, **options), folder, hosts
        self.endpoint = LAN if hosts > 1 else LOOPBACK
        self.source = folder / "source"
        self.source.mkdir()

    def copy(self, number=2):
        return self.folder / f"copy{number}"

    def start(self, host, *args, prefix=(), **options):
        cache = {"XDG_CACHE_HOME": self.folder / "cache"}
        return self.bed.spawn(min(host, self.hosts), *prefix, PGMSYNC, *args, env=cache, **options)

    def receive(self, *args, number=2, query="", endpoint=None, **options):
        where = [(endpoint or self.endpoint) + query, self.copy(number), f"--name=host{number}"]
        return self.start(number, "recv", *where, *args, **options).wait_for("waiting for a")

    def send(self, *args, query="", path=None, **options):
        return self.start(1, "send", self.endpoint + query, path or self.source, *args, **options)

    def sync(self, *sending, receiving=(), status=0, path=None, prefix=()):
        """One transfer to one host. Returns the report, with that host as "host"."""
        self.receiver = self.receive(*receiving, prefix=prefix)
        sender = self.send("-n1", "--json", *sending, path=path, prefix=prefix)
        report = report_of(sender, status)
        report["host"] = report["hosts"][0]
        self.receiver.finish(INCOMPLETE if report["host"]["result"] == "failed" else 0)
        return report

    def mount(self, path, size):
        """Makes a folder with a file system of its own. Returns it as this test can see it."""
        self.bed.sh(0, f"mkdir -p '{path}' && mount -t tmpfs -o size={size} none '{path}'")
        return self.seen(path)

    def seen(self, path):
        """The path with the testbed's mounts."""
        return Path(f"/proc/{self.insider.pid}/root{path}")

    @functools.cached_property
    def insider(self):
        return self.bed.spawn(0, "sh", "-c", "echo in; sleep 600").wait_for("in")

    def wait_for_partial(self, size, number=2):
        def written():
            return sum(path.stat().st_size for path in self.copy(number).glob(f"{PARTIAL}/*"))

        wait_until(lambda: written() >= size, "a part to be written")


def report_of(sender, status=0, **options):
    return json.loads(sender.finish(status, **options).out)


def noise(size, seed=0):
    return random.Random(f"{size} {seed}").randbytes(size)


def fill(root, files):
    """Bytes make a file, a string a symbolic link, and None a folder."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir()
        elif isinstance(content, str):
            path.symlink_to(content)
        else:
            path.write_bytes(content)


def picture(root):
    """All that a transfer must carry, by path."""
    found, first_names = {}, {}
    for path in [root, *sorted(root.rglob("*"))]:
        status, name = path.lstat(), str(path.relative_to(root))
        facts = [stat.filemode(status.st_mode), status.st_mtime_ns]
        if path.is_symlink():
            facts.append(os.readlink(path))
        elif path.is_file():
            facts.append(hashlib.sha256(path.read_bytes()).hexdigest())
            facts.append(first_names.setdefault((status.st_dev, status.st_ino), name))
        found[name] = facts
    return found


def names(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))
