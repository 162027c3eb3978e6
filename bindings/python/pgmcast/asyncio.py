"""The sender and the receiver for asyncio. They take the same arguments as the blocking ones.

Cancelling is safe: a cancelled `recv()` has taken no message, and a cancelled `send()` has sent
none. No thread of Python's and no queue stands between the program and the library, so a send
waits for as long as the rate or receivers hold it back, and unread messages count as a backlog.
"""

import asyncio
import inspect
import math
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic
from types import TracebackType
from typing import Any, Self

from ._errors import ClosedError, LossError, Timeout
from ._native import Message
from ._options import Seconds, Value
from ._readiness import Readiness
from ._reports import Event, make_event
from ._sockets import (
    DEFAULT_BATCH,
    SHORTEST_WAIT,
    Buffer,
    ReceiverBase,
    SenderBase,
    deadline_after,
    pinned,
)

__all__ = ["Receiver", "Sender"]

_MOST_EVENTS = 4096  # as many as the library keeps


class Sender(SenderBase):
    """`pgmcast.Sender` for asyncio. The messages of tasks that wait leave in order of calling."""

    def __init__(self, endpoint: str, /, **options: Value) -> None:
        super().__init__(endpoint, **options)
        if self._socket.get_option("service") == "off":
            self._refuse("under asyncio, a sender with service=off would answer no NAK while idle")
        self._readiness = Readiness(self._socket.fileno())
        self._ending: Readiness | None = None
        self._turn = asyncio.Lock()
        self._held_up = 0
        self._events: deque[Event] = deque(maxlen=_MOST_EVENTS)

    async def send(
        self,
        data: Buffer,
        topic: str | bytes | None = None,
        *,
        position: int | None = None,
        timeout: Seconds | None = None,
    ) -> None:
        """Sends a copy of `data` as one message, waiting while the rate or receivers hold it back.

        If the call is cancelled or times out, nothing of the message has been sent.
        """
        await self._persist(partial(self._socket.send, data, topic, position), timeout)

    async def send_batch(
        self,
        messages: Iterable[Buffer],
        topic: str | bytes | None = None,
        *,
        position: int | None = None,
        timeout: Seconds | None = None,
    ) -> None:
        """Sends many messages in one call. If it fails, the error's `sent` says how many left.

        If it is cancelled, the first few may have left, each of them whole.
        """
        with pinned(messages) as batch:
            await self._persist(partial(self._socket.send, batch, topic, position), timeout)

    async def declare_gap(
        self, messages: int, *, is_exact: bool = True, timeout: Seconds | None = None
    ) -> None:
        """Tells receivers that so many messages, or at least so many, are missing at this point."""
        await self._persist(partial(self._socket.declare_gap, messages, is_exact), timeout)

    async def flush(self, timeout: Seconds | None = None) -> None:
        """Hands the kernel all that is held back to fill a batch or a bundle."""
        await self._persist(self._socket.flush, timeout)

    async def _persist(
        self, attempt: Callable[[float], str | None], timeout: Seconds | None
    ) -> None:
        if not self._held_up and not self._readiness.is_overdue() and attempt(0.0) is None:
            return
        deadline = deadline_after(timeout, self._timeout)
        self._held_up += 1
        try:
            await self._take_turn(deadline)
            try:
                await self._readiness.give_way()
                await self._repeat(attempt, deadline)
            finally:
                self._turn.release()
        finally:
            self._held_up -= 1

    async def _take_turn(self, deadline: float) -> None:
        try:
            async with asyncio.timeout(None if deadline == math.inf else deadline - monotonic()):
                await self._turn.acquire()
        except TimeoutError:
            raise Timeout("the send stopped waiting: another task's is held up") from None

    async def _repeat(self, attempt: Callable[[float], str | None], deadline: float) -> None:
        while monotonic() < deadline:
            # Unread events would keep the descriptor readable. Any call also takes the news that
            # sending can go on, so the attempt comes last.
            self._gather_events()
            if attempt(0.0) is None:
                return
            await self._readiness.wait(deadline)
        if (reason := attempt(SHORTEST_WAIT)) is not None:
            raise Timeout(reason)

    def _gather_events(self) -> None:
        while (fields := self._socket.take_event()) is not None:
            self._events.append(make_event(fields))
            self._readiness.wake()

    async def next_event(self, timeout: Seconds | None = None) -> Event:
        """Waits for news, such as of a receiver that joined. It needs `events=True`."""
        self._require_events()
        deadline = deadline_after(timeout)
        while True:
            self._gather_events()
            if self._held_up:
                self._readiness.wake()  # we may have taken its news
            if self._events:
                return self._events.popleft()
            if monotonic() >= deadline:
                raise Timeout("no event came in time")
            await self._readiness.wait(deadline)

    def abort(self, code: int = 0) -> None:
        """Ends the stream as failed, as `pgmcast.Sender.abort()` does."""
        super().abort(code)
        self._readiness.wake()

    async def finish(self, timeout: Seconds | None = None) -> None:
        """Ends the stream and serves the last repairs, but keeps the sender for its statistics.

        Raises `Error` if data stayed unsent, or a receiver is known to lack some. After a timeout
        or a cancellation the ending goes on, and another call waits for it again.
        """
        deadline = deadline_after(timeout)
        done = self._socket.begin_finish()
        self._ending = self._ending or Readiness(done)
        self._readiness.wake()
        while not self._has_finished(deadline):
            await self._ending.wait(deadline)

    async def close(self, timeout: Seconds | None = None) -> None:
        """Does what `finish()` does, and then frees the socket, even if that is cancelled.

        Calls in other tasks end with `ClosedError`. Closing again does nothing.
        """
        try:
            if self._must_finish():
                await self.finish(timeout)
        finally:
            self._readiness.wake()
            self._socket.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._abort_after(error)
        finally:
            await self.close()


class Receiver(ReceiverBase):
    """`pgmcast.Receiver` for asyncio. `on_loss` and `on_event` may be coroutine functions."""

    _awaits_handlers = True

    def __init__(
        self,
        endpoint: str,
        /,
        *,
        on_loss: Callable[[LossError], object] | None = None,
        on_event: Callable[[Event], object] | None = None,
        **options: Value,
    ) -> None:
        super().__init__(endpoint, on_loss=on_loss, on_event=on_event, **options)
        self._readiness = Readiness(self._socket.fileno())

    async def recv(self, timeout: Seconds | None = None) -> Message:
        """Waits for the next message. Raises `TimeoutError` if none comes in time.

        With `cursor`, this call says that the program has finished with the earlier messages.
        """
        message: Message = await self._persist(None, timeout)
        return message

    async def recv_batch(
        self, max_messages: int = DEFAULT_BATCH, timeout: Seconds | None = None
    ) -> list[Message]:
        """Waits as `recv()` does for one message, and adds those that are ready behind it."""
        messages: list[Message] = await self._persist(max_messages, timeout)
        return messages

    async def _persist(self, most: int | None, timeout: Seconds | None) -> Any:
        """Nothing is awaited between taking a message and returning it."""
        deadline = deadline_after(timeout, self._timeout)
        while True:
            if self._readiness.is_overdue():
                await self._readiness.give_way()
            item = self._socket.receive(most, 0.0)
            if item is None:
                if monotonic() >= deadline:
                    raise Timeout("no message came in time")
                await self._readiness.wait(deadline)
            elif type(item) is not dict:
                return item
            elif inspect.isawaitable(result := self._tell(item)):
                await result

    async def close(self) -> None:
        """Frees the socket. Calls in other tasks end with `ClosedError`, and iteration stops."""
        self._readiness.wake()
        self._socket.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        try:
            return await self.recv()
        except ClosedError:
            if self.closed:
                raise StopAsyncIteration from None
            raise  # a handler's, about another socket

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self.close()
