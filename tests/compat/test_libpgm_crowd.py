"""A program with many sockets needs no more descriptors on our library than on OpenPGM."""

import pytest

from harness import need_real_time
from libpgm import debian, results, unchanged

COUNT = 190
USUAL_LIMIT = ("prlimit", "--nofile=1024")


def costs(process):
    return {what: int(amount) for what, amount in results(process).items()}


@pytest.mark.parametrize("role", ["send", "recv", "both"])
@pytest.mark.parametrize("kind", ["udp", "raw", "default-ports"])
def test_a_socket_takes_no_more_descriptors_than_on_openpgm(testbed, role, kind):
    bed = testbed(hosts=1)
    theirs = costs(bed.spawn(1, *USUAL_LIMIT, debian("crowd"), role, kind, COUNT))
    ours = costs(unchanged(bed, 1, "crowd", role, kind, COUNT, wrapper=USUAL_LIMIT))
    assert ours["others"] <= theirs["others"]
    assert ours["first"] <= theirs["first"] + 1, "the process's one interface monitor"
    assert ours["threads"] == 0


@pytest.mark.parametrize(("role", "each"), [("send", 5), ("recv", 4)])
def test_sockets_share_one_service_thread_that_costs_them_no_descriptor(testbed, role, each):
    env = {"PGM_OPTIONS": "service=thread"}
    bed = testbed(hosts=1)
    ours = costs(unchanged(bed, 1, "crowd", role, "udp", COUNT, env=env, wrapper=USUAL_LIMIT))
    assert (ours["threads"], ours["others"]) == (1, each * (COUNT - 1))


@pytest.mark.parametrize("option", ["cpu=0", "priority=1"])
def test_a_socket_with_a_processor_or_a_priority_has_its_own_thread(testbed, option):
    bed = testbed(hosts=1)
    if option == "priority=1":
        need_real_time()
    ours = costs(unchanged(bed, 1, "crowd", "recv", "udp", 3, env={"PGM_OPTIONS": option}))
    assert ours["threads"] == 3


@pytest.mark.parametrize(("role", "each"), [("send", 6), ("recv", 5)])
def test_a_descriptor_that_stands_for_all_the_others_is_one_more(testbed, role, each):
    ours = costs(unchanged(testbed(hosts=1), 1, "crowd", role, "udp", 11, "by-option"))
    assert ours["others"] == each * 10
