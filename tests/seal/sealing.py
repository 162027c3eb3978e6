"""Key files, and captures of sealed streams."""

import os
import struct

ONE, TWO = bytes(range(1, 33)), bytes(range(101, 133))


def key_file(path, *keys, mode=0o600):
    """Replaces the file in one move, as the manual asks. Returns the option that names it."""
    new = path.with_suffix(".new")
    new.write_text("".join(key.hex() + "\n" for key in keys))
    new.chmod(mode)
    os.replace(new, path)
    return f"key-file={path}"


def udp_payloads(capture):
    """Of an IPv4 capture from an Ethernet device."""
    data, at = capture.read_bytes(), 24
    while at + 16 <= len(data):
        (length,) = struct.unpack_from("I", data, at + 8)
        yield data[at + 16 + 42 : at + 16 + length]
        at += 16 + length
