"""Several hosts on a private LAN: loss, late starts, deaths, and the options of an endpoint."""

import signal

import pytest

from harness import BIN
from syncing import INCOMPLETE, Fleet, fill, noise, picture, report_of


def results(report):
    return {host["name"]: host["result"] for host in report["hosts"]}


@pytest.mark.parametrize(
    ("lan", "sending", "receiving"),
    [
        ({"loss": 5}, "", ""),
        ({"loss": 2}, "?fec=16+2&rate=200Mbit", ""),
        ({"loss": 2}, "?congestion=on&key-file={key}", "?key-file={key}"),
        ({"no_multicast": True}, "?to=10.77.0.2,10.77.0.3", "?unicast=on"),
        ({"no_multicast": True}, "?key-file={key}", "?from=10.77.0.1&key-file={key}"),
    ],
    ids=["loss", "parity", "sealed", "unicast", "sealed fallback"],
)
def test_endpoint_options_work(testbed, tmp_path, lan, sending, receiving):
    fleet = Fleet(testbed, tmp_path, hosts=3, **lan)
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_text("5a" * 32)
    fill(fleet.source, {f"{n % 7}/{n}": noise(n * 300) for n in range(100)})
    receivers = [fleet.receive(number=n, query=receiving.format(key=key)) for n in (2, 3)]
    out = fleet.send("--receivers=2", query=sending.format(key=key)).finish().out
    assert "host3 (10.77.0.3): whole" in out and "2 of 2 hosts whole" in out
    for number, receiver in enumerate(receivers, 2):
        assert ("anyone on the network" in receiver.finish().err) == ("key" not in receiving)
        assert picture(fleet.copy(number)) == picture(fleet.source)


def test_a_host_with_another_key_stores_nothing_and_says_why(testbed, tmp_path):
    fleet = Fleet(testbed, tmp_path, hosts=2)
    fill(tmp_path, {"one": b"11" * 32, "two": b"22" * 32, "source/file": b""})
    sender = fleet.send("-n1", query=f"?key-file={tmp_path}/one").wait_for("offering")
    receiver = fleet.receive("--timeout=1s", query=f"?key-file={tmp_path}/two")
    assert "a key that is not in the key file" in receiver.finish(INCOMPLETE).err
    assert sender.poll() is None and not any(fleet.copy().iterdir())


def test_late_and_restarted_hosts_end_whole_and_count_once(testbed, tmp_path):
    fleet = Fleet(testbed, tmp_path, hosts=4, loss=1)
    fill(fleet.source, {"image": noise(12_000_000), "small": b"1"})
    fill(fleet.copy(3), {"image": b"old"})
    fleet.receive(number=2)
    killed = fleet.receive(number=3)
    sender = fleet.send("-n3", "--json", query="?rate=30Mbit")
    fleet.wait_for_partial(2_000_000, number=3)
    killed.stop()
    assert (fleet.copy(3) / "image").read_bytes() == b"old"
    for number in (3, 4):
        fleet.receive(number=number)
    report = report_of(sender)
    assert results(report) == {"host2": "whole", "host3": "whole", "host4": "whole"}
    assert [host["restarts"] for host in report["hosts"]] == [0, 1, 0]
    assert report["hosts"][1]["needed_bytes"] < 10_300_000
    assert all(picture(fleet.copy(n)) == picture(fleet.source) for n in (2, 3, 4))


def test_a_frozen_host_holds_nobody_up_and_finishes_later(testbed, tmp_path):
    fleet = Fleet(testbed, tmp_path, hosts=3)
    fill(fleet.source, {"image": noise(12_000_000)})
    quick, frozen = fleet.receive(number=2), fleet.receive(number=3)
    sender = fleet.send("-n2", query="?rate=100Mbit&window=1MiB")
    fleet.wait_for_partial(1, number=3)
    frozen.send_signal(signal.SIGSTOP)
    quick.finish()
    frozen.send_signal(signal.SIGCONT)
    sender.finish()
    assert picture(fleet.copy(3)) == picture(fleet.source)


def test_dead_and_absent_hosts_are_named(testbed, tmp_path):
    fleet = Fleet(testbed, tmp_path, hosts=3)
    fill(fleet.source, {"image": noise(4_000_000)})
    listed = tmp_path / "hosts"
    listed.write_bytes(b"\xef\xbb\xbfHost3.example.org  # the one that dies\r\n\r\nnobody\033\r\n")
    fleet.receive(number=2)
    dead = fleet.receive(number=3)
    flags = ["--hosts=10.77.0.2", "--hosts-file", listed, "--timeout=3s", "--json"]
    sender = fleet.send(*flags, query="?rate=12Mbit")
    fleet.wait_for_partial(1, number=3)
    dead.stop()
    report = report_of(sender, INCOMPLETE)
    assert results(report) == {"host2": "whole", "host3": "silent", "nobody\\x1b": "absent"}
    assert report["hosts"][1]["cause"] == "it stopped answering while fetching files"
    assert (report["ok"], report["whole"], report["expected"]) == (False, 1, 3)


def test_a_receiver_goes_on_with_a_sender_that_was_killed_and_restarted(testbed, tmp_path):
    fleet = Fleet(testbed, tmp_path, hosts=2)
    fill(fleet.source, {"image": noise(8_000_000)})
    receiver, killed = fleet.receive(), fleet.send("-n1", query="?rate=8Mbit")
    fleet.wait_for_partial(500_000)
    killed.stop()
    assert report_of(fleet.send("-n1", "--json"))["chunk_bytes"] < 7_800_000
    receiver.finish()
    assert picture(fleet.copy()) == picture(fleet.source)


@pytest.mark.parametrize("is_sealed", [False, True], ids=["plain", "sealed"])
def test_hosts_behind_two_relays_are_served_and_counted_one_by_one(testbed, tmp_path, is_sealed):
    fleet = Fleet(testbed, tmp_path, hosts=6, loss=1)
    fill(tmp_path, {"key": b"5a" * 32, "source/image": noise(2_000_000), "source/link": "image"})
    key = f"?key-file={tmp_path}/key&" if is_sealed else "?"
    link, site = "epgm://eth0;239.192.0.2:7600", "epgm://eth0;239.192.0.3:7700"
    relays = {
        6: (f"{link}{key}unicast=on", site + key),
        5: (fleet.endpoint + key, f"{link}{key}to=10.77.0.6"),
    }
    for host, ends in relays.items():
        fleet.bed.spawn(host, BIN / "pgmrelay", *ends).wait_for("waiting for a stream")
    fleet.receive(number=2, query=key)
    first = fleet.receive(number=3, endpoint=site, query=key)
    sender = fleet.send("--hosts=host2,host3,host4", "--json", query=key)
    first.finish()
    fleet.receive(number=4, endpoint=site, query=key)
    report = report_of(sender)
    assert [host["address"] for host in report["hosts"]] == ["10.77.0.2", "10.77.0.5", "10.77.0.5"]
    assert all(picture(fleet.copy(n)) == picture(fleet.source) for n in (2, 3, 4))
