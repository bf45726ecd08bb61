"""Cases with exact rational answers, through every solver that applies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdcvx as hd
from tests.fixtures import HARD, SOLVERS, WORKED, number

MODELS = {"lasso": hd.Lasso, "slope": hd.Slope, "basis_pursuit": hd.BasisPursuit}
CONVEX = [name for name, case in HARD.items() if case["model"] in MODELS]


def hard_problem(case):
    params = dict(case["params"])
    X, y = (np.array(case[key], dtype=params.get("dtype")) for key in "Xy")
    X = sparse.csc_array(X) if params.pop("sparse", None) else X
    params.pop("dtype", None)
    return MODELS[case["model"]](**params), X, y


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", CONVEX)
def test_hard_inputs(name, solver):
    expect = HARD[name]["expect"]
    if "error" in expect:
        with pytest.raises(ValueError, match="non-increasing" if "slope" in name else "infeasible"):
            hd.solve(*hard_problem(HARD[name]), solver=solver)
        return
    fit = hd.solve(*hard_problem(HARD[name]), solver=solver)
    assert fit.status == "optimal"
    assert_allclose(fit.objective, expect["objective"], rtol=1e-10)
    assert_allclose(fit.intercept, expect["intercept"], rtol=1e-9)
    assert fit.certificate.lower_bound <= expect["objective"] * (1 + 1e-12)
    if "coef" in expect:
        assert_allclose(fit.coef, expect["coef"], rtol=1e-9, atol=0)


def worked(name):
    case = WORKED[name]
    return number(case["X"]), number(case["y"]), case["parameters"], case["expected"]


def worked_model(parameters):
    options = {"fit_intercept": parameters.get("fit_intercept", False)}
    if "weights" in parameters:
        options["weights"] = number(parameters["weights"])
    if "rank_weights" in parameters:
        return hd.Slope(number(parameters["lam"]), sequence=number(parameters["rank_weights"]), **options)
    return hd.Lasso(number(parameters["lam"]), **options) if "lam" in parameters else hd.BasisPursuit()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, case in WORKED.items()
        if case["problem"] in {*MODELS, "pdw"} and name != "bp_infeasible"
    ],
)
def test_worked_cases(name, solver):
    X, y, parameters, expected = worked(name)
    model = worked_model(parameters)
    fit = hd.solve(model, X, y, solver=solver)
    assert fit.status == "optimal"
    found = {"theta": fit.coef, "objective": fit.objective, "intercept": fit.intercept, "dual": fit.dual}
    for key in found.keys() & expected.keys():
        assert_allclose(found[key], number(expected[key]), rtol=1e-10, atol=0)
    if "lam_max" in expected:
        assert_allclose(hd.lam_max(model, X, y), number(expected["lam_max"]), rtol=1e-12)
    if name == "lasso_orthogonal":
        assert_allclose(fit.subgradient, number(expected["z"]), atol=1e-12)


def test_the_gap_at_a_trial_point():
    X, y, parameters, expected = worked("lasso_intercept_zero_weight")
    certificate = hd.certify(worked_model(parameters), X, y, number(parameters["trial_theta"]), intercept=0.0)
    assert certificate.verdict == "fails"
    assert_allclose(certificate.objective, number(expected["trial_objective"]))
    assert_allclose(certificate.gap, number(expected["trial_gap"]))
    assert_allclose(certificate.dual, number(expected["trial_dual_point"]))
    assert_allclose(certificate.evidence, number(expected["theta"]))


@pytest.mark.parametrize("solver", SOLVERS)
def test_infeasibility_comes_with_its_proof(solver):
    X, y, _, expected = worked("bp_infeasible")
    with pytest.raises(hd.InfeasibleError) as raised:
        hd.solve(hd.BasisPursuit(), X, y, solver=solver)
    assert_allclose(2 * raised.value.proof / raised.value.proof[0], number(expected["farkas_vector"]))
    assert y @ raised.value.proof > 0


@pytest.mark.parametrize("solver", SOLVERS)
def test_everything_is_zero_at_exactly_lam_max(solver):
    _, X, y = hard_problem(HARD["zero-penalty-weights"])
    top = np.abs(X.T @ (y - y.mean())).max() / len(y)
    assert_array_equal(hd.solve(hd.Lasso(top), X, y, solver=solver).coef, 0.0)
    assert hd.solve(hd.Lasso(top * (1 - 1e-4)), X, y, solver=solver).support.size == 1
