"""Coordinate sweeps and Newton steps for a quadratic plus a separable penalty, on a Gram matrix.

All work in place on slots of a working set. `gradient` is minus the smooth part's: A'r − ridge·x.
The Cholesky factor R is upper triangular, with R'R = gram + ridge on the slots `order[:size]`.
"""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.compiled import kernel
from hdcvx.solvers.quadratic.triangular import delete_column, solve_transposed, solve_upper, subtract_row

_DEPENDENT = 1e-13  # a squared pivot below this share of its diagonal entry is rounding
_SUSPECT = 1e-6  # one below this may be, if the column is a large combination of the others
_BUDGET = 3e8  # multiplications in one call


@kernel
def _sweep(
    gram: Floats,
    thresholds: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    x: Floats,
    gradient: Floats,
    noise: float,
    sweeps: int,
) -> int:
    """Coordinate descent until no sign changes; the number of changes in the last sweep.

    With `sweeps` = 0, make one pass that only releases coordinates from zero or from a bound.
    """
    changes = 0
    for _ in range(max(sweeps, 1)):
        changes = 0
        for j in range(x.size):
            if x[j] == 0 and abs(gradient[j]) <= thresholds[j] + noise:
                continue
            old, curvature = x[j], gram[j, j] + ridge[j]
            was_free = old != 0 and lower[j] < old < upper[j]
            if curvature == 0 or (was_free and sweeps == 0):
                continue
            pulled = curvature * old + gradient[j]
            new = (max(pulled - thresholds[j], 0.0) + min(pulled + thresholds[j], 0.0)) / curvature
            new = min(max(new, lower[j]), upper[j])
            if abs(new - old) * curvature > noise or (new == 0 and old != 0):
                changes += not (was_free and new * old > 0 and lower[j] < new < upper[j])
                x[j] = new
                gradient[j] -= ridge[j] * (new - old)
                subtract_row(gradient, new - old, gram, j, 0, x.size)
        if changes == 0:
            break
    return changes


@kernel
def _delete(factor: Floats, order: Indices, size: int, position: int) -> None:
    delete_column(factor, size, position, np.empty(0))
    for i in range(position, size - 1):
        order[i] = order[i + 1]


@kernel
def _forget(lower: Floats, upper: Floats, x: Floats, factor: Floats, order: Indices, size: int) -> int:
    """Take the coordinates that are at zero or at a bound out of the factor; its new size."""
    for position in range(size - 1, -1, -1):
        j = order[position]
        if x[j] == 0 or not lower[j] < x[j] < upper[j]:
            _delete(factor, order, size, position)
            size -= 1
    return size


@kernel
def _advance(
    thresholds: Floats,
    lower: Floats,
    upper: Floats,
    x: Floats,
    slots: Indices,
    count: int,
    way: Floats,
    most: float,
) -> tuple[float, int]:
    """Move up to `most` times `way`, as far as a kink or bound: the step, and the position that blocks."""
    step, blocker, stop = most, -1, 0.0
    for position in range(count):
        j = slots[position]
        if way[position] != 0:
            limit = upper[j] if way[position] > 0 else lower[j]
            if thresholds[j] > 0 and x[j] * way[position] < 0 and limit * x[j] < 0:
                limit = 0.0
            if (limit - x[j]) / way[position] < step:
                step, blocker, stop = (limit - x[j]) / way[position], position, limit
    if step < np.inf:
        for position in range(count):
            j = slots[position]
            moved = min(max(x[j] + step * way[position], lower[j]), upper[j])
            x[j] = 0.0 if thresholds[j] > 0 and moved * x[j] < 0 else moved  # a tie, missed by rounding
        if blocker >= 0:
            x[slots[blocker]] = stop
    return step, blocker


@kernel
def _newton(
    gram: Floats,
    thresholds: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    x: Floats,
    gradient: Floats,
    noise: float,
    factor: Floats,
    order: Indices,
    size: int,
    rank: int,
    visits: Indices,
) -> tuple[int, float]:
    """Minimise over the signed support of x, which shrinks wherever a sign would change.

    Slots join the factor in the order `visits`, up to `rank` of them. Returns the factor's new size, and
    the work done, which is past the budget if the minimum may not have been reached.
    """
    m, work = x.size, 0.0
    size = _forget(lower, upper, x, factor, order, size)
    scratch = np.empty((4, m + 1))
    start, slope, way, absent = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(m):
        start[j], absent[j] = x[j], 1.0
        slope[j] = gradient[j] - (thresholds[j] if x[j] > 0 else -thresholds[j])
    for position in range(size):
        absent[order[position]] = 0.0

    for j in visits:
        while x[j] != 0 and absent[j] and lower[j] < x[j] < upper[j] and work < _BUDGET:
            work += size * size
            for position in range(size):
                way[position] = gram[j, order[position]]
            solve_transposed(factor, size, way)
            pivot = gram[j, j] + ridge[j]
            for position in range(size):
                pivot -= way[position] ** 2
            order[size] = j
            diagonal, combination = gram[j, j] + ridge[j], 0.0
            if size < rank:
                for position in range(size):
                    factor[position, size] = way[position]
            if size >= rank or pivot < _SUSPECT * diagonal:
                solve_upper(factor, size, way, way)
                for position in range(size):
                    combination += way[position] ** 2
            if size < rank and pivot > _DEPENDENT * diagonal * (1 + combination / 50):
                factor[size, size] = np.sqrt(pivot)
                size += 1
                break
            # Column j depends on the others: trade it against them, downhill, until one of them drops out.
            way[size], rate, error = -1.0, 0.0, 0.0
            for position in range(size + 1):
                rate += way[position] * slope[order[position]]
                error += abs(way[position]) * noise
            is_flat = abs(rate) <= error
            direction = 1.0 if (x[j] if is_flat else rate) > 0 else -1.0
            for position in range(size + 1):
                way[position] *= direction
            step, blocker = _advance(
                thresholds, lower, upper, x, order, size + 1, way, abs(x[j]) if is_flat else np.inf
            )
            if step == np.inf:
                break
            if 0 <= blocker < size:
                _delete(factor, order, size, blocker)
                size -= 1

    finished = False
    while not finished and work < _BUDGET:
        work += 2 * size * size
        size = _forget(lower, upper, x, factor, order, size)
        for position in range(size):
            way[position] = slope[order[position]]
        solve_transposed(factor, size, way)
        solve_upper(factor, size, way, way)
        step, blocker = _advance(thresholds, lower, upper, x, order, size, way, 1.0)
        for position in range(size):
            slope[order[position]] *= 1 - step
        finished = blocker < 0

    for position in range(size):
        j = order[position]
        if finished and abs(x[j]) * (gram[j, j] + ridge[j]) <= noise and lower[j] <= 0 <= upper[j]:
            x[j] = 0.0
    for j in range(m):
        if x[j] != start[j]:
            gradient[j] -= ridge[j] * (x[j] - start[j])
            subtract_row(gradient, x[j] - start[j], gram, j, 0, m)
    return size, work + m * size


@kernel
def _sort_by_magnitude(x: Floats, visits: Indices) -> None:
    """Shell's sort, largest first: NumPy's `argsort` would double the time to compile this file."""
    stride = visits.size
    while stride > 1:
        stride = stride // 3 + 1 if stride > 2 else 1
        for last in range(stride, visits.size):
            slot, position = visits[last], last
            while position >= stride and abs(x[visits[position - stride]]) < abs(x[slot]):
                visits[position] = visits[position - stride]
                position -= stride
            visits[position] = slot


@kernel
def follow(
    gram: Floats,
    weights: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    levels: Floats,
    x: Floats,
    gradient: Floats,
    factor: Floats,
    order: Indices,
    rank: int,
    rounding: float,
    state: Indices,
    values: Floats,
) -> None:
    """Write the minimiser at each level into a row of `values`, until the budget or the factor is full.

    `state` lets the next call resume: the factor's size, the levels done, and the rounds on the next one.
    """
    m, work, size = x.size, 0.0, state[0]
    thresholds, visits = np.empty(m), np.empty(m, np.intp)
    for j in range(m):
        visits[j] = j
    while state[1] < levels.size and work < _BUDGET:
        magnitude, support = 1.0, 0
        for j in range(m):
            thresholds[j] = levels[state[1]] * weights[j]
            magnitude, support = magnitude + abs(x[j]), support + (x[j] != 0)
        if min(support, rank) > len(factor):
            break
        noise = rounding * magnitude
        size, spent = _newton(
            gram, thresholds, ridge, lower, upper, x, gradient, noise, factor, order, size, rank, visits
        )
        work += spent + m
        if spent >= _BUDGET:
            break
        state[2] += 1
        released = m - m  # a zero that Numba does not take for a constant, and compile `_sweep` again for
        if state[2] < 100 + m:  # past that, rounding is making it cycle
            released = _sweep(gram, thresholds, ridge, lower, upper, x, gradient, noise, released)
        if released > 4 + size // 8:
            cost = m * (support + released)
            sweeps = min(3 + (support + released) // 24, 1 + int(_BUDGET) // cost)
            _sweep(gram, thresholds, ridge, lower, upper, x, gradient, noise, sweeps)
            work += cost * sweeps
            _sort_by_magnitude(x, visits)  # the small are likeliest to leave, which is cheapest from the end
        elif released == 0:
            for j in range(m):
                values[state[1], j] = x[j]
            state[1], state[2] = state[1] + 1, 0
    state[0] = size
