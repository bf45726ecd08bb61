"""Known SLOPE solutions, natively and through each CVXPY solver."""

import numpy as np
import pytest
from scipy import sparse

import hdcvx as hd
from tests.fixtures import HARD, WORKED, answers, number, real, standardised

SOLVERS = ["native", "CLARABEL", "SCS", "ECOS", "HIGHS"]
DATA_SETS = ["riboflavin", "leukemia", "eyedata", "gasoline", "diabetes64", "prostate", "hitters", "we8there"]
SMALL_LP = 60  # features in the support


@pytest.fixture(params=SOLVERS)
def solver(request):
    if request.param == "ECOS":
        pytest.importorskip("ecos")
    return request.param


def test_orthogonal_cluster(solver):
    case = WORKED["slope_orthogonal_cluster"]
    X, y, expected = number(case["X"]), number(case["y"]), case["expected"]
    model = hd.Slope(1.0, sequence=number(case["parameters"]["rank_weights"]), fit_intercept=False)
    fit = hd.solve(model, X, y, solver=solver)
    np.testing.assert_allclose(fit.coef, number(expected["theta"]), rtol=1e-12)
    assert fit.objective == pytest.approx(number(expected["objective"]), rel=1e-12)
    assert fit.coef[0] == -fit.coef[1]
    assert [cluster.tolist() for cluster in fit.clusters] == [[0, 1]]
    assert hd.lam_max(model, X, y) == pytest.approx(number(expected["lam_max"]), rel=1e-14)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_unequal_signals_merge(solver, storage):
    case = HARD["slope-cluster"]
    fit = hd.solve(hd.Slope(**case["params"]), storage(case["X"]), case["y"], solver=solver)
    np.testing.assert_allclose(fit.coef, case["expect"]["coef"], rtol=1e-11)
    assert fit.intercept == pytest.approx(case["expect"]["intercept"], rel=1e-11)
    assert fit.objective == pytest.approx(case["expect"]["objective"], rel=1e-12)
    assert fit.coef[0] == -fit.coef[1]


def test_rising_sequence_is_refused():
    case = HARD["slope-increasing-sequence"]
    with pytest.raises(ValueError, match=case["expect"]["error"]):
        hd.Slope(**case["params"])


def load(name):
    arrays = real(name)
    if "X" in arrays:
        return standardised(arrays["X"].astype(float)), arrays["y"]
    return sparse.csr_array((arrays["X_data"], arrays["X_indices"], arrays["X_indptr"])), arrays["y"]


@pytest.mark.parametrize("name", DATA_SETS)
def test_real_data(name, solver):
    (X, y), known = load(name), answers()[name]["slope"]
    if solver == "HIGHS" and name == "gasoline":
        pytest.skip("HiGHS's QP solver fails on these nearly collinear columns")
    assert hd.lam_max(hd.Slope(), X, y) == pytest.approx(known["lam_max"], rel=1e-10)
    for expected in known["fits"]:
        if solver != "native" and len(expected["support"]) > SMALL_LP:
            continue
        fit = hd.solve(hd.Slope(expected["lam"]), X, y, solver=solver)
        values = np.array(expected["coef_on_support"])
        assert fit.status == "optimal"
        assert fit.objective == pytest.approx(expected["objective"], rel=1e-9)
        assert fit.support.tolist() == expected["support"]
        np.testing.assert_allclose(fit.coef[fit.support], values, atol=1e-5 * np.abs(values).max())
        assert len(fit.clusters) == np.unique(np.abs(fit.coef[fit.support])).size == expected["n_clusters"]
