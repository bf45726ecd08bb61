"""Waiting for one long native call without going deaf to Ctrl-C or the clock.

The call must release the GIL, at least now and then, and change nothing shared. A long one runs in a
thread of its own. If it is given up, it ends there and its result is dropped.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from hdcvx.base.deadline import check_time

Result = TypeVar("Result")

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
    pool = ThreadPoolExecutor(1)
    future = pool.submit(copy_context().run, call)
    pool.shutdown(wait=False)
    return _awaited(future, timed)


def in_lasting_thread(call: Callable[[], Result]) -> Result:
    """The result of a call to a library that counts the threads that it has met. All calls share one."""
    return _awaited(_lasting_pool(os.getpid()).submit(call), timed=False)


@cache
def _lasting_pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork does not inherit threads."""
    return ThreadPoolExecutor(1)


def _awaited(future: Future[Result], timed: bool) -> Result:
    while not wait([future], 0.05).done:
        if timed:
            check_time()
    return future.result()
