"""The exceptions. The extension imports this module, so it imports nothing of the package."""


class Error(OSError):
    """Whatever goes wrong in pgmcast. The message is the library's, and names the cause."""

    sent: int = 0
    """If it came from `send_batch()`, how many of the messages had been sent by then."""


class OptionError(Error, ValueError):
    """A mistake in an endpoint or an option."""


class ClosedError(Error):
    """The socket was closed, or its stream ended, before or during the call."""


class Timeout(Error, TimeoutError):
    """A call's time ran out. The socket goes on working."""


class LossError(Error):
    """Messages were lost for good, at this point of a stream. Receiving can go on."""

    source: str = ""
    """The source whose messages they were, as in `Message.source`."""

    address: str = ""
    """That source's IP address."""

    causes: tuple[str, ...] = ()
    """Why they were lost, with the root cause first, from `LOSS_CAUSES`."""

    packets: range = range(0)
    """The sequence numbers of the lost packets, which on the wire wrap at 2**32."""

    messages: int = 0
    """How many messages were lost, at least."""

    is_exact: bool = False
    """Whether `messages` is the exact number."""

    positions: range | None = None
    """The positions of the lost messages, if the stream has positions and both ends are known."""

    position: int | None = None
    """The first of those positions, if that much is known."""

    stream: int | None = None
    """As in `Message.stream`."""

    time: float = 0.0
    """When the loss became certain, as from `time.time()`."""
