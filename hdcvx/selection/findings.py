"""`hd.findings`: one table of what to believe about each feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names, descending
from hdcvx.base.display import Displayed, Summary, Table, labels
from hdcvx.base.limits import require_dense
from hdcvx.data.dataset import read_dataset
from hdcvx.data.design import Design
from hdcvx.data.features import feature_indices
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task
from hdcvx.selection.debiasing import Inference
from hdcvx.selection.equalities import Equalities
from hdcvx.selection.fitted_task import task_of
from hdcvx.selection.path_result import with_subgradient
from hdcvx.selection.stability import Stability

_NEAR_MISSES = 3
_CHUNK_ENTRIES = 1 << 22


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Displayed):
    """One entry for each of `features`, in the user's units. `to_frame()` gives it by feature name.

    Attributes:
        features: Positions: the selected by standardised size, then the others by slack.
        coef: The fit's coefficient.
        refit: Least squares on the support, under the linear equality constraints but no others, and
            without a penalty. NaN if it is not unique.
        slack: By how much |z| may grow before the feature enters, as a share of its limit. Zero on the
            support, and NaN for best subset, which has no such limit.
        rivals: The position of the unselected feature most correlated with this one, or −1 if there is none.
        rival_correlations: That correlation.
        rival_slack: That rival's slack. A high correlation with a small slack means that it could swap in.
        frequency: The selection frequency, if `stability` was given.
        lower: The interval's lower end, if `inference` was given. NaN for features that it did not test.
        upper: Its upper end.
        adjusted_p_values: Its p-value after the correction.
        feature_names: The columns of X, if it was a frame.
    """

    features: Indices
    coef: Floats
    refit: Floats
    slack: Floats
    rivals: Indices
    rival_correlations: Floats
    rival_slack: Floats
    frequency: Floats | None
    lower: Floats | None
    upper: Floats | None
    adjusted_p_values: Floats | None
    feature_names: Names

    def _table(self) -> Table:
        columns = {
            "feature": labels(self.feature_names, self.features),
            "coef": self.coef,
            "refit": self.refit,
            "slack": self.slack,
            "rival": [labels(self.feature_names, [j])[0] if j >= 0 else None for j in self.rivals],
            "rival_correlation": self.rival_correlations,
            "rival_slack": self.rival_slack,
            "frequency": self.frequency,
            "lower": self.lower,
            "upper": self.upper,
            "adjusted_p_value": self.adjusted_p_values,
        }
        return {heading: column for heading, column in columns.items() if column is not None}

    def _summary(self) -> Summary:
        rows = {
            heading: [f"{value:.3g}" for value in column] if isinstance(column, np.ndarray) else column
            for heading, column in self._table().items()
        }
        note = (
            "The refit is least squares on features chosen from the same data, so it tends to overstate. "
            "A close rival with little slack could take a feature's place."
        )
        facts = {"features": f"{self.features.size}, of which {np.count_nonzero(self.coef)} selected"}
        return Summary("Findings", facts, (note,), rows)


def findings(
    fit: Fit,
    X: Any,
    y: Any,
    *,
    stability: Stability | None = None,
    inference: Inference | None = None,
    features: Any = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
) -> Findings:
    """Put a fit, its least-squares refit, each feature's closest rival and any further evidence in one table.

    Args:
        fit: Any fit on this data.
        X: The design.
        y: The response.
        stability: A result of `hd.stability`, for the selection frequencies.
        inference: A result of `hd.debias`, for the intervals and p-values.
        features: The rows, by position, by name or as a mask. By default the support, every stable or
            significant feature, and the three nearest to entering.
        sample_weight: The fit's weights.
        sample_counts: The fit's counts.
    """
    per_row = PerRow(sample_weight, sample_counts)
    task = task_of(fit, X, y, per_row)
    task.model.require_least_squares("findings")
    design, units, d = task.data.design, task.data.units, fit.coef.size
    _require_matching(stability, inference, units.names, d)
    slack = _slack(with_subgradient(fit, task), task)
    if features is None:
        outside = np.flatnonzero((fit.coef == 0) & np.isfinite(slack) & (design.norms > 0))
        parts = [fit.support, outside[np.argsort(slack[outside], kind="stable")[:_NEAR_MISSES]]]
        parts += [stability.selected] if stability else []
        parts += [inference.significant] if inference else []
        rows = np.unique(np.concatenate(parts))
    else:
        rows = feature_indices(features, units.names, d, "features")
    rows = rows[np.lexsort((slack[rows], -np.abs(fit.coef[rows]) * units.spreads[rows]))]
    centred = design if design.rows.centred else read_dataset(X, y, per_row, True).measured().design
    rivals, correlations = _rivals(centred, rows, (fit.coef == 0) & (centred.norms > 0))

    def tested(name: str) -> Floats | None:
        if inference is None:
            return None
        values = np.full(d, np.nan)
        values[inference.features] = getattr(inference, name)
        return values[rows]

    return Findings(
        features=rows,
        coef=fit.coef[rows],
        refit=_refit(task, fit.support)[rows],
        slack=slack[rows],
        rivals=rivals,
        rival_correlations=correlations,
        rival_slack=np.where(rivals >= 0, slack[rivals], np.nan),
        frequency=stability.frequencies[rows] if stability else None,
        lower=tested("lower"),
        upper=tested("upper"),
        adjusted_p_values=tested("adjusted_p_values"),
        feature_names=units.names,
    )


def _require_matching(stability: Any, inference: Any, names: Names, d: int) -> None:
    for argument, result, kind, source in (
        ("stability", stability, Stability, "hd.stability"),
        ("inference", inference, Inference, "hd.debias"),
    ):
        if result is not None and not isinstance(result, kind):
            raise TypeError(f"{argument} must be a result of {source}, not {type(result).__name__}.")
        if result is not None and names and result.feature_names not in (None, names):
            raise ValueError(f"{argument} was computed on other columns than those of X.")
    if (stability and stability.frequencies.size != d) or (inference and inference.features.max() >= d):
        raise ValueError(f"stability and inference must be computed on the same {d} columns as the fit.")


def _refit(task: Task, support: Indices) -> Floats:
    design, coef = task.data.design, np.zeros(task.data.design.shape[1])
    require_dense((design.shape[0], support.size), "the least-squares refit", "Use a sparser fit.")
    columns, (origin, ways) = design.columns(support), Equalities(task).solutions_on(support)
    space = ColumnSpace(columns @ ways)
    x = origin + ways @ space.solve(task.data.target - columns @ origin)
    coef[support] = task.data.units.to_user(x, support) if space.rank == ways.shape[1] else np.nan
    return coef


def _slack(fit: Fit, task: Task) -> Floats:
    penalty, z = task.program.penalty, fit.subgradient
    if not (fit.model.is_convex and penalty.is_polyhedral):
        return np.full(z.size, np.nan)
    # A bound at zero closes one of the two ways in.
    sizes = np.maximum(np.where(penalty.upper > 0, z, -np.inf), np.where(penalty.lower < 0, -z, -np.inf))
    slack, outside = np.zeros(z.size), descending(sizes, (fit.coef == 0) & ~penalty.forced())
    if penalty.is_separable:
        slack[outside] = 1 - sizes[outside]
    elif outside.size:
        limits = penalty.sequence[-outside.size :]
        slack[outside] = _sorted_slack(sizes[outside].clip(min=0.0), limits) / (limits[0] or 1.0)
    return slack.clip(0.0)


def _sorted_slack(sizes: Floats, limits: Floats) -> Floats:
    """By how much each of some decreasing sizes may grow before its m largest exceed the m largest limits."""
    room = np.cumsum(limits - sizes)
    in_place = np.minimum.accumulate(room[::-1])[::-1]
    return np.minimum(in_place, np.minimum.accumulate(room + sizes) - sizes)  # or by overtaking others


def _rivals(design: Design, features: Indices, allowed: np.ndarray) -> tuple[Indices, Floats]:
    """For each feature, the other allowed one that is most correlated with it, and that correlation."""
    rivals, correlations = np.full(features.size, -1), np.full(features.size, np.nan)
    varying, width = np.flatnonzero(design.norms[features]), max(_CHUNK_ENTRIES // max(design.shape), 1)
    for start in range(0, varying.size, width):
        positions = varying[start : start + width]
        own, rows = features[positions], np.arange(positions.size)
        values = design.correlate(design.columns(own).T) / design.norms[own, None]
        values /= np.where(allowed, design.norms, 1.0)
        sizes = np.where(allowed, np.abs(values), -1.0)
        sizes[rows, own] = -1.0
        best = sizes.argmax(axis=1)
        found = sizes[rows, best] >= 0
        rivals[positions[found]], correlations[positions[found]] = best[found], values[rows, best][found]
    return rivals, correlations.clip(-1.0, 1.0)
