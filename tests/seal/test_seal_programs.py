"""Sealing on each link, for unchanged programs, and what the tools say of a mismatch."""

import pytest

from apps.transfers import INCOMPLETE, noise, noise_file, receive, send
from harness import BIN, TEST_BIN, need_program
from interop.peers import GROUP, LIBRARIES, OURS, PORT, assert_runs_on, end, endpoint, network, peer
from ops.clinic import ENDPOINT, alarms, examine, start, wait_for_socket
from release.releases import built
from sealing import ONE, TWO, key_file

# A type that is neither 0x0e nor 0x0f, in UDP or in raw IP.
IN_THE_CLEAR = [
    "udp dport 7500 @th,96,8 != { 14, 15 } counter",
    "ip protocol 113 @nh,192,8 != { 14, 15 } counter",
]


def watch_for_clear_packets(bed):
    return [bed.nft(0, rule, device=f"port{host}") for rule in IN_THE_CLEAR for host in (1, 2)]


@pytest.mark.parametrize(
    ("address", "sending", "receiving"),
    [
        ("pgm://eth0;239.192.0.1:7500", "&fec=8+1", ""),
        ("epgm://eth0;[ff08::1]:7500", "&bundle=on", ""),
        (ENDPOINT, "&redundant=eth1", "&redundant=eth1"),
        (ENDPOINT, "&to=10.77.0.2", "&unicast=on"),
        (ENDPOINT, "&unicast=on", "&from=10.77.0.1"),
    ],
)
def test_every_link_through_loss(testbed, tmp_path, address, sending, receiving):
    bed = testbed(hosts=2, loss=5, second_lan="redundant" in sending)
    clear = watch_for_clear_packets(bed)
    address += "?" + key_file(tmp_path / "key", ONE)
    receiver = receive(bed, 2, tmp_path / "copy", endpoint=address + receiving)
    send(bed, noise_file(tmp_path, 300_000), "-n1", endpoint=address + sending).finish()
    receiver.finish()
    assert (tmp_path / "copy").read_bytes() == noise(300_000)
    assert [rule.packets() for rule in clear] == [0, 0, 0, 0]


def test_sources_of_one_host_with_different_keys_each_get_their_naks(testbed, tmp_path):
    bed = testbed(hosts=4, loss=5)
    keys = {2: key_file(tmp_path / "one", ONE), 3: key_file(tmp_path / "two", TWO), 4: "ttl=2"}
    original = noise_file(tmp_path, 300_000)
    ends = [
        receive(bed, host, tmp_path / str(host), endpoint=f"{ENDPOINT}?{key}")
        for host, key in keys.items()
    ]
    ends += [
        send(bed, original, "-n1", endpoint=f"{ENDPOINT}?{key}&rate=5Mbit") for key in keys.values()
    ]
    for process in ends:
        process.finish()
    assert all((tmp_path / str(host)).read_bytes() == noise(300_000) for host in keys)


@pytest.mark.parametrize(
    "sending", ["ipc://feed?", ENDPOINT + "?ipc=feed&", ENDPOINT + "?ipc=feed&unicast=on&"]
)
def test_shared_memory(testbed, tmp_path, sending):
    bed = testbed(hosts=1)
    key, other = key_file(tmp_path / "key", ONE), key_file(tmp_path / "other", TWO)
    reader = receive(bed, 1, tmp_path / "copy", endpoint=f"ipc://feed?{key}&drop=5%")
    wrong = receive(bed, 1, tmp_path / "wrong", endpoint=f"ipc://feed?{other}")
    bare = receive(bed, 1, "--lines", endpoint="ipc://feed")
    send(bed, noise_file(tmp_path, 300_000), "-n1", endpoint=sending + key).finish()
    reader.finish()
    assert (tmp_path / "copy").read_bytes() == noise(300_000)
    wrong.wait_for("a key that is not in")
    assert bare.wait_for("has no key").out == ""


def test_a_reader_of_shared_memory_follows_a_name_from_port_to_port(testbed, tmp_path):
    bed = testbed(hosts=1)
    key = key_file(tmp_path / "key", ONE)
    reader = receive(bed, 1, "--lines", endpoint=f"ipc://feed?{key}&flow=on")
    for port in ("7500", "7501"):
        (tmp_path / "line").write_text(f"through {port}\n")
        address = f"{ENDPOINT.replace('7500', port)}?ipc=feed&{key}&linger=50ms"
        send(bed, "--lines", "-n1", tmp_path / "line", endpoint=address).finish()
        reader.wait_for(f"through {port}")


def classic(bed, host, mode, env):
    return bed.spawn(host, peer("interop_classic"), mode, "epgm", network(), PORT, 300, env=env)


def zeromq(bed, host, role, env, *flags):
    return bed.spawn(host, peer("interop_zmq"), role, endpoint(), *flags, env=env)


def test_a_program_for_openpgm_seals_through_pgm_options(testbed, tmp_path):
    bed = testbed(hosts=2, loss=5)
    clear = watch_for_clear_packets(bed)
    env = OURS | {"PGM_OPTIONS": key_file(tmp_path / "key", ONE)}
    receiver = classic(bed, 2, "recv", env).wait_for("ready")
    sender = classic(bed, 1, "send", env)
    assert "received 300\n" in receiver.finish().out
    end(sender)
    assert [rule.packets() for rule in clear] == [0, 0, 0, 0]


def test_zeromq_seals_through_pgm_options_and_others_who_listen_are_not_harmed(testbed, tmp_path):
    bed = testbed(hosts=5, loss=2)
    clear = watch_for_clear_packets(bed)
    env = OURS | {"PGM_OPTIONS": key_file(tmp_path / "key", ONE)}
    subscriber = zeromq(bed, 2, "sub", env)
    real = zeromq(bed, 3, "sub", LIBRARIES["openpgm"]).wait_for("ready")
    old = zeromq(bed, 4, "sub", {"LD_LIBRARY_PATH": built("1.0.0").build / "lib/compat"})
    assert_runs_on(real, "openpgm")
    for host in (2, 3, 4):
        bed.wait_joined(host, GROUP)
    publisher = zeromq(bed, 1, "pub", env, "--per-second=2000")
    subscriber.wait_for("reached 500.")
    assert subscriber.out.startswith("ready\nrun 1 from 0\n") and "gap" not in subscriber.out
    assert [rule.packets() for rule in clear] == [0, 0, 0, 0]
    assert real.out == old.out == "ready\n"

    unsealed = bed.nft(0, IN_THE_CLEAR[0], device="port5")
    plain = zeromq(bed, 5, "pub", OURS, "--per-second=2000")
    for bystander in (real, old):
        assert "gap" not in bystander.wait_for("reached 300.").out
    assert unsealed.packets() > 0, "the rule sees nothing"
    end(plain, publisher, subscriber, real, old)


@pytest.mark.parametrize("program", ["zeromq", "classic", "endpoint"])
def test_no_mistake_in_pgm_options_leaves_a_program_sending(testbed, tmp_path, program):
    bed = testbed(hosts=1)
    sent = bed.nft(1, "meta l4proto udp counter", hook="output")
    good = key_file(tmp_path / "key", ONE)
    (tmp_path / "bad").write_text("secret\n")
    for options in [
        good.replace("key-file", "keyfile"),
        good.replace("key-file", "kye-file"),
        good.replace("=", ":"),
        good.replace("=", " "),
        "--" + good,
        "key-file",
        "key-file=",
        "key-file=none",
        "key-file=off",
        f"key={ONE.hex()}",
        f"key-file={ONE.hex()}",
        f"key-file={tmp_path / 'missing'}",
        f"key-file={tmp_path / 'bad'}",
        f"ttl=2 {good}",
        f"ttl=2,{good}",
        f"redundant=eth1;{good}",
        f"ipc=/run/feed;{good}",
        f"ipc=/run/feed,{good}",
        f"ipc=/run/feed\n{good}",
        f"ttl=999&{good}",
        f"order=arrival&{good}x",
        f"{good}&key-file=",
    ]:
        env = OURS | {"PGM_OPTIONS": options}
        if program == "endpoint":
            process = bed.spawn(1, TEST_BIN / "interop_endpoint", "send", ENDPOINT, 10, env=env)
        else:
            process = (
                zeromq(bed, 1, "pub", env) if program == "zeromq" else classic(bed, 1, "send", env)
            )
        assert process.finish(None).returncode == 1, process.describe()
        assert "PGM_OPTIONS" in process.err or "key" in process.err
        assert ONE.hex()[:16] not in process.err and "secret" not in process.err
    assert sent.packets() == 0


MISMATCHES = {
    "key-missing": (ONE, None, "has no key"),
    "peer-unsealed": (None, ONE, "are not sealed"),
    "wrong-key": (ONE, TWO, "a key that is not in"),
    "clock-skew": (ONE, ONE, "than max-skew"),
}


@pytest.mark.parametrize("finding", MISMATCHES)
def test_a_mismatch_is_named_by_pgmcat_pgmtop_pgmdoctor_and_the_log(testbed, tmp_path, finding):
    theirs, ours, words = MISMATCHES[finding]
    sending = key_file(tmp_path / "theirs", theirs) if theirs else "ttl=2"
    receiving = key_file(tmp_path / "ours", ours) if ours else "ttl=2"
    sender = [BIN / "pgmperf", "send", f"{ENDPOINT}?{sending}", "--interval=5ms", "--time=30s"]
    if finding == "clock-skew":
        receiving += "&passive=on"
        sender = [need_program("faketime"), "-m", "--exclude-monotonic", "-f", "+1h", *sender]
    address = f"{ENDPOINT}?{receiving}"
    bed = testbed(hosts=3)
    bed.spawn(1, *sender)
    logging = start(bed, 2, "recv", receiving, env={"PGM_MIN_LOG_LEVEL": "WARNING"})
    waiting = receive(bed, 3, tmp_path / "copy", "--timeout=500ms", endpoint=address)

    assert logging.wait_for("dropping packets from 10.77.0.1").err.count(words) >= 1
    assert waiting.finish(INCOMPLETE).err.count(words) == 1
    assert list(alarms(wait_for_socket(logging, lambda seen: seen["findings"])["findings"])) == [
        finding
    ]
    assert list(examine(bed, 2, address)) == [finding]
    assert list(examine(bed, 3, address, "--duration=200ms")) == [finding], "with no socket open"


def test_a_source_that_cannot_be_reached_is_named(testbed, tmp_path):
    key = key_file(tmp_path / "key", ONE)
    bed = testbed(hosts=2)
    bed.nft(1, "meta l4proto udp drop")
    bed.spawn(1, BIN / "pgmperf", "send", f"{ENDPOINT}?{key}", "--interval=5ms", "--time=30s")
    receive(bed, 2, tmp_path / "copy", endpoint=f"{ENDPOINT}?{key}").wait_for("passive=on")
    assert "source-unproven" in examine(bed, 2, f"{ENDPOINT}?{key}")


def test_pgmdoctor_examines_the_key_file(testbed, tmp_path):
    bed = testbed(hosts=1)
    assert list(examine(bed, 1, f"{ENDPOINT}?key-file={tmp_path / 'missing'}")) == ["key-file-bad"]
    public = key_file(tmp_path / "key", ONE, mode=0o644)
    assert list(examine(bed, 1, f"{ENDPOINT}?{public}")) == ["key-file-public"]
