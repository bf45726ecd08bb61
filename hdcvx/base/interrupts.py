"""Waiting for one long native call without going deaf to Ctrl-C or the clock.

The call must release the GIL and change nothing shared. A long one runs in a
thread of its own. If it is given up, it ends there and its result is dropped.
"""

from collections.abc import Callable
from concurrent.futures import wait

from hdcvx.base.deadline import check_time
from hdcvx.base.futures import Result, in_new_thread

READ = 10  # multiplications that take as long as moving one entry through memory
_BRIEF = 2e9  # multiplications, which BLAS does in about a tenth of a second


def interruptible(call: Callable[[], Result], operations: float, timed: bool = True) -> Result:
    """The result of a call that takes this many operations. Only Ctrl-C ends one that is not `timed`.

    Raises:
        OutOfTime: If the deadline that is being enforced passes first.
    """
    if operations <= _BRIEF:
        return call()
    if timed:
        check_time(grace=False)
    future = in_new_thread(call)
    while not wait([future], 0.05).done:
        if timed:
            check_time()
    return future.result()
