"""Any loss with any penalty under any constraints, through every public call."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from hdcvx.base.conic import UnsuitableSolverError
from tests.constraints.families import reference
from tests.fixtures import SOLVERS
from tests.parts import LOSSES, MODELS, D, model_for, sample

OPTIONS = {
    "plain": {},
    "bounds": {"lower": -0.1, "upper": np.resize([0.3, 0.0, 0.5], D), "standardize": True},
    "unpenalised": {"weights": np.arange(D) != 5, "fit_intercept": False},
    "linear": {"constraints": lambda t: [cp.sum(t) == 0.2, t <= 0.4]},
    "conic": {"constraints": lambda t: [cp.tv(t) <= 1]},
}
PROVED = {"squared", "logistic", "expectile"}, {"lasso", "elastic net", "slope", "group", "sparse group"}
every_pair = pytest.mark.parametrize(("loss", "penalty"), [(a, b) for a in LOSSES for b in MODELS])


def has_proofs(loss, penalty):
    return loss in PROVED[0] and penalty in PROVED[1]


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("options", OPTIONS)
@every_pair
def test_every_solver_finds_the_optimum_of_the_cvxpy_program(loss, penalty, options):
    (X, y), weights = sample(loss), 1 + np.arange(40) % 3
    model = model_for(penalty, loss, X, y, **OPTIONS[options])
    program = reference(model, X, y, sample_weight=weights)
    auto, conic = (hd.solve(model, X, y, solver=name, sample_weight=weights) for name in ("auto", "CLARABEL"))
    for fit in (auto, conic):
        assert fit.objective == pytest.approx(program.problem.value, rel=1e-6)
        assert fit.certificate.lower_bound <= program.problem.value * (1 + 1e-8)
        assert np.abs(fit.coef[fit.support]).min(initial=1) > 1e-7
        assert len(fit.multipliers) == {"linear": 2, "conic": 1}.get(options, 0)
    assert_array_equal(auto.support, conic.support)
    is_native = loss != "pinball" and penalty != "blend" and options != "conic"
    assert (auto.solver == "native") == is_native
    if loss != "pinball":
        assert_allclose(auto.dual, program.constraints["residual"].dual_value, atol=1e-4)
        assert auto.intercept == pytest.approx(
            program.intercept.value if model.fit_intercept else 0, abs=1e-3
        )


@pytest.mark.parametrize("solver", SOLVERS[2:])
@pytest.mark.parametrize(
    ("loss", "penalty"),
    [("logistic", "lasso"), ("logistic", "slope"), ("squared", "group"), ("logistic", "group")],
)
def test_each_solver_that_has_the_cones(loss, penalty, solver):
    X, y = sample(loss)
    model = model_for(penalty, loss, X, y)
    if solver == "HIGHS" or (solver == "SCIP" and loss == "logistic"):
        with pytest.raises(UnsuitableSolverError, match="CLARABEL"):
            hd.solve(model, X, y, solver=solver)
    else:
        assert_allclose(
            hd.solve(model, X, y, solver=solver).coef, hd.solve(model, X, y).coef, rtol=1e-6, atol=0
        )


@pytest.mark.parametrize("options", ["plain", "bounds", "linear"])
@every_pair
def test_a_wrong_answer_is_rejected_and_a_proof_is_right_or_unknown(loss, penalty, options):
    X, y = sample(loss, seed=1)
    model = model_for(penalty, loss, X, y, **OPTIONS[options])
    fit = hd.solve(model, X, y)
    wrong = fit.coef * np.where(np.arange(D) == np.abs(fit.coef).argmax(), 0.9, 1.0)
    assert hd.certify(model, X, y, fit.coef, intercept=fit.intercept).verdict == "holds"
    assert hd.certify(model, X, y, fit.coef, intercept=fit.intercept + 0.5).verdict == "fails"
    assert hd.certify(model, X, y, wrong).verdict == hd.unique(model, X, y, wrong).verdict == "fails"
    assert hd.certify(model, X, y, wrong, dual=5 * np.cos(np.arange(40))).lower_bound <= fit.objective
    assert hd.witness(model, X, y, [8]).verdict == "fails"
    verdicts = hd.witness(model, X, y, fit).verdict, hd.unique(model, X, y, fit).verdict
    assert "fails" not in verdicts
    if has_proofs(loss, penalty):
        assert verdicts == ("holds", "holds")
    elif penalty != "elastic net":
        assert verdicts[1] == "unknown"


@every_pair
def test_answers_do_not_depend_on_units(loss, penalty):
    (X, y), units = sample(loss), np.logspace(-4, 5, D)
    model = model_for(penalty, loss, X, y, standardize=True)
    coef = hd.solve(model, X, y).coef
    assert_allclose(hd.solve(model, X * units, y).coef * units, coef, rtol=1e-4, atol=0)
    if loss != "logistic" and penalty != "elastic net":
        larger = model.with_lam(model.lam * (1 if loss == "pinball" else 1e9))
        assert_allclose(hd.solve(larger, X, 1e9 * y).coef / 1e9, coef, rtol=1e-4, atol=0)


@every_pair
def test_paths_cross_validation_and_stability(loss, penalty):
    X, y = sample(loss, n=80)
    model = MODELS[penalty](loss=LOSSES[loss], standardize=True)
    top = hd.lam_max(model, X, y)
    path = hd.path(model, X, y, lams=top * np.array([1.01, 0.98, 0.2]))
    assert path.sizes[0] == 0 < path.sizes[1]
    alone = hd.solve(model.with_lam(path.lams[2]), X, y)
    assert path[2].objective == pytest.approx(alone.objective, rel=1e-7)
    assert_allclose(path.predict(X)[:, 2], alone.predict(X), atol=1e-4)
    folds = [(np.arange(50), np.arange(50, 80)), (np.arange(30, 80), np.arange(30))]
    found = hd.cross_validate(model, X, y, cv=folds, lams=path.lams[2:])
    eta = hd.solve(alone.model, X[:50], y[:50]).linear_predictor(X[50:])
    assert found.fold_errors[0, 0] == pytest.approx(2 * LOSSES[loss].value(eta, y[50:]).mean(), rel=1e-4)
    assert 0 in hd.stability(alone.model, X, y, pairs=2).selected


@pytest.mark.parametrize("store", [sparse.csr_array, aslinearoperator, np.float32])
@pytest.mark.parametrize(
    ("loss", "penalty"), [("logistic", "lasso"), ("squared", "group"), ("logistic", "sparse group")]
)
def test_any_storage(loss, penalty, store):
    X, y = sample(loss)
    X = X.astype(np.float32).astype(float) * (X > 0.5)
    model = model_for(penalty, loss, X, y)
    assert_allclose(hd.solve(model, store(X), y).coef, hd.solve(model, X, y).coef, rtol=1e-6, atol=0)


@pytest.mark.parametrize(("loss", "penalty"), [("pinball", "lasso"), ("squared", "blend")])
def test_the_native_solver_says_what_it_lacks(loss, penalty):
    with pytest.raises(UnsuitableSolverError, match="solver='auto'"):
        hd.solve(MODELS[penalty](0.1, loss=LOSSES[loss]), *sample(loss), solver="native")
