"""Messages, batches, topics and positions."""

import array
import gc
import itertools
import mmap
import pickle
import random
import select
import sys
import time
import tracemalloc

import pytest

import pgmcast
from pgmcast import Message, Receiver, Sender
from support import CRAWL, FULL, PATIENCE


@pytest.fixture
def pair(endpoint):
    with Receiver(endpoint, timeout=PATIENCE) as receiver:
        with Sender(endpoint, rate="1Gbit", linger=0) as sender:
            yield sender, receiver


def take(receiver, count):
    return [receiver.recv() for _ in range(count)]


def test_a_message_has_its_data_topic_position_and_source(pair):
    sender, receiver = pair
    sender.send(b"plain")
    sender.send(b"priced", topic="fx/€", position=7)
    sender.send(b"", b"\xff")
    first, second, third = take(receiver, 3)
    assert (first.data, first.topic, first.position, first.sent_ns) == (b"plain", None, None, None)
    assert (second.data, second.topic, second.position) == (b"priced", "fx/€", 7)
    assert (third.data, third.position) == (b"", 8)
    assert [first.source] == [each.source for each in receiver.sources()]
    sender.send(b"again", third.topic)
    assert receiver.recv().topic.encode(errors="surrogateescape") == b"\xff"


def test_any_buffer_is_data(pair):
    sender, receiver = pair
    with mmap.mmap(-1, 5) as mapped:
        mapped[:] = b"paged"
        grid = memoryview(b"abcdef").cast("B", (2, 3))
        buffers = [bytearray(b"ab"), memoryview(b"abcdef")[::2], array.array("d", [1.5]), mapped]
        buffers += [grid, b"bytes"]
        for data in buffers:
            sender.send(data)
        sender.send_batch(iter(buffers))
        assert [each.data for each in take(receiver, 12)] == 2 * [bytes(each) for each in buffers]


def test_what_is_no_message_is_refused_before_any_is_sent(pair):
    sender, _ = pair
    for call, cause in [
        (lambda: sender.send("text"), "encode"),
        (lambda: sender.send(5), "bytes-like"),
        (lambda: sender.send(topic="fx"), "needs the argument 'data'"),
        (lambda: sender.send(b"", "fx", 1), "at most 2"),
        (lambda: sender.send(b"", data=b""), "repeated argument 'data'"),
        (lambda: sender.send(b"", topik="fx"), "unexpected.*'topik'"),
        (lambda: sender.send(b"", topic=5), "topic"),
        (lambda: sender.send_batch([b"good", None]), "bytes-like"),
        (lambda: sender.send_batch(b"one"), "list of messages"),
    ]:
        with pytest.raises(TypeError, match=cause):
            call()
    with pytest.raises(pgmcast.Error, match="topic"):
        sender.send(b"", "t" * 1000)
    for position in (0, -1, 2**64):
        with pytest.raises(ValueError, match="position is from 1"):
            sender.send(b"", position=position)
        with pytest.raises(ValueError, match="position is from 1"):
            sender.send_batch([b""], position=position)
    assert sender.stats()["messages_sent"] == 0


def test_messages_outlast_later_calls_and_the_socket(endpoint):
    generator = random.Random(1)
    sent = [generator.randbytes(size) for size in [0, 1, 1400, 70_000, 2_000_000, *range(300)]]
    with Receiver(endpoint, timeout=PATIENCE) as receiver:
        with Sender(endpoint, rate="1Gbit", bundle=True, linger=0) as sender:
            sender.send_batch(sent)
            messages = []
            while len(messages) < len(sent):
                messages += (batch := receiver.recv_batch(50))
                assert 1 <= len(batch) <= 50
    del receiver
    gc.collect()
    assert [each.data for each in messages] == sent


def test_a_stream_is_repaired(loopback):
    sent = [b"%d" % number for number in range(500)]
    with Receiver(loopback, drop="10%", timeout=PATIENCE) as receiver:
        with Sender(loopback, linger=0) as sender:
            sender.send_batch(sent, position=1)
            messages = take(receiver, len(sent))
            assert sender.stats()["repairs_sent"] > 0
            sender.abort()
    assert [(each.position, each.data) for each in messages] == list(enumerate(sent, 1))


def test_topics_choose_messages_and_can_change(endpoint):
    odd = "a,b&c=d %*"
    with Receiver(endpoint, topics=["fx/", odd], timeout=PATIENCE) as receiver:
        with Sender(endpoint, linger=0) as sender:
            for topic in ["metal/tin", "fx/eur", None, "a", odd]:
                sender.send(b"", topic)
            assert [each.topic for each in take(receiver, 2)] == ["fx/eur", odd]
            receiver.set_topics(["metal/"])
            sender.send_batch([b"1", b"2"], "fx/eur")
            sender.send_batch([b"3", b"4"], "metal/tin")
            assert [each.data for each in take(receiver, 2)] == [b"3", b"4"]


def test_each_message_names_its_own_source(endpoint):
    with Receiver(endpoint, timeout=PATIENCE) as receiver:
        with Sender(endpoint, linger=0) as one, Sender(endpoint, linger=0) as other:
            sources = []
            for sender in (one, other, one):
                sender.send(b"")
                sources.append(receiver.recv().source)
    assert sources[0] == sources[2] != sources[1]


def test_times_of_sending_and_arrival(loopback):
    with Receiver(loopback, timestamps=True, timeout=PATIENCE) as receiver:
        with Sender(loopback, send_timestamps=True, linger=0) as sender:
            before = time.time_ns() - 1_000_000
            sender.send(b"")
            message = receiver.recv()
    assert before <= message.sent_ns <= message.arrival_ns <= time.time_ns()


def test_a_batch_that_is_held_up_says_how_far_it_got(loopback):
    data = bytearray(FULL)
    with Sender(loopback, rate=CRAWL) as sender:
        with pytest.raises(TimeoutError, match="rate limit") as caught:
            sender.send_batch([data] * 100, timeout=0.01)
        assert 0 < caught.value.sent == sender.stats()["messages_sent"] < 100
        data.clear()  # a buffer that was still pinned would refuse this
        sender.abort()


def test_a_batch_that_waits_keeps_its_positions(endpoint):
    with Receiver(endpoint, timeout=PATIENCE) as receiver:
        with Sender(endpoint, rate="4Mbit", linger=0) as sender:
            sender.send_batch([FULL] * 100, position=1)
            sender.flush()
            assert sender.stats()["rate_limited_us"] > 0
            assert [each.position for each in take(receiver, 100)] == list(range(1, 101))


def test_the_descriptor_shows_a_message(pair):
    sender, receiver = pair
    assert select.select([receiver], [], [], 0)[0] == []
    sender.send(b"now")
    assert select.select([receiver], [], [], PATIENCE)[0] == [receiver]
    assert receiver.recv(timeout=0).data == b"now"


def test_the_descriptor_shows_when_a_sender_can_go_on(loopback):
    waits = 0
    with Sender(loopback, rate="1Mbit", linger=0) as sender:
        while waits < 10:
            try:
                sender.send(FULL, timeout=0)
            except TimeoutError:
                assert select.select([sender], [], [], PATIENCE)[0] == [sender]
                waits += 1
        assert sender.stats()["messages_sent"] >= waits // 2, "it must not wake for nothing"


def test_a_message_is_a_value():
    message = Message(b"x" * 100, "fx", 3, "1.2.3.4.5.6.7")
    assert pickle.loads(pickle.dumps(message)) == message != Message(b"x" * 100, "fx", 4)
    assert len({message, pickle.loads(pickle.dumps(message))}) == 1
    assert repr(message).endswith("x'..., topic='fx', position=3, source='1.2.3.4.5.6.7')")
    with pytest.raises(AttributeError):
        message.data = b""


def test_calls_leak_nothing(pair):
    sender, receiver = pair
    data, topic = bytearray(100), "".join(["to", "pic"])

    def work():
        for number in range(200):
            sender.send(data, topic)
            sender.send_batch([data, b"x"], str(number))
            take(receiver, 2)
            repr(receiver.recv_batch(1))
        for _ in range(20):
            receiver.stats(), receiver.sources(), receiver.lag(), sender.receivers()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(data), sys.getrefcount(topic)

    tracemalloc.start()
    try:
        rounds = [work() for _ in range(4)]
    finally:
        tracemalloc.stop()
    # A leak shows in every round, and the growth of one of the interpreter's tables in just one.
    assert min(after[0] - before[0] for before, after in itertools.pairwise(rounds)) < 3000
    assert rounds[-1][1:] == rounds[0][1:]
