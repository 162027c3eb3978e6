"""Transfers that cannot be whole: the exit status, the words, and what is left on the disk."""

import os
import re
import signal
import struct
import subprocess
import sys

import pytest

from harness import BIN, wait_until
from transfers import (
    ENDPOINT,
    INCOMPLETE,
    PGMCAT,
    noise,
    noise_file,
    partial_size,
    receive,
    send,
    send_from_pipe,
)


@pytest.fixture
def precious(tmp_path):
    """A file that is received over, and must come out of the test as it went in."""
    path = tmp_path / "kept" / "precious"
    path.parent.mkdir()
    path.write_text("precious")
    yield path
    wait_until(lambda: list(path.parent.iterdir()) == [path], "the partial file to go")
    assert path.read_text() == "precious"


def start_half_way(bed, target, *flags, receiving="", sending=""):
    receiver = receive(bed, 2, target, *flags, endpoint=ENDPOINT + receiving)
    sender = send_from_pipe(bed, "-n1", query=sending)
    sender.stdin.write(noise(5000))
    wait_until(lambda: partial_size(target) == 5000, "the first bytes")
    return sender, receiver


def test_a_late_start(testbed, tmp_path, precious):
    bed = testbed(hosts=3)
    sender, early = start_half_way(bed, tmp_path / "early")
    late = receive(bed, 3, precious)
    sender.wait_for("10.77.0.3 joined")
    sender.stdin.write(b"more")
    assert "missing bytes 0 to 4999: late start" in late.finish(INCOMPLETE).err
    sender.stdin.close()
    early.finish()
    assert "10.77.0.2 got everything" in sender.finish(INCOMPLETE).err
    assert "10.77.0.3 did not confirm the whole stream" in sender.err
    assert "1 of 2 receivers" in sender.err


def test_loss_that_is_not_repaired(testbed, tmp_path, precious):
    bed = testbed(hosts=3)
    original = noise_file(tmp_path, 100_000)
    bed.nft(0, "udp dport 7500 @th,96,8 { 4, 5 } @th,192,32 10 drop", device="port1")
    impatient = ENDPOINT + "?retries=2&nak-repeat=20ms&nak-data-wait=20ms"
    strict = receive(bed, 2, precious, endpoint=impatient)
    lenient = receive(bed, 3, tmp_path / "copy", "--keep-going", endpoint=impatient)
    sender = send(bed, original, "-n2", query="?rate=50Mbit")

    missing = re.search(r"missing bytes (\d+) to (\d+): lost", strict.finish(INCOMPLETE).err)
    assert missing[0] in lenient.finish(INCOMPLETE).err
    first, end = int(missing[1]), int(missing[2]) + 1
    (partial,) = tmp_path.glob("copy*")
    assert partial.name != "copy" and f"what arrived is in {partial}" in lenient.err
    data = original.read_bytes()
    assert 1000 < end - first < 1500
    assert partial.read_bytes() == data[:first] + bytes(end - first) + data[end:]
    assert "0 of 2 receivers" in sender.finish(INCOMPLETE).err


def test_a_sender_that_is_killed(testbed, precious):
    bed = testbed(hosts=2)
    sender, receiver = start_half_way(
        bed, precious, receiving="?peer-expiry=1s", sending="?spm=50ms"
    )
    sender.stop()
    assert "from byte 5000 on: the sender is gone" in receiver.finish(INCOMPLETE).err


def test_an_outage_that_the_sender_sits_out_fails_no_transfer(testbed, tmp_path):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 3_000_000)
    bed.nft(2, "meta l4proto udp numgen random mod 100 < 30 drop")
    receiver = receive(bed, 2, tmp_path / "copy")
    sender = send(bed, original, "-n1", query="?rate=8Mbit&window=1MiB")
    wait_until(lambda: partial_size(tmp_path / "copy") > 100_000, "the first bytes")
    cuts = [bed.nft(host, "meta l4proto udp drop") for host in (1, 2)]
    with pytest.raises(subprocess.TimeoutExpired):
        receiver.wait(int(os.environ.get("PGMCAT_OUTAGE_SECONDS", "20")))
    for cut in cuts:
        cut.remove()
    receiver.finish()
    sender.finish()
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


def test_a_sender_that_is_interrupted(testbed, precious):
    sender, receiver = start_half_way(testbed(hosts=2), precious)
    sender.send_signal(signal.SIGINT)
    sender.finish(-signal.SIGINT)
    assert "5000 on: the sender aborted: it was interrupted" in receiver.finish(INCOMPLETE).err


def test_a_file_that_shrinks_under_the_sender(testbed, tmp_path, precious):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 100_000)
    sender = send(bed, original, "-n1").wait_for("waiting for 1")
    os.truncate(original, 5000)
    receiver = receive(bed, 2, precious)
    assert "shrank" in sender.finish(1).err
    assert "could not read all of its input" in receiver.finish(INCOMPLETE).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_receiver_that_is_stopped(testbed, precious, number):
    sender, receiver = start_half_way(testbed(hosts=2), precious, sending="?evict=1s&linger=1s")
    receiver.send_signal(number)
    receiver.finish(-number)
    sender.stdin.close()
    assert "10.77.0.2 did not confirm the whole stream" in sender.finish(INCOMPLETE).err


def test_a_receiver_that_cannot_store_the_stream_does_not_confirm_it(testbed, tmp_path, precious):
    bed = testbed(hosts=4)
    receivers = [
        bed.spawn(2, "prlimit", "--fsize=4000", PGMCAT, "recv", ENDPOINT, precious),
        receive(bed, 3, "/dev/full"),
        receive(bed, 4, tmp_path / "taken"),
    ]
    (tmp_path / "taken").mkdir()
    sender = send(bed, noise_file(tmp_path, 5000), "-n3")
    for receiver, words in zip(
        receivers, ["File too large", "No space left", "whole stream is in"], strict=True
    ):
        assert words in receiver.finish(1).err
    assert "0 of 3 receivers" in sender.finish(INCOMPLETE).err


def test_a_second_sender_is_kept_out_of_the_stream(testbed, tmp_path):
    bed = testbed(hosts=3)
    sender, receiver = start_half_way(bed, tmp_path / "copy")
    second = send(bed, noise_file(tmp_path, 3000), host=3, query="?linger=200ms")
    receiver.wait_for("ignoring 10.77.0.3: it is a second sender")
    assert "10.77.0.2 got everything" not in second.finish(None).err
    sender.stdin.close()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == noise(5000)


def test_a_closed_pipe_ends_a_receiver_quietly(testbed, tmp_path):
    bed = testbed(hosts=2)
    receiver = receive(bed, 2, stdout=subprocess.PIPE)
    sender = send(bed, noise_file(tmp_path, 1_000_000), "-n1")
    assert len(receiver.stdout.read(10)) == 10
    receiver.stdout.close()
    assert receiver.finish(-signal.SIGPIPE).err == "pgmcat: waiting for a sender\n"
    assert "it left before the end" in sender.finish(INCOMPLETE).err


def test_nobody_comes(testbed, tmp_path, precious):
    bed = testbed(hosts=2)
    assert "no sender within 100 ms" in receive(bed, 2, precious, "-t100ms").finish(INCOMPLETE).err
    receiver = receive(bed, 2, precious)
    sender = send(bed, noise_file(tmp_path, 10), "-n2", "--timeout=0.5")
    assert re.search("only [01] of 2 receivers came", sender.finish(INCOMPLETE).err)
    assert "too few receivers came" in receiver.finish(INCOMPLETE).err


def frame(kind, position, rest=b"", version=1):
    return b"\x8cC" + struct.pack(">BBQ", version, kind, position) + rest


START, DATA, END = 1, 2, 3
CRC_OF_DIGITS = bytes.fromhex("995dc9bbdf1939fa")  # the check value of CRC-64/XZ
DIGITS = [frame(START, 9), frame(DATA, 0, b"123456789")]
SEND_HEX = """
import ctypes, sys
pgm = ctypes.CDLL(sys.argv[1])
pgm.pgm_open.restype = ctypes.c_void_p
sock = ctypes.c_void_p(pgm.pgm_open(sys.argv[2].encode(), 1, None))
for message in map(bytes.fromhex, sys.argv[3:]):
    pgm.pgm_send(sock, message, ctypes.c_size_t(len(message)), None)
pgm.pgm_close(sock, True)
"""


def test_the_documented_format_and_streams_that_break_it(testbed, tmp_path):
    bed = testbed(hosts=2)
    library = BIN.parent / "lib" / "libpgmcast.so.1"
    cases = [
        ([*DIGITS, frame(99, 0, b"a later type"), frame(END, 9, CRC_OF_DIGITS)], 0, "received 9 B"),
        ([*DIGITS, frame(END, 9, bytes(8))], INCOMPLETE, "damaged on the way"),
        ([*DIGITS, frame(END, 20, CRC_OF_DIGITS)], INCOMPLETE, "missing bytes 9 to 19"),
        ([*DIGITS, frame(DATA, 4, b"x")], INCOMPLETE, "went back"),
        ([*DIGITS, frame(DATA, 2**64 - 1, b"x")], INCOMPLETE, "broke pgmcat's format"),
        ([*DIGITS, frame(END, 9)], INCOMPLETE, "broke pgmcat's format"),
        (DIGITS, INCOMPLETE, "closed early"),
        ([frame(START, 9, version=2)], 1, "sends format 2"),
    ]
    for port, (frames, status, words) in enumerate(cases, 7500):
        endpoint = f"epgm://eth0;239.192.0.1:{port}"
        copy = tmp_path / str(port)
        receiver = receive(bed, 2, copy, endpoint=endpoint)
        bed.spawn(1, sys.executable, "-Sc", SEND_HEX, library, endpoint, *(f.hex() for f in frames))
        assert words in receiver.finish(status).err
        assert copy.exists() == (status == 0)


def test_bad_input_is_named_and_nothing_is_lost(testbed, tmp_path, precious):
    bed = testbed(hosts=1)
    (tmp_path / "dangling").symlink_to("nowhere")
    for status, words, *arguments in [
        (2, "say send or recv"),
        (2, "'sned' is neither", "sned", ENDPOINT),
        (2, "no endpoint", "send"),
        (2, "'b' is too many", "send", ENDPOINT, "a", "b"),
        (2, "'soon' is not a time", "recv", ENDPOINT, "-t", "soon"),
        (2, "--receivers is for send", "recv", ENDPOINT, "-n1"),
        (2, "--receivers -1", "send", ENDPOINT, "--receivers=-1"),
        (2, "with order=arrival", "recv", ENDPOINT + "? Order = Arrival", precious),
        (2, "with flow=off", "send", ENDPOINT + "?flow=off", "-n1"),
        (1, "nowhere: No such file", "send", ENDPOINT, tmp_path / "nowhere"),
        (1, "is a directory", "send", ENDPOINT, tmp_path),
        (1, "Is a directory", "recv", ENDPOINT, tmp_path),
        (1, "cannot create a file in", "recv", ENDPOINT, tmp_path / "nowhere" / "file"),
        (1, "a link to a file that does not exist", "recv", ENDPOINT, tmp_path / "dangling"),
        (1, "eth9", "recv", "epgm://eth9;239.192.0.1:7500", precious),
        (2, "fast", "send", ENDPOINT + "?rate=fast", precious),
        (2, "epgm://", "recv", precious, "copy"),
    ]:
        process = bed.run(1, PGMCAT, *arguments, status=status, cwd=tmp_path)
        assert words in process.err and process.out == "", process.describe()
