"""The README's two commands, in either order, on a machine that lacks the tests' packages."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, need_program, skip

LATE_PROGRAMS = ["debian_peer", "interop_classic", "interop_zmq", "perf_libpgm", "perf_zeromq"]
LATE_PROGRAMS += ["cpp_ticker"]

# The real CMake, which compiles nothing, and sees no OpenPGM, ZeroMQ or C++ compiler until then.
CMAKE = """#!/bin/sh
[ "$1" != --build ] || exit 0
if [ ! -e {folder}/installed ]; then
    export PKG_CONFIG_LIBDIR={folder}/pkgconfig CXX=/bin/false
    hidden='/usr/include;/include'
fi
exec {cmake} "$@" "-DCMAKE_IGNORE_PATH=$hidden"
"""
INSTALL_PACKAGES = """#!/bin/sh
case "$*" in *tests/packages/compat.txt*) touch {folder}/installed ;; esac
"""


class FreshMachine:
    def __init__(self, folder):
        self.clone = folder / "clone"
        clutter = shutil.ignore_patterns(".*", "build-*", "__pycache__")
        shutil.copytree(
            ROOT,
            self.clone,
            ignore=lambda at, names: clutter(at, names) | ({"build"} if at == str(ROOT) else set()),
        )
        (folder / "bin").mkdir()
        for path, text in [
            (folder / "bin/cmake", CMAKE),
            (folder / "bin/ctest", "#!/bin/sh\n"),
            (self.clone / "tools/install-packages", INSTALL_PACKAGES),
        ]:
            path.write_text(text.format(folder=folder, cmake=need_program("cmake")))
            path.chmod(0o755)

        (folder / "pkgconfig").mkdir()
        search = subprocess.check_output(
            ["pkg-config", "--variable=pc_path", "pkg-config"], text=True
        )
        files = {
            path.name: path
            for each in search.strip().split(":")
            for path in Path(each).glob("*.pc")
        }
        for name in ("openpgm-5.3.pc", "libzmq.pc"):
            files.pop(name, None) or skip(f"{name} is not installed")
        for name, path in files.items():
            (folder / "pkgconfig" / name).symlink_to(path)
        self._environment = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self._environment.pop("PGMCAST_BUILD", None)

    def programs_after(self, *command):
        """Those of LATE_PROGRAMS that the build has. The command fails, as nothing was compiled."""
        done = subprocess.run(
            command, cwd=self.clone, env=self._environment, capture_output=True, text=True
        )
        assert "CMake Error" not in done.stderr and "failed;" not in done.stderr, done.stderr
        commands = (self.clone / "build/compile_commands.json").read_text()
        return [name for name in LATE_PROGRAMS if f"/{name}.dir/" in commands]


def test_the_tests_after_the_demo_build_what_the_demo_could_not(tmp_path):
    machine = FreshMachine(tmp_path)
    assert machine.programs_after("examples/demo") == []
    assert machine.programs_after("tests/run", "plain") == LATE_PROGRAMS


def test_the_demo_after_the_tests_keeps_their_build(tmp_path):
    machine = FreshMachine(tmp_path)
    assert machine.programs_after("tests/run", "plain") == LATE_PROGRAMS
    assert machine.programs_after("examples/demo") == LATE_PROGRAMS
