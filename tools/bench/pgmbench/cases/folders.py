"""pgmsync with no options, beside UFTP and rsync."""

from collections.abc import Callable
from pathlib import Path

from ..model import Case, Column, Target, median, ratio, summary
from ..trees import pgmsync, pgmsync_again, random_files, real_file, real_files, rsync, side, uftp
from ..units import nanoseconds, size, times, whole

US = "pgmsync"
LANS = {"no loss": "", "2% loss": "--loss 2"}
SEALED = "-Y aes128-gcm -h sha256 -e ecdh_ecdsa -K prime256v1"
UFTP_FLAGS = f"-R -1 -r 0.01:0.001:0.01 -b 1400 -B 4194304 {SEALED}"
UFTP_LIMIT = 7
TREE = real_files(20_000)
TIME = Column("time", "Time", nanoseconds)
OUT = Column("out", "From the sender", size)
BUSY = Column("busy", "Processor time of all hosts", nanoseconds)
SHARED = (
    "The time runs from the sender's start to its end, and includes reading and hashing "
    "everything. Files are in memory. "
)


def faster(other: str, ours: str, bound: float) -> Target:
    return Target(f"{ours}, against {other}", ratio("time", other, ours), "≥", bound)


def rewrite(shift: int) -> Callable[[Path], None]:
    def change(folder: Path) -> None:
        content = (path := folder / "0/0").read_bytes()
        path.write_bytes(content[:30_000_000] + b"change" + content[30_000_006 - shift :])

    return change


def one_file(name: str, loss: str) -> Case:
    return Case(
        name,
        f"One file of 1 GB to 3 hosts, with {loss}",
        SHARED + "The file is programs and libraries, which `pgmsync` compresses, or random bytes, "
        "which it does not. UFTP never compresses, and checks integrity with AES-GCM. The hosts "
        "share one processor.",
        {
            US: side(pgmsync, real_file(10**9), 3, LANS[loss]),
            f"{US}, random": side(pgmsync, random_files(1, 10**9), 3, LANS[loss]),
            "UFTP": side(uftp(UFTP_FLAGS), real_file(10**9), 3, LANS[loss]),
        },
        [TIME, OUT, BUSY],
        [faster("UFTP", ours, 1.5) for ours in (US, f"{US}, random")],
        turns=1,
    )


CASES = [
    one_file("sync-file", "no loss"),
    one_file("sync-file-loss", "2% loss"),
    Case(
        "sync-tree",
        "20,000 small files to 3 hosts",
        SHARED + "They are the first files of up to 16 KiB under `/usr`. UFTP has a handshake for "
        f"each file, so it is stopped after {UFTP_LIMIT} s, and that ratio is only a floor. With "
        "tar, it sends one archive, which each host then unpacks in place.",
        {
            f"{name}, {loss}": side(copier, TREE, 3, lan)
            for loss, lan in LANS.items()
            for name, copier in (
                (US, pgmsync),
                ("UFTP", uftp(UFTP_FLAGS, limit=UFTP_LIMIT)),
                ("tar and UFTP", uftp(UFTP_FLAGS, as_archive=True)),
            )
        },
        [TIME, OUT, BUSY, Column("stopped", "Files when stopped", whole)],
        [
            faster(f"{name}, {loss}", f"{US}, {loss}", 1.5)
            for loss in LANS
            for name in ("UFTP", "tar and UFTP")
        ],
        turns=1,
    ),
    Case(
        "sync-uplink",
        "The same tree to 20 hosts through 100 Mbit/s",
        SHARED + "`rsync` compresses with zstd, and sends to a daemon on each host, all at once. "
        "Nothing is pinned, and the 20 hosts share the machine's processors.",
        {
            f"{US}, 1 host": side(pgmsync, TREE, 1, uplink="100mbit"),
            f"{US}, 20 hosts": side(pgmsync, TREE, 20, uplink="100mbit"),
            "rsync, 20 hosts": side(rsync, TREE, 20, uplink="100mbit"),
        },
        [TIME, OUT, BUSY],
        [
            faster("rsync, 20 hosts", f"{US}, 20 hosts", 10),
            Target(
                "20 hosts against 1", ratio("time", f"{US}, 20 hosts", f"{US}, 1 host"), "≤", 1.25
            ),
        ],
        turns=1,
    ),
    Case(
        "sync-again",
        "A second transfer to 3 hosts",
        "Six bytes are changed or put in, in the middle of 60 MB of random bytes. The unchanged "
        "tree is that of 20,000 files.",
        {
            "bytes changed": side(pgmsync_again(rewrite(0)), random_files(1, 60_000_000), 3),
            "bytes put in": side(pgmsync_again(rewrite(6)), random_files(1, 60_000_000), 3),
            "nothing changed": side(pgmsync_again(lambda _: None), TREE, 3),
        },
        [TIME, OUT, Column("read", "Files read by the sender", whole)],
        [
            Target("Bytes changed: on the wire", median("bytes changed", "out"), "<", 5e6, size),
            Target("Bytes put in: on the wire", median("bytes put in", "out"), "<", 5e6, size),
            Target(
                "Nothing changed: time", median("nothing changed", "time"), "<", 1e9, nanoseconds
            ),
            Target(
                "Nothing changed: files read",
                summary("nothing changed", "read", max),
                "≤",
                0,
                whole,
            ),
        ],
        turns=1,
    ),
    Case(
        "sync-hundred",
        "20 MB to 100 hosts at 1% loss",
        "The bytes are random. Each host loses packets by itself, and every copy is compared.",
        {US: side(pgmsync, random_files(20, 1_000_000), 100, "--loss 1")},
        [
            TIME,
            OUT,
            Column("repair_bytes", "Repairs", size),
            Column("passes", "Passes", whole),
            Column("back", "To the sender", size),
            Column("share", "Times the data", times),
        ],
        [Target("100 hosts: from the sender, against the data", median(US, "share"), "<", 1.3)],
        turns=1,
    ),
    Case(
        "sync-scale",
        "Ten times the files, or the bytes",
        SHARED + "The bytes are random, and there is one host. Memory is the peak, and includes "
        "the sender's window of 64 MiB.",
        {
            "20,000 files": side(pgmsync, random_files(20_000, 500), 1),
            "200,000 files": side(pgmsync, random_files(200_000, 500), 1),
            "100 MB": side(pgmsync, random_files(1, 10**8), 1),
            "1 GB": side(pgmsync, random_files(1, 10**9), 1),
        },
        [
            TIME,
            Column("sender_memory", "Sender's memory", size),
            Column("host_memory", "Host's memory", size),
        ],
        [
            Target("Ten times the files", ratio("time", "200,000 files", "20,000 files"), "≤", 12),
            Target("Ten times the bytes", ratio("time", "1 GB", "100 MB"), "≤", 12),
        ],
        turns=1,
    ),
]
