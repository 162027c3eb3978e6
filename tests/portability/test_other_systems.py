"""The library and programs, built and run as on musl and on RHEL 8.

The RHEL 8 half downloads a whole toolchain with micromamba, so only CI=true asks for it.
"""

import json
import os
import platform
import random
import re
import subprocess
from pathlib import Path

import pytest

from dump import captures
from harness import BIN, ROOT, TIMEOUT, need_program, skip, wait_until

SYSTEMS = ["musl", "rhel8"] if os.environ.get("CI") == "true" else ["musl"]
GROUP = "239.192.0.1"
ENDPOINT = f"epgm://eth0;{GROUP}:7500"


class System:
    def __init__(self, name):
        need_program({"musl": "musl-gcc", "rhel8": "micromamba"}[name])
        if name == "rhel8" and platform.machine() != "x86_64":
            skip("the RHEL 8 toolchain is for x86-64")
        done = subprocess.run(
            [ROOT / "tests/portability/build", name], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            faults = [
                line
                for line in done.stderr.splitlines()
                if re.search("error:|undefined ref|cannot find", line)
            ]
            pytest.fail("\n".join(faults[:40]) or done.stderr[-4000:], pytrace=False)
        self.folder = Path(done.stdout.strip())

    def program(self, name):
        return [self.folder / "root/run", self.folder / "bin" / name]

    def runs(self, process):
        """Whether the process runs on this system's libc, and not on the machine's."""
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        files = {line.split("/")[-1] for line in maps.splitlines()}
        return "libc.so.6" not in files and bool({"libc.so", "libc-2.28.so"} & files)


@pytest.fixture(scope="module", params=SYSTEMS)
def system(request):
    return System(request.param)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)


def test_everything_is_built(system):
    programs = {
        "pgmcat",
        "pgmdoctor",
        "pgmdump",
        "pgmperf",
        "pgmrelay",
        "pgmsim",
        "pgmsync",
        "pgmtop",
        "glib_recv",
    }
    assert programs <= {path.name for path in (system.folder / "bin").iterdir()}
    assert (system.folder / "lib/compat/libpgm-5.3.so.0").exists()


@pytest.mark.parametrize(
    "endpoint",
    [ENDPOINT, "epgm://eth0;[ff15::1]:7500", "epgm://eth0;232.1.1.1:7500?source=10.77.0.1"],
    ids=["ipv4", "ipv6", "one-source"],
)
def test_a_file_crosses_a_lossy_network(system, testbed, tmp_path, endpoint):
    bed = testbed(hosts=3, loss=3)
    data = random.Random(1).randbytes(2_000_000)
    (tmp_path / "original").write_bytes(data)
    receivers = {
        name: bed.spawn(host, *pgmcat, "recv", endpoint, tmp_path / name).wait_for("waiting for a")
        for host, name, pgmcat in (
            (2, "there", system.program("pgmcat")),
            (3, "here", [BIN / "pgmcat"]),
        )
    }
    assert system.runs(receivers["there"])

    sending = endpoint.split("?")[0]
    bed.run(1, *system.program("pgmcat"), "send", sending, tmp_path / "original", "--receivers=2")
    for name, receiver in receivers.items():
        receiver.finish()
        assert (tmp_path / name).read_bytes() == data


def test_its_libcrypto_seals_what_this_one_opens(system, testbed, tmp_path):
    bed = testbed(hosts=2, loss=3)
    data = random.Random(1).randbytes(200_000)
    (tmp_path / "original").write_bytes(data)
    (tmp_path / "key").write_text(data[:32].hex())
    endpoint = f"{ENDPOINT}?key-file={tmp_path / 'key'}"
    receiver = bed.spawn(2, BIN / "pgmcat", "recv", endpoint, tmp_path / "copy")
    receiver.wait_for("waiting for a")
    bed.run(1, *system.program("pgmcat"), "send", endpoint, tmp_path / "original", "-n1")
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == data


def test_the_shared_library_runs_its_thread_on_a_chosen_processor(system, testbed):
    bed = testbed(hosts=2)
    cpu = max(os.sched_getaffinity(0))
    receiver = bed.spawn(2, *system.program("glib_recv"), ENDPOINT)
    pinned = bed.spawn(2, *system.program("basic_recv"), f"{ENDPOINT}?cpu={cpu}")
    bed.wait_joined(2, GROUP, count=2)
    threads = Path(f"/proc/{pinned.pid}/task")
    wait_until(
        lambda: {cpu} in [os.sched_getaffinity(int(each.name)) for each in threads.iterdir()],
        "a pinned thread",
    )
    bed.run(1, *system.program("basic_send"), ENDPOINT, "hello")
    receiver.wait_for("hello")
    pinned.wait_for("hello")


def test_the_monitors_and_pgmperf_report(system, testbed):
    bed = testbed(hosts=2)
    receiver = bed.spawn(2, *system.program("pgmperf"), "recv", ENDPOINT, "--json")
    receiver.wait_for("listening")

    host = json.loads(run(*system.program("pgmtop"), "--json", "--interval=20ms").stdout)
    assert [each["role"] for each in host["sockets"] if each["pid"] == receiver.pid] == ["receive"]
    assert f'pid="{receiver.pid}"' in run(*system.program("pgmtop"), "--metrics").stdout

    flags = ("--json", "--duration=0", ENDPOINT)
    there, here = (
        {
            each["id"]
            for each in json.loads(bed.run(1, *doctor, *flags, status=None).out)["findings"]
        }
        for doctor in (system.program("pgmdoctor"), [BIN / "pgmdoctor"])
    )
    assert there == here

    bed.run(1, *system.program("pgmperf"), "send", ENDPOINT, "--count=1000")
    assert json.loads(receiver.finish().out)["messages"] == 1000


def test_without_libsoup_pgmtop_says_why_it_has_no_page(system):
    done = run(*system.program("pgmtop"), "--http", "127.0.0.1:0")
    assert (done.returncode, done.stdout) == (1, "")
    assert "built without libsoup 3" in done.stderr


def test_a_full_disk_is_named(system):
    done = run("sh", "-c", '"$@" >/dev/full', "sh", *system.program("pgmcat"), "--version")
    assert done.returncode == 1 and "No space left" in done.stderr


def test_pgmdump_prints_what_it_prints_here(system, tmp_path):
    packets = [captures.data(1), captures.data(3), captures.data(2, captures.RDATA)]
    frames = [(1.7e9 + at / 8, captures.frame(packet)) for at, packet in enumerate(packets)]
    capture = captures.write(tmp_path / "capture", frames)
    for flags in (["--json"], ["--json", "--summary"], ["udp"]):
        there, here = (
            run(*pgmdump, "-r", capture, *flags)
            for pgmdump in (system.program("pgmdump"), [BIN / "pgmdump"])
        )
        assert there.stdout == here.stdout, there.stderr
        assert "RDATA" in there.stdout


if "rhel8" in SYSTEMS:  # On musl it needs libucontext, which Debian lacks.

    def test_a_seed_gives_the_simulation_that_it_gives_here():
        flags = ("--json", "--loss=5%", "--receivers=3")
        there, here = (
            json.loads(run(*pgmsim, *flags).stdout) | {"cpu_ns_per_packet": 0}
            for pgmsim in (System("rhel8").program("pgmsim"), [BIN / "pgmsim"])
        )
        assert there == here
        assert there["receivers_complete"] == 3
