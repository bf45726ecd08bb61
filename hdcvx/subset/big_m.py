"""Bounds on best subset's coefficients that provably hold at an optimum."""

import math
from itertools import combinations

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.subset.cardinality import SubsetProgram

_MARGIN = 1.001  # covers rounding, since no singular value below _INDEPENDENT is used
_INDEPENDENT = 1e-9
_DEPENDENT = 1e-13
_MOST_SUBSETS = 20_000
_MOST_OPERATIONS = 2e9


def valid_big_m(program: SubsetProgram, feasible: Floats | None, most_subsets: int = _MOST_SUBSETS) -> Floats:
    """M with |x| ≤ M at some optimum. It is infinite where nothing can be proved.

    Every rule starts from the objective at a `feasible` point, which no optimum exceeds.
    """
    penalty, (n, d) = program.penalty, program.design.shape
    big_m = np.full(d, np.inf)
    if feasible is None:
        return big_m
    rss = norm(program.residual(feasible)) ** 2 + 2 * penalty.value(feasible)
    curved = bool(penalty.ridge.any())
    if curved:
        big_m = np.sqrt(rss / penalty.ridge)
    live = np.flatnonzero((program.design.norms > 0) | curved)
    if program.constraints is None and not curved:  # a constant column does best nearest to zero
        big_m = np.where(program.design.norms > 0, big_m, np.abs(penalty.project(np.zeros(d))))
    if live.size and (n + d * curved) * live.size * min(n + d * curved, live.size) <= _MOST_OPERATIONS:
        matrix = program.design.columns(live)
        if curved:
            matrix = np.vstack([matrix, np.diag(np.sqrt(penalty.ridge))])
        is_free = program.constraints is None and np.isinf([penalty.lower, penalty.upper]).all()
        size = penalty.k + int(penalty.included.sum())
        big_m[live] = np.minimum(
            big_m[live], _from_spectrum(matrix, program.target, rss, size, bool(is_free), most_subsets)
        )
    return _MARGIN * big_m


def _from_spectrum(
    matrix: Floats, target: Floats, rss: float, size: int, is_free: bool, most_subsets: int
) -> Floats | float:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    d, along = matrix.shape[1], target @ left[: target.size]
    if values.size == d and values[-1] > _INDEPENDENT * values[0]:
        # The points no worse than the feasible one form an ellipsoid around the unconstrained minimiser.
        spread = right.T / values
        room = max(rss - target @ target + along @ along, 0.0) + 1e-6 * (target @ target)
        return np.abs(spread @ along) + np.sqrt(room) * np.linalg.norm(spread, axis=1)
    # Otherwise ‖Ax‖ ≤ ‖b‖ + √rss limits x through the least singular value of any subset. Where x is
    # free, some optimum has independent columns, so only such subsets count.
    rank = int(np.count_nonzero(values > _DEPENDENT * values[0]))
    size = min(size, rank if is_free else d)
    if size == 0:
        return 0.0
    if size > rank or math.comb(d, size) * max(1, rank * size / 500) > most_subsets:
        return np.inf
    subsets = np.array(list(combinations(range(d), size)))
    columns, batches = (right.T * values)[:, :rank], np.array_split(subsets, len(subsets) // 5000 + 1)
    least = np.concatenate([np.linalg.svd(columns[batch], compute_uv=False)[:, -1] for batch in batches])
    smallest = least[least > _DEPENDENT * values[0]].min(initial=np.inf) if is_free else least.min()
    return (norm(target) + np.sqrt(rss)) / smallest if _INDEPENDENT < smallest < np.inf else np.inf
