"""Dense factorisations that may fail, or that NumPy lacks."""

import numpy as np
from scipy import linalg

from hdcvx.base.arrays import Floats, Indices


def cholesky(gram: Floats) -> Floats | None:
    """The upper triangular R with R'R = gram, in Fortran order, or None if there is none."""
    try:
        return np.asarray(np.linalg.cholesky(gram).T, np.float64)
    except np.linalg.LinAlgError:
        return None


def pivoted_cholesky(gram: Floats, least_pivot: float) -> tuple[Floats, Indices]:
    """R and an order with R'R = gram in that order. R has a row for each squared pivot above the least."""
    factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=least_pivot)
    return np.triu(factor[:rank]), order.astype(np.intp) - 1


def svd(matrix: Floats, full: bool = False) -> tuple[Floats, Floats, Floats]:
    """The left vectors, the values and the right vectors."""
    try:
        return np.linalg.svd(matrix, full_matrices=full)
    except np.linalg.LinAlgError:  # divide and conquer is many times quicker, but may not converge
        return tuple(linalg.svd(matrix, full_matrices=full, lapack_driver="gesvd"))
