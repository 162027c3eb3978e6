"""Lets any number of asyncio tasks wait for one descriptor, where a loop allows one reader."""

import asyncio
import math
import os
from time import monotonic

# A call that never has to wait would starve the loop's other tasks, and could not be cancelled.
LONGEST_RUN = 0.001


class Readiness:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._process = os.getpid()
        self._waiters: list[asyncio.Future[None]] = []
        self._run_ends_at: float | None = None

    def is_overdue(self) -> bool:
        """Whether calls have kept the loop from running for too long."""
        if self._run_ends_at is None:
            self._run_ends_at = monotonic() + LONGEST_RUN
            asyncio.get_running_loop().call_soon(self._end_run)
        return monotonic() > self._run_ends_at

    def _end_run(self) -> None:
        self._run_ends_at = None

    async def give_way(self) -> None:
        await asyncio.sleep(0)
        self._end_run()

    async def wait(self, deadline: float) -> None:
        """Returns when the descriptor is readable, at the deadline, or after `wake()`."""
        loop = asyncio.get_running_loop()
        if not self._waiters:
            loop.add_reader(self._descriptor, self.wake)
        waiter: asyncio.Future[None] = loop.create_future()
        self._waiters.append(waiter)
        timer = loop.call_later(deadline - monotonic(), self.wake) if deadline < math.inf else None
        try:
            await waiter
        finally:
            if timer:
                timer.cancel()
            if self._waiters == [waiter]:
                self.wake()
            elif waiter in self._waiters:
                self._waiters.remove(waiter)

    def wake(self) -> None:
        """Ends every wait, and takes the descriptor out of the loop, so that it may be closed."""
        waiters, self._waiters = self._waiters, []
        # A forked child shares its parent's epoll set.
        if not waiters or os.getpid() != self._process or waiters[0].get_loop().is_closed():
            return
        waiters[0].get_loop().remove_reader(self._descriptor)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
