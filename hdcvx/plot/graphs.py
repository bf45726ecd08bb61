"""An estimated graph."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import labels
from hdcvx.data.arguments import as_count
from hdcvx.data.frames import is_from
from hdcvx.data.inputs import as_dense
from hdcvx.graphs.result import Graph
from hdcvx.plot import canvas
from hdcvx.plot.canvas import BLUE, GREY, PALETTE, RED
from hdcvx.plot.layout import layout
from hdcvx.plot.naming import name_legend, name_points

_EDGES: dict[str, dict[str, Any]] = {
    "positive": {"color": GREY},
    "negative": {"color": RED, "linestyle": "--"},
}
_MARKERS = "".join(shape * len(PALETTE) for shape in "os^")  # a new shape each time the colours run out
_MOST_GROUPS = len(_MARKERS)
_SMALL = 40  # nodes, up to which the isolated ones are drawn too


def graph(
    result: Graph,
    ax: Axes | None = None,
    *,
    groups: Any = None,
    positions: Any = None,
    names: int | None = None,
) -> Axes:
    """The nodes and edges of a graph. An edge's width shows its strength, and a negative one is dashed.

    Args:
        result: A graph, or one level of a path of graphs.
        ax: Where to draw. By default, a new figure.
        groups: A label for each node, to colour it by: in order, or as a mapping or Series by name.
        positions: One row (x, y) for each node. By default they are laid out by graph distance, and a graph
            of over 40 nodes is drawn without its isolated ones.
        names: The most nodes to name, highest degree first. By default 8, or all in a small graph.
    """
    canvas.require(result, "graph", "hd.graph (or graph_path[i])", Graph)
    degrees = result.degrees
    usual = degrees.size if np.count_nonzero(degrees) <= 2 * _SMALL else 8
    names = usual if names is None else as_count(names, "names")
    members = {} if groups is None else _members(groups, labels(result.feature_names, range(degrees.size)))
    nodes, points = _placed(result, positions)
    ax = canvas.axes(ax, (7.0 if members else 6.0, 5.4))
    keys = _draw_edges(ax, result, points) if result.edges.size else []
    area = np.clip(7000 / max(nodes.size, 1), 1.5, 60)
    for (word, group), colour, marker in zip((members or {"": nodes}).items(), cycle(PALETTE), _MARKERS):
        x, y = points[np.intersect1d(group, nodes)].T
        canvas.dots(ax, x, y, colour if members else BLUE, s=area, marker=marker)
        if members:
            keys.append((word, Line2D([], [], color=colour, marker=marker, linestyle="")))
    hubs = nodes[np.argsort(-degrees[nodes], kind="stable")[:names]]
    name_points(ax, points[hubs, 0], points[hubs, 1], labels(result.feature_names, hubs), close=True)
    if keys:
        name_legend(ax, keys, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.margins(0.07)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    hidden = f"\n({degrees.size - nodes.size:,} isolated, not shown)" * (nodes.size < degrees.size)
    canvas.title(ax, f"λ = {result.lam:.3g}: {len(result.edges):,} edges on {degrees.size:,} nodes{hidden}")
    return ax


def _draw_edges(ax: Axes, result: Graph, points: Floats) -> list[tuple[str, Line2D]]:
    """Returns the entries of the legend, of which there are none if every edge is positive."""
    first, second = result.edges.T
    coefs = result.sparse_coefs[first, second] + result.sparse_coefs[second, first]
    widths = 0.35 + np.clip(25 / coefs.size**0.5, 0.4, 2.5) * np.abs(coefs) / (np.abs(coefs).max() or 1)
    keys = []
    for word, among in (("positive", coefs >= 0), ("negative", coefs < 0)):
        lines = LineCollection(list(points[result.edges[among]]), linewidths=widths[among], **_EDGES[word])
        ax.add_collection(lines).set(alpha=0.6, zorder=1, rasterized=coefs.size > 5000)
        keys.append((word, Line2D([], [], **_EDGES[word])))
    return keys if coefs.min() < 0 else []


def _placed(result: Graph, positions: Any) -> tuple[Indices, Floats]:
    """The nodes to draw, and a row (x, y) for every node."""
    d = result.degrees.size
    if positions is not None:
        points, _ = as_dense(positions, "positions")
        if points.shape != (d, 2):
            raise ValueError(f"positions must have shape {(d, 2)}, one row a node, but has {points.shape}.")
        return np.arange(d), points[_rows_by_name(positions, labels(result.feature_names, range(d)))]
    nodes = np.arange(d) if d <= _SMALL else np.flatnonzero(result.degrees)
    places = np.zeros(d, dtype=complex)
    if nodes.size:
        places[nodes] = layout(result.adjacency[nodes][:, nodes])
    return nodes, np.column_stack([places.real, places.imag])


def _rows_by_name(positions: Any, nodes: list[Any]) -> Any:
    """A frame that is indexed by the nodes' names may list them in any order."""
    rows = (
        {str(name): i for i, name in enumerate(positions.index)}
        if is_from(positions, "pandas", "DataFrame")
        else {}
    )
    return [rows[str(node)] for node in nodes] if set(rows) == set(map(str, nodes)) else slice(None)


def _members(groups: Any, nodes: list[Any]) -> dict[Any, Any]:
    if hasattr(groups, "items"):
        by_name = {str(node): group for node, group in groups.items()}
        keys = nodes if str(nodes[0]) in by_name else range(len(nodes))
        if missing := [node for node, key in zip(nodes, keys, strict=True) if str(key) not in by_name]:
            raise ValueError(f"groups has no label for {missing[0]!r}. Give one for each node.")
        groups = [by_name[str(key)] for key in keys]
    words = np.array([str(group) for group in groups])
    if words.size != len(nodes):
        raise ValueError(f"groups has {words.size} labels, but the graph has {len(nodes)} nodes.")
    if (distinct := np.unique(words)).size > _MOST_GROUPS:
        raise ValueError(f"groups has {distinct.size} values, but only {_MOST_GROUPS} can be told apart.")
    return {word: np.flatnonzero(words == word) for word in distinct}
