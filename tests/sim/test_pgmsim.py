"""The pgmsim program as a user meets it."""

import json
import re
import shlex
import subprocess

import pytest

from harness import BIN, ROOT


def pgmsim(*flags):
    return subprocess.run(
        [BIN / "pgmsim", *flags], capture_output=True, text=True, timeout=120, check=False
    )


def figures(*flags):
    done = pgmsim("--json", *flags)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    del result["cpu_ns_per_packet"]
    return result


def test_the_report_names_who_lost_what():
    done = pgmsim("--options", "window=200", "--at", "300ms+500ms:r3:cut")
    assert done.returncode == 0
    assert "9 of 10 receivers" in done.stdout
    assert re.search(r"r3 +got \d+, was told of \d+ lost \(out of window\)", done.stdout)


def test_json_adds_up_and_repeats_itself():
    flags = ("--receivers", "5", "--loss", "10%", "--delay", "20ms", "--options", "budget=5ms")
    result = figures(*flags)
    assert result["failure"] is None
    assert result["loss_causes"] == ["budget"]
    assert result["messages_delivered"] + result["messages_lost"] == 5 * result["messages_sent"]
    assert figures(*flags) == result
    assert figures(*flags, "--seed", "2")["messages_lost"] != result["messages_lost"]


def test_values_may_be_spelled_as_people_do():
    plain = figures("--messages=1000", "--bottleneck", "8Mbit", "--for", "r2:delay=1500us")
    assert (
        figures("--messages", "1k", "--bottleneck=1 MB/s", "--for", "R2: Delay = 1.5 ms") == plain
    )


@pytest.mark.parametrize("lasting", ["cut", "cut1", "mute"])
def test_the_end_of_one_fault_does_not_end_another(lasting):
    faults = ("--at", f"100ms+60s:r1:{lasting}", "--at", "200ms+100ms:r1:cut")
    assert figures("--receivers", "1", *faults)["receivers_complete"] == 0


def test_a_timeline_shows_a_link_that_changes():
    flags = "--receivers 1 --until 2100ms --timeline 1s --bandwidth 20Mbit --queue 10000"
    steps = figures(*flags.split(), "--at", "1s:r1:bandwidth=8Mbit")["timeline"]
    assert [step["to"] for step in steps] == [1, 2]
    assert steps[0]["loss"] == 0 < steps[1]["loss"]
    assert steps[0]["queue_us"]["p50"] < 1000 < 8000 < steps[1]["queue_us"]["p50"] < 10600
    assert steps[1]["flows"][0]["goodput"] < 1e6 < steps[0]["flows"][0]["goodput"]


def test_a_measurement_that_comes_too_late_says_so():
    assert figures("--messages", "10", "--measure", "5s")["measured"] is None


def test_a_skip_is_named_as_the_cause():
    flags = ("--receivers", "1", "--read-time", "5ms", "--skip-at", "100ms")
    assert figures(*flags)["loss_causes"] == ["skipped"]
    assert "lost (skipped)" in pgmsim(*flags).stdout


@pytest.mark.parametrize(
    ("flags", "first"),
    [("", 0), ("--options join=live", 0), ("--interval 10ms --for r2:start=55ms", 5)],
)
def test_a_missing_message_fails_when_all_are_expected(flags, first):
    done = pgmsim("--at", "0:r2:cut", "--messages", "20", "--expect-all", "--json", *flags.split())
    assert done.returncode == 3
    assert f"r2, packet {first} " in done.stderr
    assert "not delivered" in json.loads(done.stdout)["failure"]


def test_the_judge_accepts_a_loss_that_a_limit_explains_and_changes_no_figure():
    flags = ("--receivers", "3", "--loss", "5%", "--options", "passive=on")
    result = figures("--judge", *flags)
    assert result["messages_lost"] > 0
    assert result == figures(*flags)


def test_a_sweep_tallies_by_rule_and_each_failure_repeats():
    done = pgmsim("--draw", "12", "--seed", "1")
    passed = int(re.match(r"(\d+) of 12 scenarios", done.stdout)[1])
    replays = re.findall(r"replay: pgmsim (.*)", done.stderr)
    assert len(replays) == 12 - passed
    assert done.returncode == (3 if replays else 0)
    for rule in "1234":
        tally = re.search(rf"(\d+) broke rule {rule}", done.stdout)
        assert int(tally[1]) == done.stderr.count(f"rule {rule} (")
    for flags in replays:
        again = pgmsim(*shlex.split(flags))
        assert again.returncode == 3
        assert again.stderr in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--loss 5", "--loss 5"),
        ("--loss 150%", "--loss 150%"),
        ("--delay 5", "--delay 5"),
        ("--size 17MiB", "16MiB"),
        ("--size 9-3", "smaller value first"),
        ("--receivers 0", "at least 1"),
        ("--receivers 1M", "at most 250000"),
        ("--for r11:loss=1%", "no such source or receiver"),
        ("--for s1:loss=1%", "for receivers"),
        ("--for r1:rate=1Mbit", "options=KEY=VALUE"),
        ("--at 1s:r1:explode", "choose cut, cut1, cut2, mute, no-multicast"),
        ("--at 1s:r1:stall", "need a duration"),
        ("--at 1s:r1:read-time=1ms", "can change"),
        ("--at 1s:s1:bandwidth=1Mbit", "for receivers"),
        ("--at 1s:r1:bandwidth=fast", "bandwidth=fast"),
        ("--at 1s+1s:r1:loss=1%", "no duration"),
        ("--tcp reno", "choose cubic"),
        ("--tcp bbr --judge", "no rules"),
        ("--timeline 1us", "shortest step"),
        ("--options rate=fast", "rate"),
        ("--options busy-poll=on", "cannot be simulated"),
        ("--options topics=a", "no topics"),
        ("--options journal=/j&join=oldest", "replayed from a journal"),
        ("--size 1MB --options max-message=1000", "cannot send"),
        ("--raw --api classic", "classic"),
        ("--random 5 --loss 1%", "--seed only"),
        ("--draw 5 --loss 1%", "--draw goes with --seed only"),
        ("--draw -1", "--draw takes a count"),
        ("rate=1Mbit", "--options"),
    ],
)
def test_a_bad_flag_is_named(flags, cause):
    done = pgmsim(*flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_reports_in_the_manual_have_the_lines_shown():
    page = (ROOT / "docs" / "simulator.md").read_text()
    sessions = re.findall(r"```console\n\$ pgmsim ([^\n]*)\n(.*?)```", page, re.DOTALL)
    assert sessions
    for flags, shown in sessions:
        headings = [line[:16] for line in pgmsim(*shlex.split(flags)).stdout.splitlines()]
        assert headings == [line[:16] for line in shown.splitlines()]
