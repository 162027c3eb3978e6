"""Fixtures of the end-to-end tests."""

import pytest

from harness import Testbed


@pytest.fixture
def testbed(tmp_path_factory):
    """Makes private LANs, as in testbed(hosts=3, loss=5), which end with the test."""
    made = []

    def make(**options):
        made.append(Testbed(tmp_path_factory.mktemp("lan"), **options))
        return made[-1]

    yield make
    for bed in made:
        bed.close()
