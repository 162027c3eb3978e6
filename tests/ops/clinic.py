"""What the tests of pgmtop and pgmdoctor share."""

import json
import subprocess

from harness import BIN, TEST_BIN, TIMEOUT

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
