"""try_options.py LIBRARY: reads {"keys": {key: number}, "values": [...]} as JSON, gives each value
to each key, and prints those that the library takes, with what the key's number then reads as."""

import ctypes
import json
import socket
import sys

IPPROTO_PGM = 113


def main(path: str) -> None:
    library, trials = ctypes.CDLL(path), json.load(sys.stdin)
    for name in ("pgm_init", "pgm_socket", "pgm_configure", "pgm_getsockopt"):
        getattr(library, name).restype = ctypes.c_bool
    assert library.pgm_init(None)
    sock = new_socket(library)
    for key, number in trials["keys"].items():
        for setting in [key, *(f"{key}={value}" for value in trials["values"])]:
            if library.pgm_configure(sock, setting.encode(), None):
                print(f"{setting} reads as {read(library, sock, number)!r}")
                library.pgm_close(sock, False)
                sock = new_socket(library)


def new_socket(library: ctypes.CDLL) -> ctypes.c_void_p:
    sock, kind = ctypes.c_void_p(), (socket.AF_INET, socket.SOCK_SEQPACKET, socket.IPPROTO_UDP)
    assert library.pgm_socket(ctypes.byref(sock), *kind, None)
    return sock


def read(library: ctypes.CDLL, sock: ctypes.c_void_p, number: int) -> bytes:
    for size in (8, 4096):  # a number, or else text
        value, length = ctypes.create_string_buffer(size), ctypes.c_uint32(size)
        if library.pgm_getsockopt(sock, IPPROTO_PGM, number, value, ctypes.byref(length)):
            return value.raw[: length.value]
    sys.exit(f"option {number:#x} cannot be read")


if __name__ == "__main__":
    main(sys.argv[1])
