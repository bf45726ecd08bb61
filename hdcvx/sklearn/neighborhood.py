"""Neighbourhood selection as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator

from hdcvx.graphs.graph import graph
from hdcvx.sklearn.adapter import checked_design, remember_features


@dataclass(repr=False, eq=False)
class NeighborhoodSelection(BaseEstimator):
    """`hd.graph`, with `alpha` for its `lam`: a number, `"ebic"`, `"mb"`, `"stars"`, or None for its default.

    `transformation` is its `transform`, a name that scikit-learn keeps for a method.

    Attributes:
        graph_: The `Graph`, with a gap and a witness margin for each node.
        alpha_: The level that was used.
        edges_: Pairs of positions i < j.
        adjacency_: The same, as a SciPy sparse array.
    """

    alpha: float | str | None = None
    _: KW_ONLY
    rule: str = "and"
    transformation: str | None = "auto"
    fdr: float = 0.1
    tol: float = 1e-8
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the graph of the columns of X. y is ignored."""
        X = checked_design(X)
        remember_features(self, X)
        if X.shape[0] == 1:
            raise ValueError("X has 1 sample, which gives no correlations.")
        self.graph_ = graph(
            X,
            self.alpha,
            rule=self.rule,
            transform=self.transformation,
            fdr=self.fdr,
            tol=self.tol,
            n_jobs=self.n_jobs,
            seed=self.random_state,
        )
        self.alpha_, self.edges_, self.adjacency_ = self.graph_.lam, self.graph_.edges, self.graph_.adjacency
        return self

    @property
    def coef_(self) -> Any:
        """Row j holds the regression of standardised column j on the others."""
        return self.graph_.coefs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
