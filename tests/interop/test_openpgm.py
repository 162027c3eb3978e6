"""Debian's OpenPGM at the other end, through 5% loss, with sizes from 1 byte to 16 fragments."""

import collections
import subprocess

import pytest

from harness import BIN, need_program, wait_until
from peers import GROUP, LIBRARIES, PORT, assert_runs_on, end, endpoint, network, peer

COUNT = 1000
GROUPS = {4: GROUP, 6: "[ff08::1]"}


def classic(bed, host, library, mode, scheme="epgm", group=GROUP):
    command = [peer("interop_classic"), mode, scheme, network(group), PORT, COUNT]
    process = bed.spawn(host, *command, env=LIBRARIES[library]).wait_for("ready")
    if mode != "send":
        assert_runs_on(process, library)
    return process


def modern(bed, host, mode, address, count=COUNT):
    return bed.spawn(host, peer("interop_endpoint"), mode, address, count).wait_for("ready")


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("scheme", ["epgm", "pgm"])
def test_openpgm_sends_to_both_of_our_apis(testbed, scheme, version):
    bed = testbed(hosts=3, loss=5)
    group = GROUPS[version]
    receivers = [
        classic(bed, 2, "ours", "recv", scheme, group),
        modern(bed, 3, "recv", endpoint(scheme, group)),
    ]
    assert_runs_on(classic(bed, 1, "openpgm", "send", scheme, group), "openpgm")
    for receiver in receivers:
        assert f"received {COUNT}\n" in receiver.finish().out
    assert int(receivers[1].out.split()[-1]) > COUNT / 20, "the loss was not there to repair"


@pytest.mark.parametrize("api", ["classic", "endpoint"])
@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("scheme", ["epgm", "pgm"])
def test_we_send_to_openpgm(testbed, scheme, version, api):
    """Two receivers, so that each also sees repairs that it did not ask for."""
    bed = testbed(hosts=3, loss=5)
    group = GROUPS[version]
    receivers = [classic(bed, host, "openpgm", "recv", scheme, group) for host in (2, 3)]
    if api == "classic":
        sender = classic(bed, 1, "ours", "send", scheme, group)
        assert_runs_on(sender, "ours")
    else:
        sender = modern(bed, 1, "send", endpoint(scheme, group) + "?rate=80Mbit&spm=30ms")
    for receiver in receivers:
        assert f"received {COUNT}\n" in receiver.finish().out
    end(sender)


def test_openpgm_ignores_send_timestamps(testbed):
    bed = testbed(loss=5)
    receiver = classic(bed, 2, "openpgm", "recv")
    sender = modern(bed, 1, "send", endpoint() + "?rate=80Mbit&spm=30ms&send-timestamps=on")
    assert f"received {COUNT}\n" in receiver.finish().out
    end(sender)


def test_openpgm_ignores_topics_and_takes_a_declared_gap_for_a_loss(testbed, tmp_path):
    bed = testbed(hosts=3)
    listener = classic(bed, 3, "openpgm", "list")
    before = f"epgm://{network('239.192.0.2')}:7502"
    command = [BIN / "pgmrelay", before, endpoint() + "?max-message=5000"]
    bed.spawn(2, *command).wait_for("waiting for a stream")
    (lines := tmp_path / "lines").write_text("".join("x" * n + "\n" for n in (1, 3000, 6000, 2, 3)))
    bed.spawn(1, BIN / "pgmcat", "send", "--lines", "--topic=odd", before, lines)
    listener.wait_for("not a message", 4)
    end(listener)
    assert listener.out.count("not a message") == 4
    assert listener.out.count("loss") == 1


def test_openpgm_never_takes_a_bundle_for_a_message(testbed):
    bed = testbed(hosts=3, loss=5)
    listener = classic(bed, 2, "openpgm", "list")
    bundles = bed.nft(2, f"udp dport {PORT} @th,96,8 {{ 6, 7 }} counter")
    receiver = modern(bed, 3, "recv", endpoint())
    sender = modern(bed, 1, "send", endpoint() + "?rate=80Mbit&spm=30ms&bundle=on&linger=100ms")
    receiver.finish()
    end(sender, listener)

    assert bundles.packets() > COUNT / 10
    assert "not a message" not in listener.out


def test_openpgm_drops_the_parity_of_fec_auto_and_ends_it_by_asking(testbed):
    bed = testbed(hosts=6)
    parity = bed.nft(2, f"udp dport {PORT} @th,96,8 7 counter")
    receivers = [classic(bed, 2, "openpgm", "recv")]
    loss = f"udp dport {PORT} numgen random mod 100 <= 4 counter drop"
    for host in range(3, 7):
        bed.nft(host, loss)
        receivers.append(modern(bed, host, "recv", endpoint()))
    sender = modern(bed, 1, "send", endpoint() + "?rate=15Mbit&spm=30ms&fec=auto")
    wait_until(lambda: parity.packets() > 20, "parity")
    lost = bed.nft(2, loss)
    for receiver in receivers:
        assert f"received {COUNT}\n" in receiver.finish().out
    end(sender)
    assert lost.packets() > 0


def test_tshark_finds_nothing_wrong_in_our_traffic(testbed, tmp_path):
    bed = testbed(hosts=2, loss=5)
    capture = tmp_path / "ours.pcap"
    with capture.open("wb") as file:
        command = [need_program("tcpdump"), "-i", "lan", "-B", 32768, "-U", "--immediate-mode"]
        # tshark does not know the RFC's SPM request, which is type 12.
        command += ["-Z", "root", "-w", "-", "udp[12] != 12 or (ip proto 113 and ip[24] != 12)"]
        tcpdump = bed.spawn(0, *command, stdout=file).wait_for("listening on")
    for scheme in ("epgm", "pgm"):
        receiver = modern(bed, 2, "recv", endpoint(scheme), 200)
        sender = modern(bed, 1, "send", endpoint(scheme) + "?rate=80Mbit&linger=50ms", 200)
        receiver.finish()
        end(sender)
    wait_until(lambda: capture.stat().st_size > 1_000_000, "the capture")
    end(tcpdump)

    fields = ["ip.proto", "pgm.hdr.type", "pgm.hdr.cksum.status", "_ws.malformed"]
    command = [need_program("tshark"), "-nr", capture, "-d", f"udp.port=={PORT},pgm", "-Tfields"]
    command += [
        "-o",
        "pgm.check_checksum:TRUE",
        "-Eoccurrence=l",
        *(f"-e{field}" for field in fields),
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    seen = collections.Counter(tuple(line.split("\t")) for line in lines)
    good = "1"
    assert {key[2:] for key in seen} == {(good, "")}, seen
    spm, odata, rdata, nak, ncf = "0x00", "0x04", "0x05", "0x08", "0x0a"
    for protocol in ("17", "113"):
        assert {key[1] for key in seen if key[0] == protocol} >= {spm, odata, rdata, nak, ncf}
