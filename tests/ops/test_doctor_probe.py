"""Faults of the path. One sender probes several hosts at once, each behind its own fault."""

import signal

import pytest

from clinic import ENDPOINT, GROUP, PGMDOCTOR, delete_listed_rule, fixed_endpoint, verdict
from harness import BIN, wait_until


def listen(bed, host, endpoint=ENDPOINT, wait="30s"):
    command = [PGMDOCTOR, "--json", "--listen", "--duration", wait, endpoint]
    return bed.spawn(host, *command).wait_for("Listening")


def send(bed, endpoint=ENDPOINT, duration="1.5s"):
    return bed.spawn(1, PGMDOCTOR, "--json", "--send", "--duration", duration, endpoint)


def test_a_healthy_path_gets_no_alarm(testbed):
    bed = testbed(hosts=2)
    endpoints = [ENDPOINT, "pgm://eth0;239.192.0.2:7501", "epgm://eth0;[ff18::8000:1]:7502"]
    listeners = [listen(bed, 2, endpoint) for endpoint in endpoints]
    for process in [send(bed, endpoint) for endpoint in endpoints] + listeners:
        assert verdict(process) == {}
    for process in listeners:
        for name in ("data-arrives", "naks-return", "clock-skew", "short-probe"):
            assert f'"{name}"' in process.out


def test_a_receiver_that_could_fall_back_listens_to_the_group(testbed):
    bed = testbed(hosts=2)
    listener = listen(bed, 2, ENDPOINT + "?from=10.77.0.1", wait="8s")
    assert verdict(send(bed)) == verdict(listener) == {}
    assert '"data-arrives"' in listener.out


def test_each_fault_of_the_path_is_told_from_the_others(testbed):
    bed = testbed(hosts=7)
    bed.nft(2, f"ip daddr {GROUP} drop", hook="input")
    bed.nft(1, "ip saddr 10.77.0.3 udp dport 7500 drop", hook="input")
    bed.sh(0, "ip link set port4 mtu 1400")
    bed.sh(5, "ip route del 10.77.0.0/24; echo 1 >/proc/sys/net/ipv4/conf/eth0/rp_filter")
    bed.nft(6, "udp dport 7500 numgen inc mod 7 == 0 drop")
    no_arp = bed.nft(1, "arp saddr ip 10.77.0.7 counter drop")
    bed.sh(7, "echo 200 >/proc/sys/net/ipv4/neigh/eth0/retrans_time_ms")
    bed.sh(7, "echo 100 >/proc/sys/net/ipv4/neigh/eth0/mcast_solicit")

    listeners = {host: listen(bed, host) for host in range(2, 8)}
    sender = send(bed, duration="30s")
    wait_until(lambda: no_arp.packets() >= 2, "ARP to be tried again")
    no_arp.remove()
    naks = bed.nft(1, "ip saddr 10.77.0.7 udp dport 7500 counter")
    wait_until(lambda: naks.packets() >= 15, "NAKs to flow")
    for process in (sender, listeners[2], listeners[5]):
        process.send_signal(signal.SIGINT)
    found = {host: verdict(process) for host, process in listeners.items()}

    assert verdict(sender) == {}
    assert list(found[2]) == ["nothing-arrives"]
    assert list(found[3]) == ["naks-blocked"]
    assert "firewall drops them" in found[2]["nothing-arrives"]["cause"]
    assert "cannot be told" in found[3]["naks-blocked"]["cause"]
    assert "udp dst port 7500  # on 10.77.0.1" in found[3]["naks-blocked"]["fix"]
    assert list(found[4]) == ["large-packets-lost"]
    assert found[4]["large-packets-lost"]["fix"].endswith("?mtu=1400'")
    assert list(found[5]) == ["rp-filter", "no-route-back"]
    assert list(found[6]) == ["path-loss"]
    assert list(found[7]) == ["first-nak-delayed"]


@pytest.mark.parametrize("is_snooping", [True, False])
def test_traffic_that_stops(testbed, is_snooping):
    bed = testbed(hosts=2)
    if is_snooping:
        # The switch snoops, but asks nobody again. The test makes it forget, to save minutes.
        bed.sh(
            0,
            "ip link set lan type bridge mcast_snooping 1"
            " mcast_query_response_interval 1 mcast_startup_query_count 1"
            " mcast_query_interval 100000 mcast_startup_query_interval 100000"
            " mcast_membership_interval 100000\n"
            "ip link set lan type bridge mcast_querier 1",
        )
    bed.sh(2, "echo 1 >/proc/sys/net/ipv4/igmp_qrv")
    listener = listen(bed, 2)
    arriving = bed.nft(2, "udp dport 7500 counter")
    sender = send(bed, duration="30s")
    listener.wait_for("Hearing")
    if is_snooping:
        reports = bed.nft(2, "meta l4proto igmp counter", hook="output")
        bed.sh(0, f"bridge mdb del dev lan port port2 grp {GROUP}")
        wait_until(lambda: GROUP in bed.sh(0, "bridge mdb show"), "a fresh join")
        assert reports.packets() > 0
        before = arriving.packets()
        wait_until(lambda: arriving.packets() > before, "traffic to come back")
    else:
        cut = bed.nft(2, "udp dport 7500 counter drop", hook="input")
        wait_until(lambda: cut.packets() > 150, "a dozen rounds to be dropped")
        listener.send_signal(signal.SIGINT)
    sender.send_signal(signal.SIGINT)

    found = verdict(listener)
    assert list(found) == ["traffic-stops"]
    assert ("fresh join" in found["traffic-stops"]["summary"]) == is_snooping
    assert ("querier" in str(found["traffic-stops"])) == is_snooping


def test_a_wrong_endpoint_and_a_hosts_own_firewall_are_named_and_cured(testbed):
    bed = testbed(hosts=8)
    wrong = {
        2: f"epgm://eth0;{GROUP}:7501",
        3: "epgm://eth0;239.192.0.2:7500",
        4: f"pgm://eth0;{GROUP}:7500",
    }
    bed.nft(5, "udp dport 7500 drop", hook="output")
    bed.nft(6, "udp dport 7500 drop", hook="input")
    bed.nft(7, "udp dport 7600 drop", hook="output")
    bed.nft(1, "ip saddr 10.77.0.8 udp dport 7500 drop", hook="input")
    listeners = {host: listen(bed, host, wrong.get(host, ENDPOINT)) for host in (*range(2, 7), 8)}
    walled = bed.spawn(7, PGMDOCTOR, "--json", "-s", "-d", "1s", f"epgm://eth0;{GROUP}:7600")
    send(bed).finish(None)
    for host in (*wrong, 6):
        listeners[host].send_signal(signal.SIGINT)
    found = {host: verdict(process) for host, process in listeners.items()}
    assert list(verdict(walled)) == list(found[5]) == ["own-firewall"]

    assert {fixed_endpoint(found[host]["nothing-arrives"]) for host in wrong} == {ENDPOINT}
    delete_listed_rule(bed, 5, found[5]["own-firewall"])
    delete_listed_rule(bed, 6, found[6]["nothing-arrives"])
    command = found[8]["naks-blocked"]["fix"].replace("sudo ", f"exec {BIN}/")
    dump = bed.spawn(1, "sh", "-c", command).wait_for("listening")
    listen(bed, 8)
    listeners = [listen(bed, host) for host in (2, 5, 6)]
    assert [verdict(process) for process in (send(bed), *listeners)] == [{}] * 4
    dump.wait_for("10.77.0.8:")


def test_each_end_alone_gives_up_and_says_so(testbed):
    bed = testbed(hosts=2)
    listener = listen(bed, 2, "epgm://eth0;239.192.0.9:7500", wait="200ms")
    assert list(verdict(send(bed, duration="1s"))) == ["no-listener"]
    assert list(verdict(listener)) == ["nothing-arrives"]
