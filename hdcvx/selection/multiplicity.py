"""Adjusting p-values for the number of tests."""

import numpy as np

from hdcvx.base.arrays import Floats

CORRECTIONS = {
    "holm": "Holm's correction, which bounds the chance of any false finding",
    "bonferroni": "Bonferroni's correction, which bounds the chance of any false finding",
    "bh": "Benjamini and Hochberg's, which bounds the false discovery rate if tests are nearly independent",
    "by": "Benjamini and Yekutieli's, which bounds the false discovery rate under any dependence",
    "none": "no correction",
}


def adjusted(p_values: Floats, correction: str, count: int | None = None) -> Floats:
    """The least error rate at which each hypothesis is rejected.

    They are among `count` hypotheses, of which the others are taken to have a p-value of 1.
    """
    count, order = count or p_values.size, np.argsort(p_values, kind="stable")
    ranks, values = np.arange(1, p_values.size + 1), p_values[order]
    if correction == "bonferroni":
        values = values * count
    elif correction == "holm":
        values = np.maximum.accumulate(values * (count + 1 - ranks))
    elif correction in ("bh", "by"):
        factor = count * ((1 / np.arange(1, count + 1)).sum() if correction == "by" else 1.0)
        values = np.minimum.accumulate((values * factor / ranks)[::-1])[::-1]
    return np.minimum(values, 1.0)[np.argsort(order)]
