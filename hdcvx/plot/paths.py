"""Coefficient paths, and the curves that choose a level on them."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.sparse import csr_array

from hdcvx.base.display import labels
from hdcvx.data.arguments import as_count
from hdcvx.data.features import feature_indices
from hdcvx.losses import BY_NAME
from hdcvx.plot import canvas
from hdcvx.plot.canvas import BLUE, GREEN, GREY, PALETTE, RED
from hdcvx.plot.naming import name_ends
from hdcvx.selection.cross_validation import CrossValidation
from hdcvx.selection.path_result import Path
from hdcvx.selection.subset_path import SubsetPath


def path(
    result: Path | SubsetPath,
    ax: Axes | None = None,
    *,
    names: int = 10,
    features: Any = None,
    scales: Any = None,
) -> Axes:
    """Each coefficient against lam, or against k for best subset. A cross marks a level that is not proved.

    Args:
        result: A path.
        ax: Where to draw. By default, a new figure.
        names: How many curves to colour and name, taking those that grow largest.
        features: The features to colour and name instead, by position, by name or as a mask.
        scales: A factor for each coefficient, such as the standard deviation of its column.
    """
    canvas.require(result, "path", "hd.path", Path, SubsetPath)
    levels: np.ndarray
    if isinstance(result, Path):
        parameter, levels, coefs = "lam", result.lams, result.sparse_coefs
    else:
        parameter, levels, coefs = "k", result.ks, csr_array(result.coefs)
    d, order = coefs.shape[1], np.argsort(-levels if parameter == "lam" else levels)
    given = None if features is None else feature_indices(features, result.feature_names, d, "features")
    used = np.unique(coefs.indices) if given is None else np.union1d(coefs.indices, given)
    factors = canvas.feature_scales(scales, result.feature_names, d)
    x, curves = levels[order], (coefs[:, used].toarray()[order] * factors[used]).T
    ranked = np.argsort(-np.abs(curves).max(axis=1), kind="stable")
    named = ranked[: as_count(names, "names")] if given is None else ranked[np.isin(used[ranked], given)]
    ax, rest = canvas.axes(ax), np.delete(curves, named, axis=0)
    canvas.level_axis(ax, parameter, levels)
    canvas.guide(ax, y=0)
    lines = np.stack([np.broadcast_to(x, rest.shape), rest], axis=-1)
    ax.add_collection(LineCollection(list(lines), colors=GREY, linewidths=0.6, alpha=0.45, zorder=1.5))
    colours = [colour for colour, _ in zip(cycle(PALETTE), named)]
    for curve, colour in zip(curves[named], colours, strict=True):
        # Stretches at zero are left out, or the last colour drawn would hide the axis and the others.
        curve = np.where(np.convolve(curve != 0, [True] * 3)[1:-1], curve, np.nan)
        ax.plot(x, curve, color=colour, linewidth=1.5, marker="o" if x.size <= 25 else "", markersize=3)
    unproved = levels[np.array(result.statuses) != "optimal"]
    canvas.dots(ax, unproved, np.zeros(unproved.size), RED, "not proved optimal", marker="X", s=40)
    name_ends(ax, curves[named, -1], labels(result.feature_names, used[named]), colours)
    ax.update_datalim([(x[0], 0), (x[-1], 0)])
    ax.margins(x=0.01)
    ax.set_ylabel("coefficient" if scales is None else "scaled coefficient")
    if parameter == "lam":
        canvas.size_axis(ax, levels, result.sizes)
    canvas.legend(ax, loc="upper left")
    return ax


def criteria(result: SubsetPath, ax: Axes | None = None) -> Axes:
    """AIC, BIC and extended BIC along a best-subset path, with the size that each chooses ringed."""
    canvas.require(result, "criteria", "hd.path for BestSubset", SubsetPath)
    ax, order = canvas.axes(ax), np.argsort(result.ks)
    for name, colour, marker in (("aic", GREEN, "^"), ("bic", BLUE, "o"), ("ebic", RED, "s")):
        values, best = getattr(result, name), result.fits.index(result.best(name))
        label = f"{name.upper()}: k = {result.ks[best]}"
        ax.plot(result.ks[order], values[order], color=colour, marker=marker, markersize=3.5, label=label)
        ax.plot(result.ks[best], values[best], "o", color=colour, markersize=10, fillstyle="none")
    canvas.level_axis(ax, "k", result.ks)
    ax.set_ylabel("criterion")
    canvas.legend(ax)
    return ax


def cross_validation(result: CrossValidation, ax: Axes | None = None) -> Axes:
    """The error on left-out rows, within one standard error, and the two levels that it chooses."""
    canvas.require(result, "cross_validation", "hd.cross_validate", CrossValidation)
    ax, levels, errors, spread = canvas.axes(ax), result.levels, result.errors, result.standard_errors
    canvas.level_axis(ax, result.parameter, levels)
    ax.fill_between(levels, errors - spread, errors + spread, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(levels, errors, ".-", color=BLUE, linewidth=1.2, markersize=3, label="mean ± standard error")
    symbol = "λ" if result.parameter == "lam" else "k"
    for name, index, fit, colour, style in (
        ("best", result.best_index, result.best, RED, "--"),
        ("one SE", result.one_se_index, result.one_se, GREEN, ":"),
    ):
        label = f"{name}: {symbol} = {levels[index]:.3g}, {fit.support.size:,} non-zeros"
        canvas.guide(ax, x=levels[index], color=colour, linestyle=style, linewidth=1.2, label=label)
        canvas.dots(ax, levels[[index]], errors[[index]], colour, s=30)
    ax.margins(x=0.02)
    error = "squared error" if result.best.model.loss_function == BY_NAME["squared"] else "deviance"
    ax.set_ylabel(f"mean {error}, {result.fold_errors.shape[1]} folds")
    if result.parameter == "lam":
        canvas.size_axis(ax, levels, result.sizes)
    canvas.legend(ax, frameon=True, edgecolor="none", framealpha=0.9)
    return ax
