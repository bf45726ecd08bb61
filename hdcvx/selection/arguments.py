"""Checks on the arguments that several procedures share."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Indices
from hdcvx.data.inputs import as_number


def as_share(value: Any, argument: str) -> float:
    """A number strictly between 0 and 1."""
    share = as_number(value, argument, signed=True)
    if not 0 < share < 1:
        raise ValueError(f"{argument} must lie between 0 and 1, but is {value}.")
    return share


def require_one_of(value: Any, argument: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def group_numbers(groups: Any, n: int, argument: str = "groups") -> Indices:
    """Each row's group, numbered from zero. Without groups, each row is its own."""
    if groups is None:
        return np.arange(n)
    labels = np.asarray(groups)
    if labels.shape != (n,):
        raise ValueError(
            f"{argument} must have one label for each of the {n} rows, but has shape {labels.shape}."
        )
    try:
        if not (labels != labels).any():
            return np.unique(labels, return_inverse=True)[1]
    except TypeError:
        pass
    raise ValueError(
        f"{argument} has missing labels, or labels of mixed types. Give every row a number or a name."
    )
