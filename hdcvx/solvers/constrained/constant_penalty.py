"""Whether the constraints leave the penalty nothing to choose, as on the simplex."""

import numpy as np
from scipy.sparse.linalg import lsmr

from hdcvx.program import Program


def is_penalty_constant(program: Program) -> bool:
    """True if bounds fix each sign, which makes the penalty linear, and the equalities fix its value."""
    constraints, penalty = program.constraint_set, program.penalty
    form, bounds = constraints.form, constraints.bounds
    is_l1 = penalty.is_separable or (penalty.sequence is not None and not np.ptp(penalty.sequence))
    if not (form.cones.zero and is_l1):
        return False
    lower, upper = penalty.project(bounds.lower.limits), penalty.project(bounds.upper.limits)
    moving = lower < upper
    if ((lower < 0) & (upper > 0) & (penalty.weights > 0)).any():
        return False
    slope = (penalty.weights * np.where(lower >= 0, 1.0, -1.0))[moving]
    rows = np.setdiff1d(np.arange(form.cones.zero), form.auxiliary.indices)
    if not rows.size or not slope.any():
        return False
    # Dividing by the slope makes the test the same in any units.
    sizes = np.where(slope, np.abs(slope), np.abs(slope).max())
    equalities = form.features[rows][:, np.flatnonzero(moving)].multiply(1 / sizes).T.tocsr()
    combination = lsmr(
        equalities, np.sign(slope), atol=1e-15, btol=1e-15, maxiter=20 + 4 * min(rows.size, 100)
    )[0]
    return bool(np.abs(equalities @ combination - np.sign(slope)).max() < 1e-12)
