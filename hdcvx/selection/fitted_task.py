"""A fit back on its data."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import norm
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task


def task_of(fit: Fit, X: Any, y: Any, per_row: PerRow) -> Task:
    """The fit's model on this data, which must be the data that it was fitted to."""
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a Fit, such as hd.solve returns or cv.best, not {type(fit).__name__}.")
    data = fit.model.read(X, y, per_row).measured()
    n = fit.dual.size or data.design.shape[0]  # a pickled estimator's fit has no dual point
    if (shape := (n, fit.coef.size)) != data.design.shape:
        raise ValueError(f"X has shape {data.design.shape}, but the fit was made on {shape}.")
    names = data.units.names
    if None not in (names, fit.feature_names) and names != fit.feature_names:
        raise ValueError("the columns of X are not the fit's, in the same order. Select fit.feature_names.")
    data = replace(data, units=replace(data.units, names=names or fit.feature_names))
    task = Task.on(fit.model, data)
    x = task.data.units.from_user(fit.coef)
    if abs(norm(task.program.residual(x)) - fit.sigma / task.program.loss.residual_unit) > 1e-6 * (
        1 + np.abs(x).sum()
    ):
        raise ValueError(
            "the fit's residual differs on this data. "
            "Pass the X, y, sample_weight and sample_counts that it was made on."
        )
    return task
