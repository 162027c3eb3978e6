"""pgmperf counts what it should. No test here depends on speed."""

import json
import signal
import subprocess

import pytest

from harness import BIN, BUILD, COMPAT_LIB

PGMPERF = BIN / "pgmperf"
GROUP = "10.77.0.0/24;239.192.0.1:7500"
PGM = f"epgm://{GROUP}?rate=100Mbit"
UDP = f"udp://{GROUP}"


def listen(bed, mode, endpoint, *flags, program=PGMPERF, **options):
    return bed.spawn(2, program, mode, endpoint, *flags, **options).wait_for("listening")


@pytest.mark.parametrize(
    ("options", "sizes"), [("", "12-20000"), ("&bundle=on", "12-50"), ("&order=arrival", "1400")]
)
def test_every_message_is_verified_through_loss(testbed, options, sizes):
    bed = testbed(loss=5)
    receiver = listen(bed, "recv", PGM + options, "--json", "--timeout", "30s")
    sender = bed.spawn(1, PGMPERF, "send", PGM + options, "-s", sizes, "-n", "1000", "--json")
    received = json.loads(receiver.finish().out)
    assert (received["messages"], received["missing"], received["duplicates"]) == (1000, 0, 0)
    assert json.loads(sender.finish().out)["messages"] == 1000
    times = received["latency_ns"]
    assert 0 < times["p50"] <= times["p99"] <= times["max"]


def test_plain_udp_shows_its_runs_of_losses(testbed, tmp_path):
    bed = testbed()
    bed.nft(2, "udp dport 7500 numgen inc mod 1000 { 10, 20-22, 30 } drop")
    samples = tmp_path / "samples.csv"
    receiver = listen(bed, "recv", UDP, "--histogram", "--samples", samples)
    bed.run(1, PGMPERF, "send", UDP, "--count", "100", "--interval", "100us")
    lines = [" ".join(line.split()) for line in receiver.finish(1).out.splitlines()]
    assert lines[:3] == ["Messages verified 95", "Missing 5", "Runs of losses 2 of 1, 1 of 2-3"]
    bars = [int(line.split()[3]) for line in lines if line.startswith("under")]
    assert sum(bars) == len(samples.read_text().splitlines()) - 1 > 0
    assert "5 messages are missing" in receiver.err


def test_other_traffic_does_not_count(testbed):
    bed = testbed()
    receiver = listen(bed, "recv", UDP, "--json")
    bed.run(1, "bash", "-c", "echo 'this is no test message' >/dev/udp/239.192.0.1/7500")
    bed.run(1, PGMPERF, "send", UDP, "--count", "20", "--streams", "1")
    received = json.loads(receiver.finish(1).out)
    assert (received["messages"], received["corrupt"]) == (20, 1)


def test_streams_are_kept_apart(testbed):
    bed = testbed()
    receiver = listen(bed, "recv", PGM, "--json", "--streams", "3")
    bed.spawn(1, PGMPERF, "send", PGM, "--count", "300", "--batch", "7", "--streams", "3")
    assert json.loads(receiver.finish().out)["messages"] == 300


@pytest.mark.parametrize("endpoint", [PGM, UDP, "udp://eth0;[ff18::8000:1]:7500"])
def test_round_trips(testbed, endpoint):
    bed = testbed()
    pong = listen(bed, "pong", endpoint, "--json")
    ping = bed.run(1, PGMPERF, "ping", endpoint, "--count", "30", "--json")
    assert json.loads(ping.out)["round_trip_ns"]["count"] == 30
    assert json.loads(pong.finish().out)["messages"] == 30


def test_silence_is_a_failure(testbed):
    bed = testbed()
    assert "no answer" in bed.run(1, PGMPERF, "ping", PGM, "--timeout", "50ms", status=1).err
    receiver = listen(bed, "recv", PGM, "--json")
    receiver.send_signal(signal.SIGINT)
    assert json.loads(receiver.finish(1).out)["messages_per_second"] is None
    assert "no test message arrived" in receiver.err


@pytest.mark.parametrize("driver", ["perf_libpgm", "perf_zeromq"])
def test_a_peers_driver_talks_from_openpgm_to_us(testbed, driver):
    bed, program, endpoint = testbed(), BUILD / "bench" / driver, f"epgm://{GROUP}?spin=0"
    ours = {"LD_LIBRARY_PATH": COMPAT_LIB}
    receiver = listen(bed, "recv", endpoint, "--json", program=program, env=ours)
    bed.wait_joined(2, "239.192.0.1")
    bed.spawn(1, program, "send", endpoint, "--count", "200")
    assert json.loads(receiver.finish().out)["messages"] == 200


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "give a mode"),
        ("listen E", "no mode 'listen'"),
        ("send", "takes one endpoint"),
        ("send E --size 11", "from 12 bytes"),
        ("send E --size 50-12", "smaller size comes first"),
        ("send E --time soon", "--time soon:"),
        ("send E --time 1 --warmup 1000ms", "nothing to measure"),
        ("send epgm://lo;239.192.0.1:7500?ttl=0&speed=1", "speed"),
        ("send E --count 0", "at least 1"),
        ("send E --batch 65", "at most 64"),
        ("send E --warmup 9s", "nothing to measure"),
        ("recv E --size 64", "no meaning for 'recv'"),
    ],
)
def test_bad_command_lines(arguments, complaint):
    done = subprocess.run(
        [PGMPERF, *arguments.split()], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_plain_udp_refuses_what_it_cannot_do(testbed):
    bed = testbed()
    assert "no option 'rate'" in bed.run(1, PGMPERF, "send", UDP + "?rate=1M", status=2).err
    assert "do not fit" in bed.run(1, PGMPERF, "send", UDP, "-s", "70000", "-n", "1", status=1).err
