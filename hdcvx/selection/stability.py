"""`hd.stability`: complementary-pairs stability selection."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.deadline import OutOfTime
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.base.errors import warn
from hdcvx.data.frames import require_same_rows
from hdcvx.data.inputs import as_count, as_number
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.basis_pursuit import BasisPursuit
from hdcvx.models.model import Model
from hdcvx.models.sqrt_lasso import SqrtLasso
from hdcvx.selection.ladder import Lams, Sizes, forced_features, is_proved, ladder_for, support_of
from hdcvx.selection.resampling import map_subsets
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import halves
from hdcvx.solvers.solution import Settings, Solution

_LEVELS, _MIN_RATIO = 100, 1e-3  # of the path on which the first q features are found
_LARGEST_DEFAULT_K = 5


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Displayed):
    """How often each feature is selected on half of the rows.

    Both bounds are on the expected number of noise features in `selected`. They assume that rows (or groups)
    are independent and identically distributed, and that no noise feature is selected more often than the
    average feature, which a noise feature correlated with a true one may well be. The expected number
    selected on a half is estimated by `mean_size`.

    Attributes:
        frequencies: For each feature, the share of the halves that selected it.
        threshold: The frequency from which a feature is stable.
        selected: The sorted positions of the stable features, including any that the model forces in.
        bound: mean_size²/((2·threshold − 1)·candidates).
        unimodal_bound: Shah and Samworth's smaller bound, which also assumes that the number of pairs
            selecting a noise feature twice has a unimodal distribution. NaN where it does not apply.
        mean_size: The mean number of candidates that a half selected.
        candidates: The number of features that vary and are not forced in.
        pairs: The number of pairs of halves.
        unproved: How many of the halves' fits were not proved optimal.
        feature_names: The columns of X, if it was a frame.
    """

    frequencies: Floats
    threshold: float
    selected: Indices
    bound: float
    unimodal_bound: float
    mean_size: float
    candidates: int
    pairs: int
    unproved: int
    feature_names: Names

    @property
    def selected_names(self) -> list[Any]:
        """The stable features by name, or by position if X had no names."""
        return labels(self.feature_names, self.selected)

    def _table(self) -> Table:
        positions = np.arange(self.frequencies.size)
        return {
            "feature": labels(self.feature_names, positions),
            "frequency": self.frequencies,
            "selected": np.isin(positions, self.selected),
        }

    def _summary(self) -> Summary:
        top = np.argsort(-self.frequencies, kind="stable")[: min(np.count_nonzero(self.frequencies), 6)]
        named = zip(labels(self.feature_names, top), self.frequencies[top], strict=True)
        sharper = "" if math.isnan(self.unimodal_bound) else f" ({self.unimodal_bound:.2g} if unimodal)"
        facts = {
            "halves": f"{2 * self.pairs}, selecting {self.mean_size:.3g} of {self.candidates} on average",
            "stable": f"{self.selected.size} at ≥ {self.threshold:g}: {listing(self.selected_names)}",
            "most frequent": listing([f"{name} ({frequency:.2f})" for name, frequency in named]),
            "expected false": f"at most {self.bound:.3g}{sharper}",
        }
        assumptions = (
            "The bound assumes independent, identically distributed samples, and that no noise feature is "
            "selected more often than the average feature. One correlated with a true feature may be."
        )
        return Summary("Stability selection", facts, (assumptions,))


def stability(
    model: Model,
    X: Any,
    y: Any,
    *,
    q: int | None = None,
    threshold: float = 0.75,
    pairs: int = 50,
    groups: Any = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
    seed: Any = 0,
    n_jobs: int | None = None,
    solver: str = "auto",
    tol: float = 1e-8,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Stability:
    """Fit the model on both halves of many random splits, and count how often each feature is selected.

    Args:
        model: Any model. One with a `lam` or `k` of its own is fitted at that level, unless `q` is given.
        X: The design.
        y: The response.
        q: Let each half go down its path for as long as it selects at most this many features. For a model
            without a level, the default is the most that keeps the bound within 1, up to n/4
            (or 5 for best subset).
        threshold: The frequency, above 0.5, from which a feature is stable.
        pairs: The number of splits.
        groups: A label for each row. A group's rows stay in the same half.
        sample_weight: Weights for the fits. A row stays whole, whatever its weight.
        sample_counts: As for `solve`. A row's repeats stay in the same half.
        seed: The seed of the splits.
        n_jobs: The number of joblib workers. The result does not depend on it.
        solver: As for `solve`.
        tol: As for `solve`.
        time_limit: Seconds for the whole call.
        solver_options: As for `solve`.
    """
    settings = read_settings(model, solver, tol, time_limit, solver_options)
    threshold, pairs = as_number(threshold, "threshold"), as_count(pairs, "pairs", least=1)
    if not 0.5 < threshold <= 1:
        raise ValueError(f"threshold must be above 0.5 and at most 1, but is {threshold}.")
    ladder, q = ladder_for(model), None if q is None else as_count(q, "q", least=1)
    if ladder is None and q is not None:
        raise ValueError(f"q needs a path, which {type(model).__name__} does not have. Leave q out.")
    per_row = PerRow(sample_weight, sample_counts)
    matrix, sample = Sample.read(X, y, per_row)
    require_same_rows(X=X, y=y, **per_row.given, groups=groups)
    rows = halves(pairs, sample, groups, seed)
    task = Task.of(ladder.any_level(model) if ladder else model, X, y, per_row)
    forced = forced_features(task)
    candidates = int(np.count_nonzero(~forced & (task.data.design.norms > 0)))
    if ladder and q is None and getattr(model, ladder.name) is None and not isinstance(model, SqrtLasso):
        most = _LARGEST_DEFAULT_K if isinstance(ladder, Sizes) else sample.counted.size // 4
        q = max(min(int(((2 * threshold - 1) * candidates) ** 0.5), most), 1)
    if isinstance(ladder, Sizes) and q is not None:
        model, q = ladder.at(model, q), None
    elif isinstance(model, BasisPursuit):  # the noise is a norm over the rows
        model = replace(model, noise=model.noise / 2**0.5)

    shared = matrix, sample, model if q is None else task.model, q, np.flatnonzero(forced)
    done = map_subsets(_select, rows, shared, task, settings, n_jobs, "halves")
    counts = np.bincount(np.concatenate([support for support, _ in done]), minlength=forced.size)
    if unproved := sum(not proved for _, proved in done):
        warn(f"{unproved} of {len(rows)} halves were not proved optimal. A longer time_limit may help.")
    size, needed = float(counts[~forced].sum() / len(rows)), math.ceil(threshold * len(rows) - 1e-9)
    plain = size**2 / max(candidates, 1)
    return Stability(
        frequencies=counts / len(rows),
        threshold=threshold,
        selected=np.flatnonzero(counts >= needed),
        bound=plain / (2 * threshold - 1),
        unimodal_bound=plain * _unimodal_factor(needed / len(rows), pairs, size / max(candidates, 1)),
        mean_size=size,
        candidates=candidates,
        pairs=pairs,
        unproved=unproved,
        feature_names=sample.names,
    )


def _select(
    rows: Indices, settings: Settings, X: Any, sample: Sample, model: Model, q: int | None, forced: Indices
) -> tuple[Indices, bool]:
    """One half's support, and whether its fit was proved optimal."""
    try:
        with settings.deadline.enforced():
            task = sample.task(model, X, rows)
    except OutOfTime:
        return forced, False
    solution = task.solve(settings) if q is None else _last_within(task, q, settings)
    return support_of(solution), is_proved(solution, settings.tol)


def _last_within(task: Task, q: int, settings: Settings) -> Solution:
    """The last solution on the path before it first selects more than q features, or else its first."""
    ladder, optional = Lams(), ~forced_features(task)
    solutions = ladder.solutions(task, ladder.grid(task, settings, None, _LEVELS, _MIN_RATIO), settings)
    last = next(solutions)
    for solution in solutions:
        if np.count_nonzero(optional[support_of(solution)]) > q:
            break
        last = solution
        if settings.deadline.expired:
            break
    return last


def _unimodal_factor(threshold: float, pairs: int, share: float) -> float:
    """Shah and Samworth's C(τ, B), for a threshold that is a multiple of 1/(2B)."""
    step = 1 / (2 * pairs)
    lowest = max(0.5 + min(share**2, step + 0.75 * share**2), 0.5 + 1.5 * step)
    if share > 3**-0.5 or threshold <= lowest:
        return math.nan
    if threshold <= 0.75:
        return 1 / (2 * (2 * threshold - 1 - step))
    return 4 * (1 - threshold + step) / (1 + 2 * step)
