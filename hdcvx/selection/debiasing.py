"""`hd.debias`: confidence intervals and p-values for single coefficients."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.deadline import OutOfTime
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.base.errors import warn
from hdcvx.data.features import feature_indices
from hdcvx.data.inputs import as_number
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import read_settings
from hdcvx.selection.arguments import as_share, require_one_of
from hdcvx.selection.fitted_task import task_of
from hdcvx.selection.full_model import FullModel, has_enough_rows
from hdcvx.selection.multiplicity import CORRECTIONS, adjusted
from hdcvx.selection.scores import Scores


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Displayed):
    """Debiased estimates, with one entry for each of `features`.

    The intervals are approximate. They assume a linear model with independent noise of one variance, and
    few enough true features that k·log d is small beside √n. A feature that cannot be told apart from the
    others, such as a constant or a duplicate, has a NaN estimate, an infinite interval and a p-value of 1.

    Attributes:
        features: The sorted positions of the features tested.
        coef: The fit's own coefficients.
        estimates: The debiased coefficients.
        standard_errors: Their standard errors.
        lower: The lower end of each interval. Intervals hold one at a time, without a correction.
        upper: The upper end.
        p_values: Two-sided, for the hypothesis that the coefficient is zero.
        adjusted_p_values: The same after `correction`, over the features tested.
        significant: The positions in X of the features whose adjusted p-value is at most 1 − level.
        sigma: The noise level used.
        level: The nominal coverage.
        correction: The multiplicity correction.
        feature_names: The columns of X, if it was a frame.
        least_squares: Whether there were rows enough for least squares on every column, which needs no
            sparsity, and whose intervals are exact for Gaussian noise.
        timed_out: Whether `time_limit` passed, so that an infinite interval may only mean not reached.
    """

    features: Indices
    coef: Floats
    estimates: Floats
    standard_errors: Floats
    lower: Floats
    upper: Floats
    p_values: Floats
    adjusted_p_values: Floats
    significant: Indices
    sigma: float
    level: float
    correction: str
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
            f"P-values are adjusted by {CORRECTIONS[self.correction]}.",
            "These are from least squares on every column, and assume a linear model with equal variances."
            if self.least_squares
            else "These are approximations, which assume a sparse linear model with noise of one variance.",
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
    sigma: float | None = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
    n_jobs: int | None = None,
    time_limit: float | None = None,
) -> Inference:
    """Confidence intervals and p-values for the coefficients of the linear model behind a fit.

    The fit says whether there is an intercept and which features are unpenalised. The correction starts
    from a square-root Lasso, so the answer does not depend on how the fit was tuned, and is valid whatever
    its penalty or constraints. It gains nothing from the constraints either. With at most 0.8 columns a
    row, and 3,000 in all, the bias is removed entirely by least squares on every column.

    Args:
        fit: Any fit on this data.
        X: The design.
        y: The response.
        level: The nominal coverage of each interval.
        correction: `"holm"`, `"bonferroni"`, `"bh"`, `"by"` or `"none"`.
        features: The features to test, by position, by name or as a mask. By default all. Choose them
            before looking at y: the correction counts only these.
        sigma: The standard deviation of the noise, if it is known.
        sample_weight: The fit's weights, taken as inverse variances.
        sample_counts: The fit's counts.
        n_jobs: The number of joblib workers. The result does not depend on it.
        time_limit: Seconds. Features not reached in time get infinite intervals, with a warning.
    """
    task = task_of(fit, X, y, PerRow(sample_weight, sample_counts))
    settings = read_settings(fit.model, "native", 1e-8, math.inf if time_limit is None else time_limit)
    level = as_share(level, "level")
    require_one_of(correction, "correction", tuple(CORRECTIONS))
    units, d = task.data.units, fit.coef.size
    tested = np.arange(d) if features is None else feature_indices(features, units.names, d, "features")
    if not tested.size:
        raise ValueError("features is empty: name at least one, or leave it out to test all.")
    known = None if sigma is None else as_number(sigma, "sigma", positive=True) / units.response
    is_full = has_enough_rows(task)
    estimates, errors = np.full(tested.size, np.nan), np.full(tested.size, np.inf)
    noise, freedom = known or math.nan, math.inf
    with settings.deadline.enforced(), suppress(OutOfTime):
        scores = FullModel(task, known) if is_full else Scores(task, known, settings)
        noise, freedom = scores.sigma, scores.freedom
        estimates, errors = (units.to_user(values, tested) for values in scores.estimates(tested, n_jobs))
    timed_out = settings.deadline.expired and (not is_full or bool(np.isinf(errors).all()))
    if timed_out and (missing := np.count_nonzero(np.isinf(errors))):
        warn(f"time_limit left {missing} of {tested.size} features without an interval.")
    centres = np.nan_to_num(estimates)
    p_values = 2 * stdtr(freedom, -np.abs(centres) / errors)
    widths, corrected = stdtrit(freedom, (1 + level) / 2) * errors, adjusted(p_values, correction)
    return Inference(
        features=tested,
        coef=fit.coef[tested],
        estimates=estimates,
        standard_errors=errors,
        lower=centres - widths,
        upper=centres + widths,
        p_values=p_values,
        adjusted_p_values=corrected,
        significant=tested[corrected <= 1 - level],
        sigma=noise * units.response,
        level=level,
        correction=correction,
        feature_names=units.names,
        least_squares=is_full,
        timed_out=timed_out,
    )
