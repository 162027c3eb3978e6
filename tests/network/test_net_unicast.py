"""The same stream where multicast goes nowhere: to a list of addresses, or to subscribers."""

import pytest

from nodes import (
    FOR_EVER,
    Node,
    address,
    both_schemes,
    both_versions,
    endpoint,
    lose,
    receiver,
    sender,
)


def unicast(options, version=4, scheme="epgm"):
    return endpoint(options, version, scheme, interface="")


def with_subscribers(source, count):
    source.until(lambda report: report.subscribers == count, f"{count} subscribers")
    return source


@both_schemes
@both_versions
def test_a_list_of_receivers_through_loss(testbed, scheme, version):
    bed = testbed(hosts=4, loss=5, no_multicast=True)
    listeners = [receiver(bed, host, unicast("unicast=on", version, scheme)) for host in (2, 3, 4)]
    hosts = ",".join(address(host, version) for host in (2, 3, 4))
    sender(bed, 1, unicast(f"rate=100Mbit&to={hosts}", version, scheme)).send(500, 8, 4000)
    for node in listeners:
        assert node.gets(500).sources[0].repairs_received > 0


@both_schemes
@both_versions
def test_subscribers_may_share_a_host_with_each_other_and_the_source(testbed, scheme, version):
    bed = testbed(loss=5, no_multicast=True)
    source = sender(bed, 1, unicast("unicast=on&rate=100Mbit", version, scheme))
    where = unicast(f"from={address(1, version)}", version, scheme)
    hosts = (1, 2, 2) if scheme == "epgm" else (1, 2)
    listeners = [receiver(bed, host, where) for host in hosts]
    with_subscribers(source, len(hosts)).send(500)
    for node in listeners:
        node.gets(500)


def test_a_host_with_no_network(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip link delete eth0")
    listener = receiver(bed, 1, unicast("unicast=on&drop=10%"))
    sender(bed, 1, unicast("to=127.0.0.1")).send(200, 200)
    listener.gets(200)


def test_a_source_with_two_addresses_serves_subscribers_on_both(testbed):
    bed = testbed(second_lan=True, loss=5, no_multicast=True)
    source = sender(bed, 1, unicast("unicast=on"))
    listeners = [receiver(bed, 2, unicast(f"from=10.{lan}.0.1")) for lan in (77, 78)]
    with_subscribers(source, 2).send(200, 200)
    for node in listeners:
        node.gets(200)


@both_versions
def test_each_subscriber_is_answered_from_the_address_that_it_wrote_to(testbed, version):
    bed = testbed(loss=5)
    bed.sh(1, "ip address add 10.77.0.101/24 dev eth0; ip address add fd77::101/64 dev eth0 nodad")
    source = sender(bed, 1, unicast("unicast=on", version))
    names = [address(1, version), address(101, version)]
    listeners = [receiver(bed, 2, unicast(f"from={name}", version)) for name in names]
    with_subscribers(source, 2).send(200, 200)
    assert [node.gets(200).sources[0].address for node in listeners] == names


def test_a_subscriber_behind_nat(testbed):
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
    source = sender(bed, 1, unicast("unicast=on&rate=50Mbit"))
    listener = receiver(bed, 3, unicast(f"from={address(1)}"))
    with_subscribers(source, 1).send(300)
    assert listener.gets(300).sources[0].repairs_received > 0


def test_subscriptions_are_capped_and_a_place_that_frees_is_taken(testbed):
    bed = testbed()
    source = sender(bed, 1, unicast("subscribers=1&rate=2Mbit"))
    first = receiver(bed, 2, unicast(f"from={address(1)}"))
    with_subscribers(source, 1).send(FOR_EVER, 200)
    second = receiver(bed, 2, unicast(f"from={address(1)}"))
    first.gets_more(200)
    assert second.report().received == 0
    first.close()
    second.gets_more()


def test_a_subscriber_may_start_before_its_source(testbed):
    bed = testbed()
    listener = receiver(bed, 2, unicast(f"from={address(1)}"))
    with_subscribers(sender(bed, 1, unicast("unicast=on")), 1).send(50)
    listener.gets(50)


def test_dead_and_unroutable_destinations_hold_up_nobody(testbed):
    bed = testbed(hosts=3, loss=3)
    listener = receiver(bed, 2, unicast("unicast=on"))
    absent, unroutable, not_listening = address(99), "10.99.0.1", address(3)
    hosts = f"{absent},{unroutable},{not_listening},{address(2)}"
    source = sender(bed, 1, unicast(f"rate=200Mbit&to={hosts}")).send(3000)
    listener.gets(3000)
    assert source.report().send_errors > 0


def test_a_full_send_buffer_starves_no_destination(testbed):
    bed = testbed(hosts=4)
    bed.sh(1, "tc qdisc add dev eth0 root tbf rate 200mbit burst 16kb limit 10mb")
    listeners = [receiver(bed, host, unicast("unicast=on")) for host in (2, 3, 4)]
    hosts = ",".join(address(host) for host in (2, 3, 4))
    source = sender(bed, 1, unicast(f"rate=unlimited&send-buffer=30000&to={hosts}")).send(1500)
    for node in listeners:
        node.gets(1500)
    assert source.report().repairs_sent < 150


@pytest.mark.parametrize("options", ["rate=8Mbit", "rate=8Mbit&congestion=on"])
def test_copies_that_are_spread_out_reach_each_live_destination_once(testbed, options):
    bed = testbed(hosts=6)
    listeners = [receiver(bed, host, unicast("unicast=on")) for host in range(2, 6)]
    lossy = receiver(bed, 6, unicast("unicast=on&drop=5%"))
    unroutable = "10.99.0.1,10.99.0.2"
    hosts = ",".join(address(host) for host in range(2, 7))
    source = sender(bed, 1, unicast(f"{options}&to={unroutable},{hosts}")).send(300, 1400, 1400)
    assert lossy.gets(300).sources[0].repairs_received > 0
    for node in listeners:
        seen = node.gets(300).sources[0]
        assert (seen.duplicates, seen.repairs_received) == (0, 0)
    assert not source.report().link_down


def test_a_port_that_is_taken_points_to_subscriptions(testbed):
    bed = testbed(hosts=1)
    receiver(bed, 1, unicast("unicast=on"))
    error = Node(bed, 1, "recv", unicast("unicast=on")).error
    assert "7500" in error
    assert "from=" in error


def test_a_source_on_loopback_cannot_be_reached_from_outside(testbed):
    bed = testbed(hosts=1)
    source = sender(bed, 1, endpoint("unicast=on", interface="lo"))
    assert bed.sh(1, "ss -Hlun").split()[3::5] == ["127.0.0.1:7500"]
    listener = receiver(bed, 1, unicast("from=127.0.0.1"))
    with_subscribers(source, 1).send(20)
    listener.gets(20)


def test_a_small_path_to_one_destination_is_named_and_spares_the_others(testbed):
    bed = testbed(hosts=3)
    bed.sh(1, f"ip route add {address(2)} dev eth0 mtu 1300")
    listener = receiver(bed, 3, unicast("unicast=on"))
    source = sender(bed, 1, unicast(f"rate=100Mbit&mtu=1500&to={address(2)},{address(3)}"))
    source.send(200, 1000, 1400).sent()
    listener.gets(200)
    assert source.process.err.count(f"the path to {address(2)} refuses") == 1


@both_versions
def test_many_dead_hosts_hold_up_nobody_and_one_that_wakes_is_served(testbed, version):
    bed = testbed(hosts=3)
    listener, sleeper = (receiver(bed, host, unicast("unicast=on", version)) for host in (2, 3))
    hosts = ",".join(address(host, version) for host in [*range(90, 100), 2])
    usual_limit = "send-buffer=208KiB"
    source = sender(bed, 1, unicast(f"rate=20Mbit&{usual_limit}&to={hosts}", version))
    source.send(FOR_EVER)
    listener.gets_more(3000)  # 100 every three seconds, if the dead fill the buffer
    suffix = "/24" if version == 4 else "/64 nodad"
    bed.sh(3, f"ip address add {address(90, version)}{suffix} dev eth0")
    sleeper.gets_more()
