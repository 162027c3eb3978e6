"""One program on both libraries gives the same results, but for those listed here.

Each entry is a pattern for a line's name, with OpenPGM's result and ours. It must apply to at least
one line, and docs/migration.md must give its reason.
"""

import re

from libpgm import IF, INVAL, NODEV, SOCKET, debian, ours, replace_files, results, unchanged

MISSING = "(no such line)"


def compare(bed, name, expected, *args):
    """Runs the program on OpenPGM, unchanged on our library, and rebuilt with our headers."""
    original = bed.spawn(1, debian(name), *args)
    theirs = results(original)
    assert "revision pgmcast" not in original.err
    mine = results(unchanged(bed, 1, name, *args))
    assert results(bed.spawn(1, ours(name), *args)) == mine
    assert len(theirs) > 20

    unused = list(expected)
    surprises = []
    for what in theirs | mine:
        line = (what, theirs.get(what, MISSING), mine.get(what, MISSING))
        entries = [entry for entry in expected if all(map(re.fullmatch, entry, line))]
        unused = [entry for entry in unused if entry not in entries]
        is_broken = what.endswith(" ends") and what != "overrun ends" and line[2] != "status 0"
        if is_broken or (line[1] != line[2] and not entries):
            surprises.append("{}: OpenPGM says {}; we say {}".format(*line))
    assert not surprises, "\n".join(surprises)
    assert not unused, "these are no longer differences"


def lan_with_names(testbed):
    bed = testbed(hosts=1)
    host_name = bed.sh(0, "uname -n").strip()
    replace_files(
        bed,
        nsswitch_conf="hosts: files\nnetworks: files\n",
        networks="feed 239.6.6.6\n",
        hosts=f"127.0.0.1 localhost\n10.77.0.1 me {host_name}\n10.77.0.2 other\nfd77::1 me6\n"
        "239.5.5.5 quotes quotes.example\nff08::5 quotes6\n",
    )
    return bed


def test_helpers(testbed):
    compare(
        lan_with_names(testbed),
        "helpers",
        [
            ("resolver code -9", "36 36 36 36", "0 36 36 36"),
            ("resolver code -5", "36 36 36 36", "16 36 36 36"),
        ],
    )


def test_options(testbed):
    changed = [
        ("[TR]XW_SECS of (bound|connected) .*", "unreadable", "0, length 4"),
        ("UNCONTROLLED_RDATA of (bound|connected) UDP4 bus", "1, length 4", "0, length 4"),
        (
            "REPAIR_SOCK of connected UDP6 receiver",
            "no descriptor, length 4",
            "a descriptor, length 4",
        ),
        ("missing window ends", "Aborted", "status 0"),
        ("TXW_BYTES of a receiver", re.escape(MISSING), "0"),
        ("HEARTBEAT_SPM = (-1|0)", ".*, length 1", ".*, length 0"),
        ("HEARTBEAT_SPM of eight bytes", "100 0 .*, length 2", "100 0 .*, length 1"),
        ("[TR]XW_SQNS = 2147483646", "refused", "2147483646, length 4"),
        (r"UDP_ENCAP_.CAST_PORT = (-1|65536|214748364\d)", r"\d+, length 4", "refused"),
    ]
    compare(testbed(hosts=1), "options", changed)


def test_calls(testbed):
    changed = [
        ("socket of AF_UNIX|stream socket|TCP socket", "failed", f"failed, error {SOCKET}/{INVAL}"),
        ("(bind|connect) .+", "failed", f"failed, error {SOCKET}/36"),
        ("a loss.* comes", "after the next data", "before the next data"),
        (
            "buffers as one arrives",
            "NORMAL 3000: #3 1000 #4 1000 #5 1000, intact",
            "NORMAL 3000: #3 1424 #4 1424 #5 152, intact",
        ),
    ]
    compare(testbed(hosts=1), "calls", changed)


SAME_NETWORKS = """
    ; ;; eth0 eth0; eth0;; eth0;239.1.1.1 eth0;239.1.1.1; eth0;;239.1.1.2 ;;239.1.1.2 ;239.1.1.1
    239.1.1.1 239.1.1.1;239.1.1.2 239.1.1.1,239.1.1.2 239.1.1.1,239.1.1.2;239.1.1.3 ff08::1
    10.77.0.1 10.77.0.0 10.77.0 10.77 10.77.0.0/24 10.77/16 10.77.0.5/24 127.0.0.1;239.1.1.1
    10.77.0.0/24;239.1.1.1,239.1.1.2;239.1.1.3 fd77::1 [fd77::1];[ff08::2] fd77::/64 fd77::
    [fd77::/64] fe80::1%eth0 localhost me me6 quotes quotes.example eth0;quotes me6;quotes6
    feed eth0;feed eth0;239.1.1 eth0;239.001.001.010
    10.77.0.2 10 10.77.0.0/33 0.0.0.0 :: other eth9 ETH0 eth0! eth0,lo;239.1.1.1 eth0;nothing
    eth0;me eth0;10.77.0.2 eth0;255.255.255.255 eth0;239.1.1.1:75 eth0;239.1.1.256
    eth0;239.1.1.1,,239.1.1.2 eth0;239.1.1.1;239.1.1.2,239.1.1.3
"""


def usual(interface, address, group):
    request = f"({interface} {address} {group})"
    return re.escape(f"family 0 recv{request} send{request}")


def test_network_strings(testbed):
    bed = lan_with_names(testbed)
    bed.sh(1, "ip address add fe80::1/64 dev eth0 nodad")
    refused = f"error {IF}/{NODEV}"
    changed = [
        ("lo;239.1.1.1", refused, usual("lo", "127.0.0.1", "239.1.1.1")),
        ("10.0.0.0/8", refused, usual("eth0", "10.77.0.1", "239.192.0.1")),
        ("fe80::1", refused, usual("eth0", "fe80::1%eth0", "ff08::1")),
        ("eth0;ff08::1", usual("eth0", "none", "ff08::1"), usual("eth0", "fd77::1", "ff08::1")),
        ("me;ff08::1", usual("eth0", "10.77.0.1", "ff08::1"), usual("eth0", "fd77::1", "ff08::1")),
        ("eth0;239.1.1.1,ff08::1", "error 0/36", f"error {IF}/{INVAL}"),
    ]
    networks = ["", "eth0 ;239.1.1.1", *SAME_NETWORKS.split(), *(entry[0] for entry in changed)]
    described = ["-t", "me;239.1.1.1,239.1.1.2", "me6;ff08::9"]
    hinted = ["-4", "eth0;239.4.4.4", "ff08::4", "fd77::1;", "-6", "fd77::1;ff08::6"]
    compare(bed, "addresses", changed, *networks, *described, *hinted)
