"""A time limit that several steps share.

Solvers look at their `Deadline` between iterations, and stop at their best point. A single step can be long
too: a factorisation, or an operator's columns. Those call `check_time`, which raises `OutOfTime` within a
block that has said that it can cope, by `Deadline.enforced`.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hdcvx.base.compiled import CLOCK

GRACE = 0.3  # seconds past a deadline, in which a step that has begun may still end


class OutOfTime(Exception):
    """Ends a long step. What was found and proved before it still holds."""


class Deadline:
    """Starts counting when it is made, and leaves out the time that kernels take to compile.

    `None` means no limit.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else CLOCK.now() + seconds

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine shares our calendar, but not our monotonic clock."""
        return _ending_at, (time.time() + self._end - CLOCK.now(),)

    @property
    def remaining(self) -> float:
        return max(self._end - CLOCK.now(), 0.0)

    @property
    def expired(self) -> bool:
        return CLOCK.now() >= self._end

    def delayed(self, seconds: float) -> "Deadline":
        """This deadline moved back, which unlike a new one may also have passed."""
        later = Deadline()
        later._end = self._end + seconds
        return later

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within this block, and in this thread, long steps keep to this deadline and to no other."""
        token = _ENFORCED.set(self)
        try:
            yield
        finally:
            _ENFORCED.reset(token)


_ENFORCED: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def check_time(grace: bool = True) -> None:
    """Raise `OutOfTime` if the deadline that is being enforced has passed, and with it any grace."""
    deadline = _ENFORCED.get()
    if deadline is not None and deadline.expired and (not grace or deadline.delayed(GRACE).expired):
        raise OutOfTime


def _ending_at(timestamp: float) -> Deadline:
    return Deadline(timestamp - time.time())
