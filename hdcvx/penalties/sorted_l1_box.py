"""The proximal map of the sorted-ℓ1 norm within bounds, where the order of the answer is not known."""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.compiled import exact_kernel


@exact_kernel
def pool_within(a: Floats, ranks: Floats, least: Floats, most: Floats, order: Indices, out: Floats) -> None:
    """Minimise ‖m − a‖²/2 + Σ ranks·(m sorted) over least ≤ m ≤ most, for the entries in `order` of a.

    For any cut, the entries with m above it are those whose bounds demand that, and as many of the largest
    free ones as gain from the next rank weights. So divide at bounds while any lie in an interval, and
    then at the mean, until nothing divides.
    """
    spare, is_above = np.empty_like(order), np.zeros(a.size, np.bool_)
    pending = [(0, order.size, 0.0, np.inf)]
    while len(pending):
        start, stop, low, high = pending.pop()
        if start == stop:
            continue
        cut, total, seen = np.nan, 0.0, 0
        for i in range(start, stop):
            j = order[i]
            total += a[j] - ranks[i]
            for bound in (most[j], np.nextafter(least[j], 0.0)):
                if low < bound < high:
                    seen += 1
                    if (seen * 2654435761 + j * 40503) % 4294967291 % seen == 0:  # a haphazard one
                        cut = bound
        if not seen:
            cut = min(max(total / (stop - start), low), high)
        # A bound at an end of the interval holds nothing inside it.
        rank, floor, ceiling = (start, cut, cut) if seen else (start, np.inf, low)
        for i in range(start, stop):
            is_above[order[i]] = least[order[i]] > floor
            rank += is_above[order[i]]
        gain, best, end = 0.0, 0.0, start
        for i in range(start, stop):
            if least[order[i]] <= floor and ceiling < most[order[i]]:
                gain, rank = gain + a[order[i]] - cut - ranks[rank], rank + 1
                if gain > best:
                    best, end = gain, i + 1
        middle, below = start, 0
        for i in range(start, stop):
            j = order[i]
            if is_above[j] or (i < end and ceiling < most[j]):
                order[middle], middle = j, middle + 1
            else:
                spare[below], below = j, below + 1
        for i in range(below):
            order[middle + i] = spare[i]
        if low < high and (seen or start < middle < stop):
            pending.append((start, middle, cut, high))
            pending.append((middle, stop, low, cut))
        else:
            for i in range(start, stop):
                out[order[i]] = min(max(cut, least[order[i]]), most[order[i]])
