"""Rigorous mode concerns the numbers as they were given, or refuses them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.arrays import SparseArray
from scipy.sparse import csc_array

import hdcvx as hd

MODEL, y = hd.Lasso(0.1, standardize=True), np.arange(8.0)
OTHER = np.array([0, 1.5, 0, 0, 2, 0, 0, 0])
SMALL, HUGE = (np.r_[first, np.zeros(7, dtype=int)] for first in (3, 2**53 + 1))


def decimals(column):
    return [Decimal(value) for value in column.tolist()]


TABLES = {
    "sparse": lambda a: pd.DataFrame({"a": SparseArray(a), "b": SparseArray(OTHER, fill_value=0)}),
    "partly sparse": lambda a: pd.DataFrame({"a": SparseArray(a), "b": OTHER}),
    "dense beside sparse": lambda a: pd.DataFrame({"a": a, "b": SparseArray(OTHER, fill_value=0)}),
    "fill value": lambda a: pd.DataFrame({"a": SparseArray(a, fill_value=a[0]), "b": OTHER}),
    "objects": lambda a: pd.DataFrame({"a": a.astype(object), "b": OTHER}),
    "arrow": lambda a: pa.table({"a": a, "b": OTHER}),
    "arrow batch": lambda a: pa.record_batch({"a": a, "b": OTHER}),
    "arrow decimals": lambda a: pa.table({"a": decimals(a), "b": OTHER}),
    "polars decimals": lambda a: pl.DataFrame({"a": decimals(a), "b": OTHER}),
    "lists": lambda a: list(zip(a, OTHER, strict=True)),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_is_proved_as_its_array_is_or_refused(table):
    X = np.column_stack([SMALL, OTHER])
    coef = hd.solve(MODEL, X, y).coef
    proof = hd.certify(MODEL, table(SMALL), y, coef, rigorous=True)
    assert proof and proof.objective == pytest.approx(hd.certify(MODEL, X, y, coef).objective, rel=1e-12)
    with pytest.raises(ValueError, match=r"cover X .* would round"):
        hd.certify(MODEL, table(HUGE), y, coef, rigorous=True)


@pytest.mark.parametrize("argument", ["y", "sample_weight"])
@pytest.mark.parametrize(
    "values", [pa.array(HUGE), csc_array(HUGE[:, None]), [*HUGE[1:], HUGE[0]], [Decimal("0.1")] * 8]
)
def test_so_is_a_value_for_each_row(argument, values):
    with pytest.raises(ValueError, match=f"cover {argument} .* would round"):
        hd.certify(MODEL, OTHER[:, None], coef=[0.0], rigorous=True, **{"y": y, argument: values})
