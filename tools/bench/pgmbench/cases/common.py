"""Rows, columns and targets that many cases have."""

from ..model import Column, Target, summary
from ..units import bit_rate, count, nanoseconds, percent

# The names of pgmcast's two rows in a headline case, in this order.
AS_IT_COMES = "pgmcast, default"
TUNED = "pgmcast, tuned"

RATE = Column("rate", "Messages a second", count)
GOODPUT = Column("goodput", "Payload", bit_rate)
DELIVERED = Column("delivered", "Delivered", percent)
P50 = Column("p50", "p50", nanoseconds)
P99 = Column("p99", "p99", nanoseconds)
P999 = Column("p99.9", "p99.9", nanoseconds)


def all_delivered(side: str, text: str) -> Target:
    return Target(f"{text}, worst run", summary(side, "delivered", min), "≥", 1, percent)
