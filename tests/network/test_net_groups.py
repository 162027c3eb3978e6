"""Who hears what: groups, source filters, routers, and sockets that share a host and a port."""

import pytest

from harness import COMPAT_LIB, TEST_BIN, skip
from nodes import (
    FOR_EVER,
    GROUP,
    GROUPS,
    Node,
    address,
    both_schemes,
    both_versions,
    classic,
    endpoint,
    lose,
    opened,
    receiver,
    sender,
    udp_data,
)

SSM_GROUPS = {4: "232.1.1.1", 6: "ff38::8000:1"}
OTHER_GROUPS = {4: "239.192.0.2", 6: "ff08::2"}
TRICKLE = "rate=2Mbit"


def heard(report):
    return sorted(source.address for source in report.sources)


def packets_from(report, host):
    return sum(source.data_packets for source in report.sources if source.address == host)


def assert_hears_only(node, wanted, unwanted):
    """Both are sending at one rate, so the wanted source's packets are the clock."""

    def await_more():
        goal = packets_from(node.report(), wanted) + 50
        return node.until(lambda report: packets_from(report, wanted) >= goal, f"data of {wanted}")

    first = await_more()
    assert packets_from(await_more(), unwanted) == packets_from(first, unwanted)


@both_schemes
@both_versions
@pytest.mark.parametrize("options", ["", "redundant=eth1"])
def test_each_receiver_on_a_host_gets_its_own_group_only(testbed, scheme, version, options):
    bed = testbed(second_lan=bool(options))
    places = [endpoint(options, version, scheme, kind[version]) for kind in (GROUPS, OTHER_GROUPS)]
    listeners = [receiver(bed, 2, where) for where in places]
    # The kernel spreads senders over the sockets of a port by a hash, so one might be lucky.
    for where in places * 4:
        sender(bed, 1, where).send(10)
    listeners[1].gets(40)
    assert [node.gets(40).streams for node in listeners] == [4, 4]


@both_schemes
@both_versions
def test_a_source_specific_join_crosses_a_router(testbed, scheme, version):
    bed = testbed(hosts=3, routed=True, delay=1)
    group = SSM_GROUPS[version]
    crossed = bed.nft(
        3, "meta l4proto { udp, 113 } meta pkttype multicast meta length > 99 counter"
    )
    elsewhere = receiver(bed, 2, endpoint(f"source={address(9, version)}", version, scheme, group))
    source = sender(bed, 1, endpoint(TRICKLE, version, scheme, group)).send(FOR_EVER, 200)
    source.until(lambda report: report.sent > 200, "200 messages")
    assert crossed.packets() == 0

    listener = receiver(bed, 2, endpoint(f"source={address(1, version)}", version, scheme, group))
    listener.gets_more()
    lose(bed, 2, 10)
    report = listener.until(lambda report: report.sources[0].repairs_received, "a repair")
    assert (report.corrupt, report.backwards) == (0, 0)
    assert crossed.packets() > 0
    assert elsewhere.report().packets_received == 0


@both_versions
def test_a_router_takes_one_hop(testbed, version):
    bed = testbed(routed=True)
    listener = receiver(bed, 2, endpoint(version=version))
    sender(bed, 1, endpoint(f"ttl=1&{TRICKLE}", version)).send(FOR_EVER, 200)
    sender(bed, 1, endpoint(f"ttl=2&{TRICKLE}", version)).send(FOR_EVER, 200)
    assert len(listener.gets_more(200).sources) == 1


def test_source_and_block_keep_a_sender_out(testbed):
    bed = testbed(hosts=4)
    filters = ("", f"source={address(1)},{address(2)}", f"block={address(3)}")
    everyone, *filtered = [receiver(bed, 4, endpoint(options)) for options in filters]
    for host in (3, 2, 1):
        sender(bed, host, endpoint()).send(20).sent()
    everyone.gets(60)
    for node in filtered:
        assert heard(node.gets(40)) == [address(1), address(2)]


def test_more_sources_than_the_kernel_allows_names_the_limit(testbed):
    bed = testbed(hosts=1)
    where = endpoint("source=" + ",".join(address(host) for host in range(1, 21)))
    assert "net.ipv4.igmp_max_msf" in Node(bed, 1, "recv", where).error
    bed.sh(1, "echo 20 >/proc/sys/net/ipv4/igmp_max_msf")
    opened(bed, 1, "recv", where)


@both_versions
def test_groups_are_joined_and_left_while_running(testbed, version):
    bed = testbed(hosts=3)
    first, second = GROUPS[version], OTHER_GROUPS[version]
    listener = receiver(bed, 3, endpoint(version=version))
    for host, group in ((1, first), (2, second)):
        sender(bed, host, endpoint(TRICKLE, group=group)).send(FOR_EVER, 200)
    assert_hears_only(listener, address(1, version), address(2, version))

    listener.do("join", second).until(lambda report: report.streams == 2, "both sources")
    listener.do("leave", first)
    assert (bed.members(3, first), bed.members(3, second)) == (0, 1)
    assert_hears_only(listener, address(2, version), address(1, version))
    assert "not among" in listener.ask("leave", first).error


@both_versions
def test_source_filters_change_while_running(testbed, version):
    bed = testbed(hosts=3)
    group, one, two = GROUPS[version], address(1, version), address(2, version)
    listener = receiver(bed, 3, endpoint(version=version))
    for host in (1, 2):
        sender(bed, host, endpoint(TRICKLE, version)).send(FOR_EVER, 200)
    assert_hears_only(listener.do("block", group, one), two, one)
    assert "none blocked" in listener.ask("join-source", group, two).error
    listener.do("unblock", group, one).do("join-source", group, one)
    assert_hears_only(listener, one, two)
    listener.do("join-source", group, two).do("leave-source", group, one)
    assert_hears_only(listener, two, one)
    listener.do("leave-source", group, two)
    assert bed.members(3, group) == 0


def test_a_sender_that_never_receives_repairs_from_its_send_calls(testbed):
    bed = testbed(loss=1)
    listener = receiver(bed, 2, classic())
    source = sender(bed, 1, classic("rate=40Mbit")).send(FOR_EVER, 500)
    report = listener.gets_more(3000)
    assert report.sources[0].repairs_received > 0
    assert (report.sources[0].packets_lost, report.corrupt, report.backwards) == (0, 0, 0)
    assert source.report().naks_received > 0


@pytest.mark.parametrize(
    ("where", "third_host"),
    [
        (endpoint("rate=50Mbit"), address(2)),
        (endpoint("rate=50Mbit", 6), address(2, 6)),
        (endpoint("rate=50Mbit", scheme="pgm"), address(2)),
        (classic("rate=50Mbit&service=thread&loop=on"), address(2)),
    ],
    ids=["ipv4", "ipv6", "raw", "default ports"],
)
def test_every_nak_reaches_its_own_source_on_a_crowded_port(testbed, where, third_host):
    bed = testbed()
    lose(bed, 2, 5)
    remote = receiver(bed, 2, where)
    before = receiver(bed, 1, where)
    sources = [sender(bed, 1, where), opened(bed, 1, "both", where).read(), sender(bed, 1, where)]
    receiver(bed, 1, where)
    for source in sources:
        source.send(300)
    remote.gets(900)
    before.gets(900)
    for source in sources:
        report = source.report()
        asking = {peer.address for peer in report.receivers if peer.naks}
        assert third_host in asking
        assert "127.0.0.1" not in asking
        assert report.dropped_malformed == report.dropped_unknown_type == 0

    sources.pop(1).close()
    for source in sources:
        source.send(200)
    remote.gets(1300)


def openpgm(bed, host, role, group=GROUP, env=None):
    """Sends or checks 300 messages."""
    program = TEST_BIN / "interop_classic"
    if not program.exists():
        skip("interop_classic is not built: install libpgm-dev")
    return bed.spawn(host, program, role, "epgm", f"{address(host)};{group}", 7500, 300, env=env)


@pytest.mark.parametrize(("role", "count"), [("recv", 7), ("send", 1)])
def test_an_openpgm_source_gets_its_naks_beside_our_sockets(testbed, role, count):
    bed = testbed()
    ours = [opened(bed, 1, role, endpoint()).read() for _ in range(count)]
    # OpenPGM's receiver asks for some packets twice, and loses data if a fragment then comes twice.
    listener = openpgm(bed, 2, "recv", env={"LD_LIBRARY_PATH": COMPAT_LIB})
    bed.wait_joined(2, GROUP)
    dropped = bed.nft(2, f"{udp_data()} numgen inc mod 20 == 10 counter drop")
    openpgm(bed, 1, "send")
    listener.finish()
    assert dropped.packets() > 0
    assert role == "recv" or ours[0].report().dropped_foreign > 0


@pytest.mark.parametrize("is_ours_first", [True, False])
def test_an_openpgm_receiver_of_another_group_shares_the_port(testbed, is_ours_first):
    bed = testbed()
    ours = [receiver(bed, 2, endpoint()) for _ in range(is_ours_first)]
    theirs = openpgm(bed, 2, "recv", OTHER_GROUPS[4])
    bed.wait_joined(2, OTHER_GROUPS[4])
    ours += [receiver(bed, 2, endpoint(group=f"239.192.1.{last}")) for last in range(1, 6)]
    openpgm(bed, 1, "send", OTHER_GROUPS[4])
    theirs.finish()
    assert [node.report().received for node in ours] == [0] * len(ours)
