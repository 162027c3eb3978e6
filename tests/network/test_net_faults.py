"""A kernel that refuses, interrupts and lies about the time; threads; and an idle socket."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from builds import sanitized
from harness import TEST_BIN, skip, wait_until
from nodes import Event, Node, classic, endpoint, events, opened, receiver, sender


def with_fault(name):
    return {"LD_PRELOAD": TEST_BIN / "libnetwork_faults.so", "FAULT": name}


def faults_injected(node):
    return int(re.findall(r"faults: (\d+)", node.close().err)[-1])


def threads(node):
    return [int(path.name) for path in Path(f"/proc/{node.process.pid}/task").iterdir()]


def wake_ups(node):
    """How often any thread but the one that answers the test has gone back to sleep."""
    pid = node.process.pid
    texts = [Path(f"/proc/{pid}/task/{t}/status").read_text() for t in threads(node) if t != pid]
    return sum(int(re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)", text)[0]) for text in texts)


@pytest.mark.parametrize("fault", ["ENOBUFS", "EAGAIN", "EINTR"])
@pytest.mark.parametrize(
    "options", ["batch=on", "batch=off&nonblock=on", "to=10.77.0.2,10.77.0.3"], ids=str
)
def test_refused_and_interrupted_calls_lose_nothing(testbed, fault, options):
    bed = testbed(hosts=3)
    listening = "unicast=on" if "to=" in options else ""
    passive = receiver(bed, 2, endpoint(f"passive=on&{listening}"), env=with_fault(fault))
    lossy = receiver(bed, 3, endpoint(f"drop=5%&{listening}"), env=with_fault(fault))
    source = sender(bed, 1, endpoint(f"rate=100Mbit&{options}"), env=with_fault(fault))
    source.send(60, 8, 4000)
    passive.gets(60)
    lossy.gets(60)
    assert faults_injected(source) > 0


@pytest.mark.parametrize("fault", ["no-segment", "no-offload"])
def test_without_offloads_packets_go_one_by_one_and_it_is_counted(testbed, fault):
    bed = testbed(offload=True)
    listener = receiver(bed, 2, endpoint("passive=on"), env=with_fault(fault))
    source = sender(bed, 1, endpoint("rate=unlimited"), env=with_fault(fault)).send(5, 20_000)
    assert listener.gets(5).offload_fallbacks == (fault == "no-offload")
    assert source.report().offload_fallbacks == 1


def test_steps_of_the_wall_clock_change_nothing(testbed):
    bed = testbed(loss=5)
    listener = receiver(bed, 2, endpoint("events=on&peer-expiry=60s"), env=with_fault("clock"))
    sender(bed, 1, endpoint("rate=20Mbit&window=60s"), env=with_fault("clock")).send(1000)
    assert [event.type for event in listener.gets(1000).events] == [Event.SOURCE_STARTED]
    assert faults_injected(listener) > 0


def test_the_service_thread_can_be_pinned(testbed):
    bed = testbed(hosts=1)
    allowed = os.sched_getaffinity(0)
    node = sender(bed, 1, endpoint(f"cpu={max(allowed)}"))
    (service,) = set(threads(node)) - {node.process.pid}
    assert os.sched_getaffinity(service) == {max(allowed)}
    assert os.sched_getaffinity(node.process.pid) == allowed
    assert "cpu" in Node(bed, 1, "send", endpoint("cpu=1000")).error


def test_real_time_priority_is_set_or_refused_with_the_reason(testbed):
    bed = testbed(hosts=1)
    unprivileged = ["prlimit", "--rtprio=0", "setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    error = Node(bed, 1, "send", endpoint("priority=5"), prefix=unprivileged).error
    assert "priority" in error
    if subprocess.run(bed.command(1, "chrt", "--fifo", 5, "true"), check=False).returncode:
        skip("this user may not set a real-time priority")
    node = sender(bed, 1, endpoint("priority=5"))
    (service,) = set(threads(node)) - {node.process.pid}
    assert os.sched_getscheduler(service) == os.SCHED_FIFO
    assert os.sched_getparam(service).sched_priority == 5
    assert os.sched_getscheduler(node.process.pid) == os.SCHED_OTHER


def test_an_idle_socket_wakes_only_for_its_spms(testbed):
    bed = testbed(hosts=3)
    # The last change to an interface, which a socket would wake to look at.
    for host in (1, 3):
        wait_until(lambda host=host: "tentative" not in bed.sh(host, "ip address"), "addresses")
    source = sender(bed, 1, endpoint("spm=200ms&heartbeat=1ms")).send(10)
    lonely = receiver(bed, 3, endpoint(group="239.192.0.9"))
    source.sent()
    settled = source.report().spms_sent + 2
    source.until(lambda report: report.spms_sent >= settled, "the heartbeats to end")
    # They are counted on another host, since asking the source could wake its thread.
    spms = bed.nft(2, "udp dport 7500 @th,96,8 0 counter")
    before = [wake_ups(source), wake_ups(lonely)]
    wait_until(lambda: spms.packets() >= 5, "five more SPMs")
    after = [wake_ups(source), wake_ups(lonely)]
    assert after[0] - before[0] <= spms.packets() + 2
    assert after[1] == before[1]


@pytest.mark.parametrize(
    "where",
    [
        endpoint("join=oldest&loop=off&rate=50Mbit&events=on"),
        endpoint("join=oldest&loop=off&bundle=on&fec=8+1&congestion=on&nonblock=on"),
        classic("join=oldest&loop=off&rate=50Mbit&service=thread"),
    ],
    ids=["endpoint", "everything on", "classic"],
)
def test_sender_receiver_and_service_thread_under_thread_sanitizer(testbed, where):
    folder = sanitized("thread", "network_node") / "tests" / "bin"
    bed = testbed(loss=3)
    nodes = [opened(bed, host, "both", where, folder=folder).read() for host in (1, 2)]
    for node in nodes:
        node.send(500, 8, 3000).do("join", "239.192.0.7")
    for node in nodes:
        assert events(node.gets(500), Event.LOSS) == []
    for node in nodes:
        assert "ThreadSanitizer" not in node.send(500).close().err
