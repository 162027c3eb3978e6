"""What every program does alike."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BIN, PROGRAMS, ROOT, need_program, wait_until
from transfers import ENDPOINT

RAW = ENDPOINT.replace("epgm", "pgm")
# Commands that open sockets as root and then run until they are stopped.
LISTENERS = {
    "pgmcat recv": ["pgmcat", "recv", RAW],
    "pgmcat send": ["pgmcat", "send", RAW, "-n1"],
    "pgmdump": ["pgmdump", "-i", "eth0"],
    "pgmrelay": ["pgmrelay", RAW, ENDPOINT.replace("0.1:", "0.2:")],
    "pgmperf": ["pgmperf", "recv", RAW],
}
every_program = pytest.mark.parametrize("name", PROGRAMS)


def run(name, *args, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([BIN / name, *args], text=True, timeout=30, check=False, **options)


@every_program
def test_help_has_examples_and_version_is_the_projects(name):
    usage, version = run(name, "--help"), run(name, "--version")
    assert (usage.returncode, usage.stderr, version.returncode, version.stderr) == (0, "", 0, "")
    assert re.search(rf"^ +.*\b{name}\b", usage.stdout.split("Examples:\n")[1], re.M)
    number = re.search(r"project\(pgmcast VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert version.stdout == f"{name} (pgmcast) {number}\n"


@every_program
def test_the_man_page_is_sound_and_has_every_option(name):
    command = [need_program("groff"), "-t", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n"]
    page = subprocess.run(
        [*command, ROOT / "man" / f"{name}.1"], capture_output=True, text=True, check=True
    )
    assert page.stderr == ""
    assert {"NAME", "SYNOPSIS", "EXAMPLES", "EXIT STATUS"} <= set(page.stdout.splitlines())
    options = re.findall(r"^  (?:-\S, )?(--[\w-]+)", run(name, "--help").stdout, re.M)
    assert "--version" in options
    assert [option for option in options if option not in page.stdout] == []


@every_program
def test_a_bad_option_is_named_on_standard_error_as_text(name):
    done = run(name, "--no-such\033[2J")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"{name}: ") and "--no-such\\x1b[2J" in done.stderr
    assert f"{name} --help" in done.stderr


@every_program
def test_a_closed_pipe_is_no_error_and_a_full_disk_is_one(name):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(name, "--version", stdout=writing)
    os.close(writing)
    assert done.returncode in (0, -signal.SIGPIPE) and done.stderr == ""
    with open("/dev/full", "wb") as full:
        done = run(name, "--version", stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("command", ["pgmcat --help-options", "pgmtop --metrics"])
def test_a_full_disk_is_named_after_a_long_output_too(command):
    with open("/dev/full", "wb") as full:
        done = run(*command.split(), stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["pgmcat", "recv", ENDPOINT, "--timeout"],
        ["pgmdoctor", ENDPOINT, "--duration"],
        ["pgmdump", "-r", "/dev/null", "--since"],
        ["pgmtop", "--interval"],
    ],
    ids=lambda command: command[0],
)
def test_a_time_is_seconds_or_has_a_unit(testbed, command):
    bed = testbed(hosts=1)
    program = [BIN / command[0], *command[1:]]
    for time in ("0.02", "20ms", "0.0003min"):
        assert bed.run(1, *program, time, status=None).returncode in (0, 1, 3)
    for time in ("", "-1", "5m", "soon"):
        assert f"{command[-1]} '{time}' is not a time" in bed.run(1, *program, time, status=2).err


def thread_statuses(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return [dict(re.findall(r"(\w+):\t(.*)", (task / "status").read_text())) for task in tasks]


def wait_unprivileged(process):
    def dropped():
        assert process.poll() is None, process.describe()
        return all(int(status["CapPrm"], 16) == 0 for status in thread_statuses(process))

    wait_until(dropped, lambda: f"every thread to give up its capabilities: {process.describe()}")


@pytest.mark.parametrize("command", LISTENERS.values(), ids=LISTENERS.keys())
def test_privileges_are_dropped_and_sigint_ends_cleanly(testbed, command):
    process = testbed(hosts=1).spawn(1, BIN / command[0], *command[1:], env={"SUDO_UID": ""})
    wait_unprivileged(process)
    assert all("0" not in status["Uid"].split() for status in thread_statuses(process))
    assert int(thread_statuses(process)[0]["SigCgt"], 16) & 1 << signal.SIGINT - 1
    process.send_signal(signal.SIGINT)
    assert process.finish(None, timeout=10).returncode in (0, 1, -signal.SIGINT)


def test_a_capability_alone_is_dropped_by_every_thread(testbed):
    """As after `setcap cap_net_raw+ep`, where no change of user takes it away."""
    only_raw = ["setpriv", "--bounding-set=-all,+net_raw", "--inh-caps=-all"]
    wait_unprivileged(testbed(hosts=1).spawn(1, *only_raw, BIN / "pgmcat", "recv", RAW))


def test_raw_mode_without_the_capability_points_to_epgm(testbed):
    no_raw = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-all"]
    process = testbed(hosts=1).run(1, *no_raw, BIN / "pgmcat", "recv", RAW, status=1)
    assert re.search("CAP_NET_RAW.*epgm://", process.err)
