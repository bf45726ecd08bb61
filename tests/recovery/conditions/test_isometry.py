import numpy as np
import pytest
from scipy.linalg import hadamard

from hdcvx.recovery.conditions import restricted_isometry
from tests.fixtures import WORKED, number, standardised
from tests.recovery.conditions import brute_force


def test_worked_case():
    case = WORKED["rip_enumeration"]
    for k, square in zip(
        case["parameters"]["orders"], number(case["expected"]["delta_squared"]), strict=True
    ):
        check = restricted_isometry(number(case["X"]), k)
        assert square**0.5 - 1e-11 <= check.lower <= square**0.5 <= check.upper <= square**0.5 + 1e-11
        assert check.verdict == ("holds" if k == 1 else "fails")


@pytest.mark.parametrize("seed", range(24))
def test_bounds_enclose_and_then_meet_the_brute_force_value(seed):
    rng = np.random.default_rng(seed)
    X, k = rng.standard_normal((rng.choice([3, 12, 200]), 11)), 1 + seed % 6
    X = standardised(X) if seed % 2 else X * 10.0 ** rng.integers(-1, 2)
    delta = brute_force.isometry(X, k)
    early, late = (restricted_isometry(X, k, time_limit=limit) for limit in (0, None))
    assert early.lower <= late.lower <= delta <= late.upper <= early.upper
    assert late.upper - late.lower < 1e-9 * (1 + delta)
    vector = late.evidence.vector
    assert set(np.flatnonzero(vector)) <= set(late.evidence.support) and late.evidence.support.size == k
    assert abs(np.mean((X @ vector) ** 2) - 1) == pytest.approx(delta, abs=1e-12)


def test_holds_names_its_consequence_and_respects_the_level():
    X = np.hstack([16 * np.eye(256), hadamard(256)])
    check = restricted_isometry(X, 4, tighten=False)
    assert check and "order 2" in check.reason
    assert restricted_isometry(X, 4, delta=0.1, tighten=False).verdict == "fails"


@pytest.mark.parametrize("unit", [1e-200, 1e80, 1e200])
def test_extreme_units_fail(unit):
    check = restricted_isometry(hadamard(4) * unit, 2)
    assert check.verdict == "fails"
    assert check.lower <= abs(unit * unit - 1) <= check.upper
