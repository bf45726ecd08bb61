"""The edges that chance alone can give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from hdcvx.base.arrays import Floats
from hdcvx.graphs.result import adjacency_of
from hdcvx.selection.nodewise import Regressions

_SMOOTH = 1e-3  # a jump below which a Poisson tail is as good as normal


@dataclass(frozen=True)
class Chance:
    """Turns n samples' regressions into edges, by `rule`.

    Attributes:
        varying: The number of columns that vary.
        lumpiness: Each column's, if coincidences are to be left out.
    """

    n: int
    varying: int
    rule: str
    lumpiness: Floats | None

    def adjacency(self, fits: Regressions) -> Any:
        """The edges, less those that are likelier by chance than a normal correlation of lam is.

        Two rare columns are strongly correlated if they share one row. Their correlation moves in jumps,
        so its tail is Poisson's. The evidence for a coefficient θ is the covariance lam + |θ| of its column
        with the partial residual, and it is compared with lam by the exponents of the two tails.
        """
        if self.lumpiness is None:
            return adjacency_of(fits.coefs, self.rule)
        coefs = fits.coefs.tocoo()
        jumps = np.maximum(self.lumpiness[coefs.row] * self.lumpiness[coefs.col], _SMOOTH)
        excess = jumps * (fits.lam + np.abs(coefs.data))
        exponents = ((1 + excess) * np.log1p(excess) - excess) / jumps**2
        kept = (jumps == _SMOOTH) | (exponents >= fits.lam**2 / 2)
        return adjacency_of(
            csr_array((coefs.data[kept], (coefs.row[kept], coefs.col[kept])), coefs.shape), self.rule
        )

    def false_share(self, fits: Regressions) -> float:
        """The number of edges expected if the nodes' residuals were noise, over the number found."""
        if not (ends := self.adjacency(fits).nnz):
            return 0.0
        variances = 2 * (fits.objectives - fits.lam * abs(fits.coefs).sum(axis=1))
        tails = 2 * ndtr(-fits.lam * np.sqrt(self.n / variances[variances > 0]))
        return min(float(tails.sum()) * (self.varying - 1) / ends, 1.0)
