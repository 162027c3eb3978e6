"""The examples, the demo, and the programs printed in the manual."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BIN, BUILD, ROOT, need_program, skip
from transfers import ENDPOINT, digest, noise_file

GROUP = "239.192.0.1"
BRIEF = ENDPOINT + "?linger=200ms"


def listen(bed, host, program, endpoint=ENDPOINT):
    process = bed.spawn(host, program, endpoint)
    bed.wait_joined(host, GROUP)
    return process


def interrupt(process):
    process.send_signal(signal.SIGINT)
    return process.finish()


def test_basic_send_to_basic_recv_and_the_glib_loop(testbed):
    bed = testbed(hosts=3)
    for host in (2, 3):
        bed.nft(host, "udp dport 7500 @th,96,8 4 drop")  # every message needs a repair
    basic, looped = listen(bed, 2, BIN / "basic_recv"), listen(bed, 3, BIN / "glib_recv")
    bed.run(1, BIN / "basic_send", ENDPOINT, "hello", "\033[2J", "world")
    assert interrupt(basic.wait_for("world")).out == "hello\n\\x1b[2J\nworld\n"
    looped.wait_for("world")
    assert re.findall(r"^[\d.]+: (.*)", looped.out, re.M) == ["hello", "\\x1b[2J", "world"]
    assert "10.77.0.1" in interrupt(looped).out


def test_the_receivers_print_what_follows_a_zero_byte(testbed, tmp_path):
    bed = testbed(hosts=3)
    receivers = [listen(bed, 2, BIN / "basic_recv"), listen(bed, 3, BIN / "glib_recv")]
    (tmp_path / "message").write_bytes(b"before\0after")
    bed.run(1, BIN / "pgmcat", "send", "--plain", BRIEF + "&rate=1Mbit", tmp_path / "message")
    for receiver in receivers:
        assert "before\\x00after\n" in interrupt(receiver.wait_for("before")).out


def test_the_idle_source_sends_spms_and_nothing_else(testbed):
    bed = testbed(hosts=2)
    others = bed.nft(2, "udp dport 7500 @th,96,8 != 0 counter")
    looped = listen(bed, 2, BIN / "glib_recv")
    source = bed.spawn(1, BIN / "idle_source", BRIEF + "&spm=20ms")
    looped.wait_for("10.77.0.1")
    assert int(interrupt(source).out.split()[0]) > 0
    assert others.packets() == 0


def test_the_cpp_example(testbed):
    if not (BIN / "cpp_ticker").exists():
        skip("there was no C++ compiler")
    bed = testbed(hosts=2)
    receiver = listen(bed, 2, BIN / "basic_recv")
    assert bed.run(1, BIN / "cpp_ticker", BRIEF + "&bundle=on").out == "100 ticks sent\n"
    prices = [int(line.split()[1]) for line in receiver.wait_for("1099\n").out.splitlines()]
    assert prices == list(range(1000, 1100))


def test_each_example_explains_itself_and_a_bad_endpoint(testbed):
    bed = testbed(hosts=1)
    sources = [*(ROOT / "examples").glob("*.c"), *(ROOT / "examples").glob("*.cpp")]
    assert len(sources) >= 5
    for program in (BIN / source.stem for source in sources if (BIN / source.stem).exists()):
        assert f"Usage: {program.name} ENDPOINT" in bed.run(1, program, "--help", status=2).err
        message = ["hello"] if program.name in ("basic_send", "exactly_once") else []
        assert "eth9" in bed.run(1, program, f"epgm://eth9;{GROUP}:7500", *message, status=1).err


def test_the_first_program_of_the_manual(testbed, tmp_path):
    """Built and run with the page's own commands, on a host that has only `lo` to use."""
    page = (ROOT / "docs/first-program.md").read_text()
    for name, code in re.findall(r"`(\w+\.c)`[^`]*\n```c\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(code)
    (tmp_path / "include").symlink_to(ROOT / "include")
    (tmp_path / "build").symlink_to(BUILD)
    commands = re.findall(r"^cc .*-Iinclude.*$", page, re.M)
    assert len(commands) == 2
    need_program("cc")
    for command in commands:
        subprocess.run(["sh", "-c", command + " -Wall -Wextra -Werror"], cwd=tmp_path, check=True)

    bed = testbed(hosts=1)
    leaked = bed.nft(0, "meta l4proto udp counter", device="port1")
    receiver = bed.spawn(1, tmp_path / "receive")
    bed.wait_joined(1, GROUP)
    bed.run(1, tmp_path / "send")
    assert receiver.finish().out == "got 12 bytes: hello, group\n"
    assert leaked.packets() == 0


@pytest.fixture
def public_copy():
    """What the demo needs, where any user can read it."""
    with tempfile.TemporaryDirectory(suffix=" with space") as name:
        root = Path(name)
        for source, target in [
            (ROOT / "examples/demo", "examples"),
            (ROOT / "tools/testbed/testbed", "tools/testbed"),
            (BIN / "pgmcat", "build/bin"),
        ]:
            (root / target).mkdir(parents=True)
            shutil.copy(source, root / target)
        noise_file(root, 1_000_000)
        subprocess.run(["chmod", "-R", "a+rX", root], check=True)
        yield root


@pytest.mark.parametrize("network", ["namespaces", "loopback"])
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_the_demo(testbed, public_copy, user, network):
    bed = testbed(hosts=1)
    leaked = bed.nft(0, "meta l4proto { udp, 113 } counter", device="port1")
    env = {"PGMCAST_BUILD": public_copy / "build", "TMPDIR": "/tmp"}
    if network == "loopback":
        (public_copy / "unshare").symlink_to(need_program("false"))
        env["PATH"] = f"{public_copy}:{os.environ['PATH']}"
    command = [public_copy / "examples/demo", public_copy / "original"]
    # Anyone else who runs the tests is already the ordinary user behind the LAN's root.
    if user == "nobody" and os.geteuid() == 0:
        command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command]

    out = bed.run(1, *command, env=env, cwd="/").out
    assert f"({network})" in out and out.endswith("All 3 copies match the original.\n")
    assert out.count(digest(public_copy / "original")) == 4
    repaired = [int(count) for count in re.findall(r"bit/s\), (\d+) packets repaired", out)]
    assert len(repaired) == 3 and min(repaired) > 5
    assert leaked.packets() == 0
