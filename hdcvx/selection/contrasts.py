"""Directions in which correlated columns cancel. An effect along one shows in no single column."""

from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.data.design import Design

_NEIGHBOURS = 3
_COLLINEAR = 0.7  # the share of a column's variance that its neighbours must leave at most
_ROUNDING = 1e-10
_MOST_PAIRS = 25_000_000  # of columns whose correlation is computed, however few are tested
_CHUNK_ENTRIES = 1 << 19


def find_contrasts(design: Design, target: Floats, tests: int, deadline: Deadline) -> Any:
    """Sparse rows c with ‖Ac‖ = 1: a column less its fit on the one, two or three most correlated with it.

    Finding a column's neighbours takes a pass over the data, as a test does. So in a very wide design they
    are sought for as many columns as there are `tests`, those most correlated with the target first.
    """
    (n, d), norms = design.shape, np.where(design.norms > 0, design.norms, np.inf)
    varying, found = np.flatnonzero(design.norms), [sparse.csr_array((0, d))]
    count = min(_NEIGHBOURS, varying.size - 1)
    order = np.argsort(-np.abs(design.correlate(target) / norms)[varying], kind="stable")
    anchors, width = varying[order[: max(_MOST_PAIRS // d, tests)]], max(_CHUNK_ENTRIES // max(n, d), 8)
    for start in range(0, anchors.size if count > 0 else 0, width):
        if deadline.expired:
            break
        own = anchors[start : start + width]
        sizes = np.abs(design.correlate((design.columns(own) / norms[own]).T))
        sizes /= norms
        sets, strengths = [own], []
        for _ in range(count):
            sizes[np.arange(own.size), sets[-1]] = -1.0
            sets.append(sizes.argmax(axis=1))
            strengths.append(sizes[np.arange(own.size), sets[-1]])
        close = np.column_stack(sets)[np.square(strengths).sum(axis=0) > 1 - _COLLINEAR]
        columns = (design.columns(close.ravel()) / norms[close.ravel()]).T.reshape(*close.shape, n)
        grams = columns @ columns.transpose(0, 2, 1)
        for size in range(2, count + 2):
            # The ridge is at the level of rounding, and lets dependent neighbours through.
            inner = grams[:, 1:size, 1:size] + 1e-14 * np.eye(size - 1)
            coefs = np.insert(-np.linalg.solve(inner, grams[:, 1:size, :1])[..., 0], 0, 1.0, axis=1)
            lengths = np.linalg.norm(np.einsum("ij,ijk->ik", coefs, columns[:, :size]), axis=1)
            kept = (lengths**2 < _COLLINEAR) & (lengths > _ROUNDING * np.abs(coefs).sum(axis=1))
            features = close[kept, :size]
            entries = (coefs[kept] / lengths[kept, None] / norms[features]).ravel(), features.ravel()
            found.append(
                sparse.csr_array((*entries, size * np.arange(len(features) + 1)), (len(features), d))
            )
    return sparse.vstack(found, format="csr")
