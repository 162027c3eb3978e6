"""A release and today's code in one group, each as the sender, through loss."""

import json

import pytest

from apps.transfers import noise, noise_file
from network.nodes import endpoint, lose, opened
from releases import ENDPOINT, TODAY, assert_runs_on, output

both_ways = pytest.mark.parametrize("sends", ["release sends", "today sends"])


def sending(release, sends):
    return release if sends == "release sends" else TODAY


def node(role, bed, host, where, version):
    started = opened(
        bed, host, role, where, folder=version.build / "tests/bin", env=version.libraries
    )
    assert_runs_on(started.process, version)
    return started


def repaired(report):
    return report.sources[0].repairs_received > 0


def rebuilt(report):
    return report.sources[0].rebuilt_from_parity > 0


def bundled(report):
    return report.sources[0].data_packets < report.received / 2 and repaired(report)


# The endpoint, the largest message, and what shows at each receiver that the feature was used.
STREAMS = {
    "repairs": (endpoint("rate=50Mbit"), 5000, repaired),
    "raw IPv6": (endpoint("rate=50Mbit", version=6, scheme="pgm"), 5000, repaired),
    "parity on demand": (endpoint("rate=50Mbit&fec=8"), 3000, rebuilt),
    "proactive parity": (endpoint("rate=50Mbit&fec=8+2&fec-on-demand=off"), 3000, rebuilt),
    "bundles": (endpoint("rate=50Mbit&bundle=on&bundle-delay=100ms"), 400, bundled),
    "congestion": (endpoint("congestion=on"), 3000, repaired),
    "everything": (endpoint("congestion=on&fec=8+1&bundle=on"), 3000, rebuilt),
}


@both_ways
@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_reaches_old_and_new_receivers(release, testbed, sends, stream):
    where, longest, was_used = STREAMS[stream]
    bed = testbed(hosts=3)
    receivers = [
        node("recv", bed, 2, where, release).read(),
        node("recv", bed, 3, where, TODAY).read(),
    ]
    source = node("send", bed, 1, where, sending(release, sends)).send(1)
    for host, each in enumerate(receivers, 2):
        each.gets(1)
        lose(bed, host, 10)
    source.send(1000, 8, longest)
    for each in receivers:
        assert was_used(report := each.gets(1001)), report


@both_ways
def test_a_source_follows_the_other_versions_feedback(release, testbed, sends):
    """With one receiver, every ACK and every report of progress crosses between the versions."""
    bed = testbed()
    where = endpoint("congestion=on&window=100&evict=60s")
    reads = TODAY if sends == "release sends" else release
    stalled = node("recv", bed, 2, where, reads)
    source = node("send", bed, 1, where, sending(release, sends))
    source.until(lambda report: report.receivers, "the receiver to be known")
    lose(bed, 2, 3)
    source.send(1000)
    source.until(lambda report: report.sent > 10 and report.congested_us, "the source to wait")
    assert source.report().sent < 1000
    stalled.read().gets(1000)
    assert source.report().acks_received > 0


@both_ways
def test_receivers_subscribe_by_unicast(release, testbed, sends):
    bed = testbed(hosts=3)
    source = node("send", bed, 1, endpoint("unicast=on&rate=50Mbit"), sending(release, sends))
    where = endpoint("from=10.77.0.1")
    receivers = [
        node("recv", bed, 2, where, release).read(),
        node("recv", bed, 3, where, TODAY).read(),
    ]
    source.until(lambda report: report.subscribers == 2, "both to subscribe")
    source.send(1)
    for host, each in enumerate(receivers, 2):
        each.gets(1)
        lose(bed, host, 10)
    source.send(500)
    for each in receivers:
        assert repaired(each.gets(501))


def test_each_pgmtop_reads_live_sockets_of_the_other(release, testbed):
    bed = testbed()
    for owner, reader in [(release, TODAY), (TODAY, release)]:
        where = endpoint(group="239.192.0.1" if owner is TODAY else "239.192.0.2")
        listener = node("recv", bed, 2, where, owner).read()
        source = node("send", bed, 1, where, owner).send(25)
        listener.gets(25)
        report = json.loads(output(reader.program("pgmtop"), "--json", "--interval", "10ms"))
        sockets = {each["pid"]: each for each in report["sockets"]}
        assert sockets[source.process.pid]["stats"]["messages_sent"] == 25
        (heard,) = sockets[listener.process.pid]["sources"]
        assert (heard["address"], heard["stats"]["messages_delivered"]) == ("10.77.0.1", 25)


@both_ways
@pytest.mark.parametrize("origin", ["file", "pipe", "empty file"])
def test_pgmcat_streams(release, testbed, tmp_path, sends, origin):
    bed = testbed(hosts=3, loss=5)
    size = 0 if origin == "empty file" else 700_001
    original = noise_file(tmp_path, size)
    receivers = [
        bed.spawn(host, version.program("pgmcat"), "recv", ENDPOINT, tmp_path / f"copy{host}")
        for host, version in [(2, release), (3, TODAY)]
    ]
    for each in receivers:
        each.wait_for("waiting for a")
    command = [sending(release, sends).program("pgmcat"), "send", ENDPOINT, "--receivers=2"]
    if origin == "pipe":
        sent = bed.run(1, "sh", "-c", 'cat "$0" | "$@"', original, *command)
    else:
        sent = bed.run(1, *command, original)
    assert "2 of 2 receivers got everything" in sent.err
    for host, each in enumerate(receivers, 2):
        each.finish()
        assert (tmp_path / f"copy{host}").read_bytes() == noise(size)


@both_ways
def test_pgmperf_and_pgmdoctor_talk_to_the_other_version(release, testbed, sends):
    bed = testbed()
    speaks = sending(release, sends)
    listens = release if speaks is TODAY else TODAY
    meter = bed.spawn(2, listens.program("pgmperf"), "recv", ENDPOINT, "--json", "--timeout=30s")
    meter.wait_for("listening")
    bed.run(1, speaks.program("pgmperf"), "send", ENDPOINT, "--count=50", "--size=12-3000")
    assert json.loads(meter.finish().out)["messages"] == 50

    doctor = bed.spawn(2, listens.program("pgmdoctor"), "--json", "--listen", ENDPOINT)
    doctor.wait_for("Listening")
    bed.run(1, speaks.program("pgmdoctor"), "--send", "--duration=1.5s", ENDPOINT, status=None)
    found = {each["id"] for each in json.loads(doctor.finish(None).out)["findings"]}
    assert found >= {"data-arrives", "naks-return"}


@pytest.mark.parametrize("stream", ["repairs", "bundles", "everything"])
def test_send_timestamps_do_a_release_no_harm(release, testbed, stream):
    where, longest, was_used = STREAMS[stream]
    bed = testbed()
    receiver = node("recv", bed, 2, where, release).read()
    source = node("send", bed, 1, where + "&send-timestamps=on", TODAY).send(1)
    receiver.gets(1)
    lose(bed, 2, 10)
    source.send(1000, 8, longest)
    assert was_used(report := receiver.gets(1001)), report


def test_an_old_receiver_subscribes_to_sources_that_multicast_and_share_a_port(release, testbed):
    bed = testbed()
    listener = node("recv", bed, 2, endpoint("from=10.77.0.1"), release).read()
    sources = [node("send", bed, 1, endpoint("rate=50Mbit"), TODAY) for _ in range(2)]
    for source in sources:
        source.until(lambda report: report.subscribers == 1, "it to subscribe")
        source.send(1)
    listener.gets(2)
    lose(bed, 2, 10)
    for source in sources:
        source.send(250)
    listener.gets(502)


def test_a_receiver_leaves_the_port_to_an_old_source_on_its_host(release, testbed):
    bed = testbed(hosts=1)
    listener = node("recv", bed, 1, endpoint("from=10.77.0.1"), TODAY).read()
    source = node("send", bed, 1, endpoint("unicast=on"), release)
    source.until(lambda report: report.subscribers == 1, "it to subscribe")
    source.send(50)
    listener.gets(50)


def test_a_receiver_with_from_hears_the_multicast_of_an_old_source(release, testbed):
    bed = testbed(loss=5)
    listener = node("recv", bed, 2, endpoint("from=10.77.0.1"), TODAY).read()
    node("send", bed, 1, endpoint("rate=50Mbit"), release).send(500)
    assert repaired(listener.gets(500))
