"""Debian's libzmq and python3-zmq, unchanged, on our library and against peers on OpenPGM."""

import re
import signal
import sys
from pathlib import Path

import pytest

from builds import asan_preload, sanitized
from harness import ROOT, need_program, skip, wait_until
from peers import GROUP, LIBRARIES, OURS, PORT, assert_runs_on, end, endpoint, peer

VERBOSE = {"PGM_MIN_LOG_LEVEL": "WARNING"}
SCHEMES = pytest.mark.parametrize("scheme", ["epgm", "pgm"])
PUBLISHERS = pytest.mark.parametrize("publisher_library", ["ours", "openpgm"])


def start(bed, host, role, address, *flags, library="ours", env=None):
    command = [peer("interop_zmq"), role, address, *flags]
    process = bed.spawn(host, *command, env=LIBRARIES[library] | (env or {})).wait_for("ready")
    assert_runs_on(process, library)
    return process


def subscribe(bed, host, address, *flags, group=GROUP, **options):
    """libzmq opens its socket in another thread, after zmq_connect() has returned."""
    before = bed.members(host, group)
    process = start(bed, host, "sub", address, *flags, **options)
    bed.wait_joined(host, group, before + 1)
    return process


def reached(subscriber):
    return int(["0", *re.findall(r"reached (\d+)\.", subscriber.out)][-1])


def wait_for_more(subscriber, messages=200):
    target = reached(subscriber) + messages
    wait_until(lambda: reached(subscriber) >= target, subscriber.describe)


def assert_unbroken(subscriber):
    assert subscriber.out.startswith("ready\nrun 1 from 0\n") and "gap" not in subscriber.out


def sleeping_threads(process):
    """The processor time so far of each thread but the program's own, or None if one is awake."""
    tasks = [t for t in Path(f"/proc/{process.pid}/task").iterdir() if t.name != str(process.pid)]
    if all("\nState:\tS" in (task / "status").read_text() for task in tasks):
        return [(task / "schedstat").read_text() for task in tasks]
    return None


@SCHEMES
@PUBLISHERS
def test_multipart_and_1_mb_messages_through_loss(testbed, scheme, publisher_library):
    bed = testbed(hosts=3, loss=5)
    ours = subscribe(bed, 2, endpoint(scheme), "--mixed")
    theirs = subscribe(bed, 3, endpoint(scheme), "--mixed", library="openpgm")
    flags = ["--mixed", "--count=200"]
    publisher = start(bed, 1, "pub", endpoint(scheme), *flags, library=publisher_library)
    assert_unbroken(ours.wait_for("reached 200."))
    if publisher_library == "ours":
        # On OpenPGM, libzmq's NAK timers can sleep until the next packet.
        publisher.send_signal(signal.SIGUSR1)
        assert_unbroken(theirs.wait_for("reached 200."))
        end(publisher)
    end(ours)


@SCHEMES
@PUBLISHERS
def test_late_subscriber_and_restarted_publisher(testbed, scheme, publisher_library):
    bed = testbed(hosts=4)
    # A late OpenPGM subscriber asks for an SPM only once, and without one gives up its gaps and
    # can fall silent. So its host, the fourth, loses nothing.
    for host in (1, 2, 3):
        bed.nft(host, "meta l4proto { udp, 113 } numgen random mod 100 < 5 drop")
    address = endpoint(scheme)
    early = subscribe(bed, 2, address)
    first = start(bed, 1, "pub", address, "--per-second=2000", library=publisher_library)
    early.wait_for("reached 200.")
    late = [subscribe(bed, 3, address)]
    if publisher_library == "ours":
        late.append(subscribe(bed, 4, address, library="openpgm"))
    for subscriber in late:
        assert int(re.search(r"run 1 from (\d+)", subscriber.wait_for("reached").out)[1]) >= 200
    assert "gap" not in early.out + late[0].out

    first.stop()
    start(bed, 1, "pub", address, "--per-second=2000", "--run=2", library=publisher_library)
    for subscriber in [early, *late]:
        subscriber.wait_for("run 2 from 0\n")
        wait_until(lambda s=subscriber: "reached 300." in s.out.split("run 2")[1], "the second run")
    end(early, late[0])


@SCHEMES
@PUBLISHERS
def test_delivery_resumes_after_a_blackout_longer_than_the_window(
    testbed, scheme, publisher_library
):
    bed = testbed(hosts=2)
    subscriber = subscribe(bed, 2, endpoint(scheme))
    flags = ["--per-second=2000", "--recovery=20"]  # a window of 160 packets
    start(bed, 1, "pub", endpoint(scheme), *flags, library=publisher_library)
    subscriber.wait_for("reached 100.")
    blackout = bed.nft(2, "meta l4proto { udp, 113 } counter drop")
    wait_until(lambda: blackout.packets() > 400, "the window to pass")
    blackout.remove()
    wait_for_more(subscriber.wait_for("gap"))
    end(subscriber)
    assert subscriber.out.count("gap") == 1


def test_a_subscriber_on_openpgm_goes_on_after_loss_that_we_cannot_repair(testbed):
    bed = testbed(hosts=2)
    subscriber = subscribe(bed, 2, endpoint(), library="openpgm")
    publisher = start(bed, 1, "pub", endpoint(), "--per-second=2000", "--recovery=20")
    subscriber.wait_for("reached 100.")
    blackout = bed.nft(2, "meta l4proto udp counter drop")
    wait_until(lambda: blackout.packets() > 400, "the window to pass")
    blackout.remove()
    wait_for_more(subscriber.wait_for("gap"))
    end(publisher)


@SCHEMES
def test_two_processes_on_one_host_with_loop_on(testbed, scheme):
    bed = testbed(hosts=2, loss=5)
    loop = {"PGM_OPTIONS": "loop=on"}
    subscribers = [subscribe(bed, host, endpoint(scheme), env=loop) for host in (1, 2)]
    publisher = start(bed, 1, "pub", endpoint(scheme), "--count=2000", env=loop)
    for subscriber in subscribers:
        assert_unbroken(subscriber.wait_for("reached 2000."))
    end(publisher, *subscribers)


def test_the_options_that_the_manual_recommends(testbed):
    page = (ROOT / "docs/zeromq.md").read_text()
    options = {
        side: {"PGM_OPTIONS": "&".join(re.findall(rf"\| `(\S+)` \| {side} \|", page))}
        for side in ("The publisher", "Subscribers")
    }
    assert all("&" in env["PGM_OPTIONS"] for env in options.values())
    bed = testbed(hosts=3, loss=5)
    ours = subscribe(bed, 2, endpoint(), "--mixed", env=options["Subscribers"])
    theirs = subscribe(bed, 3, endpoint(), "--mixed", library="openpgm")
    publisher = start(
        bed, 1, "pub", endpoint(), "--mixed", "--count=100", env=options["The publisher"]
    )
    assert_unbroken(ours.wait_for("reached 100."))
    publisher.send_signal(signal.SIGUSR1)
    assert_unbroken(theirs.wait_for("reached 100."))
    end(publisher, ours)


def test_a_mistake_in_pgm_options_fails_zmq_connect(testbed):
    command = [peer("interop_zmq"), "sub", endpoint()]
    process = testbed(hosts=1).run(1, *command, env=OURS | {"PGM_OPTIONS": "lop=on"}, status=1)
    assert "did you mean loop" in process.err and "zmq_connect: Invalid" in process.err


def test_idle_sockets_use_no_processor(testbed):
    bed = testbed(hosts=3, loss=5)
    subscriber = subscribe(bed, 2, endpoint())
    lonely = subscribe(bed, 3, endpoint(group="239.192.0.2"), group="239.192.0.2")
    publisher = start(bed, 1, "pub", endpoint(), "--count=1000")
    subscriber.wait_for("reached 1000.")
    looks = []

    def none_ran_between_ten_looks():
        looks.append([sleeping_threads(process) for process in (subscriber, lonely, publisher)])
        # The first looks come too quickly to tell a short timer from none.
        return len(looks) > 20 and all(looks[-1]) and looks[-1] == looks[-10]

    wait_until(none_ran_between_ten_looks, lambda: f"every thread to rest: {looks[-10:]}")


@SCHEMES
def test_repeated_open_and_close_with_two_io_threads(testbed, scheme):
    bed = testbed(hosts=2)
    start(bed, 2, "pub", endpoint(scheme), "--per-second=1000", library="openpgm")
    churn = bed.run(1, peer("interop_zmq"), "churn", endpoint(scheme), "--count=12", env=OURS)
    first, last = churn.out.splitlines()
    assert first == last and last.endswith(" 1 threads")


def test_three_paused_subscribers_always_resume_at_100000_messages_a_second(testbed):
    bed = testbed(hosts=4)
    flags = ["--rate=400000", "--recovery=5000", "--report-every=10000"]
    subscribers = [
        subscribe(bed, host, endpoint(), *flags, f"--pause-every={host * 7000}")
        for host in (2, 3, 4)
    ]
    publisher = start(bed, 1, "pub", endpoint(), *flags, "--per-second=100000", "--count=100000")
    for subscriber in subscribers:
        assert_unbroken(subscriber.wait_for("reached 100000."))
    end(publisher, *subscribers)


def test_a_publisher_outlives_its_link_and_its_address(testbed):
    bed = testbed(hosts=2)
    subscriber = subscribe(bed, 2, endpoint())
    publisher = start(bed, 1, "pub", endpoint(), "--per-second=2000", env=VERBOSE)
    for fault, cure in [
        ("link set eth0 down", "link set eth0 up"),
        ("address del 10.77.0.1/24 dev eth0", "address add 10.77.0.1/24 dev eth0"),
    ]:
        wait_for_more(subscriber)
        outages = publisher.err.count("is down")
        bed.sh(1, f"ip {fault}")
        publisher.wait_for("is down", outages + 1)
        bed.sh(1, f"ip {cure}; ip route replace 224.0.0.0/4 dev eth0")
    wait_for_more(subscriber)
    end(publisher, subscriber)
    assert_unbroken(subscriber)
    assert 0 < len(publisher.err.splitlines()) < 10


@pytest.mark.parametrize(
    ("address", "group", "setup"),
    [
        (f"epgm://eth0;{GROUP}:{PORT}", GROUP, "true"),
        (f"epgm://{GROUP}:{PORT}", GROUP, "ip route del 224.0.0.0/4"),
        (f"epgm://eth0;[ff08::1]:{PORT}", "ff08::1", "ip -4 address flush dev eth0"),
    ],
    ids=["a name and no DNS", "no interface named and no route", "IPv6 only"],
)
def test_hosts_that_are_hard_to_set_up(testbed, address, group, setup):
    bed = testbed(hosts=2, loss=5)
    for host in (1, 2):
        bed.sh(host, setup)
    subscriber = subscribe(bed, 2, address, group=group)
    start(bed, 1, "pub", address, "--count=2000")
    assert_unbroken(subscriber.wait_for("reached 2000."))


@pytest.mark.parametrize("group", ["10.77.0.2", "10.77.0.255", "255.255.255.255"])
def test_a_group_that_is_not_multicast_fails_zmq_connect(testbed, group):
    command = [peer("interop_zmq"), "pub", endpoint(group=group)]
    assert (
        "zmq_connect: Invalid argument" in testbed(hosts=1).run(1, *command, env=OURS, status=1).err
    )


def test_a_rate_that_overflows_in_libzmq_is_named_and_survived(testbed):
    bed = testbed(hosts=2)
    subscriber = subscribe(bed, 2, endpoint(), "--rate=20000000")
    publisher = start(bed, 1, "pub", endpoint(), "--rate=20000000", "--count=100", env=VERBOSE)
    subscriber.wait_for("reached 100.")
    end(publisher, subscriber)
    assert re.search(r"-\d{9,}, a rate that overflowed", publisher.err)


def test_raw_mode_without_the_capability_points_to_epgm(testbed):
    """libzmq treats any failure to open as fatal, so the reason must be logged before that."""
    command = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw", "prlimit", "--core=0"]
    command += [peer("interop_zmq"), "sub", endpoint("pgm")]
    subscriber = testbed(hosts=1).run(1, *command, env=OURS | VERBOSE, status=None)
    assert re.search("CAP_NET_RAW.*epgm://", subscriber.out + subscriber.err)
    assert "pgm_socket.cpp" not in subscriber.err


@SCHEMES
@PUBLISHERS
def test_python(testbed, scheme, publisher_library):
    try:
        import zmq  # noqa: F401
    except ImportError:
        skip("python3-zmq is not installed")
    bed = testbed(hosts=3, loss=5)
    script = [sys.executable, Path(__file__).with_name("pyzmq_peer.py")]
    libraries = ["ours", "openpgm"] if publisher_library == "ours" else ["ours"]
    subscribers = [
        bed.spawn(host, *script, "sub", endpoint(scheme), env=LIBRARIES[library])
        for host, library in enumerate(libraries, 2)
    ]
    for host, library in enumerate(libraries, 2):
        bed.wait_joined(host, GROUP)
        assert_runs_on(subscribers[host - 2], library)
    bed.spawn(1, *script, "pub", endpoint(scheme), env=LIBRARIES[publisher_library])
    for subscriber in subscribers:
        assert subscriber.finish().out.endswith("received 60\n")


@pytest.mark.parametrize("checker", ["asan", "valgrind"])
def test_no_memory_error_through_repair_loss_and_close(testbed, checker):
    """The blackout matters most: libzmq reads a loss report after it has freed it."""
    if checker == "asan":
        library = sanitized("address", "pgmcast_compat") / "lib" / "compat"
        command, env = [], asan_preload() | {"LD_LIBRARY_PATH": library}
    else:
        command = [need_program("valgrind"), "-q", "--error-exitcode=9", "--leak-check=full"]
        command += ["--errors-for-leak-kinds=definite", "--show-leak-kinds=definite"]
        env = OURS
    command.append(peer("interop_zmq"))
    bed = testbed(hosts=3, loss=5)
    churn = bed.spawn(3, *command, "churn", endpoint("pgm"), "--count=3", env=env)
    subscriber = bed.spawn(2, *command, "sub", endpoint(), env=env)
    flags = ["--per-second=1000", "--recovery=10"]
    publisher = bed.spawn(1, *command, "pub", endpoint(), *flags, env=env)
    wait_for_more(subscriber)
    blackout = bed.nft(2, "meta l4proto udp counter drop")
    wait_until(lambda: blackout.packets() > 200, "the window to pass")
    blackout.remove()
    wait_for_more(subscriber.wait_for("gap"))
    assert "lib/compat/libpgm" in Path(f"/proc/{subscriber.pid}/maps").read_text()
    end(publisher, subscriber)
    churn.finish()

    mixed = [endpoint("pgm"), "--mixed", "--count=60", "--report-every=60"]
    large_subscriber = bed.spawn(2, *command, "sub", *mixed, env=env)
    bed.wait_joined(2, GROUP)
    large_publisher = bed.spawn(1, *command, "pub", *mixed, env=env)
    end(large_subscriber.wait_for("reached 60."), large_publisher)
    for process in (publisher, subscriber, churn, large_publisher, large_subscriber):
        assert "==" not in process.err
