"""The testbed's command line, which the manual offers to users."""

import subprocess

import pytest

from harness import ROOT


def test_values_may_have_their_units(testbed):
    bed = testbed(loss="5%", delay="2ms", rate="10Mbit")
    assert "<= 49999" in bed.sh(1, "nft list ruleset")


@pytest.mark.parametrize(
    "flags", ["--hosts 0", "--hosts 3x", "--loss 200", "--delay 1s", "--rate 100", "--lose 5"]
)
def test_a_bad_flag_is_named(testbed, flags):
    testbed(hosts=1)  # skips where namespaces are not allowed
    command = [ROOT / "tools/testbed/testbed", *flags.split(), "true"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("testbed: ") and flags.split()[0] in done.stderr
