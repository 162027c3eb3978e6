"""Delivery times of a real stream, as pgmtop shows them."""

import subprocess

from prometheus_client.parser import text_string_to_metric_families

from clinic import PGMTOP, by_id, start, wait_for_socket


def test_a_stream_on_one_kernel_is_timed_and_trusted(testbed):
    bed = testbed()
    receiver = start(bed, 2, "receive")
    start(bed, 1, "send", "send-timestamps=on&rate=20Mbit")
    socket = wait_for_socket(receiver, lambda s: s["received"]["stats"]["messages_timed"] > 500)
    source = socket["sources"][0]
    times = [
        source["stats"][f"delivery_{each}_us"] for each in ("p50", "p90", "p99", "p999", "max")
    ]
    assert times == sorted(times)
    assert times[0] > 0
    assert source["stats"]["negative_times"] == 0
    assert source["clock_doubts"] == []
    assert "clocks-untrusted" not in by_id(socket["findings"])

    text = subprocess.check_output([PGMTOP, "--metrics"], text=True)
    values = {
        sample.name: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("pid") == str(receiver.pid)
    }
    assert (
        0 < values["pgm_source_delivery_p50_seconds"] <= values["pgm_source_delivery_p99_seconds"]
    )
    assert values["pgm_source_clock_doubts"] == 0
