"""Catching up between real programs: pgmcat, the examples, pgmtop and pgmdump."""

import json
import os
import subprocess

import pytest

from harness import BIN, BUILD, ROOT, wait_until

ENDPOINT = "epgm://eth0;239.192.0.1:7500"
PGMCAT = BIN / "pgmcat"


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def publish(bed, endpoint, text, **options):
    """A source that stays, and takes more through send()."""
    source = bed.spawn(1, PGMCAT, "send", "--lines", endpoint, stdin=subprocess.PIPE, **options)
    return send(source, text)


def send(source, text):
    source.stdin.write(text.encode())
    source.stdin.flush()
    return source


def take(bed, host, endpoint, count, **options):
    return bed.run(host, PGMCAT, "recv", "--lines", endpoint, "--count", count, **options)


def shown(bed, host):
    return json.loads(bed.run(host, BIN / "pgmtop", "--json", "--interval=100ms").out)


@pytest.mark.parametrize("sealed", [False, True])
def test_pgmcat_goes_on_where_it_stopped(testbed, tmp_path, sealed):
    bed = testbed(hosts=2, loss=5)
    key = tmp_path / "key"
    key.touch(mode=0o600)
    key.write_text(os.urandom(32).hex())
    env = {"PGM_OPTIONS": f"key-file={key}" if sealed else ""}
    publish(bed, f"{ENDPOINT}?journal={tmp_path}/journal&window=10", numbers(1, 3000), env=env)
    endpoint = f"{ENDPOINT}?cursor={tmp_path}/cursor"
    assert take(bed, 2, endpoint, 1234, env=env).out == numbers(1, 1234)
    second = take(bed, 2, endpoint, 1766, env=env)
    assert second.out == numbers(1235, 3000)
    assert "catching up from position 1235" in second.err


@pytest.mark.parametrize("source", ["ipc://feed?", ENDPOINT + "?ipc=feed&"])
def test_a_reader_of_shared_memory_catches_up(testbed, tmp_path, source):
    bed = testbed(hosts=1)
    publisher = publish(bed, f"{source}journal={tmp_path}/journal&window=16KiB", numbers(1, 50000))
    take(bed, 1, "ipc://feed?join=50000", 1)
    reader = bed.spawn(1, PGMCAT, "recv", "--lines", f"ipc://feed?cursor={tmp_path}/cursor")
    reader.wait_for("is live")
    send(publisher, numbers(50001, 50010))
    assert reader.wait_for("50010\n").out == numbers(1, 50010)


def test_journals_and_cursors_are_placed_by_one_rule(testbed, tmp_path):
    bed = testbed(hosts=1)
    env = {"HOME": str(tmp_path)}
    served = "journal=~/{group}&catch-up-journal=~/{group}&window=16KiB"
    publish(bed, f"ipc://feed?{served}", numbers(1, 5000), env=env)
    take(bed, 1, "ipc://feed?join=5000", 1)
    assert take(bed, 1, "ipc://feed?cursor=~/{group}.cursor", 10, env=env).out == numbers(1, 10)
    assert (tmp_path / "feed").is_dir() and (tmp_path / "feed.cursor").is_file()


def test_a_journal_is_served_only_on_its_streams_interface(testbed, tmp_path):
    bed = testbed(hosts=2)
    bed.sh(1, "ip address add 10.77.0.101/24 dev eth0")
    options = f"?journal={tmp_path}/journal&catch-up-port=7600"
    publish(bed, "epgm://10.77.0.1;239.192.0.1:7500" + options, numbers(1, 10))
    elsewhere = "epgm://eth0;239.192.0.2:7501?join=1&catch-up-from="
    assert take(bed, 2, elsewhere + "10.77.0.1:7600", 10).out == numbers(1, 10)
    asked = bed.nft(1, "ip daddr 10.77.0.101 udp dport 7600 counter")
    refused = bed.spawn(2, PGMCAT, "recv", "--lines", elsewhere + "10.77.0.101:7600")
    wait_until(lambda: asked.packets() >= 4, "its calls")
    assert refused.out == ""


@pytest.mark.parametrize("only", ["", "&source=10.77.0.1"])
def test_a_source_is_shut_out_while_its_replay_loses_ground(testbed, tmp_path, only):
    bed = testbed(hosts=2)
    line = "x" * 999 + "\n"
    options = f"?journal={tmp_path}/journal&rate=40Mbit&catch-up-rate=10Mbit"
    source = publish(bed, ENDPOINT + options, line * 500)
    endpoint = ENDPOINT + "?join=1&receive-window=256KiB" + only
    reader = bed.spawn(2, PGMCAT, "recv", "--lines", endpoint).wait_for("catching up")
    lines = 500

    def is_shut_out():
        return ("0x0a4d0001" in bed.sh(2, "cat /proc/net/mcfilter")) != bool(only)

    def outruns():
        nonlocal lines
        send(source, line * 200)
        lines += 200
        return is_shut_out()

    wait_until(outruns, "the source to be shut out")
    reader.wait_for("is live")
    wait_until(lambda: not is_shut_out(), "the source to be let in")
    send(source, "last\n")
    assert reader.wait_for("last\n").out == line * lines + "last\n"


def test_the_example_counts_each_number_once(testbed, tmp_path):
    bed = testbed(hosts=2, loss=5)
    source = publish(bed, f"{ENDPOINT}?journal={tmp_path}/journal&window=10", "")
    for last in range(1000, 6000, 1000):
        send(source, numbers(last - 999, last))
        adder = bed.spawn(2, BIN / "exactly_once", ENDPOINT, tmp_path / "state")
        adder.wait_for("total").stop()
    send(source, "0\n")
    adder = bed.spawn(2, BIN / "exactly_once", ENDPOINT, tmp_path / "state")
    adder.wait_for(f"position 5001, total {5000 * 5001 // 2}\n")


def test_pgmtop_and_pgmdump_show_it(testbed, tmp_path):
    bed = testbed(hosts=3)
    options = f"?journal={tmp_path}/journal&catch-up-rate=20kbit&catch-up-receivers=1"
    publish(bed, ENDPOINT + options, numbers(1, 50000))
    take(bed, 2, ENDPOINT + "?join=50000", 1)
    dump = bed.spawn(2, BIN / "pgmdump", "-i", "eth0").wait_for("listening")
    bed.spawn(2, PGMCAT, "recv", "--lines", ENDPOINT + "?join=1").wait_for("100\n")
    bed.spawn(3, PGMCAT, "recv", "--lines", ENDPOINT + "?join=1")
    assert '"catching-up"' in json.dumps(shown(bed, 2))
    wait_until(lambda: '"catch-up-limit"' in json.dumps(shown(bed, 1)), "the finding")
    for step in ("call", "referral", "question", "answer", "request"):
        dump.wait_for(f"step={step}")


def test_the_demo_keeps_to_loopback_and_misses_nothing(testbed):
    bed = testbed(hosts=1)
    leaked = bed.nft(0, "meta l4proto udp counter", device="port1")
    demo = bed.run(1, ROOT / "examples/demo-durable", env={"PGMCAST_BUILD": BUILD})
    assert "far subscriber   position 30000, total 450015000\n" in demo.out
    assert leaked.packets() == 0
