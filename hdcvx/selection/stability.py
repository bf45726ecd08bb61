"""`hd.stability`: complementary-pairs stability selection."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask, Names
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.base.errors import NoMinimiserError, warn
from hdcvx.data.arguments import as_count, as_number
from hdcvx.data.frames import require_same_rows
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.basis_pursuit import BasisPursuit
from hdcvx.models.best_subset import BestSubset
from hdcvx.models.model import Model
from hdcvx.models.sqrt_lasso import SqrtLasso
from hdcvx.selection.candidates import (
    count_evident,
    count_favoured,
    down_the_path,
    forced_in,
    redundant_among,
)
from hdcvx.selection.grid import grid_for, is_proved, support_of
from hdcvx.selection.resampling import map_subsets, require_minimiser, time_advice
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import halves
from hdcvx.solvers.solution import Settings, Solution

_LARGEST_DEFAULT_K = 5


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Displayed):
    """How often each feature is selected on half of the rows.

    Both bounds are on the expected number of noise features in `selected`. They assume that rows (or groups)
    are independent and identically distributed, and that no noise feature is selected more often than
    mean_size/candidates. One that is correlated with a true feature often is, so each stable feature that
    is `redundant` counts as false too.

    Attributes:
        frequencies: For each feature, the share of the halves that selected it.
        threshold: The frequency from which a feature is stable.
        selected: The sorted positions of the stable features. Forced features are not among them.
        forced: Those of the features that are unpenalised, or that the model does not allow to be zero.
        redundant: The stable features whose |t| is at most 2 in least squares on the most frequent
            features, of which it takes as many as a half selects.
        q: The most candidates that a half could select, or None if the model's own level was used.
        bound: mean_size²/((2·threshold − 1)·candidates), plus the number that are redundant.
        unimodal_bound: Shah and Samworth's smaller bound, which also assumes that the number of pairs
            selecting a noise feature twice has a unimodal distribution. NaN where it does not apply.
        mean_size: The mean number of candidates that a half selected.
        candidates: The number of features that vary and are not forced. If the penalty treats them unevenly,
            as it does columns in different units, only those within a factor of 2 of the most favoured.
            For a penalty on groups, the number of evenly treated groups that would share noise's votes alike.
        pairs: The number of pairs of halves.
        unproved: How many of the halves' fits were not proved optimal.
        feature_names: The columns of X, if it was a frame.
        stable_groups: The number of groups that hold a stable feature, or None if the penalty has no groups.
            With groups, `q`, `mean_size`, `candidates` and the bounds count them and not features.
    """

    frequencies: Floats
    threshold: float
    selected: Indices
    forced: Indices
    redundant: Indices
    q: int | None
    bound: float
    unimodal_bound: float
    mean_size: float
    candidates: int
    pairs: int
    unproved: int
    feature_names: Names
    stable_groups: int | None = None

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
        top = np.setdiff1d(np.flatnonzero(self.frequencies), self.forced)
        top = top[np.argsort(-self.frequencies[top], kind="stable")[:6]]
        named = zip(labels(self.feature_names, top), self.frequencies[top], strict=True)
        sharper = "" if math.isnan(self.unimodal_bound) else f" ({self.unimodal_bound:.2g} if unimodal)"
        unit, stable = "", str(self.selected.size)
        if self.stable_groups is not None:
            unit, stable = " group(s)", f"{self.stable_groups} group(s), with {stable} feature(s)"
        facts = {
            "halves": f"{2 * self.pairs}, selecting {self.mean_size:.3g}{unit} on average",
            "candidates": f"{self.candidates}{unit}",
            "stable": f"{stable} at ≥ {self.threshold:g}: {listing(self.selected_names)}",
            "most frequent": listing([f"{name} ({frequency:.2f})" for name, frequency in named]),
            "expected false": f"at most {self.bound:.3g}{unit}{sharper}",
        }
        for name, features in (("redundant", self.redundant), ("forced", self.forced)):
            if features.size:
                facts[name] = listing(labels(self.feature_names, features))
        assumptions = (
            "The bound assumes independent, identically distributed samples, and that no noise feature is "
            "selected more often than the average candidate, unless other features make it "
            "redundant."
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
    standardize: bool | None = None,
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
        q: Let each half go down its path for as long as it selects at most this many features, or groups.
            For a model without a level, the default is the most that keeps the bound within 1 (at most 5
            for best subset), or enough for the features that are evident on all the rows if that is more.
        threshold: The frequency, above 0.5, from which a feature is stable.
        pairs: The number of splits.
        standardize: Replaces the model's own. By default True where q sets the level.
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
    grid, q = grid_for(model), None if q is None else as_count(q, "q", least=1)
    if grid is None and q is not None:
        raise ValueError(f"q needs a path, which {type(model).__name__} does not have. Leave q out.")
    per_row = PerRow(sample_weight, sample_counts)
    matrix, sample = Sample.read(X, model.encode(X, y, per_row)[0], per_row)
    require_same_rows(X=X, y=y, **per_row.given, groups=groups)
    rows = halves(pairs, sample, groups, seed)
    by_size = grid is not None and (q is not None or _lacks_level(model, grid.name))
    if standardize is not None or by_size:
        model = replace(model, standardize=by_size if standardize is None else standardize)
    # Only the halves need exact spreads, which an operator is slow to give.
    whole = replace(grid.any_level(model), standardize=False) if grid and by_size else model
    task = Task.of(whole, X, y, per_row)
    preparation = Deadline(settings.deadline.remaining / 4)
    require_minimiser(task, replace(settings, deadline=preparation))
    forced = forced_in(task, preparation)
    competing = ~forced & (task.data.design.norms > 0)
    candidates = count_favoured(task, competing, model.standardize or task.model.standardize, preparation)
    if by_size and q is None:
        most = max(sample.counted.size // 4, 1)  # half of a half's rows
        evident = count_evident(task, competing, most, preparation)
        within_one = max(int(((2 * threshold - 1) * candidates) ** 0.5), 1)
        q = min(_default_q(model, task.program.penalty.count_blocks(competing), within_one, evident), most)
    along_path = None
    if isinstance(model, BestSubset) and q is not None:
        # A feature that bounds or constraints force in takes one of the k places, unless it is included.
        model = replace(model, k=q + int(forced.sum() - task.program.penalty.included.sum()))
    elif grid and q is not None:
        model, along_path = grid.any_level(model), q
    elif isinstance(model, BasisPursuit):  # the noise is a norm over the rows
        model = replace(model, noise=model.noise / 2**0.5)

    shared = matrix, sample, model, along_path, forced
    done = map_subsets(_select, rows, shared, task, settings, n_jobs, "halves")
    counts = np.bincount(np.concatenate([support for support, _ in done]), minlength=forced.size)
    if unproved := sum(not proved for _, proved in done):
        pure = 0 if task.data.classes is None else sum(not np.ptp(sample.y[half]) for half in rows)
        cause = f" {pure} have only one class of y." if pure else ""
        warn(f"{unproved} of {len(rows)} halves were not proved optimal.{cause}{time_advice(task, settings)}")

    def blocks(features: Indices) -> int:
        return task.program.penalty.count_blocks((np.bincount(features, minlength=forced.size) > 0) & ~forced)

    size = float(np.mean([blocks(support) for support, _ in done]))
    needed = math.ceil(threshold * len(rows) - 1e-9)
    plain = size**2 / max(candidates, 1)
    selected = np.flatnonzero((counts >= needed) & ~forced)
    # A stand-in can keep the true features from being stable, but seldom from being frequent.
    frequent = np.argsort(-counts, kind="stable")[
        : max(round(counts[~forced].sum() / len(rows)), selected.size) + forced.sum()
    ]
    redundant = np.intersect1d(selected, redundant_among(task, frequent))
    doubtful = blocks(selected) - blocks(np.setdiff1d(selected, redundant))
    factor = _unimodal_factor(needed / len(rows), pairs, size / max(candidates, 1))
    return Stability(
        frequencies=counts / len(rows),
        threshold=threshold,
        selected=selected,
        redundant=redundant,
        forced=np.flatnonzero(forced),
        q=q,
        bound=plain / (2 * threshold - 1) + doubtful,
        unimodal_bound=plain * factor + doubtful,
        mean_size=size,
        candidates=candidates,
        pairs=pairs,
        unproved=unproved,
        feature_names=sample.names,
        stable_groups=blocks(selected) if blocks(np.flatnonzero(competing)) < competing.sum() else None,
    )


def _lacks_level(model: Model, name: str) -> bool:
    return getattr(model, name) is None and not isinstance(model, SqrtLasso)


def _default_q(model: Model, d: int, within_one: int, evident: int) -> int:
    """The q that keeps the bound within 1, or room for the evident features if they need more."""
    if isinstance(model, BestSubset):
        return max(min(within_one, _LARGEST_DEFAULT_K), evident)
    # On half of the rows some noise enters before the last signal, but most of it must stay out.
    return max(within_one, evident + min(evident // 2, (d - evident) // 4))


def _select(
    rows: Indices, settings: Settings, X: Any, sample: Sample, model: Model, q: int | None, forced: Mask
) -> tuple[Indices, bool]:
    """One half's support, and whether its fit was proved optimal."""
    with suppress(NoMinimiserError):  # as where a half has one class, and so says nothing of any feature
        if not settings.deadline.expired:
            task = sample.task(model, X, rows)
            solution = task.solve(settings) if q is None else _last_within(task, q, forced, settings)
            return support_of(solution), is_proved(solution, settings.tol)
    return np.flatnonzero(forced), False


def _last_within(task: Task, q: int, forced: Mask, settings: Settings) -> Solution:
    """The last solution on the path before it first selects more than q features, or else its first."""
    solutions = down_the_path(task, settings)
    last = next(solutions)
    for solution in solutions:
        if task.program.penalty.count_blocks((solution.pair.x != 0) & ~forced) > q:
            break
        last = solution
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
