"""What arrives, and what is sent for it, on one host's loopback."""

import mmap
import os
import re
import shlex
import shutil
import signal
import sysconfig
from pathlib import Path

import pytest

from harness import skip, wait_until
from syncing import INCOMPLETE, PARTIAL, UNPRIVILEGED, Fleet, fill, names, noise, picture, report_of

ODD_NAMES = [
    os.fsdecode(b"\xff\xfe"),
    "new\nline",
    "\033[2J",
    "-rf",
    "$(touch ran)",
    " ",
    "n" * 255,
]


@pytest.fixture
def fleet(testbed, tmp_path):
    return Fleet(testbed, tmp_path)


def test_every_kind_of_entry_arrives_with_its_mode_and_time(fleet):
    source = fleet.source
    fill(source, {name: os.fsencode(name) for name in ODD_NAMES})
    fill(source, {"a/b/big": noise(700_000), "a.b": b"", "empty": None, "a/up": "../a.b"})
    fill(
        source,
        {"dangling": "nowhere", "/".join("d" * 100) + "/deep": b"x", "zeros": bytes(600_000)},
    )
    os.link(source / "a/b/big", source / "twin")
    with (source / "sparse").open("wb") as sparse:
        sparse.seek(20_000_000)
        sparse.write(b"island")
        sparse.truncate(40_000_000)
    for name, mode in {"a.b": 0o400, "a/b": 0o555, "empty": 0o1777, "-rf": 0o751}.items():
        (source / name).chmod(mode)
    os.utime(source / "a.b", ns=(0, -86_400_123_456_789))
    os.utime(source / "a/up", ns=(0, 123), follow_symlinks=False)

    report = fleet.sync()
    assert picture(fleet.copy()) == picture(source)
    assert (fleet.copy() / "sparse").stat().st_blocks < 1000
    assert (fleet.copy() / "zeros").stat().st_blocks > 1000
    assert report["ok"] and report["host"]["result"] == "whole"
    assert fleet.receiver.err.count("anyone on the network can write to") == 1


def bytes_read(process):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


def test_a_real_tree_is_compressed_and_then_nothing_is_read_or_sent_again(fleet):
    for package in ("asyncio", "email", "encodings", "unittest"):
        shutil.copytree(Path(sysconfig.get_path("stdlib"), package), fleet.source / package)
    receiver = fleet.receive("--stay")
    first = report_of(fleet.send("-n1", "--json", query="?rate=50Mbit"))
    assert picture(fleet.copy()) == picture(fleet.source)
    assert first["files_read"] == first["files"] > 200
    assert first["sent_bytes"] < first["bytes"] / 2

    before = bytes_read(receiver)
    again = report_of(fleet.send("-n1", "--json"))
    assert (again["files_read"], again["chunk_bytes"], again["hosts"][0]["changed"]) == (0, 0, 0)
    assert bytes_read(receiver) - before < first["bytes"] / 20
    receiver.send_signal(signal.SIGTERM)
    assert receiver.finish().err.count("anyone on the network") == 1


def test_only_new_bytes_are_sent_for_changes_insertions_copies_and_moves(fleet):
    content = noise(6_000_000)
    fill(fleet.source, {"image": content})
    assert len(content) < fleet.sync()["sent_bytes"] < 1.01 * len(content)
    for changed in (content[:99] + b"abc" + content[102:], content[:3_000_000] + b"!" + content):
        fill(fleet.source, {"image": changed})
        assert 0 < fleet.sync()["chunk_bytes"] < 1_000_000
        assert picture(fleet.copy()) == picture(fleet.source)
    shutil.copy(fleet.source / "image", fleet.source / "copied")
    (fleet.source / "image").rename(fleet.source / "moved")
    assert fleet.sync(receiving=["--delete"])["chunk_bytes"] == 0
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_chunk_that_many_files_share_is_sent_once(fleet):
    fill(fleet.source, {f"{number}": noise(1000) for number in range(300)})
    assert fleet.sync()["chunk_bytes"] == 1000
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_change_that_keeps_size_and_time_is_found_on_either_side(fleet):
    fill(fleet.source, {"file": b"one"})
    fleet.sync()
    for path in (fleet.source / "file", fleet.copy() / "file"):
        before = path.stat()
        path.write_bytes(b"two" if path.parent == fleet.source else b"bad")
        os.utime(path, ns=(0, before.st_mtime_ns))
        assert fleet.sync()["host"]["changed"] == 1
        assert (fleet.copy() / "file").read_bytes() == b"two"


def test_a_damaged_index_costs_only_reading(fleet):
    fill(fleet.source, {"file": noise(1000)})
    fleet.sync()
    for index in (fleet.folder / "cache/pgmsync").iterdir():
        index.write_bytes(index.read_bytes()[:-1])
    report = fleet.sync()
    assert (report["files_read"], report["chunk_bytes"]) == (1, 0)


def test_any_kind_replaces_any_other_even_in_read_only_folders(fleet):
    def build(root, shift):
        kinds = [{"": b"file %d" % shift}, {"": "target"}, {"": None}, {"/in/side": b"x"}]
        for first in range(4):
            for step in range(4):
                for tail, content in kinds[(first + step * shift) % 4].items():
                    fill(root, {f"locked/{first}{step}{tail}": content})
        (root / "locked").chmod(0o555)
        root.chmod(0o555)

    for shift in (0, 1):
        build(tree := fleet.folder / f"tree{shift}", shift)
        fleet.sync(receiving=["--delete"], path=tree, prefix=UNPRIVILEGED)
        assert picture(fleet.copy()) == picture(tree)


def test_a_mode_or_a_time_that_changes_alone_arrives_without_any_data(fleet):
    source = fleet.source
    fill(source, {"a/mode": noise(300_000), "a/time": b"1", "b": None, "c": None, "link": "a"})
    fill(source, {"twin": b"2", "same": b"3"})
    os.link(source / "twin", source / "a/twin")
    (source / "a/time").chmod(0o444)
    (source / "a").chmod(0o555)
    fleet.sync(prefix=UNPRIVILEGED)
    inodes = {name: (fleet.copy() / name).stat().st_ino for name in ("a/mode", "a/time", "b")}
    for name, mode in {"a/mode": 0o500, "b": 0o1750, "twin": 0o600}.items():
        (source / name).chmod(mode)
    for name in ("a/time", "c", "link"):
        os.utime(source / name, ns=(0, 1_000_000_001), follow_symlinks=False)
    report = fleet.sync(receiving=["--run=tr '\\0' ' '"], prefix=UNPRIVILEGED)
    assert fleet.receiver.out == "./a/mode ./a/time ./a/twin ./b ./link ./twin "
    assert (report["chunk_bytes"], report["host"]["changed"]) == (0, 6)
    assert picture(fleet.copy()) == picture(source)
    assert inodes == {name: (fleet.copy() / name).stat().st_ino for name in inodes}

    (fleet.copy() / "same").chmod(0)
    os.utime(fleet.copy() / "a/mode", ns=(0, 5))
    assert fleet.sync(prefix=UNPRIVILEGED)["host"]["changed"] == 2
    assert picture(fleet.copy()) == picture(source)


def test_a_folder_that_was_made_read_only_still_follows_its_content(fleet):
    source = fleet.source
    fill(source, {"in/edited": b"1", "in/gone": b"2", "in/old/file": b"3"})
    fleet.sync(prefix=UNPRIVILEGED)
    folders = [source, source / "in", source / "in/old"]
    for folder in folders:
        folder.chmod(0o555)
    assert fleet.sync(prefix=UNPRIVILEGED)["host"]["changed"] == 3
    assert picture(fleet.copy()) == picture(source)
    for folder in folders:
        folder.chmod(0o755)
    shutil.rmtree(folders.pop())
    (source / "in/gone").unlink()
    fill(source, {"in/edited": b"4", "in/new/file": b"5", "in/link": "edited"})
    for folder in folders:
        folder.chmod(0o555)
    assert fleet.sync(receiving=["--delete"], prefix=UNPRIVILEGED)["host"]["deleted"] == 3
    assert picture(fleet.copy()) == picture(source)


def test_a_read_only_folder_that_the_sender_does_not_name_keeps_its_mode(fleet):
    fill(fleet.source, {"one": b"1"})
    fill(fleet.copy(), {"old/gone": b"", "old/kept.log": b""})
    for folder in (fleet.copy() / "old", fleet.copy()):
        folder.chmod(0o555)
    fleet.sync(path=fleet.source / "one", prefix=UNPRIVILEGED)
    assert picture(fleet.copy())["."][0] == "dr-xr-xr-x"
    fleet.sync(receiving=["--delete", "--exclude=*.log"], prefix=UNPRIVILEGED)
    assert names(fleet.copy()) == ["old", "old/kept.log", "one"]
    assert picture(fleet.copy())["old"][0] == "dr-xr-xr-x"


def test_hard_links_are_made_and_broken_and_a_name_outside_is_left_alone(fleet):
    fill(fleet.source, {"a": b"same", "c": b"same", "d": b"mode"})
    os.link(fleet.source / "a", fleet.source / "b")
    fleet.sync()
    os.link(fleet.copy() / "d", outside := fleet.folder / "outside")
    before = outside.stat().st_mode
    (fleet.source / "d").chmod(0o600)
    for name in "bc":
        (fleet.source / name).unlink()
    shutil.copy2(fleet.source / "a", fleet.source / "b")
    os.link(fleet.source / "a", fleet.source / "c")
    assert fleet.sync()["chunk_bytes"] == 0
    assert picture(fleet.copy()) == picture(fleet.source)
    assert outside.stat().st_mode == before
    assert fleet.sync()["host"]["changed"] == 0


def test_only_the_receiver_allows_deleting_and_what_is_excluded_stays(fleet):
    fill(fleet.source, {"app": b"1", "app.log": b"2", "local/theirs": b"3"})
    fill(fleet.copy(), {"old/file": b"", "old/kept.log": b"", "gone/x": b"", "local/mine": b""})
    fleet.sync("--exclude=*.log", receiving=["--exclude=/local/"])
    assert "gone/x" in names(fleet.copy())
    host = fleet.sync("--exclude=*.log", "--delete", status=INCOMPLETE)["host"]
    assert "only recv --delete allows" in host["cause"] and "gone/x" in names(fleet.copy())
    (fleet.copy() / "local/theirs").unlink()
    host = fleet.sync("--exclude=*.log", receiving=["--delete", "--exclude=/local/"])["host"]
    assert names(fleet.copy()) == ["app", "local", "local/mine", "old", "old/kept.log"]
    assert host["deleted"] == 3


def test_a_dry_run_says_what_would_change_and_changes_nothing(fleet):
    fill(fleet.source, {"new\033": noise(5000), "skipped.o": b""})
    fill(fleet.copy(), {"extra": b""})
    before = picture(fleet.copy())
    assert fleet.send("--dry-run", "--exclude=*.o").finish().out == "new\\x1b\n"
    report = fleet.sync("--dry-run", "--exclude=*.o", receiving=["--delete", "--run=touch ran"])
    assert (report["host"]["result"], report["host"]["needed_bytes"]) == ("checked", 5000)
    assert fleet.receiver.out == "update new\\x1b\ndelete extra\n" and report["chunk_bytes"] == 0
    receiver = fleet.receive("--dry-run")
    assert "it has --dry-run" in fleet.send("-n1").finish(INCOMPLETE).out
    receiver.finish()
    assert picture(fleet.copy()) == before


def test_one_file_goes_into_the_folder_and_deletes_nothing(fleet):
    fill(fleet.source, {"one": b"1", "two": b"2"})
    fill(fleet.copy(), {"mine": b""})
    fleet.sync(path=fleet.source / "one", receiving=["--delete"])
    assert names(fleet.copy()) == ["mine", "one"]
    assert picture(fleet.copy())["one"] == picture(fleet.source)["one"]


def test_owners_arrive_only_when_asked(fleet):
    if os.geteuid() != 0:
        skip("only root can give files away")
    fill(fleet.source, {"folder/file": b"1", "link": "folder"})
    for name in names(fleet.source):
        os.lchown(fleet.source / name, 1234, 5678)
    for flags, owner in (([], (0, 0)), (["--owners"], (1234, 5678))):
        fleet.sync(receiving=flags)
        found = [(fleet.copy() / name).lstat() for name in names(fleet.source)]
        assert {(status.st_uid, status.st_gid) for status in found} == {owner}


def test_what_cannot_be_sent_is_named_and_nothing_is_deleted_for_it(fleet):
    fill(fleet.source, {"fine": b"1", "secret": b"2", "set-id": b"3", "out": "/etc"})
    fill(fleet.copy(), {"secret": b"old"})
    os.mkfifo(fleet.source / "pipe")
    (fleet.source / "secret").chmod(0)
    (fleet.source / "set-id").chmod(0o4755)
    report = fleet.sync(receiving=["--delete"], status=INCOMPLETE, prefix=UNPRIVILEGED)
    assert {problem["path"]: problem["cause"] for problem in report["problems"]} == {
        "pipe": "is left out: it is a device, a pipe or a socket",
        "secret": "cannot be read: Permission denied",
        "set-id": "is sent without its set-id bit",
    }
    assert report["host"]["cause"].startswith("out is refused: it is a link that may lead out")
    assert names(fleet.copy()) == ["fine", "secret", "set-id"]
    assert picture(fleet.copy())["set-id"][0] == "-rwxr-xr-x"
    fleet.sync("--exclude=pipe", "--exclude=set-id", receiving=["--outside-links"])
    assert os.readlink(fleet.copy() / "out") == "/etc"


def test_a_receiver_that_stays_runs_its_command_after_each_transfer(fleet):
    log = fleet.folder / "log"
    receiver = fleet.receive("--stay", f'--run=cat >>{log}; test "$PGMSYNC_CHANGED" = 1')
    for name in ODD_NAMES[:5]:
        fill(fleet.source, {name: b"1"})
        assert "host2 (127.0.0.1): whole: 1 changed" in fleet.send("-n1").finish().out
    assert log.read_bytes() == b"".join(b"./%s\0" % os.fsencode(name) for name in ODD_NAMES[:5])
    assert picture(fleet.copy()) == picture(fleet.source)
    assert "the command failed with status 1" in fleet.send("-n1").finish(INCOMPLETE).out
    assert (
        "another pgmsync receives" in fleet.start(1, "recv", "ipc://x", fleet.copy()).finish(1).err
    )
    assert receiver.poll() is None


def test_a_host_without_the_space_says_so_first_and_keeps_its_files(fleet):
    copy = fleet.mount(fleet.copy(), "1m")
    fill(copy, {"file": b"old"})
    fill(fleet.source, {"file": noise(2_000_000)})
    copy.chmod(0o555)
    report = fleet.sync(status=INCOMPLETE)
    assert picture(copy)["."][0] == "dr-xr-xr-x"
    assert re.search("not enough space: .* need 2.00 MB, and 1.0. MB", report["host"]["cause"])
    assert report["chunk_bytes"] == 0 and names(copy) == ["file"]
    assert (copy / "file").read_bytes() == b"old"


@pytest.mark.parametrize("how", ["written", "cut", "mapped"])
def test_a_file_that_changes_while_it_is_sent_is_reported_and_never_mixed(fleet, how):
    fill(fleet.source, {"a": b"fine", "busy": noise(2_000_000)})
    fill(fleet.copy(), {"busy": b"old"})
    with (fleet.source / "busy").open("r+b") as busy, mmap.mmap(busy.fileno(), 0) as mapped:
        mapped[-1] ^= 1  # later writes to this page leave the file's times alone
        sender = fleet.send("-n1", "--json").wait_for("offering")
        if how == "written":
            busy.write(b"new")
        elif how == "cut":
            busy.truncate(1_000_000)
        else:
            mapped[-1] ^= 2
    receiver = fleet.receive()
    report = report_of(sender, INCOMPLETE)
    assert report["problems"] == [{"path": "busy", "cause": "changed while it was being sent"}]
    assert "busy changed while it was being sent" in report["hosts"][0]["cause"]
    receiver.finish(INCOMPLETE)
    assert names(fleet.copy()) == ["a", "busy"] and (fleet.copy() / "busy").read_bytes() == b"old"
    fleet.sync()
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_sender_that_is_stopped_leaves_the_old_file_and_the_next_goes_on(fleet):
    fill(fleet.source, {"file": noise(8_000_000)})
    fill(fleet.copy(), {"file": b"old"})
    receiver, sender = fleet.receive(), fleet.send("-n1", "--json", query="?rate=8Mbit")
    fleet.wait_for_partial(500_000)
    sender.send_signal(signal.SIGINT)
    assert report_of(sender, -signal.SIGINT)["hosts"][0]["result"] == "unfinished"
    assert "the sender was stopped" in receiver.finish(INCOMPLETE).err
    assert (fleet.copy() / "file").read_bytes() == b"old"
    with next((fleet.copy() / PARTIAL).iterdir()).open("r+b") as torn:
        torn.write(b"lost in a power cut")
    assert fleet.sync()["chunk_bytes"] <= 7_800_000
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_terminal_shows_progress_with_an_estimate(fleet):
    fill(fleet.source, {"file": noise(2_000_000)})
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    fleet.receive()
    fleet.send("-n1", query="?rate=16Mbit", stderr=terminal, prefix=["env", "TERM=xterm"]).finish()
    shown = wait_until(lambda: os.read(screen, 1 << 16).decode())
    assert re.search(r"\[#+-+\] +\d+% .* of 2.00 MB .*s left", shown)
    os.close(screen)
    os.close(terminal)


def test_a_dry_run_counts_what_it_lists_and_what_a_transfer_then_changes(fleet):
    fill(fleet.source, {"sub/edited": b"1", "same": b"2"})
    fleet.sync()
    fill(fleet.source, {"saved": b"3"})
    (fleet.source / "saved").rename(fleet.source / "sub/edited")
    assert fleet.sync("--dry-run")["host"]["changed"] == 1
    assert fleet.receiver.out == "update sub/edited\n"
    fleet.source.chmod(0o711)
    assert fleet.sync("--dry-run")["host"]["changed"] == 2
    assert fleet.receiver.out == "update .\nupdate sub/edited\n"
    assert fleet.sync()["host"]["changed"] == 2
    os.utime(fleet.source / "sub", ns=(0, 1))
    assert fleet.sync()["host"]["changed"] == 0
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_new_folder_is_resumed_and_brings_nothing_stale_or_torn_along(fleet):
    fill(fleet.source, {f"old/new/{n // 10}/{n:03}": noise(30_000, n) for n in range(200)})
    fill(fleet.copy(), {"old": None})
    receiver, sender = fleet.receive(), fleet.send("-n1", query="?rate=8Mbit")
    nursery = fleet.copy() / PARTIAL / "new/old/new"
    wait_until((nursery / "1/019").exists, "twenty files")
    receiver.stop()
    sender.stop()
    assert not (fleet.copy() / "old/new").exists()
    fill(nursery, {"0/000": b"torn", "0/001": bytes(30_000), "stray/deep/file": b"", "out": "/"})
    for gone in ("002", "003"):
        (fleet.source / "old/new/0" / gone).unlink()
    fill(fleet.source, {"old/new/0/003/file": b"", "old/new/0/004": b"short"})
    (fleet.source / "old/new/0/005").chmod(0o666)
    assert fleet.sync()["chunk_bytes"] < 185 * 30_000
    assert picture(fleet.copy()) == picture(fleet.source)


def test_a_disk_that_fills_meanwhile_leaves_no_part_of_a_file(fleet):
    copy = fleet.mount(fleet.copy(), "2m")
    fill(copy, {"large": b"old"})
    fill(
        fleet.source, {f"dir/{n}": noise(50_000, n) for n in range(20)} | {"large": noise(800_000)}
    )
    receiver, sender = fleet.receive(), fleet.send("-n2", "--json", "--timeout=1s")
    wait_until((copy / PARTIAL / "new/dir").exists, "the check of space")
    fill(copy, {"other": bytes(1_500_000)})
    assert "No space left on device" in report_of(sender, INCOMPLETE)["hosts"][0]["cause"]
    receiver.finish(INCOMPLETE)
    assert names(copy / "dir") and not (copy / PARTIAL).exists()
    assert all(p.read_bytes() == noise(50_000, int(p.name)) for p in (copy / "dir").iterdir())
    assert (copy / "large").read_bytes() == b"old"


def test_a_pattern_means_the_same_in_any_locale(fleet):
    fill(fleet.source, {"é": b"", "e": b""})
    for locale in ("C", "C.UTF-8"):
        sender = fleet.send("--dry-run", "--exclude=??", prefix=["env", f"LC_ALL={locale}"])
        assert sender.finish().out == "e\n"


def test_a_host_whose_command_hangs_is_named(fleet):
    fleet.receive("--run=sleep 60")
    host = report_of(fleet.send("-n1", "--json", "--timeout=300ms"), INCOMPLETE)["hosts"][0]
    assert host["result"] == "stuck" and "running its command" in host["cause"]


def test_a_receiver_that_stays_goes_on_with_a_sender_that_it_took_for_gone(fleet):
    fill(fleet.source, {"file": noise(2_000_000)})
    receiver = fleet.receive("--stay", query="?peer-expiry=700ms")
    sender = fleet.send("-n1", query="?rate=16Mbit&spm=100ms")
    fleet.wait_for_partial(1)
    sender.send_signal(signal.SIGSTOP)
    receiver.wait_for("the sender has gone")
    sender.send_signal(signal.SIGCONT)
    sender.finish()
    assert picture(fleet.copy()) == picture(fleet.source)


def test_the_unit_runs_with_the_settings_that_it_shows_and_no_privileges(fleet):
    unit = (Path(__file__).parents[2] / "packaging/pgmsync@.service").read_text()
    settings = dict(re.findall(r"^#   (\w+)=(.*)", unit, re.MULTILINE))
    fill(fleet.folder, {"key": b"5a" * 32, "source/file": b"1", "copy2/extra": b""})
    fill(fleet.folder, {"bin/systemctl": b'#!/bin/sh\necho "$@" >../asked\n'})
    (fleet.folder / "bin/systemctl").chmod(0o755)
    key = f"?key-file={fleet.folder}/key"
    words = {"${ENDPOINT}": [fleet.endpoint + key], "${FOLDER}": [fleet.copy()]}
    words["$OPTIONS"] = shlex.split(settings["OPTIONS"])
    line = re.search(r"^ExecStart=pgmsync (.*)", unit, re.MULTILINE)[1]
    arguments = [part for word in line.split() for part in words.get(word, [word])]
    prefix = [*UNPRIVILEGED, "env", f"PATH={fleet.folder}/bin"]
    receiver = fleet.start(1, *arguments, prefix=prefix).wait_for("waiting for a")
    fleet.send("-n1", query=key).finish()
    assert picture(fleet.copy()) == picture(fleet.source)
    assert (fleet.folder / "asked").read_text() == "reload app\n"
    receiver.send_signal(signal.SIGTERM)
    receiver.finish()


def test_a_setting_that_was_left_empty_is_bad_usage(fleet):
    assert "is empty" in fleet.start(1, "recv", fleet.endpoint, "").finish(2).err
    assert "--receivers 0 is not a number of hosts" in fleet.send("-n0").finish(2).err
