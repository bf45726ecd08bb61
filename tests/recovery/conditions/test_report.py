import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

from hdcvx.recovery.conditions import report
from tests.fixtures import answers, real


def test_everything_holds_on_an_orthogonal_design():
    found = report(pd.DataFrame(hadamard(8), columns=list("abcdefgh")), ["c", "a"], signs=[1, -1])
    assert all(found[name] for name in found)
    assert found.features == ("a", "c")
    assert found["restricted_eigenvalue"].lower == pytest.approx(1)
    assert found.to_frame()["verdict"].tolist() == ["holds"] * 9
    assert "not normalised" not in repr(found)


def test_says_when_columns_are_not_normalised():
    X = hadamard(8)[:, 1:] * np.arange(1.0, 8.0) + 1e6
    before = X.copy()
    assert "not normalised" in repr(report(X, [0]))
    assert report(X, [0], standardize=True)["incoherence"]
    assert np.array_equal(X, before)


@pytest.mark.parametrize("X", [np.zeros((3, 4)), np.ones((1, 1)), np.ones((1, 3)), np.ones((3, 1)) * 1e200])
def test_degenerate_designs(X):
    for standardize in (False, True):
        found = report(X, [0], standardize=standardize)
        assert all(
            check.lower <= check.upper and check.verdict != "unknown" for check in found.checks.values()
        )


def test_riboflavin():
    fit = answers()["riboflavin"]["lasso"]["fits"][1]
    found = report(real("riboflavin")["X"], fit["support"], signs=fit["coef_on_support"], standardize=True)
    expected = fit["design_on_support"]
    for name, value in [
        ("mutual_incoherence", expected["mutual_incoherence"]),
        ("signed_incoherence", expected["signed_irrepresentable"]),
        ("lower_eigenvalue", expected["min_eigenvalue"]),
    ]:
        assert (found[name].lower, found[name].upper) == pytest.approx((value, value), rel=1e-7)
    assert found["restricted_nullspace"].verdict == found["restricted_eigenvalue"].verdict == "fails"
