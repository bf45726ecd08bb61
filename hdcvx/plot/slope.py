"""SLOPE's clusters, and the partial sums that certify them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hdcvx.base.display import labels
from hdcvx.data.arguments import as_count
from hdcvx.data.features import per_feature
from hdcvx.fitting.fit import Fit
from hdcvx.models.slope import Slope
from hdcvx.plot import canvas
from hdcvx.plot.canvas import BLUE, GREY, ORANGE, RED
from hdcvx.plot.naming import name_points, short
from hdcvx.plot.reading import DualReading
from hdcvx.recovery.witness_result import Witness

_TIGHT = 1e-7  # of the sum of the rank weights


def clusters(fit: Fit, ax: Axes | None = None, *, scales: Any = None, names: int = 12) -> Axes:
    """The sizes of SLOPE's non-zero coefficients by rank. A line joins the members of a cluster.

    Args:
        fit: A fit of `Slope`.
        ax: Where to draw. By default, a new figure.
        scales: A factor for each coefficient. With `standardize`, a cluster is level only when these are
            the standard deviations of the columns.
        names: The most clusters to name, each by its first member.
    """
    canvas.require(fit, "clusters", "hd.solve for Slope", Fit)
    if not isinstance(model := fit.model, Slope):
        raise TypeError(f"only Slope has clusters, not {type(model).__name__}. Try plot.dual or plot.path.")
    groups, d, names = fit.clusters or (), fit.coef.size, as_count(names, "names")
    sizes = np.abs(fit.coef * canvas.feature_scales(scales, fit.feature_names, d))
    sizes *= per_feature(model.weights, 1.0, fit.feature_names, d, "weights")
    ax, counts = canvas.axes(ax), np.array([group.size for group in groups], dtype=int)
    members = np.concatenate([np.empty(0, dtype=int), *groups])
    ranks, starts = np.arange(1.0, members.size + 1), counts.cumsum() - counts
    line = (np.insert(values, starts, np.nan) for values in (ranks, sizes[members]))
    ax.plot(*line, color=GREY, linewidth=5, alpha=0.4, label="cluster")
    for sign, colour, marker, label in ((1, BLUE, "o", "positive"), (-1, RED, "s", "negative")):
        signed = sign * fit.coef[members] > 0
        canvas.dots(ax, ranks[signed], sizes[members[signed]], colour, label, marker=marker)
    firsts = members[starts[:names]]
    texts = [
        f"{short(name)} +{count - 1}" if count > 1 else name
        for name, count in zip(labels(fit.feature_names, firsts), counts, strict=False)
    ]
    name_points(ax, ranks[starts[:names]], sizes[firsts], texts)
    top = sizes.max() or 1.0
    scaled = scales is not None or model.weights is not None
    ax.set(xlabel="rank", ylabel="scaled |coefficient|" if scaled else "|coefficient|")
    ax.set(xlim=(0.5 - 0.03 * members.size, 1 + 1.05 * members.size), ylim=(-0.02 * top, 1.15 * top))
    canvas.whole_ticks(ax.xaxis)
    canvas.title(ax, f"Slope, λ = {model.lam:.3g}: {members.size:,} non-zeros in {len(groups):,} clusters")
    canvas.legend(ax, loc="upper right")
    return ax


def partial_sums(result: Fit | Witness, ax: Axes | None = None, *, names: int = 6) -> Axes:
    """SLOPE's dual constraint: the m largest |z| may sum to no more than the m largest rank weights.

    The curve is the first sum less the second. It must stay at or below zero, and it touches zero at the end
    of each cluster. It stops some way past the support, and past any rank at which it nears zero again.

    Args:
        result: A fit of `Slope`, or its witness.
        ax: Where to draw. By default, a new figure.
        names: The most features to name, among those at which the curve reaches zero.
    """
    canvas.require(result, "partial_sums", "hd.solve or hd.witness for Slope", Fit, Witness)
    reading, names = DualReading.of(result), as_count(names, "names")
    if (penalty := reading.penalty).sequence is None:
        raise TypeError(f"only Slope has partial sums, not {type(result.model).__name__}. Try plot.dual.")
    ranked = np.argsort(-np.abs(reading.z), kind="stable")
    ranked = ranked[penalty.weights[ranked] > 0]
    excess, ranks = np.cumsum(np.abs(reading.z[ranked]) - penalty.sequence), np.arange(1, ranked.size + 1)
    size, allowance = np.count_nonzero(reading.coef[ranked]), _TIGHT * np.cumsum(penalty.sequence)
    tight, broken = np.flatnonzero(np.abs(excess) <= allowance), np.flatnonzero(excess > allowance)
    nearest = size + int(excess[size:].argmax()) if size < excess.size else size
    shown = int(1.08 * max(nearest, broken.max(initial=0))) + 5
    ax = canvas.axes(ax)
    ax.axvspan(0.5, size + 0.5, color=BLUE, alpha=0.07, linewidth=0, label=f"ranks of non-zeros ({size:,})")
    canvas.guide(ax, y=0, color=BLUE)
    ax.plot(ranks[:shown], excess[:shown], ".-", color=GREY, linewidth=1, markersize=3)
    canvas.dots(ax, ranks[tight], excess[tight], BLUE, "tight")
    canvas.dots(ax, ranks[broken], excess[broken], RED, "violated", marker="X")
    worst = [nearest] if nearest < excess.size and nearest not in tight else []
    if not broken.size:
        canvas.dots(ax, ranks[worst], excess[worst], ORANGE, "nearest to entering", marker="D")
    named = np.array([*worst, *tight][:names], dtype=int)
    name_points(ax, ranks[named], excess[named], labels(reading.names, ranked[named]))
    ax.margins(y=0.25)
    ax.set(xlabel=f"m, of {ranked.size:,}", ylabel="sum of the m largest |z|, less its limit")
    canvas.whole_ticks(ax.xaxis)
    canvas.title(ax, reading.caption)
    canvas.legend(ax, loc="lower left")
    return ax
