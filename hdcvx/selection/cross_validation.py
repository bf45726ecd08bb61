"""`hd.cross_validate`: choosing lam or k by the error on rows left out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.base.errors import NoMinimiserError, warn
from hdcvx.data.frames import require_same_rows
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model
from hdcvx.selection.condensed import Condenser
from hdcvx.selection.grid import Grid, grid_for
from hdcvx.selection.resampling import map_subsets, require_minimiser, time_advice
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import Split, folds, require_two_classes
from hdcvx.solvers.solution import Settings

_TIE = 1e-9  # errors this close, in ratio, differ only by rounding
_FLAT = 1e-4  # an extension that lowers the error by less than this share is the last


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Displayed):
    """Errors on left-out rows, and the two fits on all rows that they choose.

    Attributes:
        parameter: `"lam"` or `"k"`.
        levels: Its values, sparsest first. `lams` and `ks` are other names for them.
        fold_errors: The weighted mean deviance, one row a level and one column a fold. For least
            squares that is the squared error.
        fold_shares: Each fold's share of the left-out rows, or of their weight.
        errors: The mean of the folds' errors, weighted by those shares.
        standard_errors: Their standard deviation under those shares, over √(folds − 1).
        sizes: The mean number of non-zeros in the folds' fits.
        best_index: The position of the least error, and among equals the sparsest.
        one_se_index: The position of the sparsest level within one standard error of the least.
        best: The fit at `best_index`.
        one_se: The fit at `one_se_index`.
        unproved: How many of the folds' fits were not proved optimal.
        extended: How many levels were added to the grid.
    """

    parameter: str
    levels: np.ndarray
    fold_errors: Floats
    fold_shares: Floats
    errors: Floats
    standard_errors: Floats
    sizes: Floats
    best_index: int
    one_se_index: int
    best: Fit
    one_se: Fit
    unproved: int
    extended: int

    @property
    def lams(self) -> Floats:
        return self._levels_of("lam")

    @property
    def ks(self) -> Indices:
        return self._levels_of("k")

    def _levels_of(self, parameter: str) -> np.ndarray:
        if parameter != self.parameter:
            raise AttributeError(f"this cross-validation varied {self.parameter}: use {self.parameter}s.")
        return self.levels

    def _table(self) -> Table:
        columns = {"error": self.errors, "standard_error": self.standard_errors, "nonzeros": self.sizes}
        return {self.parameter: self.levels, **columns}

    def _summary(self) -> Summary:
        def choice(index: int, fit: Fit) -> str:
            error = f"error {self.errors[index]:.4g} ± {self.standard_errors[index]:.2g}"
            return f"{self.parameter} = {self.levels[index]:.4g}, {fit.support.size} non-zeros, {error}"

        (count, n_folds), added = self.fold_errors.shape, f" ({self.extended} added)" * bool(self.extended)
        facts = {
            "folds": n_folds,
            "levels": f"{count}{added}, from {self.levels[0]:.4g} to {self.levels[-1]:.4g}",
            "best": choice(self.best_index, self.best),
            "one_se": choice(self.one_se_index, self.one_se),
            "proved optimal": f"{count * n_folds - self.unproved} of {count * n_folds} fits in the folds",
        }
        notes = ["These levels predict well. They tend to select more features than the true ones."]
        if self.best_index == count - 1 or (self.best_index == 0 and self.best.support.size):
            notes.append("The best level is at the edge of the grid.")
        return Summary(f"Cross-validation of {type(self.best.model).__name__}", facts, notes)


def cross_validate(
    model: Model,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    groups: Any = None,
    lams: Any = None,
    ks: Any = None,
    n_lams: int = 100,
    min_ratio: float | None = None,
    extend: bool | None = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
    seed: Any = 0,
    n_jobs: int | None = None,
    solver: str = "auto",
    tol: float = 1e-8,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> CrossValidation:
    """Choose lam, or k, by the loss's mean deviance on rows left out. The model's own level is ignored.

    Centring and standardising use each fold's training rows only.

    Args:
        model: A penalised model, or `BestSubset`.
        X: The design.
        y: The response.
        cv: A number of shuffled folds, a fold number or label for each row, a scikit-learn splitter, or
            (train, test) pairs of rows. Shuffled folds are stratified if y has classes.
        groups: A label for each row. Shuffled folds keep a group together, and a splitter is passed them.
        lams: The levels. By default, as for `path`.
        ks: The sizes, for `BestSubset`. By default from 0 to 10.
        n_lams: As for `path`.
        min_ratio: As for `path`.
        extend: Whether to extend the grid while the best level is at its edge. By default, yes unless
            `lams` or `ks` is given.
        sample_weight: Weights for the fits and for their errors.
        sample_counts: As for `solve`. A row's repeats stay in the same fold.
        seed: The seed of the shuffled folds.
        n_jobs: The number of joblib workers. The result does not depend on it.
        solver: As for `solve`.
        tol: As for `solve`.
        time_limit: Seconds for the whole call.
        solver_options: As for `solve`.
    """
    settings = read_settings(model, solver, tol, time_limit, solver_options)
    if (grid := grid_for(model)) is None:
        raise TypeError(f"{type(model).__name__} has no lam or k to choose. Use Lasso or SqrtLasso.")
    given, other = (lams, ks) if grid.name == "lam" else (ks, lams)
    if other is not None:
        raise ValueError(f"give the levels of {type(model).__name__} as {grid.name}s=...")
    per_row = PerRow(sample_weight, sample_counts)
    encoded, classes = model.encode(X, y, per_row)
    matrix, sample = Sample.read(X, encoded, per_row)
    require_same_rows(X=X, y=y, **per_row.given, groups=groups, cv=cv)
    splits = folds(cv, matrix, sample, groups, seed, stratify=classes is not None)
    shares = np.array([sample.weight(test) for _, test in splits], dtype=float)
    shares /= shares.sum()
    task = Task.of(grid.any_level(model), X, y, per_row)
    if classes is not None and model.fit_intercept:
        require_two_classes(splits, sample)
    if given is not None:  # the top of the default grid shows the same
        require_minimiser(task, settings)
    # The fits on all rows, which are the answer, keep a fold's share of the time.
    whole, share = settings, len(splits) / (len(splits) + 1)
    settings, design = replace(whole, deadline=Deadline(share * whole.deadline.remaining)), task.data.design
    has_time = design.factoring_seconds(design.shape[1]) <= settings.deadline.remaining
    condenser = (
        Condenser.of(task.data) if sample.in_memory and task.program.loss.is_radial and has_time else None
    )

    def score(levels: np.ndarray) -> _Scores:
        shared = matrix, sample, condenser, task.model, grid, levels
        done = map_subsets(_score_fold, splits, shared, task, settings, n_jobs, "folds")
        errors, sizes, proved = np.stack([scores for scores, _ in done], axis=-1)
        return _Scores(levels, errors @ shares, errors, sizes, proved)

    scores = first = score(grid.levels(task, settings, given, n_lams, min_ratio))
    extending = given is None if extend is None else extend
    while extending:
        edge, least = scores.best, scores.means.min()
        denser = edge == scores.levels.size - 1
        if not (denser or edge == 0):
            break
        if settings.deadline.expired:
            if scores.proved.all():  # otherwise there is a warning already
                warn("time_limit stopped the grid from growing, and the best level is at its edge.")
            break
        if not (new := grid.beyond(task, settings, scores.levels, denser)).size:
            break
        parts = (scores, score(new)) if denser else (score(new), scores)
        scores = _Scores(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
        turned = denser and scores.best == 0  # a grid of one level has two edges
        extending = turned or scores.means.min() < (1 - _FLAT) * least
    result = _result(task, grid, scores, shares, scores.levels.size - first.levels.size, whole)
    statuses = result.best.status, result.one_se.status
    if result.unproved or set(statuses) != {"optimal"}:
        warn(
            f"{result.unproved} of {scores.proved.size} fits in the folds were not proved optimal, and the "
            f"chosen fits have status {statuses[0]!r} and {statuses[1]!r}.{time_advice(task, settings)}"
        )
    return result


class _Scores(NamedTuple):
    """One row a level and one column a fold."""

    levels: np.ndarray
    means: Floats
    errors: Floats
    sizes: Floats
    proved: Floats

    @property
    def best(self) -> int:
        return self.first_within(0.0)

    def first_within(self, allowance: float) -> int:
        """The sparsest level whose mean error is within `allowance` of the least."""
        means = self.means
        rounding = _TIE * (means.min() + _TIE * means.max())
        return int(np.argmax(means <= means.min() + allowance + rounding))


def _score_fold(
    split: Split,
    settings: Settings,
    X: Any,
    sample: Sample,
    condenser: Condenser | None,
    model: Model,
    grid: Grid,
    levels: np.ndarray,
) -> tuple[Floats, bool]:
    """Rows of errors, of sizes, and of whether the fit was proved optimal, with one column a level."""
    train, test = split

    def errors(eta: Floats) -> Floats:
        y = np.broadcast_to(sample.y[test, None], eta.shape)
        return sample.mean(model.loss_function.deviance(eta.ravel(), y.ravel()).reshape(eta.shape), test)

    if settings.deadline.expired:  # every level then has the error of the intercept alone, which favours none
        intercept = sample.null_intercept(model, train)
        return np.outer(
            [errors(np.full((test.size, 1), intercept))[0], 0, False], np.ones(levels.size)
        ), False
    condensed = condenser.condense(train) if condenser else None
    task = Task.on(model, condensed.data if condensed else sample.dataset(X, train, model.fit_intercept))
    coefs, intercepts, statuses = grid.coefficients(task, levels, settings)
    intercepts = condensed.intercepts(coefs) if condensed else intercepts
    sizes, proved = np.diff(coefs.indptr), [status == "optimal" for status in statuses]
    eta = intercepts + sample.products(X, test, coefs)
    try:
        require_minimiser(task, replace(settings, needs_minimiser=True))
    except NoMinimiserError as error:
        # A row that contradicts the separation has an infinite deviance at every level, which would drown
        # the other rows. The intercept alone predicts it, and favours no level.
        rises = sample.products(X, np.r_[test, train], csr_array(error.proof[0][None]))[:, 0] + error.proof[1]
        gains = rises[: test.size] * np.asarray(model.loss_function.escape(sample.y[test]))
        eta[gains < -1e-6 * np.abs(rises).max()] = sample.null_intercept(model, train)
    return np.array([errors(eta), sizes, proved]), all(proved)


def _result(
    task: Task, grid: Grid, scores: _Scores, shares: Floats, extended: int, settings: Settings
) -> CrossValidation:
    n_folds, errors = shares.size, scores.means
    unit = errors.max() or 1.0  # squaring an error that is already a square could overflow
    spread = unit * np.sqrt(((scores.errors - errors[:, None]) / unit) ** 2 @ shares / max(n_folds - 1, 1))
    best, one_se = scores.best, scores.first_within(spread[scores.best])
    fits = grid.fits(task, scores.levels[sorted({one_se, best})], settings)
    return CrossValidation(
        parameter=grid.name,
        levels=scores.levels,
        fold_errors=scores.errors,
        fold_shares=shares,
        errors=errors,
        standard_errors=spread,
        sizes=scores.sizes.mean(axis=1),
        best_index=best,
        one_se_index=one_se,
        best=fits[-1],
        one_se=fits[0],
        unproved=int(np.count_nonzero(scores.proved == 0)),
        extended=extended,
    )
