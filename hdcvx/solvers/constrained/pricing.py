"""Multipliers that are fair to the features outside a working set."""

from dataclasses import replace

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.constraints.form import Multipliers
from hdcvx.program import Program
from hdcvx.solvers.constrained.simple_form import SimpleForm


def has_fair_multipliers(program: Program) -> bool:
    """A working set determines those of a few rows and a ball, and bounds have theirs in closed form."""
    return program.constraints is None or SimpleForm.of(program.constraints) is not None


def fair_multipliers(
    program: Program, x: Floats, given: Multipliers, correlation: Floats, deadline: Deadline
) -> Multipliers:
    """The multipliers of one proximal gradient step under the constraints, which needs no X.

    A working set leaves the multipliers of constraints on the other features undetermined, and arbitrary
    ones accuse features that are rightly zero. Under these, a feature violates only if the step moves it.
    """
    import cvxpy as cp

    form = program.constraint_set.form
    penalty = program.penalty.minorant(x, correlation - form.force(given.z))
    size = float(np.abs(correlation).max()) or 1.0
    with conic.LOCK:
        moved = cp.Variable(x.size)
        statement, (value, defining) = form.cvxpy(moved), penalty.cvxpy(moved)
        objective = cp.sum_squares(moved) / 2 - (x + correlation / size) @ moved + value / size
        problem = cp.Problem(cp.Minimize(objective), [*statement.constraints, *defining.values()])
        if not conic.run(problem, "CLARABEL", deadline=deadline).has_point:
            return given
    return replace(given, z=size * statement.multipliers().z)
