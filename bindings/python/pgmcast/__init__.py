"""Reliable multicast: a receiver gets every message intact and in order, or is told what it lost.

    with pgmcast.Sender("epgm://eth0;239.192.0.1:7500", rate="100Mbit") as sender:
        sender.send(b"hello", topic="greetings")

    with pgmcast.Receiver("epgm://eth0;239.192.0.1:7500") as receiver:
        for message in receiver:
            print(message.topic, message.data)

`pgmcast.asyncio` has the same two classes for asyncio.
"""

from . import _native
from ._blocking import Receiver, Sender
from ._errors import ClosedError, Error, LossError, OptionError, Timeout
from ._native import Message
from ._reports import Event, Lag, ReceiverInfo, Reply, SourceInfo

__version__: str = _native.VERSION

EVENT_TYPES: tuple[str, ...] = tuple(_native.EVENT_TYPES)
"""Every value that `Event.type` can have, and "loss"."""

LOSS_CAUSES: tuple[str, ...] = tuple(_native.LOSS_CAUSES)
"""Every name that `LossError.causes` can hold."""

__all__ = [
    "EVENT_TYPES",
    "LOSS_CAUSES",
    "ClosedError",
    "Error",
    "Event",
    "Lag",
    "LossError",
    "Message",
    "OptionError",
    "Receiver",
    "ReceiverInfo",
    "Reply",
    "Sender",
    "SourceInfo",
    "Timeout",
]

# Tracebacks and help() then show the names that programs use.
for _name in __all__:
    if isinstance(_public := globals()[_name], type) and _public is not Message:
        _public.__module__ = __name__
