"""A python3-zmq program: pyzmq_peer.py pub|sub ENDPOINT. The subscriber checks every message."""

import itertools
import random
import sys
import time

import zmq

COUNT = 60


def message(number: int) -> list[bytes]:
    size = 1_000_000 if number == COUNT // 2 else number * 97 % 3000
    return [b"%d" % number, random.Random(number).randbytes(size), b""]


def main(role: str, endpoint: str) -> None:
    with zmq.Context() as context, context.socket(zmq.PUB if role == "pub" else zmq.SUB) as sock:
        sock.rate = 100_000
        sock.recovery_ivl = 2000
        sock.linger = 0
        sock.hwm = 0
        sock.connect(endpoint)
        if role == "sub":
            sock.subscribe(b"")
            for number in range(COUNT):
                if sock.recv_multipart() != message(number):
                    sys.exit(f"message {number} is wrong")
            print("received", COUNT)
            return
        # Goes on after COUNT, because a subscriber on OpenPGM sends no NAK while nothing arrives.
        for number in itertools.islice(itertools.count(), 3000):
            sock.send_multipart(message(number))
            time.sleep(0.02 if number >= COUNT else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
