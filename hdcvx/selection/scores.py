"""The score vectors behind debiased estimates.

Coefficient j is estimated by z'y/z'Xⱼ for a score z that is nearly orthogonal to the other columns: the
residual of Xⱼ's Lasso on them. Its bias is Σ θₖ·z'Xₖ/z'Xⱼ over k ≠ j. So z is also made exactly orthogonal
to the other features that the first stage selects, which leaves only the bias from those it missed, and to
what it may have missed in favour of Xⱼ: its strongest neighbour, a contrast, or a sum of many columns.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.base.progress import progress
from hdcvx.data.design import Design
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.selection.contrasts import find_contrasts
from hdcvx.selection.controls import controls
from hdcvx.selection.nodewise import Nodewise
from hdcvx.selection.noise import Noise, Sampling
from hdcvx.solvers.solution import Settings

# Levels of the nodewise Lasso over √(2·log d/n). A feature moves on only while others can mimic its score.
_SCORE_LEVELS = 0.25 ** np.arange(1, 7)
_LEAST_ALIGNMENT = 1e-7  # of a unit score with its own column, below which it is rounding
_BEYOND_CHANCE = 1.25  # a correlation, over √(2·log d/n)
_PROXY = 4.0, 11.0  # squared t statistics, for p-values of 0.05 and 0.001
_CHUNK_ENTRIES = 1 << 19


class Scores:
    """Scores for any number of columns, given few large coefficients."""

    def __init__(
        self,
        design: Design,
        target: Floats,
        sampling: Sampling,
        forced: Indices,
        tests: int,
        settings: Settings,
        n_jobs: int | None,
    ) -> None:
        self._design, self._target, self._settings, self._n_jobs = design, target, settings, n_jobs
        self._level = (2 * math.log(max(int(np.count_nonzero(design.norms)), 2)) / sampling.size) ** 0.5
        self._contrasts = find_contrasts(design, target, tests, settings.deadline)
        self._support = controls(design, target, forced, sampling, self._contrasts, settings.deadline)
        self._space = space = ColumnSpace(design.columns(self._support))
        self.noise = Noise(sampling, space.project_out(target), space.rank, [space.basis])
        self._variance = self.noise.sigma**2 / sampling.size
        self._predictable = [j for j in self._support if _is_predictable(design, j, sampling.size)]

    def scores(self, wanted: Any) -> Iterator[tuple[Indices, Floats]]:
        """Some rows c of a sparse matrix at a time, and for each the z with which z'y estimates c'x.

        Each row has one entry. Those for which no score will do are left out.
        """
        design, deadline, features = self._design, self._settings.deadline, wanted.indices.astype(np.intp)
        nodewise, waiting = Nodewise(design, self._settings, features.size), design.norms[features] > 0
        width = max(_CHUNK_ENTRIES // design.shape[0], 1)
        for lam in self._level * _SCORE_LEVELS:
            if not (left := np.flatnonzero(waiting)).size or deadline.expired:
                return
            fits = nodewise.solve(np.array([lam]), self._n_jobs, features[left])[0]
            reach = lam * np.where(np.diff(fits.coefs.indptr) > 0, 1.0, 1 - fits.margins)
            rows = np.flatnonzero(fits.closed(1e-6))
            with progress("intervals", rows.size, "feature") as bar:
                for start in range(0, rows.size, width):
                    chunk = rows[start : start + width]
                    usable, scores = self._from_nodewise(
                        features[left[chunk]], fits.coefs[chunk], reach[chunk]
                    )
                    waiting[done := left[chunk[usable]]] = False
                    yield done, scores * wanted.data[done]
                    bar.update(chunk.size)

    def _from_nodewise(self, features: Indices, coefs: Any, reach: Floats) -> tuple[Indices, Floats]:
        """The usable scores. `reach` is each nodewise residual's largest product with another column."""
        design = self._design
        own = design.columns(features)
        residuals, neighbours = _residuals(design, features, coefs)
        scores = self._apart_from_others(residuals, features)
        removed: list[Floats] = []
        for vectors in (
            design.columns(neighbours) * (neighbours != features),
            self._hidden(features, scores),
        ):
            removed.append(reduce(_apart, removed, self._apart_from_others(vectors, features)))
            scores = _apart(scores, removed[-1])
        chosen = np.flatnonzero(np.isin(features, self._predictable))
        predictions = own[:, chosen] / design.norms[features[chosen]] - residuals[:, chosen]
        apart = self._apart_from_others(predictions, features[chosen])
        wary = _apart(scores[:, chosen], reduce(_apart, (part[:, chosen] for part in removed), apart))
        scores[:, chosen] = np.where(self._is_proxy(predictions, wary), wary, scores[:, chosen])
        lengths, alignments = _dots(residuals, residuals) ** 0.5, _dots(scores, own)
        # No other column may correlate with the score by more than noise would, nor nearly copy it.
        usable = np.flatnonzero(
            (reach <= min(self._level, 0.9) * lengths) & (np.abs(alignments) > _LEAST_ALIGNMENT * lengths)
        )
        return usable, scores[:, usable] / alignments[usable]

    def _hidden(self, features: Indices, scores: Floats) -> Floats:
        """For each score, the contrast of other columns that it follows most closely, if beyond chance.

        The nodewise Lasso passes over a contrast, whose coefficients are large, and the first stage misses
        one whose effect is modest.
        """
        design, contrasts, found = self._design, self._contrasts, np.zeros(scores.shape)
        width = max(_CHUNK_ENTRIES // max(contrasts.shape), 8)
        for start in range(0, features.size if contrasts.nnz else 0, width):
            part = slice(start, start + width)
            links = np.abs(contrasts @ design.correlate(np.ascontiguousarray(scores[:, part].T)).T)
            links[contrasts[:, features[part]].nonzero()] = 0.0
            least = _BEYOND_CHANCE * self._level * np.linalg.norm(scores[:, part], axis=0)
            for position in np.flatnonzero(links.max(axis=0) > least):
                found[:, start + position] = design.product(
                    contrasts[[links[:, position].argmax()]].toarray()[0]
                )
        return found

    def _is_proxy(self, predictions: Floats, scores: Floats) -> Mask:
        """Whether the other columns' prediction of each selected feature adds to the fit of y.

        A feature that sums many others is selected in their place, and leaves too little of any one for
        the first stage to find. Together they show. It takes more to show where the feature's own effect
        is plain from `scores`, which are orthogonal to the predictions.
        """
        own = (self._squared_t(scores) - _PROXY[0]).clip(*_PROXY)
        return self._squared_t(self._space.project_out(predictions)) > own

    def _squared_t(self, vectors: Floats) -> Floats:
        return (
            (self._target @ vectors) ** 2 / (_dots(vectors, vectors) + _LEAST_ALIGNMENT**2) / self._variance
        )

    def _apart_from_others(self, vectors: Floats, features: Indices) -> Floats:
        """The part of each vector orthogonal to every selected column but its own feature's."""
        parts = self._space.project_out(vectors).copy()
        for position in np.flatnonzero(np.isin(features, self._support)):
            alone = self._space.lift((self._support == features[position]).astype(float))
            parts[:, position] += alone * (alone @ vectors[:, position]) / (alone @ alone)
        return parts


def _is_predictable(design: Design, feature: int, n: float) -> bool:
    """Whether a column's large correlations with the others are more than chance gives.

    With more columns than rows, a Lasso fits any column well, so its fit is no sign of that.
    """
    others = (design.norms > 0) & (np.arange(design.shape[1]) != feature)
    products = design.correlate(design.columns(np.array([feature]))[:, 0] / design.norms[feature])
    excess = (n * (products[others] / design.norms[others]) ** 2 - 4).clip(0)
    # The excess of a χ² variable over 4 has mean 0.08 and a standard deviation near 0.52.
    return bool(excess.sum() > 0.08 * excess.size + 2 * 0.52 * excess.size**0.5)


def _apart(vectors: Floats, others: Floats) -> Floats:
    """The part of each vector that is orthogonal to its own one of the others, unless that is rounding."""
    sizes = _dots(others, others)
    return vectors - others * (_dots(others, vectors) / np.where(sizes > _LEAST_ALIGNMENT**2, sizes, np.inf))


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
