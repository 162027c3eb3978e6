"""Faults under real streams, as pgmtop and pgmdoctor see them from outside the programs."""

import json
import signal
import sys
from pathlib import Path

from clinic import (
    ENDPOINT,
    PGMDOCTOR,
    alarms,
    examine,
    sockets_of,
    start,
    verdict,
    wait_for_alarm,
    wait_for_packets,
    wait_for_socket,
)
from harness import COMPAT_LIB, wait_until

ZEROMQ = """
import sys, time, zmq
sends = sys.argv[1] == "send"
socket = zmq.Context().socket(zmq.PUB if sends else zmq.SUB)
socket.rate = 10000
socket.connect(sys.argv[2])
if not sends:
    socket.subscribe(b"")
for _ in range(3000):
    time.sleep(0.01)
    socket.send(b"news") if sends else socket.recv()
"""


def test_a_healthy_stream_gets_no_alarm_and_a_probe_leaves_it_alone(testbed):
    bed = testbed(hosts=2)
    receiver, sender = start(bed, 2, "receive"), start(bed, 1, "send", "rate=1Mbit")
    listener = bed.spawn(2, PGMDOCTOR, "--json", "--listen", ENDPOINT).wait_for("Listening")
    assert verdict(bed.spawn(1, PGMDOCTOR, "--json", "--send", "-d", "1.5s", ENDPOINT)) == {}
    assert verdict(listener) == {}
    assert f"ops_stream ({receiver.pid}) has it open" in listener.out
    assert f"({sender.pid})" not in listener.out, "that socket is on another host"

    received = wait_for_packets(receiver, 50)
    assert [source["address"] for source in received["sources"]] == ["10.77.0.1"]
    assert received["stats"]["dropped_foreign"] > 0
    assert received["findings"] == []
    sent = wait_for_socket(sender, lambda socket: socket["stats"]["rate_limited_us"] > 0)
    assert (sent["role"], sent["receivers"]) == ("send", [])
    assert [(each["severity"], each["id"]) for each in sent["findings"]] == [
        ("note", "rate-limited")
    ]
    assert sent["tsi"] == received["sources"][0]["tsi"]


def test_a_late_receiver_that_fetches_history_gets_no_alarm(testbed):
    bed = testbed(hosts=2)
    sender = start(bed, 1, "send", "rate=10Mbit&history=on")
    wait_for_socket(sender, lambda socket: socket["stats"]["data_packets_sent"] > 200)
    receiver = start(bed, 2, "receive")
    late = wait_for_socket(receiver, lambda s: s["received"]["stats"]["repairs_received"] > 200)
    assert late["received"]["stats"]["history_gaps"] > 200
    assert late["findings"] == []
    assert alarms(sockets_of(sender.pid)[0]["findings"]) == {}


def test_a_crybaby_is_named_first_and_its_own_host_blames_the_network(testbed):
    bed = testbed(hosts=4)
    for host, percent in ((2, 1), (3, 40), (4, 1)):
        bed.nft(host, f"udp dport 7500 numgen random mod 100 < {percent} drop")
    receivers = {host: start(bed, host, "receive") for host in (2, 3, 4)}
    sender = start(bed, 1, "send", "rate=10Mbit")

    sent = wait_for_alarm(sender, "crybaby")
    assert sent["receivers"][0]["address"] == "10.77.0.3"
    assert [each["address"] for each in sent["receivers"] if "crybaby" in each["flags"]] == [
        "10.77.0.3"
    ]
    assert "10.77.0.3" in examine(bed, 1)["crybaby"]["summary"]
    crybaby = wait_for_socket(receivers[3], lambda s: sum(s["received"]["repair_times"]) > 100)
    assert "network-loss" in alarms(crybaby["findings"])
    assert 30 < crybaby["sources"][0]["missed_percent"] < 50
    assert crybaby["stats"]["kernel_drops"] == 0


def test_a_firewall_on_naks_and_a_small_mtu_are_told_apart(testbed):
    bed = testbed(hosts=3)
    bed.nft(1, "ip saddr 10.77.0.2 udp dport 7500 drop", hook="input")
    bed.nft(2, "udp dport 7500 numgen inc mod 10 == 9 drop")
    walled = start(bed, 2, "receive", "retries=5")
    start(bed, 1, "send", "rate=5Mbit")
    wait_for_alarm(walled, "naks-unanswered")
    loss = wait_for_alarm(walled, "data-lost")["losses"][0]
    assert (loss["address"], loss["causes"]) == ("10.77.0.1", ["retries-spent"])

    bed.sh(0, "ip link set port3 mtu 1400")
    narrow = wait_for_alarm(start(bed, 3, "receive"), "repairs-missing")
    assert "naks-unanswered" not in alarms(narrow["findings"])


def test_a_clamped_buffer_with_a_stalled_reader(testbed):
    bed = testbed(hosts=2)
    wanted = 2 * int(Path("/proc/sys/net/core/rmem_max").read_text())
    receiver = start(bed, 2, "receive", f"receive-buffer={wanted}")
    sender = start(bed, 1, "send", "rate=200Mbit")
    wait_for_packets(receiver, 1)
    receiver.send_signal(signal.SIGSTOP)

    wait_until(lambda: "stalled-reader" in examine(bed, 2), "the buffer to overflow")
    found = examine(bed, 2, f"{ENDPOINT}?receive-buffer={wanted}")
    assert {"stopped", "stalled-reader", "receive-buffer-clamped"} <= set(found)
    receiver.send_signal(signal.SIGCONT)
    found = alarms(wait_for_alarm(receiver, "kernel-drops")["findings"])
    sender.stop()
    assert f"net.core.rmem_max={wanted}" in found["kernel-drops"]["fix"]
    assert "network-loss" not in found


def test_unchanged_zeromq_programs_are_shown(testbed):
    bed = testbed(hosts=2)
    environment = {"LD_LIBRARY_PATH": COMPAT_LIB}
    subscriber, publisher = (
        bed.spawn(host, sys.executable, "-c", ZEROMQ, role, ENDPOINT, env=environment)
        for host, role in ((2, "receive"), (1, "send"))
    )
    received = wait_for_packets(subscriber, 5)
    sent = wait_for_socket(publisher, lambda socket: socket["stats"]["data_packets_sent"] >= 5)
    assert (sent["role"], received["role"]) == ("send", "receive")
    assert sent["endpoint"].split("?")[0] == ENDPOINT
    report = json.loads(bed.run(2, PGMDOCTOR, "--json", "-d", "0", ENDPOINT).out)
    assert any(f"({subscriber.pid})" in each["summary"] for each in report["findings"])
