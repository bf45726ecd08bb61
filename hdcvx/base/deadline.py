"""A time limit that several steps share. Each step is bounded, and the deadline is checked between them."""

import math
import time
from typing import Any

from hdcvx.base.compiled import CLOCK

GRACE = 0.3  # seconds by which a short step may pass a deadline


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
        return self._end < math.inf and CLOCK.now() >= self._end

    def delayed(self, seconds: float) -> "Deadline":
        """This deadline moved back, which unlike a new one may also have passed."""
        later = Deadline()
        later._end = self._end + seconds
        return later

    def allows(self, seconds: float) -> bool:
        """Whether to begin a step that is expected to take this long, and cannot be cut short."""
        return seconds <= GRACE or not self.expired


def _ending_at(timestamp: float) -> Deadline:
    return Deadline(timestamp - time.time())
