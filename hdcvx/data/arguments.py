"""Checks on the numbers, choices and labels that users pass."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from hdcvx.base.arrays import Indices
from hdcvx.base.deadline import Deadline
from hdcvx.data.frames import is_from


def as_number(value: Any, argument: str, *, positive: bool = False, signed: bool = False) -> float:
    """A finite float, which is non-negative unless `signed`, and above zero if `positive`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | Real):
        raise TypeError(f"{argument} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{argument} must be finite, but is {value}.")
    if (number < 0 and not signed) or (number <= 0 and positive):
        raise ValueError(f"{argument} must be {'positive' if positive else 'non-negative'}, but is {value}.")
    return number


def as_count(value: Any, argument: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{argument} must be an integer, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{argument} must be at least {least}, but is {value}.")
    return int(value)


def as_counts(values: Any, argument: str, least: int = 1) -> Indices:
    """From one integer or several."""
    several = isinstance(values, Iterable) and getattr(values, "ndim", None) != 0
    counts = [as_count(value, f"each of {argument}", least) for value in (values if several else [values])]
    if not counts:
        raise ValueError(f"{argument} is empty, but needs at least one value.")
    return np.array(counts, dtype=np.intp)


def as_sparsity(k: Any, d: int, least: int = 1) -> int:
    if (count := as_count(k, "k", least)) > d:
        raise ValueError(f"k is {count}, but there are only {d} features.")
    return count


def as_share(value: Any, argument: str) -> float:
    """A number strictly between 0 and 1."""
    share = as_number(value, argument, signed=True)
    if not 0 < share < 1:
        raise ValueError(f"{argument} must lie between 0 and 1, but is {value}.")
    return share


def as_choice(value: Any, argument: str, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def as_deadline(time_limit: Any) -> Deadline:
    """The clock starts here."""
    return Deadline(
        None if time_limit is None or time_limit == math.inf else as_number(time_limit, "time_limit")
    )


def as_labels(
    values: Any, argument: str, size: int | None = None, of: str = "rows", *, own_order: bool = True
) -> tuple[np.ndarray, Indices]:
    """The distinct labels, sorted or in an ordered type's `own_order`, and each value's place among them."""
    labels = np.asarray(values)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or size not in (None, labels.size):
        wanted = "be a vector of labels" if size is None else f"have one label for each of the {size} {of}"
        raise ValueError(f"{argument} must {wanted}, but has shape {labels.shape}.")
    # Beside strings, NumPy turns NaN into "nan".
    given = np.asarray(values, dtype=object) if labels.dtype.kind in "US" else labels
    try:
        if not (
            (given != given).any() or (given.dtype == object and None in given) or np.ma.is_masked(values)
        ):
            ranks = _ranks(values) if own_order else None
            _, first, numbers = np.unique(labels if ranks is None else ranks, True, True)
            return labels[first], numbers
    except TypeError:
        pass
    raise ValueError(
        f"{argument} has missing labels, or labels of mixed types. Give each a number or a name."
    )


def _ranks(values: Any) -> np.ndarray | None:
    """The codes of an ordered pandas Categorical or a Polars Enum, alone or as a frame's only column."""
    if is_from(values, "pandas", "DataFrame") or is_from(values, "polars", "DataFrame"):
        values = values[values.columns[0]]
    dtype: Any = getattr(values, "dtype", None)
    if is_from(dtype, "pandas", "CategoricalDtype") and dtype.ordered:
        return np.asarray(getattr(values, "cat", values).codes)
    return np.asarray(values.to_physical()) if is_from(dtype, "polars", "Enum") else None
