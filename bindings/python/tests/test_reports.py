"""Losses, events, statistics, options and errors."""

import os
import pickle
import time
from datetime import timedelta
from ipaddress import ip_address
from math import inf
from pathlib import Path

import pytest

import pgmcast
from pgmcast import LossError, OptionError, Receiver, Sender
from support import CRAWL, FULL, PATIENCE, hold_up, in_thread, run_script, wait_until


def send_with_one_too_large(endpoint):
    with Sender(endpoint, linger=0) as sender:
        sender.send_batch([b"before", FULL, b"after"], position=1)


def test_a_loss_is_an_exception_and_receiving_goes_on(endpoint):
    with Receiver(endpoint, max_message=100, timeout=PATIENCE) as receiver:
        with Sender(endpoint, bundle=False, linger=0) as sender:
            sender.send_batch([b"before", FULL, b"after"], position=1)
            messages = iter(receiver)
            first = next(messages)
            with pytest.raises(LossError, match="lost 1 packet.*over max-message") as caught:
                next(messages)
            assert next(messages).data == b"after"
    loss = pickle.loads(pickle.dumps(caught.value))
    assert (loss.source, loss.causes) == (first.source, ("too-large",))
    assert (loss.packets, loss.positions) == (range(1, 2), range(2, 3))
    assert (loss.messages, loss.is_exact) == (1, True)
    assert abs(loss.time - time.time()) < 2 * PATIENCE


def test_a_sender_declares_what_it_does_not_have(endpoint):
    losses = []
    with Receiver(endpoint, on_loss=losses.append, timeout=PATIENCE) as receiver:
        with Sender(endpoint, linger=0) as sender:
            sender.send(b"", position=1)
            sender.declare_gap(3)
            sender.send(b"")
            sender.send(b"", position=10)
            assert [receiver.recv().position for _ in range(3)] == [1, 5, 10]
    assert [each.positions for each in losses] == [range(2, 5), range(6, 10)]
    assert {each.causes for each in losses} == {("declared",)}


def test_a_batch_ends_before_a_loss(loopback):
    with Receiver(loopback, max_message=100, timeout=PATIENCE) as receiver:
        send_with_one_too_large(loopback)
        assert [each.data for each in receiver.recv_batch()] == [b"before"]
        with pytest.raises(LossError):
            receiver.recv_batch()
        assert [each.data for each in receiver.recv_batch()] == [b"after"]


def test_handlers_run_in_order_with_the_messages(loopback):
    seen = []

    def on_event(event):
        seen.append(event.type)
        assert event.source in str(event) and event.address == "127.0.0.1"
        if event.type == "source-ended":
            receiver.close()

    def on_loss(loss):
        seen.append(loss.positions)

    receiver = Receiver(loopback, max_message=100, on_event=on_event, on_loss=on_loss)
    send_with_one_too_large(loopback)
    for message in receiver:
        seen.append(message.data)
    assert seen == ["source-started", b"before", range(2, 3), b"after", "source-ended"]


def ending_of(endpoint, run):
    events = []

    def on_event(event):
        if event.type != "source-started":
            events.append((event.type, event.code))
            receiver.close()

    with Receiver(endpoint, on_event=on_event, timeout=PATIENCE) as receiver:
        run()
        return [each.data for each in receiver], events


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (KeyError(), "source-aborted"),
        (KeyboardInterrupt(), "source-aborted"),
        (SystemExit(1), "source-aborted"),
        (SystemExit(0), "source-ended"),
    ],
)
def test_a_stream_that_an_exception_cut_short_does_not_pass_for_complete(loopback, error, ending):
    def run():
        with pytest.raises(type(error)), Sender(loopback, linger=0) as sender:
            sender.send(b"half")
            raise error

    assert ending_of(loopback, run) == ([b"half"], [(ending, 0)])


def test_an_abort_sends_what_was_held_and_carries_its_code(loopback):
    def run():
        with Sender(loopback, bundle=True, bundle_delay=60) as sender:
            sender.send(b"held")
            with pytest.raises(ValueError, match="0 to 63"):
                sender.abort(64)
            sender.abort(42)
            with pytest.raises(pgmcast.ClosedError, match="stream has ended"):
                sender.send(b"late")

    assert ending_of(loopback, run) == ([b"held"], [("source-aborted", 42)])


def test_a_sender_hears_of_its_receivers(endpoint):
    with Receiver(endpoint, flow=True, timeout=PATIENCE) as receiver:
        with Sender(endpoint, flow=True, events=True) as sender:
            sender.send(b"")
            receiver.recv()
            assert sender.next_event(PATIENCE).type == "receiver-joined"
            with pytest.raises(TimeoutError):
                sender.next_event(0.01)
            (known,) = sender.receivers()
            assert "flow" in known.flags and known.stats["reports"] > 0
            sender.abort()
    with Sender(endpoint, linger=0) as sender, pytest.raises(OptionError, match="events=True"):
        sender.next_event()


def test_a_receiver_replies_and_is_excused(endpoint):
    with Receiver(endpoint, flow=True, timeout=PATIENCE) as receiver:
        with Sender(endpoint, flow=True, events=True, replies=4, evict="1h") as sender:
            sender.send(b"question")
            source = receiver.recv().source
            assert sender.next_event(PATIENCE).type == "receiver-joined"
            receiver.reply(source, bytearray(b"answer"))
            assert sender.next_event(PATIENCE).type == "reply"
            (reply,) = sender.replies()
            assert (reply.data, sender.replies()) == (b"answer", [])
            sender.excuse(reply.receiver)
            assert "excused" in sender.receivers()[0].flags
            sender.send(b"never read")
            sender.finish(PATIENCE)


def test_closing_says_when_a_receiver_did_not_confirm(loopback):
    with Receiver(loopback, flow=True):
        sender = Sender(loopback, flow=True, events=True, evict=0.2, linger=0)
        sender.send(b"never read")
        sender.next_event(PATIENCE)
        with pytest.raises(pgmcast.Error, match="did not confirm"):
            sender.close()
        assert sender.closed


def test_a_backlog_is_measured_and_skipped(endpoint):
    with Receiver(endpoint, timeout=PATIENCE) as receiver, Sender(endpoint, linger=0) as sender:
        sender.send_batch([b"old"] * 10, position=1)
        source = receiver.recv().source
        wait_until(lambda: receiver.lag().messages == 9)
        assert receiver.lag(source).bytes >= 27
        receiver.skip_backlog(source)
        sender.send(b"new")
        with pytest.raises(LossError) as caught:
            receiver.recv()
        assert (caught.value.causes, caught.value.positions) == (("skipped",), range(2, 11))
        assert receiver.recv().data == b"new"
        assert receiver.stats()["messages_delivered"] == 2
        assert receiver.sources()[0].state == "active"
        assert sender.stats()["messages_sent"] == 11


def test_sources_are_chosen_by_name(loopback):
    with Receiver(loopback, choose=True, timeout=PATIENCE) as receiver:
        with Sender(loopback, linger=0) as noisy, Sender(loopback, linger=0) as wanted:
            noisy.send(b"noise")
            source = receiver.recv().source
            receiver.follow(source)
            receiver.ignore(source)
            noisy.send(b"noise")
            wanted.send(b"signal")
            assert receiver.recv().data == b"signal"
        with pytest.raises(pgmcast.Error, match="no such source"):
            receiver.ignore("1.2.3.4.5.6.7")
        for bad in ["", "1.2.3", "1.2.3.4.5.256.7", "1.2.3.4.5.6.7.8"]:
            with pytest.raises(ValueError, match="not a source"):
                receiver.lag(bad)


@pytest.mark.parametrize("timeout", [0, -1, 0.15, timedelta(milliseconds=5)])
def test_a_timeout_is_kept_and_raises_timeout_error(loopback, timeout):
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    with Receiver(loopback, topics=["none"]) as receiver, Sender(loopback, rate=CRAWL) as sender:
        taken = hold_up(sender)
        for call, cause in [
            (lambda: receiver.recv(timeout), "no message"),
            (lambda: receiver.recv_batch(timeout=timeout), "no message"),
            (lambda: sender.send(FULL, timeout=timeout), "rate limit"),
        ]:
            start = time.monotonic()
            with pytest.raises(TimeoutError, match=cause):
                call()
            assert time.monotonic() - start >= seconds
        assert sender.stats()["messages_sent"] == taken
        sender.abort()


@pytest.mark.parametrize("options", ["?timeout=1ms&send-timeout=1ms", "?nonblock"])
def test_the_endpoint_gives_the_default_timeout(loopback, options):
    with Receiver(loopback + options) as receiver, Sender(loopback + options, rate=CRAWL) as sender:
        with pytest.raises(TimeoutError):
            receiver.recv()
        with pytest.raises(TimeoutError):
            sender.send_batch([FULL] * 100)
        sender.abort()


@pytest.mark.parametrize("timeout", [0, 1e-9, timedelta(0)])
def test_a_default_timeout_of_nothing_is_not_for_ever(loopback, timeout):
    with Receiver(loopback, timeout=timeout) as receiver:
        assert isinstance(in_thread(receiver.recv)[1].exception(PATIENCE), TimeoutError)
    with Sender(loopback, rate=CRAWL, send_timeout=timeout) as sender:
        _, sending = in_thread(lambda: sender.send_batch([FULL] * 100))
        assert isinstance(sending.exception(PATIENCE), TimeoutError)
        sender.abort()


@pytest.mark.parametrize("key", ["journal", "cursor", "key_file", "ipc", "topics", "redundant"])
def test_a_switch_does_not_become_a_name(loopback, key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in (Sender, Receiver):
        with pytest.raises(TypeError, match="takes a name, not False"):
            kind(loopback, **{key: False})


def test_a_handler_that_would_never_run_is_refused(loopback):
    async def handler(_):
        pass

    for name in ("on_loss", "on_event"):
        with pytest.raises(TypeError, match="never be awaited"):
            Receiver(loopback, **{name: handler})


def test_keywords_become_options(loopback, tmp_path):
    key = tmp_path / "key"
    key.write_text("ab" * 32)
    key.chmod(0o600)
    options = {"budget": 0.05, "silence": timedelta(seconds=2), "key_file": Path(key), "ttl": 0}
    options |= {"from_": [ip_address("127.0.0.1")], "flow": False, "order": None, "timeout": inf}
    with Receiver(loopback + "?ttl=5", **options) as receiver:
        assert receiver.endpoint == (
            f"{loopback}?ttl=5&budget=50000us&silence=2000000us&key-file={key}&ttl=0"
            "&from=127.0.0.1&flow=off&timeout=none"
        )
        assert receiver.stats()["keys"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"raet": "1Mbit"}, "did you mean rate"),
        ({"rate": 1000}, "rate=1000"),
        ({"ttl": 300}, "0 to 255"),
        ({"key_file": "key&ttl=9"}, "cannot hold '&'"),
        ({"source": ["127.0.0.1,127.0.0.2"]}, "cannot hold ','"),
        ({"ttl=9&flow": True}, "not the name of an option"),
        ({"abort_on_reset": True, "on_loss": print}, "choose one"),
    ],
)
def test_a_bad_option_is_named(loopback, options, cause):
    with pytest.raises(OptionError, match=cause):
        Receiver(loopback, **options)


def test_other_errors_carry_the_librarys_message(loopback):
    with pytest.raises(ValueError, match="port is missing"):
        Sender("epgm://lo;239.192.0.1")
    with pytest.raises(pgmcast.Error, match="absent9"):
        Sender("epgm://absent9;239.192.0.1:7500")
    with Sender(loopback, max_message=10, linger=0) as sender:
        with pytest.raises(pgmcast.Error, match="over this socket's limit") as caught:
            sender.send_batch([b"fits", FULL])
        assert caught.value.sent == 1
    with Receiver(loopback) as receiver:
        with pytest.raises(ValueError, match="at least one"):
            receiver.recv_batch(0)
        with pytest.raises(TypeError, match="seconds"):
            receiver.recv("1s")


def test_pgm_options_reaches_python_but_cannot_make_it_hang(loopback):
    script = """
        import pgmcast, sys
        with pgmcast.Receiver(sys.argv[1]) as receiver:
            try:
                receiver.recv(0.01)
            except TimeoutError:
                pgmcast.Sender(sys.argv[1])
    """
    done = run_script(script, loopback, env=os.environ | {"PGM_OPTIONS": "timeout=1h&nonblock=off"})
    assert "OptionError: PGM_OPTIONS cannot set nonblock" in done.stderr


def test_everything_public_has_a_docstring():
    import pgmcast.asyncio

    classes = [getattr(pgmcast, name) for name in pgmcast.__all__ if not name.isupper()]
    classes += [pgmcast.asyncio.Sender, pgmcast.asyncio.Receiver]
    members = [
        getattr(each, name) for each in classes for name in dir(each) if not name.startswith("_")
    ]
    ours = [each for each in members if getattr(each, "__module__", "").startswith("pgmcast")]
    assert len(ours) > 30
    assert [each for each in classes + ours if not each.__doc__] == []
