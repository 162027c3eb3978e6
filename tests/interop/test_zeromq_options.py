"""PGM_OPTIONS that would break libzmq: its sockets ignore them, and no other socket does."""

import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, wait_until
from peers import OURS, end, endpoint, peer
from test_zeromq import assert_unbroken, start, subscribe, wait_for_more

HARMFUL = [
    "order=arrival",
    "events=on",
    "nonblock=off",
    "abort-on-reset=on",
    "max-message=100B",
    "choose=on",
]


def libzmq():
    listing = subprocess.check_output(["ldd", peer("interop_zmq")], text=True)
    return re.search(r"libzmq\S* => (\S+)", listing)[1]


@pytest.mark.parametrize("library", ["installed", "under another name"])
def test_keys_that_would_break_libzmq_are_ignored_and_named(testbed, tmp_path, library):
    env = {"PGM_OPTIONS": "&".join([*HARMFUL, "ttl=3"])}
    if library != "installed":
        env["LD_PRELOAD"] = shutil.copy(libzmq(), tmp_path / "bundled.so")
    bed = testbed(hosts=2, loss=5)
    other_keys_hold = bed.nft(0, "ip ttl 3 counter", device="port1")
    mixed = subscribe(bed, 2, endpoint(), "--mixed", env=env)
    publisher = start(bed, 1, "pub", endpoint(), "--mixed", "--count=100", env=env)
    assert_unbroken(mixed.wait_for("reached 100."))
    end(publisher, mixed)
    assert other_keys_hold.packets() > 0

    page = (ROOT / "docs/zeromq.md").read_text()
    for pair in HARMFUL:
        assert f"`{pair.split('=')[0]}" in page
        for process in (mixed, publisher):
            assert process.err.count(f"ignoring {pair} for libzmq") == 1


def test_delivery_goes_on_after_a_loss_despite_abort_on_reset(testbed):
    bed = testbed(hosts=2)
    subscriber = subscribe(bed, 2, endpoint(), env={"PGM_OPTIONS": "abort-on-reset=on"})
    start(bed, 1, "pub", endpoint(), "--per-second=2000", "--recovery=20")
    subscriber.wait_for("reached 100.")
    blackout = bed.nft(2, "meta l4proto udp counter drop")
    wait_until(lambda: blackout.packets() > 400, "the window to pass")
    blackout.remove()
    wait_for_more(subscriber.wait_for("gap"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("rate=1Mbit&min-rate=2Mbit", "is above rate"),
        ("redundant=eth1&to=10.77.0.2", "cannot go with unicast"),
        ("cursor=place&passive=on", "forbids asking a journal"),
        ("journal=on", "write a path"),
        ("source=fd77::1", "IP version"),
        ("redundant=eth9", "no interface matches"),
        ("redundant=eth0", "first interface again"),
    ],
)
def test_keys_that_cannot_work_fail_zmq_connect(testbed, options, cause):
    env = OURS | {"PGM_OPTIONS": options}
    process = testbed(hosts=1).run(1, peer("interop_zmq"), "sub", endpoint(), env=env, status=1)
    assert cause in process.err and ": Invalid" in process.err


@pytest.mark.parametrize(
    ("options", "of_publisher", "of_subscriber"),
    [
        ("min-rate=1000Gbit", "ignoring min-rate for", ""),
        ("congestion=floor", "ignoring congestion for", ""),
        ("flow=on&passive=on", "", "ignoring flow for"),
    ],
)
def test_a_speed_that_suits_one_role_is_ignored_in_the_other(
    testbed, options, of_publisher, of_subscriber
):
    bed = testbed(hosts=2)
    env = {"PGM_OPTIONS": options}
    subscriber = subscribe(bed, 2, endpoint(), env=env)
    publisher = start(bed, 1, "pub", endpoint(), "--count=100", env=env)
    subscriber.wait_for("reached 100.")
    end(publisher, subscriber)
    for process, words in ((publisher, of_publisher), (subscriber, of_subscriber)):
        assert words in process.err if words else "PGM_OPTIONS" not in process.err


def test_a_publisher_with_nobody_to_send_to_says_so_and_goes_on(testbed):
    env = {"PGM_OPTIONS": "from=10.77.0.2&subscribers=0"}
    end(start(testbed(hosts=1), 1, "pub", endpoint(), env=env).wait_for("needs receivers"))


def test_what_only_the_opening_can_show_is_named_before_libzmq_aborts(testbed):
    env = OURS | {"PGM_OPTIONS": "journal=/dev/null/journal"}
    process = testbed(hosts=1).run(1, peer("interop_zmq"), "pub", endpoint(), env=env, status=None)
    assert "libzmq cannot go on: " in process.err and "/dev/null/journal" in process.err


OWN_SOCKET = """
import ctypes, socket, struct, sys, zmq
subscriber = zmq.Context().socket(zmq.SUB)
subscriber.connect(sys.argv[1])
pgm = ctypes.CDLL("libpgm-5.3.so.0")
sock, events, length = ctypes.c_void_p(), ctypes.c_int64(), ctypes.c_uint(8)
assert pgm.pgm_socket(ctypes.byref(sock), 2, socket.SOCK_SEQPACKET, 17, None) & 1
assert pgm.pgm_bind(sock, struct.pack("H8x", 7600), 10, None) & 1
assert pgm.pgm_getsockopt(sock, 113, 0x3041, ctypes.byref(events), ctypes.byref(length)) & 1
print("events:", events.value, flush=True)
sys.stdin.read()
"""


def test_a_program_that_uses_libzmq_keeps_the_keys_for_its_own_sockets(testbed):
    needed = "mtu=1500&window=100&spm=1s&heartbeat=1s&peer-expiry=1min&spmr-backoff=10ms&"
    needed += "nak-backoff=10ms&nak-repeat=10ms&nak-data-wait=10ms&retries=5"
    bed = testbed(hosts=1)
    env = OURS | {"PGM_OPTIONS": needed + "&events=on"}
    program = bed.spawn(
        1, sys.executable, "-c", OWN_SOCKET, endpoint(), env=env, stdin=subprocess.PIPE
    )
    program.wait_for("events: 1").wait_for("ignoring events=on for libzmq")
