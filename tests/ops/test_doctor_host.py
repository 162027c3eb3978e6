"""Faults of one host, staged on the testbed, and pgmdoctor's name for each."""

import json
from pathlib import Path

import pytest

from clinic import ENDPOINT, GROUP, PGMDOCTOR, apply_fix, examine, report
from harness import wait_until

SECOND_INTERFACE = """ip link add eth1 type veth peer name spare
ip address add 10.99.0.1/24 dev eth1; ip link set eth1 up; ip link set spare up"""


def test_a_healthy_host_gets_no_alarm_and_is_left_unchanged(testbed):
    bed = testbed(hosts=1)
    state = "ip route; ip address show eth0 | grep 'inet '; ethtool -k eth0; cat /proc/net/igmp"
    state += "; grep -r . /proc/sys/net/ipv4/conf/*/rp_filter; grep ^Udp: /proc/net/snmp"
    before = bed.sh(1, state)
    for endpoint in (
        ENDPOINT,
        f"{GROUP}:7500",
        f"pgm://10.77.0.0/24;{GROUP}:7500",
        "epgm://eth0;[ff18::8000:1]:7500",
        "epgm://eth0;232.1.2.3:7500?source=10.77.0.2",
        "epgm://eth0;224.0.0.9:7500?to=10.77.0.2",
    ):
        assert examine(bed, 1, endpoint) == {}, endpoint
    assert "Nothing is wrong" in bed.run(1, PGMDOCTOR, "-d", "0", ENDPOINT).out
    assert bed.run(1, PGMDOCTOR, "--quiet", "-d", "0", ENDPOINT).out == ""
    assert bed.sh(1, state) == before


@pytest.mark.parametrize(
    ("fault", "endpoint", "name"),
    [
        ("ip route del 224.0.0.0/4", ENDPOINT, "no-route"),
        (f"ip route del 224.0.0.0/4; {SECOND_INTERFACE}", f"{GROUP}:7500", "no-route"),
        ("ip route del 10.77.0.0/24", f"{ENDPOINT}?source=10.77.0.2", "no-route-back"),
        ("ip link set eth0 multicast off", ENDPOINT, "no-multicast"),
        (
            "echo 1 >/proc/sys/net/ipv4/igmp_max_memberships",
            f"epgm://eth0;{GROUP},239.192.0.2:7500",
            "membership-limit",
        ),
        (
            "echo 2 >/proc/sys/net/ipv4/conf/eth0/force_igmp_version",
            f"{ENDPOINT}?source=10.77.0.2",
            "old-igmp",
        ),
        (
            f"{SECOND_INTERFACE}; ip route add default via 10.99.0.9\n"
            "echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter",
            ENDPOINT,
            "rp-filter",
        ),
    ],
    ids=lambda value: value if " " not in value and ":" not in value else "",
)
def test_a_fault_is_named_and_the_suggested_command_cures_it(testbed, fault, endpoint, name):
    bed = testbed(hosts=1)
    bed.sh(1, "for each in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$each; done")
    bed.sh(1, fault)
    found = examine(bed, 1, endpoint)
    assert list(found) == [name]
    apply_fix(bed, 1, found[name])
    assert examine(bed, 1, endpoint) == {}


@pytest.mark.parametrize(
    ("group", "detour"),
    [
        (GROUP, "ip route replace 224.0.0.0/4 dev eth1"),
        (GROUP, "ip route add 239.0.0.0/8 dev eth1"),
        ("[ff18::8000:1]", "ip -6 route add multicast ff00::/8 dev eth1 table local metric 100"),
        ("[ff18::8000:1]", "ip -6 route add multicast ff18::/16 dev eth1 table local metric 1"),
        ("[ff18::8000:1]", "ip link set eth0 down; ip link set eth0 up"),
    ],
)
def test_the_suggested_route_outranks_the_one_that_leads_elsewhere(testbed, group, detour):
    bed = testbed(hosts=1)
    endpoint = f"epgm://eth0;{group}:7500"
    bed.sh(1, f"{SECOND_INTERFACE}; ip address add fd99::1/64 dev eth1 nodad")
    wait_until(lambda: "eth1" in bed.sh(1, "ip -6 route show table local ff00::/8"), "its route")
    bed.sh(1, f"{detour}; ip address replace fd77::1/64 dev eth0 nodad")
    apply_fix(bed, 1, wait_until(lambda: report(bed, 1, endpoint).get("route-elsewhere")))
    assert "through eth0" in report(bed, 1, endpoint)["route"]["summary"]


def test_faults_of_the_interface(testbed):
    bed = testbed(hosts=1)
    assert "eth0" in examine(bed, 1, f"epgm://10.1.2.3;{GROUP}:7500")["no-interface"]["cause"]
    assert "?ttl=4&mtu=1500'" in examine(bed, 1, f"{ENDPOINT}?mtu=9000&ttl=4")["mtu"]["fix"]
    no_privilege = ["setpriv", "--bounding-set=-net_raw", PGMDOCTOR, "-qd", "0", ENDPOINT[1:]]
    assert "[no-raw-socket]" in bed.run(1, *no_privilege, status=4).out
    bed.sh(1, "ip link set eth0 mtu 1400")
    assert list(examine(bed, 1)) == ["small-mtu"]
    bed.sh(1, "ip -4 address flush dev eth0")
    assert "no-address" in examine(bed, 1)
    bed.sh(1, "ip link set eth0 down")
    assert list(examine(bed, 1)) == ["interface-down"]


def test_bad_group_addresses_and_ttl(testbed):
    bed = testbed(hosts=1)
    bed.sh(1, "ip address add 239.64.0.77/32 dev eth0 autojoin")
    for groups, name in {
        "224.0.0.200": "group-link-local",
        "239.0.0.5": "group-flooded",
        "225.128.0.5": "group-flooded",
        "232.1.2.3": "group-source-specific",
        "239.1.1.1,239.129.1.1": "group-shared-mac",
        "239.192.0.77": "group-shared-mac",
        "[ff02::8000:1]": "group-link-local",
        "[ff08::1]": "group-flooded",
    }.items():
        found = examine(bed, 1, f"epgm://eth0;{groups}:7500")
        assert list(found) == [name], groups
        better = found[name]["fix"].split()[-1]
        assert examine(bed, 1, f"epgm://eth0;[{better}]:7500") == {}
    assert list(examine(bed, 1, f"{ENDPOINT}?ttl=1")) == ["ttl-1"]
    public = json.loads(bed.run(1, PGMDOCTOR, "--json", "-d", "0", "eth0;226.1.1.1:7500").out)
    assert "group-public" in [each["id"] for each in public["findings"]]


def test_buffer_limits_are_held_against_rate_times_stall(testbed):
    bed = testbed(hosts=1)
    limits = [int(Path(f"/proc/sys/net/core/{name}mem_max").read_text()) for name in "rw"]
    assert examine(bed, 1, f"{ENDPOINT}?rate={min(limits) // 2}B/s&stall=1s") == {}
    found = examine(bed, 1, f"{ENDPOINT}?rate={max(limits)}B/s&stall=2s")
    assert list(found) == ["receive-buffer-clamped"]
    asked = examine(bed, 1, f"{ENDPOINT}?rate=1Mbit&send-buffer={2 * max(limits)}")
    assert list(asked) == ["send-buffer-clamped"]
    command, value = found["receive-buffer-clamped"]["fix"].split("=")
    assert command == "sudo sysctl -w net.core.rmem_max"
    assert int(value) >= 2 * max(limits)


def test_bad_command_lines_name_the_cause(testbed):
    bed = testbed(hosts=1)
    for arguments, cause in [
        ([], "give one endpoint"),
        (["epgm://eth0"], "quote the endpoint"),
        (["epgm://eth0;10.0.0.1:7500"], "not a multicast group"),
        ([f"{ENDPOINT}?rate=fast"], "rate"),
        (["--send", "--listen", ENDPOINT], "two different hosts"),
        (["--send", "--duration=2h", ENDPOINT], "1s to 1h"),
        (["--send", f"{ENDPOINT}?to=10.77.0.2"], "uses unicast"),
        (["--peer=\033[2J", ENDPOINT], "--peer \\x1b[2J"),
    ]:
        process = bed.run(1, PGMDOCTOR, *arguments, status=2)
        assert cause in process.err
        assert process.out == ""
