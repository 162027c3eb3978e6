"""ipc with the tools, between containers, and for unchanged OpenPGM and ZeroMQ programs."""

import json
import random

import pytest

from harness import BIN, wait_until
from peers import GROUP, OURS, PORT, end, endpoint, network, peer
from test_zeromq import assert_unbroken, start, subscribe

PLACEHOLDERS = {"PGM_OPTIONS": "ipc=feed-{group}-{port}"}
FEED = f"ipc://feed-{GROUP}-{PORT}"


def sockets(bed, host, address):
    listed = json.loads(bed.run(host, BIN / "pgmtop", "--json").out)["sockets"]
    return [socket for socket in listed if socket["endpoint"] == address]


def doctor(bed, host, address, status=0):
    report = bed.run(host, BIN / "pgmdoctor", "--json", address, status=status)
    return {finding["id"] for finding in json.loads(report.out)["findings"]}


def test_an_unchanged_openpgm_program_serves_the_network_and_its_host(testbed):
    bed = testbed(hosts=2)
    readers = [
        bed.spawn(host, peer("interop_endpoint"), "recv", address, 300).wait_for("ready")
        for host, address in ((1, f"{FEED}?drop=5%"), (2, endpoint()))
    ]
    command = [peer("interop_classic"), "send", "epgm", network(), PORT, 300]
    bed.spawn(1, *command, env=OURS | PLACEHOLDERS).wait_for("ready")
    for reader in readers:
        assert "received 300\n" in reader.finish().out
    second = bed.run(1, *command, env=OURS | PLACEHOLDERS, status=None)
    assert second.returncode != 0
    assert "another socket has the ipc name" in second.err


def test_an_unchanged_zeromq_program_does_and_outlives_a_name_that_is_taken(testbed):
    bed = testbed(hosts=2)
    reader = bed.spawn(1, BIN / "pgmcat", "recv", "--lines", "--count=20", FEED)
    subscriber = subscribe(bed, 2, endpoint(), env=PLACEHOLDERS)
    publisher = start(bed, 1, "pub", endpoint(), "--per-second=1000", env=PLACEHOLDERS)
    assert_unbroken(subscriber.wait_for("reached 100."))
    assert len(reader.finish().out) > 20
    second = start(bed, 1, "pub", endpoint(), "--run=2", "--per-second=1000", env=PLACEHOLDERS)
    second.wait_for("another socket has the ipc name")
    end(second, publisher, subscriber)


@pytest.mark.parametrize("first", ["recv", "send"])
def test_a_path_carries_a_file_between_network_namespaces(testbed, tmp_path_factory, first):
    folder = tmp_path_factory.mktemp("ipc")
    content = random.Random(1).randbytes(20_000_000)
    (folder / "in").write_bytes(content)
    bed = testbed(hosts=2)
    address = f"ipc://{folder}/s"
    sides = {"recv": (2, folder / "out"), "send": (1, folder / "in", "--receivers=1")}
    running = []
    for mode in sorted(sides, key=lambda mode: mode != first):
        host, *arguments = sides[mode]
        running.append(bed.spawn(host, BIN / "pgmcat", mode, address, *arguments))
        if mode == first:
            running[0].wait_for("waiting")
    for process in running:
        process.finish()
    assert (folder / "out").read_bytes() == content
    assert sorted(path.name for path in folder.iterdir()) == ["in", "out"]


def test_pgmperf_pgmtop_and_pgmdoctor_know_a_name(testbed):
    bed = testbed(hosts=2)
    address = f"ipc://tools-{random.getrandbits(32)}"
    assert "nothing-heard" in doctor(bed, 1, address)
    pong = bed.spawn(1, BIN / "pgmperf", "pong", address).wait_for("listening")
    wait_until(lambda: [s["stats"]["local_readers"] for s in sockets(bed, 1, address)] == [1])
    assert {"ipc", "socket"} <= doctor(bed, 1, address)
    assert "nothing-heard" in doctor(bed, 2, address)
    assert "cannot-open" in doctor(bed, 1, "ipc:///no/such/folder/s", status=4)
    assert "ipc:// has none" in bed.run(1, BIN / "pgmdoctor", "--send", address, status=2).err
    ping = bed.run(1, BIN / "pgmperf", "ping", address, "--count=1000", "--json")
    assert json.loads(ping.out)["messages"] == 1000
    pong.finish()


def test_pgmdoctor_leaves_a_readers_cursor_alone(testbed, tmp_path):
    address = f"ipc://tools-{random.getrandbits(32)}?cursor={tmp_path}/cursor"
    assert "nothing-heard" in doctor(testbed(hosts=1), 1, address)
    assert not (tmp_path / "cursor").exists()
