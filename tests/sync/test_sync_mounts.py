"""A receiver's folder with other file systems in it, between which nothing is renamed or linked."""

import os
import re

import pytest

from harness import wait_until
from syncing import INCOMPLETE, PARTIAL, UNPRIVILEGED, Fleet, fill, names, noise, picture


@pytest.fixture
def fleet(testbed, tmp_path):
    return Fleet(testbed, tmp_path)


def bind(fleet, outside, path):
    """The device stays the same, so only the table of mounts shows this."""
    fleet.bed.sh(0, f"mount --bind '{outside}' '{path}'")


def test_files_reach_other_file_systems_and_each_needs_space_only_for_its_own(fleet):
    copy = fleet.mount(fleet.copy(), "256k")
    for name in ("in ner", "in ner/most"):
        fleet.mount(fleet.copy() / name, "1m")
    for folder in (".", "in ner", "in ner/most"):
        files = {"file": noise(150_000), "new/deep/small": b"1", "link": "file", "z": b""}
        fill(fleet.source / folder, files)
        fill(copy / folder, {"extra/file": b""})
    for folder in ("in ner", "in ner/most"):
        fill(fleet.source / folder, {"large": noise(600_000)})
        for root in (fleet.source, copy):
            (root / folder).chmod(0o555)
    assert fleet.sync(prefix=UNPRIVILEGED)["host"]["deleted"] == 0
    assert (copy / "in ner/most/extra/file").exists()
    host = fleet.sync(receiving=["--delete"], prefix=UNPRIVILEGED)["host"]
    assert (host["changed"], host["deleted"]) == (0, 6)
    assert picture(copy) == picture(fleet.source)


def test_a_mounted_folder_without_the_space_is_named_before_anything_changes(fleet):
    fleet.mount(fleet.copy() / "inner", "256k")
    fill(fleet.source, {"fits": b"1", "inner/file": noise(500_000)})
    report = fleet.sync(status=INCOMPLETE)
    assert re.search("not enough space in inner: .* 262 kB is free", report["host"]["cause"])
    assert report["chunk_bytes"] == 0 and names(fleet.seen(fleet.copy())) == ["inner"]


def test_hard_links_that_cannot_cross_become_one_copy_on_each_side(fleet):
    fleet.mount(fleet.copy() / "inner", "1m")
    copy = fleet.seen(fleet.copy())
    fill(fleet.source, {"a": b"", "inner/new": None})
    sides = [["a", "z"], ["inner/b", "inner/new/c"]]
    for name in ("z", *sides[1]):
        os.link(fleet.source / "a", fleet.source / name)
    for content in (noise(300_000), b"edited"):
        fill(fleet.source, {"a": content})
        assert fleet.sync()["chunk_bytes"] == len(content)
        found, sent = picture(copy), picture(fleet.source)["a"]
        for side in sides:
            assert [found[name] for name in side] == 2 * [[*sent[:3], side[0]]]
    assert fleet.sync(receiving=["--delete"])["host"]["changed"] == 0


def test_a_transfer_into_a_mounted_folder_is_resumed_there(fleet):
    inner = fleet.mount(fleet.copy() / "inner", "4m")
    fill(fleet.source, {"inner/file": noise(3_000_000)})
    receiver, sender = fleet.receive(), fleet.send("-n1", query="?rate=8Mbit")
    wait_until(lambda: sum(p.stat().st_blocks for p in inner.glob(f"{PARTIAL}/*")) > 600, "chunks")
    receiver.stop()
    sender.stop()
    report = fleet.sync(receiving=["--delete"])
    assert report["chunk_bytes"] < 3_000_000 and report["host"]["deleted"] == 0
    assert picture(fleet.seen(fleet.copy())) == picture(fleet.source)


def test_deleting_leaves_alone_what_is_mounted_and_not_the_senders(fleet):
    fill(fleet.folder, {"outside/precious": b"1", "setting": b"2", "source/file": b"3"})
    fill(fleet.copy(), {"old/bound here": None, "old/gone": b"", "setting": b""})
    bind(fleet, fleet.folder / "outside", fleet.copy() / "old/bound here")
    bind(fleet, fleet.folder / "setting", fleet.copy() / "setting")
    fill(inner := fleet.mount(fleet.copy() / "inner", "1m"), {"precious": b"4"})
    assert fleet.sync(receiving=["--delete"])["host"]["deleted"] == 1
    assert names(fleet.folder / "outside") == names(inner) == ["precious"]
    assert names(fleet.copy()) == ["file", "inner", "old", "old/bound here", "setting"]


def test_nothing_takes_the_place_of_what_is_mounted_or_of_unfinished_files(fleet):
    fill(fleet.folder, {"outside/precious": b"1", "setting": b"2"})
    fill(fleet.copy(), {"bound": None, "above/mine": b"", "setting": b""})
    bind(fleet, fleet.folder / "outside", fleet.copy() / "bound")
    bind(fleet, fleet.folder / "setting", fleet.copy() / "setting")
    for name in ("above/mounted", "inner", "kept"):
        fill(fleet.mount(fleet.copy() / name, "1m"), {"precious": b"1"})
    before = names(copy := fleet.seen(fleet.copy()))
    mounted = ["above", "bound", "inner", "setting"]
    fill(fleet.source, dict.fromkeys([*mounted, f"kept/{PARTIAL}/file"], b"file"))
    assert fleet.sync(receiving=["--delete"], status=INCOMPLETE)["host"]["failures"] == 5
    assert re.findall(r"(\w+) is refused: something is mounted", fleet.receiver.err) == mounted
    assert f"kept/{PARTIAL} is refused" in fleet.receiver.err
    assert names(copy) == before and (copy / "setting").read_bytes() == b"2"


def test_a_mount_that_another_hides_counts_for_nothing(fleet):
    fleet.mount(fleet.copy() / "hidden", "1m")
    fill(copy := fleet.mount(fleet.copy(), "1m"), {"hidden/extra": b""})
    assert fleet.sync(receiving=["--delete"])["host"]["deleted"] == 2
    assert names(copy) == []


def test_files_are_copied_into_a_mount_where_they_cannot_wait(fleet):
    fill(inner := fleet.mount(fleet.copy() / "inner", "1m"), {PARTIAL: b"in the way"})
    fill(fleet.source, {"inner/file": noise(300_000), "inner/new/deep/small": b"1"})
    fleet.sync()
    found = picture(inner)
    del found[PARTIAL]
    assert found == picture(fleet.source / "inner")


def test_a_read_only_mount_fails_only_what_would_go_there(fleet):
    fleet.mount(fleet.copy() / "inner", "1m")
    fleet.bed.sh(0, f"mount -o remount,ro,bind {fleet.copy()}/inner")
    fill(fleet.source, {"file": b"1", "inner/file": b"2"})
    host = fleet.sync(status=INCOMPLETE)["host"]
    assert host["cause"].startswith("inner/file cannot be stored: Read-only file system")
    assert names(fleet.seen(fleet.copy())) == ["file", "inner"]
