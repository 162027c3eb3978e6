"""The benchmark command runs a case, keeps its results, and judges them fairly."""

import json
import subprocess

from harness import ROOT


def bench(folder, *arguments, status=0):
    command = [ROOT / "tools/bench/run", "--no-build", "--output", folder, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def page_from(folder, samples):
    (folder / "performance").mkdir(exist_ok=True)
    results = {"small": {"machine": "a test", "samples": samples}}
    (folder / "performance/results.json").write_text(json.dumps(results))
    bench(folder, "--page-only")
    return (folder / "performance.md").read_text()


def rates(*values):
    return [{"rate": value} for value in values]


def test_targets_are_judged_on_medians(tmp_path):
    peer = rates(1e6, 1e6, 1e6)
    sides = {"pgmcast": rates(9e6, 4e6, 1e6), "Aeron": peer, "ZeroMQ on OpenPGM": peer}
    page = page_from(tmp_path, sides)
    assert "| pgmcast | 4.00M (1.00M to 9.00M) |" in page
    assert "against Aeron | 4.00× | ≥ 3.00× | yes |" in page
    assert "against ZeroMQ | 4.00× | ≥ 5.00× | **no** |" in page


def test_a_failed_run_meets_no_target(tmp_path):
    page = page_from(tmp_path, {"pgmcast": [*rates(9e6, 9e6), {"error": "x"}], "Aeron": rates(1)})
    assert "| pgmcast | a run failed |" in page
    assert "| yes |" not in page


def test_a_case_is_run_and_the_others_are_kept(tmp_path, testbed):
    testbed()  # skips where there can be none
    page_from(tmp_path, {"pgmcast": rates(5e6)})
    bench(tmp_path, "unicast", "parts", "--runs", "1")
    page = (tmp_path / "performance.md").read_text()
    assert "| pgmcast | 5.00M |" in page
    assert "whole copies, worst run | 3 | ≥ 3 | yes |" in page
    assert "| Receive window: in reverse |" in page


def test_an_unknown_case_is_refused(tmp_path):
    assert "there is no case 'wired'" in bench(tmp_path, "wired", status=2).stderr
