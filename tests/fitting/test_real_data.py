"""Lasso answers from independent software."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdcvx as hd
from tests.fixtures import SOLVERS, answers, real, standardised


@pytest.mark.parametrize(
    "name", ["riboflavin", "leukemia", "eyedata", "gasoline", "diabetes64", "prostate", "hitters"]
)
def test_lasso_answers(name):
    data, expected = real(name), answers()[name]["lasso"]
    X, y = data["X"].astype(float), data["y"]
    assert_allclose(hd.lam_max(hd.Lasso(standardize=True), X, y), expected["lam_max"], rtol=1e-12)
    path = hd.path(hd.Lasso(), standardised(X), y, lams=[answer["lam"] for answer in expected["fits"]])
    for answer, level in zip(expected["fits"], path, strict=True):
        for solver in ("native", "CLARABEL"):
            fit = hd.solve(hd.Lasso(answer["lam"], standardize=True), data["X"], y, solver=solver)
            assert_array_equal(fit.support, answer["support"])
            assert_allclose(fit.objective, answer["objective"], rtol=1e-10)
            assert_allclose((fit.coef * X.std(axis=0))[fit.support], answer["coef_on_support"], rtol=1e-5)
        assert_array_equal(level.support, answer["support"])
        assert_allclose(level.intercept, answer["intercept"], rtol=1e-10)
        off_support = np.abs(np.delete(level.subgradient, level.support)).max(initial=0)
        assert_allclose(off_support, answer["max_abs_dual_off_support"] or 0, rtol=1e-7)


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "SCIP"])
def test_riboflavin_has_its_31_genes_by_name(solver):
    data, answer = real("riboflavin"), answers()["riboflavin"]["lasso"]["fits"][1]
    X = pd.DataFrame(data["X"], columns=data["feature_names"])
    model = hd.Lasso(0.0593, standardize=True)
    fit = hd.solve(model, X, data["y"], solver=solver)
    assert fit.status == "optimal"
    assert fit.support_names == answer["support_names"]
    witness = hd.witness(model, X, data["y"], fit.support_names, solver=solver)
    assert witness.verdict == "holds"
    assert_allclose(witness.margin, 1 - answer["max_abs_dual_off_support"], rtol=1e-6)
