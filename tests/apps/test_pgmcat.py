"""Transfers that must arrive whole."""

import json
import os
import re
import stat
import subprocess

import pytest

from harness import BIN, need_program, wait_until
from transfers import (
    ENDPOINT,
    PGMCAT,
    digest,
    noise,
    noise_file,
    receive,
    send,
    send_from_pipe,
    write_real_files,
)


@pytest.fixture(scope="module")
def real_files(tmp_path_factory):
    path = write_real_files(tmp_path_factory.mktemp("real") / "original", 100_000_000)
    yield path
    path.unlink()


def repairs(process):
    return int(re.search(r"(\d+) packets? repaired", process.err)[1])


def transfer_to_three(bed, folder, original, sending, receiving):
    copies = {host: folder / f"copy{host}" for host in (2, 3, 4)}
    receivers = [receive(bed, host, copy, endpoint=receiving) for host, copy in copies.items()]
    sender = send(bed, original, "--receivers=3", endpoint=sending).finish(timeout=120)
    wanted = digest(original)
    for receiver, copy in zip(receivers, copies.values(), strict=True):
        receiver.finish()
        assert digest(copy) == wanted
        assert repairs(receiver) > original.stat().st_size / 1500 * 0.03, "there was no loss"
        copy.unlink()
    assert "3 of 3 receivers got everything" in sender.err
    return sender


@pytest.mark.parametrize("group", ["239.192.0.1", "[ff08::1]"])
@pytest.mark.parametrize("scheme", ["epgm", "pgm"])
def test_100_mb_to_three_receivers_with_5_percent_loss(
    testbed, tmp_path, real_files, scheme, group
):
    endpoint = f"{scheme}://eth0;{group}:7500"
    bed = testbed(hosts=4, loss=5)
    transfer_to_three(bed, tmp_path, real_files, endpoint + "?rate=600Mbit", endpoint)


def test_with_no_rate_the_sender_names_who_got_everything(testbed, tmp_path):
    bed = testbed(hosts=4, loss=5)
    sender = transfer_to_three(bed, tmp_path, noise_file(tmp_path, 3_000_000), ENDPOINT, ENDPOINT)
    for host in (2, 3, 4):
        assert f"10.77.0.{host} got everything" in sender.err


@pytest.mark.parametrize(
    ("sending", "receiving"),
    [("?to=10.77.0.2,10.77.0.3,10.77.0.4", "?unicast=on"), ("?unicast=on", "?from=10.77.0.1")],
    ids=["to a list", "by subscription"],
)
def test_unicast_with_multicast_blocked(testbed, tmp_path, sending, receiving):
    bed = testbed(hosts=4, loss=5)
    bed.nft(0, "ip daddr 224.0.0.0/4 drop", device="port1")
    original = noise_file(tmp_path, 3_000_000)
    transfer_to_three(bed, tmp_path, original, ENDPOINT + sending, ENDPOINT + receiving)


def test_a_slow_reader_slows_the_transfer_and_gets_everything(testbed, tmp_path):
    bed = testbed(hosts=3)
    original = noise_file(tmp_path, 12_000_000)
    fast = receive(bed, 2, tmp_path / "copy")
    slow = receive(bed, 3, endpoint=ENDPOINT + "?window=500", stdout=subprocess.PIPE)
    sender = send(bed, original, "--receivers=2", query="?window=1000")

    def sender_waits_for_the_reader():
        assert sender.poll() is None, "the sender did not wait"
        report = json.loads(bed.run(1, BIN / "pgmtop", "--json", "--interval=100ms").out)
        for sock in (each for each in report["sockets"] if each["pid"] == sender.pid):
            unread = max((each["stats"]["unread_packets"] for each in sock["receivers"]), default=0)
            if unread > 200 and sock["per_second"]["data_packets_sent"] == 0:
                return sock["stats"]["data_bytes_sent"]
        return None

    received = b""
    for _ in range(3):
        sent = wait_until(sender_waits_for_the_reader, "the sender to wait")
        assert sent < len(received) + 4_000_000, "the sender did not wait"
        received += slow.stdout.read(2_000_000)
    assert received + slow.stdout.read() == original.read_bytes()
    for process in (fast, slow, sender):
        process.finish()
    assert "2 of 2 receivers got everything" in sender.err


def test_every_awkward_size_through_loss(testbed, tmp_path):
    bed = testbed(hosts=2, loss=10)
    transfers = []
    for port, size in enumerate([0, 1, 1435, 1436, 1437, 1436 * 128, 1436 * 128 + 1], 7500):
        endpoint = f"epgm://eth0;239.192.0.1:{port}"
        (tmp_path / f"in{size}").write_bytes(noise(size))
        receiver = receive(bed, 2, tmp_path / f"out{size}", endpoint=endpoint)
        sender = send(bed, tmp_path / f"in{size}", "-n1", endpoint=endpoint, query="?rate=10Mbit")
        transfers.append((size, receiver, sender))
    for size, receiver, sender in transfers:
        receiver.finish()
        sender.finish()
        assert (tmp_path / f"out{size}").read_bytes() == noise(size)


def test_other_options_of_the_library_work_in_a_transfer(testbed, tmp_path):
    bed = testbed(hosts=2, loss=5)
    original = noise_file(tmp_path, 300_000)
    queries = ["fec=16+2", "bundle=on", "min-rate=5Mbit", "profile=bulk", "mtu=300", "batch=off"]
    processes = []
    for port, query in enumerate(queries, 7500):
        pasted = f" EPGM://eth0;239.192.0.1:{port}? {query} & "
        processes.append(receive(bed, 2, tmp_path / query, endpoint=pasted))
        processes.append(send(bed, original, "-qn1", endpoint=pasted))
    for process in processes:
        process.finish()
    assert {digest(tmp_path / query) for query in queries} == {digest(original)}


def test_a_trickle_from_a_pipe_arrives_at_once(testbed):
    bed = testbed(hosts=2, loss=5)
    receiver = receive(bed, 2, "-")
    sender = send_from_pipe(bed, "--quiet")
    for line in ("first\n", "second\n"):
        sender.stdin.write(line.encode())
        receiver.wait_for(line)
    sender.stdin.close()
    assert receiver.finish().out == "first\nsecond\n"
    assert sender.finish().err == ""


def test_a_late_receiver_catches_up_with_join_oldest(testbed):
    bed = testbed(hosts=3)
    early = receive(bed, 2)
    sender = send_from_pipe(bed)
    sender.stdin.write(b"old\n")
    early.wait_for("old")
    late = receive(bed, 3, endpoint=ENDPOINT + "?join=oldest").wait_for("old")
    sender.stdin.write(b"new\n")
    sender.stdin.close()
    assert late.finish().out == "old\nnew\n"
    sender.finish()


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(testbed, tmp_path):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 5000)
    target = tmp_path / ("é " + "x" * 250)
    target.write_text("old")
    target.chmod(0o640)
    (tmp_path / "link").symlink_to(target)
    receiver = receive(bed, 2, tmp_path / "link")
    send(bed, original, "-n1").finish()
    receiver.finish()
    assert target.read_bytes() == original.read_bytes()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert (tmp_path / "link").is_symlink() and len(list(tmp_path.iterdir())) == 3


def test_a_fifo_and_an_appended_standard_output_are_written_in_place(testbed, tmp_path):
    bed = testbed(hosts=2)
    original = noise_file(tmp_path, 5000)
    fifo, log = tmp_path / "fifo", tmp_path / "log"
    os.mkfifo(fifo)
    log.write_bytes(b"before")
    reader = bed.spawn(2, "cat", fifo)
    with log.open("ab") as appended:
        receivers = [receive(bed, 2, fifo), receive(bed, 2, "/dev/stdout", stdout=appended)]
    send(bed, original, "-n2").finish()
    for process in (reader, *receivers):
        process.finish()
    assert fifo.is_fifo() and reader.out_path.read_bytes() == original.read_bytes()
    assert log.read_bytes() == b"before" + original.read_bytes()


def test_plain_messages_to_and_from_other_programs(testbed):
    bed = testbed(hosts=3)
    plain, framed = receive(bed, 2, "--plain"), receive(bed, 3)
    bed.run(1, BIN / "basic_send", ENDPOINT + "?linger=50ms", "one", "two")
    assert plain.finish().out == "onetwo"
    assert framed.wait_for("ignoring 10.77.0.1: it is not pgmcat").out == ""
    framed.stop()

    other = bed.spawn(2, BIN / "basic_recv", ENDPOINT)
    bed.wait_joined(2, "239.192.0.1")
    sender = send_from_pipe(bed, "--plain")
    sender.stdin.write(b"bare")
    assert other.wait_for("bare").out == "bare\n"


def on_terminal(bed, host, command):
    return bed.spawn(
        host, need_program("script"), "-qefc", command, "/dev/null", env={"TERM": "xterm"}
    )


def test_a_terminal_gets_a_progress_bar_and_a_log_does_not(testbed, tmp_path):
    bed = testbed(hosts=3)
    original = noise_file(tmp_path, 1_000_000)
    logged = receive(bed, 2, tmp_path / "logged")
    watched = [
        on_terminal(bed, 3, f"{PGMCAT} recv '{ENDPOINT}' {tmp_path}/watched"),
        on_terminal(bed, 1, f"{PGMCAT} send '{ENDPOINT}?rate=10Mbit' {original} -n2"),
    ]
    for process in watched:
        assert re.search(r"\[#+-+\] +\d+% .* of 1.00 MB .*bit/s", process.finish().out)
    assert "\033" not in logged.finish().err and "%" not in logged.err


def test_a_sender_cannot_steer_the_receivers_terminal(testbed):
    bed = testbed(hosts=2)
    receiver = on_terminal(bed, 2, f"{PGMCAT} recv -q '{ENDPOINT}'")
    sender = send_from_pipe(bed, "-n1")
    sender.stdin.write("café\t\033]0;title\007\n".encode())
    sender.stdin.close()
    assert receiver.finish().out == "café\t\\x1b]0;title\\x07\n"
