#!/usr/bin/env python3
"""Writes the reference: docs/api.md, docs/options.md, and the man pages of sections 3 and 7.

Usage: render.py LIST_OPTIONS_PROGRAM [--check]
"""

import subprocess
import sys

import api
import options


def main(program: str, *flags: str) -> int:
    files = options.files(subprocess.check_output([program], text=True)) | api.Reference().files()
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if "--check" in flags:
            print(f"{path} is out of date: cmake --build build --target update-reference")
        else:
            path.write_text(files[path])
    return int("--check" in flags and bool(stale))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
