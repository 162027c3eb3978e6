"""What scripts read: each JSON key and metric that a release prints, today's programs print too."""

import json
import re
import struct

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dump import captures as c
from releases import ENDPOINT, TODAY, assert_kept, output


def leaves(value, path=""):
    if isinstance(value, dict):
        for key, member in value.items():
            yield from leaves(member, f"{path}.{key}")
    elif isinstance(value, list):
        for index, element in enumerate(value):
            yield from leaves(element, f"{path}[{index}]")
    else:
        yield path, value


def shape(*documents):
    """Each key's path, and the type of its value unless that is null."""
    facts = set()
    for path, value in (leaf for document in documents for leaf in leaves(document)):
        path = re.sub(r"\[\d+\]", "[]", path)
        facts.add(path)
        if value is not None:
            facts.add(f"{path}: {type(value).__name__.replace('float', 'int')}")
    return facts


def every_packet_and_option():
    ack = c.words(5, 0xFFFFFFFF)
    poll = c.words(1) + struct.pack("!HH", 2, 0) + c.nla(c.SOURCE) + c.words(1000, 7, 3)
    bundle = struct.pack("!H", 3) + b"one"
    packets = [c.spm(0, 0), c.data(1), c.data(1, c.RDATA), c.data(0, flags=c.PARITY | 0x40)]
    packets += [c.data(2, c.BUNDLE, bundle), c.nak(1, 2, 3), c.nak(1, flags=c.PARITY)]
    packets += [c.nak(1, kind=kind) for kind in (c.NNAK, c.NCF)]
    packets += [c.pgm(c.SPMR), c.pgm(c.ACK, ack), c.pgm(c.POLL, poll), c.pgm(c.POLR, c.words(1, 0))]
    packets += [c.data(3)[:-1] + b"!", c.data(3)[:18]]
    # Each type of option, with each length and each place of an address that one can have.
    values = [c.words(*[4] * count) for count in range(9)] + [c.words(4, 0, 400), c.packed("fd::1")]
    values += [c.words(*[4] * count) + c.nla(c.SOURCE) for count in range(4)]
    for kind in range(1, 0x40):
        for options in ([c.option(kind, value)] for value in values):
            packets += [c.data(4, options=options), c.spm(1, 4, options=options)]
            packets += [c.pgm(c.ACK, ack, options)]
    frames = [c.frame(packet) for packet in packets]
    frames.append(c.ethernet(c.ip(c.data(5), protocol=113, options=b"\x94\x04\0\0")))
    frames.append(c.ethernet(c.ip(c.udp(c.data(6))), tags=b"\x81\x00\x00\x07"))
    whole = c.udp(c.data(7))
    frames += [
        c.ethernet(c.ip(whole[:64], fragment=0x2000)),
        c.ethernet(c.ip(whole[64:], fragment=8)),
    ]
    return frames


def a_stream_with_gaps():
    frames = [c.frame(c.spm(0, -1)), *(c.frame(c.data(n)) for n in range(40) if n not in (5, 9))]
    frames += [c.frame(c.data(n, payload=bytes(1400))) for n in range(40, 60)]
    frames += [
        c.upstream(c.nak(5, 9)),
        c.frame(c.nak(5, 9, kind=c.NCF)),
        c.frame(c.data(5, c.RDATA)),
    ]
    return frames + [c.frame(c.spm(1, 59, trail=20, options=[c.option(0x0E)]))]


@pytest.mark.parametrize("report", ["packets", "cut packets", "summary", "comparison"])
def test_pgmdump_prints_the_same_keys_and_values(release, tmp_path, report):
    stream = list(enumerate(a_stream_with_gaps()))
    near = c.write(tmp_path / "near", stream)
    far = c.write(tmp_path / "far", [each for each in stream if len(each[1]) < 1000])
    every = c.write(tmp_path / "every", every_packet_and_option())
    flags = {
        "packets": ["-r", every, "--payload", "--udp-port", str(c.PORT)],
        "cut packets": ["-r", c.write(tmp_path / "cut", stream, snap=80)],
        "summary": ["-r", near, "--summary"],
        "comparison": ["--compare", near, far],
    }[report]

    def facts(version):
        status = 3 if report == "comparison" else 0
        printed = c.objects(*flags, program=version.program("pgmdump"), status=status)
        return {
            (path, float(f"{value:.5g}") if isinstance(value, float) and value < 1e9 else value)
            for path, value in leaves(printed)
        }

    def unknown_options(found):
        return {path.removesuffix("name") for path, value in found if value == "UNKNOWN"}

    old, new = facts(release), facts(TODAY)
    learnt = tuple(unknown_options(old) - unknown_options(new))
    assert_kept({fact for fact in old if not fact[0].startswith(learnt)}, new, at_least=25)


@pytest.mark.parametrize(
    "flags",
    [
        "--receivers 3 --sources 2 --messages 200 --loss 5% --options fec=8",
        "--receivers 2 --messages 500 --options window=20 --at 50ms+200ms:r1:cut --expect-all",
    ],
    ids=["repairs", "failure"],
)
def test_pgmsim_prints_the_same_keys(release, testbed, flags):
    bed = testbed(hosts=1)

    def facts(version):
        command = [version.program("pgmsim"), "--json", *flags.split()]
        return shape(json.loads(bed.run(1, *command, status=3 * ("--expect-all" in flags)).out))

    assert_kept(facts(release), facts(TODAY), at_least=40)


@pytest.mark.parametrize("scheme", ["epgm", "udp"])
@pytest.mark.parametrize("modes", ["recv send", "pong ping"])
def test_pgmperf_prints_the_same_keys(release, testbed, scheme, modes):
    listens, speaks = modes.split()
    endpoint = ENDPOINT.replace("epgm", scheme)

    def facts(version):
        bed = testbed()
        if listens == "recv":
            bed.nft(2, "udp dport 7500 udp length > 1000 numgen inc mod 1000 == 10 drop")

        def start(host, mode, *flags):
            if mode in ("recv", "ping"):
                flags += ("--histogram", "--timeout=30s")
            return bed.spawn(host, version.program("pgmperf"), mode, endpoint, "--json", *flags)

        listener = start(2, listens).wait_for("listening")
        speaker = start(1, speaks, "-n", "30", "-i", "1ms").finish()
        reports = {listens: listener.finish(None).out, speaks: speaker.out}
        return shape({mode: json.loads(text) for mode, text in reports.items()})

    assert_kept(facts(release), facts(TODAY), at_least=30)


def test_pgmdoctor_prints_the_same_keys_and_findings(release, testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip link set eth0 down")

    def facts(version):
        command = [version.program("pgmdoctor"), "--json", "--duration=0", ENDPOINT]
        report = json.loads(bed.run(1, *command, status=4).out)
        problems = {each["id"] for each in report["findings"] if each["severity"] == "problem"}
        return shape(report) | problems

    assert_kept(facts(release), facts(TODAY), at_least=10)


def sockets(pgmtop, process):
    report = json.loads(output(pgmtop.program("pgmtop"), "--json", "--interval", "20ms"))
    return report | {"sockets": [each for each in report["sockets"] if each["pid"] == process.pid]}


def exhibit(bed, version):
    """Two sockets with made-up statistics, which fill every table."""
    return bed.spawn(1, version.program("ops_exhibit")).wait_for("ready")


def test_pgmtop_prints_the_same_keys(release, testbed):
    bed = testbed(hosts=1)
    before, now = (shape(sockets(each, exhibit(bed, each))) for each in (release, TODAY))
    assert_kept(before, now, at_least=200)


def test_pgmtop_prints_the_same_metrics(release, testbed):
    bed = testbed(hosts=1)

    def facts(version):
        pid = str(exhibit(bed, version).pid)
        text = output(version.program("pgmtop"), "--metrics")
        return {
            (sample.name, family.type, label, value if label == "le" else "")
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels.get("pid", pid) == pid
            for label, value in [("", ""), *sample.labels.items()]
        }

    assert_kept(facts(release), facts(TODAY), at_least=200)


def test_each_pgmtop_reads_the_sockets_of_the_other(release, testbed):
    bed = testbed(hosts=1)
    for owner in (release, TODAY):
        process = exhibit(bed, owner)
        before, now = (
            {
                (path, value)
                for path, value in leaves(sockets(reader, process)["sockets"])
                if not re.search("per_second|data_bytes_sent|findings.*[^d]$", path)
            }
            for reader in (release, TODAY)
        )
        assert ("[0].losses[0].sqn", 4242) in before
        assert ("[1].receivers[0].address", "10.0.0.7") in before
        assert_kept(before, now, at_least=200)
