"""Sharing one pass over a large array among threads."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

from hdcvx.base.futures import in_new_thread

_ENTRIES_PER_THREAD = 4_000_000  # about a millisecond, against a tenth of that to start a thread


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def over_ranges(function: Callable[[int, int], None], size: int, entries: int) -> None:
    """Call `function(start, stop)` on ranges that cover `size`, for a job that reads this many entries.

    It takes as many threads as BLAS may, so a limit set by joblib or the user holds here too.
    """
    threads = min(entries // _ENTRIES_PER_THREAD, size // 64)
    if threads > 1:
        threads = min(threads, min((library.num_threads for library in _blas()), default=1))
    if threads <= 1:
        return function(0, size)
    ends = [size * part // threads // 64 * 64 for part in range(1, threads)]
    others = [in_new_thread(partial(function, *pair)) for pair in pairwise([*ends, size])]
    function(0, ends[0])
    for other in others:
        other.result()
    return None
