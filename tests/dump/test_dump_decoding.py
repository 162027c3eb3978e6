"""Every type and option, damaged packets, filters and the command line."""

import collections
import random
import signal
import struct
import subprocess

import pytest

import captures as c
from builds import sanitized
from captures import data, frame, listed, nak, nla, option, pgm, pgmdump, spm, words
from dissectors import agree
from harness import BIN, shared_file

SESSION = option(0x20, words(7, 8, 9, 1000) + struct.pack("!HH", 3, 24), own=1)
REPORT = option(0x10, words(5) + struct.pack("!4H", 1, 2, 3, 0) + nla("10.0.0.9"), own=5)
BUNDLE = b"\0\3" + b"\0\2hi" + b"\0\0" + b"\0\3abc" + bytes(5)
EVERY_KIND = [
    spm(1, 9, 2, options=[option(8, words(16), own=2), option(3, words(4)), option(13), SESSION]),
    spm(2, 9, path="fd00::1", options=[option(14), option(15, own=0x45)]),
    spm(3, 9, options=[option(4, words(50, 6)), option(5, words(90, 10)), option(0x11, own=2)]),
    spm(4, 9, options=[option(11), option(12, c.packed("10.0.0.7")), option(0x55, b"ab")]),
    data(10, options=[option(1, words(10, 0, 300)), option(0x24, b"\0")]),
    data(10, c.RDATA, options=[option(0x12, words(77) + nla(c.RECEIVER))]),
    data(16, c.RDATA, flags=0xC0, options=[option(10, words(3)), option(0x25, own=1)]),
    data(17, c.RDATA, flags=0x80, options=[option(1, words(1, 2, 3), own=0x80)]),
    data(18, c.RDATA, flags=0x80, options=[option(9, words(2))]),
    data(11, c.BUNDLE, BUNDLE),
    nak(3, 4, 6),
    nak(3, kind=c.NNAK, source="fd00::1", group="ff08::1"),
    nak(3, 5, kind=c.NCF),
    pgm(c.ACK, words(9, 0xFFFFFFF7), [option(0x13, words(77) + nla("fd00::2", 655))]),
    pgm(c.SPMR, options=[option(0x21, words(5, 250)), option(0x22, words(8, 64), own=3)]),
    pgm(c.SPMR, options=[option(0x23, words(1, 2), own=1)]),
    pgm(c.POLL, words(1, 0x20001) + nla(c.SOURCE) + words(500, 0xABCD, 0xFF)),
    pgm(c.POLR, words(1, 0x20000), [option(7, nla("10.0.0.8")), REPORT]),
]


@pytest.fixture
def every_kind(tmp_path):
    return c.write(tmp_path / "all.pcap", map(frame, EVERY_KIND))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("pgm_zmtp1", {"SPM": 10, "ODATA": 3, "SPMR": 1}),
        ("epgm_zmtp1", {"SPM": 11, "ODATA": 3, "SPMR": 1}),
        ("pgm_poll_polr", {"POLL": 10, "POLR": 10}),
        ("ndpi_pgm", {"SPM": 29, "ODATA": 971}),
    ],
)
def test_agrees_with_tshark_on_public_captures(name, counts):
    packets = agree(shared_file(f"captures/{name}.pcap"), udp_port=5563)
    assert collections.Counter(packet["type"] for packet in packets) == counts


def test_agrees_with_tshark_on_every_type(every_kind):
    assert len({packet["type"] for packet in agree(every_kind)}) == 10


def test_options_that_tshark_does_not_decode(every_kind):
    seen = [option for packet in listed(every_kind) for option in packet.get("options", [])]
    for name, fields in [
        ("SESSION", {"nonce": 7, "age_ms": 8, "first_sqn": 9, "ambient_ms": 1000, "crowd": 3}),
        ("SESSION", {"duplicates": 1.5, "flow": True, "wrapped": False, "spreading": False}),
        ("PARITY_PRM", {"proactive": False, "on_demand": True}),
        ("PARITY_GRP", {"parity_group": 2}),
        ("CURR_TGSIZE", {"group_size": 3}),
        ("FRAGMENT", {"coded": "80000000010000000200000003"}),
        ("CODED_BUNDLE", {"coded": "01"}),
        ("RST", {"code": 5, "no_repairs": True}),
        ("NAK_BO_RNG", {"max_us": 90, "min_us": 10}),
        ("PATH_NLA", {"nla": "10.0.0.7"}),
        ("CR", {"lead": 5, "worst_receiver": 3, "nla": "10.0.0.9", "link": True, "path": False}),
        ("CRQST", {"link": False, "path": True, "receiver": False}),
        ("RECEIVER", {"id": 5, "round_trip_us": 250}),
        ("PROGRESS", {"next_sqn": 8, "window": 64, "done": True, "leaving": False}),
        ("SUBSCRIBE", {"step": "challenge", "cookie": "0000000100000002"}),
        ("PAD", {"length": 5}),
        ("UNKNOWN", {"type_code": 0x55, "bytes": "00006162"}),
        *((name, {}) for name in ("SYN", "FIN", "NBR_UNREACH")),
    ]:
        assert any(o["name"] == name and fields.items() <= o.items() for o in seen), name


def test_the_packets_of_parity_that_sets_itself(tmp_path):
    offer = option(0x3C, struct.pack("!HH", 32, 8) + words(64, 300), own=1)
    packets = [
        spm(1, 99, options=[offer]),
        nak(65, kind=0x0B, flags=0x80),
        pgm(c.SPMR, options=[option(0x21, words(5, 250), own=1)]),
    ]
    told, confirmed, report = listed(c.write(tmp_path / "auto.pcap", map(frame, packets)))
    fields = {"group_size": 32, "stride": 8, "first_sqn": 64, "report_ms": 300, "proactive": True}
    assert fields.items() <= told["options"][-1].items()
    assert (confirmed["type"], confirmed["private"], confirmed["parity"]) == ("NCF", True, True)
    assert report["options"][-1]["reads_parity"]


def test_text_is_one_line_a_packet(every_kind):
    lines = pgmdump("-r", every_kind, env={"TZ": "UTC"}).out.splitlines()
    assert len(lines) == len(EVERY_KIND)
    assert lines[4] == (
        f"22:13:20.004000 10.0.0.1:40000 > 239.192.0.1:7500 ODATA tsi={c.TSI} port=7500 sqn=10 "
        "trail=0 length=100 options=(FRAGMENT first_sqn=10 offset=0 total=300),(PAD length=5)"
    )


def test_bundles(tmp_path):
    bundles = [data(1, c.BUNDLE, BUNDLE), data(2, c.BUNDLE, b"\0\2\0\1a")]
    good, bad = listed(c.write(tmp_path / "a.pcap", map(frame, bundles)), "-x")
    assert (good["type"], good["messages"], good["message_lengths"]) == ("ODATA", 3, [2, 0, 3])
    assert good["message_payloads"] == ["6869", "", "616263"]
    assert bad["error"] == "bad-bundle"


def test_damage_is_named_and_other_protocols_are_left_alone(tmp_path):
    generator = random.Random(1)
    noise = [frame(generator.randbytes(generator.randrange(200)), port=53) for _ in range(3000)]
    noise += [frame(bytes(size), port=9) for size in range(80)]
    whole = data(1, options=[option(14)])
    damaged = [whole, whole[:-1] + b"?", whole[:-9], whole[:29] + b"\0" + whole[30:], pgm(3), b"hi"]
    path = c.write(tmp_path / "a.pcap", noise + [frame(packet) for packet in damaged])
    packets = listed(path)
    assert [packet["checksum"] for packet in packets[:2]] == ["good", "bad"]
    errors = [packet.get("error") for packet in packets]
    assert errors == [None, None, "truncated", "malformed", "unknown-type", "truncated"]
    assert len(listed(path, "--udp-port", 9)) == len(damaged) + 80
    assert c.summary(path)["packets"]["damaged"] == 4


@pytest.mark.parametrize(
    ("arguments", "frames"),
    [
        (["--type", "nak, spmr"], [3, 4]),
        (["--type", "NAK", "--type", "ODATA", "--port", "7500"], [1, 2, 3]),
        (["--source", "10.0.0.1"], [1, 3, 4]),
        (["--source", "fd00::3"], [2]),
        (["--source", "1.2.3.4.5.6.2000"], [2]),
        (["--source", "1.2.3.4.5.6"], [1, 2, 3, 4]),
        (["--port", "3056"], [2]),
        (["--since", "1ms", "--until", "0.002"], [2, 3]),
        (["-c", "2"], [1, 2]),
        (["src", "host", c.RECEIVER], [1, 2]),
        (["--port", "1"], []),
    ],
)
def test_filters(tmp_path, arguments, frames):
    other = frame(data(1, sport=2000), "fd00::3", "ff08::1", 3056)
    traffic = [frame(data(1)), other, c.upstream(nak(0)), frame(pgm(c.SPMR), c.RECEIVER)]
    packets = listed(c.write(tmp_path / "a.pcap", traffic), *arguments)
    assert [packet["frame"] for packet in packets] == frames


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "one of -r FILE"),
        ("-r all.pcap -r all.pcap", 2, "one of -r FILE"),
        ("-r none.pcap", 1, "cannot open none.pcap"),
        ("-r .", 1, "directory"),
        ("-r /dev/null", 1, "is empty"),
        ("-r all.pcap --type DATA", 2, "ODATA"),
        ("-r all.pcap --port 70000", 2, "1 to 65535"),
        ("-r all.pcap --source 239.1.1.1", 2, "is a group"),
        ("-r all.pcap --source 1.2.3", 2, "TSI"),
        ("-r all.pcap --since 1,5", 2, "1.5"),
        ("all.pcap", 2, "write -r all.pcap"),
        ("-r all.pcap udp port", 2, "bad BPF filter"),
        ("-r all.pcap --summary --type NAK", 2, "take the rest as lost"),
        ("-r all.pcap --svg all.pcap", 2, "would overwrite"),
        ("-r all.pcap --svg /dev/full", 1, "No space"),
        ("--compare all.pcap", 2, "two captures"),
        ("--compare all.pcap -", 2, "not a pipe"),
    ],
)
def test_mistakes_are_explained(every_kind, arguments, status, message):
    assert message in pgmdump(*arguments.split(), status=status, cwd=every_kind.parent).err


def test_closed_or_full_output(tmp_path):
    command = [BIN / "pgmdump", "-r", c.write(tmp_path / "a.pcap", [frame(data(1))] * 5000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    with open("/dev/full", "wb") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"No space" in done.stderr


def test_a_pipe_is_shown_as_it_comes_and_ctrl_c_ends_it(every_kind):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([BIN / "pgmdump", "-r", "-"], **pipes) as process:
        process.stdin.write(every_kind.read_bytes())
        process.stdin.flush()
        assert [process.stdout.readline() for _ in EVERY_KIND][-1].split()[4] == b"POLR"
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)


def mutate(generator, original):
    damaged = bytearray(original)
    for _ in range(generator.randrange(3)):
        value = generator.choice([0, 1, 4, 0x20, 0x80, 0xFF, generator.randrange(256)])
        damaged[generator.randrange(min(len(damaged), 100))] = value
    return bytes(damaged)


def damaged_frame(generator):
    packet = mutate(generator, generator.choice(EVERY_KIND))
    packet = packet[:6] + struct.pack("!H", c.checksum(packet[:6] + packet[8:])) + packet[8:]
    hosts = generator.choice([(c.SOURCE, c.GROUP), ("fd00::1", "ff08::1")])
    whole = frame(packet * generator.choice([1, 1, 3]), *hosts)
    return mutate(generator, whole) if generator.random() < 0.3 else whole


def test_damaged_captures_under_sanitizers(tmp_path):
    program = sanitized("address", "pgmdump") / "bin" / "pgmdump"
    generator = random.Random(3208)
    frames = [damaged_frame(generator) for _ in range(8000)]
    paths = [c.write(tmp_path / f"{snap}.pcap", frames, snap=snap) for snap in (2000, 90, 70)]
    for path in paths:
        assert len(c.objects("-r", path, "-x", program=program)) > 1000
        assert c.objects("-r", path, "--summary", "--svg", tmp_path / "a.svg", program=program)
        assert pgmdump("-r", path, "--summary", program=program).out
        assert "at both" in pgmdump("--compare", paths[0], path, program=program, status=None).out
