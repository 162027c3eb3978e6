"""Faults that look like others. Each is named, or said to be unknown, and each fix is applied."""

import signal

import pytest

from clinic import (
    ENDPOINT,
    GROUP,
    PGMDOCTOR,
    PGMTOP,
    alarms,
    by_id,
    delete_listed_rule,
    fixed_endpoint,
    fixed_environment,
    report,
    sockets_of,
    start,
    verdict,
    wait_for_finding,
    wait_for_packets,
    wait_for_socket,
)
from harness import wait_until

EACH_TENTH = "udp dport 7500 udp length > 1000 numgen inc mod 10 == 9 drop"


def received(process, name, least):
    return wait_for_socket(process, lambda socket: socket["received"]["stats"][name] >= least)


def test_loss_at_the_sources_uplink_blames_no_receiver(testbed):
    bed = testbed(hosts=4)
    bed.nft(0, "udp dport 7500 numgen random mod 100 < 12 drop", device="port1")
    receivers = [start(bed, host, "receive") for host in (2, 3, 4)]
    sender = start(bed, 1, "send")
    wait_for_finding(sender, "shared-loss")
    socket = wait_for_socket(sender, lambda socket: socket["stats"]["repairs_sent"] > 200)
    assert "crybaby" not in str([socket["findings"], socket["receivers"]])
    causes = [alarms(sockets_of(each.pid)[0]["findings"])["network-loss"] for each in receivers]
    assert all(
        "miss the same" in each["cause"] or "cannot be told" in each["cause"] for each in causes
    )
    assert any("miss the same" in each["cause"] for each in causes)


def test_a_source_behind_its_own_firewall(testbed):
    bed = testbed(hosts=2)
    bed.nft(1, "udp dport 7500 drop", hook="output")
    receiver, sender = start(bed, 2, "receive"), start(bed, 1, "send", "rate=1Mbit")
    found = wait_for_finding(sender, "own-firewall")
    assert sockets_of(sender.pid)[0]["health"] == "problem"
    assert "own-firewall" in report(bed, 1)
    delete_listed_rule(bed, 1, found["own-firewall"])
    wait_for_packets(receiver, 1)


def test_a_receiver_whose_own_firewall_drops_its_naks(testbed):
    bed = testbed(hosts=2)
    bed.nft(2, "udp dport 7500 drop", hook="output")
    receiver = start(bed, 2, "receive", "retries=5")
    start(bed, 1, "send", "rate=2Mbit")
    wait_for_packets(receiver, 1)
    bed.nft(0, EACH_TENTH, device="port1")
    found = wait_for_finding(receiver, "data-lost")
    assert set(found) == {"own-firewall", "data-lost"}
    assert found["data-lost"]["fix"] == found["own-firewall"]["fix"]
    assert "messages" in found["data-lost"]["summary"]
    delete_listed_rule(bed, 2, found["own-firewall"])
    received(receiver, "repairs_received", 5)


def test_a_slow_reader_is_shown_in_seconds_and_a_faster_one_is_well(testbed):
    bed = testbed(hosts=2)
    receiver = start(bed, 2, "receive", "", 100_000)
    start(bed, 1, "send", "rate=2Mbit")
    found = wait_for_finding(receiver, "slow-reader")
    assert list(found) == ["slow-reader"]
    assert "read faster" in found["slow-reader"]["fix"]
    socket = sockets_of(receiver.pid)[0]
    stats = socket["received"]["stats"]
    sending = (stats["last_heard_us"] - stats["first_heard_us"]) / 1e6
    unread = sending * stats["window_packets"] / stats["data_packets"]
    assert socket["received"]["backlog_seconds"] == pytest.approx(unread, rel=0.5)
    assert "pgm_backlog_seconds{" in bed.run(2, PGMTOP, "--metrics").out
    receiver.send_signal(signal.SIGUSR1)
    wait_for_socket(receiver, lambda socket: socket["findings"] == [])


def test_a_slow_reader_with_small_windows(testbed):
    bed = testbed(hosts=3)
    options = "window=64KiB&rate=5Mbit"
    receiver = start(bed, 2, "receive", options, 10_000)
    unheeded = start(bed, 3, "receive", f"{options}&flow=on", 10_000)
    sender = start(bed, 1, "send", options)
    found = wait_for_finding(receiver, "data-lost")
    assert set(found) == {"slow-reader", "data-lost"}
    assert "slows the source and every other receiver" in found["slow-reader"]["cause"]
    already_on = wait_for_finding(unheeded, "data-lost")
    assert "the source lacks flow=on" in already_on["slow-reader"]["cause"]
    assert "export" not in str(already_on)
    assert "window-too-small" not in by_id(sockets_of(sender.pid)[0]["findings"])

    for process in (receiver, unheeded, sender):
        process.stop()
    env = fixed_environment(found["data-lost"])
    receiver = start(bed, 2, "receive", options, 10_000, env=env)
    sender = start(bed, 1, "send", options, env=env)
    held = wait_for_finding(sender, "flow-limited")
    assert list(held) == ["flow-limited"]
    assert "10.77.0.2" in held["flow-limited"]["cause"]
    assert received(receiver, "messages_delivered", 200)["losses"] == []


def test_a_program_that_stops_calling_the_library(testbed):
    bed = testbed(hosts=2)
    receiver = start(bed, 2, "receive", "service=off", 50_000_000)
    start(bed, 1, "send", "rate=100kbit&spm=20ms")
    assert list(wait_for_finding(receiver, "not-reading")) == ["not-reading"]
    receiver.send_signal(signal.SIGUSR1)
    wait_for_socket(receiver, lambda socket: socket["findings"] == [])


def test_a_source_held_by_its_own_rate(testbed):
    bed = testbed(hosts=1)
    limits = ["rate=200kbit", "total-rate=200kbit", "rate=200kbit&total-rate=300kbit"]
    for limit, sender in [(limit, start(bed, 1, "send", limit)) for limit in limits]:
        found = wait_for_finding(sender, "rate-limited")
        assert list(found) == ["rate-limited"]
        assert "% rate" in bed.run(1, PGMTOP, "-i", "200ms").out
        faster = start(bed, 1, "send", limit, env=fixed_environment(found["rate-limited"]))
        wait_for_socket(faster, lambda socket: socket["per_second"]["data_bytes_sent"] > 500_000)
        faster.stop()


def test_a_restarted_publisher_is_told_from_one_that_died_and_from_a_dead_path(testbed):
    bed = testbed(hosts=3)
    options = "rate=200kbit&spm=50ms"
    receiver, cut_off = start(bed, 2, "receive"), start(bed, 3, "receive")
    first = start(bed, 1, "send", options)
    for each in (receiver, cut_off):
        received(each, "spms_received", 3)
    bed.nft(3, "udp dport 7500 drop")
    first.stop()
    second = start(bed, 1, "send", options)
    assert list(wait_for_finding(receiver, "source-restarted")) == ["source-restarted"]
    unknown = wait_for_finding(cut_off, "source-silent")["source-silent"]
    assert "cannot be told" in unknown["cause"]
    assert "IGMP" not in str(unknown)

    start(bed, 3, "send", options)
    wait_for_socket(receiver, lambda socket: len(socket["sources"]) == 3)
    second.stop()
    wait_for_socket(receiver, lambda socket: "still a member" in str(socket["findings"]))


def test_where_nothing_is_heard_the_doctor_finds_the_stream(testbed):
    bed = testbed(hosts=7, second_lan=True)
    wrong = {
        2: f"epgm://eth0;{GROUP}:7501",
        3: "epgm://eth0;239.192.0.2:7500",
        4: f"epgm://eth1;{GROUP}:7500",
    }
    bed.nft(5, "udp dport 7500 drop", hook="input")
    bed.nft(0, "udp dport 7500 drop", hook="egress", device="port6")
    start(bed, 1, "send", "rate=500kbit&loop=off")
    endpoints = {host: wrong.get(host, ENDPOINT) for host in range(1, 7)}
    deaf = {host: start(bed, host, "receive", endpoint=each) for host, each in endpoints.items()}
    doctors = {
        host: bed.spawn(host, PGMDOCTOR, "--json", "-d", "500ms", each)
        for host, each in endpoints.items()
        if host != 6
    }
    found = {host: verdict(doctor)["nothing-heard"] for host, doctor in doctors.items()}
    assert {fixed_endpoint(found[host]) for host in wrong} == {ENDPOINT}
    assert fixed_endpoint(report(bed, 7, wrong[2], "300ms")["heard-elsewhere"]) == ENDPOINT
    assert "socket" not in report(bed, 6)

    neighbour = start(bed, 2, "receive", endpoint=fixed_endpoint(found[2]))
    wait_for_packets(neighbour, 1)
    delete_listed_rule(bed, 5, found[5])
    wait_for_packets(deaf[5], 1)
    start(bed, 1, "send", "rate=100kbit&loop=off", env=fixed_environment(found[1]))
    wait_for_packets(deaf[1], 1)

    assert fixed_endpoint(wait_for_finding(deaf[2], "nothing-heard")["nothing-heard"]) == ENDPOINT
    assert "cannot be told" in wait_for_finding(deaf[6], "nothing-heard")["nothing-heard"]["cause"]
    text = bed.run(6, PGMDOCTOR, "-d", "100ms", ENDPOINT, status=3).out
    assert "heard no source" in text
    assert "no fault" not in text


def test_blocked_naks_and_a_small_mtu_are_still_named_once_the_source_has_ended(testbed):
    bed = testbed(hosts=4)
    bed.nft(1, "ip saddr 10.77.0.2 udp dport 7500 drop", hook="input")
    bed.nft(2, EACH_TENTH)
    bed.sh(0, "ip link set port3 mtu 1400")
    bed.nft(4, "udp dport 7500 udp length > 1000 numgen inc mod 11 == 3 drop")
    # It has a stream of its own, for its NAKs would fetch all that the others miss.
    apart = "epgm://eth0;239.192.0.2:7501"
    narrow = start(bed, 3, "receive", "peer-expiry=1s", endpoint=apart)
    walled, lossy = start(bed, 2, "receive", "peer-expiry=1s"), start(bed, 4, "receive")
    options = "rate=2Mbit&linger=500ms&spm=100ms"
    for sender in [
        start(bed, 1, "send", options, 200, endpoint=each) for each in (ENDPOINT, apart)
    ]:
        sender.finish()
    for process, name in ((walled, "naks-unanswered"), (narrow, "repairs-missing")):
        found = wait_for_finding(process, "data-lost")
        assert sockets_of(process.pid)[0]["sources"][0]["state"] == "ended"
        assert set(found) == {name, "data-lost"}
        assert found["data-lost"]["fix"].startswith("pgmdoctor --listen")
    assert "small MTU" in found["repairs-missing"]["cause"]
    assert list(by_id(sockets_of(lossy.pid)[0]["findings"])) == ["network-loss"]

    listener = bed.spawn(3, PGMDOCTOR, "--json", "--listen", ENDPOINT).wait_for("Listening")
    bed.run(1, PGMDOCTOR, "--send", "-d", "1s", ENDPOINT, status=None)
    better = fixed_endpoint(verdict(listener)["large-packets-lost"])
    start(bed, 1, "send", better.split("?")[1], endpoint=apart)
    wait_for_packets(narrow, 100)


def test_a_receive_buffer_that_the_program_chose_too_small(testbed):
    bed = testbed(hosts=2)
    options = "receive-buffer=8KiB"

    def pause(receiver):
        arriving = bed.nft(2, "udp dport 7500 counter")
        wait_for_packets(receiver, 1)
        receiver.send_signal(signal.SIGSTOP)
        before = arriving.packets()
        wait_until(lambda: arriving.packets() > before + 20, "more than 8 KiB")
        found = report(bed, 2, f"{ENDPOINT}?{options}")
        receiver.send_signal(signal.SIGCONT)
        return found, wait_for_packets(receiver, arriving.packets())

    start(bed, 1, "send", "rate=500kbit")
    receiver = start(bed, 2, "receive", options)
    doctors, socket = pause(receiver)
    found = alarms(socket["findings"])
    assert list(found) == ["kernel-drops"]
    assert doctors["stalled-reader"]["fix"] == found["kernel-drops"]["fix"]
    assert "rmem_max" not in str([found, doctors["stalled-reader"]])
    assert "receive-buffer-small" not in report(
        bed, 2, fixed_endpoint(doctors["receive-buffer-small"])
    )
    receiver.stop()
    env = fixed_environment(found["kernel-drops"])
    assert pause(start(bed, 2, "receive", options, env=env))[1]["stats"]["kernel_drops"] == 0


def test_a_full_socket_is_told_from_a_queue_that_drops(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "tc qdisc add dev eth0 root tbf rate 10mbit burst 16kb limit 200kb")
    sender = start(bed, 1, "send", "rate=30Mbit&offload=off&send-buffer=16KiB")
    found = report(bed, 1, duration="500ms")
    assert "back-pressure" in found
    assert "udp-send-drops" not in found
    assert alarms(found.values()) == {}

    sender.stop()
    endpoint = f"{ENDPOINT}?rate=30Mbit&offload=off&send-buffer=2MiB"
    sender = start(bed, 1, "send", endpoint.split("?")[1])
    better = fixed_endpoint(report(bed, 1, endpoint, "500ms")["udp-send-drops"])
    sender.stop()
    wait_until(lambda: "backlog 0b" in bed.sh(1, "tc -s qdisc show dev eth0"), "an empty queue")
    start(bed, 1, "send", better.split("?")[1])
    assert alarms(report(bed, 1, better, "500ms").values()) == {}


def test_a_filter_on_the_interface_does_not_pass_for_a_full_socket(testbed):
    bed = testbed(hosts=1)
    bed.nft(1, "udp dport 7500 drop", hook="egress")
    start(bed, 1, "send", "rate=2Mbit&offload=off")
    found = report(bed, 1, duration="500ms")
    assert "back-pressure" not in found
    delete_listed_rule(bed, 1, alarms(found.values())["udp-sends-fail"])
    assert "udp-sends-fail" not in report(bed, 1, duration="200ms")


@pytest.mark.parametrize(
    ("limit", "name"),
    [("window=10", "window-too-small"), ("repair-rate=100kbit", "repairs-limited")],
)
def test_a_source_whose_own_limit_stops_repairs(testbed, limit, name):
    bed = testbed(hosts=2, delay=10)
    bed.nft(2, "udp dport 7500 udp length > 1000 numgen inc mod 20 == 19 drop")
    receiver, sender = start(bed, 2, "receive"), start(bed, 1, "send", limit)
    found = wait_for_finding(sender, name)
    assert "naks-unanswered" not in by_id(received(receiver, "naks_sent", 20)["findings"])
    for process in (receiver, sender):
        process.stop()
    receiver = start(bed, 2, "receive")
    sender = start(bed, 1, "send", limit, env=fixed_environment(found[name]))
    assert received(receiver, "repairs_received", 50)["losses"] == []
    assert name not in by_id(sockets_of(sender.pid)[0]["findings"])
