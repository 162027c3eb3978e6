"""pgmcast.asyncio."""

import asyncio
import functools
import random
import time

import pytest

from pgmcast import ClosedError, LossError, OptionError
from pgmcast.asyncio import Receiver, Sender
from support import CRAWL, FULL, PATIENCE


def in_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))

    return run


async def waiting(call):
    """The task of a call that has got as far as it can."""
    task = asyncio.ensure_future(call)
    for _ in range(5):
        await asyncio.sleep(0)
    assert not task.done()
    return task


async def hold_up(sender, timeout=0):
    with pytest.raises(TimeoutError) as caught:
        await sender.send_batch([FULL] * 1000, timeout=timeout)
    return caught.value


@in_loop
async def test_messages_losses_and_events_come_in_order(loopback):
    seen = []

    async def on_event(event):
        seen.append(event.type)
        if event.type == "source-ended":
            await receiver.close()

    async def read():
        while not receiver.closed:
            try:
                async for message in receiver:
                    seen.append((message.topic, message.position, message.data))
            except LossError as loss:
                seen.append(loss.positions)

    async with Receiver(loopback, max_message=100, on_event=on_event) as receiver:
        reading = await waiting(read())
        async with Sender(loopback, linger=0) as sender:
            await sender.send(b"one", "a", position=1)
            await sender.send_batch([FULL, bytearray(b"three")], "b")
            await sender.flush()
        await reading
    assert seen == [
        "source-started",
        ("a", 1, b"one"),
        range(2, 3),
        ("b", 3, b"three"),
        "source-ended",
    ]


@in_loop
async def test_timeouts(loopback):
    async with Receiver(loopback, topics=["x"]) as receiver, Sender(loopback, rate=CRAWL) as sender:
        for call in (receiver.recv(0), receiver.recv_batch(timeout=0.01)):
            with pytest.raises(TimeoutError):
                await call
        assert "rate limit" in str(error := await hold_up(sender))
        assert error.sent == sender.stats()["messages_sent"] > 0
        first = await waiting(sender.send(FULL))
        with pytest.raises(TimeoutError, match="another task"):
            await sender.send(FULL, timeout=0.01)
        sender.abort()
        with pytest.raises(ClosedError):
            await first


@in_loop
async def test_cancelling_at_any_moment_loses_and_repeats_nothing(endpoint):
    generator = random.Random(1)
    cancelled = {"send": 0, "recv": 0}

    async def despite_cancellation(name, call):
        while True:
            task = asyncio.ensure_future(call())
            for _ in range(generator.randrange(6)):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                return task.result()
            cancelled[name] += 1

    async def send_all():
        for data in sent:
            await despite_cancellation("send", functools.partial(sender.send, data))

    sent = [b"%1000d" % number for number in range(200)]
    async with Receiver(endpoint) as receiver, Sender(endpoint, linger=0) as sender:
        sending = asyncio.ensure_future(send_all())
        got = [(await despite_cancellation("recv", receiver.recv)).data for _ in sent]
        await sending
        assert got == sent and sender.stats()["messages_sent"] == len(sent)
    assert min(cancelled.values()) > 0


@in_loop
async def test_a_slow_reader_holds_senders_back_in_order_and_at_no_cost(loopback):
    async with Receiver(loopback, flow=True, receive_window=16) as receiver:
        # The event of the receiver's joining stays unread, and must not make the loop spin.
        async with Sender(loopback, flow=True, events=True, evict="1h", window=64) as sender:
            await sender.send(b"first")
            while not sender.receivers():
                await asyncio.sleep(0.002)
            start = time.thread_time()
            assert "receivers hold it back" in str(await hold_up(sender, 0.3))
            assert time.thread_time() - start < 0.1
            taken = sender.stats()["messages_sent"]
            tasks = [await waiting(sender.send(b"%1000d" % number)) for number in range(5)]
            assert (await sender.next_event()).type == "receiver-joined"
            listening = await waiting(sender.next_event())
            got = [(await receiver.recv()).data for _ in range(taken + 5)]
            assert [int(data) for data in got[taken:]] == list(range(5))
            await asyncio.gather(*tasks)
            listening.cancel()
            sender.abort()


@in_loop
async def test_calls_that_never_wait_let_other_tasks_run(ipc):
    async def for_ever(call):
        while True:
            await call()

    async with Receiver(ipc) as receiver, Sender(ipc, rate="unlimited", linger=0) as sender:
        await sender.send_batch([b""] * 200_000)
        for call in (receiver.recv, lambda: sender.send(b"")):
            task = await waiting(for_ever(call))
            task.cancel()
            await asyncio.wait([task])
        assert 0 < receiver.stats()["messages_delivered"] < 200_000
        sender.abort()


@in_loop
async def test_tasks_share_a_receiver_and_closing_ends_them(endpoint):
    async with Receiver(endpoint) as receiver, Sender(endpoint, linger=0) as sender:
        tasks = [await waiting(receiver.recv()) for _ in range(4)]
        tasks.pop(0).cancel()
        await sender.send(b"one")
        (done,), rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        assert done.result().data == b"one"
    results = await asyncio.gather(*rest, return_exceptions=True)
    assert [type(each) for each in results] == [ClosedError, ClosedError]
    async with Receiver(endpoint) as receiver, Sender(endpoint, linger=0) as sender:
        task = await waiting(receiver.recv_batch())  # on the same descriptor's number
        await sender.send(b"two")
        assert [each.data for each in await task] == [b"two"]


@in_loop
async def test_the_end_of_a_stream_does_not_block_the_loop_and_can_be_cancelled(loopback):
    async with Receiver(loopback, flow=True):
        sender = Sender(loopback, flow=True, events=True, evict="1h")
        await sender.send(b"unread")
        await sender.next_event()
        with pytest.raises(TimeoutError):
            await sender.finish(0.01)
        closing = await waiting(sender.close())
        closing.cancel()
        await asyncio.wait([closing])
        assert sender.closed


@pytest.mark.parametrize("sync", ["always", 0.5])
@in_loop
async def test_a_journal_holds_a_sender_back_and_lets_it_go_on(loopback, tmp_path, sync):
    async with Receiver(loopback) as receiver:
        for first in (1, 101):
            async with Sender(loopback, journal=tmp_path, sync=sync, linger=0) as sender:
                await sender.send_batch([FULL] * 100)
                await sender.flush()
                assert sender.stats()["journal_written"] == first + 99
                positions = [(await receiver.recv()).position for _ in range(100)]
            assert positions == list(range(first, first + 100))


@in_loop
async def test_without_the_service_thread(loopback):
    with pytest.raises(OptionError, match="service=off"):
        Sender(loopback, service="off")
    async with Receiver(loopback, service="off", drop="20%") as receiver:
        async with Sender(loopback) as sender:
            await sender.send_batch([b"%d" % number for number in range(50)])
            assert [int((await receiver.recv()).data) for _ in range(50)] == list(range(50))
            sender.abort()
