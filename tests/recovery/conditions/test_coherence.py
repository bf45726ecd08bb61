import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.linalg import hadamard

from hdcvx.recovery.conditions import coherence, incoherence, pairwise_incoherence
from tests.fixtures import WORKED, number, standardised


def test_worked_case():
    X = number(WORKED["rip_enumeration"]["X"])
    for check in (incoherence(X, 1), pairwise_incoherence(X, 1)):
        assert (check.verdict, check.lower, check.upper) == ("fails", 0.5, 0.5)
        assert check.evidence.pair[1] == 4


@pytest.mark.parametrize("seed", range(10))
def test_bounds_enclose_the_rational_value(seed):
    rng = np.random.default_rng(seed)
    X = standardised(rng.standard_normal((9, 5))) * [1, 1e-160, 1e140, 1.3, 1][seed % 5]
    rows = np.frompyfunc(Fraction, 1, 1)(X)
    mu = np.abs(rows.T @ rows / 9 - np.eye(5, dtype=int)).max()
    found = coherence(X)
    assert found.lower <= mu <= found.upper <= found.lower * (1 + 1e-12)


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, sp.csr_matrix, sp.coo_array])
@pytest.mark.parametrize("pair", [(3, 4), (5, 2099), (1030, 2048)])
def test_finds_a_planted_pair_in_any_tile(store, pair):
    X = standardised(np.random.default_rng(0).standard_normal((40, 2100)))
    X[:, pair[1]] = -X[:, pair[0]]
    found = coherence(store(X))
    assert found.pair == pair
    assert found.lower <= 1 + 1e-14 and found.upper == pytest.approx(1)


def test_equality_holds_and_a_hair_more_does_not():
    X = np.hstack([32 * np.eye(1024)[:, :5], hadamard(1024)[:, :5]])
    assert incoherence(X, 1).verdict == "holds"
    assert incoherence(X, 2).verdict == "fails"
    assert pairwise_incoherence(X, 10) and not pairwise_incoherence(X, 11)
    X[0, 5] = np.nextafter(1, 2)
    assert incoherence(X, 1).verdict == "unknown"


def test_names_a_column_that_is_not_normalised():
    check = incoherence(pd.DataFrame(hadamard(4) * [1, 1, 3, 1], columns=list("abcd")), 1)
    assert check.lower == 8
    assert "column c is not normalised" in check.reason


def test_units_past_the_range_of_squares():
    assert incoherence(hadamard(4) * 1e200, 1).verdict == "fails"
    assert coherence(np.zeros((3, 2))).exact == 1


def test_running_out_of_time_never_claims_too_much():
    X = standardised(np.random.default_rng(0).standard_normal((300, 1500)))
    X[:, -1] = X[:, 0]
    check = pairwise_incoherence(X, 1, time_limit=0)
    assert check.verdict == "unknown"
    assert check.upper >= 1


def test_no_square_matrix_is_formed():
    X = np.random.default_rng(0).standard_normal((10, 6000))
    tracemalloc.start()
    coherence(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 20


def test_missing_values_are_refused():
    with pytest.raises(ValueError, match=r"NaN.*row 1, column 0"):
        coherence(sp.csr_array([[1.0, 0.0], [np.nan, 1.0]]))
