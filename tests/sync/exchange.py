"""pgmsync's formats, written from docs/pgmsync-formats.md, and a sender that speaks them."""

import ctypes
import hashlib
from types import SimpleNamespace

from harness import BUILD, wait_until

CALL, PART, BLOCK, RECEIPT, STATUS, WANT = 1, 2, 3, 4, 0x81, 0x82
FETCHING, WHOLE, FAILED = 2, 4, 5


def number(value):
    value %= 1 << 64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def text(value):
    value = value.encode() if isinstance(value, str) else value
    return number(len(value)) + value


def entry(kind, path, mode=0o755, seconds=1000):
    return kind.encode() + text(path) + b"".join(map(number, (mode, 0, 0, seconds, 0)))


def chunk(content):
    return number(len(content) << 2) + hashlib.sha256(content).digest()


def old_chunk(index):
    return number(index << 2 | 1)


def hole(length):
    return number(length << 2 | 2)


def folder(path, **attributes):
    return entry("d", path, **attributes)


def file(path, *pieces, **attributes):
    return entry("f", path, **attributes) + number(len(pieces)) + b"".join(pieces)


def symlink(path, target):
    return entry("l", path) + text(target)


def hard_link(path, original):
    return b"h" + text(path) + number(original)


def manifest(*entries, count=None):
    return b"\0\0" + number(count or len(entries) + 1) + folder("") + b"".join(entries)


class Reader:
    def __init__(self, data):
        self.data = data

    def take(self, length):
        taken, self.data = self.data[:length], self.data[length:]
        return taken

    def number(self):
        byte = self.take(1)[0]
        return byte if byte < 0x80 else byte & 0x7F | self.number() << 7

    def text(self):
        return self.take(self.number()).decode(errors="replace")


def read_status(body):
    reader = Reader(body)
    status = SimpleNamespace(run=reader.take(8), host=reader.take(8))
    _, _, status.stage, status.lacking = (reader.number() for _ in range(4))
    status.name = reader.text()
    status.needed, status.changed, _, status.failures = (reader.number() for _ in range(4))
    status.cause = reader.text()
    return status


class Reply(ctypes.Structure):
    _fields_ = [
        ("stream_and_receiver", ctypes.c_char * 12),
        ("length", ctypes.c_uint32),
        ("address", ctypes.c_char * 48),
        ("data", ctypes.c_ubyte * 360),
    ]


class MockSender:
    """Offers any bytes as a manifest, to a receiver of the test's own over ipc."""

    def __init__(self, endpoint, version=1):
        self.library = ctypes.CDLL(str(BUILD / "lib/libpgmcast.so"))
        self.library.pgm_open.restype = ctypes.c_void_p
        options = f"{endpoint}?replies=1000".encode()
        self.sock = ctypes.c_void_p(self.library.pgm_open(options, 1, None))
        assert self.sock
        self.version, self.calls = version, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.pgm_close(self.sock, False)

    def send(self, kind, body):
        message = b"pgms" + bytes([self.version, kind]) + b"transfer" + body
        assert self.library.pgm_send(self.sock, message, ctypes.c_size_t(len(message)), None) == 1

    def replies(self):
        reply = Reply()
        size = ctypes.c_size_t(ctypes.sizeof(reply))
        while self.library.pgm_recv_reply(self.sock, ctypes.byref(reply), size) & 1:
            yield bytes(reply.data[: reply.length])

    def call(self, offered, length=None):
        self.calls += 1
        fields = map(number, (self.calls, 1, 0, 20000, length or len(offered)))
        self.send(CALL, b"".join(fields) + hashlib.sha256(offered).digest())

    def offer(self, offered, chunks=(), length=None, until=WHOLE):
        """Sends everything again and again, and returns the first status of that stage or later."""

        def turn():
            self.call(offered, length)
            self.send(PART, b"\0\0" + offered)
            self.send(BLOCK, number(len(chunks)) + bytes(len(chunks)) + b"\0" + b"".join(chunks))
            heard = [read_status(reply[14:]) for reply in self.replies() if reply[5] == STATUS]
            return next((status for status in heard if status.stage >= until), None)

        status = wait_until(turn, "the receiver's status")
        self.send(RECEIPT, status.run)
        return status
