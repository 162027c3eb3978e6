"""Journals beside programs that were built for OpenPGM."""

import json
import subprocess

from harness import BIN
from peers import LIBRARIES, PORT, endpoint, network, peer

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
