"""Captures as people save them."""

import gzip
import lzma
import struct

import pytest

import captures as c
from builds import sanitized
from captures import data, ethernet, ethertype, frame, ip, listed, nak, pgmdump, spm, udp, write
from dissectors import run

PACKETS = [spm(0, 0), data(1, payload=bytes(range(250)) * 12), data(2), nak(1, 2)]
V6 = {"src": "fd00::1", "dst": "ff08::1"}
FRAMES = [frame(packet) for packet in PACKETS]


def essence(packets):
    return [
        (packet["type"], packet["sqn"], packet["size"], packet["checksum"]) for packet in packets
    ]


EXPECTED = [
    ("SPM", 0, 36, "good"),
    ("ODATA", 1, 3024, "good"),
    ("ODATA", 2, 124, "good"),
    ("NAK", 1, 48, "good"),
]
LINKS = {
    "ethernet": (1, ethernet),
    "ethernet with its check sequence": (1, lambda p: ethernet(p) + b"FCS!"),
    "vlan": (1, lambda p: ethernet(p, b"\x81\x00\x00\x07")),
    "two vlans": (1, lambda p: ethernet(p, b"\x88\xa8\x00\x07\x81\x00\x00\x08")),
    "cooked v1": (113, lambda p: bytes(14) + ethertype(p) + p),
    "cooked v1 with a vlan": (113, lambda p: bytes(14) + b"\x81\x00\x00\x07" + ethertype(p) + p),
    "cooked v2": (276, lambda p: ethertype(p) + bytes(18) + p),
    "raw": (101, lambda p: p),
    "bsd loopback": (0, lambda p: b"\2\0\0\0" + p),
}
NETWORKS = [
    lambda p: ip(udp(p, 12345)),
    lambda p: ip(p, protocol=113),
    lambda p: ip(p, protocol=113, options=b"\x94\x04\0\0"),
    lambda p: ip(udp(p), **V6),
    lambda p: ip(b"\x71\0\5\2\0\0\1\0" + p, protocol=0, **V6),
]


@pytest.mark.parametrize("name", LINKS)
def test_links_and_networks(tmp_path, name):
    link, wrap = LINKS[name]
    frames = [wrap(network(packet)) for network in NETWORKS for packet in PACKETS]
    assert essence(listed(write(tmp_path / "a", frames, link))) == EXPECTED * len(NETWORKS)


def test_file_formats(tmp_path):
    plain = write(tmp_path / "plain", FRAMES)
    run("editcap", "-F", "pcapng", plain, tmp_path / "ng")
    whole, ng = plain.read_bytes(), (tmp_path / "ng").read_bytes()
    swapped = write(tmp_path / "swapped", FRAMES, order=">").read_bytes()
    members = gzip.compress(whole[:100]) + gzip.compress(whole[100:])
    expected = listed(plain)
    assert essence(expected) == EXPECTED
    for content in (whole, ng, swapped, gzip.compress(ng), members):
        (tmp_path / "a").write_bytes(content)
        assert listed(tmp_path / "a") == expected
        assert c.objects("-r", "-", input=content) == expected


def test_pcapng_of_unlike_interfaces(tmp_path):
    raw = [(0.0005 + n / 1000 + 7e-9, ip(udp(packet, 9))) for n, packet in enumerate(PACKETS)]
    parts = [
        write(tmp_path / "a", FRAMES),
        write(tmp_path / "b", raw, link=101, snap=4000, nano=True),
        write(tmp_path / "c", FRAMES[:1], link=105),
    ]
    run("mergecap", "-F", "pcapng", "-w", merged := tmp_path / "merged", *parts)
    assert essence(listed(merged)) == [row for row in EXPECTED for _ in range(2)]
    assert essence(listed(merged, "udp port 9")) == EXPECTED
    done = pgmdump("-r", "-", "--json", input=merged.read_bytes() * 2)
    assert done.out.count(f'"time":{c.EPOCH}.000500007,') == 2
    assert "2 frames of standard input were skipped" in done.err
    assert "bad BPF" in pgmdump("-r", merged, "udp port", status=2).err


def test_pcapng_big_endian_with_rarer_blocks(tmp_path):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return c.words(kind, len(body) + 12) + body + c.words(len(body) + 12)

    options = struct.pack("!HHB3xHHq", 9, 1, 0x80 | 10, 14, 8, 100)
    blocks = [
        block(0x0A0D0D0A, c.words(0x1A2B3C4D, 1 << 16, -1, -1)),
        block(1, c.words(1 << 16, 0) + options),
        block(0xBAD, b"a vendor's"),
        block(6, c.words(0, 0, 1536, len(FRAMES[0]), len(FRAMES[0])) + FRAMES[0]),
        block(3, c.words(len(FRAMES[1])) + FRAMES[1]),
        block(2, c.words(5, 0, 2048, len(FRAMES[2]), len(FRAMES[2])) + FRAMES[2]),
    ]
    packets = c.objects("-r", "-", input=b"".join(blocks))
    assert essence(packets) == EXPECTED[:3]
    assert (packets[0]["time"], packets[2]["time"]) == (101.5, 102)

    program = sanitized("address", "pgmdump") / "bin" / "pgmdump"
    for index, at in [(0, 8), (1, 4), (1, 16), (1, 20), (3, 8), (3, 20), (4, 8), (5, 8), (5, 4)]:
        damaged = blocks.copy()
        damaged[index] = blocks[index][:at] + b"\xff" * 4 + blocks[index][at + 4 :]
        done = pgmdump("-r", "-", input=b"".join(damaged), status=1, program=program)
        assert done.err.endswith(("damaged\n", "unknown file format\n"))


def test_nanoseconds(tmp_path):
    path = write(tmp_path / "a", [(0.123456789, FRAMES[0])], nano=True)
    assert f'"time":{c.EPOCH}.123456789,' in pgmdump("-r", path, "--json").out


@pytest.mark.parametrize("form", ["pcap", "pcapng", "gzip"])
def test_a_file_cut_off_in_mid_packet(tmp_path, form):
    path = write(tmp_path / "a", FRAMES)
    if form == "pcapng":
        run("editcap", "-F", "pcapng", path, path := tmp_path / "b")
    content = gzip.compress(path.read_bytes(), 0) if form == "gzip" else path.read_bytes()
    done = pgmdump("-r", "-", input=content[:-30])
    assert len(done.out.splitlines()) == 3 and "cut off after frame 3" in done.err


def test_what_cannot_be_read_is_explained(tmp_path):
    whole = write(tmp_path / "a", FRAMES).read_bytes()
    for content, message in [
        (lzma.compress(whole), "xzcat"),
        (b"No.,Time,Source,Destination\n" * 3, "not a pcap or pcapng"),
        (write(tmp_path / "a", FRAMES, link=105).read_bytes(), "802.11"),
        (whole + b"\xff" * 100, "after frame 4"),
    ]:
        assert message in pgmdump("-r", "-", input=content, status=1).err
    assert "no PGM in 0 frames" in pgmdump("-r", "-", input=whole[:24]).err


def test_short_snap_lengths(tmp_path):
    packets = listed(write(tmp_path / "a", FRAMES, snap=84))
    assert essence(packets) == EXPECTED[:1] + [(*row[:3], "unknown") for row in EXPECTED[1:]]
    assert not any("error" in packet for packet in packets)
    assert (packets[1]["length"], packets[1]["captured"]) == (3000, 42)
    assert "-s 512" in pgmdump("-r", write(tmp_path / "a", FRAMES, snap=54)).err


def fragments(payload, ident, is_v6):
    for at in range(0, len(payload), 1200):
        piece, more = payload[at : at + 1200], at + 1200 < len(payload)
        if is_v6:
            yield ethernet(
                ip(struct.pack("!BxHI", 17, at | more, ident) + piece, protocol=44, **V6)
            )
        else:
            yield ethernet(ip(piece, fragment=at // 8 | more << 13, ident=ident))


@pytest.mark.parametrize("is_v6", [False, True])
def test_ip_fragments_in_any_order(tmp_path, is_v6):
    a, b, broken = (
        list(fragments(udp(data(sqn, payload=bytes([sqn]) * 3000)), sqn, is_v6))
        for sqn in (1, 2, 3)
    )
    frames = [a[0], b[2], broken[0], a[1], a[1], b[1], broken[2], a[2], b[0]]
    for snap, state in ((2000, "good"), (128, "unknown")):
        packets = listed(write(tmp_path / "a", frames, snap=snap))
        assert essence(packets) == [("ODATA", sqn, 3024, state) for sqn in (1, 2)]


def test_super_packets(tmp_path):
    marked = {"options": [c.option(0x24, b"\0")]}
    runs = [
        [data(sqn) for sqn in range(40)] + [data(40, payload=b"")],
        [data(sqn, **marked) for sqn in range(41, 50)],
        [data(50), data(51)],
    ]
    frames = [frame(b"".join(packets)) for packets in runs]
    packets = listed(write(tmp_path / "a", frames))
    assert [(p["sqn"], p["checksum"]) for p in packets] == [(sqn, "good") for sqn in range(52)]
    controls = frame(nak(1, kind=c.NCF) + nak(2, kind=c.NCF))
    assert [p["sqn"] for p in listed(write(tmp_path / "a", [controls]))] == [1, 2]

    for snap in (96, 128, 200):
        cut = write(tmp_path / "a", frames, snap=snap)
        source = c.summary(cut)
        assert (source["packets"]["ODATA"], source["missing"]) == (52, 0)
        assert "the snap length hid" in pgmdump("-r", cut).err


def test_a_frame_that_claims_gigabytes_hides_no_more_than_a_datagram_holds(tmp_path):
    whole = bytearray(frame(data(0)))
    whole[16:18] = bytes(2)  # IP's length, as offload may leave it
    saved = bytearray(write(tmp_path / "a", [bytes(whole)]).read_bytes())
    saved[36:40] = struct.pack("<I", 2**31 - 1)  # the frame's length on the wire
    (tmp_path / "a").write_bytes(saved)
    assert c.summary(tmp_path / "a")["packets"]["ODATA"] <= 65536 // len(data(0)) + 1
