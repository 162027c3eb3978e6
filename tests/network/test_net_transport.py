"""UDP and raw IP, both versions, and what the options do to packets and to the kernel's sockets."""

import time
from pathlib import Path

import pytest

from nodes import (
    GROUP,
    GROUPS,
    Event,
    Node,
    both_schemes,
    both_versions,
    classic,
    endpoint,
    events,
    lose,
    opened,
    receiver,
    sender,
    udp_data,
)


@both_schemes
@both_versions
def test_mixed_sizes_through_loss(testbed, scheme, version):
    bed = testbed(hosts=3, loss=5)
    where = endpoint("rate=200Mbit", version, scheme)
    receivers = [receiver(bed, host, where) for host in (2, 3)]
    sender(bed, 1, where).send(1000, 8, 5000)
    for node in receivers:
        assert node.gets(1000).sources[0].repairs_received > 0


@both_versions
@pytest.mark.parametrize("offload", [False, True])
def test_runs_of_packets_share_a_system_call(testbed, version, offload):
    bed = testbed(offload=offload)
    where = endpoint("rate=unlimited", version)
    listener = receiver(bed, 2, where)
    frames = bed.nft(2, f"{udp_data()} counter")
    source = sender(bed, 1, where).send(20, 100_000)
    listener.gets(20)
    report = source.report()
    assert report.offload_fallbacks == report.send_errors == 0
    assert report.send_calls < report.data_packets_sent / 4
    if offload:
        assert 0 < frames.packets() < report.data_packets_sent / 4
    else:
        assert frames.packets() == report.data_packets_sent


@pytest.mark.parametrize(("option", "longest"), [("burst=4", 4), ("offload=off", 1)])
def test_the_longest_run_can_be_capped(testbed, option, longest):
    bed = testbed(offload=True)
    listener = receiver(bed, 2, endpoint())
    too_long = bed.nft(2, f"meta length > {longest * 1500} counter")
    full = bed.nft(2, f"meta length > {(longest - 1) * 1500} {udp_data()} counter")
    sender(bed, 1, endpoint(f"rate=unlimited&{option}")).send(10, 100_000)
    listener.gets(10)
    assert too_long.packets() == 0
    assert full.packets() > 0


@both_schemes
@both_versions
def test_ttl_0_stays_on_the_host(testbed, scheme, version):
    bed = testbed()
    escaped = bed.nft(2, "meta l4proto { udp, 113 } counter")
    where = endpoint("ttl=0", version, scheme)
    alone = sender(bed, 1, where)
    alone.send(20).do("finish")
    alone.close()

    neighbour = receiver(bed, 1, endpoint("ttl=0&drop=10%", version, scheme))
    sender(bed, 1, where).send(100)
    neighbour.gets(100)
    assert escaped.packets() == 0

    sender(bed, 1, endpoint("ttl=1", version, scheme)).send(1).do("finish")
    assert escaped.packets() > 0


def test_loopback_alone_is_enough(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip link delete eth0")
    listener = receiver(bed, 1, endpoint("drop=10%", interface="lo"))
    sender(bed, 1, endpoint("ttl=0", interface="lo")).send(200, 200)
    listener.gets(200)


@pytest.mark.parametrize(
    ("where", "match"),
    [
        (endpoint(), "ip ttl 16 ip hdrlength 5"),
        (endpoint("ttl=3&dscp=46"), "ip ttl 3 ip dscp 46"),
        (endpoint("ttl=3&dscp=46", 6), "ip6 hoplimit 3 ip6 dscp 46"),
        (classic(), "ip ttl 7 udp dport 3056"),
    ],
    ids=["default", "ipv4", "ipv6", "set after bind"],
)
def test_ip_headers_follow_the_options(testbed, where, match):
    bed = testbed()
    seen = bed.nft(2, f"{match} udp length > 1000 counter")
    listener = receiver(bed, 2, where)
    sender(bed, 1, where).send(30)
    listener.gets(30)
    assert seen.packets() >= 30


def test_only_control_packets_and_repairs_carry_the_router_alert(testbed):
    bed = testbed()
    where = endpoint("router-alert=on&rate=100Mbit")
    listener = receiver(bed, 2, endpoint("drop=10%"))
    alerted, plain = "ip hdrlength 6", "ip hdrlength 5"
    right = bed.nft(2, f"{alerted} {udp_data('5')} counter")
    wrong = [bed.nft(2, f"{alerted} {udp_data()} counter")]
    wrong += [bed.nft(2, f"{plain} {udp_data('0, 5, 10')} counter")]
    sender(bed, 1, where).send(200, 1440, 1450)  # on both sides of what fills a packet
    listener.gets(200)
    assert right.packets() > 0
    assert [rule.packets() for rule in wrong] == [0, 0]


@both_schemes
def test_arrival_times_are_the_kernels(testbed, scheme):
    bed = testbed()
    asking = opened(bed, 2, "recv", endpoint("timestamps=on&service=off", scheme=scheme))
    other = receiver(bed, 2, endpoint(scheme=scheme))
    before = time.time_ns()
    sender(bed, 1, endpoint(scheme=scheme)).send(20)
    other.gets(20)
    after = time.time_ns()
    asking.read().gets(20)
    # The kernel turns stamping on in the background, and until then stamps at the read.
    assert before < asking.ask("arrivals")[-1] < after
    assert other.ask("arrivals") == [0] * 20


def test_raw_mode_without_the_capability_points_to_epgm(testbed):
    bed = testbed(hosts=1)
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    error = Node(bed, 1, "recv", endpoint(scheme="pgm"), prefix=unprivileged).error
    assert "CAP_NET_RAW" in error
    assert "epgm://" in error
    opened(bed, 1, "both", endpoint(), prefix=unprivileged)


def test_buffers_follow_rate_and_stall_and_a_clamp_is_reported(testbed):
    bed = testbed(hosts=1)
    limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
    modest = receiver(bed, 1, endpoint("receive-buffer=100000"))
    assert modest.report().receive_buffer == 100_000
    assert "rmem_max" not in modest.process.err

    greedy = receiver(bed, 1, endpoint("rate=8Gbit&stall=500ms"))
    report = greedy.report()
    assert (report.receive_buffer, report.receive_buffer_wanted) == (limit, 500_000_000)
    assert greedy.process.err.count("net.core.rmem_max=500000000") == 1


@both_versions
def test_jumbo_frames(testbed, version):
    bed = testbed(mtu=9000, loss=3)
    listener = receiver(bed, 2, endpoint(version=version))
    source = sender(bed, 1, endpoint("mtu=9000&rate=500Mbit", version)).send(300, 8900)
    listener.gets(300)
    assert source.report().data_packets_sent == 300


def test_a_small_interface_mtu_is_followed_or_named(testbed):
    bed = testbed(mtu=1300)
    error = Node(bed, 1, "send", endpoint("mtu=1500")).error
    assert all(word in error for word in ("1300", "1500", "eth0")), error
    listener = receiver(bed, 2, endpoint())
    sender(bed, 1, endpoint("rate=100Mbit")).send(50, 5000)
    listener.gets(50)


def test_a_libpgm_program_on_a_small_interface_sends_ip_fragments(testbed):
    bed = testbed(mtu=1300)
    listener = receiver(bed, 2, classic())
    source = sender(bed, 1, classic()).send(50, 10_000)
    listener.gets(50)
    assert "IP fragments" in source.process.err


@pytest.mark.parametrize(
    ("options", "shrink"),
    [
        ("", "ip link set eth0 mtu 1300"),
        ("to=10.77.0.2", "ip route add 10.77.0.2 dev eth0 mtu 1300"),
    ],
    ids=["interface", "route"],
)
def test_a_path_mtu_below_the_configured_one_is_an_error(testbed, options, shrink):
    bed = testbed()
    source = sender(bed, 1, endpoint(f"events=on&{options}")).read()
    bed.sh(1, shrink)
    report = source.send(10_000, 1400).until(lambda report: report.send_error, "an error")
    assert "mtu" in report.send_error.lower()
    assert "1500" in report.send_error
    assert len(events(source.has_event(Event.PATH_MTU), Event.PATH_MTU)) == 1


def test_this_hosts_firewall_is_loss_like_any_other(testbed):
    bed = testbed()
    bed.nft(1, f"ip daddr {GROUP} numgen inc mod 10 == 5 drop", hook="output")
    listener = receiver(bed, 2, endpoint())
    source = sender(bed, 1, endpoint("rate=50Mbit&batch=off")).send(300)
    listener.gets(300)
    report = source.report()
    assert report.firewall_refusals >= report.send_errors > 0


@both_versions
def test_a_source_joins_nothing_and_does_not_hear_itself(testbed, version):
    bed = testbed(hosts=1)
    listener = receiver(bed, 1, endpoint("passive=on", version))
    source = sender(bed, 1, endpoint(version=version)).send(100)
    listener.gets(100)
    assert bed.members(1, GROUPS[version]) == 1
    assert source.report().packets_received == 0


def test_sockets_that_both_send_and_receive(testbed):
    bed = testbed()
    nodes = [
        opened(bed, host, "both", endpoint("join=oldest&loop=off&rate=100Mbit")).read()
        for host in (1, 2)
    ]
    for host in (1, 2):
        lose(bed, host, 5)
    for node in nodes:
        node.send(500)
    for node in nodes:
        node.gets(500)


def test_busy_polling_still_hears_naks(testbed):
    bed = testbed(loss=5)
    where = endpoint("join=oldest&loop=off&rate=100Mbit&busy-poll=on&service=off")
    nodes = [opened(bed, host, "both", where).read() for host in (1, 2)]
    nodes[0].send(300)
    nodes[1].gets(300)
