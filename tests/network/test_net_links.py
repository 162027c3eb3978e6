"""Interfaces: the right one of several, redundant paths, and links that go away and return."""

import time

import pytest

from nodes import (
    FOR_EVER,
    GROUP,
    GROUPS,
    Event,
    Node,
    both_schemes,
    both_versions,
    endpoint,
    events,
    lose,
    receiver,
    sender,
)

STEADY = "rate=5Mbit&spm=100ms&events=on"


def stream(bed, where):
    listener = receiver(bed, 2, where)
    source = sender(bed, 1, where).read().send(FOR_EVER, 200)
    listener.gets_more()
    return source, listener


@both_versions
def test_each_socket_keeps_to_its_interface(testbed, version):
    bed = testbed(second_lan=True, loss=5)
    places = [endpoint(version=version, interface=name) for name in ("eth0", "eth1")]
    listeners = [receiver(bed, 2, where) for where in places]
    sender(bed, 1, places[0]).send(100, 200)
    listeners[0].gets(100)
    sender(bed, 1, places[1]).send(150, 200)
    second = listeners[1].gets(150)
    (source,) = second.sources
    assert source.address in ("10.78.0.1", "fd78::1")
    listeners[0].gets(100)


def test_an_interface_that_is_down_is_named(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip link set eth0 down")
    error = Node(bed, 1, "send", endpoint()).error
    assert "eth0" in error
    assert "down" in error


@pytest.mark.parametrize(
    ("version", "host", "cut", "mend", "seconds"),
    [
        (4, 1, "ip link set eth0 down", "ip link set eth0 up", 5),
        (4, 0, "ip link set port1 down", "ip link set port1 up", 0),
        (4, 1, "ip address del 10.77.0.1/24 dev eth0", "ip address add 10.77.0.1/24 dev eth0", 0),
        (6, 1, "ip address del fd77::1/64 dev eth0", "ip address add fd77::1/64 dev eth0", 0),
    ],
    ids=["link", "carrier", "address", "ipv6 address"],
)
def test_a_sender_waits_for_its_link(testbed, version, host, cut, mend, seconds):
    bed = testbed()
    source, listener = stream(bed, endpoint(STEADY, version))
    bed.sh(host, cut)
    assert source.has_event(Event.LINK_DOWN).link_down == 1
    time.sleep(seconds)
    bed.sh(host, mend)
    source.has_event(Event.LINK_UP)
    listener.gets_more()
    listener.gets(source.stop())
    report = source.report()
    assert [event.type for event in report.events] == [Event.LINK_DOWN, Event.LINK_UP]
    assert report.link_down == 0
    assert len(source.process.err.splitlines()) <= 4


@both_schemes
@both_versions
def test_interfaces_return_under_a_new_index(testbed, scheme, version):
    bed = testbed()
    source, listener = stream(bed, endpoint(STEADY, version, scheme))
    for host in (2, 1):
        bed.sh(host, "ip link delete eth0")
        bed.replace_interface(host, "index 50")
        bed.wait_joined(2, GROUPS[version])
        listener.gets_more(200)
    listener.gets(source.stop())


def test_a_receiver_says_that_its_address_is_gone(testbed):
    bed = testbed(hosts=1)
    listener = receiver(bed, 1, endpoint())
    bed.sh(1, "ip address del 10.77.0.1/24 dev eth0")
    listener.process.wait_for("the path through eth0 is down")
    bed.sh(1, "ip address add 10.77.0.1/24 dev eth0")
    listener.process.wait_for("the path through eth0 is back")


def test_an_interface_returns_under_its_old_index_while_the_program_is_away(testbed):
    bed = testbed()
    listener = Node(bed, 2, "recv", endpoint("service=off"))
    index = bed.sh(2, "cat /sys/class/net/eth0/ifindex").strip()
    bed.sh(2, "ip link delete eth0")
    bed.replace_interface(2, f"index {index}")
    assert bed.members(2, GROUP) == 0
    listener.read()
    bed.wait_joined(2, GROUP)


def test_source_filters_and_ttl_0_outlast_their_interface(testbed):
    bed = testbed()
    listener = receiver(bed, 1, endpoint("source=10.77.0.1&ttl=0"))
    source = sender(bed, 1, endpoint(f"ttl=0&{STEADY}")).send(FOR_EVER, 200)
    escaped = bed.nft(2, "meta l4proto udp counter")
    listener.gets_more()
    bed.sh(1, "ip link delete eth0")
    bed.replace_interface(1, "index 50")
    listener.gets_more(200)
    stranger = sender(bed, 2, endpoint("loop=off"))
    stranger.send(20).do("finish").close()
    assert listener.gets_more().dropped_filtered == 0
    listener.close()
    goal = source.report().sent + 100
    source.until(lambda report: report.sent > goal, "more sending")
    assert escaped.packets() == 0


def test_a_membership_that_lapses_on_a_snooping_bridge(testbed):
    bed = testbed()
    # The bridge counts in hundredths of a second.
    timers = "mcast_query_interval 100 mcast_startup_query_interval 100"
    timers += " mcast_query_response_interval 10 mcast_membership_interval 130"
    bed.sh(0, f"ip link set lan type bridge {timers}")
    bed.sh(0, "ip link set lan type bridge mcast_snooping 1 mcast_querier 1")
    source, listener = stream(bed, endpoint(f"silence=300ms&{STEADY}"))
    known = len(listener.report().events)

    unheard = bed.nft(2, "ip protocol igmp drop", hook="output")
    report = listener.until(lambda report: len(report.events) > known, "news of the source")
    assert report.events[known].type == Event.SOURCE_SILENT
    unheard.remove()
    listener.has_event(Event.SOURCE_RESUMED)
    listener.gets(source.stop())


@pytest.mark.parametrize(
    ("version", "scheme", "host", "cut"),
    [
        (4, "epgm", 0, "ip link set port2 nomaster"),
        (4, "epgm", 1, "ip link set eth0 down"),
        (4, "pgm", 2, "ip link delete eth0"),
        (6, "epgm", 1, "ip link set eth1 down"),
    ],
    ids=["in the switch", "at the sender", "at the receiver", "second path"],
)
def test_one_of_two_paths_is_cut_and_no_nak_is_needed(testbed, version, scheme, host, cut):
    bed = testbed(second_lan=True)
    source, listener = stream(bed, endpoint(f"redundant=eth1&{STEADY}", version, scheme))
    both = listener.until(lambda report: report.path1_packets > 50 < report.path2_packets, "both")
    assert both.sources[0].duplicates > 0
    bed.sh(host, cut)
    listener.gets_more(300)
    report = listener.gets(source.stop())
    assert report.sources[0].naks_sent == 0
    assert (report.path1_packets > report.path2_packets) == ("eth1" in cut)
    assert events(source.report(), Event.LINK_DOWN) == []


@pytest.mark.parametrize(("dead", "alive"), [("port2", "eth1"), ("spare2", "eth0")])
def test_naks_take_the_path_that_works(testbed, dead, alive):
    bed = testbed(second_lan=True)
    source, listener = stream(bed, endpoint(f"redundant=eth1&{STEADY}"))
    bed.sh(0, f"ip link set {dead} nomaster")
    lose(bed, 2, 10, device=alive)
    listener.gets_more(300)
    assert listener.gets(source.stop()).sources[0].repairs_received > 0


def test_a_path_that_returns_is_used_again(testbed):
    bed = testbed(second_lan=True)
    bed.sh(0, "ip link set port1 down")
    source, listener = stream(bed, endpoint(f"redundant=eth1&{STEADY}"))
    bed.sh(0, "ip link set port1 up")
    listener.until(lambda report: report.path1_packets > 50, "the first path")
    bed.sh(0, "ip link set spare1 down")
    listener.gets_more(100)
    listener.gets(source.stop())


def test_a_slow_path_does_not_hold_up_the_other(testbed):
    bed = testbed(second_lan=True)
    bed.sh(1, "tc qdisc add dev eth0 root tbf rate 10kbit burst 4kb limit 100mb")
    where = endpoint("redundant=eth1&rate=200Mbit&send-buffer=100000")
    listener = receiver(bed, 2, where)
    sender(bed, 1, where).send(3000, 1400)
    assert listener.gets(3000).path1_packets < 100


def test_redundant_must_name_another_interface(testbed):
    bed = testbed(hosts=1)
    assert "first interface again" in Node(bed, 1, "recv", endpoint("redundant=eth0")).error
    assert "eth7" in Node(bed, 1, "recv", endpoint("redundant=eth7")).error
