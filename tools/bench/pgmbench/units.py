"""Figures as the page shows them."""

import math
from collections.abc import Callable

Format = Callable[[float], str]


def digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    decimals = 2 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{rounded:,.{max(decimals, 0)}f}"


def scaled(*units: str) -> Format:
    def show(value: float) -> str:
        step = 0
        while abs(value) >= 999.5 and step + 1 < len(units):
            value, step = value / 1000, step + 1
        return digits(value) + units[step]

    return show


count = scaled("", "k", "M", "G")
nanoseconds = scaled(" ns", " µs", " ms", " s")
size = scaled(" B", " kB", " MB", " GB")
bit_rate = scaled(" bit/s", " kbit/s", " Mbit/s", " Gbit/s")


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    """Never rounds to 100% what is not."""
    shown = digits(value * 100)
    if shown == "100" and value != 1:
        return "99.9%" if value < 1 else "100.1%"
    return shown + "%"


def times(value: float) -> str:
    return digits(value) + "×"
