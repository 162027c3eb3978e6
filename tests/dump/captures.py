"""Packets and capture files written from the RFC, apart from the library, and ways to read them."""

import ipaddress
import json
import struct
import subprocess

from harness import BIN, TIMEOUT

SPM, POLL, POLR, ODATA, RDATA, BUNDLE, NAK, NNAK, NCF, SPMR, ACK = (
    0,
    1,
    2,
    4,
    5,
    6,
    8,
    9,
    10,
    12,
    13,
)
PARITY = 0x80
SOURCE, RECEIVER, GROUP, PORT = "10.0.0.1", "10.0.0.2", "239.192.0.1", 7500
TSI = "1.2.3.4.5.6.1000"
EPOCH = 1_700_000_000
ETHERNET = 1


def checksum(data):
    return 0xFFFF - int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF


def packed(address):
    return ipaddress.ip_address(address).packed


def nla(address, spare=0):
    return struct.pack("!HH", 2 if ":" in address else 1, spare) + packed(address)


def words(*numbers):
    return b"".join(struct.pack("!I", number % 2**32) for number in numbers)


def option(kind, value=b"", own=0):
    return bytes([kind, 4 + len(value), 0, own]) + value


def pgm(kind, body=b"", options=(), payload=b"", flags=0, sport=1000):
    if options:
        chain = b"".join(options[:-1]) + bytes([options[-1][0] | 0x80]) + options[-1][1:]
        body += struct.pack("!BBH", 0, 4, 4 + len(chain)) + chain
        flags |= 1
    ports = (PORT, sport) if kind in (NAK, NNAK, SPMR, POLR, ACK) else (sport, PORT)
    head = struct.pack("!HHBB", *ports, kind, flags)
    rest = bytes(range(1, 7)) + struct.pack("!H", len(payload)) + body + payload
    return head + struct.pack("!H", checksum(head + rest)) + rest


def data(sqn, kind=ODATA, payload=b"x" * 100, trail=0, **more):
    return pgm(kind, words(sqn, trail), payload=payload, **more)


def spm(sqn, lead, trail=0, path=SOURCE, **more):
    return pgm(SPM, words(sqn, trail, lead) + nla(path), **more)


def nak(sqn, *others, kind=NAK, source=SOURCE, group=GROUP, **more):
    options = [option(2, words(*others))] if others else []
    return pgm(kind, words(sqn) + nla(source) + nla(group), options, **more)


def udp(payload, port=PORT):
    return struct.pack("!HHHH", 40000, port, 8 + len(payload), 0) + payload


def ip(payload, src=SOURCE, dst=GROUP, protocol=17, fragment=0, ident=1, options=b""):
    addresses = packed(src) + packed(dst)
    if ":" in src:
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 16) + addresses + payload
    size = 20 + len(options)
    head = struct.pack(
        "!BxHHHBB", 0x40 + size // 4, size + len(payload), ident, fragment, 16, protocol
    )
    rest = addresses + options
    return head + struct.pack("!H", checksum(head + rest)) + rest + payload


def ethertype(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet, tags=b""):
    return (bytes(12) + tags + ethertype(packet) + packet).ljust(60, b"\0")


def frame(packet, src=SOURCE, dst=GROUP, port=PORT):
    return ethernet(ip(udp(packet, port), src, dst))


def upstream(packet, src=RECEIVER):
    return frame(packet, src, SOURCE)


def write(path, frames, link=ETHERNET, snap=262144, nano=False, order="<"):
    """Frames are bytes, a millisecond apart, or (seconds from EPOCH, bytes)."""
    ticks = 10**9 if nano else 10**6
    with path.open("wb") as file:
        magic = 0xA1B23C4D if nano else 0xA1B2C3D4
        file.write(struct.pack(order + "IHH8xII", magic, 2, 4, snap, link))
        for index, item in enumerate(frames):
            time, whole = item if isinstance(item, tuple) else (index / 1000, item)
            stamp = divmod(EPOCH * ticks + round(time * ticks), ticks)
            kept = whole[:snap]
            file.write(struct.pack(order + "4I", *stamp, len(kept), len(whole)) + kept)
    return path


def pgmdump(*args, status=0, program=BIN / "pgmdump", **options):
    command = [program, *map(str, args)]
    done = subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False, **options)
    done.out, done.err = done.stdout.decode(), done.stderr.decode()
    assert status in (None, done.returncode), f"{done.returncode}: {done.err}{done.out[-3000:]}"
    return done


def objects(*args, **options):
    return [json.loads(line) for line in pgmdump("--json", *args, **options).out.splitlines()]


def listed(path, *args):
    return objects("-r", path, *args)


def summary(path, *args):
    (source,) = listed(path, "--summary", *args)
    return source


def options_of(packet):
    return {item["name"]: item for item in packet.get("options", [])}
