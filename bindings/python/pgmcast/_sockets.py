"""What the blocking classes and those for asyncio share: all that never waits."""

import contextlib
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error, LossError, OptionError, Timeout
from ._options import Seconds, Value, encode_topic, to_seconds, with_options
from ._reports import Event, Lag, ReceiverInfo, Reply, SourceInfo, make_event, make_loss

if sys.version_info >= (3, 12):
    from collections.abc import Buffer as Buffer
elif TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    Buffer = ReadableBuffer
else:
    Buffer = bytes | bytearray | memoryview

DEFAULT_BATCH = 256
# The library's waits go on through signals, so Python has to look for those this often.
LONGEST_WAIT = 0.1
# Only a send that has waited gets a reason from the library, so the last try waits this long.
SHORTEST_WAIT = 1e-6


def deadline_after(timeout: Seconds | None, default: float = math.inf) -> float:
    return monotonic() + (default if timeout is None else to_seconds(timeout))


def _is_failure(error: BaseException | None) -> bool:
    """Whether a `with` block that ended so left its work undone."""
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None


@contextlib.contextmanager
def pinned(messages: Iterable[Buffer]) -> Iterator[_native.Batch]:
    batch = _native.Batch(messages)
    try:
        yield batch
    except Error as error:
        error.sent = batch.sent
        raise
    finally:
        batch.release()


class Socket:
    def __init__(self, endpoint: str, options: dict[str, Value], *, sends: bool) -> None:
        self.endpoint = with_options(endpoint, options)
        """The endpoint, with the options that were given as keywords."""
        self._socket = _native.Socket(self.endpoint, sends)
        limit_us = self._socket.get_option("send-timeout" if sends else "timeout")
        self._timeout = 0 if self._socket.get_option("nonblock") else limit_us / 1e6 or math.inf
        self._socket.set_option("nonblock", sends)
        if self._socket.get_option("nonblock") != sends:
            self._refuse("PGM_OPTIONS cannot set nonblock for Python; give timeout=0 to a call")

    def _refuse(self, reason: str) -> None:
        self._socket.close()
        raise OptionError(reason)

    def __repr__(self) -> str:
        name = f"{type(self).__module__}.{type(self).__name__}"
        return f"<{name} {self.endpoint!r}{' closed' if self.closed else ''}>"

    @property
    def closed(self) -> bool:
        """Whether the socket has been closed."""
        return self._socket.is_closed()

    def stats(self) -> dict[str, int]:
        """The counters, by their names in <pgm/stats.h>. A receiver adds its sources' totals."""
        return self._socket.stats()


class SenderBase(Socket):
    def __init__(self, endpoint: str, /, **options: Value) -> None:
        super().__init__(endpoint, options, sends=True)
        self._has_told_ending = False

    def receivers(self) -> list[ReceiverInfo]:
        """The receivers that have asked for a repair, or that report how far they have read."""
        return [
            ReceiverInfo(address, number, frozenset(flags), stats)
            for address, number, flags, stats in self._socket.peers()
        ]

    def replies(self) -> list[Reply]:
        """With `replies=N`, takes the replies that have come. A "reply" event announces them."""
        return [Reply(*each) for each in iter(self._socket.take_reply, None)]

    def excuse(self, receiver: int, is_excused: bool = True) -> None:
        """Stops waiting for the receiver with that `id`, or starts again."""
        self._socket.excuse(receiver, is_excused)

    def abort(self, code: int = 0) -> None:
        """Ends the stream as failed. Receivers get a "source-aborted" event with `code`, 0 to 63.

        They get no more repairs. The sender still needs `close()`.
        """
        with contextlib.suppress(Error):
            self._socket.flush(0)
        self._socket.abort(code)
        self._has_told_ending = True

    def _must_finish(self) -> bool:
        return not (self._has_told_ending or self.closed or self._socket.is_inherited())

    def _has_finished(self, deadline: float) -> bool:
        failure = self._socket.finish_outcome()
        if failure is None:
            if monotonic() >= deadline:
                raise Timeout("the time ran out while receivers could still ask for repairs")
            return False
        self._has_told_ending = True
        if failure:
            raise Error(failure)
        return True

    def _abort_after(self, error: BaseException | None) -> None:
        if _is_failure(error) and self._must_finish():
            self.abort()

    def _require_events(self) -> None:
        if not self._socket.get_option("events"):
            raise OptionError("a sender has events only if it was opened with events=True")


class ReceiverBase(Socket):
    _awaits_handlers = False

    def __init__(
        self,
        endpoint: str,
        /,
        *,
        on_loss: Callable[[LossError], object] | None = None,
        on_event: Callable[[Event], object] | None = None,
        **options: Value,
    ) -> None:
        for name, handler in (("on_loss", on_loss), ("on_event", on_event)):
            if handler is not None and not callable(handler):
                raise TypeError(f"{name} must be a function, not {handler!r}")
            if inspect.iscoroutinefunction(handler) and not self._awaits_handlers:
                raise TypeError(f"{name} would never be awaited; use pgmcast.asyncio.Receiver")
        if on_event is not None:
            options["events"] = True
        super().__init__(endpoint, options, sends=False)
        self._on_loss = on_loss
        self._on_event = on_event
        if on_loss is not None and self._socket.get_option("abort-on-reset"):
            self._refuse("on_loss goes on after a loss, and abort-on-reset stops; choose one")

    def set_topics(self, prefixes: Iterable[str | bytes]) -> None:
        """From now on, gives only the messages whose topic starts with one of these.

        The prefix "" matches every message, and an empty list matches none.
        """
        if isinstance(prefixes, str | bytes):
            prefixes = [prefixes]
        self._socket.set_topics(_native.Batch(map(encode_topic, prefixes)))

    def save_cursor(self, last: _native.Message | None = None) -> None:
        """Moves the `cursor` past all that the program has been given, or only as far as `last`.

        The next receive call would do the first, but closing does not. This waits for the disk.
        """
        place = () if last is None else (last.stream, last.position)
        while not self._socket.save_cursor(LONGEST_WAIT, *place):
            pass

    def sources(self) -> list[SourceInfo]:
        """The sources that this receiver hears, each with its own counters."""
        return [SourceInfo(*each) for each in self._socket.peers()]

    def lag(self, source: str | None = None) -> Lag:
        """How far the program is behind one source, or behind all of them together."""
        return Lag(*self._socket.lag(source))

    def skip_backlog(self, source: str | None = None) -> None:
        """Drops the unread messages of one source or of all. They are then reported as lost."""
        self._socket.skip_backlog(source)

    def follow(self, source: str) -> None:
        """With `choose=True`, asks a source under flow control to wait for this receiver."""
        self._socket.choose_source(source, True)

    def ignore(self, source: str) -> None:
        """Drops a source's messages, held and to come, and reports nothing more of it."""
        self._socket.choose_source(source, False)

    def reply(self, source: str, data: Buffer) -> None:
        """Sends a few bytes back to a source. They may be lost, repeated or overtaken."""
        self._socket.reply(source, data)

    def _tell(self, fields: dict[str, Any]) -> object:
        """Returns what the handler did, which under asyncio may be something to await."""
        if fields["type"] != "loss":
            return None if self._on_event is None else self._on_event(make_event(fields))
        if self._on_loss is None:
            raise make_loss(fields)
        return self._on_loss(make_loss(fields))
