"""Threads, signals, fork, the collector and the interpreter's exit."""

import gc
import signal
import sys
import time

import pytest

from pgmcast import ClosedError, Receiver, Sender
from support import (
    CRAWL,
    FULL,
    PATIENCE,
    blocked,
    ctrl_c_raises,
    hold_up,
    in_thread,
    press_ctrl_c_once_waiting,
    run_script,
    wait_until,
)


@pytest.fixture(autouse=True)
def usual_handler():
    with ctrl_c_raises():
        yield


@pytest.fixture
def stalled(loopback):
    """A sender whose stream cannot end, because its receiver does not read."""
    with Receiver(loopback, flow=True, timeout=PATIENCE) as receiver:
        sender = Sender(loopback, flow=True, events=True, evict="1h")
        sender.send(b"unread")
        sender.next_event(PATIENCE)
        yield sender, receiver
        assert sender.closed


def test_a_waiting_call_releases_the_gil(loopback):
    """The interpreter takes the GIL from nobody here, so this thread runs only if it is let go."""
    interval = sys.getswitchinterval()
    with Receiver(loopback, topics=["x"]) as receiver, Sender(loopback, rate=CRAWL) as sender:
        hold_up(sender)
        sys.setswitchinterval(1000)
        try:
            calls = [
                blocked(lambda: receiver.recv(5)),
                blocked(lambda: sender.send(FULL, timeout=5)),
            ]
        finally:
            sys.setswitchinterval(interval)
        sender.abort()
    assert [type(call.exception(PATIENCE)) for call in calls] == [ClosedError, ClosedError]


def test_ctrl_c_ends_a_receive_and_loses_nothing(endpoint):
    with Receiver(endpoint, timeout=PATIENCE) as receiver, Sender(endpoint, linger=0) as sender:
        press_ctrl_c_once_waiting()
        with pytest.raises(KeyboardInterrupt):
            receiver.recv()
        for call in (receiver.recv, receiver.recv_batch):
            # The messages come while the call that the signal is to end still waits.
            press_ctrl_c_once_waiting(lambda: sender.send_batch([b"1", b"2"]))
            with pytest.raises(KeyboardInterrupt):
                call()
            assert [receiver.recv().data for _ in range(2)] == [b"1", b"2"]


def test_ctrl_c_ends_a_send_and_the_sender_goes_on(loopback):
    with Receiver(loopback, flow=True, receive_window=16, timeout=PATIENCE) as receiver:
        with Sender(loopback, flow=True, events=True, evict="1h", window=64) as sender:
            sender.send(b"first")
            sender.next_event(PATIENCE)
            with pytest.raises(TimeoutError, match="receivers"):
                for _ in range(1000):
                    sender.send(FULL, timeout=0.1)
            taken = sender.stats()["messages_sent"]
            press_ctrl_c_once_waiting()
            with pytest.raises(KeyboardInterrupt):
                sender.send(b"interrupted")
            _, reading = in_thread(lambda: [receiver.recv().data for _ in range(taken + 1)])
            sender.send(b"last", timeout=PATIENCE)
            assert reading.result(PATIENCE)[-2:] == [FULL, b"last"]
            sender.abort()


def test_ctrl_c_ends_the_wait_for_the_end_which_can_be_taken_up_again(stalled):
    sender, receiver = stalled
    press_ctrl_c_once_waiting()
    with pytest.raises(KeyboardInterrupt):
        sender.finish()
    with pytest.raises(TimeoutError):
        sender.finish(0.01)
    _, reading = in_thread(lambda: [each.data for each in receiver])
    sender.finish(PATIENCE)
    assert "done" in sender.receivers()[0].flags
    sender.close()
    receiver.close()
    assert reading.result(PATIENCE) == [b"unread"]


def test_ctrl_c_ends_a_close_which_still_closes(stalled):
    press_ctrl_c_once_waiting()
    with pytest.raises(KeyboardInterrupt):
        stalled[0].close()


def test_a_close_with_a_timeout_ends_one_that_waits(stalled):
    sender, _ = stalled
    closing = blocked(sender.close)
    with pytest.raises(TimeoutError):
        sender.close(timeout=0)
    assert "confirm" in str(closing.exception(PATIENCE))


def test_a_signal_handler_may_close_the_socket(ipc):
    receiver = Receiver(ipc)
    signal.signal(signal.SIGINT, lambda *_: receiver.close())
    press_ctrl_c_once_waiting()
    assert list(receiver) == []


def test_closing_from_another_thread_ends_every_call(endpoint):
    receiver = Receiver(endpoint)
    calls = [blocked(receiver.recv), blocked(receiver.recv_batch)]
    iteration = blocked(lambda: list(receiver))
    receiver.close()
    receiver.close()
    assert iteration.result(PATIENCE) == []

    sender = Sender(endpoint, rate=CRAWL, events=True, linger=0)
    hold_up(sender)
    calls += [blocked(lambda: sender.send(FULL)), blocked(lambda: sender.send_batch([FULL]))]
    calls += [blocked(sender.next_event)]
    sender.close()
    assert {type(call.exception(PATIENCE)) for call in calls} == {ClosedError}
    for call in (receiver.recv, receiver.stats, receiver.fileno, sender.flush, sender.finish):
        with pytest.raises(ClosedError):
            call()


def test_closing_at_any_moment_of_busy_threads(ipc):
    def until_closed(call):
        with pytest.raises(ClosedError):
            while True:
                call()

    for turn in range(15):
        receiver = Receiver(ipc, on_loss=id)
        sender = Sender(ipc, rate="100Mbit", linger=0)
        calls = [receiver.recv, receiver.recv_batch, lambda s=sender: s.send(bytes(100_000))]
        calls += [lambda s=sender: s.send(b"")]
        futures = [in_thread(lambda call=call: until_closed(call))[1] for call in calls]
        wait_until(lambda r=receiver, n=turn: r.stats()["messages_delivered"] >= n)
        sender.abort()
        futures += [in_thread(each.close)[1] for each in (receiver, sender, receiver, sender)]
        for future in futures:
            future.result(PATIENCE)


def test_threads_share_sockets_and_each_message_comes_once(ipc):
    def send(name):
        for number in range(1000):
            sender.send(b"%d %d" % (name, number))

    with Receiver(ipc, timeout=PATIENCE) as receiver, Sender(ipc, linger=0) as sender:
        readers = [in_thread(lambda: [receiver.recv().data for _ in range(1000)]) for _ in "abc"]
        for _, future in [in_thread(lambda name=name: send(name)) for name in range(3)]:
            future.result(PATIENCE)
        got = [data for _, future in readers for data in future.result(PATIENCE)]
    assert sorted(got) == sorted(b"%d %d" % (name, n) for name in range(3) for n in range(1000))


def test_a_forgotten_sender_warns_and_still_delivers(loopback):
    ends = []
    with Receiver(loopback, timeout=PATIENCE, on_event=ends.append) as receiver:
        with pytest.warns(ResourceWarning, match="unclosed pgmcast sender"):
            Sender(loopback, bundle=True, bundle_delay=60, linger=0.1).send(b"parting")
        assert receiver.recv().data == b"parting"
        while ends[-1].type != "source-ended":
            with pytest.raises(TimeoutError):
                receiver.recv(0.01)
            assert time.time() - ends[0].time < PATIENCE


def test_a_forgotten_sender_does_not_wait_for_a_stalled_receiver(loopback):
    with pytest.warns(ResourceWarning) as warnings:
        receiver = Receiver(loopback, flow=True)
        sender = Sender(loopback, flow=True, events=True, evict="1h", linger=0.05)
        sender.send(b"unread")
        sender.next_event(PATIENCE)
        sender.cycle = sender
        del sender
        gc.collect()
        del receiver
    assert len(warnings) == 2


def test_exit_with_open_sockets_and_waiting_threads(endpoint):
    script = """
        import pgmcast, sys, threading
        endpoint = sys.argv[1]
        quiet, busy = pgmcast.Receiver(endpoint, topics=["x"]), pgmcast.Receiver(endpoint)
        slow = pgmcast.Sender(endpoint, rate="100kbit", linger=0.1)
        def send():
            while True:
                slow.send(bytes(100))
        for job in (quiet.recv, quiet.recv, lambda: list(busy), send):
            threading.Thread(target=job, daemon=True).start()
        sender = pgmcast.Sender(endpoint, bundle=True, bundle_delay=60, linger=0.1)
        input()
        sender.send(b"last words", "exit")
    """
    with Receiver(endpoint, topics=["exit"], timeout=PATIENCE) as receiver:
        _, reading = in_thread(receiver.recv)
        done = run_script(script, endpoint, input="\n")
        assert done.returncode == 0 and "Error" not in done.stderr, done.stderr
        assert reading.result(PATIENCE).data == b"last words"


def test_a_forked_child_is_refused_its_parents_sockets_and_harms_none(endpoint):
    script = """
        import os, pgmcast, sys, threading
        endpoint = sys.argv[1]
        receiver, unused = pgmcast.Receiver(endpoint), pgmcast.Receiver(endpoint)
        got = []
        reader = threading.Thread(target=lambda: got.extend(receiver.recv().data for _ in "12"))
        reader.start()
        with pgmcast.Sender(endpoint, linger=0.2) as sender:
            if os.fork() == 0:
                for call in (receiver.recv, lambda: sender.send(b"inherited"), sender.finish):
                    try:
                        call()
                    except pgmcast.Error as error:
                        print(error)
                receiver.close()
                with pgmcast.Sender(endpoint, linger=0.2) as own:
                    own.send(b"child")
                sys.exit(3)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
            sender.send(b"parent")
            reader.join()
        print(sorted(got))
    """
    done = run_script(script, endpoint)
    assert done.stdout.count("opened before fork()") == 3, done.stderr
    assert done.stdout.endswith("[b'child', b'parent']\n") and done.returncode == 0
