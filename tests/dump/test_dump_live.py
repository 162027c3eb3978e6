"""Real traffic of both libraries, captured on the testbed."""

import json
import random
import signal

import pytest

import captures as c
from dissectors import agree
from harness import BIN, TEST_BIN, need_program, skip, wait_until

GROUP, PORT = c.GROUP, c.PORT
ONLY_PGM = f"udp port {PORT} or ip proto 113 or ip6 protochain 113"
END_MARK = b"the capture ends here"


class Capture:
    def __init__(self, bed, host, interface="eth0"):
        self.bed, self.host = bed, host
        self.path = bed.folder / f"h{host}-{interface}.pcap"
        command = [need_program("tcpdump"), "-i", interface, "--immediate-mode", "-U", "-w", "-"]
        with self.path.open("wb") as file:
            self.process = bed.spawn(host, *command, "-B", 32768, "-s", 2000, stdout=file)
        self.process.wait_for("listening on")

    def end(self):
        """Waits until tcpdump has written all that came before a last frame from host 1."""
        self.bed.run(1, "bash", "-c", f"echo {END_MARK.decode()} >/dev/udp/{GROUP}/9")
        wait_until(lambda: END_MARK in self.path.read_bytes(), "tcpdump to catch up")
        self.process.send_signal(signal.SIGINT)
        assert "\n0 packets dropped by kernel" in self.process.finish().err
        return self.path

    def pgm_only(self):
        path = self.end().with_suffix(".pgm")
        with path.open("wb") as file:
            self.bed.run(0, "tcpdump", "-r", self.path, "-w", "-", ONLY_PGM, stdout=file)
        return path


def transfer(bed, source="", receiver="", size=600_000):
    """Sends a file from host 1 to host 2."""
    original = bed.folder / "original"
    original.write_bytes(random.Random(1).randbytes(size))
    address = f"epgm://eth0;{GROUP}:{PORT}?"
    recv = bed.spawn(2, BIN / "pgmcat", "recv", address + (receiver or "ttl=16"))
    if not receiver:
        bed.wait_joined(2, GROUP)
    bed.run(1, BIN / "pgmcat", "send", address + "rate=50Mbit" + source, original, "--receivers", 1)
    assert recv.finish().out_path.read_bytes() == original.read_bytes()


def messages(bed, address, count=300):
    """Sends messages of mixed sizes from host 1 to host 2."""
    program = TEST_BIN / "interop_endpoint"
    receiver = bed.spawn(2, program, "recv", address, count).wait_for("ready")
    sender = bed.spawn(1, program, "send", address, count)
    receiver.finish()
    sender.wait_for("sent").terminate()
    sender.finish(None)


def kinds_in(packets):
    kinds = {packet["type"] for packet in packets}
    kinds |= {name for packet in packets for name in c.options_of(packet)}
    return kinds | {key for packet in packets for key in ("parity", "messages") if key in packet}


@pytest.mark.parametrize("scheme", ["epgm", "pgm"])
def test_agrees_with_tshark_on_openpgm(testbed, scheme):
    program = TEST_BIN / "interop_classic"
    if not program.exists():
        skip("libpgm-dev was not installed at build time")
    bed = testbed(hosts=2, loss=5)
    capture = Capture(bed, 1)
    arguments = [scheme, f"10.77.0.0/24;{GROUP}", PORT, 200]
    # Both ends are OpenPGM, which now and then gives up early; the capture then needs another run.
    for _ in range(3):
        receiver = bed.spawn(2, program, "recv", *arguments).wait_for("ready")
        sender = bed.spawn(1, program, "send", *arguments)
        receiver.finish(status=None)
        sender.stop()
        if receiver.returncode == 0:
            break
    assert kinds_in(agree(capture.pgm_only())) >= {"SPM", "NAK", "NCF", "RDATA", "FRAGMENT"}


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (f"epgm://eth0;{GROUP}:{PORT}?rate=80Mbit", "NAK NCF RDATA FRAGMENT PAD SESSION RECEIVER"),
        (
            f"pgm://eth0;[ff08::1]:{PORT}?rate=80Mbit&fec=8+1&congestion=pgmcc&history=on",
            "parity PARITY_PRM ACK PGMCC_DATA PGMCC_FEEDBACK PROGRESS JOIN",
        ),
        (f"epgm://eth0;{GROUP}:{PORT}?rate=80Mbit&fec=8+1&bundle=on", "messages CODED_BUNDLE"),
    ],
    ids=["plain", "parity and congestion, raw IPv6", "bundles"],
)
def test_tshark_finds_our_traffic_sound(testbed, address, expected):
    bed = testbed(hosts=2, loss=5)
    capture = Capture(bed, 1)
    messages(bed, address)
    assert kinds_in(agree(capture.pgm_only())) >= set(expected.split())


def test_tshark_finds_subscriptions_sound(testbed):
    bed = testbed(hosts=2)
    capture = Capture(bed, 1)
    transfer(bed, "&unicast=on", "from=10.77.0.1", size=50_000)
    options = [c.options_of(packet) for packet in agree(capture.pgm_only())]
    steps = {found["SUBSCRIBE"]["step"] for found in options if "SUBSCRIBE" in found}
    assert steps >= {"request", "challenge", "accepted"}


def test_loss_between_two_points_is_found_and_nowhere_else(testbed):
    bed = testbed(hosts=2)
    rule = f"udp dport {PORT} @th,96,8 4 @th,192,32 100-119 counter drop"
    dropped = bed.nft(0, rule, "egress", "port2")
    captures = [Capture(bed, 1), Capture(bed, 0, "port1"), Capture(bed, 2)]
    transfer(bed)
    sender, switch, receiver = (capture.end() for capture in captures)

    assert "Nothing vanished" in c.pgmdump("--compare", sender, switch).out
    (report,) = c.objects("--compare", switch, receiver, status=3)
    (lost,) = (flow["only_a"] for flow in report["flows"] if flow["only_a"]["vanished"])
    assert report["vanished"] == dropped.packets() == 20
    assert (lost["episodes"][0]["first_sqn"], lost["episodes"][-1]["last_sqn"]) == (100, 119)

    seen = c.summary(receiver)
    assert (seen["gaps"], seen["missing"], seen["repaired"], seen["unrepaired"]) == (1, 20, 20, 0)
    assert [naker["address"] for naker in seen["nakers"]] == ["10.77.0.2"]
    assert c.summary(sender)["missing"] == 0


def test_summary_follows_repair_by_parity(testbed):
    bed = testbed(hosts=2)
    rule = f"udp dport {PORT} @th,96,8 {{ 4, 6 }} @th,104,1 0 numgen inc mod 50 < 3 counter drop"
    dropped = bed.nft(0, rule, "egress", "port2")
    capture = Capture(bed, 2)
    transfer(bed, "&fec=8+1")
    seen = c.summary(capture.end())
    assert seen["missing"] == seen["rebuilt"] + seen["repaired"] == dropped.packets()
    assert seen["rebuilt"] > 0


def test_live_capture_of_super_packets_on_a_healthy_network(testbed):
    bed = testbed(hosts=2, offload=True)
    listing = bed.spawn(1, BIN / "pgmdump", "-i", "any", "--json", "--type", "ODATA")
    totals = bed.spawn(2, BIN / "pgmdump", "-i", "eth0", "--json", "--summary", "udp")
    for process in (listing, totals):
        process.wait_for("listening on")
    transfer(bed, "&rate=500Mbit", size=2_000_000)
    listing.wait_for('"ODATA"', 1000)
    for process in (listing, totals):
        process.send_signal(signal.SIGINT)
    packets = [json.loads(line) for line in listing.finish().out.splitlines()]
    source = json.loads(totals.finish().out)

    assert [packet["sqn"] for packet in packets] == list(range(source["packets"]["ODATA"]))
    assert {packet["checksum"] for packet in packets} == {"good"}
    assert len({packet["frame"] for packet in packets}) < len(packets) / 2
    assert (source["missing"], source["ending"]) == (0, "FIN")


def test_live_mistakes_are_explained(testbed):
    bed = testbed(hosts=1)
    assert "no interface eth9" in bed.run(1, BIN / "pgmdump", "-i", "eth9", status=1).err
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", BIN / "pgmdump"]
    assert "CAP_NET_RAW" in bed.run(1, *powerless, "-i", "eth0", status=1).err
