"""The elastic net when its support outgrows the samples: Newton's method on the dual, which has n unknowns.

With a ridge, x is a function of the dual point, x(u) = clip(soft(A'u)/ridge), and the dual is smooth with
gradient b − A·x(u) − u. Its Hessian is n × n however many features are in use.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.block import Block
from hdcvx.data.factorisations import cholesky
from hdcvx.penalties.penalty import Coordinates
from hdcvx.program import Program
from hdcvx.solvers.quadratic.separable.active_set import ActiveSet
from hdcvx.solvers.subsolver import Step, Subsolver

_MOST_STEPS = 200
_FEW = 100  # non-zeros, whose factor is cheap whatever n is


class WideRidge(Subsolver):
    """Uses `ActiveSet` for as long as the support is small."""

    def __init__(self) -> None:
        self._primal = ActiveSet()

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        first, rows = programs[0], []
        if np.count_nonzero(x) > max(1.2 * first.target.size, _FEW):
            terms, dual = first.penalty.coordinates(block.features), first.target - block.product(x)
            for program in programs:
                found = _maximise(block.dense(), first.target, terms, program.penalty.level, dual, deadline)
                if found is None:
                    break
                dual = found[1]
                rows.append(found[0])
        if not rows:
            return self._primal.solve(programs, block, x, correlation, deadline)
        self._primal = ActiveSet()  # its factor is of slots that may since have changed
        return Step.least_squares(first, block, np.array(rows))


def _maximise(
    columns: Floats, target: Floats, terms: Coordinates, level: float, dual: Floats, deadline: Deadline
) -> tuple[Floats, Floats] | None:
    """x and the dual point, or None if the ridge is too slight for x to be read from a dual point."""
    thresholds, correlation = level * terms.weights, dual @ columns

    def primal(correlation: Floats) -> Floats:
        return ((correlation - correlation.clip(-thresholds, thresholds)) / terms.ridge).clip(
            terms.lower, terms.upper
        )

    for _ in range(_MOST_STEPS):
        x = primal(correlation)
        ascent = target - columns @ x - dual
        if norm(ascent) <= 1e-9 * norm(dual) + rounding_of(norm(x)) or deadline.expired:
            return x, dual
        moving = np.flatnonzero((x != 0) & (terms.lower < x) & (x < terms.upper))
        scaled = columns[:, moving] / np.sqrt(terms.ridge[moving])
        if (scaled * scaled).sum() > 1e14:
            return None
        if (factor := cholesky(np.eye(dual.size) + scaled @ scaled.T)) is None:
            return None
        way = cho_solve((factor, False), ascent)
        change, step = way @ columns, 1.0
        # The dual is concave, so it rises for as long as its slope along the way is positive.
        while step > 1e-9 and (
            way @ (target - dual - step * way) - change @ primal(correlation + step * change)
            < -1e-6 * (way @ ascent)
        ):
            step *= 0.7
        dual, correlation = dual + step * way, correlation + step * change
    return None
