"""Runs a guide of docs/guides from its own text."""

import os
import re
import signal

from harness import BIN, BUILD, COMPAT_LIB, ROOT

FOLDER = ROOT / "docs/guides"

# What an installed copy gives pkg-config, but for the build folder.
PACKAGE = f"""compatdir={COMPAT_LIB}
Name: pgmcast
Description: pgmcast
Version: 1
Libs: -L{BUILD}/lib -lpgmcast -Wl,-rpath,{BUILD}/lib
Cflags: -I{ROOT}/include -Wall -Wextra -Werror
"""


class Guide:
    """The files that a page says to save, in a folder, and its shell blocks as steps.

    A step is named by the comment on its first line.
    """

    def __init__(self, name, folder):
        self.folder = folder
        self.text = (FOLDER / name).read_text()
        saved = re.findall(
            r"this\s+as\s+`([\w.-]+)`[^`]*\n```\w+\n(.*?)^```", self.text, re.S | re.M
        )
        for file, code in saved:
            (folder / file).write_text(code)
        blocks = re.findall(r"^```sh\n(.*?)^```", self.text, re.S | re.M)
        self._steps = {block.partition("\n")[0].removeprefix("# "): block for block in blocks}
        assert len(self._steps) == len(blocks), "two steps have the same first line"
        self.not_run = set(self._steps)
        (folder / "pgmcast.pc").write_text(PACKAGE)
        self._env = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": folder,
            "XDG_CACHE_HOME": folder / "cache",
        }

    def spawn(self, bed, host, step, env=None, cwd=None, host_name=None):
        self.not_run.discard(step)
        command = ["bash", "-e", "-o", "pipefail", "-c", self._steps[step]]
        if host_name:
            command = [
                "unshare",
                "--uts",
                "sh",
                "-ec",
                'hostname "$0"; exec "$@"',
                host_name,
                *command,
            ]
        return bed.spawn(host, *command, env=self._env | (env or {}), cwd=cwd or self.folder)

    def run(self, bed, host, step, status=0, **options):
        return self.spawn(bed, host, step, **options).finish(status)


def press(process, number=signal.SIGINT):
    """Signals every program of a step, as a key of the terminal does."""
    os.killpg(process.pid, number)
    return process
