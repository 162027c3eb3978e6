"""pgmcat's transfers of files, beside journals and recorders."""

import os
import subprocess

import pytest

from harness import BIN, wait_until

ENDPOINT = "epgm://eth0;239.192.0.1:7500"
OLDEST = ENDPOINT + "?join=oldest"
PGMCAT = BIN / "pgmcat"


def kept(tmp_path):
    return f"{ENDPOINT}?journal={tmp_path}/journal&window=10"


def journal_size(tmp_path):
    return sum(path.stat().st_size for path in tmp_path.glob("journal/*.seg"))


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_late_receiver_gets_the_start_from_the_journal_and_confirms(testbed, tmp_path, flags):
    bed = testbed(loss=2)
    content = os.urandom(400_000)
    sender = bed.spawn(
        1, PGMCAT, "send", *flags, kept(tmp_path) + "&flow=on&rate=20Mbit", stdin=subprocess.PIPE
    )
    sender.stdin.write(content[:300_000])
    sender.stdin.flush()
    wait_until(lambda: journal_size(tmp_path) > 300_000, "the journal")
    receiver = bed.spawn(2, PGMCAT, "recv", *flags, OLDEST, tmp_path / "copy")
    wait_until(lambda: sum(p.stat().st_size for p in tmp_path.glob("*copy*")) > 0, "the first data")
    sender.stdin.write(content[300_000:])
    sender.stdin.close()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == content
    assert "1 receiver" in sender.finish().err


@pytest.mark.parametrize("keeper", ["source", "recorder"])
def test_an_earlier_transfer_in_a_journal_is_not_taken(testbed, tmp_path, keeper):
    bed = testbed(hosts=3)
    endpoint = kept(tmp_path) if keeper == "source" else ENDPOINT + "?linger=100ms"
    if keeper == "recorder":
        bed.spawn(3, BIN / "pgmlog", "record", ENDPOINT, tmp_path / "journal").wait_for("recording")
    for name in ("old", "new"):
        (tmp_path / name).write_text(name * 1000)
    bed.run(1, PGMCAT, "send", endpoint + "&linger=100ms" * (keeper == "source"), tmp_path / "old")
    receiver = bed.spawn(2, PGMCAT, "recv", OLDEST, tmp_path / "copy").wait_for("waiting")
    bed.run(1, PGMCAT, "send", endpoint, tmp_path / "new", "--receivers=1")
    receiver.finish()
    assert (tmp_path / "copy").read_text() == "new" * 1000


def test_a_transfer_is_played_again_from_its_journal(testbed, tmp_path):
    bed = testbed()
    content = os.urandom(100_000)
    (tmp_path / "file").write_bytes(content)
    bed.run(1, PGMCAT, "send", kept(tmp_path) + "&linger=0&rate=100Mbit", tmp_path / "file")
    receiver = bed.spawn(2, PGMCAT, "recv", ENDPOINT, tmp_path / "copy").wait_for("waiting")
    bed.spawn(1, BIN / "pgmlog", "play", tmp_path / "journal", ENDPOINT, "--speed=max")
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == content
