"""PGM_OPTIONS and the log, on a binary that was built for OpenPGM."""

import os

from harness import skip
from libpgm import ours, unchanged

NETWORK = "eth0;239.192.0.1"
NO_HANDLER = {"CLASSIC_NO_HANDLER": 1}


def test_options_win_over_what_the_program_sets(testbed):
    options = {"PGM_OPTIONS": "loop=on&batch=on&mtu=1200"}
    peer = unchanged(testbed(hosts=1), 1, "peer", "both", NETWORK, 200, "no-loop", env=options)
    assert "open with MTU 1200" in peer.finish().out
    assert "received 200" in peer.out


def test_the_service_thread_repairs_for_a_program_that_sleeps(testbed):
    bed = testbed(hosts=2)
    last_message = bed.nft(2, "udp dport 7500 @th,96,8 4 @th,192,32 9 counter drop")
    receiver = unchanged(bed, 2, "peer", "recv", NETWORK, 10).wait_for("open")
    unchanged(bed, 1, "peer", "send", NETWORK, 10, "deaf", env={"PGM_OPTIONS": "service=thread"})
    assert "received 10" in receiver.finish().out
    assert last_message.packets() == 1


def test_a_mistake_is_reported_even_to_a_program_with_no_log_handler(testbed):
    bed = testbed(hosts=1)
    for options, named in [("bacth=on", "bacth"), ("batch=maybe", "maybe"), ("ttl=900", "900")]:
        env = NO_HANDLER | {"PGM_OPTIONS": options}
        peer = unchanged(bed, 1, "peer", "open", NETWORK, 0, env=env).finish(1)
        for text in (peer.out, peer.err):
            assert "PGM_OPTIONS" in text
            assert named in text


def test_a_setuid_program_reads_no_variable(testbed):
    if os.geteuid() != 0:
        skip("only root can make its real and effective users differ")
    bed = testbed(hosts=1)
    env = NO_HANDLER | {"PGM_OPTIONS": "mtu=1200", "PGM_MIN_LOG_LEVEL": "DEBUG"}
    command = [ours("peer"), "open", NETWORK, 0, "rate=-5"]
    plain = bed.run(1, *command, env=env)
    assert "open with MTU 1200" in plain.out
    assert "-5" in plain.err

    # The kernel treats this start as it does a setuid one. The loader ignores LD_LIBRARY_PATH too.
    setuid = bed.run(1, "setpriv", "--ruid=65534", *command, env=env | {"PGM_TIMER": "sundial"})
    assert "open with MTU 1500" in setuid.out
    assert "-5" not in setuid.err


def test_the_library_prints_only_when_asked(testbed):
    bed = testbed(hosts=1)
    command = ["peer", "open", "eth0;239.1.1", 0]
    silent = unchanged(bed, 1, *command, env=NO_HANDLER).finish()
    assert silent.out.splitlines() == ["open with MTU 1500", "sent 0"]
    assert len(silent.err.splitlines()) == 1
    asked = unchanged(bed, 1, *command, env=NO_HANDLER | {"PGM_MIN_LOG_LEVEL": "warning"}).finish()
    assert 'Warn: the group "239.1.1" is read as 239.1.0.1' in asked.err
