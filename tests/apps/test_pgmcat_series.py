"""Several transfers on one group and port: who takes which, and who is counted."""

import signal
import subprocess

import pytest

from transfers import (
    BRIEF,
    ENDPOINT,
    INCOMPLETE,
    PGMCAT,
    noise,
    noise_file,
    receive,
    send,
    send_from_pipe,
    three_in_a_row,
)


@pytest.mark.parametrize("query", ["", "?join=oldest"], ids=["defaults", "join=oldest"])
def test_three_files_in_a_row_with_one_host_slow_to_store(testbed, tmp_path, query):
    three_in_a_row(testbed(hosts=3), tmp_path, query=query)


def test_hosts_and_sender_in_shell_loops(testbed, tmp_path):
    bed = testbed(hosts=5)
    sizes = [10, 200_000, 3000]
    for number, size in enumerate(sizes):
        (tmp_path / f"in{number}").write_bytes(noise(size))
    loop = ["sh", "-ec", 'for n in 0 1 2; do "$@" "$0$n"; done']
    processes = [
        bed.spawn(host, *loop, tmp_path / f"h{host}-", PGMCAT, "recv", ENDPOINT + query)
        for host, query in enumerate(["", "?join=oldest"] * 2, 2)
    ]
    sender = bed.run(1, *loop, tmp_path / "in", PGMCAT, "send", "-n4", ENDPOINT)
    assert sender.err.count("4 of 4 receivers got everything") == 3
    for host, process in enumerate(processes, 2):
        process.finish()
        copies = [(tmp_path / f"h{host}-{number}").read_bytes() for number in range(3)]
        assert copies == [noise(size) for size in sizes]


def test_a_receiver_takes_only_its_name_and_is_counted_only_there(testbed, tmp_path):
    bed = testbed(hosts=4)
    long_name = "é\033" + "x" * 252
    wants_boot = receive(bed, 2, "--name", "boot")
    boot = send_from_pipe(bed, "-n2", "--name", "boot", endpoint=BRIEF).wait_for("10.77.0.2 joined")
    wants_other = receive(bed, 3, "--name", long_name).wait_for("its transfer is not named")
    other = send_from_pipe(bed, "-n1", "--name", long_name, query="?mtu=200&linger=50ms")
    other.stdin.write(b"other")
    other.stdin.close()
    assert wants_other.finish().out == "other" and "\033" not in wants_other.err
    assert "1 of 1 receivers" in other.finish().err

    takes_any = receive(bed, 4)
    boot.stdin.write(b"boot")
    boot.stdin.close()
    assert wants_boot.finish().out == takes_any.finish().out == "boot"
    assert "2 of 2 receivers" in boot.finish().err and "10.77.0.3" not in boot.err


def test_a_label_that_matches_by_chance_is_not_the_name(testbed, tmp_path):
    bed = testbed(hosts=2)
    receiver = receive(bed, 2, "--name=123456789")
    # The low half of CRC-64/XZ's check value, made odd.
    label = 0xDF1939FA | 1
    sender = send(bed, noise_file(tmp_path, 5000), "-n1", query=f"?label={label}&linger=50ms")
    assert "0 of 1 receivers" in sender.finish(INCOMPLETE).err
    assert receiver.wait_for("not named '123456789'").out == ""


def test_a_receiver_that_is_busy_with_one_transfer_is_not_counted_for_another(testbed, tmp_path):
    bed = testbed(hosts=3)
    busy = receive(bed, 2, stdout=subprocess.PIPE)
    first = send(bed, noise_file(tmp_path, 200_000), "-n1", endpoint=BRIEF)
    assert busy.stdout.read(1)
    second = send_from_pipe(bed, "-n1", "-t300ms", host=3)
    assert "only 0 of 1 receivers came" in second.finish(INCOMPLETE).err
    assert busy.stdout.read() == noise(200_000)[1:]
    first.finish()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_receiver_that_is_restarted_before_the_start_counts_once(testbed, tmp_path, number):
    bed = testbed(hosts=3)
    original = noise_file(tmp_path, 5000)
    sender = send(bed, original, "-n2", query="?evict=1s&linger=50ms")
    first = receive(bed, 2)
    sender.wait_for("10.77.0.2 joined")
    first.send_signal(number)
    first.finish(-number)
    receivers = [receive(bed, 2, tmp_path / "2")]
    sender.wait_for("10.77.0.2 joined", 2)
    receivers.append(receive(bed, 3, tmp_path / "3"))
    assert "2 of 2 receivers got everything" in sender.finish().err
    for host, receiver in enumerate(receivers, 2):
        receiver.finish()
        assert (tmp_path / str(host)).read_bytes() == noise(5000)


def test_names_and_counts_that_cannot_work(testbed):
    bed = testbed(hosts=1)
    for words, *arguments in [
        ("1 to 255 bytes", "recv", ENDPOINT, "--name="),
        ("1 to 255 bytes", "send", ENDPOINT, "--name=" + "x" * 256),
        ("no --name", "send", ENDPOINT, "--name=a", "--plain"),
        ("label, which --name sets", "send", ENDPOINT + "?label=5", "--name=a"),
        ("with choose=off", "recv", ENDPOINT + "?choose=off"),
        ("more than max-receivers", "send", ENDPOINT + "?max-receivers=2", "-n3"),
        ("more than subscribers", "send", ENDPOINT + "?subscribers=2", "-n3"),
    ]:
        assert words in bed.run(1, PGMCAT, *arguments, status=2).err
