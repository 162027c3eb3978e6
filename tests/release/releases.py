"""Today's build, and each release of releases.txt, built from git beside it on first use."""

import fcntl
import functools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ROOT, need_program, skip

TOOLS = ["pgmcat", "pgmdoctor", "pgmdump", "pgmperf", "pgmsim", "pgmtop"]
EXAMPLES = ["basic_recv", "basic_send", "cpp_ticker", "glib_recv", "idle_source"]
TARGETS = [*TOOLS, *EXAMPLES, "pgmcast_compat", "list_options", "network_node", "ops_exhibit"]
# Quick to compile. With no run path, a program loads only the library that a test gives it.
FLAGS = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O0", "-DCMAKE_SKIP_RPATH=ON"]

GROUP = "239.192.0.1"
ENDPOINT = f"epgm://eth0;{GROUP}:7500"

_lines = Path(__file__).with_name("releases.txt").read_text().splitlines()
COMMITS = dict(line.split() for line in _lines if line and not line.startswith("#"))


@dataclass(frozen=True)
class Version:
    source: Path
    build: Path

    def program(self, name):
        folders = ("bin", "tests/bin", "tools/reference", "tools/optionsdoc")
        return next(path for each in folders if (path := self.build / each / name).exists())

    @property
    def libraries(self):
        """The environment in which a program runs on this version's library or stand-in."""
        return {"LD_LIBRARY_PATH": f"{self.build}/lib:{self.build}/lib/compat"}


TODAY = Version(ROOT, BUILD)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def _build(commit, release):
    git = [need_program("git"), "-c", f"safe.directory={ROOT}", "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        skip(f"commit {commit[:7]} is not here: a release is built from a full git clone")
    archive = release.source.with_suffix(".tar")
    output(*git, "archive", "--output", archive, commit)
    release.source.mkdir()
    output("tar", "-xf", archive, "-C", release.source)
    archive.unlink()
    output("cmake", "-S", release.source, "-B", release.build, "-G", "Ninja", *FLAGS)
    output("cmake", "--build", release.build, "-j", str(os.cpu_count()), "--target", *TARGETS)


@functools.cache
def built(name):
    folder = Path(f"{BUILD}-release-{name}")
    release = Version(folder / "source", folder / "build")
    recipe, stamp = repr([COMMITS[name], FLAGS, TARGETS]), folder / "recipe"
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != recipe:
            stamp.unlink(missing_ok=True)
            for stale in (release.source, release.build):
                shutil.rmtree(stale, ignore_errors=True)
            _build(COMMITS[name], release)
            stamp.write_text(recipe)
    return release


def assert_kept(before, now, at_least):
    """Each fact of the release must still hold. Too few of them means that the test is blind."""
    assert len(before) >= at_least, f"only {len(before)} facts were found: {sorted(before)}"
    gone = sorted(map(str, set(before) - set(now)))
    assert not gone, f"{len(gone)} changed or removed:\n" + "\n".join(gone[:60])


def assert_runs_on(process, version):
    mapped = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    loaded = {Path(line.split(maxsplit=5)[5]) for line in mapped if "/libpgm" in line}
    assert loaded and all(version.build / "lib" in path.parents for path in loaded), loaded
