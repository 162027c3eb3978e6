"""What a socket tells besides messages."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import LossError


@dataclass(frozen=True)
class Event:
    """News of a source, a receiver or a link. `str()` gives it as a sentence."""

    type: str
    """One of `EVENT_TYPES`, such as "source-ended". Later releases add more."""

    text: str
    """The sentence."""

    source: str
    """The source concerned, as in `Message.source`."""

    address: str
    """The IP address of that source, or of the receiver concerned."""

    time: float
    """When it happened, as from `time.time()`."""

    code: int
    """What this means depends on the type. For "source-aborted", it is the source's own code."""

    sqn: int
    """For "source-started", the number of the first packet that is delivered."""

    position: int | None
    """The position concerned, if there is one."""

    end_position: int | None
    """For "catching-up", the position after the last that the journal is known to have."""

    stream: int | None
    """As in `Message.stream`."""

    def __str__(self) -> str:
        return self.text


class Lag(NamedTuple):
    """How far a receiver is behind what has reached its host."""

    messages: int
    bytes: int
    packets: int
    seconds: float


class Reply(NamedTuple):
    """What a receiver's program sent back. `receiver` is the `id` of its `ReceiverInfo`."""

    data: bytes
    address: str
    receiver: int


@dataclass(frozen=True)
class SourceInfo:
    """A source that a receiver hears. `state` is a word such as "active", "silent" or "ended"."""

    source: str
    address: str
    state: str
    stats: dict[str, int]


@dataclass(frozen=True)
class ReceiverInfo:
    """A receiver that talks to a sender. `flags` are words such as "flow" and "evicted"."""

    address: str
    id: int
    flags: frozenset[str]
    stats: dict[str, int]


def make_event(fields: dict[str, Any]) -> Event:
    return Event(**{name: fields[name] for name in Event.__dataclass_fields__})


def make_loss(fields: dict[str, Any]) -> LossError:
    loss = LossError(fields["text"])
    for name in ("source", "address", "messages", "position", "stream", "time"):
        setattr(loss, name, fields[name])
    loss.causes = tuple(fields["causes"])
    loss.packets = range(fields["sqn"], fields["sqn"] + fields["count"])
    loss.is_exact = bool(fields["code"])
    if fields["position"] and fields["end_position"]:
        loss.positions = range(fields["position"], fields["end_position"])
    return loss
