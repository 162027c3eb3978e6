"""Journals beside programs that were built for OpenPGM."""

import json
import subprocess

from harness import BIN
from peers import GROUP, LIBRARIES, OURS, PORT, end, endpoint, network, peer

COUNT = 300


def classic(bed, host, library, mode, options=""):
    command = [peer("interop_classic"), mode, "epgm", network(), PORT, COUNT]
    environment = LIBRARIES[library] | {"PGM_OPTIONS": options}
    return bed.spawn(host, *command, env=environment).wait_for("ready")


def test_openpgm_is_recorded_and_takes_what_is_played(testbed, tmp_path):
    bed = testbed(loss=2)
    recorder = bed.spawn(2, BIN / "pgmlog", "record", endpoint(), tmp_path, f"--count={COUNT}")
    recorder.wait_for("recording")
    sender = classic(bed, 1, "openpgm", "send")
    recorder.finish()
    sender.stop()
    bed = testbed()
    receiver = classic(bed, 2, "openpgm", "recv")
    bed.spawn(1, BIN / "pgmlog", "play", tmp_path, endpoint() + "?rate=50Mbit", "--speed=max")
    assert f"received {COUNT}\n" in receiver.finish().out


def test_an_old_program_keeps_a_journal_and_openpgm_still_takes_its_stream(testbed, tmp_path):
    bed = testbed()
    receiver = classic(bed, 2, "openpgm", "recv")
    classic(bed, 1, "ours", "send", f"journal={tmp_path}/{{port}}")
    assert f"received {COUNT}\n" in receiver.finish().out
    verdict = subprocess.check_output([BIN / "pgmlog", "verify", tmp_path / str(PORT), "--json"])
    assert json.loads(verdict)["messages"] == COUNT


def zeromq(bed, host, role, options, *flags, prefix=()):
    command = [*prefix, peer("interop_zmq"), role, endpoint(), *flags]
    return bed.spawn(host, *command, env=OURS | {"PGM_OPTIONS": options})


def test_zeromq_waits_out_a_full_disk_and_says_why(testbed):
    bed = testbed()
    subscriber = zeromq(bed, 2, "sub", "")
    bed.wait_joined(2, GROUP, 1)
    small_disk = ["sh", "-c", 'mount -t tmpfs -o size=40k none /mnt && exec "$@"', "sh"]
    publisher = zeromq(bed, 1, "pub", "journal=/mnt/j", "--count=3000", prefix=small_disk)
    publisher.wait_for("/mnt/j/00000000000000000001.seg: No space left")
    assert "reached 3000." not in subscriber.out
    remount = ["nsenter", "--mount", f"--target={publisher.pid}", "mount", "-o", "remount,size=9m"]
    bed.run(1, *remount, "/mnt")
    assert "gap" not in subscriber.wait_for("reached 3000.").out
    end(publisher, subscriber)


def test_zeromq_says_why_its_journal_or_cursor_is_refused(testbed, tmp_path):
    bed = testbed()
    (tmp_path / "file").write_text("no cursor")
    for role, key, words in (
        ("pub", "journal", "Not a directory"),
        ("sub", "cursor", "other file"),
    ):
        zeromq(bed, 1, role, f"{key}={tmp_path}/file").wait_for(words)


def test_a_zeromq_subscriber_catches_up(testbed, tmp_path):
    bed = testbed(loss=2)
    options = f"journal={tmp_path}/journal&window=10"
    zeromq(bed, 1, "pub", options, "--count=2000").wait_for("sent")
    subscriber = zeromq(bed, 2, "sub", f"cursor={tmp_path}/cursor").wait_for("reached 2000.")
    assert "run 1 from 0\n" in subscriber.out and "gap" not in subscriber.out
