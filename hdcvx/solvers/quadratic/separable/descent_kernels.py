"""Coordinate sweeps and conjugate gradients on columns, for supports too large to factorise.

Both move x and its residual in place. Centring would make every update dense, so within a call the
residual drifts along `roots`, and the drift is carried as one number.
"""

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.compiled import kernel
from hdcvx.data.sparse_block import SparseColumns
from hdcvx.penalties.penalty import Coordinates

_HALVINGS = 30


@kernel
def _dot(columns: SparseColumns, j: int, vector: Floats) -> float:
    total = 0.0
    for entry in range(np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1])):
        total += columns.values[entry] * vector[np.uintp(columns.rows[entry])]
    return total


@kernel
def _add(columns: SparseColumns, j: int, factor: float, vector: Floats) -> None:
    for entry in range(np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1])):
        vector[np.uintp(columns.rows[entry])] += factor * columns.values[entry]


@kernel
def _inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total


@kernel
def _add_full(column: Floats, factor: float, vector: Floats) -> None:
    for i in range(vector.size):
        vector[i] += factor * column[i]


@kernel
def sweep(
    columns: SparseColumns, terms: Coordinates, level: float, x: Floats, residual: Floats, noise: float
) -> tuple[float, int]:
    """One pass of coordinate descent: the largest violation that it met, and how many signs changed.

    A coefficient whose correlation exceeds its threshold by no more than `noise` is zero.
    """
    worst, changes, drift = 0.0, 0, 0.0
    values, n, is_full = columns.values, residual.size, columns.rows.size < columns.values.size
    for j in range(x.size):
        old, threshold, curvature = x[j], level * terms.weights[j], columns.norms[j] ** 2 + terms.ridge[j]
        product = _inner(values[j * n : j * n + n], residual) if is_full else _dot(columns, j, residual)
        pulled = columns.norms[j] ** 2 * old + product - columns.means[j] * drift
        new = (
            (pulled - np.copysign(threshold, pulled)) / curvature if abs(pulled) > threshold + noise else 0.0
        )
        new = min(max(new, terms.lower[j]), terms.upper[j])
        if new != old:
            worst = max(worst, abs(new - old) * curvature)
            changes += not (
                new * old > 0 and terms.lower[j] < min(new, old) and max(new, old) < terms.upper[j]
            )
            x[j] = new
            drift += (old - new) * columns.means[j]
            if is_full:
                _add_full(values[j * n : j * n + n], old - new, residual)
            else:
                _add(columns, j, old - new, residual)
    for i in range(residual.size):
        residual[i] -= drift * columns.roots[i]
    return worst, changes


@kernel
def _image(columns: SparseColumns, free: np.ndarray, way: Floats, out: Floats) -> float:
    """Set `out` to the uncentred free columns times `way`; its drift."""
    out[:] = 0.0
    drift = 0.0
    for position, j in enumerate(free):
        drift += way[position] * columns.means[j]
        _add(columns, j, way[position], out)
    return drift


@kernel
def conjugate_gradients(
    columns: SparseColumns,
    terms: Coordinates,
    level: float,
    x: Floats,
    residual: Floats,
    accuracy: float,
    most: int,
) -> int:
    """Descend on the signed support, until it is solved to `accuracy` or proves wrong; the steps taken.

    SciPy's `cg` cannot stop when the signs prove wrong, nor read the columns in place.
    """
    free = ((x != 0) & (terms.lower < x) & (x < terms.upper)).nonzero()[0]
    count, ridge = free.size, terms.ridge[free]
    slope, scaling, least, greatest = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for position, j in enumerate(free):
        threshold = level * terms.weights[j]
        slope[position] = _dot(columns, j, residual) - terms.ridge[j] * x[j] - np.copysign(threshold, x[j])
        scaling[position] = 1 / (columns.norms[j] ** 2 + terms.ridge[j])
        least[position] = (max(terms.lower[j], 0.0) if threshold and x[j] > 0 else terms.lower[j]) - x[j]
        greatest[position] = (min(terms.upper[j], 0.0) if threshold and x[j] < 0 else terms.upper[j]) - x[j]

    move, way, bent, image = np.zeros(count), scaling * slope, np.empty(count), np.empty(residual.size)
    remaining, energy, steps = slope.copy(), _inner(slope, way), 0
    while steps < most and energy > 0:
        steps += 1
        drift = _image(columns, free, way, image)
        for position, j in enumerate(free):
            bent[position] = (
                _dot(columns, j, image) - columns.means[j] * drift + ridge[position] * way[position]
            )
        curvature = _inner(way, bent)
        if not curvature > 1e-14 * _inner(way, way):
            break
        length, previous = energy / curvature, energy
        energy = excess = 0.0
        unsolved = False
        for position in range(count):
            move[position] += length * way[position]
            remaining[position] -= length * bent[position]
            energy += scaling[position] * remaining[position] ** 2
            unsolved |= abs(remaining[position]) > accuracy
            excess += max(least[position] - move[position], move[position] - greatest[position], 0.0) ** 2
        # Once cutting the move back to its signs would undo more than is left to gain, the signs are wrong.
        if not unsolved or excess > energy:
            break
        for position in range(count):
            way[position] = scaling[position] * remaining[position] + energy / previous * way[position]

    for _ in range(_HALVINGS if steps else 0):
        for position in range(count):
            way[position] = min(max(move[position], least[position]), greatest[position])
            move[position] /= 2
        drift = _image(columns, free, way, image)
        if 2 * _inner(slope, way) > _inner(image, image) - drift * drift + _inner(ridge * way, way):
            for position, j in enumerate(free):
                x[j] = min(max(x[j] + way[position], terms.lower[j]), terms.upper[j])
            for i in range(residual.size):
                residual[i] += drift * columns.roots[i] - image[i]
            break
    return steps
