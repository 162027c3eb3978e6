"""What a receiver refuses, offered by a mock sender, and what both ends refuse of their users."""

import os
import subprocess
import uuid

import pytest

from exchange import (
    FAILED,
    FETCHING,
    WHOLE,
    MockSender,
    chunk,
    entry,
    file,
    folder,
    hard_link,
    hole,
    manifest,
    number,
    old_chunk,
    symlink,
)
from harness import Process, wait_until
from syncing import INCOMPLETE, PARTIAL, PGMSYNC, fill, names, picture

X = chunk(b"x")
MALFORMED = {
    "../outside/file has .. in its path": manifest(file("../outside/file", X)),
    "a/../../outside has .. in its path": manifest(folder("a"), folder("a/../../outside")),
    "is absolute": None,
    "./a has an empty name or .": manifest(file("./a")),
    "holds a NUL": manifest(file(b"a\0b")),
    "over 4,095 bytes long": manifest(file("a" * 5000)),
    "has a name of over 255 bytes": manifest(file("a" * 256)),
    "over 256 levels deep": manifest(*(folder("/".join("a" * n)) for n in range(1, 258))),
    "a/file lies behind a symbolic link": manifest(symlink("a", "../outside"), file("a/file", X)),
    "a/b is in no folder": manifest(file("a"), file("a/b")),
    "a is a duplicate": manifest(symlink("a", "../outside"), folder("a")),
    "a is out of order": manifest(file("b"), file("a")),
    "sda is a device or another special file": manifest(entry("b", "sda")),
    "has the mode of a device": manifest(file("a", mode=0o60644)),
    "sh has a set-id bit": manifest(file("sh", X, mode=0o4755)),
    "group has a set-id bit": manifest(folder("group", mode=0o2755)),
    "b is a hard link to no earlier file": manifest(symlink("a", "b"), hard_link("b", 1)),
    "keeps unfinished files": manifest(symlink(PARTIAL, ".")),
    "has 1099511627776 entries": manifest(count=1 << 40),
    "over 25,000,000 chunks": manifest(entry("f", "a") + number(1 << 40)),
    "larger than 1 PiB": manifest(file("a", hole(1 << 50), X)),
    "chunk of over 256 KiB": manifest(file("a", number(1 << 32) + bytes(32))),
    "names a chunk that there is not": manifest(file("a", old_chunk(0))),
    "goes on after its last entry": manifest() + b"x",
}


class Scene:
    """A receiver's folder, with one beside it that must not be touched."""

    def __init__(self, root):
        self.root, self.endpoint = root, f"ipc://sync-{uuid.uuid4()}"
        self.copy, self.outside = root / "copy", root / "outside"
        fill(root, {"outside/file": b"precious", "copy": None})
        self.before = picture(self.outside)
        self.receiver = None

    def receive(self, *args):
        command = [PGMSYNC, "recv", self.endpoint, self.copy, *args]
        cache = {"XDG_CACHE_HOME": str(self.root / "cache")}
        self.receiver = Process(command, "pgmsync", self.root / "log", env=os.environ | cache)
        return self.receiver.wait_for("waiting for a")

    def offer(self, offered, *args, **options):
        self.receive(*args)
        with MockSender(self.endpoint) as sender:
            status = sender.offer(offered, [b"x"], **options)
            self.receiver.finish(0 if status.stage == WHOLE else INCOMPLETE)
        return status


@pytest.fixture
def scene(tmp_path):
    made = Scene(tmp_path)
    yield made
    if made.receiver:
        made.receiver.stop()
    assert picture(made.outside) == made.before


def test_a_sender_written_from_the_manual_is_understood(scene):
    offered = manifest(folder("a"), file("a/b", X, hole(3), old_chunk(0)), hard_link("c", 2))
    status = scene.offer(offered, "--name=one")
    assert (status.stage, status.name, status.changed, status.needed) == (WHOLE, "one", 3, 1)
    assert (scene.copy / "c").read_bytes() == b"x\0\0\0x"


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_bad_manifest_is_refused_with_the_cause(scene, cause):
    status = scene.offer(MALFORMED[cause] or manifest(file(f"{scene.outside}/file", X)), "--delete")
    assert status.stage == FAILED and cause in status.cause and cause in scene.receiver.err
    assert names(scene.copy) == []


def test_an_absurd_length_is_refused_before_the_manifest_comes(scene):
    assert "larger than 1 GiB" in scene.offer(manifest(), length=1 << 50).cause


@pytest.mark.parametrize("target", ["/etc", "../outside", "here/../outside"])
def test_a_link_that_leads_out_is_refused(scene, target):
    status = scene.offer(manifest(symlink("here", "."), symlink("out", target)))
    assert "out is refused: it is a link that may lead out" in status.cause
    assert names(scene.copy) == ["here"]


def test_a_link_that_is_there_already_is_never_followed(scene):
    fill(scene.copy, {"a": "../outside", "b": "../outside/file", "extra": "../outside"})
    offered = manifest(folder("a", mode=0o777), file("a/file", X), file("b", old_chunk(0)))
    status = scene.offer(offered)
    assert status.failures == 2 and "a is refused: a link that leads out" in status.cause
    assert scene.offer(offered, "--delete").stage == WHOLE
    assert names(scene.copy) == ["a", "a/file", "b"] and not (scene.copy / "a").is_symlink()


def test_a_link_in_place_of_the_unfinished_files_is_not_followed(scene):
    fill(scene.copy, {PARTIAL: "../outside"})
    assert "is in the way" in scene.offer(manifest(file("file", X))).cause


def test_a_folder_that_becomes_a_link_during_the_transfer_is_not_followed(scene):
    fill(scene.copy, {"a": None})
    offered = manifest(folder("a"), file("a/file", X))
    scene.receive()
    with MockSender(scene.endpoint) as sender:
        sender.offer(offered, until=FETCHING)
        (scene.copy / "a").rmdir()
        fill(scene.copy, {"a": "../outside"})
        assert "a/file cannot be stored" in sender.offer(offered, [b"x"]).cause


def test_a_chunk_that_does_not_match_is_not_stored(scene):
    offered = manifest(file("a", X), file("b", chunk(b"y")))
    scene.receive()
    with MockSender(scene.endpoint) as sender:
        wait_until(lambda: sender.offer(offered, [b"!", b"y"], until=FETCHING).lacking == 1)
        assert sender.offer(offered, [b"x", b"!"]).stage == WHOLE
    assert [(scene.copy / name).read_bytes() for name in "ab"] == [b"x", b"y"]


def test_a_name_stays_text_on_a_terminal(scene):
    scene.offer(manifest(file(b"\033[2J\xff\n/..")))
    assert "\\x1b[2J\\xff\\x0a/.. has .." in scene.receiver.err


def test_another_version_of_the_exchange_is_named_and_answered(scene):
    receiver = scene.receive()
    with MockSender(scene.endpoint, version=2) as sender:
        replies = wait_until(lambda: sender.call(manifest()) or list(sender.replies()))
    assert replies[0] == b"pgms\x01\x81transfer"
    assert receiver.wait_for("speaks version 2").err.count("speaks version") == 1


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("", 2, "say send or recv"),
        ("send {e}", 2, "and then a folder"),
        ("send {e} . --stay", 2, "--stay is for recv"),
        ("recv {e} . -n2", 2, "--receivers is for send"),
        ("send {e} . -n2 --hosts=a", 2, "either --receivers or"),
        ("send {e} . --hosts=,", 2, "0 hosts are named"),
        ("send {e} missing", 1, "cannot read missing: No such file"),
        ("send {e} /dev/null", 1, "neither a folder nor a file"),
        ("recv {e} /dev/null/x", 1, "cannot use /dev/null/x"),
        ("recv {e}?passive=on .", 2, "cannot work with passive=on"),
        ("send {e}?Journal=x .", 2, "cannot work with the option journal"),
        ("send {e}?rte=1 .", 1, "did you mean rate"),
        ("recv {e} . --timeout=10ms", 3, "no sender came within 10.0 ms"),
        ("send {e} . --timeout=10ms", 3, "never answered"),
    ],
)
def test_a_mistake_is_named(tmp_path, command, status, cause):
    done = subprocess.run(
        [PGMSYNC, *command.format(e=f"ipc://sync-{uuid.uuid4()}").split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=30,
        check=False,
    )
    assert done.returncode == status and cause in done.stderr
