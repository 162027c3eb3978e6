"""Names and series of transfers, between a release's pgmcat and today's."""

import pytest

from apps.transfers import noise, noise_file, receive, send, three_in_a_row
from network.nodes import lose, udp_data
from releases import ENDPOINT, TODAY


@pytest.mark.parametrize("old", ["sender", "quick"])
def test_three_files_in_a_row(release, testbed, tmp_path, old):
    three_in_a_row(testbed(hosts=3), tmp_path, **{old: release.program("pgmcat")})


def test_a_name_changes_nothing_for_a_release_and_its_transfers_have_none(
    release, testbed, tmp_path
):
    bed = testbed(hosts=3, loss=5)
    name = "--name=" + "n" * 255
    named = receive(bed, 3, tmp_path / "3", name)
    old = release.program("pgmcat")
    unnamed = bed.spawn(1, old, "send", ENDPOINT, TODAY.source / "README.md", "-n1")
    named.wait_for("its transfer is not named")
    assert "joined" not in unnamed.err
    unnamed.stop()

    receiver = bed.spawn(2, old, "recv", ENDPOINT, tmp_path / "2")
    send(bed, noise_file(tmp_path, 20_000), name, "-n2", query="?mtu=200&linger=50ms").finish()
    for host, each in [(2, receiver), (3, named)]:
        each.finish()
        assert (tmp_path / str(host)).read_bytes() == noise(20_000)


@pytest.mark.parametrize("old", ["silent receiver", "reporting receiver", "sender"])
def test_parity_that_sets_itself_never_harms_a_release(release, testbed, tmp_path, old):
    """Four of today's receivers lose enough to draw parity, if nobody objects."""
    bed = testbed(hosts=6)
    pgmcat = release.program("pgmcat")
    parity = bed.nft(2, udp_data("7") + " counter")
    query = "?flow=off" if old == "silent receiver" else ""
    receivers = {2: bed.spawn(2, pgmcat, "recv", ENDPOINT + query, tmp_path / "2")}
    receivers[2].wait_for("waiting for a")
    for host in range(3, 7):
        lose(bed, host, 5)
        receivers[host] = receive(bed, host, tmp_path / str(host))
    sender = pgmcat if old == "sender" else TODAY.program("pgmcat")
    count = "-n4" if old == "silent receiver" else "-n5"
    where = ENDPOINT + "?rate=40Mbit&linger=50ms"
    bed.spawn(1, sender, "send", where, noise_file(tmp_path, 3_000_000), count).finish()
    for host, each in receivers.items():
        each.finish()
        assert (tmp_path / str(host)).read_bytes() == noise(3_000_000)
    assert (parity.packets() > 0) == (old == "silent receiver")


@pytest.mark.parametrize("options", ["", "&bundle=on&fec=8+2"])
def test_a_release_gets_every_topic_whole_through_a_relay(release, testbed, tmp_path, options):
    bed = testbed(hosts=3, loss=5)
    before = "epgm://eth0;239.192.0.2:7502"
    relay = [TODAY.program("pgmrelay"), before, f"{ENDPOINT}?rate=40Mbit{options}"]
    bed.spawn(2, *relay).wait_for("waiting for a stream")
    receiver = bed.spawn(3, release.program("pgmcat"), "recv", "--plain", ENDPOINT)
    receiver.wait_for("waiting for a")
    lines = [f"{number:0{number % 7 * number}}" for number in range(500)]
    (tmp_path / "lines").write_text("\n".join(lines))
    send(bed, "--lines", "--topic=odd", tmp_path / "lines", endpoint=before)
    assert receiver.finish().out == "".join(lines)
