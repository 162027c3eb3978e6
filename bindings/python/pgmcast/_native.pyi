"""The extension. A call waits for at most `wait` seconds, and at most one."""

from collections.abc import Iterable
from typing import Any, final

from ._options import Seconds
from ._sockets import Buffer

VERSION: str
EVENT_TYPES: list[str]
LOSS_CAUSES: list[str]
TIME_OPTIONS: list[str]
NAME_OPTIONS: list[str]

@final
class Message:
    """A received message. It owns its data, which later calls and close() leave alone."""

    def __new__(
        cls,
        data: bytes,
        topic: str | None = None,
        position: int | None = None,
        source: str = "",
        stream: int | None = None,
        sent_ns: int | None = None,
        arrival_ns: int | None = None,
    ) -> Message: ...
    @property
    def data(self) -> bytes:
        """The message's bytes."""
    @property
    def topic(self) -> str | None:
        """Its topic, or None."""
    @property
    def position(self) -> int | None:
        """Its number in its stream, or None if the source gives no positions."""
    @property
    def source(self) -> str:
        """The source that sent it: its TSI, as pgmtop and events show it."""
    @property
    def stream(self) -> int | None:
        """The identity of the stream in which the position counts, or None."""
    @property
    def sent_ns(self) -> int | None:
        """With send_timestamps at the source, when it was sent, as time.time_ns()."""
    @property
    def arrival_ns(self) -> int | None:
        """With timestamps, when the kernel got it, as time.time_ns()."""

class SendCall:
    def send(
        self,
        data: Buffer,
        topic: str | bytes | None = None,
        *,
        position: int | None = None,
        timeout: Seconds | None = None,
    ) -> None:
        """Sends a copy of `data` as one message, waiting while the rate or receivers hold it back.

        `position` numbers the message, and later ones count on from it. After a `TimeoutError`,
        nothing of the message has been sent.
        """

class ReceiveCall:
    def recv(self, timeout: Seconds | None = None) -> Message:
        """Waits for the next message. Raises `TimeoutError` if none comes in time.

        With `cursor`, this call says that the program has finished with the earlier messages.
        """

@final
class Batch:
    def __new__(cls, messages: Iterable[Buffer], /) -> Batch: ...
    @property
    def sent(self) -> int: ...
    def release(self) -> None:
        """Lets go of the buffers, though a traceback may keep the batch."""

@final
class Socket:
    def __new__(cls, endpoint: str, sends: bool, /) -> Socket: ...
    def get_option(self, key: str, /) -> Any: ...
    def set_option(self, key: str, value: int, /) -> None: ...
    def fileno(self) -> int: ...
    def is_closed(self) -> bool: ...
    def is_inherited(self) -> bool: ...
    def send(
        self, data: Buffer | Batch, topic: str | bytes | None, position: int | None, wait: float, /
    ) -> str | None:
        """Returns None once all is sent, or else why it is held up."""
    def flush(self, wait: float, /) -> str | None: ...
    def declare_gap(self, messages: int, is_exact: bool, wait: float, /) -> str | None: ...
    def take_reply(self) -> tuple[bytes, str, int] | None: ...
    def excuse(self, receiver: int, is_excused: bool, /) -> None: ...
    def reply(self, source: str, data: Buffer, /) -> None: ...
    def receive(self, most: int | None, wait: float, /) -> Any:
        """Returns a Message, or a list of up to `most`; the fields of an event; or None."""
    def save_cursor(self, wait: float, /, *stream_and_position: int | None) -> bool:
        """False if another thread kept the socket."""
    def take_event(self) -> dict[str, Any] | None: ...
    def choose_source(self, source: str, follows: bool, /) -> None: ...
    def skip_backlog(self, source: str | None, /) -> None: ...
    def lag(self, source: str | None, /) -> tuple[int, int, int, float]: ...
    def set_topics(self, prefixes: Batch, /) -> None: ...
    def begin_finish(self) -> int:
        """Returns a descriptor that is readable once there is an outcome, even after close()."""
    def finish_outcome(self) -> str | None:
        """None until the stream has ended; then what went wrong, or the empty string."""
    def abort(self, code: int, /) -> None: ...
    def close(self) -> None: ...
    def stats(self) -> dict[str, int]: ...
    def peers(self) -> list[Any]: ...
