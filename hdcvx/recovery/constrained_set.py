"""What the user's constraints and their multipliers add to the description of the solution set.

Rows with auxiliary variables, and cones other than linear and second-order ones, are left out. That can
only enlarge the set.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.limits import require_dense
from hdcvx.certificates.gap import PrimalDual
from hdcvx.constraints.form import ConicForm, row_sizes
from hdcvx.penalties.face import Polyhedron

_FORCE = 1e-4  # of the largest multiplier: one this large is no solver's rounding
# A direction read from a solution is known to few digits. At this weight its error counts as rounding.
_ROUGH = 1e-8


def within_constraints(
    tied: Polyhedron, form: ConicForm, best: PrimalDual, z: Floats
) -> tuple[Polyhedron, Floats]:
    """The polyhedron with the linear inequalities as walls, and rows whose value no solution can change.

    Those are the equalities, the inequalities with a multiplier, and the directions across a cone with one.
    """
    face, cones, x = tied.face, form.cones, best.x
    matrix, slack = sparse.csr_array(form.features @ face.basis(x.size)), form.offset - form.features @ x
    sizes, positions, is_plain = row_sizes(matrix), np.arange(z.size), row_sizes(form.auxiliary) == 0
    # A multiplier is known only to the root of the gap.
    least_force = max(_FORCE * np.abs(z * sizes).max(initial=_FORCE), (2 * best.gap) ** 0.5)
    linear = (positions < cones.linear) & (sizes > 0) & is_plain
    is_held = (positions < cones.zero) | (z * sizes > least_force)
    scales = 1 / (sizes + (sizes == 0))
    scaled = sparse.diags_array(scales) @ matrix
    walls = -scaled[np.flatnonzero(linear & ~is_held)]
    shape = int(np.count_nonzero((sizes > 0) & (is_held | ~linear))), face.slope.size
    require_dense(shape, "the set of tied features", "Use a larger lam, or a ridge term.")
    held = [scaled[np.flatnonzero(linear & is_held)].toarray()]
    for head, end in pairwise(cones.starts[: cones.soc.size + 1]):
        tail = np.arange(head + 1, end)
        moving, size = tail[sizes[tail] > 0], sizes[tail].max(initial=0.0)
        if is_plain[tail].all() and z[head] * size > least_force:
            rows = matrix[moving].toarray() / size
            if sizes[head] or not is_plain[head]:  # the slack keeps its direction, but may change in length
                along = z[moving] / norm(z[tail]) if z[tail].any() else z[moving]
                rows -= np.outer(along, along @ rows)
            held.append(_ROUGH * rows)
    floors = np.concatenate([tied.floors, walls @ face.values(x) - (slack * scales)[linear & ~is_held]])
    return replace(tied, walls=sparse.vstack([tied.walls, walls], format="csr"), floors=floors), np.vstack(
        held
    )
