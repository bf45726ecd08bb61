"""`hd.debias`: confidence intervals and p-values for single coefficients."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.base.errors import warn
from hdcvx.data.arguments import as_choice, as_number, as_share
from hdcvx.data.features import feature_indices
from hdcvx.data.frames import require_same_rows
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task, read_settings
from hdcvx.selection.arguments import group_numbers
from hdcvx.selection.equalities import Equalities
from hdcvx.selection.fitted_task import task_of
from hdcvx.selection.full_model import FullModel, has_enough_rows
from hdcvx.selection.multiplicity import CORRECTIONS, adjusted
from hdcvx.selection.noise import Sampling
from hdcvx.selection.scores import Scores
from hdcvx.solvers.solution import Settings


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Displayed):
    """Debiased estimates, with one entry for each of `features`.

    The intervals are approximate. They assume a linear model whose rows, or groups, are independent, and
    without least squares, few enough true features that k·log d is small beside √n. A feature that cannot
    be told apart from the others, such as a constant or a duplicate, has a NaN estimate, an infinite
    interval and a p-value of 1. One that the constraints fix has that value, no error and a p-value of 1.

    Attributes:
        features: The sorted positions of the features tested.
        coef: The fit's own coefficients.
        estimates: The debiased coefficients.
        standard_errors: Their standard errors: the pooled or the robust one, whichever widens the interval.
        degrees_of_freedom: Of each feature's t distribution. Few mean that few rows or groups carry it.
        lower: The lower end of each interval. Intervals hold one at a time, without a correction.
        upper: The upper end. With skewed noise, the two may be at different distances from the estimate.
        p_values: Two-sided, for a coefficient of zero: the larger of the pooled and the robust test's.
        adjusted_p_values: The same after `correction`, over `hypotheses` features.
        significant: The positions in X of the features whose adjusted p-value is at most 1 − level.
        sigma: The noise level, pooled over the rows.
        level: The nominal coverage.
        correction: The multiplicity correction.
        hypotheses: The number of features that it counts.
        assumption: What the intervals assume of the noise.
        feature_names: The columns of X, if it was a frame.
        least_squares: Whether there were rows enough for least squares on every column, which needs no
            sparsity.
        timed_out: Whether `time_limit` passed, so that an infinite interval may only mean not reached.
    """

    features: Indices
    coef: Floats
    estimates: Floats
    standard_errors: Floats
    degrees_of_freedom: Floats
    lower: Floats
    upper: Floats
    p_values: Floats
    adjusted_p_values: Floats
    significant: Indices
    sigma: float
    level: float
    correction: str
    hypotheses: int
    assumption: str
    feature_names: Names
    least_squares: bool
    timed_out: bool

    @property
    def significant_names(self) -> list[Any]:
        """The significant features by name, or by position if X had no names."""
        return labels(self.feature_names, self.significant)

    def _table(self) -> Table:
        return {
            "feature": labels(self.feature_names, self.features),
            "coef": self.coef,
            "estimate": self.estimates,
            "standard_error": self.standard_errors,
            "degrees_of_freedom": self.degrees_of_freedom,
            "lower": self.lower,
            "upper": self.upper,
            "p_value": self.p_values,
            "adjusted_p_value": self.adjusted_p_values,
        }

    def _summary(self) -> Summary:
        found = self.significant_names
        facts = {
            "sigma": self.sigma,
            "significant": f"{len(found)} of {self.features.size}: {listing(found)}",
        }
        if (lost := self.features[np.isinf(self.standard_errors)]).size:
            facts["out of time or not identifiable" if self.timed_out else "not identifiable"] = listing(
                labels(self.feature_names, lost)
            )
        top, table = np.argsort(self.p_values, kind="stable")[:8], self._table()
        shown = ("feature", "estimate", "lower", "upper", "adjusted_p_value")
        notes = (
            f"P-values are adjusted for {self.hypotheses:,} features by {CORRECTIONS[self.correction]}.",
            f"These are from least squares on every column, and assume a linear model with {self.assumption}."
            if self.least_squares
            else f"These are approximations, which assume a sparse linear model with {self.assumption}.",
        )
        rows = {name: [table[name][i] for i in top] for name in shown}
        return Summary(f"Debiased estimates with {100 * self.level:g}% intervals", facts, notes, rows)


def debias(
    fit: Fit,
    X: Any,
    y: Any,
    *,
    level: float = 0.95,
    correction: str = "holm",
    features: Any = None,
    prespecified: bool = False,
    groups: Any = None,
    robust: bool = True,
    sigma: float | None = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
    n_jobs: int | None = None,
    time_limit: float | None = None,
) -> Inference:
    """Confidence intervals and p-values for the coefficients of the linear model behind a fit.

    The fit says whether there is an intercept, which features are unpenalised, and which linear equations
    the coefficients satisfy. The answer does not depend on its penalty or on how it was tuned. With at most
    0.8 columns a row, and 3,000 in all, the bias is removed entirely by least squares on every column.
    The standard errors allow for unequal noise, and for features that only a few rows carry.

    Args:
        fit: Any fit on this data.
        X: The design.
        y: The response.
        level: The nominal coverage of each interval.
        correction: `"holm"`, `"bonferroni"`, `"bh"`, `"by"` or `"none"`.
        features: The features to test, by position, by name or as a mask. By default all. The correction
            counts every column of X, so they may be chosen after looking at y.
        prespecified: Whether `features` was fixed before looking at y, so that only those need be counted.
        groups: A label for each row. Rows with the same label, such as one patient's, may be correlated.
        robust: False assumes noise of one variance, which gives the textbook's t intervals.
        sigma: The standard deviation of the noise, if it is known, and is the same for every row. With
            `sample_weight` as inverse variances, that of a row of average weight.
        sample_weight: The fit's weights, which may be inverse variances or a survey's.
        sample_counts: The fit's counts. Each repeat of a row is an independent observation.
        n_jobs: The number of joblib workers. The result does not depend on it.
        time_limit: Seconds. Features not reached in time get infinite intervals, with a warning.
    """
    task = task_of(fit, X, y, PerRow(sample_weight, sample_counts))
    settings = read_settings(fit.model, "native", 1e-8, math.inf if time_limit is None else time_limit)
    level = as_share(level, "level")
    as_choice(correction, "correction", tuple(CORRECTIONS))
    for name, flag in (("prespecified", prespecified), ("robust", robust)):
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {flag!r}.")
    task.model.require_least_squares("debias")
    units, d = task.data.units, fit.coef.size
    tested = np.arange(d) if features is None else feature_indices(features, units.names, d, "features")
    if not tested.size:
        raise ValueError("features is empty: name at least one, or leave it out to test all.")
    require_same_rows(X=X, y=y, groups=groups)
    sampling = _sampling(task, groups, robust, sigma)
    found = _Estimates(task, tested, sampling, settings, n_jobs)
    estimates, errors = units.to_user(found.values, tested), units.to_user(found.errors, tested)
    missing = np.count_nonzero(np.isinf(errors[0]))
    if timed_out := bool(missing and settings.deadline.expired):
        warn(f"time_limit left {missing} of {tested.size} features without an interval.")
    centres, hypotheses = np.nan_to_num(estimates), tested.size if prespecified else d
    # Skewness s moves the robust statistic's quantile from t to t + s·t²/3 (Cornish and Fisher), on the
    # side away from the long tail. The other side is not shortened.
    bends = np.maximum(np.multiply.outer([-1, 1], found.skewness), 0) / 3
    ratios = np.abs(centres) / np.where(errors > 0, errors, np.inf)
    ratios[1] /= 0.5 + np.sqrt(0.25 + np.where(centres > 0, bends[0], bends[1]) * ratios[1])
    p_values = 2 * stdtr(found.freedom, -ratios).max(axis=0)
    quantiles = stdtrit(found.freedom, (1 + level) / 2)
    widths = quantiles * errors
    below, above = np.maximum(widths[0], widths[1] * (1 + bends * quantiles[1]))
    wider = widths.argmax(axis=0), np.arange(tested.size)
    corrected = adjusted(p_values, correction, hypotheses)
    return Inference(
        features=tested,
        coef=fit.coef[tested],
        estimates=estimates,
        standard_errors=errors[wider],
        degrees_of_freedom=found.freedom[wider],
        lower=centres - below,
        upper=centres + above,
        p_values=p_values,
        adjusted_p_values=corrected,
        significant=tested[corrected <= 1 - level],
        sigma=found.sigma * units.response,
        level=level,
        correction=correction,
        hypotheses=hypotheses,
        assumption=sampling.assumption,
        feature_names=units.names,
        least_squares=found.least_squares,
        timed_out=timed_out,
    )


def _sampling(task: Task, groups: Any, robust: bool, sigma: float | None) -> Sampling:
    rows = task.data.design.rows
    known = None if sigma is None else as_number(sigma, "sigma", positive=True) / task.data.units.response
    numbers = None if groups is None else group_numbers(groups, rows.shares.size)
    sampling = Sampling(rows, numbers, robust and known is None, known)
    if groups is not None and not sampling.robust:
        raise ValueError("groups cannot go with sigma or robust=False, which assume independent rows.")
    if groups is not None and sampling.units < 3:
        raise ValueError("groups must have at least 3 labels to show how the noise varies between them.")
    return sampling


class _Estimates:
    """Estimates, standard errors and degrees of freedom in the solvers' units: NaN and infinite if none."""

    def __init__(
        self, task: Task, tested: Indices, sampling: Sampling, settings: Settings, n_jobs: int | None
    ) -> None:
        self.values, self.skewness = np.full(tested.size, np.nan), np.zeros(tested.size)
        self.errors, self.freedom = np.full((2, 2, tested.size), np.inf)  # a row for each of two tests
        self.sigma, self.least_squares = sampling.sigma or math.nan, False
        equalities, waiting = Equalities(task), np.ones(task.data.design.shape[1], dtype=bool)
        # Without least squares, a feature that an equation eliminates waits for a round that leaves it free.
        while waiting[tested].any():
            design, free, expansion, origin = equalities.eliminate(spared=waiting)
            self.least_squares, entries = has_enough_rows(design, sampling), np.diff(expansion.indptr)
            ready = waiting & (self.least_squares | (entries <= 1))
            if not ready.any() or settings.deadline.expired:
                break
            waiting &= ~ready
            fixed = entries[tested] == 0
            self.values[fixed], self.errors[:, fixed] = origin[tested[fixed]], 0.0
            if not (places := np.flatnonzero(ready[tested] & ~fixed)).size:
                continue
            target = task.data.target - task.data.design.product(origin)
            forced = np.flatnonzero(task.program.penalty.forced()[free])
            route = (
                FullModel(design, target, sampling)
                if self.least_squares
                else Scores(design, target, sampling, forced, tested.size, settings, n_jobs)
            )
            self.sigma = route.noise.sigma if math.isnan(self.sigma) else self.sigma
            for rows, scores in route.scores(expansion[tested[places]]):
                if settings.deadline.expired:
                    break
                self.values[places[rows]] = origin[tested[places[rows]]] + target @ scores
                self.errors[:, places[rows]], self.freedom[:, places[rows]] = route.noise.errors(scores)
                self.skewness[places[rows]] = route.noise.skewness(scores)
