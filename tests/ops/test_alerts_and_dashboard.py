"""packaging/monitoring: what it names exists, Prometheus takes it, and each alert can fire."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from clinic import EXHIBIT, PGMTOP
from harness import BUILD, ROOT, skip, wait_until
from test_pgmtop import fetch, spawn  # noqa: F401

ALERTS = ROOT / "packaging/monitoring/alerts.yml"
DASHBOARD = ROOT / "packaging/monitoring/dashboard.json"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads(DASHBOARD.read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]


def unknown_names(text, labels_by_metric):
    """The metrics in the text that are not exported, and the labels that theirs do not have."""
    unknown = set()
    for metric, matchers in re.findall(r"\b(pgm_\w+)(\{.*?\})?", text):
        labels = set(re.findall(r"(\w+)(?:=|!=|=~)\\?\"", matchers))
        unknown |= labels - labels_by_metric[metric] if metric in labels_by_metric else {metric}
    every = set().union(*labels_by_metric.values())
    return unknown | set(re.findall(r"(?:\$labels\.|\{\{(?=\w))(\w+)", text)) - every


def statistics_in(pid):
    """The inodes of the sockets' statistics that a process has mapped."""
    return set(re.findall(r"(\d+) +/memfd:pgmcast-stats", Path(f"/proc/{pid}/maps").read_text()))


def test_each_metric_and_label_that_they_name_is_exported(spawn):  # noqa: F811
    spawn(EXHIBIT).wait_for("ready")
    server = spawn(PGMTOP, "--http", "0", "-i", "10ms").wait_for("Serving")
    url = re.search(r"http://\S+/", server.out)[0] + "metrics"
    fetch(url)
    leaving = spawn(EXHIBIT).wait_for("ready")  # which comes and goes between two scrapes
    collector = int(subprocess.check_output(["pgrep", "-P", str(server.pid)]))
    wait_until(lambda: statistics_in(leaving.pid) <= statistics_in(collector), "a look")
    leaving.stop()
    last = f'pgm_ended_received_packets_lost_total{{pid="{leaving.pid}"'
    text = wait_until(lambda: last in (found := fetch(url)[1]) and found, "an ended socket")
    assert f'\npgm_received_packets_lost_total{{pid="{leaving.pid}"' not in text
    exported = {
        sample.name: {"instance", "job", *sample.labels}
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert unknown_names(ALERTS.read_text() + DASHBOARD.read_text(), exported) == set()
    wrong = 'pgm_nothing + pgm_finding{level="x"} {{ $labels.host }} {{peer}}'
    assert unknown_names(wrong, exported) == {"pgm_nothing", "level", "host", "peer"}


def test_each_finding_that_an_alert_names_is_one_of_pgmtops():
    source = "".join(path.read_text() for path in ROOT.glob("tools/monitor/symptoms*.c"))
    named = re.findall(r'finding!?=("[\w-]+")', ALERTS.read_text())
    assert named and [name for name in named if name not in source] == []


@pytest.fixture(scope="module")
def promtool():
    """Unpacked, because installing Debian's package would start a server."""
    folder = BUILD / "prometheus"
    program = shutil.which("promtool") or folder / "usr/bin/promtool"
    if not shutil.which(program):
        folder.mkdir(exist_ok=True)
        script = "dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool"
        script = f"apt-get -qq download prometheus && {script}"
        if subprocess.run(script, shell=True, cwd=folder, check=False).returncode:
            skip("there is no promtool, and Debian's prometheus cannot be downloaded")
    return program


SOCKET = 'instance="h", pid="1", fd="3"'
STEADY, GROWING = "1x30", "0+60x30"


def finding(name, severity="warning"):
    return f'pgm_finding{{{SOCKET}, finding="{name}", severity="{severity}"}}'


# A point a minute, for half an hour. A name with no labels gets those of SOCKET.
FIRING = [
    ("PgmDataLost", {"pgm_received_packets_lost_total": "0x27 5 5 5"}),
    (
        "PgmDataLost",
        {
            "pgm_received_packets_lost_total": "_x29 5 5",
            "pgm_sockets": "_x29 1 1",
            finding("data-lost", "problem"): "_x29 1 1",
        },
    ),
    ("PgmDataLost", {"pgm_received_packets_lost_total": "_x29 5 5"}),
    (
        "PgmDataLost",
        {
            "pgm_received_packets_lost_total": "_",
            "pgm_ended_received_packets_lost_total": "_x29 5 5",
        },
    ),
    (
        "PgmDataLost",
        {
            "pgm_received_packets_lost_total": "2x27 stale",
            "pgm_ended_received_packets_lost_total": "_x28 9 9 9",
        },
    ),
    ("PgmSlowReader", {"pgm_backlog_seconds": "3x30"}),
    ("PgmSocketBufferOverflows", {"pgm_socket_kernel_drops_total": GROWING}),
    ("PgmNetworkLoss", {"pgm_received_gaps_total": "0+600x30"}),
    ("PgmSlowRepairs", {f'pgm_repair_seconds_bucket{{{SOCKET}, le="0.1"}}': STEADY}),
    ("PgmLateDelivery", {"pgm_source_delivery_p99_seconds": STEADY}),
    ("PgmSourceSilent", {finding("source-silent"): STEADY}),
    ("PgmReceiverLeftBehind", {finding("receiver-behind"): STEADY}),
    ("PgmUnicastFallback", {"pgm_socket_fallen_back": STEADY}),
    ("PgmKeyFileUnreadable", {"pgm_socket_key_file_failing": STEADY}),
    ("PgmJournalFailing", {"pgm_socket_journal_failing": STEADY}),
    ("PgmProblem", {finding("link-down", "problem"): STEADY}),
    ("PgmSocketsUnwatched", {"pgm_sockets_unreadable": STEADY}),
    ("PgmExporterDown", {"up": "1x9 0x20", "pgm_sockets": "1x9 stale"}),
]
HEALTHY = {
    "up": STEADY,
    'up{instance="not ours"}': "0x30",
    "pgm_sockets": STEADY,
    "pgm_backlog_seconds": "0x28 5 0",
    "pgm_received_packets_lost_total": "2x30",
    "pgm_received_data_packets_total": "0+6000x30",
    "pgm_received_gaps_total": "0+120x30",
    "pgm_received_reordered_total": GROWING,
    "pgm_received_history_gaps_total": STEADY,
    "pgm_source_delivery_p99_seconds": "0.001x30",
    "pgm_source_clock_doubts": "0x30",
    **{f'pgm_repair_seconds_bucket{{{SOCKET}, le="{le}"}}': GROWING for le in ("0.1", "1", "+Inf")},
}
QUIET = [
    {},
    {"pgm_received_packets_lost_total": "_x29 5 5", "pgm_sockets": "_x29 1 1"},  # of long ago
    {"pgm_source_delivery_p99_seconds": STEADY, "pgm_source_clock_doubts": STEADY},
    {
        "pgm_received_packets_lost_total": "2x27 stale",
        "pgm_ended_received_packets_lost_total": "_x28 2 2 2",
    },
]


def scenario(alerts, changes):
    series = [
        {"series": name if "{" in name else f"{name}{{{SOCKET}}}", "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}


def promtool_passes(promtool, folder, *arguments):
    command = [promtool, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboard_counts_losses_before_the_first_scrape_and_after_the_last(promtool, tmp_path):
    query = re.sub(r"\$\w+", ".*", QUERIES[0].replace("$__range", "10m"))
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": f"pgm_{kind}received_packets_lost_total{{{SOCKET}}}", "values": values}
                for kind, values in (("", live), ("ended_", ended))
            ],
            "promql_expr_test": [
                {
                    "expr": query,
                    "eval_time": "30m",
                    "exp_samples": [{"labels": "{}", "value": lost}],
                }
            ],
        }
        for live, ended, lost in [
            ("2x30", "_", 0),
            ("2x25 5x4", "_", 3),
            ("_x25 7x5", "_", 7),
            ("2x25 stale", "_x26 9x4", 7),
            ("2x17 stale", "_x18 9x4 stale", 0),
            ("9x24 0 4x4", "_", 4),  # a socket that was opened again
        ]
    ]
    (tmp_path / "tests.yml").write_text(json.dumps({"tests": tests}))
    promtool_passes(promtool, tmp_path, "test", "rules", "tests.yml")


def test_each_alert_fires_for_its_own_fault_only_and_every_query_parses(promtool, tmp_path):
    assert {name for name, _ in FIRING} == {rule["alert"] for rule in RULES}
    queries = [re.sub(r"\$__\w+", "5m", query) for query in QUERIES]
    recorded = [{"record": f"query{at}", "expr": query} for at, query in enumerate(queries)]
    (tmp_path / "queries.yml").write_text(
        json.dumps({"groups": [{"name": "q", "rules": recorded}]})
    )
    tests = [scenario([name], changes) for name, changes in FIRING]
    tests += [scenario([], changes) for changes in QUIET]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    assert len(queries) > 20
    promtool_passes(promtool, tmp_path, "check", "rules", ALERTS, "queries.yml")
    promtool_passes(promtool, tmp_path, "test", "rules", "tests.yml")
