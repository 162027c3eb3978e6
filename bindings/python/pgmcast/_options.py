"""Turns keywords into the options of an endpoint, which the library then checks."""

import math
import os
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from ipaddress import IPv4Address, IPv6Address
from typing import Any, TypeAlias
from urllib.parse import quote

from . import _native
from ._errors import OptionError

Seconds: TypeAlias = float | timedelta
Address: TypeAlias = IPv4Address | IPv6Address
Scalar: TypeAlias = str | bool | int | float | timedelta | datetime | Address | os.PathLike[str]
Value: TypeAlias = Scalar | Collection[Scalar | bytes] | None


def to_seconds(time: Seconds) -> float:
    seconds = time.total_seconds() if isinstance(time, timedelta) else time
    if not isinstance(seconds, int | float):
        raise TypeError(f"a timeout is a number of seconds or a timedelta, not {time!r}")
    if math.isnan(seconds):
        raise ValueError("a timeout cannot be NaN")
    return seconds


def encode_topic(topic: str | bytes) -> bytes:
    if not isinstance(topic, str | bytes):
        raise TypeError(f"a topic is a str or bytes, not {topic!r}")
    return topic.encode(errors="surrogateescape") if isinstance(topic, str) else topic


def _time_text(key: str, seconds: float) -> str:
    if seconds == math.inf:
        return "none"
    # The library reads 0 as no limit, where Python means no wait.
    is_least = 0 < seconds < 1e-6 or (seconds <= 0 and key in ("timeout", "send-timeout"))
    return "1us" if is_least else f"{seconds * 1e6:.0f}us"


def _scalar_text(key: str, value: object) -> str:
    if isinstance(value, bool):
        if key in _native.NAME_OPTIONS:
            raise TypeError(f"the option {key} takes a name, not {value}; None leaves it out")
        return "on" if value else "off"
    if isinstance(value, timedelta) or (
        isinstance(value, int | float) and key in _native.TIME_OPTIONS
    ):
        return _time_text(key, to_seconds(value))
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float | Address):
        return str(value)
    raise TypeError(f"the option {key} cannot be {value!r}")


def _topics_text(prefixes: Collection[str | bytes]) -> str:
    if not prefixes:
        raise OptionError("topics is empty; to start with none, call set_topics([])")
    texts = [quote(encode_topic(each), safe="/:") for each in prefixes]
    return ",".join(texts) if all(texts) else "*"


def _text(key: str, value: Any) -> str:
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        if key == "topics":
            return _topics_text(value)
        parts, separators = [_scalar_text(key, each) for each in value], "&,"
    else:
        parts, separators = [_scalar_text(key, value)], "&"
    for part in parts:
        if found := [each for each in separators + "=\0" if each in part]:
            raise OptionError(f"bad option {key}={part!r}: its value cannot hold {found[0]!r}")
    return ",".join(parts)


def with_options(endpoint: str, options: Mapping[str, Value]) -> str:
    """Keywords come last, so they win over the endpoint's own options."""
    if not isinstance(endpoint, str):
        raise TypeError(f"an endpoint is a str such as 'ipc://prices', not {endpoint!r}")
    text = endpoint.strip()
    for name, value in options.items():
        key = name.rstrip("_").replace("_", "-")
        if not key.replace("-", "").isalnum():
            raise OptionError(f"{name!r} is not the name of an option")
        if value is not None:
            text += f"{'&' if '?' in text else '?'}{key}={_text(key, value)}"
    return text
