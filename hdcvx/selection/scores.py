"""The score vectors behind debiased estimates.

Coefficient j is estimated by z'y/z'Xⱼ for a score z that is nearly orthogonal to the other columns: the
residual of Xⱼ's Lasso on them. Its bias is Σ θₖ·z'Xₖ/z'Xⱼ over k ≠ j. So z is also made exactly orthogonal
to the other features that a square-root Lasso selects, which leaves only the bias from those it missed,
and to Xⱼ's strongest neighbour, which it may have missed in favour of Xⱼ.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.base.deadline import OutOfTime
from hdcvx.base.progress import progress
from hdcvx.data.design import Design
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.fitting.task import Task
from hdcvx.models.losses import Root, Squared
from hdcvx.models.program import Program
from hdcvx.penalties.l1 import L1
from hdcvx.selection.full_model import residual_freedom
from hdcvx.selection.ladder import forced_features, support_of
from hdcvx.selection.nodewise import Nodewise
from hdcvx.solvers.routes import solve_program
from hdcvx.solvers.solution import Settings

# Levels of the nodewise Lasso over √(2·log d/n). A feature moves on only while others can mimic its score.
_SCORE_LEVELS = 0.25 ** np.arange(1, 7)
_LEAST_ALIGNMENT = 1e-7  # of a unit score with its own column, below which it is rounding
_CHUNK_ENTRIES = 1 << 19


class Scores:
    """Starts from a pilot fit on standardised columns, which finds the large coefficients and the noise.

    Attributes:
        sigma: The noise level, in the solvers' units.
        freedom: The degrees of freedom of that estimate.
    """

    def __init__(self, task: Task, sigma: float | None, settings: Settings) -> None:
        data, norms, n = task.data, task.data.design.norms, task.data.units.sample_size
        self._data, self._settings = data, settings
        self._level = (2 * math.log(max(int(np.count_nonzero(norms)), 2)) / n) ** 0.5
        penalty = L1(self._level * (sigma or 1.0), np.where(norms > 0, norms * ~forced_features(task), 1.0))
        program = Program(data.design, data.target, data.correlation, Squared() if sigma else Root(), penalty)
        pilot = solve_program(program, settings)
        self._support = support_of(pilot)
        self._space = ColumnSpace(data.design.columns(self._support))
        refit = norm(self._space.project_out(data.target))
        self.freedom = math.inf if sigma else residual_freedom(task, self._space.rank, refit)
        # Shrinkage inflates the square-root Lasso's own estimate, and selection deflates its refit's.
        self.sigma = sigma or (pilot.bound.residual_norm + refit) / 2 * (n / self.freedom) ** 0.5

    def estimates(self, features: Indices, n_jobs: int | None) -> tuple[Floats, Floats]:
        """Coefficients and their standard errors, which are NaN and infinite where no score will do."""
        estimates, errors = np.full(features.size, np.nan), np.full(features.size, np.inf)
        with suppress(OutOfTime):
            self._fill(features, n_jobs, estimates, errors)
        return estimates, errors

    def _fill(self, features: Indices, n_jobs: int | None, estimates: Floats, errors: Floats) -> None:
        design, deadline = self._data.design, self._settings.deadline
        nodewise = Nodewise(design, self._settings, features.size)
        left, width = np.flatnonzero(design.norms[features]), max(_CHUNK_ENTRIES // design.shape[0], 1)
        for lam in self._level * _SCORE_LEVELS:
            if not left.size or deadline.expired:
                break
            fits = nodewise.solve(np.array([lam]), n_jobs, features[left])[0]
            reach = lam * np.where(np.diff(fits.coefs.indptr) > 0, 1.0, 1 - fits.margins)
            rows = np.flatnonzero(fits.closed(1e-6))
            with progress("intervals", rows.size, "feature") as bar:
                for start in range(0, rows.size, width):
                    if deadline.expired:
                        break
                    chunk = rows[start : start + width]
                    found = self._from_nodewise(features[left[chunk]], fits.coefs[chunk], reach[chunk])
                    estimates[left[chunk]], errors[left[chunk]] = found
                    bar.update(chunk.size)
            left = left[np.isinf(errors[left])]

    def _from_nodewise(self, features: Indices, coefs: Any, reach: Floats) -> tuple[Floats, Floats]:
        """`reach` is the largest inner product of each nodewise residual with another column."""
        design = self._data.design
        own = design.columns(features)
        residuals, neighbours = _residuals(design, features, coefs)
        scores = self._apart_from_others(residuals, features)
        rivals = self._apart_from_others(design.columns(neighbours), features)
        sizes = _dots(rivals, rivals)
        distinct = (neighbours != features) & (sizes > _LEAST_ALIGNMENT**2)
        scores = scores - rivals * (_dots(rivals, scores) / np.where(distinct, sizes, np.inf))
        lengths, alignments = _dots(residuals, residuals) ** 0.5, _dots(scores, own)
        # No other column may correlate with the score by more than noise would, nor nearly copy it.
        usable = (reach <= min(self._level, 0.9) * lengths) & (
            np.abs(alignments) > _LEAST_ALIGNMENT * lengths
        )
        alignments[~usable] = np.nan
        errors = (
            self.sigma * (_dots(scores, scores) / self._data.units.sample_size) ** 0.5 / np.abs(alignments)
        )
        return self._data.target @ scores / alignments, np.where(usable, errors, np.inf)

    def _apart_from_others(self, vectors: Floats, features: Indices) -> Floats:
        """The part of each vector orthogonal to every selected column but its own feature's."""
        parts = self._space.project_out(vectors).copy()
        for position in np.flatnonzero(np.isin(features, self._support)):
            alone = self._space.lift((self._support == features[position]).astype(float))
            parts[:, position] += alone * (alone @ vectors[:, position]) / (alone @ alone)
        return parts


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)


def _residuals(design: Design, nodes: Indices, coefs: Any) -> tuple[Floats, Indices]:
    """Each node's residual, and the column with its largest coefficient, or else the node itself."""
    residuals, neighbours, x = (
        np.empty((nodes.size, design.shape[0])),
        nodes.copy(),
        np.zeros(design.shape[1]),
    )
    for row, node in enumerate(nodes):
        entries = slice(*coefs.indptr[row : row + 2])
        features, values = np.append(coefs.indices[entries], node), coefs.data[entries]
        x[features] = np.append(-values, 1.0) / design.norms[features]
        residuals[row], neighbours[row] = design.product(x), features[np.append(np.abs(values), 0.0).argmax()]
        x[features] = 0.0
    return residuals.T, neighbours
