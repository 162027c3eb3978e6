"""Hosts and mistakes that make OpenPGM fail, met by a binary that was built for it."""

import sys

import pytest

from libpgm import (
    AGAIN,
    IF,
    INVAL,
    NODEV,
    NONAME,
    NOTUNIQ,
    ON_OURS,
    PERM,
    SOCKET,
    replace_files,
    results,
    unchanged,
)

NO_RAW_SOCKETS = ("setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw")
SECOND_INTERFACE = """
    ip link add eth1 type veth peer name stub; ip link set eth1 up; ip link set stub up
    ip address add 10.88.0.1/24 dev eth1
    until ip link show eth1 | grep -q 'state UP'; do sleep 0.02; done
"""
# libzmq opens the PGM socket in its own thread, after connect() has returned.
ZEROMQ = """
import os, sys, time, zmq
publisher = zmq.Context().socket(zmq.PUB)
publisher.rate = int(sys.argv[2])
publisher.linger = 0
try:
    publisher.connect(sys.argv[1])
    while os.system("ss -Hua 'sport = 5001' | grep -q ."):
        time.sleep(0.01)
    print("connected")
except zmq.ZMQError as error:
    print("refused:", error)
publisher.close()
publisher.context.term()
"""


def transfer(bed, network, *flags, count=20, receiver_network=None):
    receiver = unchanged(bed, 2, "peer", "recv", receiver_network or network, count, *flags)
    receiver.wait_for("open")
    source = unchanged(bed, 1, "peer", "send", network, count, *flags)
    receiver.finish().wait_for(f"received {count}")
    source.stop()


def refusal(bed, network, *flags, **options):
    return unchanged(bed, 1, "peer", "open", network, 0, *flags, **options).finish(1).out


def zeromq(bed, endpoint, rate=100):
    """What libzmq makes of the endpoint. It aborts on any error that it does not expect."""
    command = [sys.executable, "-c", ZEROMQ, endpoint, rate]
    return bed.run(1, *command, env=ON_OURS | {"PGM_MIN_LOG_LEVEL": "WARNING"})


def test_an_interface_name_never_goes_to_dns(testbed):
    bed = testbed(hosts=2)
    replace_files(
        bed,
        nsswitch_conf="hosts: files dns\nnetworks: files dns\n",
        resolv_conf="nameserver 10.77.0.2\noptions timeout:1 attempts:1\n",
    )
    queries = bed.nft(1, "meta l4proto { udp, tcp } th dport 53 counter", hook="output")

    transfer(bed, "eth0;239.192.1.1")
    for missing in ("eth9", "eth0.100", "eth0:1", "10.77.0.300"):
        message = refusal(bed, f"{missing};239.192.1.1")
        assert message.startswith(f"error {IF}/{NODEV}")
        assert missing in message
        assert "eth0 (10.77.0.1, fd77::1" in message
    assert f"error {IF}/{NONAME}" in refusal(bed, "eth0;239.192.1.256")
    assert queries.packets() == 0

    assert f"error {IF}/{AGAIN}" in refusal(bed, "host.example;239.192.1.1")
    assert queries.packets() > 0


def test_names_of_labels_and_networks(testbed, tmp_path):
    bed = testbed(hosts=1)
    bed.sh(1, SECOND_INTERFACE + "ip address add 10.99.0.1/24 dev eth0 label eth0:feed")
    networks = tmp_path / "networks"
    networks.write_bytes(b"# ours\r\nbackup 10.88.0 Spare # eth0\r\n\r\nquotes\t239.6.6.6")
    names = ["eth0:feed", "spare;quotes", "quotes", "10/8", "eth1;ff08::1%eth0", "a;b;c;d"]
    found = results(unchanged(bed, 1, "addresses", *names, env={"PGM_NETDB": networks}))
    assert "send(eth0 10.99.0.1 239.192.0.1)" in found["eth0:feed"]
    assert "send(eth1 10.88.0.1 239.6.6.6)" in found["spare;quotes"]
    assert "send(any 10.77.0.1 239.6.6.6)" in found["quotes"]
    assert found["10/8"] == f"error {IF}/{NOTUNIQ}"
    assert found["eth1;ff08::1%eth0"].startswith(f"error {IF}/")
    assert found["a;b;c;d"] == f"error {IF}/{INVAL}"


def test_no_interface_named_and_no_route(testbed):
    bed = testbed(hosts=2)
    for host in (1, 2):
        bed.sh(host, "ip route del 224.0.0.0/4")
    transfer(bed, "239.192.1.1")

    bed.sh(1, SECOND_INTERFACE)
    message = refusal(bed, "239.192.1.1")
    assert message.startswith(f"error {IF}/{NOTUNIQ}")
    assert "eth0 (10.77.0.1)" in message
    assert "eth1 (10.88.0.1)" in message
    assert "refused" in zeromq(bed, "epgm://239.192.1.1:5001").out

    bed.sh(1, "ip route add default dev eth1; ip route add 239.192.1.1 dev eth0")
    transfer(bed, "239.192.1.1")


def test_loopback_is_the_default_only_on_a_host_with_nothing_else(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip link set eth0 down")
    assert "eth0 (10.77.0.1; down)" in refusal(bed, "239.192.1.1")
    bed.sh(1, "ip link del eth0")
    alone = unchanged(bed, 1, "peer", "both", "239.192.1.1", 5).finish()
    assert "received 5" in alone.out
    assert "only lo has an address" in alone.err


def test_a_program_that_starts_before_its_link(testbed):
    bed = testbed(hosts=2)
    bed.sh(2, "ip link set eth0 down")
    receiver = unchanged(bed, 2, "peer", "recv", "eth0;239.192.1.1", 20).wait_for("open")
    bed.sh(
        2, "ip link set eth0 up; until ip link show eth0 | grep -q 'state UP'; do sleep 0.02; done"
    )
    unchanged(bed, 1, "peer", "send", "eth0;239.192.1.1", 20)
    assert "received 20" in receiver.finish().out


def test_raw_mode_without_the_capability(testbed):
    bed = testbed(hosts=1)
    message = refusal(bed, "eth0;239.192.1.1", "raw", wrapper=NO_RAW_SOCKETS)
    assert message.startswith(f"error {SOCKET}/{PERM}")
    assert "CAP_NET_RAW" in message


def test_a_group_that_is_not_multicast(testbed):
    bed = testbed(hosts=1)
    for group in ("10.77.0.255", "255.255.255.255", "10.77.0.2", "fd77::2"):
        message = refusal(bed, f"eth0;{group}")
        assert message.startswith(f'error {IF}/{INVAL}: "{group}" is not a multicast group')
    assert "refused" in zeromq(bed, "epgm://eth0;10.77.0.255:5001").out


def test_a_host_with_ipv6_only(testbed):
    bed = testbed(hosts=2)
    for host in (1, 2):
        bed.sh(host, "ip -4 address flush dev eth0; ip -4 address flush dev lo")
    for network in ("eth0;ff08::1", "eth0", "", "[ff08::1]", "ff08::1%eth0", "fd77::/64;ff02::77"):
        transfer(bed, network)
    transfer(bed, "fd77::1;ff08::1", receiver_network="[fd77::2];[ff08::1]")
    assert "eth0 has no IPv4 address" in refusal(bed, "eth0;239.192.1.1")
    assert "connected" in zeromq(bed, "epgm://eth0;[ff08::1]:5001").out


def test_loss_is_repaired_between_link_local_addresses(testbed):
    bed = testbed(hosts=2)
    for host in (1, 2):
        bed.sh(host, f"ip address flush dev eth0; ip address add fe80::{host}/64 dev eth0 nodad")
    dropped = bed.nft(2, "meta l4proto udp numgen inc mod 7 == 5 counter drop")
    transfer(bed, "fe80::1%eth0;ff08::1%eth0", count=100, receiver_network="eth0;ff08::1")
    assert dropped.packets() > 5


@pytest.mark.parametrize("prepare", ["true", "echo 'cpu MHz : 0.000' >/proc/cpuinfo"])
def test_no_proc_or_a_cpu_of_0_mhz(testbed, prepare):
    script = f'mount -t tmpfs tmpfs /proc && {prepare} && exec "$@"'
    wrapper = ("unshare", "--mount", "sh", "-c", script, "sh")
    arguments = ("peer", "both", "eth0;239.192.1.1", 5)
    peer = unchanged(testbed(hosts=1), 1, *arguments, wrapper=wrapper, env={"PGM_TIMER": "TSC"})
    assert "received 5" in peer.finish().out


def test_loss_is_repaired_with_the_default_udp_ports(testbed):
    bed = testbed(hosts=2)
    dropped = bed.nft(2, "udp dport 3056 numgen inc mod 7 == 5 counter drop")
    transfer(bed, "eth0;239.192.1.1", "default-ports", count=100)
    assert dropped.packets() > 5


def test_a_negative_or_absurd_rate_is_named_in_the_log(testbed):
    bed = testbed(hosts=1)
    for rate in (-5, -2_000_000):
        peer = unchanged(bed, 1, "peer", "both", "eth0;239.192.1.1", 5, f"rate={rate}").finish()
        assert str(rate) in peer.err
    overflowed = zeromq(bed, "epgm://eth0;239.192.1.1:5001", rate=20_000_000)
    assert "connected" in overflowed.out
    assert str(20_000_000 * 1000 // 8 - 2**32) in overflowed.err
