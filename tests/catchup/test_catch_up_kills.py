"""SIGKILL of a source, a recorder and two subscribers at random moments, under loss.

CATCH_UP_KILLS sets how many; the long form is 1000.
"""

import os
import random
import signal
import time

from harness import BIN, TEST_BIN, wait_until

ENDPOINT = "epgm://eth0;239.192.0.1:7500?catch-up-wait=10min"
KILLS = int(os.environ.get("CATCH_UP_KILLS", "30"))
MORTAL = TEST_BIN / "mortal"


def lines_of(process):
    return process.out.split("\n")[:-1]  # a kill may cut the last one short


def deliveries(process):
    lines = lines_of(process)
    assert not [line for line in lines if line.startswith("lost")], process.describe()
    return [(int(position), text) for position, text in map(str.split, lines)]


class Group:
    """Each role is a method that starts it, and has a list of its lives."""

    def __init__(self, bed, folder):
        self.bed, self.folder = bed, folder
        self.lives = {role: [] for role in ("source", "recorder", "with_cursor", "with_position")}
        self.position = 0

    def start(self, role):
        self.lives[role].append(getattr(self, role)())

    def kill(self, role):
        process = self.lives[role][-1]
        process.stop()
        assert process.returncode == -signal.SIGKILL, process.describe()

    def source(self):
        life = len(self.lives["source"])
        options = f"&journal={self.folder}/source&window=64&rate=100Mbit&bundle={life % 2}"
        return self.bed.spawn(1, MORTAL, "send", ENDPOINT + options, life)

    def recorder(self):
        return self.bed.spawn(2, BIN / "pgmlog", "record", ENDPOINT, self.folder / "recorder")

    def with_cursor(self):
        return self.bed.spawn(3, MORTAL, "recv", f"{ENDPOINT}&cursor={self.folder}/cursor")

    def with_position(self):
        for life in self.lives["with_position"][-1:]:
            self.position += len(deliveries(life))
        return self.bed.spawn(4, MORTAL, "recv", f"{ENDPOINT}&join={self.position + 1}")


def furthest(lives):
    return next((had[-1][0] for life in reversed(lives) if (had := deliveries(life))), 0)


def test_no_position_has_two_contents_and_none_is_skipped(testbed, tmp_path):
    bed = testbed(hosts=5, loss=5)
    group = Group(bed, tmp_path)
    dice = random.Random(KILLS)
    for role in group.lives:
        group.start(role)
    for _ in range(KILLS):
        role = dice.choice(list(group.lives))
        time.sleep(dice.uniform(0, 0.12))  # the moment of the kill, not a wait for anything
        group.kill(role)
        time.sleep(dice.uniform(0, 0.06))
        group.start(role)

    # A last life of the source, of which everybody is to get a part.
    group.kill("source")
    group.start("source")
    last = f"{len(group.lives['source']) - 1}-20\n"
    witness = bed.spawn(5, MORTAL, "recv", f"{ENDPOINT}&join=1").wait_for(f" {last}")
    truth = dict(deliveries(witness))
    for role in ("with_cursor", "with_position"):
        wait_until(
            lambda role=role: furthest(group.lives[role]) >= len(truth), f"{role} to get there"
        )
    for role in group.lives:
        group.kill(role)

    assert list(truth) == list(range(1, len(truth) + 1))
    assert len(set(truth.values())) == len(truth) and "damaged" not in truth.values()
    kept = {text for life in group.lives["source"][:-1] for text in lines_of(life)}
    assert kept and kept <= set(truth.values())

    for role in ("with_cursor", "with_position"):
        reached = 0
        for had in filter(None, map(deliveries, group.lives[role])):
            first = had[0][0]
            assert first == reached + 1 or (role == "with_cursor" and first <= reached)
            assert [position for position, _ in had] == list(range(first, first + len(had)))
            assert all(truth.get(position, text) == text for position, text in had)
            reached = max(reached, had[-1][0])
        assert reached >= len(truth)

    # What the recorder holds agrees too, with the source gone.
    group.start("recorder")
    endpoint = "epgm://eth0;239.192.0.1:7500?join=oldest&catch-up-wait=1s"
    reader = bed.spawn(5, MORTAL, "recv", endpoint).wait_for(f"{len(truth) // 2} ")
    recorded = [line.split() for line in lines_of(reader) if not line.startswith("lost")]
    assert all(truth.get(int(position), text) == text for position, text in recorded)
    print(f"{KILLS} kills, {len(truth)} positions")
