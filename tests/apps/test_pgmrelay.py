"""pgmrelay between real sockets. tests/sim has its behaviour under loss and at scale."""

import json
import os
import signal
import subprocess

import pytest

from harness import BIN, wait_until
from transfers import (
    ENDPOINT,
    INCOMPLETE,
    noise,
    noise_file,
    partial_size,
    receive,
    send,
    send_from_pipe,
)

PGMRELAY = BIN / "pgmrelay"
LINK = "epgm://eth0;239.192.0.9:7600"
AWAY = "epgm://eth0;239.192.0.2:7500"
THIRD = "epgm://eth0;239.192.0.3:7500"


def relay(bed, host, *endpoints):
    return bed.spawn(host, PGMRELAY, *endpoints).wait_for("waiting for a stream")


def key_option(folder):
    (path := folder / "key").touch(mode=0o600)
    path.write_text(os.urandom(32).hex())
    return f"key-file={path}"


@pytest.mark.parametrize(
    ("link_out", "link_in"),
    [("to=10.77.0.3&KEY", "unicast=on"), ("subscribers=4", "from=10.77.0.2&unicast=on")],
)
def test_a_transfer_arrives_whole_across_a_link_and_is_confirmed(
    testbed, tmp_path, link_out, link_in
):
    bed = testbed(hosts=4, loss=2)
    if "KEY" in link_out:
        link_out = link_out.replace("KEY", key := key_option(tmp_path))
        link_in += "&" + key
    relay(bed, 2, ENDPOINT, f"{LINK}?{link_out}")
    relay(bed, 3, f"{LINK}?{link_in}", AWAY, "ipc://copy")
    receivers = [
        receive(bed, 4, "--name=disk", tmp_path / "0", endpoint=AWAY),
        receive(bed, 3, tmp_path / "1", endpoint="ipc://copy"),
    ]
    sender = send(bed, noise_file(tmp_path, 3_000_000), "--name=disk", "-n1")
    for number, receiver in enumerate(receivers):
        receiver.finish()
        assert (tmp_path / str(number)).read_bytes() == noise(3_000_000)
    assert "1 of 1 receivers got everything" in sender.finish().err


def test_an_aborted_transfer_fails_at_the_far_end(testbed, tmp_path):
    bed = testbed(hosts=3)
    relay(bed, 2, ENDPOINT, AWAY)
    receiver = receive(bed, 3, tmp_path / "copy", endpoint=AWAY)
    sender = send_from_pipe(bed, "-n1")
    sender.stdin.write(noise(500_000))
    wait_until(lambda: partial_size(tmp_path / "copy"), "data at the far end")
    sender.send_signal(signal.SIGTERM)
    assert "the sender aborted: it was interrupted" in receiver.finish(INCOMPLETE).err


@pytest.mark.parametrize("site", [AWAY + "?mtu=1000", "ipc://copy"])
def test_a_transfer_outlives_its_relay(testbed, tmp_path, site):
    bed = testbed(hosts=3)
    first = relay(bed, 2, ENDPOINT, site)
    receiver = receive(bed, 2 if "ipc" in site else 3, tmp_path / "copy", endpoint=site)
    sender = send_from_pipe(bed, "-n1", query="?rate=80Mbit")
    content = noise(3_000_000)
    sender.stdin.write(content[:1_000_000])
    wait_until(lambda: partial_size(tmp_path / "copy"), "data at the far end")
    first.stop()
    sender.stdin.write(content[1_000_000:2_000_000])
    relay(bed, 2, ENDPOINT, site)
    sender.stdin.write(content[2_000_000:])
    sender.stdin.close()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == content
    assert "1 of 1 receivers got everything" in sender.finish().err


def test_outputs_choose_topics_and_repair_on_one_port_beside_the_source(testbed, tmp_path):
    bed = testbed(hosts=2, loss=10)
    running = relay(bed, 1, ENDPOINT, AWAY + "?topics=a", THIRD + "?topics=b")
    lines = "".join(f"{number}\n" for number in range(300))
    receivers = [receive(bed, 2, "--lines", endpoint=where) for where in (AWAY, THIRD)]
    senders = [send_from_pipe(bed, "--lines", f"--topic={topic}") for topic in "ab"]
    for sender, topic in zip(senders, "ab", strict=True):
        sender.stdin.write(lines.replace("\n", f"{topic}\n").encode())
    for receiver, topic in zip(receivers, "ab", strict=True):
        assert receiver.wait_for(f"299{topic}").out == lines.replace("\n", f"{topic}\n")

    shown = json.loads(bed.run(1, BIN / "pgmtop", "--json", "--interval=50ms").out)["sockets"]
    assert len([each for each in shown if each["pid"] == running.pid]) == 5
    table = bed.run(1, BIN / "pgmtop", "--once", "--interval=50ms").out
    assert " from " in table and " to " in table


def test_a_loop_is_named_and_nothing_comes_twice(testbed):
    bed = testbed(hosts=3)
    relay(bed, 2, ENDPOINT, AWAY)
    back = relay(bed, 3, AWAY, ENDPOINT)
    receiver = receive(bed, 1, "--lines")
    sender = send_from_pipe(bed, "--lines")
    sender.stdin.write(b"one\n")
    back.wait_for("form a loop")
    sender.stdin.write(b"two\n")
    assert receiver.wait_for("two").out == "one\ntwo\n"
    back.terminate()
    back.finish()


@pytest.mark.parametrize(
    ("endpoints", "words"),
    [
        (["ipc://a"], "at least one to relay to"),
        (["ipc://a", "ipc://a"], "would be a loop"),
        (["ipc://a", "ipc://b", "ipc://b?flow=on"], "given twice"),
        (["ipc://a?order=arrival", "ipc://b"], "order=arrival"),
        (["ipc://a", "ipc://b?rat=1"], "did you mean rate"),
    ],
)
def test_endpoints_that_cannot_be_joined_are_bad_usage(endpoints, words):
    done = subprocess.run([PGMRELAY, *endpoints], capture_output=True, text=True, timeout=20)
    assert done.returncode == 2
    assert words in done.stderr


def test_one_place_under_two_names_is_refused(testbed):
    bed = testbed(hosts=1)
    alias = AWAY.replace("eth0", "10.77.0.1")
    assert "would be a loop" in bed.run(1, PGMRELAY, AWAY, alias, status=1).err
    assert "given twice" in bed.run(1, PGMRELAY, ENDPOINT, AWAY, alias, status=1).err


def test_an_output_that_cannot_be_opened_fails_at_the_start(testbed):
    failed = testbed(hosts=1).run(1, PGMRELAY, ENDPOINT, AWAY.replace("eth0", "eth9"), status=1)
    assert "eth9" in failed.err
