"""Gaussian graphical models whose precision matrix is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cholesky, inv, solve_triangular

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.base.limits import require_dense
from hdcvx.data.arguments import as_count, as_number


@dataclass(frozen=True, repr=False, eq=False)
class KnownGraph(Displayed):
    """A centred Gaussian distribution, whose graph is the pattern of its precision matrix.

    Attributes:
        precision: The inverse covariance, with a unit diagonal and minus the partial correlations off it.
        edges: The index pairs i < j, in order.
    """

    precision: Floats
    edges: Indices

    @property
    def covariance(self) -> Floats:
        return inv(self.precision)

    def sample(self, n: int, seed: Any = 0) -> Floats:
        """n independent draws, one a row."""
        noise = np.random.default_rng(seed).standard_normal((as_count(n, "n", least=1), len(self.precision)))
        return solve_triangular(cholesky(self.precision), noise.T).T

    def _table(self) -> Table:
        source, target = self.edges.T
        columns = {"source": source, "target": target, "partial_correlation": -self.precision[source, target]}
        return {"edge": np.arange(source.size), **columns}

    def _summary(self) -> Summary:
        degree = int(np.bincount(self.edges.ravel(), minlength=1).max())
        facts = {"edges": len(self.edges), "largest degree": degree}
        return Summary(f"Known graph on {len(self.precision)} nodes", facts)


def chain(d: int, strength: float = 0.4) -> KnownGraph:
    """d nodes in a line. `strength` is each edge's partial correlation, and any below 0.5 is valid."""
    return grid(1, as_count(d, "d", least=1), strength)


def grid(rows: int, columns: int | None = None, strength: float = 0.2) -> KnownGraph:
    """A lattice, square by default and numbered by row. Any `strength` below 0.25 is valid."""
    rows = as_count(rows, "rows", least=1)
    columns = rows if columns is None else as_count(columns, "columns", least=1)
    precision = _identity(rows * columns)
    nodes = np.arange(rows * columns).reshape(rows, columns)
    first = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    second = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    radius = 2 * np.cos(np.pi / (rows + 1)) + 2 * np.cos(np.pi / (columns + 1))
    return _joined(precision, first, second, strength, radius)


def hub(d: int, degree: int = 9, strength: float | None = None) -> KnownGraph:
    """Separate stars: every (degree + 1)th node is joined to the next `degree`.

    Any `strength` below 1/√degree is valid, and the default is three quarters of that.
    """
    precision, degree = _identity(as_count(d, "d", least=1)), as_count(degree, "degree", least=1)
    leaves = np.flatnonzero(np.arange(d) % (degree + 1))
    strength = 0.75 / degree**0.5 if strength is None else strength
    return _joined(precision, leaves - leaves % (degree + 1), leaves, strength, min(degree, d - 1) ** 0.5)


def _identity(d: int) -> Floats:
    require_dense((d, d), "the precision matrix", "Use fewer nodes.")
    return np.eye(d)


def _joined(precision: Floats, first: Indices, second: Indices, strength: float, radius: float) -> KnownGraph:
    """`radius` is the adjacency matrix's spectral radius."""
    strength = as_number(strength, "strength", signed=True)
    if abs(strength) * radius >= 1 - 1e-12:
        raise ValueError(
            f"strength must be below {1 / radius:.4g} in size for this graph, or the precision matrix is "
            f"not positive definite, but is {strength}."
        )
    precision[first, second] = precision[second, first] = -strength
    return KnownGraph(precision, np.argwhere(np.triu(precision, 1)))
