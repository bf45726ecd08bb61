"""Constraints as matrices and cones, so that restricting them to a working set is slicing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.constraints.cones import Cones


@dataclass(frozen=True, slots=True)
class Multipliers:
    """What a solver finds besides x and the dual point.

    Attributes:
        z: One multiplier for each row of the conic form.
        auxiliary: The values of its variables t.
    """

    z: Floats
    auxiliary: Floats


@dataclass(frozen=True)
class ConicForm:
    """The x for which some t puts the slack h − Fx − Ht in the cones.

    Any z in the dual cone with H'z = 0 proves that (F'z)'x ≤ h'z on this set.

    Attributes:
        features: F, in compressed columns.
        auxiliary: H, in compressed columns.
        offset: h.
    """

    features: Any
    auxiliary: Any
    offset: Floats
    cones: Cones

    @cached_property
    def _transposed(self) -> Any:
        return self.features.T

    def force(self, z: Floats) -> Floats:
        return self._transposed @ z

    @cached_property
    def _magnitudes(self) -> Any:
        return abs(self._transposed)

    def force_error(self, z: Floats) -> Floats:
        return self._magnitudes @ (4 * EPS * np.abs(z))

    def slack(self, x: Floats, t: Floats) -> Floats:
        slack = self.offset - self.features @ x
        return slack - self.auxiliary @ t if t.size else slack

    def no_multipliers(self) -> Multipliers:
        return Multipliers(np.zeros(self.offset.size), np.zeros(self.auxiliary.shape[1]))

    def restrict(self, features: Indices) -> "ConicForm":
        """With the other features at zero. Every row stays, so multipliers carry over."""
        return ConicForm(self.features[:, features], self.auxiliary, self.offset, self.cones)

    def with_inequalities(self, matrix: Any, offset: Floats) -> "ConicForm":
        """With the rows matrix·x ≤ offset, which follow the other linear rows."""
        cut, padding = self.cones.linear, sparse.csc_array((offset.size, self.auxiliary.shape[1]))
        features, auxiliary = (
            sparse.vstack([old[:cut], new, old[cut:]], format="csc")
            for old, new in ((self.features, matrix), (self.auxiliary, padding))
        )
        cones = replace(self.cones, nonneg=self.cones.nonneg + offset.size)
        return ConicForm(features, auxiliary, np.insert(self.offset, cut, offset), cones)

    def cvxpy(self, x: Any, elastic: bool = False) -> "Statement":
        """The constraints on x, a CVXPY expression or an array. If `elastic`, every row may miss."""
        import cvxpy as cp

        cones, matrix = self.cones, sparse.hstack([self.features, self.auxiliary], format="csr")
        sizes = row_sizes(matrix)
        # A working set leaves most rows empty, and an empty row that holds has no multiplier.
        idle = (sizes == 0) & (self.offset == 0)
        idle[cones.zero : cones.linear] |= ((sizes == 0) & (self.offset > 0))[cones.zero : cones.linear]
        idle[cones.heads] = idle[cones.heads + 1] = idle[cones.starts[cones.soc.size] :] = False
        scales = np.ones(sizes.size)
        scales[: cones.linear] = (sizes + (sizes == 0))[: cones.linear]
        distant = slice(cones.zero, cones.linear)  # such as θ ≤ 1e30, which would wreck a solver's scaling
        scales[distant] = np.maximum(scales[distant], 1e-3 * self.offset[distant])
        kept = np.flatnonzero(~idle)
        matrix, offset = (sparse.diags_array(1 / scales) @ matrix)[kept], (self.offset / scales)[kept]

        count = self.auxiliary.shape[1]
        t = cp.Variable(count) if count else None
        miss = cp.Variable(kept.size) if elastic and kept.size else None
        point = x if t is None else cp.hstack([x, t])

        def slack(rows: Indices) -> Any:
            exact = cp.Constant(offset[rows]) - matrix[rows] @ point
            return exact if miss is None else exact + miss[rows]

        constraints, read = cones.keeping(~idle).cvxpy(slack)

        def multipliers() -> Multipliers:
            found, duals = self.no_multipliers(), read()
            if duals is not None:
                found.z[kept] = duals / scales[kept]
            if t is not None and t.value is not None:
                found.auxiliary[:] = t.value
            return found

        return Statement(constraints, cp.Constant(0.0) if miss is None else cp.norm2(miss), multipliers)


@dataclass(frozen=True)
class Statement:
    """A conic form in CVXPY.

    Attributes:
        distance: The norm of what the rows miss by.
        multipliers: Reads them after a solve. What the solver did not give is zero.
    """

    constraints: list[Any]
    distance: Any
    multipliers: Callable[[], Multipliers]


def row_sizes(matrix: Any) -> Floats:
    """The largest magnitude in each row of a sparse matrix."""
    entries, sizes = matrix.tocoo(), np.zeros(matrix.shape[0])
    np.maximum.at(sizes, entries.row, np.abs(entries.data))
    return sizes
