"""Who uses whom in src/, by #include lines and by the symbols of object files, and the rules."""

import graphlib
import re
import subprocess
from pathlib import PurePath
from typing import NamedTuple

# A folder may use those on later lines, and not the others on its own line.
LAYERS = [
    ["api/ext", "api/libpgm"],
    ["api"],
    ["loop"],
    ["engine"],
    ["protocol/durable"],
    ["protocol/send", "protocol/receive", "seal", "link/udp", "link/ipc"],
    ["protocol/congestion"],
    ["protocol", "link", "journal"],
    ["os"],
    ["buffer"],
    ["wire", "fec"],
    ["config", "stats"],
    ["base"],
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
# Forbidden although they point down.
APART = {
    ("protocol", "link"),
    ("link", "protocol"),
    ("protocol", "os"),
    ("seal", "link"),
    ("seal", "os"),
}

WITHOUT_CIRCLES = {"protocol", "link", "seal"}

# These folders do no I/O and read no clock. Outside themselves they may use only what follows.
PURE = {"protocol", "seal", "wire", "fec", "buffer"}
HARMLESS = re.compile(
    r"""malloc | calloc | realloc | free | mmap | munmap | madvise
    | (__)?mem(cmp|cpy|move|set)(_chk)? | bcmp | strcmp
    | fmax | fmin | log | log1p | pthread_once
    | exp | exp2 | expm1 | log2 | pow
    | ec_\w+ | gf_\w+                   # ISA-L
    | (EVP|ERR|OPENSSL)_\w+             # libcrypto
    | _GLOBAL_OFFSET_TABLE_ | __stack_chk_\w+ | __cpu_\w+ | __aarch64_\w+ | __assert_fail
    | pgm_addr_(format|is_loopback|is_multicast|is_unspecified|same_host) | pgm_hash_index_\w+
    | pgm_keyed_hash | pgm_heap_\w+ | pgm_prefix_set_\w+
    | pgm_stats_(add|remove)_(source|receiver) | pgm_stats_log_loss | pgm_event_describe
    | pgm_log | pgm_min_log_level       # the one way out: the program chooses where it leads
    """,
    re.VERBOSE,
)


class Use(NamedTuple):
    user: PurePath
    name: str  # a symbol, or an #include line
    owner: PurePath | None  # None for a symbol from outside src/

    def __str__(self):
        return f"{self.user} uses {self.name}" + (f" of {self.owner}" if self.owner else "")


def includes(src):
    """Every #include of a file of src/, however its path is spelt."""
    for path in sorted(src.rglob("*.[ch]")):
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
            found = [p.resolve() for p in (path.parent / name, src / name) if p.is_file()]
            if found and found[0].is_relative_to(src):
                yield Use(path.relative_to(src), "an #include", found[0].relative_to(src))


def symbols(src, objects):
    """Every symbol that a file of src/ leaves undefined. `objects` holds FILE.c.o for each."""
    sources = {f"{path.relative_to(src)}.o": path.relative_to(src) for path in src.rglob("*.c")}
    listing = subprocess.check_output(["nm", "-APg", *sorted(sources)], cwd=objects, text=True)
    owners, wanted = {}, []
    for line in listing.splitlines():
        file, name, kind = line.split()[:3]
        source = sources[file.removesuffix(":")]
        if kind in "Uwv":
            wanted.append((source, name))
        else:
            owners[name] = source
    return [Use(source, name, owners.get(name)) for source, name in wanted]


def may_use(user, owner):
    """Whether a file may use another. A folder that LAYERS lacks may use only itself."""
    if user.parent == owner.parent:
        return True
    above, below = DEPTH.get(str(user.parent)), DEPTH.get(str(owner.parent))
    is_downward = above is not None and below is not None and above < below
    return is_downward and (user.parts[0], owner.parts[0]) not in APART


def wrong_directions(uses):
    return [str(use) for use in uses if use.owner and not may_use(use.user, use.owner)]


def circle(uses):
    """The files of one circle among those that may have none, or an empty list."""
    order = graphlib.TopologicalSorter()
    for use in uses:
        if use.owner and use.user.parts[0] in WITHOUT_CIRCLES:
            order.add(str(use.owner), str(use.user))
    try:
        order.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def impurities(uses):
    return [
        str(use)
        for use in uses
        if use.user.parts[0] in PURE
        and not (use.owner and use.owner.parts[0] in PURE)
        and not HARMLESS.fullmatch(use.name)
    ]
