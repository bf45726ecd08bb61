"""Dense products and factorisations that Ctrl-C and a time limit can cut short.

SciPy's wrappers of LAPACK hold the GIL, so these go through NumPy's, or call LAPACK itself.
"""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address
from scipy import linalg

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.interrupts import interruptible


def gram_of(columns: Floats) -> Floats:
    return interruptible(lambda: columns.T @ columns, columns.size * columns.shape[1])


def cholesky(gram: Floats) -> Floats | None:
    """The upper triangular R with R'R = gram, in Fortran order, or None if there is none."""
    try:
        return np.asarray(interruptible(lambda: np.linalg.cholesky(gram).T, len(gram) ** 3 / 2))
    except np.linalg.LinAlgError:
        return None


def pivoted_cholesky(gram: Floats, least_pivot: float) -> tuple[Floats, Indices]:
    """R and an order with R'R = gram in that order. R has a row for each squared pivot above the least."""
    factor, order = np.array(gram, order="F"), np.empty(len(gram), np.intc)
    size, rank, status = (np.array([value], np.intc) for value in (len(gram), 0, 0))
    upper, tolerance, work = np.array(b"U"), np.array([least_pivot]), np.empty(2 * len(gram))
    arguments = upper, size, factor, size, order, rank, tolerance, work, status
    address = get_cython_function_address("scipy.linalg.cython_lapack", "dpstrf")
    dpstrf = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)
    interruptible(lambda: dpstrf(*(array.ctypes.data for array in arguments)), len(gram) ** 3 / 2)
    return np.triu(factor[: rank[0]]), order.astype(np.intp) - 1


def orthonormal_basis(columns: Floats) -> Floats:
    return interruptible(lambda: np.linalg.qr(columns)[0], 4 * columns.size * min(columns.shape))


def svd(matrix: Floats, full: bool = False) -> tuple[Floats, Floats, Floats]:
    """The left vectors, the values and the right vectors."""
    operations = 10 * matrix.size * (max if full else min)(matrix.shape)
    try:
        return interruptible(lambda: np.linalg.svd(matrix, full_matrices=full), operations)
    except np.linalg.LinAlgError:  # divide and conquer is many times quicker, but may not converge
        return tuple(linalg.svd(matrix, full_matrices=full, lapack_driver="gesvd"))
