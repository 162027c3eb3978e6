"""The summary's verdict, and captures that see each packet on several interfaces."""

import signal
import struct

import pytest

import captures as c
from captures import NCF, RDATA, data, frame, nak, option, pgmdump, spm, upstream, write
from harness import BIN, TEST_BIN

COOKED, COOKED_V2 = 113, 276
MULTICAST, OUTGOING = 2, 4


def story(lost=(), asks=0, confirms=False, repairs=False, size=100, last=(0x0E,), count=200):
    """100 packets a second, and an SPM with the `last` options two seconds after them."""
    frames = [(0, frame(spm(0, -1)))]
    for n in range(count):
        if n not in lost:
            frames.append((n / 100, frame(data(n, payload=bytes(size)))))
            continue
        for time in ((n + 1.1 + attempt) / 100 for attempt in range(asks)):
            frames.append((time, upstream(nak(n))))
            frames += [(time + 0.001, frame(nak(n, kind=NCF)))] * confirms
            frames += [(time + 0.002, frame(data(n, RDATA)))] * repairs
    frames.append((count / 100 + 2, frame(spm(1, count - 1, options=[*map(option, last)]))))
    return sorted(frames)


SOME = range(5, 200, 10)
LATER = [(6 + n, frame(data(n, sport=2000))) for n in range(5)]
STORIES = {
    "clean": story(),
    "repaired": story(SOME, 1, confirms=True, repairs=True),
    "naks-unanswered": story(SOME, 5),
    "repairs-missing": story(SOME, 5, confirms=True),
    "unrepaired": story(SOME, 5, confirms=True, size=1440),
    "out-of-window": [
        *((n / 100, frame(data(n, trail=max(n - 5, 0)))) for n in (0, 100)),
        *((1.1, whole) for n in range(9) for whole in (upstream(nak(n)), frame(nak(n, kind=NCF)))),
    ],
    "unasked": story(SOME),
    "pending": story([198])[:-1],
    "missed-beyond": story() + [(5, upstream(nak(3))), (5, frame(data(3, RDATA)))],
    "restarted": story(last=()) + LATER,
    "silent": [*story(last=()), (90, frame(b"other", port=53))],
    "aborted": story(last=(0x0F,)),
    "source-unheard": [(0, upstream(nak(3)))],
}


@pytest.mark.parametrize("name", STORIES)
def test_each_story_gets_its_own_verdict(tmp_path, name):
    path = write(tmp_path / "a", STORIES[name])
    verdict = c.listed(path, "--summary")[0]["verdict"]
    assert verdict["id"] == name
    text = pgmdump("-r", path, "--summary").out
    assert text.splitlines()[-1].startswith(f"Verdict: {verdict['severity']}. ")
    assert f"{verdict['summary']} [{name}]" in text


def test_naks_to_a_source_that_has_left_are_not_laid_to_a_firewall(tmp_path):
    frames = story([199]) + [(5 + n / 10, upstream(nak(199))) for n in range(20)]
    assert c.summary(write(tmp_path / "a", frames))["verdict"]["id"] == "unrepaired"


@pytest.mark.parametrize(("every", "name"), [(1, "repairs-missing"), (10, "unrepaired")])
def test_a_receiver_that_the_source_has_written_off_is_not_laid_to_a_firewall(
    tmp_path, every, name
):
    """Next to no data arrives. Only if the SPMs do is it a matter of size."""
    frames = story(range(1, 200), 1)
    frames += [(n / 100, frame(spm(n, n))) for n in range(1, 200, every)]
    assert c.summary(write(tmp_path / "a", sorted(frames)))["verdict"]["id"] == name


def test_unanswered_naks_with_no_data_in_sight_have_more_than_one_cause(tmp_path):
    frames = [whole for n in range(20) for whole in (upstream(nak(n)), frame(spm(n, 300)))]
    verdict = c.summary(write(tmp_path / "a", frames))["verdict"]
    assert "cannot tell" in verdict["summary"] and "MTU" in verdict["summary"]


def test_a_few_ncfs_show_that_the_naks_get_through(tmp_path):
    frames = story(SOME, 5) + [(n / 100 + 0.1, frame(nak(n, kind=NCF))) for n in SOME[:6]]
    assert c.summary(write(tmp_path / "a", sorted(frames)))["verdict"]["id"] == "repairs-missing"


def test_repairs_of_what_came_before_the_capture_are_no_fault(tmp_path):
    """Those packets are still in the window, and their repairs get here."""
    asked = [whole for n in range(9) for whole in (upstream(nak(n)), frame(nak(n, kind=NCF)))]
    repairs = [frame(data(n, RDATA)) for n in range(9)]
    frames = [frame(data(1000)), *asked, *repairs, frame(data(1002))]
    assert c.summary(write(tmp_path / "a", frames))["verdict"]["id"] == "pending"


def test_a_unicast_sources_packets_count_once_for_all_its_receivers(tmp_path):
    def sent_to(*places):
        packets = [spm(0, -1), *map(data, range(50)), data(20)]
        return [
            (n / 100, frame(packet, dst=host, port=port))
            for n, packet in enumerate(packets)
            for host, port in places
        ]

    places = [("10.0.0.7", c.PORT), ("10.0.0.8", c.PORT), ("10.0.0.8", 4000)]
    expected = c.summary(write(tmp_path / "one", sent_to(places[0])))
    assert expected["duplicates"] == 1
    assert c.summary(write(tmp_path / "all", sent_to(*places))) == expected | {"copies": 2 * 52}


def test_a_wrong_port_is_told_where_pgm_is(tmp_path):
    done = pgmdump("-r", write(tmp_path / "a", story()), "--summary", "--port", "7501")
    assert "heard on 239.192.0.1:7500" in done.err
    assert done.out.startswith("Verdict: none")


@pytest.mark.parametrize("link", [COOKED, COOKED_V2])
def test_copies_are_left_out_and_true_repeats_are_not(tmp_path, link):
    def cooked(interface, direction, whole):
        if link == COOKED:
            return struct.pack("!HHH8x", direction, 1, 6) + whole[12:]
        return struct.pack("!HxxIHBB8x", 0x800, interface, 1, direction, 6) + whole[14:]

    plain = sorted([*story(SOME, 2, confirms=True, repairs=True), (0.505, frame(data(50)))])
    points = [(0, 3, MULTICAST), (1e-5, 2, MULTICAST), (2e-5, 4, OUTGOING), (0.003, 5, OUTGOING)]
    bridged = sorted(
        (time + delay, cooked(*point, whole)) for time, whole in plain for delay, *point in points
    )
    expected = c.summary(write(tmp_path / "plain", plain))
    assert (expected["duplicates"], expected["packets"]["NAK"]) == (1, 40)
    path = write(tmp_path / "bridged", bridged, link=link)
    assert c.summary(path) == expected | {"copies": 3 * len(plain)}
    assert len(c.listed(path)) == len(bridged)


def test_a_live_capture_on_all_interfaces_of_a_bridge(testbed):
    bed = testbed(hosts=3)
    dump = bed.spawn(0, BIN / "pgmdump", "-i", "any", "--summary").wait_for("listening")
    bed.run(1, TEST_BIN / "ops_stream", "send", f"eth0;{c.GROUP}:7500?linger=0", 300)
    dump.send_signal(signal.SIGINT)
    text = dump.finish().out
    assert "300 ODATA" in text and "420 kB" in text and "copies seen on other interfaces" in text
    assert "duplicates" not in text and text.endswith("[clean]\n")
