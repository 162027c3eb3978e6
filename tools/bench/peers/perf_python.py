#!/usr/bin/python3
"""A stream from Python, through pgmcast's package or pyzmq, that reports as pgmperf does.

The sender goes round a ring of different messages, each of which starts with its place in the ring,
and ends with empty ones. The receiver compares every message with the one that is due.
"""

import argparse
import json
import random
import signal
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any

RING = 1024
PLACE_BYTES = 4
ENDINGS = 3
PATIENCE_MS = 2000
# As in zeromq.c.
ZMQ_HIGHEST_KBIT = 2_100_000
ZMQ_SOCKET_BUFFER = 4 << 20
ZMQ_SETTLE_MS = 200


class Ended(Exception):
    pass


class Tally:
    """What a receiver has had. `place` is that of the message that is due."""

    def __init__(self, ring: list[bytes], warmup: float) -> None:
        self.ring, self.warmup = ring, warmup
        self.place = self.messages = self.corrupt = 0
        self.first: float | None = None
        self.marks: list[tuple[float, int]] = []

    def advance(self, count: int) -> None:
        self.messages += count
        self.place = (self.place + count) % RING
        now = monotonic()
        self.first = self.first or now
        if now >= self.first + self.warmup:
            self.marks[1:] = [(now, self.messages)]

    def take_unexpected(self, data: bytes) -> None:
        if not data:
            raise Ended
        self.place = int.from_bytes(data[:PLACE_BYTES], "big") % RING
        self.corrupt += data != self.ring[self.place]
        self.advance(1)

    def report(self) -> dict[str, float]:
        rate = 0.0
        if len(self.marks) == 2:
            (start, before), (end, after) = self.marks
            rate = (after - before) / (end - start)
        return {
            "messages": self.messages,
            "corrupt": self.corrupt,
            "messages_per_second": rate,
            "bytes_per_second": rate * len(self.ring[0]),
        }


def receive_singly(tally: Tally, receive: Callable[[], Any], gives_bytes: bool) -> None:
    while True:
        due = tally.ring[tally.place :]
        for count, expected in enumerate(due):
            if (data := receive() if gives_bytes else receive().data) != expected:
                tally.advance(count)
                tally.take_unexpected(data)
                break
        else:
            tally.advance(len(due))


def receive_batches(tally: Tally, receiver: Any, size: int) -> None:
    twice = tally.ring * 2
    while True:
        got = [message.data for message in receiver.recv_batch(size)]
        if got == twice[tally.place : tally.place + len(got)]:
            tally.advance(len(got))
        else:
            for data in got:
                tally.take_unexpected(data)


def open_zmq(arguments: argparse.Namespace, sends: bool) -> Any:
    import zmq

    socket = zmq.Context.instance().socket(zmq.PUB if sends else zmq.SUB)
    socket.rate, socket.recovery_ivl, socket.linger = ZMQ_HIGHEST_KBIT, 10, 0
    socket.sndbuf = socket.rcvbuf = ZMQ_SOCKET_BUFFER
    socket.sndhwm, socket.rcvhwm = arguments.queue, 0
    socket.rcvtimeo = PATIENCE_MS
    if sends:
        socket.xpub_nodrop = 1
    else:
        socket.subscribe(b"")
    socket.connect(arguments.endpoint)
    socket.poll(ZMQ_SETTLE_MS)  # its I/O thread opens the socket, and tells nobody when
    return socket


def receive(arguments: argparse.Namespace, ring: list[bytes]) -> dict[str, float]:
    tally = Tally(ring, arguments.warmup)
    if arguments.pyzmq:
        from zmq import Again as Silence

        socket = open_zmq(arguments, sends=False)
    else:
        from pgmcast import Receiver
        from pgmcast import Timeout as Silence  # type: ignore[assignment, no-redef]

        socket = Receiver(arguments.endpoint, timeout=PATIENCE_MS / 1000, on_loss=id)
    print("listening", file=sys.stderr, flush=True)
    with socket:
        try:
            if arguments.batch > 1:
                receive_batches(tally, socket, arguments.batch)
            else:
                receive_singly(tally, socket.recv, gives_bytes=arguments.pyzmq)
        except (Ended, Silence):
            pass
    return tally.report()


def send(arguments: argparse.Namespace, ring: list[bytes]) -> dict[str, float]:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if arguments.pyzmq:
        socket = open_zmq(arguments, sends=True)
    else:
        from pgmcast import Sender

        socket = Sender(arguments.endpoint, linger=0)
    size = arguments.batch
    items: list[Any] = ring
    if size > 1:
        items = [ring[at : at + size] for at in range(0, RING, size)]
    call = socket.send_batch if size > 1 else socket.send
    sent, end = 0, monotonic() + arguments.time
    while monotonic() < end:
        for item in items:
            call(item)
        sent += RING
    for _ in range(ENDINGS):
        socket.send(b"")
    signal.sigtimedwait([signal.SIGTERM], 30)  # and meanwhile it serves repairs
    if not arguments.pyzmq:
        socket.abort()
    socket.close()
    return {"messages": sent}


def main() -> None:
    def seconds(text: str) -> float:
        return float(text.removesuffix("s"))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["send", "recv"])
    parser.add_argument("endpoint")
    parser.add_argument("--pyzmq", action="store_true")
    parser.add_argument("--queue", type=int, default=1000, help="of pyzmq's publisher")
    parser.add_argument("--batch", type=int, default=1, choices=[1 << n for n in range(11)])
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--time", type=seconds, default=1)
    parser.add_argument("--warmup", type=seconds, default=0)
    for flag, how in (("--json", "store_true"), ("--timeout", "store")):
        parser.add_argument(flag, action=how, help="taken because pgmperf has it")
    arguments = parser.parse_args()
    noise = random.Random(1).randbytes
    ring = [
        n.to_bytes(PLACE_BYTES, "big") + noise(arguments.size - PLACE_BYTES) for n in range(RING)
    ]
    print(json.dumps((send if arguments.mode == "send" else receive)(arguments, ring)))


if __name__ == "__main__":
    main()
