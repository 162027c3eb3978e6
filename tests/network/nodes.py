"""Sockets of the library on testbed hosts, each in a network_node that a test drives."""

import enum
import json
import select
import subprocess
from types import SimpleNamespace

import pytest

from harness import TEST_BIN, TIMEOUT, wait_until

GROUPS = {4: "239.192.0.1", 6: "ff08::1"}
GROUP = GROUPS[4]
FOR_EVER = 10**9

both_versions = pytest.mark.parametrize("version", [4, 6])
both_schemes = pytest.mark.parametrize("scheme", ["epgm", "pgm"])


class Event(enum.IntEnum):
    LOSS = 1
    SOURCE_STARTED = 2
    SOURCE_SILENT = 5
    SOURCE_RESUMED = 6
    LINK_DOWN = 8
    LINK_UP = 9
    PATH_MTU = 10
    RECEIVER_JOINED = 11
    UNICAST_FALLBACK = 17
    MULTICAST_RESTORED = 18


class Cause(enum.IntFlag):
    OUT_OF_WINDOW = 0x001
    RETRIES_SPENT = 0x002
    PASSIVE = 0x004
    OVERFLOW = 0x010
    KERNEL_DROPS = 0x040


def address(host, version=4):
    return f"10.77.0.{host}" if version == 4 else f"fd77::{host}"


def endpoint(options="", version=4, scheme="epgm", group=None, interface="eth0"):
    group = group or GROUPS[version]
    where = f"[{group}]" if ":" in group else group
    return f"{scheme}://{interface + ';' if interface else ''}{where}:7500?{options}"


def classic(options=""):
    """A socket made with the libpgm calls, on their default UDP ports."""
    return f"eth0;{GROUP}?{options}"


class Node:
    """Opens a socket whose role is "send", "recv" or "both". `error` says why that failed."""

    def __init__(self, bed, host, role, where, prefix=(), env=None, folder=TEST_BIN):
        self.process = bed.spawn(
            host,
            *prefix,
            folder / "network_node",
            role,
            where,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.error = self._reply().error

    def _reply(self):
        ready = select.select([self.process.stdout], [], [], TIMEOUT)[0]
        line = ready and self.process.stdout.readline()
        assert line, f"no reply from {self.process.describe()}"
        return json.loads(line, object_hook=lambda fields: SimpleNamespace(**fields))

    def ask(self, *words):
        assert not self.error, self.error
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.stdin.flush()
        return self._reply()

    def do(self, *words):
        outcome = self.ask(*words)
        assert outcome.ok, f"{words}: {outcome.error}"
        return self

    def read(self, pause_us=0):
        return self.do("read", pause_us)

    def send(self, count, size=1000, longest=None):
        """Starts sending, once what was started before is sent."""
        return self.do("send", count, size, longest or size)

    def report(self):
        return self.ask("report")

    def until(self, condition, what):
        """Returns the first report that meets the condition."""
        return wait_until(
            lambda: condition(report := self.report()) and report,
            lambda: f"{what} at {self.process.label}: {self.report()}",
        )

    def sent(self):
        """Waits for the sending to end, and returns how many messages were ever sent."""
        report = self.until(lambda report: not report.is_sending, "the sending to end")
        assert not report.send_error
        return report.sent

    def stop(self):
        return self.do("stop").sent()

    def has_event(self, kind, count=1):
        return self.until(lambda report: len(events(report, kind)) >= count, kind.name)

    def gets_more(self, count=50):
        goal = self.report().received + count
        return self.until(lambda report: report.received >= goal, f"{goal} messages")

    def gets(self, count):
        """Checks that exactly this many messages arrive, intact, in order and with no loss."""
        report = self.until(
            lambda report: report.received >= count or events(report, Event.LOSS),
            f"{count} messages",
        )
        assert events(report, Event.LOSS) == [], report
        assert (report.received, report.corrupt, report.backwards) == (count, 0, 0), report
        return report

    def close(self):
        self.process.stdin.close()
        return self.process.finish()


def events(report, kind):
    return [event for event in report.events if event.type == kind]


def opened(*arguments, **options):
    node = Node(*arguments, **options)
    assert not node.error, node.error
    return node


def sender(bed, host, where, **options):
    return opened(bed, host, "send", where, **options)


def receiver(bed, host, where, **options):
    return opened(bed, host, "recv", where, **options).read()


def lose(bed, host, percent, device="eth0"):
    """Drops that share of the UDP and PGM packets that reach a host."""
    rule = f"meta l4proto {{ udp, 113 }} numgen random mod 100 <= {percent - 1} counter drop"
    return bed.nft(host, rule, device=device)


def udp_data(kinds="4"):
    """An nftables match on the PGM type inside UDP: 4 is ODATA, 5 is RDATA."""
    return f"udp dport 7500 @th,96,8 {{ {kinds} }}"
