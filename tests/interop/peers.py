"""Runs the programs of this folder on the system's OpenPGM or on our stand-in for it."""

from pathlib import Path

from harness import COMPAT_LIB, TEST_BIN, skip

GROUP = "239.192.0.1"
PORT = 7500
OURS = {"LD_LIBRARY_PATH": COMPAT_LIB}
OPENPGM = {"LD_LIBRARY_PATH": ""}
LIBRARIES = {"ours": OURS, "openpgm": OPENPGM}


def peer(name):
    path = TEST_BIN / name
    return path if path.exists() else skip(f"{name} is not built: install libpgm-dev, libzmq3-dev")


def network(group=GROUP):
    """Names the interface by its network: OpenPGM cannot find `eth0` while DNS is down."""
    return f"{'fd77::/64' if ':' in group else '10.77.0.0/24'};{group}"


def endpoint(scheme="epgm", group=GROUP):
    return f"{scheme}://{network(group)}:{PORT}"


def assert_runs_on(process, library):
    """A test of our library must not pass because the loader found OpenPGM, or the reverse."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    assert "libpgm-5.3" in maps
    assert (str(COMPAT_LIB) in maps) == (library == "ours")


def end(*processes):
    """Asks each for a clean end, and checks that it makes one."""
    for process in processes:
        process.terminate()
    for process in processes:
        process.finish()
