"""A process with many sockets: one thread and one interface monitor serve them all."""

import os
import re
import subprocess
from pathlib import Path

from harness import TEST_BIN, need_real_time, wait_until
from nodes import GROUP, endpoint

COUNT = 300


def crowd(bed, host, count=COUNT, limit=1024):
    command = ["prlimit", f"--nofile={limit}", TEST_BIN / "network_crowd", count, endpoint()]
    return bed.spawn(host, *command, stdin=subprocess.PIPE)


def listings(process):
    answers = process.out.count("listings")
    process.stdin.write(b"\n")
    process.stdin.flush()
    return int(re.findall(r"listings (\d+)\.", process.wait_for(".\n", answers + 1).out)[-1])


def test_300_sockets_fit_the_usual_limit_and_share_a_thread(testbed):
    process = crowd(testbed(hosts=1), 1).wait_for("listings")
    assert len(list(Path(f"/proc/{process.pid}/task").iterdir())) == 2
    assert len(list(Path(f"/proc/{process.pid}/fd").iterdir())) <= 3 * COUNT + 10


def test_one_thread_does_not_decide_how_the_sockets_of_another_are_scheduled(testbed):
    command = [TEST_BIN / "network_crowd", 3, endpoint(), "idle-first"]
    process = testbed(hosts=1).spawn(1, *command, stdin=subprocess.PIPE).wait_for("listings")
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: len(list(tasks.iterdir())) == 3, "a service thread for each opener")
    policies = sorted(os.sched_getscheduler(int(task.name)) for task in tasks.iterdir())
    assert policies == [os.SCHED_OTHER, os.SCHED_OTHER, os.SCHED_IDLE]


def test_running_out_of_descriptors_is_named_at_every_step(testbed):
    bed = testbed(hosts=1)
    for limit in range(4, 14):
        assert "Too many open files" in crowd(bed, 1, limit=limit).finish(1).err, limit


def test_interfaces_are_listed_for_the_process_and_only_for_news_of_its_own(testbed):
    bed = testbed(hosts=1)
    process = crowd(bed, 1).wait_for("listings")
    before = listings(process)
    for number in range(20):
        bed.sh(1, f"ip link add other type bridge; ip address add 10.9.{number}.1/24 dev other")
        bed.sh(1, "ip link delete other")
    bed.sh(1, "ip link delete eth0")
    bed.replace_interface(1, "index 50")
    bed.wait_joined(1, GROUP, COUNT)
    assert 0 < listings(process) - before < 20


def test_a_real_time_thread_sleeps_for_a_lock_and_lends_its_priority(testbed):
    need_real_time()
    done = testbed(hosts=1).run(1, TEST_BIN / "network_real_time", endpoint("service=off"))
    assert done.out == "the holder ran at priority 10\nclosed\n"
