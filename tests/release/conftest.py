"""A test that takes `release` runs once for each line of releases.txt."""

import pytest

from releases import COMMITS, built


@pytest.fixture(params=COMMITS)
def release(request):
    return built(request.param)
