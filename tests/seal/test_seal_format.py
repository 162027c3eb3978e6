"""docs/wire.md, an independent decoder and pgmdump agree with what goes on the wire."""

import re

import pytest
from cryptography.exceptions import InvalidTag

from apps.transfers import BRIEF, ENDPOINT, noise, noise_file, receive, send
from decoder import label, unseal
from dump.captures import frame, listed, pgmdump, summary, upstream, write
from harness import ROOT, need_program, wait_until
from sealing import ONE, TWO, key_file, udp_payloads


def vectors():
    text = re.search(r"```vectors\n(.*?)```", (ROOT / "docs/wire.md").read_text(), re.S)[1]
    blocks = [
        {
            name: bytes.fromhex(digits)
            for name, digits in re.findall(r"^(\w+)(.*(?:\n .*)*)", block, re.M)
        }
        for block in text.split("\n\n")
    ]
    return blocks[0]["key"], blocks[1:]


KEY, VECTORS = vectors()


def frames():
    return [(upstream if "mark" in each else frame)(each["sealed"]) for each in VECTORS]


def test_the_decoder_opens_the_vectors_and_nothing_that_differs_from_them():
    assert len(VECTORS) == 5
    for vector in VECTORS:
        sealed, plain, mark = vector["sealed"], vector["plain"], vector.get("mark", b"")
        assert unseal(KEY, sealed, mark) == plain[:6] + bytes(2) + plain[8:]
        assert label(KEY, sealed) == sealed[6:8]
        for at in range(len(sealed)):
            with pytest.raises(InvalidTag):
                unseal(KEY, sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :], mark)


def test_pgmdump_says_why_a_packet_stays_shut(tmp_path):
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    key_file(right, TWO, KEY)
    key_file(wrong, TWO)
    forged = frame(VECTORS[0]["sealed"][:-1] + b"?")
    whole = write(tmp_path / "whole", [frames()[-1], *frames(), forged])

    def shown(path, *flags):
        packets = listed(path, "--udp-port=7500", *flags)
        return [each["type"] + " " + each["sealed"]["state"] for each in packets]

    assert shown(whole) == 7 * ["SEALED no-key"]
    assert shown(whole, "--key-file", wrong) == 7 * ["SEALED wrong-key"]
    assert shown(whole, "--key-file", right) == [
        "SEALED no-source",
        *(name + " open" for name in ["ODATA", "ODATA", "CHALLENGE", "ANSWER", "NAK"]),
        "SEALED forged",
    ]
    cut = write(tmp_path / "cut", frames()[:1], snap=100)
    assert shown(cut, "--key-file", right) == ["SEALED cut"]
    assert "sealed packets were not opened or analysed: give --key-file" in pgmdump("-r", whole).err
    assert "No such file" in pgmdump("-r", whole, "--key-file", tmp_path / "none", status=1).err


def test_pgmdump_takes_a_super_packet_apart(tmp_path):
    key_file(tmp_path / "key", KEY)
    run = write(tmp_path / "run", [frame(VECTORS[0]["sealed"] + VECTORS[1]["sealed"])])
    packets = listed(run, "--key-file", tmp_path / "key", "--payload")
    assert [(each["payload"], each["size"]) for each in packets] == 2 * [(b"hello".hex(), 77)]


def test_a_real_transfer_shows_nothing_and_opens_by_the_manual(testbed, tmp_path):
    size = 100_000
    key, capture = key_file(tmp_path / "key", ONE), tmp_path / "capture"
    bed = testbed(hosts=2)
    bed.nft(2, "udp length > 1000 numgen inc mod 20 == 5 drop")
    command = [need_program("tcpdump"), "-i", "port1", "-U", "--immediate-mode", "-s2000", "-w-"]
    with capture.open("wb") as output:
        bed.spawn(0, *command, "udp", stdout=output).wait_for("listening")
    receiver = receive(bed, 2, tmp_path / "copy", endpoint=f"{ENDPOINT}?{key}")
    send(bed, noise_file(tmp_path, size), "-n1", endpoint=f"{BRIEF}&{key}").finish()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == noise(size)

    def opened():
        """Skips a last packet that tcpdump is still writing."""
        packets, mark = list(udp_payloads(capture))[:-1], b""
        assert len({packet[18:40] for packet in packets}) == len(packets), "a nonce came twice"
        for packet in packets:
            assert packet[4] in (0x0E, 0x0F) and label(ONE, packet) == packet[6:8]
            assert len(packet) + 28 <= 1500
            if packet[4] == 0x0E:
                mark = packet[24:40] + bytes(4)
            yield unseal(ONE, packet, mark + packet[40:44] if packet[4] == 0x0F else b"")

    wait_until(lambda: noise(size)[-16:] in b"".join(opened()), "the capture to catch up")
    assert {packet[4] for packet in opened()} >= {0x00, 0x04, 0x05, 0x08, 0x0A, 0x0C, 0x10, 0x11}
    assert all(noise(size)[at : at + 16] not in capture.read_bytes() for at in range(0, size, 999))

    bed.processes[0].stop()
    source = summary(capture, "--key-file", tmp_path / "key")
    assert source["packets"]["ODATA"] >= size // 1400 and source["packets"]["NAK"] > 0
    assert {each["type"] for each in listed(capture)} == {"SEALED"}
