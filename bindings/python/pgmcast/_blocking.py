"""The sender and the receiver whose calls block."""

import select
from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic
from types import TracebackType
from typing import Any, Self

from ._errors import ClosedError, Timeout
from ._native import Batch, Message, ReceiveCall, SendCall
from ._options import Seconds
from ._reports import Event, make_event
from ._sockets import (
    DEFAULT_BATCH,
    LONGEST_WAIT,
    SHORTEST_WAIT,
    Buffer,
    ReceiverBase,
    SenderBase,
    deadline_after,
    pinned,
)


def _next_wait(deadline: float) -> float:
    return max(min(deadline - monotonic(), LONGEST_WAIT), 0)


def _await_input(descriptor: int, deadline: float) -> None:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    poller.poll(_next_wait(deadline) * 1000)


class Sender(SendCall, SenderBase):
    """A source of one stream, as in `Sender("epgm://eth0;239.192.0.1:7500", rate="100Mbit")`.

    Each keyword is an option of the endpoint, with `_` for `-`. Threads may share a sender.

    Leaving a `with` block closes it, which waits until receivers have had their repairs. If an
    exception ends the block, the stream is aborted instead, so that it cannot pass for complete.
    """

    def _send_waiting(
        self,
        data: Buffer | Batch,
        topic: str | bytes | None,
        position: int | None,
        timeout: Seconds | None,
    ) -> None:
        self._persist(partial(self._socket.send, data, topic, position), timeout)

    def send_batch(
        self,
        messages: Iterable[Buffer],
        topic: str | bytes | None = None,
        *,
        position: int | None = None,
        timeout: Seconds | None = None,
    ) -> None:
        """Sends many messages in one call. If it fails, the error's `sent` says how many left."""
        with pinned(messages) as batch:
            if self._socket.send(batch, topic, position, 0.0) is not None:
                self._send_waiting(batch, topic, position, timeout)

    def declare_gap(
        self, messages: int, *, is_exact: bool = True, timeout: Seconds | None = None
    ) -> None:
        """Tells receivers that so many messages, or at least so many, are missing at this point."""
        self._persist(partial(self._socket.declare_gap, messages, is_exact), timeout)

    def flush(self, timeout: Seconds | None = None) -> None:
        """Hands the kernel all that is held back to fill a batch or a bundle."""
        self._persist(self._socket.flush, timeout)

    def _persist(self, attempt: Callable[[float], str | None], timeout: Seconds | None) -> None:
        deadline = deadline_after(timeout, self._timeout)
        while (reason := attempt(_next_wait(deadline) or SHORTEST_WAIT)) is not None:
            if monotonic() >= deadline:
                raise Timeout(reason)

    def fileno(self) -> int:
        """A descriptor that is readable when a send that timed out can go on, or an event waits."""
        return self._socket.fileno()

    def next_event(self, timeout: Seconds | None = None) -> Event:
        """Waits for news, such as of a receiver that joined. It needs `events=True`."""
        self._require_events()
        deadline = deadline_after(timeout)
        while (fields := self._socket.take_event()) is None:
            if monotonic() >= deadline:
                raise Timeout("no event came in time")
            _await_input(self._socket.fileno(), deadline)
        return make_event(fields)

    def finish(self, timeout: Seconds | None = None) -> None:
        """Ends the stream and serves the last repairs, but keeps the sender for its statistics.

        Raises `Error` if data stayed unsent, or a receiver is known to lack some. After a timeout
        or Ctrl-C the ending goes on, and another call waits for it again.
        """
        deadline = deadline_after(timeout)
        done = self._socket.begin_finish()
        while not self._has_finished(deadline):
            _await_input(done, deadline)

    def close(self, timeout: Seconds | None = None) -> None:
        """Does what `finish()` does, and then frees the socket, even if that raised.

        Calls in other threads end with `ClosedError`. Closing again does nothing.
        """
        try:
            if self._must_finish():
                self.finish(timeout)
        except ClosedError:
            pass  # another thread was first
        finally:
            self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._abort_after(error)
        finally:
            self.close()


class Receiver(ReceiveCall, ReceiverBase):
    """A receiver of every source on an endpoint, as in `Receiver("ipc://prices", topics=["fx/"])`.

    Each keyword is an option of the endpoint, with `_` for `-`. Iterating gives messages until the
    receiver is closed.

    A loss raises `LossError` from the call that reaches it, and the next call goes on behind it.
    With `on_loss`, that function is given the error instead. `on_event` is given each `Event`.
    Both run inside receive calls, in order with the messages.
    """

    def recv_batch(
        self, max_messages: int = DEFAULT_BATCH, timeout: Seconds | None = None
    ) -> list[Message]:
        """Waits as `recv()` does for one message, and adds those that are ready behind it."""
        item = self._socket.receive(max_messages, 0.0)
        if type(item) is list:
            return item
        messages: list[Message] = self._persist(item, max_messages, timeout)
        return messages

    def _persist(self, item: Any, most: int | None, timeout: Seconds | None) -> Any:
        deadline = deadline_after(timeout, self._timeout)
        while item is None or type(item) is dict:
            if item is not None:
                self._tell(item)
            elif monotonic() >= deadline:
                raise Timeout("no message came in time")
            item = self._socket.receive(most, _next_wait(deadline))
        return item

    def fileno(self) -> int:
        """A descriptor that is readable while `recv(timeout=0)` has something to do."""
        return self._socket.fileno()

    def close(self) -> None:
        """Frees the socket. Calls in other threads end with `ClosedError`, and iteration stops."""
        self._socket.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        try:
            return self.recv()
        except ClosedError:
            if self.closed:
                raise StopIteration from None
            raise  # a handler's, about another socket

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
