"""Features on which the constraints can hold, or the proof that there are none."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base import conic
from hdcvx.base.arrays import Floats, Indices, largest, norm
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import listing
from hdcvx.base.errors import InfeasibleError
from hdcvx.certificates.gap import PrimalDual
from hdcvx.constraints.form import ConicForm
from hdcvx.program import Program
from hdcvx.solvers.polish.saddle import solve_saddle
from hdcvx.solvers.polish.tangents import tangents

_FEASIBLE = 1e-9  # a distance that an interior-point solver cannot tell from zero
_CANCELLED = 1e-11  # of the terms of a sum


@dataclass(frozen=True)
class Infeasibility:
    """A combination of the constraints that no coefficients meet, verified from the data.

    Weighted by `multipliers`, the constraints imply pull'θ ≤ toll. With v the `dual`, basis pursuit's fit
    implies (X'v)'θ ≥ y'v − noise·‖v‖. But (pull − X'v)'θ exceeds toll − y'v + noise·‖v‖ for every θ within
    the model's `lower` and `upper`. With neither bounds nor v, the pull is zero and the toll negative.

    Attributes:
        multipliers: One for each of the model's constraints, with CVXPY's signs.
        pull: One entry a feature.
        toll: A number.
        dual: One entry a sample, and zero unless the model is basis pursuit.
    """

    multipliers: tuple[Any, ...]
    pull: Floats
    toll: float
    dual: Floats


def feasible_features(program: Program, features: Indices, deadline: Deadline) -> Indices:
    """Further features that let the constraints hold, found by descending the distance to them.

    There are none if these suffice, or if neither a feasible point nor a proof is found.

    Raises:
        InfeasibleError: With an `Infeasibility`.
    """
    given = features
    while not deadline.expired:
        form, rows = _requirements(program, features)
        nearest = _nearest(form, deadline)
        if nearest is None:
            break
        combination = _Combination(program, nearest[1][rows])
        useful = combination.unbalanced(features, 1e-6)
        if not useful.size:
            combination = _Combination(program, _sharpened(form, *nearest)[rows])
            if combination.is_proof():
                raise combination.error()
            if not (useful := combination.unbalanced(features, 0.0)).size:
                break
        # Among features that help alike, as under a budget, take those that the fit wants too.
        wanted = -np.sign(combination.net[useful]) * program.correlation[useful]
        scores = np.abs(combination.net[useful]) * (1 + 1e-3 * wanted)
        features = np.concatenate([features, useful[largest(scores, max(32, features.size // 2))]])
    return features[given.size :]


def require_open_box(program: Program, deadline: Deadline) -> None:
    """Bounds that cross would reach the native solvers as an empty box."""
    bounds = program.constraint_set.bounds
    lower, upper = bounds.lower.limits, bounds.upper.limits
    x = program.penalty.project(np.zeros(lower.size).clip(lower, upper))
    if (outside := (x < lower) | (x > upper)).any():
        feasible_features(program, np.flatnonzero((x != 0) | outside), deadline)


def refute_fit(program: Program, closest: PrimalDual) -> None:
    """Raise if basis pursuit's least-squares fit under the constraints proves that none is close enough."""
    combination = _Combination(program, closest.multipliers.z, closest.dual)
    if combination.is_proof():
        raise combination.error()


def _box(program: Program) -> tuple[Floats, Floats]:
    """The model's own bounds."""
    far = np.full(program.correlation.size, np.inf)
    return program.penalty.project(-far), program.penalty.project(far)


def _requirements(program: Program, features: Indices) -> tuple[ConicForm, Indices]:
    """The constraints and the model's bounds on these features, and the rows of the constraints."""
    own = program.constraint_set.form
    lower, upper = (side[features] for side in _box(program))
    limits, identity = np.concatenate([-lower, upper]), sparse.eye_array(features.size)
    finite = np.flatnonzero(np.isfinite(limits))
    matrix = sparse.vstack([-identity, identity], format="csr")[finite]
    rows = np.arange(own.offset.size)
    rows[own.cones.linear :] += finite.size
    return own.restrict(features).with_inequalities(matrix, limits[finite]), rows


def _nearest(form: ConicForm, deadline: Deadline) -> tuple[Floats, Floats] | None:
    """The slack in the cone that is nearest to attainable, and its multipliers, unless it is attained."""
    import cvxpy as cp

    size = float(form.cones.shortfall(form.offset).max())
    if not size:
        return None
    form = replace(form, offset=form.offset / size)
    with conic.LOCK:
        x = cp.Variable(form.features.shape[1])
        statement = form.cvxpy(x, elastic=True)
        problem = cp.Problem(cp.Minimize(statement.distance), statement.constraints)
        report = conic.run(problem, "CLARABEL", deadline=deadline)
    if not report.has_point or not problem.value > _FEASIBLE:
        return None
    found = statement.multipliers()
    slack = form.slack(np.zeros(x.size) if x.value is None else x.value, found.auxiliary)
    slack[: form.cones.linear] = 0.0  # the multipliers of linear rows say by themselves which ones bind
    return slack + problem.value * found.z * (np.arange(slack.size) >= form.cones.linear), found.z


def _sharpened(form: ConicForm, slack: Floats, z: Floats) -> Floats:
    """Multipliers near z, in the dual cone, whose force on every variable of the form cancels to rounding."""
    matrix, cones = sparse.hstack([form.features, form.auxiliary], format="csr"), form.cones
    z = np.where(np.sqrt(np.bincount(cones.owners, z * z))[cones.owners] > 1e-4 * np.abs(z).max(), z, 0.0)
    nothing = np.zeros(matrix.shape[1])
    for _ in range(8 if cones.sizes.size else 3):
        ways = tangents(cones, slack, z).combinations
        still = np.zeros(ways.shape[0])
        change = solve_saddle(
            ways @ matrix,
            (sparse.csr_array((nothing.size,) * 2), still + 1),
            (-(z @ matrix), still),
            (nothing, still),
            still,
        )[1]
        z = cones.into_dual(z + change @ ways)
        z[np.abs(z) < 1e-14 * np.abs(z).max()] = 0.0
    return z


class _Combination:
    """What multipliers for the constraints and the residual imply: a bound on net'x for every x."""

    def __init__(self, program: Program, z: Floats, dual: Floats | None = None) -> None:
        self._program, constraints, design = program, program.constraint_set, program.design
        form, bounds = constraints.form, constraints.bounds
        z, self.dual = form.cones.into_dual(z), np.zeros(design.shape[0]) if dual is None else dual
        self._fit_support = 0.0 if dual is None else -program.loss.dual_objective(dual, 1.0)
        correlation = np.zeros(design.shape[1]) if dual is None else design.correlate(dual)
        # A bound at zero cancels any force against it, at no cost.
        self.z = bounds.absorb(
            z, bounds.lower.limits == 0, bounds.upper.limits == 0, correlation - form.force(z)
        )
        self.net = form.force(self.z) - correlation
        # A huge column feels only a tiny force, which must not pass for the rounding of its correlation.
        rounding = _CANCELLED * (np.abs(self.z) @ abs(form.features))
        rounding += 32 * design.rounding * norm(self.dual) * (design.norms > 0)
        self.net[np.abs(self.net) <= rounding] = 0.0
        lower, upper = _box(program)
        self._best = np.where(self.net > 0, lower, np.where(self.net < 0, upper, 0.0))

    def unbalanced(self, features: Indices, share: float) -> Indices:
        """The features outside the working set that would shorten the distance."""
        gains = np.where(self.net * self._best < 0, np.abs(self.net), 0.0)
        gains[features] = 0.0
        return np.flatnonzero(gains > share * np.abs(self.z).max())

    def is_proof(self) -> bool:
        form, z = self._program.constraint_set.form, self.z
        if (np.abs(z @ form.auxiliary) > _CANCELLED * (np.abs(z) @ abs(form.auxiliary))).any():
            return False
        terms = np.concatenate([self.net * self._best, -form.offset * z, [-self._fit_support]])
        return bool(terms.sum() > _CANCELLED * (np.abs(terms).sum() + norm(self.dual)))

    def error(self) -> InfeasibleError:
        constraints = self._program.constraint_set
        form, units = constraints.form, constraints.units
        multipliers = constraints.report(replace(form.no_multipliers(), z=self.z), 1.0)
        parts = [
            f"constraints[{position}]"
            for position, one in enumerate(multipliers)
            if any(np.any(part) for part in (one if isinstance(one, list) else [one]))
        ]
        parts += ["the model's lower and upper"] * bool(self.net.any()) + ["the fit to y"] * bool(
            self.dual.any()
        )
        rows = getattr(self._program.design, "rows", None)
        dual = self.dual * (1.0 if rows is None else rows.roots) / units.response
        proof = Infeasibility(
            multipliers, constraints.per_coefficient(form.force(self.z)), float(form.offset @ self.z), dual
        )
        return InfeasibleError(
            f"infeasible: no coefficients satisfy {listing(parts)}. Relax one of these; the error's `proof` "
            "holds the multipliers that show it.",
            proof,
        )
