"""pgmlog, and sources with a journal, as real processes on a real disk."""

import base64
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from harness import BIN, ROOT, TIMEOUT, wait_until
from transfers import BRIEF, ENDPOINT, INCOMPLETE, noise, noise_file, receive, send, send_from_pipe

PGMLOG = BIN / "pgmlog"
KILLS = int(os.environ.get("PGMCAST_KILLS", "4"))


def pgmlog(*args, status=0):
    done = subprocess.run([PGMLOG, *args], capture_output=True, timeout=TIMEOUT, check=False)
    assert status in (None, done.returncode), done.stderr
    return done


def report(*args, status=0):
    return json.loads(pgmlog(*args, "--json", status=status).stdout)


def records(*args, status=0):
    lines = pgmlog("cat", *args, "--json", status=status).stdout.splitlines()
    return [json.loads(line) for line in lines]


def numbered(first, last):
    return b"".join(b"line %d\n" % number for number in range(first, last + 1))


def send_lines(bed, content, query="", *args):
    (bed.folder / "lines").write_bytes(content)
    return send(bed, "--lines", bed.folder / "lines", *args, endpoint=BRIEF, query=query)


def record(bed, journal, *args, endpoint=ENDPOINT):
    return bed.spawn(2, PGMLOG, "record", endpoint, journal, *args).wait_for("recording")


def wait_for_position(journal, position):
    def has_it():
        done = pgmlog("info", journal, "--json", status=None)
        return done.returncode == 0 and json.loads(done.stdout)["last_position"] >= position

    wait_until(has_it, f"position {position}")


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(ROOT / "tests/journal/samples/version-1", tmp_path / "sample")


def test_a_restarted_source_goes_on_and_a_second_is_refused(testbed, tmp_path):
    bed, journal = testbed(), tmp_path / "new" / "journal"
    send_lines(bed, numbered(1, 1000), f"&journal={journal}", "--topic=a.b").finish()
    first = report("info", journal)
    assert (first["last_position"], first["synced_position"], first["closed"]) == (1000, 1000, True)

    follower = bed.spawn(2, PGMLOG, "cat", journal, "--follow", "--from=999", "--to=1,002")
    typist = send_from_pipe(bed, "--lines", endpoint=BRIEF, query=f"&journal={journal}")
    typist.stdin.write(numbered(1001, 1003))
    assert follower.finish().out_path.read_bytes() == numbered(999, 1002)
    assert "another source" in send_lines(bed, b"x\n", f"&journal={journal}").finish(1).err
    wait_for_position(journal, 1003)
    now = report("info", journal)
    assert (now["stream"], now["epoch"], now["closed"]) == (first["stream"], 2, False)
    assert report("verify", journal)["messages"] == 1003
    assert pgmlog("cat", journal).stdout == numbered(1, 1003)
    assert pgmlog("cat", journal, "--topic=a.", "--from=998").stdout == numbered(998, 1000)
    restarted_at = records(journal, "--from=1001", "-n1")[0]["time"]
    assert pgmlog("cat", journal, "--from", restarted_at).stdout == numbered(1001, 1003)
    assert pgmlog("cat", journal, "--to", first["last_time"]).stdout == numbered(1, 1000)
    table = subprocess.check_output([BIN / "pgmtop", "--once", "-i", "20ms"], text=True)
    rows = [row.split() for row in table.partition("UNSYNCED")[2].splitlines()]
    assert [row[3:5] for row in rows if row[:1] == [str(typist.pid)]] == [["1", "1003"]]


def test_a_source_that_is_killed_has_journalled_all_that_it_sent(testbed, tmp_path):
    bed, journal, copy = testbed(loss=2), tmp_path / "journal", tmp_path / "copy"
    recorder = record(bed, copy)
    draw = random.Random(1)
    for life in range(KILLS):
        with subprocess.Popen(["seq", "-f", f"{life} %.0f", "1e9"], stdout=subprocess.PIPE) as feed:
            query = f"&journal={journal}&rate=2Mbit"
            source = send(bed, "--lines", endpoint=BRIEF, query=query, stdin=feed.stdout)
            wait_for_position(copy, report("info", journal)["last_position"] + 1 if life else 1)
            time.sleep(draw.random() / 50)
            source.stop()
            feed.kill()
    recorder.terminate()
    recorder.finish(None)
    kept = {each["position"]: each["data"] for each in records(journal)}
    heard = [each for each in records(copy, status=None) if each["kind"] == "message"]
    assert list(kept) == list(range(1, len(kept) + 1))
    assert heard and all(kept[each["position"]] == each["data"] for each in heard)
    assert report("info", copy)["stream"] == report("info", journal)["stream"]


@pytest.mark.parametrize("is_durable", [False, True])
def test_a_recorder_that_is_killed_misses_and_repeats_nothing(testbed, tmp_path, is_durable):
    bed, copy = testbed(loss=2), tmp_path / "copy"
    query = "&bundle=on&flow=off&rate=50Mbit" + (f"&journal={tmp_path}/own" if is_durable else "")
    recorder = record(bed, copy)
    source = send_from_pipe(bed, "--lines", endpoint=BRIEF, query=query)
    for life in range(KILLS):
        source.stdin.write(numbered(life * 1000 + 1, life * 1000 + 500))
        wait_for_position(copy, life * 1000 + 1)
        recorder.stop()
        source.stdin.write(numbered(life * 1000 + 501, life * 1000 + 1000))
        recorder = record(bed, copy)
    wait_for_position(copy, KILLS * 1000)
    recorder.terminate()
    recorder.finish()
    assert pgmlog("cat", copy).stdout == numbered(1, KILLS * 1000)
    assert report("info", copy)["copy"] == is_durable


def test_what_a_recorder_missed_for_good_is_a_hole(testbed, tmp_path):
    bed, copy = testbed(), tmp_path / "copy"
    recorder = record(bed, copy, "--count=2")
    source = send_from_pipe(bed, "--lines", endpoint=BRIEF, query="&window=10&flow=off&bundle=off")
    source.stdin.write(numbered(1, 2))
    recorder.finish()
    witness = receive(bed, 2, "--lines", endpoint=ENDPOINT + "?join=live")
    source.stdin.write(numbered(3, 100))
    witness.wait_for("line 100")
    assert "no longer has all" in record(bed, copy, "--count=1").finish(INCOMPLETE).err
    kinds = [each["kind"] for each in records(copy, status=INCOMPLETE)]
    assert kinds == ["message", "message", "lost", "message"]


def test_a_sealed_transfer_is_recorded_in_the_clear_and_plays_back_whole(testbed, tmp_path):
    bed, journal, key = testbed(hosts=3), tmp_path / "journal", tmp_path / "key"
    key.touch(mode=0o600)
    key.write_text("5a" * 32)
    recorder = record(bed, journal, endpoint=f"{ENDPOINT}?key-file={key}&flow=on")
    send(bed, noise_file(tmp_path, 500_000), "-n1", query=f"?key-file={key}").finish()
    recorder.terminate()
    recorder.finish()
    assert noise(500_000)[:100] in pgmlog("cat", journal, "--raw").stdout
    receiver = receive(bed, 3, tmp_path / "again")
    played = bed.run(1, PGMLOG, "play", journal, ENDPOINT, "--speed=max", "--json")
    assert json.loads(played.out)["complete"]
    receiver.finish()
    assert (tmp_path / "again").read_bytes() == noise(500_000)


def test_play_keeps_the_pace_the_topics_the_holes_and_the_ending(testbed, tmp_path, sample):
    bed, copy = testbed(), tmp_path / "copy"
    recorder = record(bed, copy)
    began = time.monotonic()
    player = bed.run(1, PGMLOG, "play", sample, BRIEF, "--speed=0.00003", status=INCOMPLETE)
    assert time.monotonic() - began >= 18e-6 / 0.00003
    assert "aborted" in player.err
    wait_for_position(copy, 130 + 2)  # a hole of unknown size takes one position
    recorder.terminate()
    recorder.finish(INCOMPLETE)

    def contents(journal):
        keys = ["data", "data_base64", "topic"]
        return [[each.get(key) for key in keys] for each in records(journal, status=INCOMPLETE)]

    assert contents(copy) == contents(sample)


def test_a_full_disk_stops_the_sender_and_the_recorder_with_the_reason(testbed, tmp_path):
    bed = testbed()
    (tmp_path / "lines").write_bytes(numbered(1, 100_000))

    def on_small_disk(host, command):
        script = f"mount -t tmpfs -o size=200k none /mnt; {command}; status=$?; "
        return bed.spawn(host, "sh", "-c", script + f"{PGMLOG} verify /mnt/j && exit $status")

    recorder = on_small_disk(2, f"{PGMLOG} record '{ENDPOINT}' /mnt/j").wait_for("recording")
    send(bed, "--lines", tmp_path / "lines", endpoint=BRIEF, query="&rate=100Mbit").finish()
    sender = on_small_disk(
        1, f"{BIN}/pgmcat send --lines '{BRIEF}&journal=/mnt/j' {tmp_path}/lines"
    )
    for process in (recorder, sender):
        assert "/mnt/j/00000000000000000001.seg: No space left" in process.finish(1).err
        assert "none damaged" in process.out


def test_damage_is_named_and_all_else_is_read(sample):
    whole = records(sample, status=INCOMPLETE)
    assert report("verify", sample)["ok"]
    segment = sample / "00000000000000000001.seg"
    content = bytearray(segment.read_bytes())
    content[2000] ^= 1
    segment.write_bytes(content)
    verdict = report("verify", sample, status=INCOMPLETE)
    (hole,) = [each for each in verdict["holes"] if each["kind"] == "damaged"]
    assert (hole["file"], hole["position"], hole["count"]) == (str(segment), 21, 10)
    assert hole["offset"] <= 2000 < hole["offset"] + hole["bytes"]
    assert records(sample, status=INCOMPLETE) == [*whole[:20], hole, *whole[30:]]
    for command in ("verify", "cat"):
        done = pgmlog(command, sample, status=INCOMPLETE)
        assert b"positions 21 to 30: damaged" in done.stdout + done.stderr
    first = pgmlog("cat", sample, "--raw", "-n1").stdout
    assert first == base64.b64decode(whole[0]["data_base64"])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["cat", "/no/such"], 1, "there is no journal in /no/such"),
        (["info", "/dev/null"], 1, "Not a directory"),
        (["cat", "j", "--from=0"], 2, "count from 1"),
        (["cat", "j", "--from=soon"], 2, "neither a position nor a time"),
        (["cat", "j", "--from=9", "--to=3"], 2, "comes before"),
        (["cat", "j", "--speed=2"], 2, "--speed is not for cat"),
        (["play", "j"], 2, "no endpoint"),
        (["play", "j", "ipc://x", "--speed=fast"], 2, "nor max"),
        (["record", "ipc://x"], 2, "which folder"),
        (["record", "ipc://x", "j", "--retain=30m"], 2, "minutes or megabytes"),
        (["record", "ipc://x?topics=a", "j"], 2, "every message"),
        (["record", "ipc://x", "/dev/null/j"], 1, "cannot make the folder"),
    ],
)
def test_a_mistake_is_named(arguments, status, words):
    assert words in pgmlog(*arguments, status=status).stderr.decode()


def test_a_closed_pipe_ends_cat_quietly(sample):
    reading, writing = os.pipe()
    os.close(reading)
    command = [PGMLOG, "cat", sample, "--to=100", "--follow"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert done.returncode in (0, -signal.SIGPIPE)
