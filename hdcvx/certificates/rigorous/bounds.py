"""Bounds on an objective and on the optimum, in the user's units."""

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.certificates.rigorous.arithmetic import FLOATS, Arithmetic, Numbers
from hdcvx.certificates.rigorous.intervals import Intervals
from hdcvx.certificates.rigorous.problem import Gains, RawProblem

Ends = tuple[float, float]
_exactly = Intervals.exactly


def _per_sample(problem: RawProblem, a: Arithmetic, total: Numbers) -> Ends:
    least, most = a.ends(total / problem.total(a))
    return max(float(least[0]), 0.0), float(most[0])


def _squares(problem: RawProblem, a: Arithmetic, coef: Floats, intercept: float | None) -> Numbers:
    """Σ s·r². Without a given intercept, the exact best one is taken."""
    features, weights = np.flatnonzero(coef), a.of(problem.sample_weight)
    if intercept is None and problem.intercept.size:
        residual = problem.response(a) - a.product(problem.columns(a, features), a.of(coef[features]))
        residual = residual - a.product(weights, residual[:, None]) / problem.total(a)
    else:
        fitted = a.product(a.of(problem.floats(features)), a.of(coef[features]))
        residual = a.of(problem.y) - a.of([intercept or 0.0]) - fitted
    return a.product(weights, (residual * residual)[:, None])


def mean_square(problem: RawProblem, a: Arithmetic, coef: Floats, intercept: float | None) -> Ends:
    return _per_sample(problem, a, _squares(problem, a, coef, intercept))


def _penalty(problem: RawProblem, a: Arithmetic, features: Indices, theta: Numbers) -> Numbers:
    rate = problem.thresholds(a, features) + problem.curvatures(a, features) * abs(theta) * a.of([0.5])
    return a.product(rate, abs(theta)[:, None])


def penalty(problem: RawProblem, a: Arithmetic, features: Indices, theta: Numbers) -> Ends:
    return _per_sample(problem, a, _penalty(problem, a, features, theta))


def lasso_objective(problem: RawProblem, a: Arithmetic, coef: Floats, intercept: float | None) -> Ends:
    features, loss = np.flatnonzero(coef), _squares(problem, a, coef, intercept) * a.of([0.5])
    return _per_sample(problem, a, loss + _penalty(problem, a, features, a.of(coef[features])))


def lower_bound(problem: RawProblem, a: Arithmetic, dual: Floats, coef: Floats, is_exact_fit: bool) -> float:
    """By weak duality, from a guess at the dual point that is first made exactly feasible."""
    values = np.append(coef, np.zeros(problem.intercept.size))
    inside = (problem.lower < values) & (values < problem.upper)
    free = problem.independent(np.flatnonzero(~problem.penalised & inside & (not problem.ridge)))
    u = problem.balance(a, a.of(dual) * problem.total(a), free, a.of(np.zeros(free.size)))[1]
    others = np.setdiff1d(np.arange(values.size), free)
    gains = problem.gains(a, u, others)
    scale = _feasible_scale(problem, gains, others)
    u = u * a.of([scale])
    value = a.product(u, problem.response(a)[:, None])
    if not is_exact_fit:
        value = value - a.product(u / a.of(problem.sample_weight), u[:, None]) * a.of([0.5])
    value = a.intervals(value) - _conjugate(problem, gains, others, scale)
    return _per_sample(problem, FLOATS, value)[0]


def _feasible_scale(problem: RawProblem, gains: Gains, features: Indices) -> float:
    """A factor, at most 1, that leaves no gain in a direction without ridge or bound."""
    rise = np.where(np.isinf(problem.upper[features]), gains.rise[1], 0.0)
    excess = np.maximum(rise, np.where(np.isinf(problem.lower[features]), gains.fall[1], 0.0))
    if problem.ridge or not (excess > 0).any():
        return 1.0
    thresholds = np.maximum(gains.kink[0], 0.0)[excess > 0]
    return float((thresholds / (thresholds + excess[excess > 0])).min()) * (1 - 4 * EPS)


def _conjugate(problem: RawProblem, gains: Gains, features: Indices, scale: float) -> Intervals:
    """At least the sum of each feature's greatest c·θ − penalty(θ), once the dual point is scaled."""
    lower, upper = problem.lower[features], problem.upper[features]
    curvatures = np.zeros(features.size)
    for chunk in problem.chunks(features.size if problem.ridge else 0):
        curvatures[chunk] = problem.curvatures(FLOATS, features[chunk]).ends()[0].clip(0)
    peaks = np.full(features.size, -np.inf)
    for gain, start, end in ((gains.rise, lower.clip(0), upper), (gains.fall, -upper.clip(max=0), -lower)):
        shrunk = _exactly(scale) * _exactly(gain[1]) - (_exactly(1) - _exactly(scale)) * _exactly(
            gains.kink[0]
        )
        slopes = shrunk.ends()[1]
        if not problem.ridge:  # the scale has seen to this
            slopes = np.where(np.isinf(end), slopes.clip(max=0), slopes)
        peaks = np.maximum(peaks, np.where(start <= end, _peak(slopes, curvatures, start, end), -np.inf))
    return _exactly(peaks[None]) @ _exactly(np.ones(features.size))


def _peak(slopes: Floats, curvatures: Floats, start: Floats, end: Floats) -> Floats:
    """At least the greatest slope·t − curvature·t²/2 for 0 ≤ start ≤ t ≤ end."""
    slope, half = _exactly(slopes), _exactly(curvatures) * _exactly(0.5)
    first, last = (((slope - half * _exactly(t)) * _exactly(t)).ends()[1] for t in (start, end))
    falls = (slopes <= 0) | ((slope - _exactly(curvatures) * _exactly(start)).ends()[1] <= 0)
    rises = (curvatures == 0) | ((slope - _exactly(curvatures) * _exactly(end)).ends()[0] >= 0)
    summit = (slope / (half * _exactly(4.0)) * slope).ends()[1]
    return np.where(falls, first, np.where(rises, last, summit))
