"""`hd.graph` and `hd.graph_path`: neighbourhood selection."""

import re
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import labels, listing
from hdcvx.base.errors import warn
from hdcvx.data.arguments import as_choice, as_count, as_number, as_share
from hdcvx.data.inputs import as_table
from hdcvx.data.per_row import PLAIN
from hdcvx.fitting.task import read_settings
from hdcvx.graphs import levels
from hdcvx.graphs.chance import Chance
from hdcvx.graphs.normal_scores import normal_scores
from hdcvx.graphs.result import Graph, GraphPath, LevelChoice, adjacency_of, edges_of
from hdcvx.models.lasso import Lasso
from hdcvx.selection.levels import checked_lams
from hdcvx.selection.nodewise import Nodewise
from hdcvx.selection.sample import Sample

__all__ = ["Graph", "GraphPath", "graph", "graph_path"]


def graph(
    Z: Any,
    lam: float | str | None = None,
    *,
    rule: str = "and",
    transform: str | None = "auto",
    alpha: float = 0.05,
    gamma: float = 0.5,
    instability: float = 0.05,
    fdr: float = 0.1,
    seed: Any = 0,
    n_jobs: int | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
) -> Graph:
    """Estimate which columns depend on each other directly, by a Lasso of each on all the others.

    Columns are centred and scaled to unit variance. A constant one gets no edges, and a warning names it.

    Args:
        Z: Samples by variables: an array, a sparse matrix or a frame.
        lam: The level, or how to choose it: `"ebic"` (the default) for the extended BIC, `"mb"` for
            Meinshausen and Bühlmann's formula, or `"stars"` for stability under subsampling.
        rule: `"and"` keeps an edge that both ends select, `"or"` one that either does.
        transform: `"normal_scores"` replaces each column by the normal quantiles of its ranks, and None
            takes it as it is. `"auto"` is the first for a chosen level, and the second for a number.
        alpha: For `"mb"`, the chance of joining two separate components.
        gamma: For `"ebic"`, the extra price of a neighbour, in units of 2·log d. Zero gives the BIC.
        instability: For `"stars"`, the share of pairs on which two subsamples may disagree.
        fdr: For `"ebic"` and `"stars"`, the largest share of the edges that chance may be expected to give.
            Lower levels are passed over, unless this is 1.
        seed: For `"stars"`, the seed of the subsamples.
        n_jobs: The number of joblib workers. The result does not depend on it.
        tol: The gap, relative to a node's objective, at which it is optimal.
        time_limit: Seconds for the whole call.
    """
    as_choice(rule, "rule", ("and", "or"))
    alpha, instability = as_share(alpha, "alpha"), as_share(instability, "instability")
    gamma, lam = as_number(gamma, "gamma"), "ebic" if lam is None else lam
    if (fdr := as_number(fdr, "fdr", positive=True)) > 1:
        raise ValueError(f"fdr is a share of the edges and must be at most 1, but is {fdr}.")
    if isinstance(lam, str):
        as_choice(lam, "lam, unless it is a number,", ("ebic", "mb", "stars"))
    else:
        lam = as_number(lam, "lam", positive=True)
    data = _read(Z, _wants_scores(transform, isinstance(lam, str)), tol, time_limit)
    nodewise, chance = data.nodewise, data.chance(rule, isinstance(lam, str))
    choice, search = None, copy(nodewise)  # a search leaves time to solve the level that it chooses
    search.settings = replace(
        nodewise.settings, deadline=Deadline(0.7 * nodewise.settings.deadline.remaining)
    )
    if lam == "mb":
        choice = levels.by_formula(chance, alpha)
    elif lam == "ebic":
        choice = levels.by_extended_bic(search, chance, gamma, fdr, n_jobs)
    elif lam == "stars":
        choice = levels.by_stability(search, chance, data.matrix, data.sample, instability, fdr, seed, n_jobs)
    if lam in ("ebic", "stars") and search.settings.deadline.expired:
        warn(f"time_limit cut short the {lam!r} search, so the graph may have too few edges.")
    lams = np.array([choice.lam if choice else lam])
    return _graphs(data, lams, chance, n_jobs, choice)[0]


def graph_path(
    Z: Any,
    lams: Any = None,
    *,
    rule: str = "and",
    transform: str | None = None,
    n_lams: int = 10,
    min_ratio: float = 0.1,
    n_jobs: int | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
) -> GraphPath:
    """Estimate the graph at many levels, each from the last.

    Args:
        Z: As for `graph`.
        lams: The levels, which the result keeps in this order. By default a geometric grid down from the
            largest correlation, where the graph is empty.
        rule: As for `graph`.
        transform: As for `graph`. A path chooses no level, so by default it takes the columns as they are.
        n_lams: The length of the default grid.
        min_ratio: Its last level over its first.
        n_jobs: As for `graph`.
        tol: As for `graph`.
        time_limit: Seconds for the whole path.
    """
    as_choice(rule, "rule", ("and", "or"))
    grid = np.geomspace(1.0, as_share(min_ratio, "min_ratio"), as_count(n_lams, "n_lams", least=1))
    if lams is not None and not (grid := checked_lams(lams)).all():
        raise ValueError("lams must be positive: at zero every pair is an edge.")
    data = _read(Z, _wants_scores(transform, False), tol, time_limit)
    if lams is None:
        grid *= data.nodewise.largest_lam() or 1.0
    order = np.argsort(-grid, kind="stable")
    graphs = _graphs(data, grid[order], data.chance(rule, False), n_jobs)
    return GraphPath(grid, tuple(graphs[rank] for rank in np.argsort(order)))


def _wants_scores(transform: str | None, chosen: bool) -> bool:
    if transform is not None:
        as_choice(transform, "transform, unless it is None,", ("auto", "normal_scores"))
    return chosen if transform == "auto" else transform is not None


@dataclass(frozen=True)
class _Data:
    """Z as it is regressed. `lumpiness` is None unless that is its normal scores."""

    matrix: Any
    sample: Sample
    nodewise: Nodewise
    lumpiness: Floats | None

    def chance(self, rule: str, chosen: bool) -> Chance:
        """At a level that the user states, every edge of the regressions is kept."""
        design = self.nodewise.design
        varying = max(int(np.count_nonzero(design.norms)), 1)
        return Chance(design.shape[0], varying, rule, self.lumpiness if chosen else None)


def _read(Z: Any, wants_scores: bool, tol: float, time_limit: float | None) -> _Data:
    model = Lasso(1.0)
    settings = read_settings(model, "native", tol, time_limit)
    matrix, names, epsilon = table = as_table(Z, "Z")
    n = matrix.shape[0]
    if n < 3:
        raise ValueError(f"Z has {n} rows, but correlations need at least 3 samples.")
    y, lumpiness = np.zeros(n), None
    try:
        design = model.read(table, y).measured().design
    except ValueError as error:  # the shared checks call the matrix X
        raise ValueError(re.sub(r"^X\b|(?<= of )X\b", "Z", str(error), count=1)) from None
    if (constant := np.flatnonzero(design.norms == 0)).size:
        warn(f"Z has constant columns, which get no edges: {listing(labels(names, constant))}.", UserWarning)
    if wants_scores and (scored := normal_scores(matrix, design.norms > 0, settings.deadline)):
        (matrix, lumpiness), epsilon = scored, 0.0
        design = model.read(matrix, y).design
    sample = Sample(y, PLAIN, names, type(matrix) is np.ndarray, (epsilon, 0.0))
    return _Data(matrix, sample, Nodewise(design, settings), lumpiness)


def _graphs(
    data: _Data, lams: Floats, chance: Chance, n_jobs: int | None, choice: LevelChoice | None = None
) -> list[Graph]:
    graphs, nodewise = [], data.nodewise
    for fits in nodewise.solve(lams, n_jobs):
        adjacency = chance.adjacency(fits)
        graphs.append(
            Graph(
                lam=fits.lam,
                rule=chance.rule,
                transform=None if data.lumpiness is None else "normal_scores",
                edges=edges_of(adjacency),
                adjacency=adjacency,
                coincidences=edges_of(adjacency_of(fits.coefs, chance.rule) - adjacency),
                sparse_coefs=fits.coefs,
                objectives=fits.objectives,
                gaps=fits.gaps,
                optimal=fits.closed(nodewise.settings.tol),
                margins=fits.margins,
                # No correlation with the residual is further than √(2·gap) from its value at the optimum.
                strict=fits.margins * fits.lam > np.sqrt(2 * (fits.gaps + fits.floors)),
                constant=np.flatnonzero(nodewise.design.norms == 0),
                feature_names=data.sample.names,
                choice=choice,
            )
        )
    if unproved := sum(int((~one.optimal).sum()) for one in graphs):
        cause = " before the time limit" if nodewise.settings.deadline.expired else ""
        warn(f"{unproved} nodewise regressions were not proved optimal{cause}: see `gaps`.")
    return graphs
