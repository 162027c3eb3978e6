"""What the tests of libpgm compatibility share: OpenPGM's files, and our programs for both."""

import subprocess
from pathlib import Path

from harness import COMPAT_LIB, TEST_BIN, need_program, skip

ON_OURS = {"LD_LIBRARY_PATH": COMPAT_LIB}

# Error domains and codes, as the programs print them.
IF, SOCKET = 0, 4
AGAIN, INVAL, NODEV, NONAME, NOTUNIQ, PERM = 2, 12, 17, 20, 24, 26


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stderr[-4000:]}"
    return done.stdout


def _openpgm_folder(variable):
    query = [need_program("pkg-config"), f"--variable={variable}", "openpgm-5.3"]
    folder = subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
    return Path(folder) if folder else skip("libpgm-dev is not installed")


def openpgm_headers():
    return _openpgm_folder("includedir") / "pgm-5.3"


def openpgm_library():
    return _openpgm_folder("libdir") / "libpgm-5.3.so.0"


def debian(name):
    """A program of this folder, built against OpenPGM's headers and library."""
    path = TEST_BIN / "compat" / f"debian_{name}"
    return path if path.exists() else skip("libpgm-dev was not installed when CMake ran")


def ours(name):
    """The same source, built against our headers and library."""
    return TEST_BIN / "compat" / f"ours_{name}"


def unchanged(bed, host, name, *args, env=None, wrapper=()):
    """Starts a binary built for OpenPGM on our library, and makes sure that it is ours."""
    process = bed.spawn(host, *wrapper, debian(name), *args, env=ON_OURS | (env or {}))
    return process.wait_for("revision pgmcast")


def results(process):
    """The lines "what => result" of a program that ends well."""
    pairs = [line.split(" => ", 1) for line in process.finish().out.splitlines() if " => " in line]
    assert len(dict(pairs)) == len(pairs), "two lines have one name"
    return dict(pairs)


def replace_files(bed, **contents):
    """Gives every host of the LAN its own files in /etc; `_` in a name stands for a dot."""
    for name, text in contents.items():
        copy = bed.folder / name
        copy.write_text(text)
        bed.sh(0, f"mount --bind '{copy}' /etc/{name.replace('_', '.')}")
