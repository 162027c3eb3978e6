"""A python3-zmq program with many feeds: pyzmq_feeds.py pub|sub ENDPOINT_WITHOUT_PORT COUNT."""

import sys
import time

import zmq

FIRST_PORT = 7600


def main(role: str, network: str, count: str) -> None:
    ports = range(FIRST_PORT, FIRST_PORT + int(count))
    with zmq.Context() as context, context.socket(zmq.PUB if role == "pub" else zmq.SUB) as sock:
        sock.linger = 0
        for port in ports:
            sock.connect(f"{network}:{port}")
        if role == "pub":
            for number in range(1500):
                sock.send(b"%d" % number)
                time.sleep(0.02)
            return
        sock.subscribe(b"")
        # Each feed carries every message, so one that has come `count` times came by all.
        copies: dict[bytes, int] = {}
        while max(copies.values(), default=0) < len(ports):
            message = sock.recv()
            copies[message] = copies.get(message, 0) + 1
        print("heard every feed")


if __name__ == "__main__":
    main(*sys.argv[1:])
