"""Lasso regressions of standardised columns on all the others, behind graphs and debiasing."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask
from hdcvx.base.deadline import GRACE
from hdcvx.base.parallel import parallel_map
from hdcvx.certificates.rounding import floor_of, rounding_of
from hdcvx.certificates.segment import lasso_bounds
from hdcvx.data.block import square_buffer
from hdcvx.data.design import Design
from hdcvx.losses.radial import SquaredNorm
from hdcvx.penalties.l1 import L1
from hdcvx.program import Program
from hdcvx.selection.nodewise_kernels import FACTS, advance
from hdcvx.solvers.engine import solve_programs
from hdcvx.solvers.quadratic.separable.active_set import ActiveSet
from hdcvx.solvers.solution import Settings

MOST_GRAM_COLUMNS = 10_000  # 800 MB
_COLUMNS_PER_NODE = 50  # with fewer nodes than this share, their passes cost less than the Gram matrix
_MOST_SLOTS = 2048  # a larger working set is left to the general solver
_NODES_PER_JOB = 128

NodePath = tuple[Indices, Floats]  # some features, and their coefficients with one row a level


@dataclass(frozen=True)
class Regressions:
    """Nodewise regressions at one level, with one row or entry a node.

    Attributes:
        coefs: A CSR array, on standardised columns.
        floors: The gap that rounding alone can cause.
        margins: One less the largest |z| off the support.
    """

    lam: float
    coefs: Any
    objectives: Floats
    gaps: Floats
    floors: Floats
    margins: Floats

    def closed(self, tol: float) -> Mask:
        return _closed(self.objectives, self.gaps, self.floors, tol)


class Nodewise:
    """Works on one shared correlation matrix where that is cheaper for `count` nodes, or else on the data."""

    def __init__(self, design: Design, settings: Settings, count: int | None = None) -> None:
        self.design, self.settings = design, settings
        self._inverse_norms = _inverse(design.norms)
        self._gram: Floats | None = None
        d = design.shape[1]
        has_time = design.factoring_seconds(d) / 4 <= settings.deadline.remaining + GRACE
        if d <= min(MOST_GRAM_COLUMNS, _COLUMNS_PER_NODE * (count or d)) and has_time:
            block = design.block()
            block.add(np.arange(d))
            self._gram = np.ascontiguousarray(block.gram()[:d, :d])
            self._gram *= self._inverse_norms
            self._gram *= self._inverse_norms[:, None]

    def largest_lam(self) -> float:
        """The largest correlation between two columns, or the largest that there was time to find."""
        most = 0.0
        for nodes in _jobs(np.arange(self.design.shape[1])):
            rows = self._correlations_of(nodes)
            rows[np.arange(nodes.size), nodes] = 0.0
            most = max(most, float(rows.max()), -float(rows.min()))
            if self._gram is None and self.settings.deadline.expired:
                break
        return most

    def _correlations_of(self, nodes: Indices) -> Floats:
        if self._gram is not None:
            return self._gram[nodes]
        targets = self.design.columns(nodes) * self._inverse_norms[nodes]
        return self.design.correlate(targets.T) * self._inverse_norms

    def solve(self, lams: Floats, n_jobs: int | None, nodes: Indices | None = None) -> list[Regressions]:
        """The regressions of these columns, or of all, at each of these decreasing, positive levels."""
        targets = np.arange(self.design.shape[1]) if nodes is None else nodes
        facts = np.empty((targets.size, lams.size, FACTS))
        paths: dict[int, NodePath] = {}
        left = np.arange(targets.size)

        def run(function: Any, positions: Indices, *shared: Any) -> None:
            jobs = _jobs(positions)
            items = [targets[job] for job in jobs]
            done = parallel_map(
                function, items, shared=shared, n_jobs=n_jobs, prefer="threads", description="nodes"
            )
            for job, (found, job_facts) in zip(jobs, done, strict=True):
                paths.update(zip(job.tolist(), found, strict=True))
                facts[job] = job_facts

        if self._gram is not None:
            run(_on_gram, left, self._gram, lams, self.design.shape[0], self.settings)
            left = np.flatnonzero(~_closed(*_bounds(facts, lams), self.settings.tol).all(axis=1))
        if left.size and (self._gram is None or not self.settings.deadline.expired):
            run(_on_data, left, self.design, lams, self.settings)
        ordered = [paths[position] for position in range(targets.size)]
        return _by_level(ordered, facts, lams, self.design.shape[1])

    def refit_errors(self, coefs: Any) -> Floats:
        """The mean squared residual of each column's least squares on the support of its row of `coefs`.

        A column that there is no time for keeps its error of 1.
        """
        sizes, errors = np.diff(coefs.indptr), np.ones(coefs.shape[0])
        for size in np.unique(sizes[sizes > 0]):
            for nodes in _jobs(np.flatnonzero(sizes == size)):
                if self.settings.deadline.delayed(GRACE).expired:
                    return errors
                supports = coefs.indices[coefs.indptr[nodes, None] + np.arange(size)]
                grams = self._correlations(np.column_stack([supports, nodes]))
                # The ridge is at the level of rounding, and lets dependent columns through.
                inner, links = grams[:, :-1, :-1] + 1e-12 * np.eye(size), grams[:, :-1, -1:]
                errors[nodes] -= (links * np.linalg.solve(inner, links)).sum(axis=(1, 2))
        return errors

    def _correlations(self, sets: Indices) -> Floats:
        """The correlation matrix of the columns in each row."""
        if self._gram is not None:
            return self._gram[sets[:, :, None], sets[:, None, :]]
        columns = (self.design.columns(features) * self._inverse_norms[features] for features in sets)
        return np.array([part.T @ part for part in columns])


def _jobs(items: Indices) -> list[Indices]:
    return np.array_split(items, -(-items.size // _NODES_PER_JOB))


def _inverse(norms: Floats) -> Floats:
    return np.divide(1.0, norms, out=np.zeros(norms.size), where=norms > 0)


def _bounds(facts: Floats, lams: Floats) -> tuple[Floats, Floats, Floats]:
    """Objectives, gaps and their floors. The dual point is the residual, shrunk until it is feasible."""
    along, squared, length, largest = np.moveaxis(facts, -1, 0)[:4]
    objectives, lowers, _ = lasso_bounds(lams, squared, along, length, largest)
    # From a Gram matrix, the residual's square is as uncertain as if the residual were as long as x.
    return (
        objectives,
        np.maximum(objectives - lowers, 0.0),
        floor_of(rounding_of(length), 1 + length, 1 + length),
    )


def _closed(objectives: Floats, gaps: Floats, floors: Floats, tol: float) -> Mask:
    return gaps <= tol * objectives + floors


def _by_level(paths: list[NodePath], facts: Floats, lams: Floats, d: int) -> list[Regressions]:
    features = np.concatenate([path[0] for path in paths])
    values = np.concatenate([path[1] for path in paths], axis=1)
    starts = np.cumsum([0, *(path[0].size for path in paths)])
    objectives, gaps, floors = (array.T.copy() for array in _bounds(facts, lams))
    results = []
    for level, lam in enumerate(lams.tolist()):
        kept = np.flatnonzero(values[level] != 0)
        coefs = csr_array((values[level, kept], features[kept], kept.searchsorted(starts)), (len(paths), d))
        margins = 1 - facts[:, level, 4] / lam
        results.append(Regressions(lam, coefs, objectives[level], gaps[level], floors[level], margins))
    return results


def _on_gram(
    nodes: Indices, gram: Floats, lams: Floats, rank: int, settings: Settings
) -> tuple[list[NodePath], Floats]:
    gram = np.asarray(gram).view()
    gram.flags.writeable = False  # as a worker's memory map is, which spares a second compilation
    block, facts = square_buffer(min(len(gram), _MOST_SLOTS)), np.empty((nodes.size, lams.size, FACTS))
    features, outside = np.empty(len(block), np.intp), np.empty(len(gram), bool)
    (x, gradient), values = np.empty((2, len(block))), np.empty((lams.size, len(block)))
    terms = cache(lambda held: L1(1.0, np.ones(held)).coordinates(np.arange(held)))
    paths, deadline = [], settings.deadline
    for node, node_facts in zip(nodes.tolist(), facts, strict=True):
        solver, state = ActiveSet(), (features, outside, block, x, gradient, values, node_facts)
        # Once time is up, a node gets zero coefficients, and their true gap.
        level, held = advance(gram, node, lams + np.inf if deadline.expired else lams, 0, 0, *state)
        while level < lams.size:
            at = lams[level : level + 1]
            solver.follow(block, terms(held), at, x[:held], gradient[:held], min(rank, held), deadline)
            level, held = advance(
                gram, node, lams + np.inf if deadline.expired else lams, level, held, *state
            )
        paths.append((features[:held].copy(), values[:, :held].copy()))
    return paths, facts


class _Others(Design):
    """A design with its columns standardised, and one of them set to zero."""

    def __init__(self, design: Design, node: int) -> None:
        self._design, self._factors = design, _inverse(design.norms)
        self._factors[node] = 0.0
        self.shape, self.rounding, self.norms = design.shape, design.rounding, design.norms * self._factors

    def columns(self, features: Indices) -> Floats:
        return self._design.columns(features) * self._factors[features]

    def _correlate(self, residuals: Floats) -> Floats:
        return self._design.correlate(residuals) * self._factors


def _on_data(
    nodes: Indices, design: Design, lams: Floats, settings: Settings
) -> tuple[list[NodePath], Floats]:
    """The same results from the general solver, which takes any size and any conditioning."""
    penalty = L1(1.0, np.ones(design.shape[1]))
    paths, facts = [], np.empty((nodes.size, lams.size, FACTS))
    for position, node in enumerate(nodes.tolist()):
        if settings.deadline.delayed(GRACE).expired:
            # Zero coefficients, whose gap follows from no correlation being above 1, and no margin.
            facts[position] = np.array([1.0, 1.0, 0.0, 1.0, np.nan]) if design.norms[node] else 0.0
            paths.append((NO_INDICES, np.empty((lams.size, 0))))
            continue
        others = _Others(design, node)
        target = design.columns(np.array([node]))[:, 0] / (design.norms[node] or 1.0)
        program = Program(others, others.correlate(target), SquaredNorm(target), penalty)
        points = []
        for level, solution in enumerate(solve_programs([program.at(lam) for lam in lams], settings)):
            x = solution.pair.x
            support, residual = np.flatnonzero(x), program.residual(x)
            sizes = np.abs(others.correlate(residual))
            on_residual = residual @ target, residual @ residual
            largest = sizes.max(), sizes.max(where=x == 0, initial=0.0)
            facts[position, level] = *on_residual, np.abs(x[support]).sum(), *largest
            points.append(x)
        features = np.flatnonzero(np.any(points, axis=0))
        paths.append((features, np.array([x[features] for x in points])))
    return paths, facts
