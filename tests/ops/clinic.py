"""What the tests of pgmtop and pgmdoctor share."""

import json
import re
import subprocess

from harness import BIN, TEST_BIN, TIMEOUT, wait_until

PGMTOP = BIN / "pgmtop"
PGMDOCTOR = BIN / "pgmdoctor"
EXHIBIT = TEST_BIN / "ops_exhibit"
STREAM = TEST_BIN / "ops_stream"
GROUP = "239.192.0.1"
ENDPOINT = f"epgm://eth0;{GROUP}:7500"


def alarms(findings):
    """The warnings and problems by id. Each must say why, and what to do."""
    found = {each["id"]: each for each in findings if each["severity"] in ("warning", "problem")}
    assert all(each["cause"] and each["fix"] for each in found.values()), found
    return found


def verdict(process):
    """The alarms of a pgmdoctor --json, whose exit status must agree with them."""
    process.finish(None)
    assert process.out, process.describe()
    found = alarms(json.loads(process.out)["findings"])
    statuses = [{"warning": 3, "problem": 4}[each["severity"]] for each in found.values()]
    assert process.returncode == max(statuses, default=0), process.describe()
    return found


def examine(bed, host, endpoint=ENDPOINT, *flags):
    return verdict(bed.spawn(host, PGMDOCTOR, "--json", "--duration=0", *flags, endpoint))


def sockets_of(pid, interval="20ms"):
    """What pgmtop --json shows of one process."""
    command = [PGMTOP, "--json", "--interval", interval]
    output = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout
    return [each for each in json.loads(output)["sockets"] if each["pid"] == pid]


def start(bed, host, role, options="", *numbers, endpoint=ENDPOINT, env=None):
    command = [STREAM, role, f"{endpoint}?{options}", *numbers]
    return bed.spawn(host, *command, env=env).wait_for("ready")


def wait_for_socket(process, condition):
    seen = []

    def matches():
        seen[:] = sockets_of(process.pid)
        return seen and condition(seen[0])

    wait_until(matches, lambda: f"a change in {seen}")
    return seen[0]


def wait_for_alarm(process, name):
    return wait_for_socket(process, lambda socket: name in alarms(socket["findings"]))


def wait_for_packets(process, count):
    return wait_for_socket(process, lambda s: s["received"]["stats"]["data_packets"] >= count)


def by_id(findings):
    return {each["id"]: each for each in findings}


def wait_for_finding(process, name):
    """All the findings of a socket by id, once that one is among them."""
    return by_id(wait_for_socket(process, lambda s: name in by_id(s["findings"]))["findings"])


def report(bed, host, endpoint=ENDPOINT, duration="0"):
    """All that pgmdoctor finds, by id."""
    done = bed.run(host, PGMDOCTOR, "--json", "--duration", duration, endpoint, status=None)
    return by_id(json.loads(done.out)["findings"])


def apply_fix(bed, host, finding):
    """Runs the suggested command in the host's own namespace."""
    return bed.sh(host, finding["fix"].replace("sudo ", "").replace("INTERFACE", "eth0"))


def fixed_environment(finding):
    """What a program that is restarted after the suggested export gets."""
    assert finding["fix"].startswith("export "), finding
    script = finding["fix"] + '\nprintf %s "$PGM_OPTIONS"'
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    return {"PGM_OPTIONS": done.stdout}


def fixed_endpoint(finding):
    return re.search(r"use the endpoint '(.*)'$", finding["fix"])[1]


def delete_listed_rule(bed, host, finding):
    """Follows the advice to list the firewall, and deletes the rule that drops."""
    listing = apply_fix(bed, host, finding)
    pattern = r"table (\w+ \w+) {[^}]*chain (\w+) {[^}]* drop # handle (\d+)"
    table, chain, handle = re.search(pattern, listing).groups()
    bed.sh(host, f"nft delete rule {table} {chain} handle {handle}")
