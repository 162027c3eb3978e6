"""A cursor never passes a message that the program has not finished with."""

import asyncio
import signal
from datetime import datetime, timedelta

import pytest

import pgmcast.asyncio
from pgmcast import Error, Receiver, Sender
from support import PATIENCE, ctrl_c_raises, press_ctrl_c_once_waiting, run_script, wait_until


@pytest.fixture
def sender(loopback, tmp_path):
    with Sender(loopback, journal=tmp_path / "journal", bundle=True, linger=0) as opened:
        yield opened
        opened.abort()


@pytest.fixture
def durable(loopback, tmp_path):
    return f"{loopback}?cursor={tmp_path / 'cursor'}&timeout={PATIENCE}s"


def fill(sender):
    """All in one packet, which is the most that could be read ahead."""
    sender.send_batch([b"%d" % number for number in range(1, 21)])


def resumes_at(durable):
    with Receiver(durable) as receiver:
        return receiver.recv().position


@pytest.mark.parametrize(
    "loop",
    [
        "for message in pgmcast.Receiver(endpoint): work(message)",
        "asyncio.run(main())",
    ],
)
def test_a_program_that_is_killed_gets_again_what_it_was_working_on(sender, durable, loop):
    script = f"""
        import asyncio, os, pgmcast.asyncio, sys, time
        endpoint = sys.argv[1]
        def work(message):
            if message.position == 5:
                time.sleep(0.1)  # the work, in which a cursor that had moved would be written
                os.kill(os.getpid(), 9)
        async def main():
            async for message in pgmcast.asyncio.Receiver(endpoint):
                await asyncio.sleep(0.01)
                work(message)
        {loop}
    """
    fill(sender)
    assert run_script(script, durable).returncode == -signal.SIGKILL
    assert resumes_at(durable) <= 5


def test_only_a_receive_call_or_saving_moves_the_cursor(sender, durable):
    fill(sender)
    with Receiver(durable) as receiver:
        assert [receiver.recv().position for _ in range(3)] == [1, 2, 3]
        receiver.lag(), receiver.stats(), receiver.fileno()
    assert resumes_at(durable) == 3
    with Receiver(durable) as receiver:
        earlier = receiver.recv()
        batch = receiver.recv_batch(5)
        receiver.save_cursor(earlier)
        receiver.save_cursor(batch[len(batch) // 2])
    assert resumes_at(durable) == batch[len(batch) // 2].position + 1
    with Receiver(durable) as receiver:
        last = receiver.recv_batch(5)[-1]
        receiver.save_cursor()
    assert resumes_at(durable) == last.position + 1


@pytest.mark.parametrize("handled", [0, 1])
def test_saving_leaves_out_what_ctrl_c_kept_from_the_program(sender, durable, handled):
    with Receiver(durable) as receiver, ctrl_c_raises():
        sender.send(b"first")
        receiver.recv()
        press_ctrl_c_once_waiting(lambda: fill(sender))
        with pytest.raises(KeyboardInterrupt):
            receiver.recv_batch()
        for _ in range(handled):
            receiver.recv()
        receiver.save_cursor()
    assert resumes_at(durable) == 2 + handled


def test_a_cancelled_receive_takes_nothing_past_the_cursor(sender, durable):
    async def main():
        async with pgmcast.asyncio.Receiver(durable) as receiver:
            sender.send(b"first")
            await receiver.recv()
            task = asyncio.ensure_future(receiver.recv())
            await asyncio.sleep(0)
            fill(sender)
            wait_until(lambda: receiver.lag().messages)
            task.cancel()
            await asyncio.wait([task])
            receiver.save_cursor()

    asyncio.run(main())
    assert resumes_at(durable) == 2


def test_joining_at_a_position_or_a_time(sender, loopback):
    fill(sender)
    events = []
    with Receiver(loopback, join=datetime(2020, 1, 1), on_event=events.append) as receiver:
        first = receiver.recv(PATIENCE)
        with pytest.raises(Error, match="no cursor"):
            receiver.save_cursor()
    assert first.position == 1 and first.stream in [event.stream for event in events]
    with Receiver(loopback, join=timedelta(hours=1), on_event=events.append) as receiver:
        assert receiver.recv(PATIENCE).position == 1
    assert [event.end_position for event in events if event.type == "catching-up"][-1] == 21
    for join in (7, f"7@{first.stream:016x}"):
        with Receiver(loopback, join=join) as receiver:
            assert receiver.recv(PATIENCE).data == b"7"
