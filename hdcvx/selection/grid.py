"""A model's levels from sparse to dense, whether they are values of lam or of k."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from hdcvx.base.arrays import Floats, Indices
from hdcvx.data.arguments import as_counts
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task
from hdcvx.models.best_subset import BestSubset
from hdcvx.models.model import Model, PenalisedModel
from hdcvx.program import Levels
from hdcvx.selection.levels import checked_lams, default_lams, largest_lam
from hdcvx.selection.path import trace
from hdcvx.solvers.solution import Settings, Solution

_LEAST_RATIO = 1e-6  # of lam_max, below which a grid is not extended
_MOST_NEW_LAMS = 25
_LARGEST_DEFAULT_K = 10
_NEW_KS = 2


class Grid(ABC):
    """Levels are always sorted with the sparsest first. `name` is the model's field that they vary."""

    name: ClassVar[str]

    @abstractmethod
    def any_level(self, model: Model) -> Model:
        """The model at a valid level, for reading the data."""

    @abstractmethod
    def at(self, model: Model, level: Any) -> Model: ...

    @abstractmethod
    def levels(
        self, task: Task, settings: Settings, given: Any, count: int, min_ratio: float | None
    ) -> np.ndarray:
        """The levels given, or the default ones."""

    @abstractmethod
    def beyond(self, task: Task, settings: Settings, levels: np.ndarray, denser: bool) -> np.ndarray:
        """Some levels past one end of the grid, or none if there are none worth trying."""

    @abstractmethod
    def solutions(self, task: Task, levels: np.ndarray, settings: Settings) -> Iterator[Solution]: ...

    def fits(self, task: Task, levels: np.ndarray, settings: Settings) -> list[Fit]:
        models = [self.at(task.model, level) for level in levels]
        solutions = zip(models, self.solutions(task, levels, settings), strict=True)
        return [Task.on(one, task.data).fit(found, settings) for one, found in solutions]

    def coefficients(
        self, task: Task, levels: np.ndarray, settings: Settings
    ) -> tuple[Any, Floats, list[str]]:
        """A CSR array with one row a level, the intercepts and the statuses."""
        fits = self.fits(task, levels, settings)
        coefs = csr_array(np.array([fit.coef for fit in fits]))
        return coefs, np.array([fit.intercept for fit in fits]), [fit.status for fit in fits]


class Lams(Grid):
    name = "lam"

    def any_level(self, model: Model) -> Model:
        return self.at(model, 1.0)

    def at(self, model: Model, level: Any) -> Model:
        assert isinstance(model, PenalisedModel)
        return model.with_lam(float(level))

    def levels(
        self, task: Task, settings: Settings, given: Any, count: int, min_ratio: float | None
    ) -> np.ndarray:
        if given is None:
            return default_lams(task, settings, count, min_ratio)
        return np.unique(checked_lams(given))[::-1].copy()

    def beyond(self, task: Task, settings: Settings, levels: np.ndarray, denser: bool) -> np.ndarray:
        top, positive = largest_lam(task, settings), levels[levels > 0]
        if not positive.size or not top:
            return levels[:0]
        # Half a decade more, at about the grid's own spacing.
        density = (positive.size - 1) / np.log10(positive[0] / positive[-1]) if positive.size > 1 else 4.0
        count = int(np.clip(round(density / 2), 1, _MOST_NEW_LAMS))
        steps = 10 ** (np.arange(1, count + 1) / (2 * count))
        if denser:
            new = levels[-1] / steps
            return new[new >= _LEAST_RATIO * top]
        return levels[:0] if levels[0] >= top else np.unique(np.minimum(levels[0] * steps, top))[::-1]

    def solutions(self, task: Task, levels: np.ndarray, settings: Settings) -> Iterator[Solution]:
        return task.solutions(Levels(task.program, levels / task.lam_per_level), settings)

    def coefficients(
        self, task: Task, levels: np.ndarray, settings: Settings
    ) -> tuple[Any, Floats, list[str]]:
        path = trace(task, levels, settings)
        return path.sparse_coefs, path.intercepts, path.statuses


class Sizes(Grid):
    name = "k"

    def any_level(self, model: Model) -> Model:
        return self.at(model, np.iinfo(np.int32).max)

    def at(self, model: Model, level: Any) -> Model:
        assert isinstance(model, BestSubset)
        return replace(model, k=int(level))

    def levels(
        self, task: Task, settings: Settings, given: Any, count: int, min_ratio: float | None
    ) -> np.ndarray:
        if given is not None:
            return np.unique(as_counts(given, "ks", 0))
        least, most = _size_range(task)
        return np.arange(least, max(min(most, _LARGEST_DEFAULT_K), least) + 1)

    def beyond(self, task: Task, settings: Settings, levels: np.ndarray, denser: bool) -> np.ndarray:
        least, most = _size_range(task)
        if denser:
            return np.arange(levels[-1] + 1, min(levels[-1] + _NEW_KS, most) + 1)
        return np.arange(max(levels[0] - _NEW_KS, least), levels[0])

    def solutions(self, task: Task, levels: np.ndarray, settings: Settings) -> Iterator[Solution]:
        return task.solutions([Task.on(self.at(task.model, k), task.data).program for k in levels], settings)


def _size_range(task: Task) -> tuple[int, int]:
    """The least k that the bounds and constraints can allow, and the largest worth trying."""
    penalty = task.program.penalty
    (n, d), included = task.data.design.shape, int(penalty.included.sum())
    least, constraints = int(penalty.needed.sum()), task.program.constraints
    if constraints is not None and not least and constraints.violation(np.zeros(d))[0] > 0:
        least = 1
    return least, min(d, n // 2) - included


def grid_for(model: Model) -> Grid | None:
    if isinstance(model, PenalisedModel):
        return Lams()
    return Sizes() if isinstance(model, BestSubset) else None


def is_proved(solution: Solution, tol: float) -> bool:
    return solution.with_tree_bound.closed(tol)


def support_of(solution: Solution) -> Indices:
    return (solution.pair.x != 0).nonzero()[0]
