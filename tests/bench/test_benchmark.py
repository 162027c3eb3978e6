"""The benchmark command runs a case, keeps its results, and judges them fairly."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT / "tools/bench"))
from pgmbench import turns
from pgmbench.cases import CASES
from pgmbench.model import Case, Column

DEFAULT, TUNED, JAVA, C = "pgmcast, default", "pgmcast, tuned", "Aeron, Java", "Aeron, C"


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs/performance").mkdir(parents=True)
    return tmp_path / "docs"


def bench(folder, *arguments, status=0):
    command = [ROOT / "tools/bench/run", "--no-build", "--output", folder, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def publish(folder, samples, case="small"):
    """Returns the page and the verdicts."""
    results = {case: {"machine": "a test", "repeats": 2, "samples": samples}}
    (folder / "performance/results.json").write_text(json.dumps(results))
    verdicts = bench(folder, "--page-only").stdout
    return (folder / "performance.md").read_text(), verdicts


def rates(*values):
    return [{"rate": value} for value in values]


def test_targets_are_judged_on_medians_and_stay_off_the_page(docs):
    peer = rates(1e6, 1e6, 1e6)
    page, said = publish(docs, {TUNED: rates(9e6, 4e6, 1e6), JAVA: peer, "ZeroMQ on OpenPGM": peer})
    assert f"| {TUNED} | 4.00M (1.00M to 9.00M) |" in page
    assert "against Aeron: 4.00× (target ≥ 3.00×): met" in said
    assert "against ZeroMQ on OpenPGM: 4.00× (target ≥ 5.00×): MISSED" in said
    assert "target" not in page.lower()


@pytest.mark.parametrize(
    ("java", "c", "figure"),
    [
        (rates(1e6), rates(2e6), "3.00×"),
        (rates(3e6), rates(2e6), "2.00×"),
        (rates(1e6), [{"absent": "there is no cargo"}], "6.00×"),
        (rates(1e6), [{"error": "x"}], "none"),
    ],
)
def test_the_better_aeron_is_the_one_to_beat(docs, java, c, figure):
    page, said = publish(docs, {TUNED: rates(6e6), JAVA: java, C: c})
    assert f"against Aeron: {figure} " in said
    assert ("Aeron, C: there is no cargo." in page) == ("absent" in c[0])


def test_a_failed_run_meets_no_target(docs):
    page, said = publish(docs, {TUNED: [*rates(9e6, 9e6), {"error": "x"}], JAVA: rates(1)})
    assert f"| {TUNED} | a run failed |" in page
    assert ": met" not in said


def test_a_peer_that_carried_nothing_is_not_beaten(docs):
    _, said = publish(docs, {TUNED: rates(9e6), JAVA: rates(0)})
    assert "against Aeron: none (target ≥ 3.00×): MISSED" in said


def test_the_page_shows_stolen_time(docs):
    runs = [{"stolen": 0}, {"stolen": 0.002}, {"stolen": 0.05, "spoiled": True}]
    page = " ".join(publish(docs, {TUNED: runs})[0].split())
    assert "0.2% in the median run and 5.0% in the worst" in page
    assert "Runs repeated for it: 2. Spoiled runs kept: 1." in page


@pytest.mark.parametrize(("case", "column"), [("small", 3), ("ipc-small", 2)])
def test_the_readme_gets_the_default_row_first(docs, case, column):
    readme = docs.parent / "README.md"
    readme.write_text("before\n<!-- generated: speed -->\nstale\n<!-- end -->\nafter\n")
    publish(docs, {TUNED: rates(6e6), DEFAULT: rates(5e6), JAVA: rates(1e6), C: rates(2e6)}, case)
    lines = readme.read_text().splitlines()
    rows = [line.split("|") for line in lines if line.startswith("|")][-3:]
    assert [row[column].strip() for row in rows] == ["5.00M", "6.00M", "2.00M"]
    assert DEFAULT in rows[0][1]
    assert (lines[0], lines[-1], "stale" in lines) == ("before", "after", False)


def test_the_readme_and_the_page_say_what_the_results_do(docs):
    for name in ("README.md", "docs/performance/results.json"):
        shutil.copy(ROOT / name, docs.parent / name)
    bench(docs, "--page-only")
    for name in ("README.md", "docs/performance.md"):
        written = (docs.parent / name).read_text()
        assert written == (ROOT / name).read_text(), "run tools/bench/run --page-only"


def test_a_case_with_a_tuned_row_begins_with_a_default_one():
    firsts = [next(iter(case.sides)) for case in CASES.values() if TUNED in case.sides]
    assert firsts
    assert [first for first in firsts if not first.startswith(DEFAULT)] == []


@pytest.mark.parametrize(
    ("ticks", "seconds", "is_spoiled"), [(2, 3, False), (4, 3, True), (1, 0.2, False)]
)
def test_stolen_time_comes_from_the_processor_that_lost_more(ticks, seconds, is_spoiled):
    def stat(steal):
        counts = {turns.SENDER_CPU: 70, turns.RECEIVER_CPU: 50 + steal, "": 999 * steal}
        return "".join(f"cpu{cpu} 1 2 3 4 5 6 7 {n} 9 9\n" for cpu, n in counts.items())

    found = turns.theft(stat(0), stat(ticks), seconds)
    assert found["stolen"] == pytest.approx(ticks * turns.TICK / seconds, abs=1e-4)
    assert ("spoiled" in found) == is_spoiled


def spoiled(stolen, **more):
    return {"stolen": stolen, "spoiled": True, **more}


@pytest.mark.parametrize(
    ("tries", "kept"),
    [
        ([{"stolen": 0.005}], 0),
        ([spoiled(0.2, rate=9), {"stolen": 0, "rate": 1}], 1),
        ([spoiled(0.2, rate=9), spoiled(0.1, rate=1), spoiled(0.3, rate=9)], 1),
        ([spoiled(0.2, error="x")], 0),
        ([spoiled(0.2), spoiled(0.3, error="x")], 1),
    ],
)
def test_only_stolen_time_repeats_and_chooses_a_run(tries, kept):
    assert turns.least_spoiled(iter(tries).__next__, 2) == (tries[kept], len(tries) - 1)


def test_a_host_that_always_steals_adds_a_bounded_number_of_runs(monkeypatch):
    runs = []
    monkeypatch.setattr(turns, "theft", lambda *_: spoiled(0.5))
    case = Case("", "", "", {"a": lambda _: runs.append(1) or {}}, [Column("rate", "", str)])
    rig = turns.Rig()
    result = turns.measure(rig, case, 10, "")
    rig.close()
    assert (len(runs), result["repeats"]) == (12, 2)
    assert result["samples"] == {"a": [spoiled(0.5)] * 10}


def test_a_case_is_run_and_the_others_are_kept(docs, testbed):
    testbed()  # skips where there can be none
    publish(docs, {TUNED: rates(5e6)})
    said = bench(docs, "unicast", "parts", "--runs", "1").stdout
    page = (docs / "performance.md").read_text()
    assert f"| {TUNED} | 5.00M |" in page
    assert "whole copies, worst run: 3 (target ≥ 3): met" in said
    assert "| Receive window: in reverse |" in page
    assert "\ntestbed --hosts 4 --loss 5 --no-multicast\n" in page
    assert "\npgmcat send 'epgm://eth0;239.192.0.1:7500?rate=200Mbit&unicast=on&to=" in page
    results = json.loads((docs / "performance/results.json").read_text())
    assert results["unicast"]["samples"]["pgmcast"][0]["stolen"] >= 0


def test_an_unknown_case_is_refused(docs):
    assert "there is no case 'wired'" in bench(docs, "wired", status=2).stderr
