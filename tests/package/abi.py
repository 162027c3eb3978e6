#!/usr/bin/env python3
"""Guards the library's binary interface: what a release had must stay as it was.

Usage: abi.py check|update [BUILD_FOLDER]

abidiff compares functions and the types that they reach. It cannot see constants, such as the
numbers of options, so those have a list of their own. Additions pass both.
"""

import platform
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
TYPES = ROOT / f"packaging/abi/{platform.machine()}.xml"
CONSTANTS = ROOT / "packaging/abi/constants.txt"


def describe_types(library: Path) -> str:
    flags = ["--drop-private-types", "--exported-interfaces-only", "--type-id-style", "hash"]
    flags += ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--short-locs"]
    flags += ["--no-parameter-names", "--no-elf-needed", "--drop-undefined-syms"]
    text = subprocess.check_output(
        ["abidw", *flags, "--headers-dir", INCLUDE / "pgm", library], text=True
    )
    if "<function-decl" not in text:
        raise SystemExit(f"{library} has no debug information; build it as RelWithDebInfo")
    # abidiff reads only the first of the files that share a name.
    seen: Counter[str] = Counter()

    def name_apart(unit: re.Match[str]) -> str:
        seen[unit[2]] += 1
        return f"{unit[1]}{'other/' * (seen[unit[2]] - 1)}{unit[2]}"

    return re.sub(r"(<abi-instr [^>]*?path=')([^']*)", name_apart, text)


def list_constants() -> str:
    header = "#include <pgm/ext.h>\n"
    compiler = ["cc", "-I", str(INCLUDE), "-x", "c", "-"]
    declarations = subprocess.check_output([*compiler, "-E", "-P"], input=header, text=True)
    enums = " ".join(re.findall(r"\benum\b[\w\s]*\{(.*?)\}", declarations, flags=re.DOTALL))
    names = sorted(set(re.findall(r"\bPGM_\w+", enums)))
    lines = "".join(f'printf("{name} %lld\\n", (long long){name});' for name in names)
    with tempfile.TemporaryDirectory() as folder:
        source = f"{header}#include <stdio.h>\nint main(void) {{ {lines} }}"
        subprocess.run([*compiler, "-o", f"{folder}/list"], input=source, text=True, check=True)
        return subprocess.check_output([f"{folder}/list"], text=True)


def changed_types(baseline: str, present: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.xml"), Path(folder, "new.xml")
        old.write_text(baseline)
        new.write_text(present)
        command = ["abidiff", "--no-added-syms", "--leaf-changes-only", str(old), str(new)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    return f"abidiff: status {done.returncode}\n{done.stdout}{done.stderr}"


def changed_constants(baseline: str, present: str) -> str:
    gone = sorted(set(baseline.splitlines()) - set(present.splitlines()))
    return "".join(f"changed or removed: {line}\n" for line in gone)


def main(arguments: list[str]) -> str | None:
    if arguments[:1] not in (["check"], ["update"]):
        return __doc__
    build = Path(arguments[1]) if len(arguments) > 1 else ROOT / "build"
    types, constants = describe_types(build / "lib/libpgmcast.so.1"), list_constants()
    if arguments[0] == "update":
        TYPES.parent.mkdir(exist_ok=True)
        TYPES.write_text(types)
        CONSTANTS.write_text(constants)
    changes = changed_types(TYPES.read_text(), types)
    return changes + changed_constants(CONSTANTS.read_text(), constants) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
