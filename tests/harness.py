"""What the end-to-end tests share: paths, skips, and programs on a private LAN."""

import ipaddress
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PGMCAST_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
TEST_BIN = BUILD / "tests" / "bin"
PROGRAMS = [
    "pgmcat",
    "pgmdoctor",
    "pgmdump",
    "pgmlog",
    "pgmperf",
    "pgmrelay",
    "pgmsim",
    "pgmsync",
    "pgmtop",
]
COMPAT_LIB = BUILD / "lib" / "compat"
SHARED = ROOT.parent / "shared"
TIMEOUT = float(os.environ.get("PGMCAST_TEST_TIMEOUT", "30"))

# Debian keeps nft, tc and ethtool off an ordinary user's path.
os.environ["PATH"] += ":/usr/sbin:/sbin"


def skip(reason):
    """Skips the test, or fails it under CI=true, where everything must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"cannot run, and CI allows no skip: {reason}", pytrace=False)
    pytest.skip(reason)


def need_program(name):
    """The path of an installed program."""
    return shutil.which(name) or skip(f"{name} is not installed")


def need_real_time():
    if subprocess.run(["chrt", "10", "true"], capture_output=True, check=False).returncode:
        skip("this user may not run real-time threads")


def shared_file(name):
    """A specification or capture kept beside the checkout."""
    path = SHARED / name
    return path if path.exists() else skip(f"{path} is missing")


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true value of condition(). `what` may be a function."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


class Process(subprocess.Popen):
    """A Popen whose output goes to files, so that it never blocks and can be read at any time."""

    def __init__(self, command, label, log, **options):
        self.label = label
        self.out_path = log.with_suffix(".out")
        self.err_path = log.with_suffix(".err")
        with self.out_path.open("wb") as out, self.err_path.open("wb") as err:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            super().__init__(command, start_new_session=True, **(defaults | options))

    @property
    def out(self):
        return self.out_path.read_text(errors="replace")

    @property
    def err(self):
        return self.err_path.read_text(errors="replace")

    def describe(self):
        state = "running" if self.poll() is None else f"exit status {self.returncode}"
        return f"{self.label}: {state}\n-- out:\n{self.out[-2000:]}\n-- err:\n{self.err[-4000:]}"

    def wait_for(self, text, count=1, timeout=TIMEOUT):
        """Waits until the program has printed text `count` times, on either stream."""

        def printed():
            ended = self.poll() is not None
            found = self.out.count(text) + self.err.count(text) >= count
            assert found or not ended, f"ended without printing {text!r}: {self.describe()}"
            return found

        wait_until(printed, lambda: f"{text!r} from {self.describe()}", timeout)
        return self

    def finish(self, status=0, timeout=TIMEOUT):
        """Waits for the end, and checks the exit status unless that is None."""
        try:
            self.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"no end after {timeout} s: {self.describe()}") from None
        assert status in (None, self.returncode), self.describe()
        return self

    def stop(self):
        """Kills the program and its children."""
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.wait()


class Testbed:
    """A private LAN from tools/testbed. Host K has eth0 at 10.77.0.K; host 0 is the switch.

    Keyword options become the script's flags: hosts=3, loss=5, mtu=9000, offload=True.
    """

    __test__ = False

    def __init__(self, folder, **options):
        self.folder = folder
        self.processes = []
        flags = []
        for key, value in options.items():
            flag = "--" + key.replace("_", "-")
            if value is not False and value is not None:
                flags += [flag] if value is True else [flag, str(value)]
        for program in ("ip", "nft", "ethtool", "nsenter"):
            need_program(program)
        if subprocess.run(["unshare", *self._user("-Ur"), "-nm", "true"], check=False).returncode:
            skip("this user may not make network namespaces")
        # The LAN lasts until cat's input closes, which it does however this process ends.
        self._holder = Process(
            [ROOT / "tools/testbed/testbed", *flags, "sh", "-c", "echo ready; exec cat"],
            "testbed",
            folder / "testbed",
            stdin=subprocess.PIPE,
            env=os.environ | {"TESTBED_SHARE_PIDS": "1", "PGMCAST_BUILD": str(BUILD)},
        ).wait_for("ready", timeout=120)

    @staticmethod
    def _user(*flags):
        return [] if os.geteuid() == 0 else list(flags)

    def command(self, host, *args):
        """The argument list that runs args on a host, in the same process."""
        prefix = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount", "--wd=."]
        prefix += self._user("--user", "--preserve-credentials")
        if host:
            prefix += ["ip", "netns", "exec", f"h{host}"]
        if threading.current_thread() is threading.main_thread():
            prefix += ["setpriv", "--pdeathsig", "KILL"]
        return prefix + [str(arg) for arg in args]

    def spawn(self, host, *args, env=None, **options):
        """Starts a Process, killed when the test ends. `env` adds to the environment."""
        label = f"h{host}$ " + " ".join(map(str, args))
        log = self.folder / f"{len(self.processes)}-h{host}"
        environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
        process = Process(self.command(host, *args), label, log, env=environment, **options)
        self.processes.append(process)
        return process

    def run(self, host, *args, status=0, timeout=TIMEOUT, **options):
        """Runs to the end, as spawn() then Process.finish()."""
        return self.spawn(host, *args, **options).finish(status, timeout)

    def sh(self, host, script):
        """Runs a set-up command such as "ip link set eth0 down" and returns its output."""
        done = subprocess.run(
            self.command(host, "sh", "-ec", script),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert done.returncode == 0, f"h{host}$ {script}\n{done.stderr}"
        return done.stdout

    def nft(self, host, rule, hook="ingress", device="eth0"):
        """Adds a rule such as "ip saddr 10.77.0.1 drop" and returns it as a Rule.

        The hook is ingress or egress (on the device), or input or output.
        """
        return Rule(self, host, rule, hook, device)

    def replace_interface(self, host, index=""):
        """Plugs in a new eth0, as when a driver is reloaded or a VPN reconnects."""
        self.sh(
            0,
            f"""ip -n h{host} link add eth0 {index} address 02:00:00:77:00:0{host} type veth \
                peer name port{host} netns /proc/$$/ns/net
            ip link set port{host} master lan up
            ip -n h{host} address add 10.77.0.{host}/24 dev eth0
            ip -n h{host} address add fd77::{host}/64 dev eth0 nodad
            ip -n h{host} link set eth0 up""",
        )

    def members(self, host, group):
        """How many sockets of the host have joined the group, over all interfaces."""
        address = ipaddress.ip_address(group)
        if address.version == 4:
            key = f"{int.from_bytes(address.packed, sys.byteorder):08X}"
        else:
            key = address.packed.hex()
        words = self.sh(host, "cat /proc/net/igmp /proc/net/igmp6").split()
        return sum(int(words[at + 1]) for at, word in enumerate(words) if word == key)

    def wait_joined(self, host, group, count=1, timeout=TIMEOUT):
        wait_until(lambda: self.members(host, group) >= count, f"h{host} to join {group}", timeout)

    def close(self):
        for process in self.processes:
            print(process.describe())  # pytest shows it if the test failed
            process.stop()
        self._holder.stop()
        self._holder.stdin.close()


class Rule:
    """One nftables rule, in a table of its own."""

    _made = 0

    def __init__(self, bed, host, rule, hook, device):
        Rule._made += 1
        on_device = hook in ("ingress", "egress")
        self._bed, self._host = bed, host
        self._table = f"{'netdev' if on_device else 'inet'} rule{Rule._made}"
        where = f"{hook} device {device}" if on_device else hook
        bed.sh(
            host,
            f"nft -f - <<'END'\ntable {self._table} {{\nchain rules {{\n"
            f"type filter hook {where} priority 0\n{rule}\n}}\n}}\nEND",
        )

    def packets(self):
        """The value of the rule's `counter`."""
        words = self._bed.sh(self._host, f"nft list table {self._table}").split()
        return int(words[words.index("packets") + 1])

    def remove(self):
        self._bed.sh(self._host, f"nft delete table {self._table}")
