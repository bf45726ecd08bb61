"""Least squares with any penalty that has a proximal map and faces, however ill-conditioned the columns.

The proximal point method adds ‖x − centre‖²/(2σ). Then x is a function of the dual point, one proximal step
from the centre, and the dual is smooth. Newton's method maximises it, with the step's Jacobian read from the
face that it lands on (Li, Sun and Toh's semismooth Newton method). σ grows until the polish can finish.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.block import Block
from hdcvx.program import Program
from hdcvx.solvers.polish import EXACT, polish
from hdcvx.solvers.subsolver import Step, Subsolver

_STEPS = 10.0 ** np.arange(1, 17)  # σ
_MOST_NEWTON_STEPS = 50
_QR_ENTRIES = 4_000_000  # between looks at the clock
_NEAR = 1e-3  # a gap at which the face is likely to be the right one


class DualNewton(Subsolver):
    batches, may_fail = False, True

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        (whole,) = programs
        columns, loss = block.dense(), whole.loss
        if len(columns) > 2 * block.size:  # any square root of the Gram matrix gives the same fits
            triangle, rows = np.empty((0, block.size + 1)), max(2 * block.size, _QR_ENTRIES // block.size)
            for start in range(0, len(columns), rows):
                if start and deadline.expired:
                    return Step.least_squares(whole, block, x[None])
                part = np.column_stack([columns[start : start + rows], whole.target[start : start + rows]])
                triangle = np.asarray(np.linalg.qr(np.vstack([triangle, part]), mode="r"))
            columns, loss = triangle[:, :-1], whole.radial_loss.with_target(triangle[:, -1])
        program = replace(whole, loss=loss, constraints=None).restrict(block.features, columns)
        return Step.least_squares(whole, block, _minimise(program, columns, x, deadline).x[None])


def _minimise(program: Program, columns: Floats, x: Floats, deadline: Deadline) -> PrimalDual:
    best, dual = assess(program, x, deadline=deadline), program.residual(x)
    for step in _STEPS:
        if best.closed(EXACT / 100) or deadline.expired:
            break
        x, dual = _proximal_point(program, columns, x, dual, step, deadline)
        pair = assess(program, x, deadline=deadline)
        if pair.closed(_NEAR) or step > 1e3:
            pair = polish(program, pair, EXACT, deadline, persist=False)
        best = pair.or_better(best)
        if best.closed(EXACT):
            break
    return best


def _proximal_point(
    program: Program, columns: Floats, centre: Floats, dual: Floats, step: float, deadline: Deadline
) -> tuple[Floats, Floats]:
    """x and the dual point, near enough to their optimum for the next step to gain from them."""
    penalty, target, correlation = program.penalty, program.target, dual @ columns
    x = penalty.proximal_step(centre, correlation, step)
    for _ in range(_MOST_NEWTON_STEPS):
        ascent = target - columns @ x - dual
        moved = norm((x - centre) * penalty.metric**0.5)
        if norm(ascent) <= 0.01 * moved / step + rounding_of(norm(x)) or deadline.expired:
            break
        way = _newton_direction(program, columns, x, step, ascent)
        change, length, slope = way @ columns, 1.0, float(way @ ascent)
        while True:  # the dual is concave, so it rises for as long as its slope along the way is positive
            x = penalty.proximal_step(centre, correlation + length * change, step)
            left = float(way @ (target - dual - length * way) - change @ x)
            if left >= -0.1 * slope or length < 1e-12:
                break
            length *= min(max(slope / (slope - left), 0.3), 0.9)
        dual, correlation = dual + length * way, correlation + length * change
        if length < 1e-12 or length * norm(way) <= rounding_of(0.0) * norm(dual):
            break
    return x, dual


def _newton_direction(program: Program, columns: Floats, x: Floats, step: float, ascent: Floats) -> Floats:
    """Solve (I + C·D⁻¹·C')·way = ascent, for the face's columns C and Hessian D, in the smaller space."""
    face, metric = program.penalty.face(x), program.penalty.metric * np.ones(x.size)
    if not face.slope.size:
        return ascent
    merged, diagonal = (
        face.merge(columns[:, face.features]),
        face.merge(face.loadings * metric[face.features]),
    )
    if merged.shape[1] <= len(merged):
        system = merged.T @ merged
        if face.curvature is not None:
            system += (face.curvature.T @ face.curvature).toarray()
        system.flat[:: len(system) + 1] += diagonal / step + rounding_of(0.0) * system.diagonal()
        return ascent - merged @ np.linalg.solve(system, ascent @ merged)
    if face.curvature is None:
        softened = (merged * (step / diagonal)).T
    else:
        hessian = face.curvature.T @ face.curvature
        hessian += sparse.diags_array(diagonal / step + rounding_of(0.0) * hessian.diagonal())
        softened = splu(hessian.tocsc()).solve(merged.T)
    system = merged @ softened
    system.flat[:: len(system) + 1] += 1 + rounding_of(0.0) * system.diagonal()
    return np.asarray(np.linalg.solve(system, ascent), np.float64)
