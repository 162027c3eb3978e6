"""The parity that a real source has in force, as pgmtop shows it."""

import re
import subprocess

from clinic import PGMTOP, start, wait_for_socket

CLEAN, MANY_RECEIVERS = 2, 5


def row_of(process):
    text = subprocess.run(
        [PGMTOP, "--once", "-i", "50ms"], capture_output=True, text=True, check=False
    ).stdout
    return re.search(rf"(?m)^ *{process.pid} .*$", text.partition("PROACTIVE")[2])[0].split()


def test_parity_begins_with_the_loss(testbed):
    bed = testbed(hosts=5)
    for host in range(2, 6):
        start(bed, host, "receive")
    source = start(bed, 1, "send", "fec=auto&rate=20Mbit")
    socket = wait_for_socket(source, lambda s: s["stats"]["data_packets_sent"] > 500)
    assert (socket["stats"]["parity_cause"], socket["stats"]["parity_sent"]) == (CLEAN, 0)
    assert row_of(source)[1:] == [".", ".", ".", "clean"]

    for host in range(2, 6):
        bed.nft(host, "udp dport 7500 numgen random mod 100 <= 4 drop")
    socket = wait_for_socket(source, lambda s: s["stats"]["parity_sent"] > 20)
    assert socket["stats"]["parity_cause"] == MANY_RECEIVERS
    assert row_of(source)[2::2] == ["32", "many-receivers"]
