"""The multipliers of greatest margin, under the user's constraints.

Multipliers are seldom unique, and a poor choice accuses features that are rightly zero. A solver searches
the normal cone at the oracle's solution for the best. Its answer is then verified like any other.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base import conic
from hdcvx.base.arrays import EPS, Floats, Mask, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.constraints.form import ConicForm, row_sizes
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.penalties.penalty import Penalty
from hdcvx.program import Program
from hdcvx.recovery.dual_point import DualPoint, amplification, fits_exactly
from hdcvx.recovery.flat_directions import is_independent
from hdcvx.recovery.margin_program import widest_dual
from hdcvx.recovery.oracle import SOLVE_TOL

_BINDING = 1e-9  # slack, relative to a row's size and the point's
_MOST_CUTS = 12
_SEARCH_ACCURACY = 1e-8  # of a margin that a cone solver has maximised


class NormalCone:
    """The multipliers that are complementary to a point, as generators·λ.

    A curved cone contributes the ray of its present multiplier, and a second-order cone at its tip the
    whole of itself. So a cone that binds without force is left out, and the set is never too large.

    Attributes:
        signed: The entries of λ that must not be negative.
        tips: The slices of λ that lie in a second-order cone.
    """

    def __init__(self, form: ConicForm, pair: PrimalDual) -> None:
        cones, z = form.cones, form.cones.into_dual(pair.multipliers.z)
        sizes = row_sizes(sparse.hstack([form.features, form.auxiliary]))
        sizes += sizes == 0
        slack = form.slack(pair.x, pair.multipliers.auxiliary) / sizes
        touches = np.abs(slack) <= _BINDING * max(float(np.abs(pair.x).max()), 1.0)
        linear = np.flatnonzero(
            (touches | (z * sizes > slack) | (np.arange(z.size) < cones.zero))[: cones.linear]
        )
        rows, columns, entries = [linear], [np.arange(linear.size)], [1 / sizes[linear]]
        signed, self.tips = list(linear >= cones.zero), []
        for index, (start, size) in enumerate(zip(cones.starts, cones.sizes, strict=False)):
            own = np.arange(start, start + size)
            if index < cones.soc.size and touches[own].all():
                self.tips.append(slice(len(signed), len(signed) + size))
                columns.append(len(signed) + np.arange(size))
                entries.append(np.full(size, 1 / sizes[own].max()))
                signed += [False] * size
            elif (force := norm(z[own] * sizes[own])) > abs(z[own] @ (slack * sizes)[own]) ** 0.5:
                columns.append(np.full(size, len(signed)))
                entries.append(z[own] / force)
                signed.append(True)
            else:
                continue
            rows.append(own)
        places = np.concatenate(rows), np.concatenate(columns)
        self.generators = sparse.csc_array((np.concatenate(entries), places), shape=(z.size, len(signed)))
        self.signed = np.flatnonzero(signed)
        self.forces, self.imbalances = form.features.T @ self.generators, form.auxiliary.T @ self.generators

    def cvxpy(self) -> tuple[Any, list[Any]]:
        """λ as a CVXPY variable, and the constraints that keep it in the cone."""
        import cvxpy as cp

        forces = cp.Variable(self.generators.shape[1])
        limits = [cp.SOC(forces[tip.start], forces[tip.start + 1 : tip.stop]) for tip in self.tips]
        limits += [forces[self.signed] >= 0] if self.signed.size else []
        return forces, limits + ([self.imbalances @ forces == 0] if self.imbalances.shape[0] else [])

    def is_fixed_by(self, program: Program, x: Floats) -> bool:
        """Whether the optimality conditions on the face of x leave no choice."""
        face, count = program.penalty.face(_at_kinks(program.penalty, x)), self.generators.shape[1]
        if count > min(face.slope.size + self.imbalances.shape[0], 500) or self.imbalances.shape[0] > 5000:
            return False
        on_face = face.merge(self.forces.tocsr()[face.features].toarray().T).T
        return is_independent(ColumnSpace(np.vstack([on_face, self.imbalances.toarray()])))


def _at_kinks(penalty: Penalty, x: Floats) -> Floats:
    """x, but exactly at zero or at a bound wherever it is nearly so, since there it may pin no multiplier."""
    near = _BINDING * max(float(np.abs(x).max()), 1.0)
    for kink in (0.0, penalty.lower, penalty.upper):
        x = np.where(np.abs(x - kink) <= near, kink, x)
    return x


def widest_multipliers(program: Program, start: PrimalDual, outside: Mask, deadline: Deadline) -> DualPoint:
    """From a point that is optimal among those that are zero `outside`, with its dual and multipliers.

    The shortfall is infinite unless there was no choice: a search's failure refutes nothing.
    """
    form, penalty, x = program.constraint_set.form, program.penalty, start.x
    if start.multipliers is None:
        start = replace(start, multipliers=form.no_multipliers())
    cone, is_exact = NormalCone(form, start), fits_exactly(program, x)
    if is_exact and not cone.generators.shape[1]:  # nothing binds
        return replace(
            widest_dual(program, x, deadline),
            multipliers=replace(start.multipliers, z=0 * start.multipliers.z),
        )
    first = _dual_point(program, start, start.dual, start.multipliers)
    if not is_exact and cone.is_fixed_by(program, x):
        is_curved = form.cones.sizes.size or program.loss.is_constraint  # each hides one more multiplier
        return replace(first, shortfall=np.inf) if is_curved else first
    best = first
    if outside.any() and penalty.level and (found := _search(program, start, first, cone, outside, deadline)):
        other = _dual_point(program, start, *found)
        other = replace(other, errors=other.errors + _SEARCH_ACCURACY * penalty.level * penalty.weights)

        def proved(dual: DualPoint) -> float:
            return penalty.margin(x, penalty.sizes(dual.correlation, dual.errors), outside)

        # A wide margin must not have been bought by breaking the conditions on the support.
        is_sound = proved(other) <= 0 or assess(program, x, *found).closed(SOLVE_TOL)
        best = other if is_sound and proved(other) > proved(first) else first
    return replace(best, shortfall=np.inf)


def _dual_point(program: Program, start: PrimalDual, u: Floats, multipliers: Any) -> DualPoint:
    """The correlation net of the force, with errors that grow with the misfit on the face."""
    x, (force, _) = start.x, program.constraint_set.support(multipliers)
    correlation = program.design.correlate(u) - force
    misfit = program.penalty.face(x).stationarity(x, correlation)
    rounding = (rounding_of(float(np.abs(x).sum())) + start.infeasibility) * max(norm(u), 1.0)
    error = 10 * (amplification(program, x) * (norm(misfit) + EPS * norm(u)) + rounding)
    if program.loss.is_smooth:
        error += norm(u - program.residual(x))
    if (
        program.constraint_set.form.cones.sizes.size
    ):  # on a curved wall, a point is as wrong as the gap's root
        error += (2 * start.gap / max(start.objective, EPS)) ** 0.5 * norm(u)
    # The multipliers absorb the error too, and the smaller they are, the greater a part of them it is.
    force = np.abs(force)
    errors = (
        error * (program.design.norms + force / (min(norm(u) or 1.0, force.max()) or 1.0)) + 8 * EPS * force
    )
    return DualPoint(u, correlation, errors, multipliers=multipliers)


def _search(
    program: Program, start: PrimalDual, first: DualPoint, cone: NormalCone, outside: Mask, deadline: Deadline
) -> tuple[Floats, Any] | None:
    """Minimise the outside |z| over the multipliers, and over u too if the fit is exact."""
    import cvxpy as cp

    penalty, x = program.penalty, start.x
    thresholds = penalty.level * penalty.weights
    size = float(np.median(thresholds[thresholds > 0]))
    scales = 1 / np.where(thresholds > 0, thresholds, size)
    with conic.LOCK:
        t, u = cp.Variable(nonneg=True), cp.Variable(start.dual.size) if fits_exactly(program, x) else None
        forces, limits = cone.cvxpy()
        if u is None:
            z = cp.Constant(program.design.correlate(start.dual) * scales)
        else:
            z = (size * program.columns(np.arange(x.size)) * scales).T @ u
            limits += [cp.norm2(u) <= (1 - 1e-6) / size] if program.loss.is_norm else []
        z = z - (sparse.diags_array(size * scales) @ cone.forces) @ forces
        for _ in range(_MOST_CUTS):
            if not (cuts := penalty.margin_cuts(x, z, t, first.correlation * scales, outside)):
                break
            limits += cuts
            if not conic.run(cp.Problem(cp.Minimize(t), limits), "CLARABEL", deadline=deadline).has_point:
                return None
            if deadline.expired:
                break
    if t.value is None:
        return None
    multipliers = replace(start.multipliers, z=cone.generators @ (size * forces.value))
    return start.dual if u is None else size * u.value, multipliers
