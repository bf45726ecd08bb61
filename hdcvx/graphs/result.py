"""An estimated graph, and a path of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hdcvx.base.arrays import Floats, Indices, Mask, Names
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.base.limits import require_dense


@dataclass(frozen=True, eq=False)
class LevelChoice:
    """How a level was chosen.

    Attributes:
        method: `"ebic"`, `"mb"` or `"stars"`.
        lam: The level chosen.
        lams: The levels tried, from the largest down.
        scores: The extended BIC, or the instability, of each. Empty for `"mb"`, which is a formula.
    """

    method: str
    lam: float
    lams: Floats
    scores: Floats


def adjacency_of(coefs: Any, rule: str) -> Any:
    """The symmetric 0/1 CSR array of the pairs that both ends select, or either."""
    chosen = csr_array((np.ones(coefs.nnz), coefs.indices, coefs.indptr), coefs.shape)
    back = chosen.T.tocsr()
    forth = back.T.tocsr()  # transposing sorts the indices
    return forth.minimum(back) if rule == "and" else forth.maximum(back)


def edges_of(adjacency: Any) -> Indices:
    """The pairs i < j of a CSR array with sorted indices, in order."""
    rows = np.repeat(np.arange(adjacency.shape[0]), np.diff(adjacency.indptr))
    upper = np.flatnonzero(rows < adjacency.indices)
    return np.column_stack([rows[upper], adjacency.indices[upper]])


@dataclass(frozen=True, repr=False, eq=False)
class Graph(Displayed):
    """A graph from the Lasso of each standardised column on the others, with each node's proof.

    Attributes:
        lam: The level.
        rule: `"and"` if an edge needs both ends to select it, `"or"` if either will do.
        transform: `"normal_scores"` if everything here is about those, or None if about Z itself.
        edges: The index pairs i < j, in order, one row an edge.
        adjacency: A symmetric SciPy CSR array of ones, which `networkx.from_scipy_sparse_array` takes.
        coincidences: The pairs that the regressions select but that are not edges, because their columns
            are rare enough to meet by chance. There are none at a level that was given.
        sparse_coefs: A CSR array whose row j is the regression of column j.
        objectives: Each node's objective.
        gaps: Each node's duality gap.
        optimal: Whether each node's gap closed to `tol`.
        margins: Each node's witness margin: one less the largest |z| among the columns left out.
        strict: Whether that margin is too large for the gap and rounding to explain, which proves that
            no solution of the node's Lasso has another neighbour.
        constant: The positions of the constant columns, which have no edges.
        feature_names: The columns of Z, if it was a frame.
        choice: How the level was chosen, unless it was given.
    """

    lam: float
    rule: str
    transform: str | None
    edges: Indices
    adjacency: Any
    coincidences: Indices
    sparse_coefs: Any
    objectives: Floats
    gaps: Floats
    optimal: Mask
    margins: Floats
    strict: Mask
    constant: Indices
    feature_names: Names
    choice: LevelChoice | None = None

    @property
    def coefs(self) -> Floats:
        """The coefficients as a dense d × d array, made on each use."""
        require_dense(self.sparse_coefs.shape, "Graph.coefs", "Use sparse_coefs.")
        return self.sparse_coefs.toarray()

    @property
    def named_edges(self) -> list[tuple[Any, Any]]:
        """The edges by name, or by position if Z had no names."""
        first, second = (labels(self.feature_names, ends) for ends in self.edges.T)
        return list(zip(first, second, strict=True))

    @property
    def degrees(self) -> Indices:
        return np.diff(self.adjacency.indptr).astype(np.intp)

    @property
    def _source(self) -> str:
        return ", from normal scores" if self.transform else ""

    def _coefs_by_edge(self) -> tuple[Floats, Floats]:
        if not self.edges.size:
            return np.empty(0), np.empty(0)
        first, second = self.edges.T
        return self.sparse_coefs[first, second], self.sparse_coefs[second, first]

    def _table(self) -> Table:
        source, target = (labels(self.feature_names, ends) for ends in self.edges.T)
        forth, back = self._coefs_by_edge()
        columns = {"source": source, "target": target, "source_on_target": forth, "target_on_source": back}
        return {"edge": np.arange(len(self.edges)), **columns}

    def _summary(self) -> Summary:
        d = self.gaps.size
        strongest = self.edges[np.argsort(-np.abs(self._coefs_by_edge()).sum(axis=0), kind="stable")]
        pairs = ["{} – {}".format(*labels(self.feature_names, edge)) for edge in strongest[:5]]
        facts = {
            "lam": f"{self.lam:.4g}" + (f" (chosen by {self.choice.method!r})" if self.choice else ""),
            "edges": f"{len(self.edges)} of {d * (d - 1) // 2} possible, by the {self.rule.upper()} rule",
            "strongest": listing(pairs),
            "proved optimal": f"{self.optimal.sum()} of {d} nodes (largest gap {self.gaps.max():.2g})",
            "strict witness": f"{self.strict.sum()} of {d} nodes (least margin {self.margins.min():.2g})",
        }
        if self.coincidences.size:
            facts["left out"] = f"{len(self.coincidences)} pairs of rare columns that could meet by chance"
        if self.constant.size:
            facts["constant columns"] = listing(labels(self.feature_names, self.constant))
        limit = "The proofs concern each node's Lasso, and do not say that an edge is in the true graph."
        return Summary(f"Graph on {d} nodes{self._source}", facts, (limit,))


@dataclass(frozen=True, repr=False, eq=False)
class GraphPath(Displayed):
    """Graphs at many levels. `path[i]` is a `Graph`.

    Attributes:
        lams: The levels.
        graphs: The graph at each.
    """

    lams: Floats
    graphs: tuple[Graph, ...]

    @property
    def sizes(self) -> Indices:
        """The number of edges at each level."""
        return np.array([len(graph.edges) for graph in self.graphs])

    @property
    def gaps(self) -> Floats:
        """One row a level and one column a node."""
        return np.array([graph.gaps for graph in self.graphs])

    def __len__(self) -> int:
        return len(self.graphs)

    def __iter__(self) -> Iterator[Graph]:
        return iter(self.graphs)

    def __getitem__(self, position: int) -> Graph:
        return self.graphs[position]

    def _table(self) -> Table:
        return {
            "lam": self.lams,
            "edges": self.sizes,
            "largest_gap": self.gaps.max(axis=1),
            "least_margin": [graph.margins.min() for graph in self.graphs],
        }

    def _summary(self) -> Summary:
        proved = sum(bool(graph.optimal.all()) for graph in self.graphs)
        facts = {"rule": self[0].rule.upper(), "proved optimal": f"{proved} of {len(self)} levels"}
        return Summary(
            f"Path of graphs on {self[0].gaps.size} nodes{self[0]._source}", facts, rows=self._table()
        )
