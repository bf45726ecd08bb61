"""The duality gap at many levels at once, where a call of `assess` for each would cost more than solving."""

from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.certificates.gap import PrimalDual
from hdcvx.certificates.rounding import LARGEST_SIZE, floor_of, rounding_of
from hdcvx.program import Program


@dataclass(frozen=True, slots=True)
class PathSegment:
    """Consecutive levels of a path, one row each, in the solvers' units.

    Attributes:
        features: The columns that `values` refers to. The others are zero.
        duals: Feasible dual points.
    """

    features: Indices
    values: Floats
    duals: Floats
    objectives: Floats
    lowers: Floats
    floors: Floats
    residual_norms: Floats

    @classmethod
    def of(cls, pair: PrimalDual) -> "PathSegment":
        features = (pair.x != 0).nonzero()[0]
        numbers = np.array([[pair.objective], [pair.lower], [pair.floor], [pair.residual_norm]])
        return cls(features, pair.x[None, features], pair.scale * pair.dual[None], *numbers)


def lasso_bounds(
    levels: Floats, squares: Floats, overlaps: Floats, norms: Floats, dual_norms: Floats
) -> tuple[Floats, Floats, Floats]:
    """The objective, the bound and the scale that `assess` would find, for many least-squares fits.

    Each has its ‖r‖², r'target, the penalty's norm of x, and its dual norm of A'r.
    """
    scales = levels / np.maximum(dual_norms, levels)
    return squares / 2 + levels * norms, scales * (overlaps - scales * squares / 2), scales


def closed_segment(
    program: Program,
    levels: Floats,
    features: Indices,
    values: Floats,
    residuals: Floats,
    correlations: Floats,
    tol: float,
) -> PathSegment | None:
    """The leading levels of a plain Lasso whose rescaled residual closes the gap to `tol`, if any."""
    penalty = program.penalty
    if not (program.loss.is_quadratic and penalty.is_separable and levels.all()) or penalty.has_bounds:
        return None
    used = np.flatnonzero(values.any(axis=0))
    features, values = features[used], values[:, used]
    magnitudes, squares = np.abs(values), np.einsum("ij,ij->i", residuals, residuals)
    ratios = correlations * penalty.inverse_weights
    norms = magnitudes @ penalty.weights[features], np.abs(ratios, out=ratios).max(axis=1)
    objectives, lowers, scales = lasso_bounds(levels, squares, residuals @ program.target, *norms)
    sizes, lengths = magnitudes.sum(axis=1), np.sqrt(squares)
    closed = (objectives - lowers <= tol * objectives) & (sizes <= LARGEST_SIZE / 3)
    if penalty.weightless.size:
        closed &= np.abs(correlations[:, penalty.weightless]).max(axis=1) <= program.design.rounding * lengths
    rows = slice(closed.size if closed.all() else int(closed.argmin()))
    if not rows.stop:
        return None
    floors, duals = floor_of(rounding_of(sizes), lengths, lengths), scales[rows, None] * residuals[rows]
    return PathSegment(
        features, values[rows], duals, objectives[rows], lowers[rows], floors[rows], lengths[rows]
    )
