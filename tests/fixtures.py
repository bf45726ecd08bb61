"""Exact cases, real data and random problems that tests share."""

import json
import os
import tempfile
from fractions import Fraction
from functools import cache
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


CASES = Path(__file__).parent / "cases"
WORKED = {case["id"]: case for case in read_json(CASES / "worked-cases.json")["cases"]}
HARD = {case["id"]: case for case in read_json(CASES / "hard-inputs.json")}


def number(value):
    """A rational written as text, or nested lists of them, as floats."""
    return np.array([number(item) for item in value]) if isinstance(value, list) else float(Fraction(value))


def data_folder():
    if "HDCVX_DATA" not in os.environ:
        pytest.skip("set HDCVX_DATA to the folder of real data sets")
    return Path(os.environ["HDCVX_DATA"])


def real(name):
    with np.load(data_folder() / f"{name}.npz") as arrays:
        return dict(arrays)


@cache
def answers(name="answers"):
    return read_json(data_folder() / f"{name}.json")


def mapped(X, order="C"):
    with tempfile.TemporaryFile() as file:
        stored = np.memmap(file, X.dtype, "w+", shape=X.shape, order=order)
    stored[:] = X
    return stored


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def regression(n=30, d=50, k=4, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, X[:, :k] @ np.linspace(2, -3, k) + noise * rng.standard_normal(n)


SOLVERS = [
    "native",
    *(name for name in ("CLARABEL", "SCS", "ECOS", "HIGHS", "SCIP") if name in cp.installed_solvers()),
]
