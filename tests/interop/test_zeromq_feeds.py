"""ZeroMQ programs with many feeds, which run on OpenPGM within the usual limit of descriptors."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from harness import wait_until
from peers import GROUP, OURS, assert_runs_on, network

FEEDS = 180


def start(bed, host, role, feeds):
    script = [sys.executable, Path(__file__).with_name("pyzmq_feeds.py")]
    command = ["prlimit", "--nofile=1024", *script, role, f"epgm://{network()}", feeds]
    return bed.spawn(host, *command, env=OURS)


def test_180_feeds_fit_the_usual_limit(testbed):
    bed = testbed()
    subscriber = start(bed, 2, "sub", FEEDS)
    bed.wait_joined(2, GROUP, FEEDS)
    assert_runs_on(subscriber, "ours")
    start(bed, 1, "pub", FEEDS)
    assert subscriber.finish().out == "heard every feed\n"


def test_idle_feeds_join_again_when_their_interface_returns(testbed):
    """libzmq only polls, so no call of its own waits for news."""
    bed = testbed()
    subscriber = start(bed, 2, "sub", 3)
    bed.wait_joined(2, GROUP, 3)
    bed.sh(2, "ip link delete eth0")
    bed.replace_interface(2, "index 50")
    bed.wait_joined(2, GROUP, 3)
    start(bed, 1, "pub", 3)
    assert subscriber.finish().out == "heard every feed\n"


def descriptors(process):
    """Each as its kind. One that closes meanwhile is left out."""
    found = subprocess.run(
        ["find", f"/proc/{process.pid}/fd", "-type", "l", "-printf", "%l\\n"],
        capture_output=True,
        text=True,
        check=False,
    )
    return found.stdout.splitlines()


def has_timers(process, count):
    """A feed's timer is the last descriptor that libzmq asks for. The thread has one too."""
    return descriptors(process).count("anon_inode:[timerfd]") == count + 1


@pytest.mark.parametrize(("role", "each"), [("sub", 4), ("pub", 5)])
def test_a_feed_takes_no_more_descriptors_than_on_openpgm(testbed, role, each):
    bed = testbed(hosts=2)
    counts = []
    for host, feeds in [(1, 1), (2, 11)]:
        process = start(bed, host, role, feeds)
        wait_until(partial(has_timers, process, feeds), "every feed to be polled")
        counts.append(len(descriptors(process)))
    assert counts[1] - counts[0] <= each * 10
