from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from hdcvx.recovery.conditions import lower_eigenvalue, mutual_incoherence, signed_incoherence
from tests.fixtures import WORKED, number
from tests.recovery.conditions.brute_force import small_design


@pytest.mark.parametrize("name", [name for name in WORKED if name.startswith("pdw")])
def test_worked_cases(name):
    case = WORKED[name]
    X, support, alpha = number(case["X"]), case["parameters"]["S"], number(case["expected"]["alpha"])
    check = mutual_incoherence(X, support)
    assert check.verdict == ("holds" if alpha < 1 else "fails")
    assert alpha - 1e-12 <= check.lower <= alpha <= check.upper <= alpha + 1e-12
    assert lower_eigenvalue(X, support).lower == pytest.approx(1)


def exact_pair(X):
    """The Gram matrix of the first two columns, and the other columns' fits on them, by Cramer's rule."""
    rows = np.frompyfunc(Fraction, 1, 1)(X)
    (a, b), (_, c) = rows[:, :2].T @ rows[:, :2]
    return (a, b, c), np.array([[c, -b], [-b, a]]) @ rows[:, :2].T @ rows[:, 2:] / (a * c - b * b)


@pytest.mark.parametrize("seed", range(30))
def test_bounds_enclose_rational_values_when_ill_conditioned_and_badly_scaled(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((6, 5))
    X[:, 1] = X[:, 0] + 10.0 ** -(seed % 12) * X[:, 1]
    X *= 10.0 ** rng.integers(-20, 20, 5) * 10.0 ** rng.choice([-100, 0, 100])
    (a, b, c), fits = exact_pair(X)
    check = mutual_incoherence(X, [0, 1])
    assert check.lower <= np.abs(fits).sum(axis=0).max() <= check.upper < np.inf
    check = signed_incoherence(X, [0, 1], [1, -1])
    assert check.lower <= np.abs(fits[0] - fits[1]).max() <= check.upper
    check = lower_eigenvalue(X, [0, 1])
    lower, upper = 6 * Fraction(check.lower), 6 * Fraction(check.upper)
    assert check.verdict == "holds"
    assert lower < min(a, c) and (a - lower) * (c - lower) >= b * b
    assert upper >= min(a, c) or (a - upper) * (c - upper) <= b * b
    assert upper <= lower * Fraction(11, 10)


@pytest.mark.parametrize("seed", range(40))
def test_verdicts_on_small_integer_designs(seed):
    X, support = small_design(seed)
    independent = np.linalg.matrix_rank(X[:, support]) == support.size
    alpha = np.abs(np.linalg.pinv(X[:, support]) @ np.delete(X, support, axis=1)).sum(axis=0).max()
    assert lower_eigenvalue(X, support).verdict == ("holds" if independent else "fails")
    assert mutual_incoherence(X, support).verdict == (
        "holds" if independent and alpha < 1 - 1e-9 else "fails"
    )


@pytest.mark.parametrize(("factor", "verdict"), [(1 - 2**-53, "holds"), (1, "fails"), (1 + 2**-52, "fails")])
def test_one_unit_in_the_last_place_decides(factor, verdict):
    assert mutual_incoherence([[1, factor], [2, 2 * factor]], [0]).verdict == verdict


@pytest.mark.parametrize("n", [2, 10])
def test_dependent_columns_come_with_their_combination(n):
    X = np.random.default_rng(0).standard_normal((n, 5))
    X[:, 3] = 1e9 * (X[:, 0] + 0.3 * X[:, 1])
    check = lower_eigenvalue(X, [0, 1, 3])
    assert (check.verdict, check.lower) == ("fails", 0)
    assert X @ check.evidence.vector == pytest.approx(0, abs=1e-13)
    assert "undefined" in mutual_incoherence(X, [0, 1, 3]).reason


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_units_past_the_range_of_squares(unit):
    X = number(WORKED["pdw_success"]["X"]) * unit
    check = lower_eigenvalue(X, [0, 1])
    assert check and check.lower <= Fraction(unit) ** 2 <= check.upper
    for matrix in (X, sp.csr_array(X)):
        assert mutual_incoherence(matrix, [0, 1]).upper == pytest.approx(0.5)


def test_signs_follow_the_order_of_the_support():
    X = np.random.default_rng(1).standard_normal((20, 5))
    frame = pd.DataFrame(X, columns=list("abcde"))
    values = np.abs([1, 1, -1] @ np.linalg.pinv(X[:, :3]) @ X[:, 3:])
    for support, signs in [("cab", [-1, 1, 1]), ("cab", [2, 5, -3, 0, 0]), (np.arange(5) < 3, [1, 1, -1])]:
        check = signed_incoherence(frame, list(support), signs)
        assert check.upper == pytest.approx(values.max())
        assert check.evidence.feature == "de"[values.argmax()]


@pytest.mark.parametrize(("signs", "message"), [([1, 0], "zero on the support"), ([1], "length 1")])
def test_bad_signs(signs, message):
    with pytest.raises(ValueError, match=message):
        signed_incoherence(np.eye(4), [0, 1], signs)


def test_a_full_support_leaves_nothing_to_imitate():
    assert mutual_incoherence(np.eye(3), [0, 1, 2]).upper == 0
