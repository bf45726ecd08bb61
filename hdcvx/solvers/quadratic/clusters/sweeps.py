"""Coordinate descent over clusters: each in turn goes to its exact minimum, past or onto the others.

A slot's gradient is offset + column·state, and moving it by t takes t·column from the state.
"""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.compiled import kernel


@kernel
def _queue(starts: Indices) -> Indices:
    """Rows: the cluster at each place in the ranking, each cluster's place, first position and size."""
    queue = np.empty((4, starts.size - 1), np.intp)
    for cluster in range(starts.size - 1):
        queue[0, cluster] = queue[1, cluster] = cluster
        queue[2, cluster], queue[3, cluster] = starts[cluster], starts[cluster + 1] - starts[cluster]
    return queue


@kernel
def _relocate(
    cluster: int,
    correlation: float,
    curvature: float,
    values: Floats,
    queue: Indices,
    free: int,
    prices: Floats,
) -> float:
    """Minimise along one cluster, keeping the ranking up to date; the change in its value."""
    old = values[cluster]
    if curvature <= 0:
        correlation, curvature = -old, 1.0
    correlation += curvature * old
    if cluster < free:
        values[cluster] = correlation / curvature
        return values[cluster] - old
    place, first, size = queue[1, cluster], queue[2, cluster], queue[3, cluster]
    new = max(abs(correlation) - (prices[first + size] - prices[first]), 0.0) / curvature
    way = -1 if new > abs(old) else 1
    while free <= place + way < values.size:
        other = queue[0, place + way]
        passed = abs(values[other])
        if (passed - new) * way <= 0:
            break
        queue[0, place], queue[1, other] = other, place
        queue[2, other] -= way * size
        place, first = place + way, first + way * queue[3, other]
        new = max(abs(correlation) - (prices[first + size] - prices[first]), 0.0) / curvature
        new = max(new, passed) if way < 0 else min(new, passed)
    queue[0, place], queue[1, cluster], queue[2, cluster] = cluster, place, first
    values[cluster] = new if correlation > 0 else -new
    return values[cluster] - old


@kernel
def _merge(columns: Floats, members: Indices, loadings: Floats, out: Floats) -> None:
    j = members[0]
    loading = loadings[j]
    for i in range(out.size):
        out[i] = loading * columns[j, i]
    for at in range(1, members.size):
        j = members[at]
        loading = loadings[j]
        for i in range(out.size):
            out[i] += loading * columns[j, i]


@kernel
def merge_dense(columns: Floats, starts: Indices, order: Indices, loadings: Floats) -> Floats:
    """The clusters' columns, one a row."""
    merged = np.empty((starts.size - 1, columns.shape[1]))
    for cluster in range(starts.size - 1):
        _merge(columns, order[starts[cluster] : starts[cluster + 1]], loadings, merged[cluster])
    return merged


@kernel
def sweep_dense(
    columns: Floats,
    offset: Floats,
    state: Floats,
    starts: Indices,
    values: Floats,
    free: int,
    order: Indices,
    loadings: Floats,
    prices: Floats,
) -> float:
    """One sweep, on columns stored as rows. Returns a lower bound on twice the objective's fall."""
    queue, merged, fall = _queue(starts), np.empty(state.size), 0.0
    for cluster in range(values.size):
        members = order[starts[cluster] : starts[cluster + 1]]
        _merge(columns, members, loadings, merged)
        correlation = curvature = 0.0
        for j in members:
            correlation += loadings[j] * offset[j]
        for i in range(state.size):
            correlation += merged[i] * state[i]
            curvature += merged[i] * merged[i]
        change = _relocate(cluster, correlation, curvature, values, queue, free, prices)
        if change != 0:
            fall += curvature * change * change
            for i in range(state.size):
                state[i] -= change * merged[i]
    return fall


@kernel
def merge_sparse(columns: tuple, starts: Indices, order: Indices, loadings: Floats) -> tuple:
    """The fields of the clusters' `SparseColumns`, from those of the slots."""
    begins, rows, entries, roots, means, _ = columns
    count = starts.size - 1
    new_begins, new_means, norms = np.zeros(count + 1, np.intp), np.zeros(count), np.empty(count)
    new_rows, new_entries, places = np.empty_like(rows), np.empty_like(entries), np.full(roots.size, -1)
    end = 0
    for cluster in range(count):
        begin = end
        for j in order[starts[cluster] : starts[cluster + 1]]:
            loading = loadings[j]
            new_means[cluster] += loading * means[j]
            for entry in range(np.uintp(begins[j]), np.uintp(begins[j + 1])):
                row = np.uintp(rows[entry])
                if places[row] < begin:
                    places[row], new_rows[end], new_entries[end] = end, row, loading * entries[entry]
                    end += 1
                else:
                    new_entries[places[row]] += loading * entries[entry]
        square = -(new_means[cluster] ** 2)
        for entry in range(np.uintp(begin), np.uintp(end)):
            square += new_entries[entry] ** 2
        new_begins[cluster + 1], norms[cluster] = end, np.sqrt(max(square, 0.0))
    return new_begins, new_rows[:end], new_entries[:end], roots, new_means, norms


@kernel
def sweep_sparse(
    merged: tuple,
    offset: Floats,
    state: Floats,
    starts: Indices,
    values: Floats,
    free: int,
    order: Indices,
    loadings: Floats,
    prices: Floats,
) -> float:
    """One sweep, on the clusters' sparse columns. Their means are taken from the state only at the end."""
    begins, rows, entries, roots, means, norms = merged
    queue, shift, fall = _queue(starts), 0.0, 0.0
    for cluster in range(values.size):
        span = np.uintp(begins[cluster]), np.uintp(begins[cluster + 1])
        correlation, curvature = shift * means[cluster], norms[cluster] ** 2
        for at in range(starts[cluster], starts[cluster + 1]):
            correlation += loadings[order[at]] * offset[order[at]]
        for entry in range(*span):
            correlation += entries[entry] * state[np.uintp(rows[entry])]
        change = _relocate(cluster, correlation, curvature, values, queue, free, prices)
        if change != 0:
            fall += curvature * change * change
            shift += change * means[cluster]
            for entry in range(*span):
                state[np.uintp(rows[entry])] -= change * entries[entry]
    for i in range(state.size):
        state[i] += shift * roots[i]
    return fall
