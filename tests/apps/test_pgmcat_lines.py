"""pgmcat --lines: messages from a shell, one a line."""

import os
import pty
import signal
import subprocess

import pytest

from harness import wait_until
from transfers import BRIEF, ENDPOINT, INCOMPLETE, PGMCAT, receive, send, send_from_pipe


def file_of(folder, content, name="lines"):
    (folder / name).write_bytes(content)
    return folder / name


def send_lines(bed, content, *args, endpoint=BRIEF, **options):
    return send(bed, "--lines", file_of(bed.folder, content), *args, endpoint=endpoint, **options)


def test_crlf_empty_lines_odd_bytes_and_an_unended_line_lose_nothing(testbed):
    bed = testbed(loss=5)
    content = b"\xef\xbb\xbfone\r\n\n\r\n \t\n\0\xff\x1b[2J\n" + b"x" * 200_000 + b"\nlast"
    receiver = receive(bed, 2, "--lines", "--count=7")
    sender = send_lines(bed, content, "-n1", endpoint=ENDPOINT)
    assert receiver.finish().out_path.read_bytes() == content + b"\n"
    assert "1 of 1 receivers got everything" in sender.finish().err


def test_a_big_file_arrives_whole_at_a_slow_reader(testbed):
    bed = testbed()
    content = b"".join(b"line %d %s\n" % (n, b"x" * (n % 90)) for n in range(40_000))
    where = ENDPOINT + "?window=1000"
    receiver = receive(bed, 2, "--lines", "--count=40000", endpoint=where, stdout=subprocess.PIPE)
    sender = send_lines(bed, content, "-n1", endpoint=where)
    assert b"".join(iter(lambda: receiver.stdout.read(512), b"")) == content
    receiver.finish()
    sender.finish()


def test_lines_leave_as_they_are_typed_and_are_appended_from_every_sender(testbed, tmp_path):
    bed = testbed(hosts=3)
    log = file_of(tmp_path, b"earlier", "log")
    receiver = receive(bed, 2, "--lines", log)
    typist = send_from_pipe(bed, "--lines", query="&bundle=on&bundle-delay=60s", endpoint=BRIEF)
    typist.stdin.write(b"one\ntw")
    wait_until(lambda: log.read_bytes() == b"earlier\none\n", "the first line")
    send_lines(bed, b"other\n", host=3).finish()
    typist.stdin.write(b"o\n")
    wait_until(lambda: log.read_bytes() == b"earlier\none\nother\ntwo\n", "all the lines")
    receiver.send_signal(signal.SIGTERM)
    receiver.finish()
    typist.stdin.close()
    typist.finish()


@pytest.mark.parametrize("where", [BRIEF, "ipc://topics?linger=2s"])
def test_a_receiver_gets_only_the_topics_that_it_names(testbed, where):
    bed = testbed(hosts=1)
    many = ",".join(f"p{number}." for number in range(10_000))
    wanted = f"{where}&topics={many},fx.,a%2Cb"
    receiver = receive(bed, 1, "--lines", "--count=2", endpoint=wanted)
    for topic in ("news", "a,b", "FX.eur", None, "fx.eur"):
        flags = [f"--topic={topic}"] if topic else []
        send_lines(bed, f"{topic}\n".encode(), *flags, endpoint=where).finish()
    assert receiver.finish().out == "a,b\nfx.eur\n"


@pytest.mark.parametrize("end", [b"\nnever\n", b""])
def test_a_line_over_max_message_is_named_and_those_before_it_arrive(testbed, end):
    bed = testbed()
    receiver = receive(bed, 2, "--lines")
    sender = send_lines(
        bed, b"a\n" + b"b" * 100 + b"\n" + b"c" * 101 + end, query="&max-message=100"
    )
    assert "line 3 of" in sender.finish(1).err
    assert "longer than max-message, which is 100 bytes" in sender.err
    receiver.wait_for("b" * 100).send_signal(signal.SIGINT)
    assert receiver.finish().out == "a\n" + "b" * 100 + "\n"


def test_input_that_cannot_be_cut_is_refused_at_once(testbed):
    bed = testbed(hosts=1)
    assert "line 1 of /dev/zero" in send(bed, "--lines", "/dev/zero", endpoint=BRIEF).finish(1).err
    assert "iconv" in send_lines(bed, "one\r\ntwo\r\n".encode("utf-16")).finish(1).err


def test_a_loss_is_reported_and_shows_in_both_exit_statuses(testbed):
    bed = testbed()
    receiver = receive(bed, 2, "--lines", "--count=2", endpoint=ENDPOINT + "?max-message=10")
    sender = send_lines(bed, b"one\nmore than ten bytes\ntwo\n", "-n1")
    assert receiver.finish(INCOMPLETE).out == "one\ntwo\n"
    assert "after line 1: lost 1 packet" in receiver.err
    assert "it lost data" in sender.finish(INCOMPLETE).err


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["-n1"], INCOMPLETE)])
def test_leaving_early_fails_only_a_sender_that_counts_on_the_receiver(testbed, flags, status):
    bed = testbed()
    receiver = receive(bed, 2, "--lines", "--count=2")
    sender = send_lines(bed, b"one\ntwo\nthree\n", *flags)
    assert receiver.finish().out == "one\ntwo\n"
    sender.finish(status)


def test_a_message_is_one_line_and_cannot_steer_a_terminal(testbed, tmp_path):
    bed = testbed(hosts=3)
    screen, terminal = pty.openpty()
    piped = receive(bed, 2, "--lines", "--count=1")
    shown = receive(bed, 3, "--lines", "--count=1", stdout=terminal)
    send(bed, "--plain", file_of(tmp_path, "é\tone\ntwo\x1b[2J\r\n".encode()), endpoint=BRIEF)
    assert piped.finish().out_path.read_bytes() == "é\tone\\x0atwo\x1b[2J\r\n".encode()
    assert "holds a line feed" in piped.err
    shown.finish()
    assert os.read(screen, 100) == "é\tone\\x0atwo\\x1b[2J\r\n".encode()
    os.close(screen)
    os.close(terminal)


def test_a_receiver_that_cannot_finish_says_so(testbed):
    bed = testbed()
    assert "no line within" in receive(bed, 2, "--lines", "-t100ms").finish(INCOMPLETE).err
    full = receive(bed, 2, "--lines", "/dev/full")
    closed = receive(bed, 2, "--lines", stdout=subprocess.PIPE)
    closed.stdout.close()
    short = receive(bed, 2, "--lines", "--count=2")
    send_lines(bed, b"one\n")
    assert "No space left" in full.finish(1).err
    closed.finish(-signal.SIGPIPE)
    short.wait_for("one").send_signal(signal.SIGTERM)
    assert "after 1 of 2 lines" in short.finish(-signal.SIGTERM).err


@pytest.mark.parametrize(
    "arguments",
    [
        "recv --count=1",
        "send --lines --count=1",
        "recv --lines --count=0",
        "send --lines --name=x",
        "send --topic=x",
        "send --lines --topic=",
        "recv --lines --topic=x",
    ],
)
def test_flags_that_do_not_fit_are_bad_usage(arguments):
    command = [PGMCAT, *arguments.split(), "epgm://127.0.0.1;239.192.0.1:7500?unicast=on"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=20)
    assert done.returncode == 2
    assert arguments.split()[-1].split("=")[0] in done.stderr
