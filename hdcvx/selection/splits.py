"""Dividing the rows into folds, or into complementary halves."""

from collections.abc import Iterable, Sized
from numbers import Integral
from typing import Any

import numpy as np

from hdcvx.base.arrays import Indices
from hdcvx.data.arguments import as_count
from hdcvx.selection.arguments import group_numbers
from hdcvx.selection.sample import Sample

Split = tuple[Indices, Indices]

_KINDS = "a number of folds, a fold label for each row, a scikit-learn splitter or (train, test) pairs"


def folds(cv: Any, X: Any, sample: Sample, groups: Any, seed: Any, stratify: bool = False) -> list[Split]:
    """Training and test rows, from a number of folds, each row's fold, a splitter, or the pairs."""
    if isinstance(cv, Integral):
        return _shuffled_folds(as_count(cv, "cv", least=2), sample, groups, seed, stratify)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be {_KINDS}, not {cv!r}.")
    if np.ma.is_masked(cv):
        raise ValueError("cv has missing labels. Give each row a fold.")
    if hasattr(cv, "split"):
        cv = cv.split(X, sample.y, groups)
    if not (items := list(np.asarray(cv) if hasattr(cv, "__array__") else cv)):
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    if all(isinstance(item, str | bytes) or not isinstance(item, Sized) for item in items):
        return _labelled_folds(items, sample)
    if not all(isinstance(item, Sized) and len(item) == 2 for item in items):
        raise ValueError(f"cv must be {_KINDS}, but its items are neither single labels nor pairs.")
    return [(_rows(train, sample, "training"), _rows(test, sample, "test")) for train, test in items]


def require_two_classes(splits: list[Split], sample: Sample) -> None:
    for number, (train, _) in enumerate(splits, 1):
        if not np.ptp(sample.y[np.intersect1d(train, sample.counted)]):
            raise ValueError(
                f"the training rows of fold {number} of {len(splits)} have only one class of y. Give cv as "
                "a number of folds, which are stratified, or use a stratified splitter. Each class needs "
                "at least two rows, in different groups if there are groups."
            )


def _labelled_folds(labels: list[Any], sample: Sample) -> list[Split]:
    rows, fold_of, count = _groups(sample, np.array(labels, dtype=object), "cv")
    if count < 2:
        raise ValueError("cv puts every row in the same fold, which leaves none to train on.")
    return _leaving_out(rows, fold_of, count)


def _leaving_out(rows: Indices, fold_of: Indices, count: int) -> list[Split]:
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(count)]


def _shuffled_folds(count: int, sample: Sample, groups: Any, seed: Any, stratify: bool) -> list[Split]:
    rows, group, total = _groups(sample, groups)
    if count > total:
        kind = "samples" if groups is None else "groups"
        raise ValueError(f"cv asks for {count} folds, but there are only {total} {kind}. Use fewer folds.")
    sizes, order = np.bincount(group), np.random.default_rng(seed).permutation(total)
    fold_of = np.empty(total, dtype=np.intp)
    strata = np.zeros(total)
    if stratify:  # mixed groups come between the pure ones, so that those with each class are consecutive
        classes = np.unique(sample.y[rows], return_inverse=True)[1]
        means = np.bincount(group, classes) / sizes
        strata = np.floor(means) + np.ceil(means)
    # Dealing the groups from the largest down keeps the folds of similar size.
    fold_of[order[np.lexsort((-sizes[order], strata[order]))]] = np.arange(total) % count
    return _leaving_out(rows, fold_of[group], count)


def halves(pairs: int, sample: Sample, groups: Any, seed: Any) -> list[Indices]:
    """Disjoint halves, two by two. With an odd number of rows or groups, each pair leaves one out."""
    rows, group, total = _groups(sample, groups)
    if total < 4:
        kind = "samples" if groups is None else "groups"
        raise ValueError(f"stability selection needs at least 4 {kind} to halve, but there are {total}.")
    rng = np.random.default_rng(seed)
    sides = ((rng.permutation(total) // (total // 2))[group] for _ in range(pairs))
    return [rows[side == half] for side in sides for half in (0, 1)]


def _groups(sample: Sample, groups: Any, argument: str = "groups") -> tuple[Indices, Indices, int]:
    """The rows that count, the group of each, and the number of groups."""
    rows = sample.counted
    present, group = np.unique(group_numbers(groups, sample.y.size, argument)[rows], return_inverse=True)
    return rows, group, present.size


def _rows(given: Any, sample: Sample, role: str) -> Indices:
    rows, n = np.asarray(given), sample.y.size
    if rows.dtype == np.bool_ and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"cv has a split with no {role} rows.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
        raise ValueError(f"cv must give {role} rows as positions from 0 to {n - 1}, or as a mask.")
    if sample.weights is not None and not sample.weights[rows].any():
        raise ValueError(f"cv has a split whose {role} rows all have a sample_weight or count of zero.")
    return rows.astype(np.intp)
