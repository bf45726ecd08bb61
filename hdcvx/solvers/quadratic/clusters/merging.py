"""Exact Newton steps, in which clusters that meet merge or pass, and those that reach zero drop out.

The factor R is upper triangular, with R'R the clusters' Gram matrix. A merge adds one column of R to
another and deletes it, so that no step needs a new factorisation.
"""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.compiled import kernel
from hdcvx.solvers.quadratic.triangular import delete_column, solve_transposed, solve_upper

_BUDGET = 1e9  # multiplications in one call
_MOST_RESTARTS = 30  # after clusters pass each other; then they always merge, which ends any zigzag


@kernel
def _meeting(upper: int, lower: int, values: Floats, way: Floats) -> float:
    """The step at which one cluster comes down to the next. The last column stands for zero."""
    closing = way[lower] - way[upper]
    return max(values[upper] - values[lower], 0.0) / closing if closing > 0 else np.inf


@kernel
def _search(
    values: Floats,
    way: Floats,
    curvature: float,
    ranks: tuple,
    may_pass: bool,
    repricing: Floats,
) -> tuple[float, int]:
    """The best step along a Newton direction, and the place of a cluster that then meets the next, or −1.

    Clusters that meet pass each other if the objective still falls beyond. The ranking follows them, and
    `repricing` gathers the change in each one's price.
    """
    ranking, sizes, firsts, prices, free = ranks
    size, meetings, rate, step = ranking.size - 1, np.full(ranking.size, np.inf), curvature, 0.0
    for place in range(free, size):
        meetings[place] = _meeting(ranking[place], ranking[place + 1], values, way)
    for _ in range(4 * size + 1):
        place, least = -1, rate / curvature
        for at in range(free, size):
            if meetings[at] < least:
                place, least = at, meetings[at]
        step = max(least, step)
        if place < 0 or place == size - 1:
            return step, place
        upper, lower, first = ranking[place], ranking[place + 1], firsts[place]
        stop = first + sizes[upper] + sizes[lower]
        saving = (prices[first + sizes[upper]] - prices[first]) - (
            prices[stop] - prices[first + sizes[lower]]
        )
        kink = saving * (way[lower] - way[upper])
        if kink >= rate - step * curvature or not may_pass:
            return step, place
        rate -= kink
        repricing[upper] -= saving
        repricing[lower] += saving
        ranking[place], ranking[place + 1], firsts[place + 1] = lower, upper, first + sizes[lower]
        for at in range(max(place - 1, free), place + 2):
            meetings[at] = _meeting(ranking[at], ranking[at + 1], values, way)
    return step, -1


@kernel
def descend(
    factor: Floats, forces: Floats, starts: Indices, values: Floats, free: int, prices: Floats
) -> float:
    """Move the values towards the minimum over all points that keep their ties and signs.

    `forces` is minus the objective's gradient; it and the factor are overwritten. Returns a lower bound on
    twice the objective's fall.
    """
    size = count = values.size
    work, fall, restarts = 0.0, 0.0, 0
    # Points, sizes and the way go by column of the factor, with one more for zero. `ranking` and `firsts`
    # give each place's column and first position, and `owners` each original cluster's column.
    points, way, repricing = np.zeros(count + 1), np.zeros(count + 1), np.zeros(count + 1)
    ranking, owners, sizes, firsts = (
        np.arange(count + 1),
        np.arange(count),
        np.zeros_like(starts),
        starts.copy(),
    )
    for i in range(count):
        points[i], sizes[i] = values[i], starts[i + 1] - starts[i]
    solve_transposed(factor, size, forces)
    while size and work < _BUDGET:
        work += 3 * size * size
        solve_upper(factor, size, forces, way)
        way[size] = curvature = 0.0
        for i in range(size):
            curvature += forces[i] ** 2
            repricing[i] = 0.0
        if curvature == 0:
            break
        ranks = ranking[: size + 1], sizes, firsts, prices, free
        step, place = _search(points, way, curvature, ranks, restarts < _MOST_RESTARTS, repricing)
        fall += step * step * curvature
        is_repriced = repricing[:size].any()
        if is_repriced:
            solve_transposed(factor, size, repricing)
        for i in range(size):
            points[i] += step * way[i]
            forces[i] = (1 - step) * forces[i] - repricing[i]
        if place < 0:
            if not is_repriced:
                break
            restarts += 1
            continue
        gone, kept = min(ranking[place], ranking[place + 1]), max(ranking[place], ranking[place + 1])
        if kept < size:
            for i in range(gone + 1):
                factor[i, kept] += factor[i, gone]
            sizes[kept] += sizes[gone]
        delete_column(factor, size, gone, forces)
        ranking[place] = kept
        for i in range(place + 1, size):
            ranking[i], firsts[i] = ranking[i + 1], firsts[i + 1]
        for i in range(gone, size):
            points[i], sizes[i] = points[i + 1], sizes[i + 1]
        for i in range(size):
            ranking[i] -= ranking[i] > gone
        for i in range(count):
            owners[i] = kept - 1 if owners[i] == gone else owners[i] - (owners[i] > gone)
        size -= 1
    for i in range(count):
        values[i] = points[owners[i]]
    return fall
