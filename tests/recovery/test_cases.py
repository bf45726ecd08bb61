"""The exact cases and the real data."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hdcvx as hd
from tests.fixtures import HARD, WORKED, number, real

VERDICTS = {"strict": "holds", "violated": "fails", "tie": "unknown"}
SOLVERS = ["native", "CLARABEL", "SCS", "ECOS", "HIGHS"]


def worked(name):
    case = WORKED[name]
    X, y, given = number(case["X"]), number(case["y"]), case["parameters"]
    options = {"fit_intercept": given.get("fit_intercept", False)}
    if "weights" in given:
        options["weights"] = number(given["weights"])
    if case["problem"] == "basis_pursuit":
        return hd.BasisPursuit(**options), X, y
    if case["problem"] == "slope":
        return hd.Slope(number(given["lam"]), sequence=number(given["rank_weights"]), **options), X, y
    return hd.Lasso(number(given["lam"]), **options), X, y


def hard(name):
    case = HARD[name]
    options = dict(case["params"])
    X, y = (np.array(case[part], dtype=options.get("dtype", float)) for part in "Xy")
    options.pop("dtype", None)
    X = sparse.csc_array(X) if options.pop("sparse", None) else X
    kinds = {"lasso": "Lasso", "slope": "Slope", "basis_pursuit": "BasisPursuit", "best_subset": "BestSubset"}
    return getattr(hd, kinds[case["model"]])(**options), X, y


def assert_uniqueness(model, X, y, expected):
    fit = hd.solve(model, X, y)
    check = hd.unique(model, X, y, fit.coef)
    assert check.verdict == ("holds" if expected else "fails")
    if not expected:
        assert np.abs(check.evidence - fit.coef).max() == pytest.approx(check.lower)
        assert check.lower > 0.1
        assert hd.certify(model, X, y, check.evidence, tol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", [name for name, case in WORKED.items() if case["problem"] == "pdw"])
def test_worked_witness(name, solver):
    support, expected = WORKED[name]["parameters"]["S"], WORKED[name]["expected"]
    found = hd.witness(*worked(name), support, solver=solver)
    assert (found.verdict, found.solver) == (VERDICTS[expected["witness"]], solver)
    assert found.margin == pytest.approx(number(expected["margin"]), abs=1e-13)
    assert found.coef == pytest.approx(number(expected["theta_restricted"]), abs=1e-13)
    assert found.z == pytest.approx(number(expected["z"]), abs=1e-13)
    for part in ("incoherence_part", "noise_part"):
        assert np.delete(getattr(found, part), support) == pytest.approx(number(expected[part]), abs=1e-13)
    assert found.violators.tolist() == ([2] if expected["witness"] == "violated" else [])


@pytest.mark.parametrize("name", [name for name, case in WORKED.items() if "unique" in case["expected"]])
def test_worked_uniqueness(name):
    assert_uniqueness(*worked(name), WORKED[name]["expected"]["unique"])


@pytest.mark.parametrize("name", [name for name, case in HARD.items() if "unique" in case["expect"]])
def test_hard_uniqueness(name):
    assert_uniqueness(*hard(name), HARD[name]["expect"]["unique"])


@pytest.mark.parametrize("solver", [*SOLVERS, "SCIP"])
def test_basis_pursuit_margin_does_not_depend_on_the_solver(solver):
    found = hd.witness(*worked("bp_unique"), [2], solver=solver)
    assert found.verdict == "holds"
    assert found.margin == pytest.approx(0.5, abs=1e-13)
    assert found.dual == pytest.approx([0.5, 0.5], abs=1e-13)


@pytest.mark.parametrize("coef", [[0, 0, 2], [1, 1, 0], [0.5, 0.5, 1]])
def test_basis_pursuit_tie(coef):
    problem = worked("bp_non_unique")
    found = hd.witness(*problem, np.flatnonzero(coef))
    assert found.verdict == "unknown"
    assert found.margin == pytest.approx(0 if 0 in coef else 1, abs=1e-13)
    assert hd.unique(*problem, coef).verdict == "fails"


def test_an_infeasible_system_raises():
    with pytest.raises(hd.InfeasibleError):
        hd.witness(*worked("bp_infeasible"), [0])


def test_riboflavin_has_a_strict_witness():
    data = real("riboflavin")
    X = pd.DataFrame(data["X"]).add_prefix("gene")
    model = hd.Lasso(0.0593, standardize=True)
    fit = hd.solve(model, X, data["y"])
    found = hd.witness(model, X, data["y"], fit.support_names)
    assert (found.verdict, found.support.size) == ("holds", 31)
    assert found.coef == pytest.approx(fit.coef, abs=1e-10)
    assert f"gene{found.closest[0]}" in str(found)
    assert hd.unique(model, X, data["y"], fit)
