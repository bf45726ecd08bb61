"""The optimality conditions of cones near a point, as linear equations.

A constraint binds if weight·z outweighs its slack, so there is no threshold to choose. One that binds
holds along its normals, and its curvature acts as soft rows across them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.constraints.cones import Cones

_LARGEST_ORDER = 50  # of a semidefinite cone, whose equations have order⁴/4 entries


@dataclass(frozen=True)
class Tangents:
    """Near the point, z = C'λ and C·slack = −softness·λ, for the matrix C of `combinations`.

    Attributes:
        softness: Zero for a row that holds exactly, and otherwise the inverse of a cone's curvature.
        start: The λ of the point itself.
    """

    combinations: Any
    softness: Floats
    start: Floats


# Rows of C, each as the same number of positions and entries, and their softness.
_Rows = tuple[Indices, Floats, Floats | float]


def tangents(cones: Cones, slack: Floats, z: Floats, weight: float = 1.0) -> Tangents:
    balance = weight * z - slack
    binding = np.flatnonzero((balance[: cones.linear] > 8 * EPS) | (np.arange(cones.linear) < cones.zero))
    parts = [_held(binding), *_second_order(cones, slack, z, balance)]
    for order, start in zip(cones.psd, cones.starts[cones.soc.size :], strict=False):
        parts.extend(_semidefinite(order, start, slack, z, weight))
    if cones.exp or cones.power.size:
        parts.extend(_three_dimensional(cones, slack, z, weight))
    counts = np.concatenate([np.full(len(places), places.shape[1]) for places, _, _ in parts])
    positions = np.concatenate([places.ravel() for places, _, _ in parts])
    entries = np.concatenate([values.ravel() for _, values, _ in parts])
    softness = np.concatenate([np.broadcast_to(soft, len(places)) for places, _, soft in parts])
    pointers = np.concatenate([[0], np.cumsum(counts)])
    matrix = sparse.csr_array((entries, positions, pointers), shape=(counts.size, z.size))
    lengths = np.add.reduceat(entries**2, pointers[:-1])
    return Tangents(matrix, softness, np.where(softness > 0, 0.0, matrix @ z / lengths))


def _held(rows: Indices) -> _Rows:
    return rows.reshape(-1, 1), np.ones((rows.size, 1)), 0.0


def _second_order(cones: Cones, slack: Floats, z: Floats, balance: Floats) -> Iterator[_Rows]:
    """Each cone is slack, or at its tip, or on its side."""
    for size in np.unique(cones.soc):
        rows = cones.heads[cones.soc == size, None] + np.arange(size)
        heads, tails = balance[rows[:, 0]], np.linalg.norm(balance[rows[:, 1:]], axis=1)
        yield _held(rows[heads >= tails].ravel())
        on_side = np.abs(heads) < tails
        rows = rows[on_side]
        normals = balance[rows] / tails[on_side, None]
        normals[:, 0] = 1.0
        yield rows, normals, 0.0
        forces = (z[rows] * normals).sum(axis=1) / 2
        rows, normals, forces = rows[forces > 0], normals[forces > 0], forces[forces > 0]
        places = np.column_stack([np.repeat(rows[:, 0], size - 1), rows[:, 1:].ravel()])
        entries = np.column_stack([normals[:, 1:].ravel(), np.ones(len(places))])
        yield places, entries, np.repeat(np.linalg.norm(slack[rows[:, 1:]], axis=1) / forces, size - 1)


def _semidefinite(order: int, start: int, slack: Floats, z: Floats, weight: float) -> Iterator[_Rows]:
    """The slack vanishes on the multiplier's range, and its other eigenvectors resist turning into that."""
    i, j = np.triu_indices(order)
    rows, factors = start + np.arange(i.size), np.where(i == j, 1.0, 2**0.5)
    if order > _LARGEST_ORDER:  # only the half-space that the multiplier defines
        if weight * z[rows] @ z[rows] > abs(z[rows] @ slack[rows]):
            yield rows[None], z[rows][None], 0.0
        return
    matrix = np.zeros((order, order))
    matrix[j, i] = (weight * z[rows] - slack[rows]) / factors
    values, vectors = np.linalg.eigh(matrix)
    binds = values > 8 * EPS
    left, right = i[binds[j]], j[binds[j]]  # the eigenvalues rise, so these are the pairs with one that binds
    products = vectors[i][:, left] * vectors[j][:, right] + vectors[j][:, left] * vectors[i][:, right]
    entries = (products * factors[:, None] / np.where(left == right, 2.0, 2**0.5)).T
    softness = np.where(binds[left], 0.0, weight * np.abs(values[left]) / values[right])
    yield np.broadcast_to(rows, entries.shape), entries, softness


def _three_dimensional(cones: Cones, slack: Floats, z: Floats, weight: float) -> Iterator[_Rows]:
    """Exponential and power cones. At a corner, where there is no normal, the multiplier stands in."""
    rows = np.arange(cones.starts[cones.soc.size + len(cones.psd)], z.size).reshape(-1, 3)
    slacks, forces, alpha = slack[rows], z[rows], cones.power
    with np.errstate(all="ignore"):
        _, b, c = slacks[: cones.exp].T  # the surface is b·log(c/b) = a
        zero = np.zeros(cones.exp)
        exponential = (
            (zero - 1, np.log(c / b) - 1, b / c),
            (zero, zero + 1, -b / c),
            b / -forces[: cones.exp, 0],
        )
        a, b, c = slacks[cones.exp :].T  # the surface is a^α·b^(1−α) = |c|
        mean = a**alpha * b ** (1 - alpha)
        power = (
            (alpha * mean / a, (1 - alpha) * mean / b, -np.sign(c)),
            (1 / a, -1 / b, np.zeros(alpha.size)),
            1 / (np.abs(forces[cones.exp :, 2]) * alpha * (1 - alpha) * mean),
        )
        normals, across, softness = (np.hstack(both).T for both in zip(exponential, power, strict=True))
        squares = (forces**2).sum(axis=1)
        agree = (normals * forces).sum(axis=1) / np.sqrt(squares * (normals**2).sum(axis=1)) > 0.999
    overlap = np.abs((slacks * forces).sum(axis=1))
    at_tip = (slacks**2).sum(axis=1) <= weight * overlap + (8 * EPS) ** 2
    binds = ~at_tip & (weight * squares > overlap)
    smooth = binds & agree & (softness > 0) & np.isfinite(softness)
    yield _held(rows[at_tip].ravel())
    yield rows[binds], np.where(smooth[:, None], normals, forces)[binds], 0.0
    yield rows[smooth], across[smooth], softness[smooth]
