"""Depth-first branch and bound on a Gram matrix and its inverse, in steps that can be resumed.

A node has chosen some features, and must choose the rest from its candidates. It keeps two matrices:

- the Gram matrix of the candidates, with the chosen features projected out, which prices subsets;
- its inverse, which prices the fit on all the candidates together, a lower bound for the node.

Choosing a feature is a Cholesky step on the first and deletes a row of the second. Dropping a feature
is the reverse. Only lower triangles are kept, and the feature at hand is first moved to the last row.

The caller lowers the Gram matrix's diagonal by more than rounding can add. Cholesky steps are backward
stable, so every value here errs downwards, and a subset is only ever proposed, to be priced from the data.
"""

from typing import NamedTuple

import numpy as np

from hdcvx.base.compiled import kernel

DEFERRED = -1
# A pivot or a residual that has shrunk by this factor has lost too many digits to go on with.
LEAST_PIVOT = 1e-9
BOX_SWEEPS = 8


class Stack(NamedTuple):
    """The open nodes, one a depth. A row of `features` lists the candidates, then any `held` features."""

    depth: np.ndarray  # one entry: the deepest open node, or -1 at the end
    left: np.ndarray  # how many candidates are left
    chosen: np.ndarray  # the features fixed before the search, then one for each depth
    features: np.ndarray
    gram: np.ndarray
    correlation: np.ndarray
    rss: np.ndarray  # of the chosen features alone
    inverse: np.ndarray  # empty where the Gram matrix is singular: the search then enumerates
    coef: np.ndarray  # of the fit on all candidates
    rise: np.ndarray  # of that fit's RSS since the top node
    bound: np.ndarray  # the rise, and what else is known about the node
    scale: np.ndarray  # each feature's pivot at the top node
    is_twin: np.ndarray
    proposals: np.ndarray
    proposed_rss: np.ndarray


class Box(NamedTuple):
    """Bounds on the coefficients, and the whole problem's Gram matrix. All are empty without bounds."""

    lower: np.ndarray
    upper: np.ndarray
    gram: np.ndarray
    correlation: np.ndarray
    null_rss: float
    shift: float


@kernel
def _swap(matrix: np.ndarray, vector: np.ndarray, i: int, j: int, size: int) -> None:
    """Exchange positions i <= j of a symmetric matrix and a vector."""
    vector[i], vector[j] = vector[j], vector[i]
    matrix[i, i], matrix[j, j] = matrix[j, j], matrix[i, i]
    for t in range(i):
        matrix[i, t], matrix[j, t] = matrix[j, t], matrix[i, t]
    for t in range(i + 1, j):
        matrix[t, i], matrix[j, t] = matrix[j, t], matrix[t, i]
    for t in range(j + 1, size):
        matrix[t, i], matrix[t, j] = matrix[t, j], matrix[t, i]


@kernel
def _eliminate(
    matrix: np.ndarray, vector: np.ndarray, last: int, new_matrix: np.ndarray, new_vector: np.ndarray
) -> None:
    """The Schur complement of the last position."""
    reciprocal = 1.0 / matrix[last, last]
    for i in range(last):
        factor = matrix[last, i] * reciprocal
        new_vector[i] = vector[i] - factor * vector[last]
        for j in range(i + 1):
            new_matrix[i, j] = matrix[i, j] - factor * matrix[last, j]


@kernel
def _eliminate_in_place(matrix: np.ndarray, vector: np.ndarray, last: int, row: np.ndarray) -> None:
    reciprocal = 1.0 / matrix[last, last]
    for i in range(last):
        row[i] = matrix[last, i]
    for i in range(last):
        factor = row[i] * reciprocal
        vector[i] -= factor * vector[last]
        for j in range(i + 1):
            matrix[i, j] -= factor * row[j]


@kernel
def _box_rise(
    inverse: np.ndarray, coef: np.ndarray, features: np.ndarray, box: Box, enough: float, push: np.ndarray
) -> float:
    """At least how far the bounds raise the RSS, by ascent on their multipliers. Moves `coef` with them."""
    size = len(features)
    push.fill(0.0)
    rise = 0.0
    for _ in range(BOX_SWEEPS):
        before = rise
        for j in range(size):
            lower, upper = box.lower[features[j]], box.upper[features[j]]
            free = coef[j] - inverse[j, j] * push[j]
            new = (min(max(free, lower), upper) - free) / inverse[j, j]
            step = new - push[j]
            if step != 0.0:
                if push[j] != 0.0:
                    rise -= 2 * push[j] * (lower if push[j] > 0 else upper)
                if new != 0.0:
                    rise += 2 * new * (lower if new > 0 else upper)
                rise -= step * (2 * coef[j] + step * inverse[j, j])
                push[j] = new
                for t in range(j):
                    coef[t] += step * inverse[j, t]
                for t in range(j, size):
                    coef[t] += step * inverse[t, j]
        if rise >= enough or rise <= 1.01 * before:
            break
    return rise


@kernel
def _boxed_rss(subset: np.ndarray, box: Box, cutoff: float) -> float:
    """A lower bound on a subset's RSS within the box."""
    size = len(subset)
    inverse, coef, column = np.empty((size, size)), np.empty(size), np.empty(size)
    rss = box.null_rss * (1 - box.shift)
    for i in range(size):  # border the inverse, one feature at a time
        row = box.gram[subset[i]]
        pivot, correlation = row[subset[i]] * (1 - box.shift), box.correlation[subset[i]]
        for s in range(i):
            column[s] = 0.0
            for t in range(i):
                column[s] += inverse[s, t] * row[subset[t]]
            pivot -= column[s] * row[subset[s]]
            correlation -= coef[s] * row[subset[s]]
        if pivot <= 1e-4:
            return -np.inf
        coef[i], inverse[i, i] = correlation / pivot, 1.0 / pivot
        rss -= correlation * coef[i]
        for s in range(i):
            coef[s] -= column[s] * coef[i]
            inverse[i, s] = inverse[s, i] = -column[s] / pivot
            for t in range(i):
                inverse[s, t] += column[s] * column[t] / pivot
    rss += _box_rise(inverse, coef, subset, box, cutoff - rss + 1e-6, column)
    trace = 0.0
    for i in range(size):
        trace += inverse[i, i]
    return rss - box.shift * trace**2  # an explicit inverse errs by the square of the conditioning


@kernel
def _no_pair_completes(
    gram: np.ndarray, correlation: np.ndarray, last: int, needed: float, work: np.ndarray
) -> bool:
    """Whether the last candidate and any two others all gain less than `needed`.

    A subset gains less exactly when gram - correlation·correlation'/needed is positive definite on it.
    """
    root = 1.0 / np.sqrt(gram[last, last])
    lead = correlation[last] * root
    needed -= lead * lead
    if needed <= 0:
        return False
    weight = 1.0 / np.sqrt(needed)
    first, second, pivots = work[0], work[1], work[2]
    failures = 0
    for i in range(last):
        first[i] = gram[last, i] * root
        second[i] = (correlation[i] - first[i] * lead) * weight
        pivots[i] = gram[i, i] - first[i] * first[i] - second[i] * second[i]
        failures += pivots[i] <= 0
    for i in range(last):
        for j in range(i):
            entry = gram[i, j] - first[i] * first[j] - second[i] * second[j]
            failures += entry * entry >= pivots[i] * pivots[j]
    return failures == 0


@kernel
def _propose(stack: Stack, box: Box, found: int, rest: np.ndarray, rss: float, cutoff: float) -> int:
    """List the chosen features and `rest` as a subset, unless the box rules it out. Returns the new count."""
    subset = stack.proposals[found]
    start = len(subset) - len(rest)
    for i in range(len(subset)):
        subset[i] = stack.chosen[i] if i < start else rest[i - start]
    stack.proposed_rss[found] = max(rss, _boxed_rss(subset, box, cutoff)) if len(box.lower) else rss
    return found + (stack.proposed_rss[found] < cutoff)


@kernel
def _propose_pairs(stack: Stack, box: Box, depth: int, last: int, cutoff: float) -> int:
    """List each subset below the cutoff that ends with the last candidate and one more."""
    gram, correlation = stack.gram[depth], stack.correlation[depth]
    reciprocal = 1.0 / gram[last, last]
    rss = stack.rss[depth] - correlation[last] ** 2 * reciprocal
    found = 0
    for j in range(last):
        factor = gram[last, j] * reciprocal
        pivot = gram[j, j] - factor * gram[last, j]
        gain = (correlation[j] - factor * correlation[last]) ** 2
        if pivot <= 0 or gain > (rss - cutoff) * pivot:
            value = rss - gain / pivot if pivot > 0 else -np.inf
            found = _propose(stack, box, found, stack.features[depth, j : j + 1], value, cutoff)
    return found


@kernel
def mark_twins(stack: Stack) -> None:
    """Mark one of each nearly parallel pair of the top node's candidates."""
    gram, features = stack.gram[0], stack.features[0]
    for i in range(stack.left[0]):
        twins = 0
        for j in range(i):
            twins += gram[i, j] ** 2 >= (1 - LEAST_PIVOT) * gram[i, i] * stack.scale[features[j]]
        stack.is_twin[features[i]] = twins > 0


@kernel
def advance(stack: Stack, box: Box, fixed: int, held: int, cutoff: float, room: float, budget: int) -> int:
    """Search for subsets with an RSS below `cutoff`, for about `budget` operations.

    Args:
        stack: The state, which is updated.
        box: Bounds on the coefficients.
        fixed: How many features were chosen before the top node.
        held: How many of those keep their rows in the inverse, so that their bounds count; or -1, where
            no chosen feature does.
        cutoff: Only subsets below it matter.
        room: The rise at which a node's bound reaches the cutoff.
        budget: When to pause.

    Returns:
        How many subsets are proposed. Or `DEFERRED`: the child of the deepest node, with its last
        chosen feature, needs a Gram matrix made afresh from the data, and is left to the caller.
    """
    bounded = stack.inverse.size > 0
    work = np.empty((3, stack.features.shape[1]))
    depth, found = stack.depth[0], 0
    while depth >= 0 and budget > 0 and found == 0:
        count, wanted = stack.left[depth], len(stack.chosen) - fixed - depth
        if count < wanted:
            depth -= 1
            continue
        features, gram, correlation = stack.features[depth], stack.gram[depth], stack.correlation[depth]
        size, last = count + (held + depth if held >= 0 else 0), count - 1
        budget -= size * size + 100
        best, essential = last, 0
        if bounded:
            inverse, coef = stack.inverse[depth], stack.coef[depth]
            rise, moved = stack.rise[depth], coef
            if len(box.lower):
                moved = work[0]
                for j in range(size):
                    moved[j] = coef[j]
                rise += _box_rise(inverse, moved, features[:size], box, room - rise, work[1])
                budget -= 4 * size * size
            most = -1.0
            for j in range(count):
                cost = moved[j] * moved[j] / inverse[j, j]
                essential += rise + cost >= room
                if cost > most:
                    best, most = j, cost
            stack.bound[depth] = max(stack.bound[depth], rise)
            # All but `wanted` candidates must be dropped, so no more than that many can be essential.
            if essential > wanted or stack.bound[depth] >= room:
                depth -= 1
                continue
            if count == wanted:
                found = _propose(stack, box, 0, features[:count], -np.inf, cutoff)
                depth -= 1
                continue
            _swap(inverse, coef, best, last, size)
        else:
            # Dependent candidates go first and twins next, or they would be proposed in every scan.
            for j in range(count):
                if gram[j, j] <= LEAST_PIVOT * stack.scale[features[j]]:
                    best = j
                    break
                if stack.is_twin[features[j]]:
                    best = j
        _swap(gram, correlation, best, last, count)
        features[best], features[last] = features[last], features[best]
        stack.chosen[fixed + depth] = features[last]

        # One branch chooses the candidate.
        pivot = gram[last, last]
        rss = stack.rss[depth] - correlation[last] ** 2 / pivot
        descend = False
        if pivot <= LEAST_PIVOT * stack.scale[features[last]] or rss <= LEAST_PIVOT * stack.rss[0]:
            found = DEFERRED
        elif wanted == 2:
            found = _propose_pairs(stack, box, depth, last, cutoff)
        elif wanted > 3 or not _no_pair_completes(gram, correlation, last, stack.rss[depth] - cutoff, work):
            descend = True
            child = depth + 1
            _eliminate(gram, correlation, last, stack.gram[child], stack.correlation[child])
            stack.left[child], stack.rss[child] = last, rss
            stack.rise[child], stack.bound[child] = stack.rise[depth], stack.bound[depth]
            for i in range(size):
                stack.features[child, i] = features[i]
            if bounded:
                for i in range(size):
                    stack.coef[child, i] = coef[i]
                    for j in range(i + 1):
                        stack.inverse[child, i, j] = inverse[i, j]

        # The other drops it, and takes this node's place.
        stack.left[depth] = last
        if essential:
            stack.bound[depth] = np.inf
            stack.left[depth] = last if found == DEFERRED else 0
        elif bounded:
            stack.bound[depth] = max(stack.bound[depth], rise + most)
            stack.rise[depth] += coef[last] ** 2 / inverse[last, last]
            if size > count:
                _swap(inverse, coef, last, size - 1, size)
                features[last] = features[size - 1]
            _eliminate_in_place(inverse, coef, size - 1, work[0])
        depth += descend
    stack.depth[0] = depth
    return found
