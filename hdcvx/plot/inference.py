"""How sure a selection is: frequencies and intervals, one row a feature."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hdcvx.base.display import labels
from hdcvx.data.arguments import as_count
from hdcvx.plot import canvas
from hdcvx.plot.canvas import BLUE, GREY, RED
from hdcvx.plot.naming import name_rows
from hdcvx.selection.debiasing import Inference
from hdcvx.selection.stability import Stability


def stability(result: Stability, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """The selection frequencies of the `top` most selected features, against the threshold."""
    canvas.require(result, "stability", "hd.stability", Stability)
    frequencies = result.frequencies
    shown = np.argsort(-frequencies, kind="stable")[: as_count(top, "top", least=1)]
    ax, stable = _axes_for(ax, shown.size), np.isin(shown, result.selected)
    for among, colour, label in ((stable, BLUE, f"stable ({result.selected.size:,})"), (~stable, GREY, None)):
        rows, values = np.flatnonzero(among), frequencies[shown[among]]
        ax.hlines(rows, 0, values, color=colour, linewidth=1.2)
        canvas.dots(ax, values, rows, colour, label, s=28, clip_on=False)
    canvas.guide(ax, x=result.threshold, color=RED, linestyle="--", label=f"threshold {result.threshold:g}")
    name_rows(ax, labels(result.feature_names, shown))
    among_all = f"top {shown.size} of {frequencies.size:,} features"
    ax.set(xlim=(0, 1.02), xlabel=f"selection frequency in {2 * result.pairs} halves ({among_all})")
    canvas.title(ax, f"Stability selection: at most {result.bound:.2g} expected false")
    canvas.legend(ax, loc="lower right", frameon=True, edgecolor="none", framealpha=1)
    return ax


def intervals(result: Inference, ax: Axes | None = None, *, top: int = 20, scales: Any = None) -> Axes:
    """Debiased estimates and their intervals, beside the fit's own coefficients.

    Args:
        result: The result of `hd.debias`. Features with infinite intervals are counted, but not drawn.
        ax: Where to draw. By default, a new figure.
        top: How many features to show, smallest p-value first. Each interval holds on its own, so those
            picked from many in this way exclude zero too often: the colour has the correction.
        scales: A factor for each of the features of X, such as the standard deviation of its column.
    """
    canvas.require(result, "intervals", "hd.debias", Inference)
    finite = np.flatnonzero(np.isfinite(result.standard_errors))
    shown = finite[np.argsort(result.p_values[finite], kind="stable")][: as_count(top, "top", least=1)]
    features, names = result.features[shown], result.feature_names
    # Without names, the result does not say how many features X has beyond the last one tested.
    d = len(names) if names else max(int(result.features.max()) + 1, np.size(scales))
    factors = canvas.feature_scales(scales, names, d)[features]
    parts = result.coef, result.estimates, result.lower, result.upper
    coef, estimates, lower, upper = (part[shown] * factors for part in parts)
    ax, found = _axes_for(ax, shown.size), np.isin(features, result.significant)
    canvas.guide(ax, x=0)
    significant = "significant" + ("" if result.correction == "none" else " after correction")
    for among, colour, label in ((found, BLUE, significant), (~found, GREY, f"not {significant}")):
        rows = np.flatnonzero(among)
        ax.hlines(rows, lower[rows], upper[rows], color=colour, linewidth=1.5)
        canvas.dots(ax, estimates[rows], rows, colour, label, s=26)
    canvas.dots(ax, coef, np.arange(shown.size), RED, "fit", marker="|", s=40, linewidths=1.2)
    name_rows(ax, labels(names, features))
    ax.set_ylim(bottom=shown.size + 1.2)  # room for the legend
    ax.set_xlabel("coefficient" if scales is None else "scaled coefficient")
    tested, lost = result.features.size, result.features.size - finite.size
    which = f": smallest {shown.size} p-values of {tested:,}" if shown.size < finite.size else ""
    canvas.title(ax, f"{100 * result.level:g}% intervals{which}" + f" ({lost:,} infinite)" * bool(lost))
    style = {"frameon": True, "edgecolor": "none", "framealpha": 1, "columnspacing": 0.8}
    canvas.legend(ax, loc="lower center", ncols=3, borderaxespad=0.2, fontsize="x-small", **style)
    return ax


def _axes_for(ax: Axes | None, rows: int) -> Axes:
    return canvas.axes(ax, (6.0, min(1.5 + 0.17 * rows, 100)))
