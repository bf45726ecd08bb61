"""The clusters of a point, and the pieces into which its gradient would split them.

Everything is in terms of z = weights·x, on which the penalty is a plain sorted-ℓ1 norm. `order` lists the
slots: the `free` unpenalised ones, then the others by falling |z|. `prices[i]` is the sum of level·ω over
its first i positions, so a cluster at positions i to j costs prices[j] − prices[i] for each unit of |z|.
"""

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.base.compiled import kernel

_TIE = 8 * EPS
_RUN = 16


@kernel
def _sort(order: Indices, keys: Floats, start: int, stop: int, spare: Indices) -> None:
    """Sort order[start:stop] by falling key: a merge sort that is quick when little has changed."""
    for first in range(start, stop, _RUN):
        for i in range(first + 1, min(first + _RUN, stop)):
            slot, at = order[i], i
            while at > first and keys[order[at - 1]] < keys[slot]:
                order[at] = order[at - 1]
                at -= 1
            order[at] = slot
    width = _RUN
    while width < stop - start:
        for first in range(start, stop - width, 2 * width):
            middle, last = first + width, min(first + 2 * width, stop)
            left = middle
            while left > first and keys[order[left - 1]] < keys[order[middle]]:
                left -= 1
                spare[left] = order[left]
            at, right = left, middle
            while left < middle:
                if right < last and keys[order[right]] > keys[spare[left]]:
                    order[at] = order[right]
                    right += 1
                else:
                    order[at] = spare[left]
                    left += 1
                at += 1
        width *= 2


@kernel
def group(z: Floats, inverse_weights: Floats, free: int, order: Indices, loadings: Floats) -> tuple:
    """Sort `order` and set the loadings, x over |z|. Returns where each cluster starts, and its |z|."""
    m = z.size
    magnitudes, starts, values = np.empty(m), np.empty(m + 1, np.intp), np.empty(m)
    for j in range(m):
        magnitudes[j] = abs(z[j])
        loadings[j] = -inverse_weights[j] if z[j] < 0 else inverse_weights[j]
    _sort(order, magnitudes, free, m, starts)
    count = at = 0
    while at < m and (at < free or magnitudes[order[at]] > 0):
        if at <= free or magnitudes[order[at]] < values[count - 1] * (1 - _TIE):
            starts[count], values[count] = at, magnitudes[order[at]]
            count += 1
        at += 1
    starts[count] = at
    return starts[: count + 1], values[:count]


@kernel
def split(
    starts: Indices,
    values: Floats,
    free: int,
    order: Indices,
    loadings: Floats,
    gradient: Floats,
    prices: Floats,
    noise: float,
) -> tuple:
    """Refine the clusters as an infinitesimal proximal step would, and release pieces of the zeros.

    Within a cluster, the steepest descent is the isotonic fit to sorted correlations less rank weights.
    Returns the pieces' starts and values, and the largest net force on a piece, which is 0 at the minimum.
    """
    m, support = order.size, starts[-1]
    correlations, spare = np.empty(m), np.empty(m, np.intp)
    new_starts, new_values, forces = np.empty(m + 1, np.intp), np.empty(m), np.empty(m)
    # A zero whose force is less than the last rank weight cannot leave, and need not be sorted.
    least, waiting = prices[m] - prices[m - 1], support
    for at in range(m):
        j = order[at]
        if at >= support and gradient[j] < 0:
            loadings[j] = -loadings[j]
        correlations[j] = loadings[j] * gradient[j]
        if at >= support and correlations[j] > least:
            order[at], order[waiting] = order[waiting], j
            waiting += 1

    count = 0
    for cluster in range(values.size + 1):
        is_zero = cluster == values.size
        first, start, stop = count, starts[cluster], waiting if is_zero else starts[cluster + 1]
        if stop - start > 1:
            _sort(order, correlations, start, stop, spare)
        for at in range(start, stop):
            begin, force = at, correlations[order[at]] - (prices[at + 1] - prices[at])
            while count > first:
                before = new_starts[count - 1]
                if forces[count - 1] * (at + 1 - begin) > force * (begin - before):
                    break
                count -= 1
                begin, force = before, force + forces[count]
            new_starts[count], forces[count] = begin, force
            new_values[count] = 0.0 if is_zero else values[cluster]
            count += 1
        new_starts[count] = stop
        while is_zero and count > first and forces[count - 1] <= 0:
            count -= 1

    worst, kept = 0.0, free
    for piece in range(count):
        start, stop, reach = new_starts[piece], new_starts[piece + 1], 0.0
        for at in range(start, stop):
            reach += abs(loadings[order[at]])
        excess = abs(forces[piece]) - noise * reach - _TIE * prices[stop]
        worst = max(worst, excess / reach)
        if excess > 0 or new_values[piece] > 0:
            kept = max(kept, piece + 1)
    return new_starts[: kept + 1], new_values[:kept], worst


@kernel
def spread(starts: Indices, values: Floats, order: Indices, loadings: Floats, z: Floats) -> None:
    """Write the clusters' values, which are negative where a cluster has changed sign, into z."""
    for cluster in range(values.size):
        for at in range(starts[cluster], starts[cluster + 1]):
            z[order[at]] = values[cluster] if loadings[order[at]] > 0 else -values[cluster]


@kernel
def net_forces(starts: Indices, order: Indices, loadings: Floats, gradient: Floats, prices: Floats) -> tuple:
    """Each cluster's correlation less its price, and the sum of its squared loadings."""
    forces, squares = np.empty(starts.size - 1), np.zeros(starts.size - 1)
    for cluster in range(forces.size):
        forces[cluster] = prices[starts[cluster]] - prices[starts[cluster + 1]]
        for j in order[starts[cluster] : starts[cluster + 1]]:
            forces[cluster] += loadings[j] * gradient[j]
            squares[cluster] += loadings[j] ** 2
    return forces, squares


@kernel
def crossing_cost(starts: Indices, values: Floats, free: int, prices: Floats) -> float:
    """By how much the penalty at these values exceeds what it would be if the clusters kept their places."""
    ranking = np.arange(values.size)
    _sort(ranking, values, free, values.size, np.empty_like(ranking))
    cost, first = 0.0, free
    for cluster in ranking[free:]:
        start, stop = starts[cluster], starts[cluster + 1]
        if first != start:
            price = prices[first + stop - start] - prices[first]
            cost += values[cluster] * (price - (prices[stop] - prices[start]))
        first += stop - start
    return cost


@kernel
def numerical_zeros(
    starts: Indices, values: Floats, free: int, order: Indices, loadings: Floats, most: float
) -> Indices:
    """The slots of the penalised clusters in which no entry of x exceeds `most`."""
    slots, count = np.empty_like(order), 0
    for cluster in range(free, values.size):
        members, largest = order[starts[cluster] : starts[cluster + 1]], 0.0
        for j in members:
            largest = max(largest, abs(loadings[j]) * values[cluster])
        if 0 < largest <= most:
            for j in members:
                slots[count] = j
                count += 1
    return slots[:count]
