"""Key files: what fails closed, what is read as people save it, and changes of keys under load."""

import json
import os
import re
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from apps.transfers import (
    BRIEF,
    ENDPOINT,
    PGMCAT,
    noise,
    noise_file,
    partial_size,
    receive,
    send,
    send_from_pipe,
)
from harness import BIN, BUILD, wait_until
from ops.clinic import sockets_of
from sealing import ONE, TWO, key_file


def transfer(bed, folder, sending, receiving, query="", **options):
    receiver = receive(bed, 2, folder / "copy", endpoint=f"{ENDPOINT}?{receiving}{query}")
    endpoint = f"{BRIEF}&{sending}{query}"
    sender = send(bed, noise_file(folder, 200_000), "-n1", endpoint=endpoint, **options).finish()
    receiver.finish()
    assert (folder / "copy").read_bytes() == noise(200_000)
    return sender


def test_a_bad_key_file_fails_the_open_with_its_cause_and_sends_nothing(testbed, tmp_path):
    bed = testbed(hosts=1)
    sent = bed.nft(1, "meta l4proto udp counter", hook="output")
    (tmp_path / "empty").touch()
    (tmp_path / "short").write_text(f"# old\n{ONE.hex()}\n{TWO.hex()[:-1]}\n")
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    for path, cause in [
        (tmp_path / "missing", "No such file"),
        (tmp_path / "dangling", "No such file"),
        (tmp_path / "empty", "it is empty"),
        (tmp_path / "short", "line 3 has 63 hexadecimal digits"),
        (tmp_path, "it is a folder"),
        ("/dev/zero", "it is a device"),
        ("none", "No such file"),
        ("~/no-such-key", f'"{Path.home() / "no-such-key"}": No such file'),
        (ONE.hex(), "not the key itself"),
    ]:
        said = bed.run(1, PGMCAT, "send", f"{ENDPOINT}?key-file={path}", __file__, status=1).err
        assert cause in said and ONE.hex()[:16] not in said and TWO.hex()[:16] not in said
    assert sent.packets() == 0


def test_a_pipe_serves_as_the_file_and_a_public_file_draws_a_warning(testbed, tmp_path):
    bed = testbed(hosts=2)
    private, public = key_file(tmp_path / "a", ONE), key_file(tmp_path / "b", ONE, mode=0o644)
    assert "can read the key file" not in transfer(bed, tmp_path, private, public).err
    assert "every user of this host can read the key file" in bed.processes[0].err

    os.mkfifo(pipe := tmp_path / "pipe")
    text = "\ufeff" + ONE.hex().upper() + " \r\n"
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    transfer(bed, tmp_path, f"key-file={pipe}", private)


@pytest.fixture
def open_folder():
    """Under root, pgmcat gives up its privileges, and must still read the key file again."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize("way", ["a new file", "a link that is swapped"])
def test_the_manuals_steps_change_keys_under_load_with_no_loss(testbed, tmp_path, open_folder, way):
    def install(name, *keys):
        if way == "a new file":
            return key_file(open_folder / name, *keys, mode=0o644)
        target = open_folder / f"{name}-{len(list(open_folder.iterdir()))}"
        key_file(target, *keys, mode=0o644)
        (open_folder / "link").symlink_to(target)
        os.replace(open_folder / "link", open_folder / name)
        return f"key-file={open_folder / name}"

    bed = testbed(hosts=2, loss=1)
    receiver = receive(bed, 2, tmp_path / "copy", endpoint=f"{ENDPOINT}?{install('2', ONE)}")
    sender = send_from_pipe(bed, "-n1", endpoint=f"{BRIEF}&rate=50Mbit&{install('1', ONE)}")
    blocks, enough = [], threading.Event()

    def feed():
        while not enough.is_set():
            blocks.append(os.urandom(4096))
            sender.stdin.write(blocks[-1])
        sender.stdin.close()

    def counters():
        return [each["stats"] for end in (sender, receiver) for each in sockets_of(end.pid)]

    threading.Thread(target=feed, daemon=True).start()
    wait_until(lambda: len(blocks) > 100, "the stream to start")
    for step, keys in enumerate([(ONE, TWO), (TWO, ONE), (TWO,)], 1):
        install("1", *keys)
        install("2", *keys)
        wait_until(
            lambda step=step: [each["key_changes"] for each in counters()] == [step, step], counters
        )
    assert [each["dropped_wrong_key"] + each["dropped_forged"] for each in counters()] == [0, 0]
    enough.set()
    sender.finish()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == b"".join(blocks)


FORKING = """
import ctypes, os, sys
pgm = ctypes.CDLL(sys.argv[1])
pgm.pgm_open.restype = ctypes.c_void_p
def send(sock):
    return pgm.pgm_send(sock, b"message", ctypes.c_size_t(7), None) == 1
def open_one():
    return ctypes.c_void_p(pgm.pgm_open(sys.argv[2].encode(), 1, None))
inherited = open_one()
assert send(inherited)
if os.fork() == 0:
    print("child:", send(inherited), send(open_one()), flush=True)
    os._exit(0)
os.wait()
print("parent:", send(inherited), flush=True)
if pgm._Fork() == 0:  # which runs no fork handler
    send(inherited)
    os._exit(0)
os.wait()
for _ in range(3):
    send(inherited)
"""


def test_a_forked_child_never_seals_with_its_parents_salt(testbed, tmp_path):
    bed = testbed(hosts=1)
    dump = bed.spawn(
        0,
        BIN / "pgmdump",
        "-i",
        "port1",
        "--json",
        "--key-file",
        key_file(tmp_path / "key", ONE)[9:],
    )
    dump.wait_for("listening")
    endpoint = f"{ENDPOINT}?key-file={tmp_path / 'key'}&service=off&batch=off"
    said = bed.run(1, sys.executable, "-c", FORKING, BUILD / "lib/libpgmcast.so", endpoint).out
    assert said == "child: False True\nparent: True\n"
    dump.wait_for('"ODATA"', 6)
    packets = [json.loads(line) for line in dump.out.split("\n")[:-1]]
    marks = [(each["sealed"]["salt"], each["sealed"]["count"]) for each in packets]
    assert len(set(marks)) == len(marks) and len({salt for salt, _ in marks}) == 2
    assert [each["type"] for each in packets].count("ODATA") == 6


def test_the_key_is_in_no_memory_that_a_core_dump_would_hold(testbed, tmp_path):
    key = os.urandom(32)
    bed = testbed(hosts=2)
    endpoint = f"{ENDPOINT}?{key_file(tmp_path / 'key', key)}"
    receiver = receive(bed, 2, tmp_path / "copy", endpoint=endpoint)
    sender = send_from_pipe(bed, endpoint=endpoint)
    sender.stdin.write(noise(300_000))
    wait_until(lambda: partial_size(tmp_path / "copy") > 0, "data to arrive")
    for process in (sender, receiver):
        found = []
        with (
            open(f"/proc/{process.pid}/smaps") as maps,
            open(f"/proc/{process.pid}/mem", "rb", 0) as memory,
        ):
            for low, high, flags in re.findall(
                r"^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$", maps.read(), re.M | re.S
            ):
                memory.seek(int(low, 16))
                content = memory.read(int(high, 16) - int(low, 16))
                if any(part in content for part in (key[:16], key[16:], key.hex()[:32].encode())):
                    found.append(set(flags.split()))
        assert len(found) == 1 and found[0] >= {"dd", "lo", "wf"}


ENDING = """
import ctypes, sys
crypto, pgm = ctypes.CDLL("libcrypto.so"), ctypes.CDLL(sys.argv[1])
crypto.OPENSSL_init_crypto(ctypes.c_uint64(0x0C), None)  # so it ends at exit, before pgmcast
pgm.pgm_open.restype = ctypes.c_void_p
sock = ctypes.c_void_p(pgm.pgm_open(sys.argv[2].encode(), 1, None))
assert pgm.pgm_send(sock, b"last", ctypes.c_size_t(4), None) == 1
"""


def test_what_is_held_at_exit_leaves_although_the_program_began_libcrypto(testbed, tmp_path):
    bed = testbed(hosts=2)
    endpoint = f"{ENDPOINT}?{key_file(tmp_path / 'key', ONE)}"
    receiver = receive(bed, 2, "--lines", endpoint=endpoint + "&passive=on")
    program = [sys.executable, "-c", ENDING, BUILD / "lib/libpgmcast.so"]
    bed.run(1, *program, endpoint + "&bundle=on&bundle-delay=1s")
    receiver.wait_for("last")
