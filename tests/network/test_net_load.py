"""Loss and load against the real kernel, with parity and with congestion control."""

import statistics
from pathlib import Path

import pytest

from harness import wait_until
from nodes import (
    FOR_EVER,
    Cause,
    Event,
    address,
    endpoint,
    events,
    lose,
    opened,
    receiver,
    sender,
    udp_data,
)

STOCK_BUFFERS = "send-buffer=106496&receive-buffer=106496"
HEADERS = 52
NO_FEEDBACK = 3


def typical_rate(arrivals, size, span):
    """Bits a second, as the median over spans of messages, which a stalled machine cannot move."""
    nanoseconds = statistics.median(b - a for a, b in zip(arrivals, arrivals[span:], strict=False))
    return span * (size + HEADERS) * 8e9 / nanoseconds


def peak_memory(node):
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


@pytest.mark.parametrize("nonblock", ["off", "on"])
@pytest.mark.parametrize(
    ("rate", "size", "count", "span"),
    [(10_000, 8, 50, 8), (1_000_000, 200, 250, 50), (100_000_000, 1400, 4000, 400)],
)
def test_data_arrives_at_the_set_rate(testbed, rate, size, count, span, nonblock):
    bed = testbed()
    listener = receiver(bed, 2, endpoint(f"timestamps=on&{STOCK_BUFFERS}"))
    source = sender(bed, 1, endpoint(f"rate={rate}bit&nonblock={nonblock}&{STOCK_BUFFERS}"))
    # A busy machine can only make it slower, so one good stretch shows that the rate is right.
    for rounds in range(1, 11):
        source.send(count, size)
        listener.gets(count * rounds)
        measured = typical_rate(listener.ask("arrivals")[-count * 2 // 5 :], size, span)
        if measured == pytest.approx(rate, rel=0.03):
            break
    assert measured == pytest.approx(rate, rel=0.03)


def test_a_run_of_500_packets_is_repaired_for_ten_receivers_on_a_host(testbed):
    bed = testbed()
    dropped = bed.nft(2, f"{udp_data()} @th,192,32 5000-5499 counter drop")
    listeners = [receiver(bed, 2, endpoint()) for _ in range(10)]
    sender(bed, 1, endpoint("rate=200Mbit")).send(10_000, 2000)
    for node in listeners:
        assert node.gets(10_000).sources[0].repairs_received >= 500
    assert dropped.packets() == 500


def test_a_blackout_longer_than_the_window_is_one_loss_report(testbed):
    bed = testbed()
    listener = receiver(bed, 2, endpoint())
    source = sender(bed, 1, endpoint("rate=5Mbit&window=500")).send(FOR_EVER, 200)
    listener.gets_more()
    blackout = lose(bed, 2, 100)
    goal = source.report().sent + 1000
    source.until(lambda report: report.sent > goal, "the window to move on")
    sent = source.stop()
    blackout.remove()
    source.send(1, 200)
    report = listener.until(lambda report: report.next == sent + 1, "the last message")
    (loss,) = events(report, Event.LOSS)
    assert loss.causes & Cause.OUT_OF_WINDOW
    assert report.received + loss.count == sent + 1


def test_a_packet_that_never_comes_costs_bounded_memory(testbed):
    bed = testbed(offload=True)
    bed.nft(2, f"{udp_data('4, 5')} @th,192,32 10 drop")
    listener = receiver(bed, 2, endpoint("window=1000000&max-memory=16MiB&retries=255"))
    source = sender(bed, 1, endpoint("rate=800Mbit&window=256MiB"))
    for _ in range(11):
        source.send(1, 1400).sent()
    source.send(50_000, 1400)
    report = listener.until(lambda report: report.next == 50_011, "the last message")
    losses = events(report, Event.LOSS)
    assert losses[0].sqn == 10
    assert report.received + sum(loss.count for loss in losses) == 50_011
    assert peak_memory(listener) < 32 << 20


def test_a_burst_into_a_stock_buffer_says_why_data_was_lost(testbed):
    bed = testbed()
    listener = opened(bed, 2, "recv", endpoint(f"passive=on&service=off&{STOCK_BUFFERS}"))
    source = sender(bed, 1, endpoint("rate=unlimited&batch=off"))
    source.send(1500, 1400).sent()
    report = listener.read().has_event(Event.LOSS)
    (loss, *_) = events(report, Event.LOSS)
    assert loss.causes & Cause.KERNEL_DROPS
    assert loss.causes & Cause.PASSIVE
    assert report.kernel_drops > 1000


def test_the_counters_name_the_lossy_receiver_and_its_sources(testbed):
    bed = testbed(hosts=5)
    lose(bed, 5, 20)
    *clean, lossy = [receiver(bed, host, endpoint()) for host in (3, 4, 5)]
    sources = [sender(bed, host, endpoint("rate=30Mbit")).send(1000, 500) for host in (1, 2)]
    repaired = {peer.address: peer.repairs_received for peer in lossy.gets(2000).sources}
    assert sorted(repaired) == [address(1), address(2)]
    assert min(repaired.values()) > 100
    for node in clean:
        assert [peer.gaps for peer in node.gets(2000).sources] == [0, 0]
    for source in sources:
        assert [peer.address for peer in source.report().receivers if peer.naks] == [address(5)]


def test_parity_on_demand_serves_different_losses_at_once(testbed):
    bed = testbed(hosts=9, loss=5)
    listeners = [receiver(bed, host, endpoint()) for host in range(2, 10)]
    source = sender(bed, 1, endpoint("rate=100Mbit&fec=32")).send(2001, 8, 3000)
    reports = [node.gets(2001).sources[0] for node in listeners]
    assert all(report.rebuilt_from_parity > 0 for report in reports)
    assert source.report().parity_sent < sum(report.rebuilt_from_parity for report in reports)


@pytest.mark.parametrize("options", ["", "bundle=on&bundle-size=600"])
def test_a_receiver_with_no_way_back_lives_on_proactive_parity(testbed, options):
    bed = testbed()
    bed.nft(2, "meta l4proto udp drop", hook="output")
    bed.nft(2, f"{udp_data()} numgen inc mod 10 == 5 drop")
    listener = receiver(bed, 2, endpoint("passive=on"))
    sender(bed, 1, endpoint(f"rate=50Mbit&fec=16+4&{options}")).send(1003, 8, 2000)
    assert listener.gets(1003).sources[0].rebuilt_from_parity > 50


def test_congestion_control_finds_a_bottleneck(testbed):
    bed = testbed(rate="40mbit", delay=1)
    listener = receiver(bed, 2, endpoint())
    source = sender(bed, 1, endpoint("congestion=on")).send(4000, 1400)
    listener.gets(4000)
    report = source.report()
    assert report.acks_received > 0
    assert report.congested_us > 0
    assert report.repairs_sent < 400


def test_the_group_goes_on_when_the_acker_dies(testbed):
    bed = testbed(hosts=3)
    bed.sh(0, "tc qdisc add dev port3 root tbf rate 10mbit burst 16kb latency 20ms")
    bed.sh(0, "tc qdisc add dev port2 root tbf rate 50mbit burst 16kb latency 20ms")
    fast, slow = [receiver(bed, host, endpoint()) for host in (2, 3)]
    source = sender(bed, 1, endpoint("congestion=on")).send(FOR_EVER, 1400)
    slow.gets_more(300)
    slow.process.stop()
    fast.gets_more(2000)
    fast.gets(source.stop())


def test_with_no_feedback_the_sender_falls_back_and_says_so(testbed):
    bed = testbed()
    bed.nft(1, "meta l4proto udp drop")
    listener = receiver(bed, 2, endpoint("timestamps=on"))
    source = sender(bed, 1, endpoint("congestion=on&fallback-rate=8Mbit")).send(FOR_EVER, 948)
    report = source.until(lambda report: report.congestion_state == NO_FEEDBACK, "the fallback")
    assert report.rate_limit == 1_000_000
    listener.gets_more(400)
    assert 4e6 < typical_rate(listener.ask("arrivals")[-300:], 948, 100) < 8.4e6


def test_the_sender_waits_for_a_slow_reader(testbed):
    bed = testbed()
    small = "congestion=on&window=200"
    slow = opened(bed, 2, "recv", endpoint(small)).read(pause_us=200)
    source = sender(bed, 1, endpoint(f"rate=80Mbit&events=on&{small}")).read()
    source.send(1).has_event(Event.RECEIVER_JOINED)
    source.send(3000)
    slow.gets(3001)
    assert source.report().congested_us > 0
    source.do("finish")


def test_naks_for_dead_sources_leave_room_for_those_of_a_live_one(testbed):
    bed = testbed(hosts=4)
    listener = receiver(bed, 2, endpoint("drop=20%"))
    for host in (3, 4):
        sender(bed, host, endpoint("rate=100Mbit&repair-rate=100kbit")).send(15_000)
    listener.until(
        lambda report: [source.missing > 2000 for source in report.sources] == [True, True],
        "many gaps",
    )
    for host in (3, 4):
        bed.sh(host, "ip link set eth0 down")
    bed.sh(2, "ip neighbour flush all")

    def waiting_for_arp():
        return max(int(line.split()[2]) for line in bed.sh(2, "ss -uanH").splitlines())

    wait_until(lambda: waiting_for_arp() > 300_000, "more NAKs than a default buffer holds")
    sender(bed, 1, endpoint()).send(FOR_EVER)
    listener.gets_more(300)
