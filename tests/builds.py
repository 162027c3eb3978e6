"""The builds beside the plain one, made on demand by tests/build."""

import functools
import subprocess
from pathlib import Path

from harness import ROOT, need_program


@functools.cache
def sanitized(sanitizer, *targets):
    """The folder of the "address" (with UBSan) or "thread" build, with these CMake targets made."""
    need_program("clang")
    kind = {"address": "asan", "thread": "tsan"}[sanitizer]
    done = subprocess.run(
        [ROOT / "tests/build", kind, *targets], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"the {kind} build failed:\n{done.stderr[-4000:]}"
    return Path(done.stdout.strip())


def asan_preload():
    """The environment in which an unchanged program runs on the sanitized stand-in for OpenPGM."""
    folder = sanitized("address", "pgmcast_compat")

    def ask(flag):
        return subprocess.check_output(["clang", flag], text=True).strip()

    runtime = f"libclang_rt.asan-{ask('-dumpmachine').split('-')[0]}.so"
    return {
        # The runtime looks for C++'s functions at start-up, before Python loads libzmq.
        "LD_PRELOAD": f"{ask(f'-print-file-name={runtime}')} libstdc++.so.6",
        "LD_LIBRARY_PATH": str(folder / "lib" / "compat"),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python never frees all of its own memory
    }
