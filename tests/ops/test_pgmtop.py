"""pgmtop's reports, screen, server and page, over statistics with known values."""

import json
import os
import re
import shlex
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from clinic import EXHIBIT, PGMTOP, alarms, sockets_of
from harness import ROOT, TIMEOUT, Process, need_program, skip, wait_until

MARKUP = '<b id="x">\\'
HOSTILE = MARKUP + "\033[2J\n"


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*command, **options):
        log = tmp_path / str(len(started))
        started.append(Process(list(map(str, command)), str(command), log, **options))
        return started[-1]

    yield start
    for process in started:
        process.stop()


def alone(script):
    """A command that runs the script where no other process can be seen."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    prefix = ["unshare", *user, "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*prefix, "true"], check=False).returncode:
        skip("this user may not make process namespaces")
    return [*prefix, "sh", "-c", script]


def beside_exhibit(*arguments, name="exhibit"):
    exhibit, pgmtop = shlex.join([str(EXHIBIT), name]), shlex.join([str(PGMTOP), *arguments])
    return alone(f"exec 3<&0; {exhibit} | {{ read id _; {pgmtop} <&3; echo status $?; kill $id; }}")


def fetch(url, **options):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, **options), timeout=TIMEOUT) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def test_delivery_times_say_when_the_clocks_cannot_be_trusted(spawn):
    report = spawn(*beside_exhibit("--once")).wait_for("status 0").out
    assert re.search(r"10\.0\.0\.99 +123 us .* 4\.56 ms .* untrusted", report)
    assert "[clocks-untrusted]" in report
    receiver, _ = sockets_of(spawn(EXHIBIT).wait_for("ready").pid)
    assert receiver["sources"][0]["clock_doubts"] == ["source-unsynchronised"]


def test_each_flag_and_state_has_its_name_in_pgmtop():
    header = (ROOT / "include/pgm/stats.h").read_text()
    source = re.sub(r"\s", "", (ROOT / "tools/monitor/fields.c").read_text())
    for enum in ("pgm_receiver_flag", "pgm_clock_doubt", "pgm_source_state"):
        body = re.search(rf"^enum {enum} {{(.*?)}}", header, re.S | re.M)[1]
        names = re.findall(r"^ +PGM_[A-Z]+_(\w+)", body, re.M)
        assert '{"' + '","'.join(names).lower().replace("_", "-") + '"}' in source


def test_json_has_counters_rates_losses_and_the_worst_first(spawn):
    exhibit = spawn(EXHIBIT, HOSTILE).wait_for("ready")
    receiver, sender = sockets_of(exhibit.pid)
    assert sender["program"] == MARKUP + "\\x1b[2J"
    assert [each["address"] for each in sender["receivers"][:2]] == ["10.0.0.7", "10.0.0.40"]
    assert list(alarms(sender["findings"])) == ["crybaby"]
    assert list(alarms(receiver["findings"])) == ["data-lost"]
    assert receiver["sources"][0]["tsi"] == "1.2.3.4.5.6.1799"
    loss = receiver["losses"][0]
    assert (loss["sqn"], loss["count"], loss["causes"]) == (4242, 17, ["out-of-window"])

    def rate():
        return sockets_of(exhibit.pid, "100ms")[1]["per_second"]["data_bytes_sent"]

    wait_until(lambda: rate() == pytest.approx(1e6, rel=0.15), "the rate of 1 MB/s")


@pytest.mark.parametrize("hide_locks", ["", "mount --bind /dev/null /proc/locks"])
def test_neither_a_forked_child_nor_a_killed_process_is_shown(spawn, tmp_path, hide_locks):
    look = f"{PGMTOP} --json -i 10ms"
    script = f"""{hide_locks}
        mkfifo ready; {EXHIBIT} exhibit fork >ready & read word <ready
        {look}; kill -9 $!; wait $!; {look}; cat /proc/[0-9]*/comm"""
    alive, killed, *names = spawn(*alone(script), cwd=tmp_path).finish().out.splitlines()
    assert len(json.loads(alive)["sockets"]) == 2
    assert json.loads(killed)["sockets"] == []
    assert "exhibit" in names, "the child should still hold the descriptors"


def test_sockets_that_cannot_be_read_are_counted(spawn):
    powerless = "setpriv --bounding-set=-all --inh-caps=-all"
    script = f"{EXHIBIT} | {{ read id _; {powerless} {PGMTOP} -i 10ms; kill $id; }}"
    assert "Sockets of other users: 2" in spawn(*alone(script)).finish(None).out


def test_a_pipe_gets_plain_text_and_its_end_is_a_clean_one(spawn):
    text = spawn(*beside_exhibit("-i", "0.01", name=HOSTILE)).finish(None).out
    assert "\033" not in text
    for expected in ("2 sockets", "10.0.0.7 makes 92%", "fix    pgmdoctor", "4242", "status 0"):
        assert expected in text
    pipeline = f"set -o pipefail; {PGMTOP} --json --follow -i 10ms | head -n 2"
    assert len(spawn("bash", "-c", pipeline).finish().out.splitlines()) == 2
    assert len(spawn(PGMTOP, "--json", "-n", "3", "-i", "10ms").finish().out.splitlines()) == 3


def test_bad_command_lines_name_the_cause(spawn):
    for arguments, cause in [
        (["-i", "soon"], "--interval 'soon' is not a time"),
        (["-i", "0"], "from 10ms"),
        (["--http", "70000"], "up to 65535"),
        (["--http", "example:80"], "in numbers"),
        (["--http", "0", "--json"], "no other kind"),
        (["eth0"], "options only"),
    ]:
        assert cause in spawn(PGMTOP, *arguments).finish(2).err


def exhibit_under(pid):
    if Path(f"/proc/{pid}/exe").resolve() == EXHIBIT:
        return pid
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout
    return next(filter(None, (exhibit_under(int(child)) for child in children.split())), None)


def test_a_killed_process_keeps_the_counts_that_no_look_saw(spawn):
    exhibit = spawn(EXHIBIT).wait_for("ready")
    watcher = spawn(PGMTOP, "--json", "--follow", "-i", "50ms").wait_for("}\n")
    watcher.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T" in Path(f"/proc/{watcher.pid}/stat").read_text(), "pgmtop to stop")
    unseen = sockets_of(exhibit.pid)[1]["stats"]["data_bytes_sent"]
    exhibit.stop()
    watcher.send_signal(signal.SIGCONT)

    def ended():
        report = json.loads(watcher.out.split("\n")[-2])
        return {s["role"]: s for s in report["ended_sockets"] if s["pid"] == exhibit.pid}

    final = wait_until(lambda: len(found := ended()) == 2 and found, "the ended sockets")
    assert final["send"]["stats"]["data_bytes_sent"] >= unseen
    assert final["receive"]["received"]["stats"]["packets_lost"] == 17
    assert final["receive"]["ended"] > final["receive"]["opened"]


def test_the_screen_in_a_terminal(tmp_path):
    def tmux(*arguments):
        command = [need_program("tmux"), "-S", tmp_path / "tmux", "-uf", "/dev/null", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def expect(*texts):
        def shown():
            screen = tmux("capture-pane", "-p")
            return all(text in screen for text in texts)

        wait_until(shown, lambda: f"{texts} in\n{tmux('capture-pane', '-p')}")

    command = "LC_ALL=C.UTF-8 " + shlex.join(beside_exhibit("-i", "100ms")) + "; sleep 30"
    tmux("new-session", "-d", "-x", "80", "-y", "24", command)
    try:
        expect("2 sockets", "Mbit/s", "crybaby", "out-of-window", "more: press 4", "q quit")
        expect("7 History", "The last five minutes", "5 MIN AGO", "█")
        for keys, texts in [
            (["4"], ["10.0.0.7", "10.0.0.40", "more below"]),
            (["End"], ["10.0.0.1 "]),
            (["5"], ["cause", "window=256MiB"]),
            (["2", "Down", "Enter"], ["role: receive", "packets_received"]),
            (["End"], ["512 us", "####"]),
            (["7"], ["all           data out", "exhibit  data out", "Mbit/s"]),
            (["?"], ["HOST-DROP"]),
            (["1", "Space"], ["PAUSED"]),
        ]:
            tmux("send-keys", *keys)
            expect(*texts)
        tmux("resize-window", "-x", "10", "-y", "3")
        tmux("resize-window", "-x", "160", "-y", "50")
        expect("LIMITED")
        # Of any other signal, the shell would print a report across the screen.
        os.kill(exhibit_under(int(tmux("display-message", "-p", "#{pane_pid}"))), signal.SIGPIPE)
        tmux("send-keys", "Space")
        expect("0 sockets", "have ended, with their final counts", "239.192.0.2", "out-of-window")
        tmux("send-keys", "2", "Down", "Enter")
        expect("These counts are final", "packets_lost")
        tmux("send-keys", "q")
        expect("status 0")
    finally:
        tmux("kill-server")


def test_metrics_parse_and_the_server_is_local_and_read_only(spawn):
    exhibit = spawn(EXHIBIT, HOSTILE).wait_for("ready")
    server = spawn(PGMTOP, "--http", "0").wait_for("Serving")
    url = re.search(r"http://127.0.0.1:(\d+)/", server.out)
    families = text_string_to_metric_families(fetch(url[0] + "metrics")[1])
    samples = [
        sample
        for family in families
        for sample in family.samples
        if sample.labels.get("pid") == str(exhibit.pid)
    ]

    def value(name, **labels):
        (found,) = [s for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return found.value

    assert samples[0].labels["program"].startswith(MARKUP)
    assert value("pgm_socket_rate_limited_seconds_total", role="send") == 1.5
    assert value("pgm_source_packets_lost_total", source="10.0.0.99") == 17
    assert value("pgm_receiver_repair_requests_total", receiver="10.0.0.7") == 9000
    assert value("pgm_repair_seconds_bucket", role="receive", le="0.000512") == 25
    assert value("pgm_repair_seconds_bucket", role="receive", le="+Inf") == 30
    assert value("pgm_finding", finding="crybaby") == 1

    assert fetch(url[0] + "metrics", data=b"x")[0] == 405
    assert fetch(url[0] + "missing")[0] == 404
    assert fetch(url[0], headers={"Host": "elsewhere.invalid"})[0] == 403
    assert "CapEff:\t0000000000000000" in Path(f"/proc/{server.pid}/status").read_text()
    assert "cannot serve on" in spawn(PGMTOP, "--http", url[1]).finish(1).err
    server.send_signal(signal.SIGINT)
    server.finish()


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = need_program("chromium")
    flags = """headless disable-gpu disable-quic no-first-run disable-background-networking
        disable-component-update disable-sync disable-dev-shm-usage no-proxy-server
        window-size=1280,1000""".split()
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"] + ["no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(need_program("chromedriver")), options=options) as driver:
        yield driver


def test_the_page_in_a_browser(spawn, browser):
    def text(selector):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return browser.execute_script(script, selector)

    def line():
        script = "return document.querySelector('#data-chart path')?.getAttribute('d') ?? ''"
        return browser.execute_script(script)

    server = spawn(*beside_exhibit("--http", "0", name=MARKUP)).wait_for("Serving")
    browser.get(re.search(r"http://\S+/", server.out)[0])
    wait_until(lambda: "L" in line() and "Mbit/s" in text("#data-chart figcaption"), "a live graph")
    assert MARKUP in text("#sockets")
    assert browser.find_elements(By.ID, "x") == []
    assert text("#receivers tbody tr").startswith("10.0.0.7")
    assert "window=256MiB" in text("#findings")
    assert "4242" in text("#losses")
    assert re.search("123 µs.*4.56 ms.*untrusted: source-unsynchronised", text("#delivery"))
    assert "half under 512 µs" in text("#time-chart")

    browser.find_element(By.CSS_SELECTOR, "#sockets tbody tr").click()
    assert "alone" in text("#scope")
    assert "out 0 bit/s" in text("#data-chart figcaption")
    assert not browser.find_element(By.ID, "receivers").is_displayed()
    assert browser.get_log("browser") == []

    os.kill(exhibit_under(server.pid), signal.SIGKILL)
    wait_until(lambda: "239.192.0.2" in text("#ended"), "the sockets that have ended")

    server.stop()
    wait_until(lambda: "does not answer" in text("#status"), "the page to notice")
