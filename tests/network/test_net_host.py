"""The host is not as it was assumed: it is renumbered, unplugged, walled in, or forks."""

import contextlib
import json
import os
import resource
from pathlib import Path

import pytest

from harness import TEST_BIN, wait_until
from nodes import (
    FOR_EVER,
    GROUP,
    Event,
    address,
    both_schemes,
    both_versions,
    classic,
    endpoint,
    lose,
    receiver,
    sender,
    udp_data,
)

STEADY = "rate=5Mbit&spm=100ms&events=on&linger=1s"


def renumber(bed, host, old, new, version=4):
    prefix, flags = (24, "") if version == 4 else (64, "nodad")
    bed.sh(host, f"ip address del {address(old, version)}/{prefix} dev eth0")
    bed.sh(host, f"ip address add {address(new, version)}/{prefix} dev eth0 {flags}")


def unplug(bed, port, interface):
    """The kernel tells host 1 up to a second later."""
    bed.sh(0, f"ip link set {port} down")
    wait_until(lambda: "state UP" not in bed.sh(1, f"ip link show {interface}"), "no carrier")


def repairs_go_on(listener):
    known = listener.report().sources[0].repairs_received
    listener.until(lambda report: report.sources[0].repairs_received > known + 10, "repairs")


@both_schemes
@both_versions
def test_a_stream_goes_on_when_either_end_gets_another_address(testbed, scheme, version):
    bed = testbed(loss=5)
    where = endpoint(f"flow=on&{STEADY}", version, scheme)
    listener = receiver(bed, 2, where)
    source = sender(bed, 1, where).send(FOR_EVER, 200)
    listener.gets_more()
    for host, old, new in [(1, 1, 51), (2, 2, 52), (1, 51, 61), (1, 61, 1)]:
        renumber(bed, host, old, new, version)
        listener.gets_more(300)
        repairs_go_on(listener)
    listener.gets(source.stop())
    assert len(source.do("finish").report().receivers) == 1


def test_a_libpgm_source_with_a_new_address_hears_naks_while_it_idles(testbed):
    bed = testbed(loss=10)
    where = classic("rate=50Mbit&events=on")
    listener = receiver(bed, 2, where)
    source = sender(bed, 1, where).read().send(50)
    listener.gets(50)
    renumber(bed, 1, 1, 51)
    source.send(200)
    listener.gets(250)


def test_a_source_returns_to_the_address_that_it_opened_with(testbed):
    bed = testbed(loss=5)
    bed.sh(1, "ip address add 192.168.9.1/24 dev eth0")
    listener = receiver(bed, 2, endpoint(f"source={address(1)}"))
    source = sender(bed, 1, endpoint(STEADY, interface=address(1))).send(FOR_EVER, 200)
    listener.gets_more()
    bed.sh(1, f"ip address del {address(1)}/24 dev eth0")
    source.process.wait_for("going on from 192.168.9.1")
    bed.sh(1, f"ip address add {address(1)}/24 dev eth0")
    listener.gets_more(300)
    listener.gets(source.stop())


def test_a_unicast_source_goes_on_from_its_new_address(testbed):
    bed = testbed(loss=5)
    listener = receiver(bed, 2, endpoint("unicast=on"))
    source = sender(bed, 1, endpoint(f"to={address(2)}&{STEADY}")).send(FOR_EVER, 200)
    listener.gets_more()
    repairs_go_on(listener)
    renumber(bed, 1, 1, 51)
    listener.gets_more(300)
    listener.gets(source.stop())


@both_versions
def test_sockets_on_one_host_go_on_talking_when_its_cable_is_pulled(testbed, version):
    bed = testbed()
    remote = receiver(bed, 2, endpoint(STEADY, version))
    local = receiver(bed, 1, endpoint(f"drop=5%&{STEADY}", version))
    source = sender(bed, 1, endpoint(STEADY, version)).read().send(FOR_EVER, 200)
    local.gets_more()
    bed.sh(0, "ip link set port1 down")
    assert source.has_event(Event.LINK_DOWN).link_down == 1
    local.gets_more(300)
    repairs_go_on(local)
    bed.sh(0, "ip link set port1 up")
    source.has_event(Event.LINK_UP)
    sent = source.stop()
    local.gets(sent)
    remote.gets(sent)


def test_a_stream_that_ends_with_its_cable_out_has_failed(testbed):
    bed = testbed(hosts=1)
    local = receiver(bed, 1, endpoint())
    source = sender(bed, 1, endpoint(STEADY)).read()
    unplug(bed, "port1", "eth0")
    source.send(FOR_EVER, 200).has_event(Event.LINK_DOWN)
    local.gets_more()
    local.gets(source.stop())
    assert "the link is down" in source.ask("finish").error


def test_a_local_receiver_on_another_port_does_not_keep_a_source_from_waiting(testbed):
    bed = testbed(hosts=1)
    receiver(bed, 1, endpoint().replace("7500", "7999"))
    unplug(bed, "port1", "eth0")
    source = sender(bed, 1, endpoint(STEADY)).read().send(5)
    assert source.has_event(Event.LINK_DOWN).send_calls == 0


def test_a_dead_second_path_does_not_hide_the_firewall(testbed):
    bed = testbed(hosts=1, second_lan=True)
    unplug(bed, "spare1", "eth1")
    bed.nft(1, f"ip daddr {GROUP} drop", hook="output")
    source = sender(bed, 1, endpoint("redundant=eth1&linger=100ms"))
    assert "firewall" in source.send(5).ask("finish").error


def test_a_signal_ends_a_libpgm_send_that_waits_for_a_dead_link(testbed):
    bed = testbed(hosts=1)
    bed.sh(0, "ip link set port1 down")
    program = bed.spawn(1, TEST_BIN / "compat/ours_lifecycle", "dead-link")
    assert "send => error" in program.finish().out.lower()


def test_a_forked_child_takes_no_naks(testbed):
    bed = testbed()
    lose(bed, 2, 5)
    listener = receiver(bed, 2, endpoint())
    source = sender(bed, 1, endpoint())
    sender(bed, 1, endpoint()).do("fork").do("close")
    source.send(500)
    listener.gets(500)


def descriptors(pid):
    """What each open descriptor of a process stands for."""
    found = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[int(path.name)] = os.readlink(path)
    return found


def test_a_forked_child_keeps_nothing_of_a_sockets_own_threads(testbed, tmp_path):
    options = f"cpu={min(os.sched_getaffinity(0))}&journal={tmp_path}/journal"
    parent = sender(testbed(hosts=1), 1, endpoint(options)).do("fork").process.pid
    child = Path(f"/proc/{parent}/task/{parent}/children").read_text().strip()
    of_threads = {"anon_inode:[eventpoll]", "anon_inode:[timerfd]"}
    assert of_threads <= set(descriptors(parent).values())
    wait_until(
        lambda: of_threads.isdisjoint(descriptors(child).values()), lambda: descriptors(child)
    )


def test_an_idle_receiver_rejoins_though_it_could_not_list_the_interfaces_at_first(testbed):
    bed = testbed(hosts=1)
    listener = receiver(bed, 1, endpoint())
    pid = listener.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    first_free = min(set(range(1000)) - set(descriptors(pid)))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    bed.sh(1, "ip link delete eth0")
    bed.replace_interface(1, "index 50")
    listener.process.wait_for("cannot list the network interfaces")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    bed.wait_joined(1, GROUP)


def test_a_socket_that_blocks_a_host_hands_on_its_naks_for_another_source(testbed):
    bed = testbed()
    lose(bed, 2, 5)
    listener = receiver(bed, 2, endpoint())
    source = sender(bed, 1, endpoint())
    blocking = sender(bed, 1, endpoint(f"block={address(2)}"))
    source.send(500)
    listener.gets(500)
    assert blocking.report().packets_received > 0, "the kernel must give the NAKs to this one"


@pytest.mark.parametrize("match", [f"ip daddr {GROUP}", udp_data("4, 5")], ids=["all", "data"])
def test_a_stream_that_the_hosts_firewall_keeps_in_has_failed(testbed, match):
    bed = testbed(hosts=1)
    bed.nft(1, f"{match} drop", hook="output")
    outcome = sender(bed, 1, endpoint("linger=100ms")).send(5).ask("finish")
    assert not outcome.ok
    assert "firewall" in outcome.error


def test_a_firewall_that_refuses_only_some_packets_does_not_fail_the_stream(testbed):
    bed = testbed()
    bed.nft(1, f"ip daddr {GROUP} numgen inc mod 10 == 5 drop", hook="output")
    listener = receiver(bed, 2, endpoint())
    sender(bed, 1, endpoint("batch=off")).send(100).do("finish")
    listener.gets(100)


@pytest.mark.parametrize(("queue", "size"), [(1000, 1400), (1000, 16), (100, 1400)])
def test_an_automatic_send_buffer_does_not_outgrow_the_interfaces_queue(testbed, queue, size):
    bed = testbed()
    bed.sh(
        1,
        f"""ip link set eth0 txqueuelen {queue}
        tc qdisc add dev eth0 root handle 1: tbf rate {size * 35 + 2000}kbit burst 16kb limit 1mb
        tc qdisc add dev eth0 parent 1:1 pfifo limit {queue}""",
    )
    listener = receiver(bed, 2, endpoint())
    sender(bed, 1, endpoint("rate=200Mbit&offload=off")).send(4000, size)
    listener.gets(4000)
    queues = json.loads(bed.sh(1, "tc -s -j qdisc show dev eth0"))
    assert [each["drops"] for each in queues] == [0, 0]
    assert queues[0]["overlimits"] > 0


def test_a_full_queue_starves_none_of_16_destinations_under_congestion_control(testbed):
    bed = testbed(hosts=17)
    hosts = range(2, 18)
    bed.sh(1, "tc qdisc add dev eth0 root tbf rate 200mbit burst 16kb limit 10mb")
    listeners = [receiver(bed, host, endpoint("unicast=on&congestion=on")) for host in hosts]
    everyone = ",".join(address(host) for host in hosts)
    options = f"congestion=on&rate=unlimited&send-buffer=30000&spm=5ms&to={everyone}"
    source = sender(bed, 1, endpoint(options)).send(1000, 1400)
    for node in listeners:
        assert node.gets(1000).sources[0].duplicates <= source.report().repairs_sent < 100
