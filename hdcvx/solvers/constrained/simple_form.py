"""Recognises the constraints that the native solvers take: bounds, a few linear rows, and one ball."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.constraints.constraint_set import ConstraintSet
from hdcvx.constraints.form import ConicForm, Multipliers
from hdcvx.penalties.penalty import Penalty
from hdcvx.program import Program

MOST_ROWS = 100


@dataclass(frozen=True)
class Ellipsoid:
    """‖centre − matrix·x‖ ≤ radius: the form's one cone, with its t as large as its one limit allows.

    Attributes:
        rows: The form's rows of `matrix`, which are those of the cone's tail that hold features.
        limit_row: The row that limits t, if there is a t.
    """

    matrix: Any
    centre: Floats
    radius: float
    rows: Indices
    auxiliary: Floats
    limit_row: int | None

    @classmethod
    def of(cls, form: ConicForm) -> "Ellipsoid | None":
        head, count = form.cones.linear, form.auxiliary.shape[1]
        filled = np.bincount(form.features.indices, minlength=form.offset.size) > 0
        if count > 1 or filled[head]:
            return None
        t, limit_row = np.empty(0), None
        if count:
            column = form.auxiliary.toarray().ravel()
            limits = np.flatnonzero(column[:head])
            if limits.size != 1 or limits[0] < form.cones.zero or filled[column != 0].any():
                return None
            limit_row = int(limits[0])
            widening = -np.sign(column[limit_row]) * column[head:]
            if widening[0] < norm(widening[1:]) * (1 - 1e-15):
                return None
            t = form.offset[limits] / column[limits]
        slack = form.slack(np.zeros(form.features.shape[1]), t)
        room = slack[head] ** 2 - norm(slack[head + 1 :][~filled[head + 1 :]]) ** 2
        if slack[head] <= 0 or room <= 0:
            return None
        rows = head + np.flatnonzero(filled[head:])
        return cls(form.features[rows], slack[rows], room**0.5, rows, t, limit_row)


@dataclass(frozen=True)
class SimpleForm:
    """A form that has only bounds, the linear `rows`, and perhaps a ball.

    Attributes:
        has_bounds: Whether there are bounds that the penalty is to take. If it cannot, they are rows.
    """

    form: ConicForm
    rows: Indices
    ball: Ellipsoid | None
    has_bounds: bool

    @classmethod
    def of(cls, constraints: ConstraintSet, takes_bounds: bool = True) -> "SimpleForm | None":
        form, ball = constraints.form, None
        cones = form.cones
        if cones.sizes.size == cones.soc.size == 1:
            ball = Ellipsoid.of(form)
        if ball is None and (cones.sizes.size or form.auxiliary.shape[1]):
            return None
        is_bound = constraints.bounds.is_bound[: cones.linear] & takes_bounds
        general = ~is_bound
        is_empty = np.bincount(form.features.indices, minlength=form.offset.size)[: cones.linear] == 0
        general &= ~is_empty | (cones.shortfall(form.offset)[: cones.linear] > 0)
        if ball is not None and ball.limit_row is not None:
            general[ball.limit_row] = False
        if (rows := np.flatnonzero(general)).size > MOST_ROWS:
            return None
        return cls(form, rows, ball, bool(is_bound.any()))

    def multipliers(self, x: Floats, linear: Floats, stiffness: float) -> Multipliers:
        """Those of the linear rows, with the ball's from the weight of ‖centre − matrix·x‖²/2."""
        form, ball = self.form, self.ball
        z = linear.copy()
        if ball is None:
            return Multipliers(z, np.empty(0))
        head = form.cones.linear
        z[head + 1 :] = -stiffness * form.slack(x, ball.auxiliary)[head + 1 :]
        z[head] = norm(z[head + 1 :])
        if ball.limit_row is not None:
            z[ball.limit_row] = -(z @ form.auxiliary)[0] / form.auxiliary[ball.limit_row, 0]
        return Multipliers(z, ball.auxiliary)


def has_only_bounds(program: Program) -> bool:
    simple = SimpleForm.of(program.constraint_set, program.penalty.takes_bounds)
    return simple is not None and simple.ball is None and not simple.rows.size


def with_bounds(program: Program) -> Penalty:
    """The penalty, with the bounds among the constraints added to its own."""
    bounds, penalty = program.constraint_set.bounds, program.penalty
    return penalty.within(bounds.lower.limits, bounds.upper.limits) if bounds.is_bound.any() else penalty
