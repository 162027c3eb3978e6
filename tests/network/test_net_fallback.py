"""One source for hosts that multicast reaches and hosts that it does not."""

import os

import pytest

from harness import BIN, wait_until
from nodes import (
    FOR_EVER,
    GROUP,
    Event,
    address,
    both_schemes,
    both_versions,
    classic,
    endpoint,
    events,
    lose,
    opened,
    receiver,
    sender,
)

FROM = f"from={address(1)}"
KEY = "5e" * 32 + "\n"


def block_multicast(bed, host, version=4):
    match = "ip daddr 224.0.0.0/4" if version == 4 else "ip6 daddr ff08::/16"
    return bed.nft(host, f"{match} drop")


def with_subscribers(source, count):
    source.until(lambda report: report.subscribers == count, f"{count} subscribers")
    return source


@both_schemes
@both_versions
def test_only_the_host_without_multicast_falls_back(testbed, scheme, version):
    bed = testbed(hosts=4, loss=2)
    block_multicast(bed, 2, version)
    named = endpoint(f"events=on&from={address(1, version)}", version, scheme)
    cut_off, reached = (receiver(bed, host, named) for host in (2, 3))
    plain = receiver(bed, 4, endpoint("", version, scheme))
    source = sender(bed, 1, endpoint("rate=100Mbit", version, scheme)).send(1000, 8, 4000)
    report = cut_off.gets(1000)
    assert [each.address for each in events(report, Event.UNICAST_FALLBACK)] == [
        address(1, version)
    ]
    assert (report.fallen_back, report.sources[0].by_unicast) == (1, 1)
    assert reached.gets(1000).unicast_fallbacks == 0
    plain.gets(1000)
    with_subscribers(source, 1)
    cut_off.close()
    with_subscribers(source, 0)


@pytest.mark.parametrize("is_sealed", [False, True])
def test_multicast_dies_and_returns(testbed, tmp_path, is_sealed):
    bed = testbed(loss=1)
    key = tmp_path / "key"
    key.write_text(KEY)
    key.chmod(0o600)
    options = f"key-file={key}&" * is_sealed
    listener = receiver(bed, 2, endpoint(options + FROM + "&events=on"))
    source = sender(bed, 1, endpoint(options + "rate=10Mbit&fec=16+1&bundle=on")).send(FOR_EVER)
    assert listener.gets_more().unicast_fallbacks == 0
    rule = block_multicast(bed, 2)
    listener.has_event(Event.UNICAST_FALLBACK)
    listener.gets_more(300)
    rule.remove()
    listener.has_event(Event.MULTICAST_RESTORED)
    with_subscribers(source, 0)
    listener.gets_more()
    assert listener.gets(source.stop()).dropped_replayed == 0


@pytest.mark.parametrize("is_sealed", [False, True])
def test_sources_that_share_a_host_and_port(testbed, tmp_path, is_sealed):
    bed = testbed(loss=2)
    key = tmp_path / "key"
    key.write_text(KEY)
    key.chmod(0o600)
    options = f"key-file={key}&" * is_sealed
    block_multicast(bed, 2)
    listeners = [receiver(bed, 2, endpoint(options + FROM + way)) for way in ("", "&unicast=on")]
    sources = [sender(bed, 1, endpoint(options + "rate=50Mbit")) for _ in range(3)]
    for source in sources:
        with_subscribers(source, 2).send(200)
    for node in listeners:
        assert node.gets(600).streams == 3


def test_libpgm_programs_with_pgm_options(testbed):
    bed = testbed(loss=2)
    block_multicast(bed, 2)
    listener = receiver(bed, 2, classic(), env={"PGM_OPTIONS": FROM})
    source = sender(
        bed, 1, classic("service=thread"), env={"PGM_OPTIONS": "unicast=off&subscribers=4"}
    )
    with_subscribers(source, 1).send(300)
    assert listener.gets(300).unicast_fallbacks == 1


def test_a_source_specific_group_needs_only_from(testbed):
    bed = testbed()
    listener = receiver(bed, 2, endpoint(FROM, group="232.1.1.1"))
    source = sender(bed, 1, endpoint("rate=50Mbit", group="232.1.1.1")).send(500)
    assert listener.gets(500).unicast_fallbacks == 0
    assert source.report().subscribers == 0


def test_unicast_on_joins_no_group(testbed):
    bed = testbed(hosts=3)
    listeners = [receiver(bed, 2, endpoint(FROM + "&unicast=on")), receiver(bed, 3, endpoint(FROM))]
    with_subscribers(sender(bed, 1, endpoint("rate=50Mbit")), 1).send(100)
    for node in listeners:
        node.gets(100)
    assert (bed.members(2, GROUP), bed.members(3, GROUP)) == (0, 1)


def test_trying_multicast_takes_no_port_from_a_unicast_socket(testbed):
    bed = testbed(hosts=3)
    first = receiver(bed, 2, endpoint(FROM))
    relay = sender(bed, 2, endpoint("unicast=on"))
    second = receiver(bed, 2, endpoint(FROM))
    far = receiver(bed, 3, endpoint(f"from={address(2)}"))
    with_subscribers(relay, 1).send(50)
    far.gets(50)
    with_subscribers(sender(bed, 1, endpoint("rate=50Mbit")), 1).send(50)
    assert (first.gets(50).unicast_fallbacks, second.gets(50).unicast_fallbacks) == (0, 1)


def test_on_the_host_of_its_source_a_receiver_uses_multicast_too(testbed):
    bed = testbed(hosts=1)
    listener = receiver(bed, 1, endpoint(FROM))
    source = sender(bed, 1, endpoint("rate=50Mbit")).send(500)
    assert listener.gets(500).unicast_fallbacks == 0
    with_subscribers(source, 0)


def test_behind_nat_and_no_farther_than_the_ttl(testbed):
    bed = testbed(hosts=3, second_lan=True)
    bed.sh(3, "ip link delete eth0; ip route add default via 10.78.0.2")
    bed.sh(1, "ip link delete eth1")
    bed.sh(
        2,
        """echo 1 >/proc/sys/net/ipv4/ip_forward
        nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }'
        nft add rule ip nat out oifname eth0 masquerade random""",
    )
    lose(bed, 3, 5, device="eth1")
    listener = receiver(bed, 3, endpoint(FROM, interface=""))
    near = sender(bed, 1, endpoint("ttl=1")).send(10)
    near.until(lambda report: report.packets_received >= 10, "the receiver to ask")
    assert (near.report().subscribers, listener.report().packets_received) == (0, 0)
    near.close()
    sender(bed, 1, endpoint("rate=50Mbit")).send(300)
    assert listener.gets(300).unicast_fallbacks == 1


def test_taking_subscribers_costs_no_descriptor(testbed):
    bed = testbed()
    counts = [
        len(os.listdir(f"/proc/{opened(bed, 1, 'send', endpoint(options)).process.pid}/fd"))
        for options in ("subscribers=0", "")
    ]
    assert counts[0] == counts[1]


def test_the_tools_say_so(testbed, tmp_path):
    bed = testbed(hosts=3)
    block_multicast(bed, 2)
    watched = receiver(bed, 2, endpoint(FROM))
    source = sender(bed, 1, endpoint("rate=1Mbit&flow=on")).send(FOR_EVER)
    watched.gets_more()
    assert "unicast-fallback" in bed.run(2, BIN / "pgmtop", "--json", "--interval=100ms").out
    doctor = bed.spawn(2, BIN / "pgmdoctor", "--json", endpoint(FROM))
    wait_until(lambda: doctor.poll() is not None, "pgmdoctor")
    assert "unicast-fallback" in doctor.out
    watched.close()
    source.stop()
    source.close()

    original = tmp_path / "original"
    original.write_bytes(os.urandom(5_000_000))
    copiers = [
        bed.spawn(host, BIN / "pgmcat", "recv", endpoint(FROM), tmp_path / str(host))
        for host in (2, 3)
    ]
    bed.run(1, BIN / "pgmcat", "send", endpoint().rstrip("?"), original, "--receivers=2")
    for host, copier in enumerate(copiers, 2):
        copier.finish()
        assert (tmp_path / str(host)).read_bytes() == original.read_bytes()
        assert ("falling back to unicast" in copier.err) == (host == 2)
