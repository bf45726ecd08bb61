"""The multipliers of greatest margin, under the user's constraints.

Multipliers are seldom unique, and a poor choice accuses features that are rightly zero. A solver searches
the normal cone at the oracle's solution for the best. Its answer is then verified like any other.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, Mask, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import Bound, assess, rounding_of
from hdcvx.certificates.strictness import margin, pressures
from hdcvx.constraints.form import ConicForm, row_sizes
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.models.losses import Ball, Root, Squared
from hdcvx.models.program import Program
from hdcvx.penalties.l1 import L1
from hdcvx.penalties.penalty import Penalty
from hdcvx.penalties.sorted_l1 import SortedL1
from hdcvx.recovery.dual_point import DualPoint, face_space, fits_exactly
from hdcvx.recovery.flat_directions import is_independent
from hdcvx.recovery.margin_program import widest_dual
from hdcvx.recovery.oracle import SOLVE_TOL, dense_columns
from hdcvx.solvers import conic

_BINDING = 1e-9  # slack, relative to a row's size and the point's
_MOST_SUMS = 12
_SEARCH_ACCURACY = 1e-8  # of a margin that a cone solver has maximised


class NormalCone:
    """The multipliers that are complementary to a point, as generators·λ.

    A curved cone contributes the ray of its present multiplier, and a second-order cone at its tip the
    whole of itself. So a cone that binds without force is left out, and the set is never too large.

    Attributes:
        signed: The entries of λ that must not be negative.
        tips: The slices of λ that lie in a second-order cone.
    """

    def __init__(self, form: ConicForm, bound: Bound) -> None:
        cones, z = form.cones, form.cones.into_dual(bound.multipliers.z)
        sizes = row_sizes(sparse.hstack([form.features, form.auxiliary]))
        sizes += sizes == 0
        slack = form.slack(bound.x, bound.multipliers.auxiliary) / sizes
        touches = np.abs(slack) <= _BINDING * max(float(np.abs(bound.x).max()), 1.0)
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
        self.pulls, self.imbalances = form.features.T @ self.generators, form.auxiliary.T @ self.generators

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
        on_face = face.merge(self.pulls.tocsr()[face.features].toarray().T).T
        return is_independent(ColumnSpace(np.vstack([on_face, self.imbalances.toarray()])))


def _at_kinks(penalty: Penalty, x: Floats) -> Floats:
    """x, but exactly at zero or at a bound wherever it is nearly so, since there it may pin no multiplier."""
    near = _BINDING * max(float(np.abs(x).max()), 1.0)
    for kink in (0.0, getattr(penalty, "lower", 0.0), getattr(penalty, "upper", 0.0)):
        x = np.where(np.abs(x - kink) <= near, kink, x)
    return x


def widest_multipliers(program: Program, start: Bound, outside: Mask, deadline: Deadline) -> DualPoint:
    """From a point that is optimal among those that are zero `outside`, with its dual and multipliers.

    The shortfall is infinite unless there was no choice: a search's failure refutes nothing.
    """
    assert program.constraints is not None
    form, penalty, x = program.constraints.form, program.penalty, start.x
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
        is_curved = form.cones.sizes.size or isinstance(program.loss, Ball)  # each hides one more multiplier
        return replace(first, shortfall=np.inf) if is_curved else first
    best = first
    if outside.any() and penalty.level and (found := _search(program, start, first, cone, outside, deadline)):
        other = _dual_point(program, start, *found)
        other = replace(other, errors=other.errors + _SEARCH_ACCURACY * penalty.level * penalty.weights)

        def proved(dual: DualPoint) -> float:
            return margin(penalty, x, pressures(penalty, dual.correlation, dual.errors), outside)

        # A wide margin must not have been bought by breaking the conditions on the support.
        is_sound = proved(other) <= 0 or assess(program, x, *found).closed(SOLVE_TOL)
        best = other if is_sound and proved(other) > proved(first) else first
    return replace(best, shortfall=np.inf)


def _dual_point(program: Program, start: Bound, u: Floats, multipliers: Any) -> DualPoint:
    """The correlation net of the pull, with errors that grow with the misfit on the face."""
    assert program.constraints is not None
    x, (pull, _) = start.x, program.constraints.price(multipliers)
    correlation, (face, space) = program.design.correlate(u) - pull, face_space(program, x)
    misfit = face.merge(correlation[face.features]) - face.slope
    if face.curvature is not None:
        misfit -= face.curvature * x[face.features]
    rounding = (rounding_of(float(np.abs(x).sum())) + start.infeasibility) * max(norm(u), 1.0)
    error = 10 * (max(space.amplification, 1.0) * (norm(misfit) + EPS * norm(u)) + rounding)
    if isinstance(program.loss, Squared):
        error += norm(u - program.residual(x))
    if program.constraints.form.cones.sizes.size:  # on a curved wall, a point is as wrong as the gap's root
        error += (2 * start.gap / max(start.objective, EPS)) ** 0.5 * norm(u)
    # The multipliers absorb the error too, and the smaller they are, the greater a part of them it is.
    pull = np.abs(pull)
    errors = error * (program.design.norms + pull / (min(norm(u) or 1.0, pull.max()) or 1.0)) + 8 * EPS * pull
    return DualPoint(u, correlation, errors, multipliers=multipliers)


def _search(
    program: Program, start: Bound, first: DualPoint, cone: NormalCone, outside: Mask, deadline: Deadline
) -> tuple[Floats, Any] | None:
    """Minimise the outside pressure over the multipliers, and over u too if the fit is exact."""
    import cvxpy as cp

    penalty, x = program.penalty, start.x
    kinks = penalty.level * penalty.weights
    size = float(np.median(kinks[kinks > 0]))
    scales = 1 / np.where(kinks > 0, kinks, size)
    with conic.LOCK:
        t, u = cp.Variable(nonneg=True), cp.Variable(start.dual.size) if fits_exactly(program, x) else None
        forces, limits = cone.cvxpy()
        if u is None:
            z = cp.Constant(program.design.correlate(start.dual) * scales)
        else:
            z = (size * dense_columns(program, np.arange(x.size)) * scales).T @ u
            limits += [cp.norm2(u) <= (1 - 1e-6) / size] if isinstance(program.loss, Root) else []
        z = z - (sparse.diags_array(size * scales) @ cone.pulls) @ forces
        if isinstance(penalty, L1):
            limits += _l1_limits(penalty, x, z, t, first.correlation, scales, outside)
            is_solved = conic.run(cp.Problem(cp.Minimize(t), limits), "CLARABEL", deadline=deadline).has_point
        else:
            is_solved = _solve_sorted(penalty, x, z, t, first.correlation * scales, limits, deadline)
    if not is_solved:
        return None
    multipliers = replace(start.multipliers, z=cone.generators @ (size * forces.value))
    return start.dual if u is None else size * u.value, multipliers


def _l1_limits(
    penalty: L1, x: Floats, z: Any, t: Any, net: Floats, scales: Floats, outside: Mask
) -> list[Any]:
    """On the support a net correlation stays as it is, except where a kink or a bound gives it room."""
    weights, ridge, lower, upper = penalty.coordinates(np.arange(x.size))
    kinks, limits = penalty.level * weights, []
    settled = (lower < x) & (x < upper) & ((x != 0) | (kinks == 0))
    most = np.maximum(np.where(x < 0, -kinks, kinks) + ridge * x, net) * ~outside
    least = np.minimum(np.where(x > 0, kinks, -kinks) + ridge * x, net) * ~outside
    if (at := np.flatnonzero(settled)).size:
        limits.append(z[at] == (net * scales)[at])
    for side, can_move, limit in ((1, x < upper, most), (-1, x > lower, -least)):
        if (at := np.flatnonzero(can_move & ~settled)).size:
            limits.append(side * z[at] <= (limit * scales)[at] + (1.0 * outside[at]) * t)
    return limits


def _solve_sorted(
    penalty: Penalty, x: Floats, z: Any, t: Any, present: Floats, limits: list[Any], deadline: Deadline
) -> bool:
    """SLOPE has a limit on each partial sum of the zeros' pressures. Only those that bind are added."""
    import cvxpy as cp

    assert isinstance(penalty, SortedL1)
    is_zero = (x == 0) & (penalty.weights > 0)
    zeros, count = z[np.flatnonzero(is_zero)], 1
    budgets = np.cumsum(penalty.sequence[penalty.sequence.size - zeros.size :])
    if (at := np.flatnonzero(~is_zero)).size:
        limits = [*limits, z[at] == present[at]]
    for _ in range(_MOST_SUMS):
        limits = [*limits, cp.sum_largest(cp.abs(zeros), count) <= t * budgets[count - 1]]
        if not conic.run(cp.Problem(cp.Minimize(t), limits), "CLARABEL", deadline=deadline).has_point:
            return False
        excess = np.cumsum(np.sort(np.abs(zeros.value))[::-1]) - (t.value + 1e-6) * budgets
        if excess.max() <= 0 or deadline.expired:
            break
        count = int(excess.argmax()) + 1
    return True
