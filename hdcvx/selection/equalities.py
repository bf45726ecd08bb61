"""A model's linear equality constraints, used to eliminate coefficients."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask
from hdcvx.base.limits import require_dense
from hdcvx.data.design import Design
from hdcvx.fitting.task import Task

_ROUNDING = 1e-12
_REWEIGHTINGS = 4
_RELUCTANCE = 1e-7  # how much worse a pivot may be, to spare a feature that should stay free


class Equalities:
    """The equations that the constraints state for the coefficients alone.

    They are held in the user's units, as normals·(factors·x) = values, since there their rank is plain.
    """

    def __init__(self, task: Task) -> None:
        self._design, self._all_factors = task.data.design, task.data.units.factors
        self._features, matrix, values = _stated(task)
        self._factors = self._all_factors[self._features]
        sizes = np.linalg.norm(matrix / self._factors, axis=1)
        self._normals, self._values = _orthonormal(matrix / self._factors / sizes[:, None], values / sizes)

    def solutions_on(self, support: Indices) -> tuple[Floats, Any]:
        """One solution that is zero off this sorted support, and an orthonormal basis of the ways from it."""
        matrix = np.zeros((self._values.size, support.size))
        matrix[:, np.isin(support, self._features)] = self._normals[:, np.isin(self._features, support)]
        normals, values = _orthonormal(matrix, self._values)
        if not (count := values.size):
            return np.zeros(support.size), sparse.eye_array(support.size, format="csr")
        basis, triangle = np.linalg.qr((normals * self._all_factors[support]).T, mode="complete")
        return basis[:, :count] @ np.linalg.solve(triangle[:count].T, values), basis[:, count:]

    @cached_property
    def _merits(self) -> Floats:
        """Each feature's worth as a pivot. A pivot's column enters the others, so a quiet one is best.

        Only the part of a column that the equations leave free counts, since the rest is arbitrary, as the
        total by which log abundances are normalised is.
        """
        design, normals, x = self._design, self._normals, np.zeros(self._design.shape[1])
        merits, arbitrary = np.ones(self._features.size), np.empty((design.shape[0], len(normals)))
        for _ in range(_REWEIGHTINGS):  # or one loud column would pass for the arbitrary part of all
            for mix, image in zip(np.linalg.pinv((normals * merits).T) * merits, arbitrary.T, strict=True):
                x[self._features] = mix / self._factors
                image[:] = design.product(x)
            parts = (
                design.columns(self._features[at]) / self._factors[at] - arbitrary @ normals[:, at]
                for at in design.chunks(np.arange(merits.size))
            )
            spreads = np.concatenate([np.linalg.norm(part, axis=0) for part in parts])
            merits = 1 / np.maximum(spreads / (spreads.max() or 1.0), _ROUNDING)
        # Keep their order, but within a range that leaves pivots safe and lets reluctance prevail.
        return np.exp(4 * np.tanh(np.log(merits / np.median(merits)) / 4))

    def eliminate(self, spared: Mask) -> tuple[Design, Indices, Any, Floats]:
        """Solve for one feature an equation, where possible not a spared one, so that x = origin + E·u.

        Returns:
            The design A·E, the feature of each of its columns, the sparse matrix E, and the origin.
        """
        d, count = self._design.shape[1], self._values.size
        origin = np.zeros(d)
        if not count:
            return self._design, np.arange(d), sparse.eye_array(d, format="csr"), origin
        normals = self._normals
        merits = self._merits * np.where(spared[self._features], _RELUCTANCE, 1.0)
        order = linalg.qr(normals * merits, mode="r", pivoting=True)[1]
        first, rest = order[:count], order[count:]
        solved = np.linalg.solve(normals[:, first], np.column_stack([self._values, normals[:, rest]]))
        links = np.where(np.abs(solved[:, 1:]) > _ROUNDING, solved[:, 1:], 0.0)
        pivots = self._features[first]
        free, origin[pivots] = np.setdiff1d(np.arange(d), pivots), solved[:, 0] / self._factors[first]
        rows, columns = links.nonzero()
        entries = -links[rows, columns] * self._factors[rest[columns]] / self._factors[first[rows]]
        places = np.r_[free, pivots[rows]], free.searchsorted(np.r_[free, self._features[rest[columns]]])
        expansion = sparse.csc_array((np.r_[np.ones(free.size), entries], places), (d, free.size))
        reduced = _Combined(self._design, expansion)
        return reduced, free, reduced.expansion.tocsr(), origin


def _orthonormal(matrix: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Equations with orthonormal rows and the same solutions, from rows of norm at most 1."""
    left, weights, right = np.linalg.svd(matrix, full_matrices=False)
    kept = weights > _ROUNDING
    return right[kept], values @ left[:, kept] / weights[kept]


def _stated(task: Task) -> tuple[Indices, Floats, Floats]:
    """The features in the equations, their coefficients and the right-hand sides, with no empty equation."""
    if task.program.constraints is None:
        return NO_INDICES, np.empty((0, 0)), np.empty(0)
    form = task.program.constraints.form
    rows, auxiliary = form.features[: form.cones.zero], form.auxiliary[: form.cones.zero]
    features = np.flatnonzero(abs(rows).sum(axis=0))
    require_dense((form.cones.zero, features.size), "solving the equality constraints", "State fewer.")
    matrix, values = rows[:, features].toarray(), form.offset[: form.cones.zero]
    if auxiliary.nnz:  # only combinations of equations in which other variables cancel say anything of x
        mixes = linalg.null_space(auxiliary.toarray().T).T
        mixes[np.abs(mixes) < _ROUNDING] = 0.0
        mixed = mixes @ matrix
        matrix, values = (
            mixed * (np.abs(mixed) > _ROUNDING * (np.abs(mixes) @ np.abs(matrix))),
            mixes @ values,
        )
    return features, matrix[matrix.any(axis=1)], values[matrix.any(axis=1)]


class _Combined(Design):
    """Combinations of a design's columns, scaled to norm 1, or to zero where they cancel."""

    def __init__(self, design: Design, expansion: Any) -> None:
        self._design, self.expansion = design, expansion
        self.shape = design.shape[0], expansion.shape[1]
        self.norms = np.ones(self.shape[1])
        chunks = self.chunks(np.arange(self.shape[1]))
        sizes = np.concatenate([[], *(np.linalg.norm(self.columns(chunk), axis=0) for chunk in chunks)])
        self.norms = 1.0 * (sizes > design.rounding * (design.norms @ abs(expansion)))
        self.expansion = expansion @ sparse.diags_array(1 / np.where(self.norms, sizes, 1.0), format="csc")

    def columns(self, features: Indices) -> Floats:
        part = self.expansion[:, features]
        used = np.unique(part.indices)
        return np.asfortranarray(self._design.columns(used) @ part[used]) * self.norms[features]

    def _correlate(self, residuals: Floats) -> Floats:
        return self._design.correlate(residuals) @ self.expansion * self.norms

    def product(self, x: Floats) -> Floats:
        return self._design.product(self.expansion @ (x * self.norms))
