"""Staged faults: pgmcat names the true one or says that it cannot tell, and waits for no guess."""

import os
import signal
import subprocess

import pytest

from harness import wait_until
from transfers import (
    BRIEF,
    ENDPOINT,
    INCOMPLETE,
    noise,
    noise_file,
    partial_size,
    receive,
    send,
    send_from_pipe,
)

IMPATIENT = ENDPOINT + "?retries=4&nak-repeat=20ms&nak-data-wait=20ms"
TENTH_PACKET = "udp dport 7500 @th,96,8 4 @th,192,32 10 drop"


def assert_blames_no_late_start(*processes):
    for process in processes:
        for words in ("first", "late", "join=oldest"):
            assert words not in process.err, process.describe()


def test_a_firewall_that_refuses_every_send(testbed, tmp_path):
    bed = testbed(hosts=1)
    bed.nft(1, "meta l4proto udp drop", hook="output")
    original = noise_file(tmp_path, 5000)
    senders = [
        send(bed, original, endpoint=BRIEF),
        send(bed, original, endpoint=BRIEF, query="&rate=10Mbit"),
        send(bed, original, endpoint=BRIEF, query="&to=10.77.0.2,10.77.0.3"),
        send(bed, original, "-n1", "-t200ms"),
        send(bed, original, "-n1", query="?spm=5ms"),
        send(bed, "/dev/zero"),
        send_from_pipe(bed, query="?spm=5ms"),
    ]
    for sender in senders:
        assert "this host's firewall has refused every packet" in sender.finish(1).err
    assert_blames_no_late_start(*senders)


def test_a_firewall_that_refuses_some_sends_is_only_loss(testbed, tmp_path):
    bed = testbed(hosts=2)
    bed.nft(1, "meta l4proto udp numgen inc mod 5 == 0 drop", hook="output")
    receiver = receive(bed, 2, tmp_path / "copy")
    paced = BRIEF + "&rate=50Mbit&offload=off"
    sender = send(bed, noise_file(tmp_path, 300_000), "-n1", endpoint=paced)
    assert "firewall is refusing" in sender.finish().err
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == noise(300_000)


def test_a_firewall_that_closes_in_mid_stream(testbed):
    bed = testbed(hosts=2)
    receiver = receive(bed, 2)
    sender = send_from_pipe(bed, query="?rate=1Mbit&spm=20ms&evict=500ms")
    sender.stdin.write(b"early")
    receiver.wait_for("early")
    bed.nft(1, "meta l4proto udp drop", hook="output")
    assert "firewall has refused every packet for 500 ms" in sender.finish(1).err


@pytest.mark.parametrize(
    ("host", "hook", "words"),
    [
        (1, "ingress", "(NAKs) go unanswered"),
        (2, "output", "this host's firewall refuses to let its requests"),
    ],
    ids=["on the way", "by the receiver's own firewall"],
)
def test_naks_that_are_blocked(testbed, tmp_path, host, hook, words):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 50_000)
    bed.nft(2, TENTH_PACKET)
    block = bed.nft(host, "ip saddr 10.77.0.2 meta l4proto udp drop", hook=hook)
    receiver = receive(bed, 2, tmp_path / "copy", endpoint=IMPATIENT)
    sender = send(bed, original, query="?linger=500ms")
    assert words in receiver.finish(INCOMPLETE).err
    assert "cannot tell whether none listens" in sender.finish().err
    assert_blames_no_late_start(receiver, sender)

    receiver = receive(bed, 2, "-t500ms")
    waiting = send(bed, original, "-n1", "-t1s", query="?spm=20ms")
    words = "firewall refuses" if hook == "output" else "cannot tell"
    assert words in receiver.finish(INCOMPLETE).err and "10.77.0.1" in receiver.err
    assert "cut off in one direction" in waiting.finish(INCOMPLETE).err

    block.remove()
    receiver = receive(bed, 2, tmp_path / "copy")
    send(bed, original, "-n1")
    receiver.finish()


def test_a_receiver_behind_a_small_mtu(testbed, tmp_path):
    bed = testbed(hosts=3)
    bed.sh(0, "ip link set port3 mtu 1400")
    original = noise_file(tmp_path, 3_000_000)
    healthy = receive(bed, 2, tmp_path / "2")
    narrow = receive(bed, 3, tmp_path / "3", endpoint=ENDPOINT + "?peer-expiry=2s")
    sender = send(bed, original, "-n2", query="?spm=100ms&linger=50ms")
    healthy.finish()
    assert (tmp_path / "2").read_bytes() == noise(3_000_000)
    assert "MTU" in narrow.finish(INCOMPLETE).err and "lower mtu" in narrow.err
    (verdict,) = [line for line in sender.finish(INCOMPLETE).err.splitlines() if "confirm" in line]
    assert "10.77.0.3" in verdict and "MTU" in verdict
    assert "10.77.0.2 got everything" in sender.err
    assert int(sender.err.split(" packet")[-2].split()[-1]) < 2100, "it repaired the whole file"
    assert_blames_no_late_start(narrow, sender)

    narrow = receive(bed, 3, tmp_path / "3")
    send(bed, original, "-n1", query="?mtu=1400")
    narrow.finish()


def test_a_receiver_behind_a_small_mtu_stops_at_its_first_gap(testbed):
    bed = testbed(hosts=2)
    bed.sh(2, "ip link set eth0 mtu 1400")
    narrow = receive(bed, 2, endpoint=ENDPOINT + "?retries=8&nak-repeat=50ms&nak-data-wait=50ms")
    endless = send(bed, "/dev/zero", query="?rate=10Mbit")
    assert "give the sender mtu=1400" in narrow.finish(INCOMPLETE).err
    assert endless.poll() is None


def test_an_mtu_that_shrinks_in_mid_stream_is_not_laid_to_a_firewall(testbed, tmp_path):
    bed = testbed(hosts=2)
    narrow = receive(bed, 2, tmp_path / "copy", endpoint=ENDPOINT + "?peer-expiry=2s")
    sender = send_from_pipe(bed, "-n1", query="?rate=50Mbit&spm=100ms&linger=1s")
    sender.stdin.write(noise(1_000_000))
    wait_until(lambda: partial_size(tmp_path / "copy") == 1_000_000, "the first part")
    bed.sh(0, "ip link set port2 mtu 1400")
    sender.stdin.write(noise(60_000))
    sender.stdin.close()
    assert "MTU" in sender.finish(INCOMPLETE).err
    assert "the sender's messages may say" in narrow.finish(INCOMPLETE).err


def test_a_sender_that_waits_for_nobody_still_fails_for_a_loss_that_it_knows_of(testbed):
    bed = testbed(hosts=2)
    bed.nft(2, TENTH_PACKET)
    held_back = bed.nft(1, "ip saddr 10.77.0.2 udp dport 7500 drop")
    receiver = receive(bed, 2)
    sender = send_from_pipe(bed, query="?rate=10Mbit&window=20")
    sender.stdin.write(b"begun")
    receiver.wait_for("begun")
    # The receiver must not learn that the window has passed its gap.
    deaf = bed.nft(2, "udp dport 7500 @th,96,8 { 0, 4 } @th,224,32 > 10 counter drop")
    sender.stdin.write(noise(60_000))
    wait_until(lambda: deaf.packets() > 0, "the window to pass")
    naks = bed.nft(1, "udp dport 7500 @th,96,8 8 counter", hook="input")
    held_back.remove()
    wait_until(naks.packets, "a NAK to arrive")
    sender.stdin.close()
    assert "10.77.0.2 lacks data: it asked for some" in sender.finish(INCOMPLETE).err


def test_another_port_group_or_name(testbed, tmp_path):
    bed = testbed(hosts=2)
    sender = send(bed, noise_file(tmp_path, 10), "-n1", "-t1.5s", query="?spm=20ms")
    cases = [
        ("cannot tell whether none is running", ENDPOINT.replace("7500", "7501")),
        ("another group or port", ENDPOINT.replace(".0.1", ".0.2")),
        ("its transfer is not named 'boot')", ENDPOINT, "--name=boot"),
    ]
    sender.wait_for("waiting for 1")
    receivers = [receive(bed, 2, "-t500ms", *flags, endpoint=where) for _, where, *flags in cases]
    for receiver, (words, *_) in zip(receivers, cases, strict=True):
        assert words in receiver.finish(INCOMPLETE).err
    assert "another group, port or name" in sender.finish(INCOMPLETE).err


def test_join_oldest_is_not_advised_to_a_receiver_that_has_it(testbed, tmp_path):
    bed = testbed(hosts=3)
    early = tmp_path / "early"
    receive(bed, 2, early)
    sender = send_from_pipe(bed, "-n1", query="?window=10&max-memory=64KiB")
    sender.stdin.write(noise(200_000))
    wait_until(lambda: partial_size(early) == 200_000, "the first bytes")
    late = receive(bed, 3, endpoint=ENDPOINT + "?join=oldest").finish(INCOMPLETE)
    assert "the sender no longer holds them" in late.err and "oldest" not in late.err


def test_a_reader_that_takes_10_kb_a_second_is_not_evicted(testbed, tmp_path):
    """The reader's pace is the case itself. One large write would outlast `evict`."""
    bed = testbed(hosts=2)
    receiver = receive(bed, 2, stdout=subprocess.PIPE, bufsize=0)
    sender = send(bed, noise_file(tmp_path, 1_000_000), "-n1", query="?evict=3s&linger=50ms")
    received = b""
    while len(received) < 45_000:
        received += receiver.stdout.read(1000)
        with pytest.raises(subprocess.TimeoutExpired):
            sender.wait(0.1)
    assert received + receiver.stdout.readall() == noise(1_000_000)
    receiver.finish()
    assert "evicted" not in sender.finish().err


def test_a_stalled_output_is_named_and_not_the_network(testbed, tmp_path):
    bed = testbed(hosts=2)
    small = ENDPOINT + "?window=50&peer-expiry=2s"
    receiver = receive(bed, 2, endpoint=small, stdout=subprocess.PIPE)
    query = "?rate=100Mbit&window=50&evict=300ms&spm=100ms"
    sender = send(bed, noise_file(tmp_path, 8_000_000), "-n1", query=query)
    assert "it stalled or vanished" in sender.finish(INCOMPLETE).err
    receiver.stdout.read()
    assert "the output took data more slowly" in receiver.finish(INCOMPLETE).err


def test_a_quiet_sender_is_not_gone_and_a_killed_one_is(testbed):
    """The killed sender is the clock: both fell quiet together, the other one first."""
    bed = testbed(hosts=3)
    pairs = []
    for host, query in [(1, "?spm=30s&heartbeat=none"), (3, "?spm=200ms")]:
        where = ENDPOINT.replace("7500", f"750{host}")
        receiver = receive(bed, 2, endpoint=where)
        sender = send_from_pipe(bed, "-n1", endpoint=where, query=query, host=host)
        sender.stdin.write(b"before ")
        pairs.append((sender, receiver.wait_for("before")))
    (quiet, patient), (killed, bereft) = pairs
    killed.stop()
    assert "cannot tell whether it was killed" in bereft.finish(INCOMPLETE, timeout=50).err
    quiet.stdin.write(b"after")
    quiet.stdin.close()
    assert patient.finish().out == "before after" and "silent" not in patient.err
    quiet.finish()


@pytest.mark.parametrize("host", [1, 2], ids=["the sender's", "the receiver's"])
def test_a_new_lease_in_mid_stream(testbed, tmp_path, host):
    bed = testbed(hosts=2, loss=5)
    copy = tmp_path / "copy"
    receiver = receive(bed, 2, copy)
    sender = send_from_pipe(bed, "-n1", endpoint=BRIEF)
    sender.stdin.write(noise(50_000))
    wait_until(lambda: partial_size(copy) == 50_000, "the first bytes")
    bed.sh(host, f"ip address del 10.77.0.{host}/24 dev eth0")
    sender.stdin.write(noise(50_000))
    bed.sh(host, "ip address add 10.77.0.99/24 dev eth0; ip route replace 224.0.0.0/4 dev eth0")
    sender.stdin.write(noise(50_000))
    sender.stdin.close()
    receiver.finish()
    assert copy.read_bytes() == noise(50_000) * 3
    assert "1 of 1 receivers got everything" in sender.finish().err


def test_a_link_that_stays_down_ends_the_sender(testbed):
    bed = testbed(hosts=2)

    def start(port, evict):
        where = ENDPOINT.replace("7500", port)
        receiver = receive(bed, 2, endpoint=where)
        sender = send(bed, "/dev/zero", endpoint=where, query=f"?rate=1Mbit&evict={evict}")
        receiver.wait_for("\0")
        return sender

    patient, brief = start("7500", "1h"), start("7501", "500ms")
    bed.sh(1, "ip link set eth0 down")
    assert "the interface has been down" in brief.finish(1).err
    patient.wait_for("the link is down").send_signal(signal.SIGTERM)
    patient.finish(-signal.SIGTERM)


def test_a_file_that_is_overwritten_under_the_sender(testbed, tmp_path):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 1_000_000)
    os.utime(original, (0, 0))
    receiver = receive(bed, 2, endpoint=ENDPOINT + "?window=50", stdout=subprocess.PIPE)
    sender = send(bed, original, "-n1", query="?window=50")
    assert receiver.stdout.read(1)
    with original.open("r+b") as file:
        file.write(bytes(1_000_000))
    receiver.stdout.read()
    assert "was written to while it was being sent" in sender.finish(1).err
    assert "the sender aborted" in receiver.finish(INCOMPLETE).err
