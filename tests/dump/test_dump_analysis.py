"""The summary, the plot and the comparison, on captures whose story is known."""

import re
import struct
from xml.etree import ElementTree

import pytest

import captures as c
from captures import PARITY, RDATA, data, frame, nak, option, pgmdump, spm, upstream, words, write
from dissectors import run
from harness import BIN, need_program


def lossy_story(first=0):
    """1,000 packets of 100 bytes, one a millisecond."""
    lost = {100, 200, 201, 202, 300, 400, 401, 998}
    story = [(n / 1000, data(first + n, trail=first)) for n in range(1000) if n not in lost]
    story += [(0.106, data(first + 100, RDATA, trail=first))]
    story += [(0.223, data(first + n, RDATA, trail=first)) for n in (200, 201, 202, 150)]
    story += [(0.3015, data(first + 300, trail=first)), (0.5005, data(first + 500, trail=first))]
    story += [(1.5, spm(1, first + 1001, first, options=[option(14)]))]
    frames = [(time, frame(packet)) for time, packet in story]
    frames += [(0.104, upstream(nak(first + 100), "10.0.0.3"))]
    frames += [(time, upstream(nak(*range(first + 200, first + 203)))) for time in (0.21, 0.22)]
    return sorted(frames)


@pytest.mark.parametrize("first", [0, 2**32 - 201])
def test_summary(tmp_path, first):
    source = c.summary(write(tmp_path / "a", lossy_story(first)))
    expected = {"tsi": c.TSI, "src": c.SOURCE, "ending": "FIN", "gaps": 6, "longest_gap": 3}
    expected |= {"missing": 10, "repaired": 4, "reordered": 1, "unrepaired": 2, "pending": 3}
    expected |= {"duplicates": 1, "unrepaired_ranges": [[(first + n) % 2**32 for n in (400, 401)]]}
    assert {key: source[key] for key in expected} == expected
    assert source["bits_per_second"] == pytest.approx(993 * 800 / 0.999)
    assert source["repair_time"] == {"count": 4, "median": 0.02, "p99": 0.02, "max": 0.02}
    assert source["answer_time"]["max"] == 0.013
    assert source["nakers"] == [
        {"address": c.RECEIVER, "naks": 2, "requested": 6},
        {"address": "10.0.0.3", "naks": 1, "requested": 1},
    ]


def test_summary_as_text(tmp_path):
    text = pgmdump("-r", write(tmp_path / "a", lossy_story()), "--summary").out
    for line in ("2 never repaired", "unrepaired    400-401", "10.0.0.2: 2 NAKs for 6 packets"):
        assert line in text


def test_quantiles(tmp_path):
    frames = [(0, frame(data(0))), (0, frame(data(1001)))]
    frames += [(n / 1000, frame(data(n, RDATA))) for n in range(1, 1001)]
    times = c.summary(write(tmp_path / "a", frames))["repair_time"]
    assert 0.5 <= times["median"] <= 0.5 * 17 / 16 and 0.99 <= times["p99"] <= times["max"] == 1


def test_enough_distinct_parity_repairs_a_group(tmp_path):
    def parity(sqn, *options):
        return data(sqn, RDATA, flags=PARITY, options=options)

    packets = [spm(0, -1, options=[option(8, words(4), own=3)])]
    packets += [data(0), data(3), parity(0), parity(0, option(9, words(1)))]
    packets += [data(4), data(7), parity(5), parity(5)]
    packets += [data(8), data(11), parity(8), data(9, RDATA)]
    packets += [data(12), parity(12, option(10, words(2))), data(14, trail=12)]
    source = c.summary(write(tmp_path / "a", map(frame, packets)))
    assert (source["rebuilt"], source["repaired"], source["unrepaired_ranges"]) == (4, 1, [[5, 6]])


def test_a_source_that_starts_again_has_no_gap(tmp_path):
    def life(nonce, first):
        session = option(0x20, words(nonce, 0, first, 1000, 0))
        return [spm(0, first - 1, first, options=[session]), data(first), data(first + 1)]

    packets = life(1, 0) + life(2, 0) + life(3, 5000)
    source = c.summary(write(tmp_path / "a", map(frame, packets)))
    assert (source["restarts"], source["missing"], source["duplicates"]) == (2, 0, 0)


def test_the_share_that_is_missing_is_of_all_the_runs_of_a_source(tmp_path):
    def hello(nonce):
        return spm(0, -1, options=[option(0x20, words(nonce, 0, 0, 1000, 0))])

    packets = [hello(1), *(data(n) for n in range(199) if n != 5), data(5, RDATA)]
    path = write(tmp_path / "a", map(frame, [*packets, hello(2), data(0)]))
    text = pgmdump("-r", path, "--summary").out
    assert "1 (0.5%): 1 repaired" in text and "Verdict: note. 0.5% of packets" in text


def test_a_gap_that_shows_bit_by_bit_has_its_whole_length(tmp_path):
    packets = [data(0), *(spm(n, 10 * n) for n in range(1, 6)), data(51), data(60)]
    source = c.summary(write(tmp_path / "a", map(frame, packets)))
    assert (source["gaps"], source["longest_gap"], source["missing"]) == (2, 50, 58)


def test_svg(tmp_path):
    frames = lossy_story(2**32 - 500) + [(2, frame(data(5, sport=2000)))]
    pgmdump("-r", write(tmp_path / "a", frames), "--svg", tmp_path / "a.svg")
    lossy, lone = ElementTree.parse(tmp_path / "a.svg").findall("{*}g")
    texts = [text.text for text in lossy.findall("{*}text")]
    assert {"ODATA 994", "missing 10", "NAKed 7", "RDATA 5", "4294967096", "200"} <= set(texts)
    assert "ODATA 1" in [text.text for text in lone.findall("{*}text")]
    line = lossy.find("{*}path[@class='marks ODATA']").get("d")
    points = [tuple(map(float, pair)) for pair in re.findall(r"M([\d.]+) ([\d.]+)", line)]
    (left, low), (right, high) = points[0], points[-1]
    assert right - left > 500 and low - high > 250
    assert all(abs(low + (high - low) * (x - left) / (right - left) - y) < 2 for x, y in points)


def stream(seconds=10):
    """100 packets and an SPM each second, with a NAK from each of two receivers."""
    for n in range(seconds * 100):
        if n % 100 == 0:
            yield n / 100, frame(spm(n // 100, n - 1))
        if n % 100 == 50:
            yield n / 100, upstream(nak(n - 9))
            yield n / 100, upstream(nak(n - 9), "10.0.0.3")
        yield n / 100, frame(data(n, payload=bytes(1400 if n % 4 == 3 else 100)))


def compare(folder, is_lost, status, skew=0.0, drift=0.0, a_copies=1, a_lacks=lambda *_: False):
    """B is at RECEIVER, which does not hear the other's NAKs, and has other traffic too."""
    at_a = [item for item in stream() if not a_lacks(*item) for _ in range(a_copies)]
    at_b = [item for item in stream() if not is_lost(*item) and c.packed("10.0.0.3") not in item[1]]
    at_b = sorted(at_b + [(9.5, frame(b"other", port=53))], key=lambda item: item[0])
    at_b = [(time * (1 + drift) + skew, whole) for time, whole in at_b]
    paths = write(folder / "a.pcap", at_a), write(folder / "b.pcap", at_b)
    (report,) = c.objects("--compare", *paths, status=status)
    flows = {flow["src"]: flow for flow in report["flows"]}
    return report, flows, pgmdump("--compare", *paths, status=status).out


@pytest.mark.parametrize("skew", [0.0, -3600.0, 0.7])
def test_compare_says_what_vanished_and_when(tmp_path, skew):
    def is_lost(time, _):
        return 2.095 < time < 2.295 or time == 7.25

    report, flows, text = compare(tmp_path, is_lost, 3, skew, drift=1e-4)
    assert report["vanished"] == 21 and report["offset"] == pytest.approx(skew, abs=0.001)
    first, second = flows[c.SOURCE]["only_a"]["episodes"]
    assert (first["first_sqn"], first["last_sqn"], second["first_sqn"]) == (210, 229, 725)
    assert first["first_time"] == pytest.approx(c.EPOCH + 2.1, abs=1e-5)
    assert re.search(r"21 packets vanished between \S+a.pcap and \S+b.pcap", text)
    assert "MTU" not in text


@pytest.mark.parametrize(
    "case",
    [
        {"is_lost": lambda *_: False},
        {"is_lost": lambda time, _: time < 4.2 or time > 9.3, "skew": 500.0},
        {"is_lost": lambda *_: False, "a_lacks": lambda time, _: not 3.3 < time < 6.3},
        {"is_lost": lambda *_: False, "a_copies": 2},
    ],
    ids=["same", "B is shorter", "A is shorter", "A sees each packet twice"],
)
def test_compare_raises_no_false_alarm(tmp_path, case):
    report, _, text = compare(tmp_path, status=0, **case)
    assert report["vanished"] == 0 and "Nothing vanished" in text


def test_compare_names_the_usual_causes(tmp_path):
    _, flows, text = compare(tmp_path, lambda _, whole: len(whole) > 1000, 3)
    assert flows[c.SOURCE]["only_a"]["size_limit"] == 124 and "check the MTU" in text

    def is_from_receiver(_, whole):
        return whole[26:30] == c.packed(c.RECEIVER)

    _, flows, text = compare(tmp_path, lambda *_: False, 3, a_lacks=is_from_receiver)
    assert flows[c.RECEIVER]["only_b"]["types"] == {"NAK": 10} and "firewall" in text

    _, flows, _ = compare(tmp_path, lambda time, _: time > 5.005, 3)
    assert flows[c.SOURCE]["only_a"]["episodes"][0]["first_sqn"] == 501


def test_compare_with_nothing_in_common(tmp_path):
    a, b = write(tmp_path / "a", stream(1)), write(tmp_path / "b", [])
    assert "nothing gets from one point to the other" in pgmdump("--compare", a, b, status=1).err


def test_memory_does_not_grow_with_the_file(tmp_path):
    """Every other packet is missing for good: the worst case for each analysis."""
    need_program("/usr/bin/time")
    zero = data(0, payload=b"")
    layout = struct.Struct("!6sH8sI4x")
    head, checksum, gsi, _ = layout.unpack(zero)
    runs = []
    for first in range(0, 1_200_000, 4000):
        sqns = range(first, first + 4000, 2)
        packets = (layout.pack(head, (checksum - n) % 0xFFFF or 0xFFFF, gsi, n) for n in sqns)
        runs.append((first / 1e7, frame(b"".join(packets))))
    peaks = []
    for part in (runs[:150], runs):
        path = write(tmp_path / "a", part)
        modes = [["-r", path, "--summary", "--svg", tmp_path / "svg"], ["--compare", path, path]]
        for mode in modes:
            run("/usr/bin/time", "-f%M", "-o", tmp_path / "peak", BIN / "pgmdump", *mode)
            peaks.append(int((tmp_path / "peak").read_text()))
    assert c.summary(path)["missing"] == 599_999
    for small, large in zip(peaks[:2], peaks[2:], strict=True):
        assert large < small * 1.1
