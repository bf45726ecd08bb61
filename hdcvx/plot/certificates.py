"""Certificates to look at: the dual vector, the witness's two parts, and the margin along a path."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import labels
from hdcvx.data.arguments import as_count
from hdcvx.data.features import feature_indices
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.plot import canvas
from hdcvx.plot.canvas import BLUE, GREEN, GREY, ORANGE, RED
from hdcvx.plot.naming import name_points
from hdcvx.plot.reading import DualReading
from hdcvx.plot.slope import partial_sums
from hdcvx.recovery.witness import witness as find_witness
from hdcvx.recovery.witness_result import Witness
from hdcvx.selection.fitted_task import task_of
from hdcvx.selection.path_result import Path

_BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.07, "linewidth": 0, "zorder": 0}
_DARK_ORANGE = "#B07500"  # ORANGE is too pale for small text


def dual(result: Fit | Witness, ax: Axes | None = None, *, names: int = 12, near: int = 4) -> Axes:
    """The dual vector z against the band ±1: the support is on its edge, and the rest must be inside.

    A feature that a bound holds at zero may be on the edge too. SLOPE has no band, and gets `partial_sums`.
    With groups, each point is a group's dual norm, which must be at most 1.

    Args:
        result: A fit of a convex model, or a witness.
        ax: Where to draw. By default, a new figure.
        names: The most features of the support to name, largest coefficient first.
        near: How many of the features nearest to entering to mark and name.
    """
    canvas.require(result, "dual", "hd.solve or hd.witness (or cv.best, path[i])", Fit, Witness)
    reading, names, near = DualReading.against_one(result), as_count(names, "names"), as_count(near, "near")
    if reading.penalty.sequence is not None:
        return partial_sums(result, ax, names=names)
    ax, z, support = canvas.axes(ax), reading.z, reading.support
    ax.axhspan(0 if reading.blocks else -1, 1, **_BAND)
    for edge in (1,) if reading.blocks else (-1, 1):
        canvas.guide(ax, y=edge, color=BLUE)
    canvas.dots(ax, support, z[support], BLUE, f"support ({support.size:,})")
    pressed, colours = _draw_outside(ax, reading, np.arange(z.size), z, near)
    largest = support[np.argsort(-np.abs(reading.coef[support]), kind="stable")[:names]]
    named = np.concatenate([pressed, largest])
    # Names go away from the edge: outwards for the support and the violators, and inwards for the rest.
    upwards = (z[named] > 0) == (np.abs(z[named]) > 1 - 1e-6)
    name_points(ax, named, z[named], labels(reading.names, named), colours + [BLUE] * largest.size, upwards)
    reach = max(np.abs(z).max(), 1.0)
    ax.set(xlabel="feature", ylabel="dual vector z", ylim=(-1.65 * reach, 1.5 * reach))
    if reading.blocks:
        ax.set(xlabel="group", ylabel="dual norm of the group's z", ylim=(-0.2 * reach, 1.3 * reach))
    elif reach < 1.5:
        ax.set_yticks([-1, -0.5, 0, 0.5, 1])
    canvas.whole_ticks(ax.xaxis)
    canvas.title(ax, reading.caption)
    canvas.legend(ax, loc="lower center", ncols=4, columnspacing=1, borderaxespad=0)
    return ax


def witness(result: Witness, ax: Axes | None = None, *, near: int = 6) -> Axes:
    """The two parts of z for each feature outside the support. Their sum must lie in the diagonal band.

    A point that leaves it sideways is too like the support's columns. One that leaves it up or down is
    pushed by noise, which a larger lam shrinks. For SLOPE the band is the next rank weight, and lying in it
    is necessary but not sufficient. With groups, it draws each group's dual norm, which must be at most 1,
    against that of its incoherence part alone.

    Args:
        result: A witness.
        ax: Where to draw. By default, a new figure.
        near: How many of the features nearest to entering to mark and name.
    """
    canvas.require(result, "witness", "hd.witness", Witness)
    reading, near = DualReading.against_one(result), as_count(near, "near")
    ax, across, up = canvas.axes(ax, (5.4, 4.6)), result.incoherence_part, result.noise_part
    edge, penalty, slope = 1.0, reading.penalty, 1
    if penalty.sequence is not None:
        edge = penalty.sequence[np.count_nonzero(result.coef * penalty.weights) :].max(initial=0.0)
    elif reading.blocks and (
        part := penalty.block_duals(penalty.sizes(across * penalty.level * penalty.weights))
    ):
        across, up, slope = part[1], reading.z, 0  # norms do not add, so the height is the whole
    width, height = (1.25 * np.abs(part[reading.outside]).max(initial=edge or 1.0) for part in (across, up))
    ends = np.array([-width, width])
    label = "dual norm ≤ 1" if reading.blocks else f"|z| ≤ {edge:.3g}"
    ax.fill_between(ends, -edge - slope * ends, edge - slope * ends, label=label, **_BAND)
    for side in (-edge, edge):
        ax.plot(ends, side - slope * ends, color=BLUE, linewidth=0.8, zorder=1)
    canvas.guide(ax, x=0, y=0, linewidth=0.4)
    named, colours = _draw_outside(ax, reading, across, up, near)
    name_points(ax, across[named], up[named], labels(reading.names, named), colours, reading.z[named] > 0)
    ax.set(xlabel="incoherence part", ylabel="noise part", xlim=(-width, width), ylim=(-height, height))
    if reading.blocks:
        ax.set(xlabel="dual norm of the incoherence part", ylabel="dual norm of the group's z")
        ax.set(xlim=(0, width), ylim=(0, height))
    canvas.title(ax, reading.caption)
    canvas.legend(ax, loc="upper right")
    return ax


def _draw_outside(ax: Axes, reading: DualReading, x: Any, y: Floats, near: int) -> tuple[Indices, list[str]]:
    """Draw the features outside the support, and return those to name, with their colours."""
    violators, named = reading.violators, reading.closest[:near]
    close = np.setdiff1d(named, violators)
    rest = np.setdiff1d(np.flatnonzero(reading.outside), np.concatenate([close, violators]))
    canvas.dots(ax, x[violators], y[violators], RED, f"violators ({violators.size:,})", marker="X", s=26)
    canvas.dots(ax, x[close], y[close], ORANGE, "nearest to entering", marker="D", s=18)
    canvas.cloud(ax, x[rest], y[rest], f"others ({rest.size:,})")
    return named, [_DARK_ORANGE if j in close else RED for j in named]


def margin_path(
    result: Path,
    X: Any = None,
    y: Any = None,
    support: Any = None,
    ax: Axes | None = None,
    *,
    sample_weight: Any = None,
    sample_counts: Any = None,
) -> Axes:
    """The witness margin at each level of a path.

    Given the data and a support, it shows the levels at which the solution is proved unique and inside that
    support. Otherwise it shows the margin of each level's own support, which is zero where a feature enters.

    Args:
        result: The path of a convex model.
        X: The path's design. It is needed only with `support`.
        y: Its response.
        support: Positions, names, a boolean mask, or a `Fit`.
        ax: Where to draw. By default, a new figure.
        sample_weight: The path's weights.
        sample_counts: The path's counts.
    """
    canvas.require(result, "margin_path", "hd.path for a convex model", Path)
    if isinstance(X, Axes):
        X, ax = None, X
    levels = [i for i in np.argsort(result.lams).tolist() if result.lams[i] > 0]
    if not levels:
        raise ValueError("the path has no positive lam, and so no margin.")
    lams = result.lams[levels]
    if support is None:
        margins = np.array([DualReading.of(result[i]).margin for i in levels])
        ax = canvas.axes(ax)
        ax.set_ylabel("margin of each level's own support")
    else:
        if X is None or y is None:
            raise ValueError(
                "the margin of a given support needs the data: margin_path(path, X, y, support)."
            )
        per_row = PerRow(sample_weight, sample_counts)
        task = task_of(result[levels[0]], X, y, per_row)
        features = feature_indices(support, task.data.units.names, task.program.correlation.size, "support")
        models = (task.at(lam).model for lam in lams.tolist())
        found = (find_witness(model, X, y, features, **per_row.given) for model in models)
        margins, strict = np.array([(one.margin, bool(one)) for one in found]).T
        ax = canvas.axes(ax)
        _shade_window(ax, lams, margins, strict > 0)
        canvas.title(ax, f"{type(task.model).__name__} on a fixed support of size {features.size:,}")
    ax.plot(lams, margins, ".-", color=BLUE, linewidth=1.2, markersize=3)
    canvas.guide(ax, y=0, color=GREY)
    canvas.level_axis(ax, "lam", lams)
    if support is None:
        canvas.size_axis(ax, lams, result.sizes[levels])
    return ax


def _shade_window(ax: Axes, lams: Floats, margins: Floats, strict: np.ndarray) -> None:
    label = f"witness holds\n({strict.sum()} of {lams.size} levels)"
    ax.fill_between(
        lams, 0, margins, where=strict.tolist(), color=GREEN, alpha=0.25, linewidth=0, label=label
    )
    if margins.min() < -1 < margins.max() - 0.5:  # it falls like −1/lam, which would flatten the rest
        ax.set_ylim(-1, max(margins.max(), 0.1) + 0.15)
    ax.set_ylabel("witness margin")
    canvas.legend(ax, loc="upper right")
