"""Tests of the installed package. Their traffic stays on loopback and in shared memory."""

import itertools
import os

import pytest

_numbers = itertools.count(1)


@pytest.fixture
def ipc():
    return f"ipc://pytest-{os.getpid()}-{next(_numbers)}"


@pytest.fixture
def loopback():
    high, low = divmod(os.getpid() % 65536, 256)
    return f"epgm://lo;239.192.{high}.{low}:{20000 + next(_numbers)}"


@pytest.fixture(params=["loopback", "ipc"])
def endpoint(request):
    return request.getfixturevalue(request.param)
