"""Each guide does what it says, with the programs and commands that are printed in it."""

import json
import re
import shutil
import signal

import pytest

from guides import FOLDER, Guide, press
from harness import need_program, wait_until

GROUP = "239.192.0.1"


@pytest.fixture
def guide(tmp_path):
    """Opens a guide, and fails the test if that leaves out one of its steps."""
    opened = []

    def open_guide(name):
        opened.append(Guide(name, tmp_path))
        return opened[-1]

    yield open_guide
    assert [step for page in opened for step in page.not_run] == []


def prints_next(process, pattern):
    """Returns a function that waits for the pattern in what the process prints from now on."""
    start = len(process.out)
    return lambda: wait_until(
        lambda: re.search(pattern, process.out[start:], re.M | re.S),
        lambda: f"{pattern!r} from {process.describe()}",
    )


def test_every_guide_has_a_test():
    with open(__file__) as source:
        tested = set(re.findall(r'guide\("(.*?\.md)"\)', source.read()))
    assert tested == {page.name for page in FOLDER.glob("*.md")}


@pytest.mark.parametrize("service", ["thread", "off"])
def test_market_data(testbed, guide, service):
    need_program("cc")
    page, bed = guide("market-data.md"), testbed(hosts=2, loss=5)
    env = {"PGM_OPTIONS": f"service={service}"}
    prices = r"^( +\d+\.\d\d){8}$"
    page.run(bed, 1, "Build")
    subscriber = page.spawn(bed, 2, "On each subscriber's host", env)
    publisher = page.spawn(bed, 1, "On the publisher's host", env)
    prints_next(subscriber, prices)()

    arrived = bed.nft(2, "udp dport 7500 counter")
    press(subscriber, signal.SIGSTOP)
    recovered = prints_next(subscriber, f"max-age.*{prices}")
    wait_until(lambda: arrived.packets() > 400, "a backlog")
    press(subscriber, signal.SIGCONT)
    recovered()

    noticed = prints_next(subscriber, r"silent.*^( +stale){8}$")
    publisher.stop()
    noticed()

    # At this rate the publisher's sends are refused, and the quiet instruments must still get out.
    recovered = prints_next(subscriber, f"at packet.*{prices}")
    page.spawn(
        bed, 1, "On the publisher's host", {"PGM_OPTIONS": f"service={service}&rate=200kbit"}
    )
    recovered()
    assert len(set(re.findall(r"source (\S+) .*at packet", subscriber.out))) == 2


def test_zeromq(testbed, guide):
    for program in ("openssl", "jq"):
        need_program(program)
    page, bed = guide("zeromq.md"), testbed(hosts=3)
    bed.nft(2, "udp dport 7500 numgen inc mod 20 19 drop")  # OpenPGM would not repair an early gap
    pgm_data = bed.nft(0, "udp dport 7500 @th,96,8 4 counter", device="port1")

    def stream(suffix, *others):
        subscriber = page.spawn(bed, 2, "On each subscriber's host" + suffix)
        publisher = page.spawn(bed, 1, "On the publisher's host" + suffix)
        for process in (subscriber, *others):
            assert "expected" not in process.wait_for("got ", 60).out
        return subscriber, publisher

    # OpenPGM would ask DNS about "eth0".
    by_address = (page.folder / "subscriber.py").read_text().replace("eth0", "10.77.0.3")
    on_openpgm = bed.spawn(3, "/usr/bin/python3", "-c", by_address)
    for process in stream("", on_openpgm):
        process.stop()
    in_the_clear = pgm_data.packets()
    assert in_the_clear >= 60

    page.run(bed, 1, "Make a key")
    subscriber, publisher = stream(", sealed")
    assert pgm_data.packets() == in_the_clear
    listed = page.run(bed, 1, "Check").out
    assert f"{publisher.pid} python3 send keys=1" in listed
    assert f"{subscriber.pid} python3 receive keys=1" in listed
    assert f"\n{on_openpgm.pid} " not in f"\n{listed}"


def test_on_call(testbed, guide):
    need_program("jq")
    page, bed = guide("on-call.md"), testbed(hosts=1)
    leaked = bed.nft(0, "meta l4proto udp counter", device="port1")
    page.spawn(bed, 1, "Start the drill")
    promised = set(re.findall(r"^(?:problem|warning) .*(\[[\w-]+\])$", page.text, re.M))
    assert len(promised) == 4

    def shows_them():
        report = page.run(bed, 1, "Look").out
        return all(finding in report for finding in promised) and "has more" in report and report

    report = wait_until(shows_them, f"the findings {promised}")
    *_, losses, findings = report.split("\n\n")
    assert len(losses.splitlines()) == 2 + 10 and findings.startswith("Findings\n")
    assert "[data-lost]" in page.run(bed, 1, "Examine the host", status=4).out
    page.run(bed, 1, "Save the evidence")
    assert "NAKs from" in (page.folder / "incident.txt").read_text()
    losses = page.run(bed, 1, "List the losses").out
    assert re.search(r"^\S+Z pid \d+ lost \d+ from packet \d+ of [\d.]+: budget$", losses, re.M)
    assert leaked.packets() == 0


def test_fleet(testbed, guide):
    for program in ("openssl", "jq"):
        need_program(program)
    page, bed = guide("fleet.md"), testbed(hosts=4, loss=2)
    page.run(bed, 4, "Make a key")
    receivers = []
    for host in (1, 2, 3):
        home = page.folder / f"web{host}"
        (home / "app/logs").mkdir(parents=True)
        (home / "app/old").touch()
        shutil.copy(page.folder / "fleet.key", home)
        receivers.append(page.spawn(bed, host, "On each host", cwd=home, host_name=home.name))

    page.run(bed, 4, "Make a release")
    page.run(bed, 4, "Push it")
    model = (page.folder / "release/model.bin").read_bytes()
    for host, receiver in enumerate(receivers, 1):
        app = page.folder / f"web{host}/app"
        assert {path.name for path in app.iterdir()} == {"activate", "logs", "model.bin"}
        assert (app / "model.bin").read_bytes() == model
        receiver.wait_for("now running version 1")

    page.run(bed, 4, "Change it")
    assert "version 1" in (page.folder / "web1/app/activate").read_text()
    receivers.pop().stop()
    assert page.run(bed, 4, "Push, and list the failures").out == "web3: absent\n"
    for receiver in receivers:
        receiver.wait_for("now running version 2")
    assert json.loads((page.folder / "report.json").read_text())["sent_bytes"] < 100_000


def test_two_sites(testbed, guide):
    need_program("openssl")
    page, bed = guide("two-sites.md"), testbed(hosts=5, second_lan=True, loss=2)
    publisher, london, new_york, subscriber, cloud = range(1, 6)
    bed.sh(
        0,
        f"""ip link add newyork up type bridge mcast_snooping 0
        ip link set port{new_york} master newyork
        ip link set port{subscriber} master newyork
        ip link set port{cloud} nomaster""",
    )
    bed.nft(0, "ip daddr 224.0.0.0/4 drop", device=f"spare{london}")
    page.run(bed, london, "Make a key")
    relays = [
        page.spawn(bed, london, "On London's gateway"),
        page.spawn(bed, new_york, "On New York's gateway"),
        page.spawn(bed, cloud, "On the cloud host"),
    ]
    readers = [
        page.spawn(bed, subscriber, "On a subscriber's host in New York"),
        page.spawn(bed, cloud, "Beside it"),
    ]
    for process in relays + readers:
        process.wait_for("waiting for")
    page.spawn(bed, publisher, "On the publisher's host in London")
    for reader in readers:
        reader.wait_for("tick 5\n")

    cut = bed.nft(0, "meta l4proto udp counter drop", device=f"spare{london}")
    wait_until(lambda: cut.packets() > 40, "lines to be missed")
    cut.remove()
    readers[0].wait_for("tick 50\n")
    relays[1].stop()
    page.spawn(bed, new_york, "On New York's gateway")
    for reader in readers:
        assert reader.wait_for("tick 100\n").out == "".join(f"tick {n}\n" for n in range(1, 101))


def test_durable_subscriber(testbed, guide):
    page, bed = guide("durable-subscriber.md"), testbed(hosts=3, loss=2)
    received = page.folder / "orders.txt"

    def follow(count):
        orders = "".join(f"order {number}\n" for number in range(1, count + 1))
        wait_until(lambda: received.exists() and received.stat().st_size >= len(orders), "orders")
        assert received.read_text() == orders

    page.spawn(bed, 2, "On the recorder's host")
    subscriber = page.spawn(bed, 3, "On the subscriber's host")
    for host in (2, 3):
        bed.wait_joined(host, GROUP)
    page.run(bed, 1, "On the publisher's host")
    follow(1000)
    press(subscriber).finish(None)

    page.run(bed, 1, "On the publisher's host", env={"FIRST": 1001, "LAST": 2000})
    page.spawn(bed, 3, "On the subscriber's host")
    follow(2000)
    shown = page.run(bed, 2, "Inspect the copy").out
    assert shown.endswith("order 999\norder 1000\norder 1001\norder 1002\n")
