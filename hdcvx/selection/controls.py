"""The first stage of debiasing: which features have effects large enough to bias the others' estimates.

It is forward selection by least squares, with four changes:

- Correlated features whose effects cancel show nothing one at a time, so their contrast is a candidate too.
- A step counts only as far as independent units bear it out, or outliers and groups are fitted away.
- The search looks some steps past its best model, since many effects hide each other.
- Each selected feature is barred in turn, and whatever does nearly as well in its place is kept too.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.base.deadline import Deadline
from hdcvx.data.design import Design
from hdcvx.selection.noise import EXACT, Sampling

_SHORTLIST = 8  # candidates whose evidence is checked unit by unit
_LOOKAHEAD = 10
_NEW = 1e-10  # the squared length that a candidate of norm 1 must have outside the model
_MOST_RESTARTS = 16  # a feature that stands in for others is among the first to enter


def controls(
    design: Design, target: Floats, forced: Indices, sampling: Sampling, contrasts: Any, deadline: Deadline
) -> Indices:
    """The sorted features to adjust every estimate for. They include the forced ones that vary."""
    search = _Search(design, target, sampling, contrasts, deadline)
    forced = forced[design.norms[forced] > 0].tolist()
    search.start(forced)
    found = search.extend()[0]
    kept, rss = [*forced, *found], search.start([*forced, *found])
    for feature in found[:_MOST_RESTARTS] if rss > EXACT**2 else ():
        if deadline.expired:
            break
        without = search.start([*forced, *(other for other in found if other != feature)], barred=feature)
        own = search.freedom * math.log(without / rss) - search.cost
        others, worth = search.extend()
        if worth > own - search.cost and 2 * len({*kept, *others}) <= sampling.size:
            kept += others
    return np.unique(np.array(kept, dtype=np.intp))


class _Search:
    """A growing model, and the candidates to enter it: single columns and contrasts, each of norm 1.

    Evidence and costs are in units of twice a log likelihood. The best of d candidates that are noise
    has evidence near 2·log d, so a step costs that, and 2 more for each of its columns.
    """

    def __init__(
        self, design: Design, target: Floats, sampling: Sampling, contrasts: Any, deadline: Deadline
    ) -> None:
        self._design, self._target, self._sampling, self._deadline = design, target, sampling, deadline
        singles = sparse.diags_array(1 / np.where(design.norms > 0, design.norms, np.inf), format="csr")
        self._candidates = sparse.vstack([singles, contrasts], format="csr")
        self._sizes = np.diff(self._candidates.indptr)
        self._marginal = self._candidates @ design.correlate(target)
        self.cost = 2 * math.log(max(int(np.count_nonzero(design.norms)), 2)) + 2

    @property
    def freedom(self) -> float:
        return self._sampling.size - self._basis.shape[1] - 2

    def start(self, features: list[int], barred: int = -1) -> float:
        """Begin again from these features, never to add the barred one. Gives the squared residual."""
        self._basis, self._residual = np.empty((self._target.size, 0)), self._target
        self._correlations, self._spent = self._marginal.copy(), float(self._sampling.rows.centred)
        self._lengths = 1.0 * (self._sizes > 0)  # squared, of each candidate's part outside the model
        entries = np.flatnonzero(self._candidates.indices == barred)
        self._lengths[self._candidates.indptr.searchsorted(entries, side="right") - 1] = 0.0
        self._add(np.array(features, dtype=np.intp))
        return float(self._residual @ self._residual)

    def extend(self) -> tuple[list[int], float]:
        """The features of the best run of further steps, and their evidence less their cost."""
        path: list[int] = []
        length, total, most, misses = 0, 0.0, 0.0, 0
        while misses < _LOOKAHEAD and total > most - self.cost and (step := self._best_step()):
            self._add(step[0])
            path += [feature for feature in step[0].tolist() if feature not in path]
            total, misses = total + step[1], misses + 1
            if total > most:
                length, most, misses = len(path), total, 0
        return path[:length], most

    def _outside(self, vectors: Floats) -> Floats:
        for _ in range(2):
            vectors = vectors - self._basis @ (self._basis.T @ vectors)
        return vectors

    def _add(self, features: Indices) -> None:
        for part in self._design.chunks(features):
            vectors, values, _ = np.linalg.svd(self._outside(self._design.columns(part)), full_matrices=False)
            if not (directions := vectors[:, values > EXACT]).size:
                continue
            links = self._candidates @ self._design.correlate(np.ascontiguousarray(directions.T)).T
            along = self._residual @ directions
            self._basis = np.column_stack([self._basis, directions])
            self._residual = self._residual - directions @ along
            self._correlations -= links @ along
            self._lengths -= (links**2).sum(axis=1)
            self._spent += self._sampling.units_spent(directions).sum()

    def _best_step(self) -> tuple[Indices, float] | None:
        """The features of the best candidate, and its evidence less its cost."""
        sampling, residual, candidates = self._sampling, self._residual, self._candidates
        if norm(residual) < EXACT or self._deadline.expired:
            return None
        explained = self._correlations**2 / np.where(self._lengths > _NEW, self._lengths, np.inf)
        evidence = -self.freedom * np.log1p(-np.minimum(explained / (residual @ residual), 1 - EXACT))
        evidence[2 * (self._basis.shape[1] + self._sizes) > sampling.size] = 0.0  # half the rows stay free
        costs = self.cost + 2 * (self._sizes - 1)
        listed = np.argpartition(costs - evidence, min(_SHORTLIST, evidence.size - 1))[:_SHORTLIST]
        if not (listed := np.sort(listed[evidence[listed] > 0])).size:
            return None
        evidence, entries = evidence[listed], [slice(*candidates.indptr[i : i + 2]) for i in listed]
        if sampling.robust:
            columns = [self._design.columns(candidates.indices[at]) @ candidates.data[at] for at in entries]
            evidence = np.minimum(evidence, self._robust_evidence(self._outside(np.column_stack(columns))))
        worths = evidence - costs[listed]
        return candidates.indices[entries[worths.argmax()]], float(worths.max())

    def _robust_evidence(self, directions: Floats) -> Floats:
        """The evidence of each direction's t statistic, with the variance taken unit by unit."""
        sampling, directions = self._sampling, directions / np.linalg.norm(directions, axis=0)
        along = self._residual @ directions
        left = self._residual[:, None] - along * directions
        pooled = (left**2).sum(axis=0) / sampling.size + EXACT**2
        variances = np.maximum(sampling.sum_of_squares(directions * left), pooled)
        spare = np.maximum(sampling.units - self._spent - sampling.units_spent(directions), 0.0)
        # A Gaussian column has the carriers of a third of its rows, and should lose nothing by that.
        carriers = 1 / sampling.sum_of_squares(directions**2)
        freedom = np.maximum(np.minimum(spare, 3 * (carriers - 1)), EXACT)
        return freedom * np.log1p(along**2 / variances * spare / sampling.units / freedom)
