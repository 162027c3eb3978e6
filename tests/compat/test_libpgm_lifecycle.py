"""Sockets leave nothing behind, and survive fork, with and without the service thread."""

import pytest

from libpgm import results, unchanged


@pytest.fixture(params=["service=off", "service=thread"])
def lifecycle(request, testbed):
    bed = testbed(hosts=1)
    env = {
        "PGM_OPTIONS": request.param,
        "G_SLICE": "always-malloc",
    }  # GLib's caches look like leaks
    return lambda case: results(unchanged(bed, 1, "lifecycle", case, env=env))


def test_a_thousand_opens_and_closes_leak_nothing(lifecycle):
    growth = {what: int(amount) for what, amount in lifecycle("churn").items()}
    assert growth["descriptors"] == 0
    assert growth["threads"] == 0
    assert growth["mappings"] < 10
    assert growth["heap"] < 16_000, "one block leaked each time would be 32,000 bytes"


def test_only_the_last_shutdown_closes_sockets(lifecycle):
    assert lifecycle("shutdown") == {"send after an inner shutdown": "NORMAL", "descriptors": "0"}


def test_threads_may_start_and_stop_the_library_at_once(lifecycle):
    assert lifecycle("threads") == {"descriptors": "0"}


def test_a_child_cannot_use_or_harm_its_parents_sockets(lifecycle):
    assert lifecycle("fork") == {
        "before the fork": "NORMAL first",
        "inherited send": "ERROR",
        "inherited recv": "ERROR",
        "child's own sockets": "NORMAL child",
        "child ends": "status 0",
        "after the fork": "NORMAL second",
    }


def test_descriptors_close_on_exec(lifecycle):
    assert lifecycle("exec") == {"descriptors": "0"}
