"""Solves the linear optimality conditions of a face."""

from typing import Any

import numpy as np
import qdldl
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from hdcvx.base.arrays import Floats
from hdcvx.constraints.form import row_sizes

_REFINEMENTS = 40


def solve_saddle(
    matrix: Any,
    hessians: tuple[Any, Floats],
    sides: tuple[Floats, Floats],
    start: tuple[Floats, Floats],
    least: Floats,
) -> tuple[Floats, Floats]:
    """(w, λ) with Qw + R'λ and Rw − Dλ equal to the two sides, for the matrices R and Q and the diagonal D.

    The system is often singular. A regularised factor, with refinement, then stays near the start.
    Rows are scaled to size 1, but none as if it were smaller than `least`: it may be mere rounding.
    """
    (curvature, softness), multipliers = hessians, start[1].copy()
    sizes = np.maximum(row_sizes(matrix), np.maximum(np.sqrt(softness), least))
    rows = np.flatnonzero(sizes)
    scales, count = 1 / sizes[rows], curvature.shape[0]
    if not count + rows.size:
        return start
    scaled = sparse.diags_array(scales) @ matrix[rows]
    blocks = (
        [curvature, scaled.T],
        [scaled, sparse.diags_array(-softness[rows] * scales**2)],
    )
    system = sparse.block_array(blocks, format="csc")
    signs = np.where(np.arange(count + rows.size) < count, 1.0, -1.0)
    if signs.size**2 < 200_000 + 30 * system.nnz:
        dense = system.toarray()
        dense.flat[:: signs.size + 1] += 1e-10 * signs
        factor = lu_factor(dense, overwrite_a=True, check_finite=False)

        def solve(vector: Floats) -> Floats:
            return lu_solve(factor, vector, check_finite=False)
    else:  # pivoting would fill a large system in, and without it the shift must be greater
        solve = qdldl.Solver(sparse.csc_matrix(system + sparse.diags_array(1e-7 * signs))).solve

    side = np.concatenate([sides[0], sides[1][rows] * scales])
    point = np.concatenate([start[0], multipliers[rows] / scales])
    residual = side - system @ point
    for _ in range(_REFINEMENTS):
        moved = point + solve(residual)
        left = side - system @ moved
        if not np.abs(left).max() < 0.9 * np.abs(residual).max():
            break
        point, residual = moved, left
    multipliers[rows] = point[count:] * scales
    return point[:count], multipliers
