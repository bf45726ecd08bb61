import numpy as np
import pytest

import hdcvx as hd
from hdcvx.base import conic
from tests.fixtures import SOLVERS, regression


def test_every_solver_agrees_on_a_lasso():
    X, y = regression(20, 30)
    model = hd.Lasso(0.2)
    comparison, fit = hd.compare(model, X, y, full=True), hd.solve(model, X, y)
    table = comparison.to_frame()
    assert {*SOLVERS, "CLARABEL (full)"} <= set(table.index)
    assert set(table.verdict) == {"holds"}
    assert set(table.agreement) == {1.0}
    assert set(table.nonzeros) == {fit.support.size}
    np.testing.assert_allclose(table.margin, hd.witness(model, X, y, fit.support).margin, rtol=1e-7)
    assert comparison["clarabel (full)"].nonzeros_before == 30
    assert comparison["CLARABEL"].reported == "optimal"


def test_solvers_that_do_not_apply_are_rows_only_when_named():
    X, y = regression(20, 8)
    assert "HIGHS" not in hd.compare(hd.SqrtLasso(), X, y).to_frame().index
    assert "cannot take" in hd.compare(hd.SqrtLasso(), X, y, solvers=["HIGHS"])[0].message
    subsets = hd.compare(hd.BestSubset(2), X, y).to_frame()
    assert "CLARABEL" not in subsets.index
    assert list(subsets.loc[["native", "SCIP"], "status"]) == ["optimal", "optimal"]


def test_failures_and_time_limits_are_rows(monkeypatch):
    X, y = regression(40, 300)
    late = hd.compare(hd.Lasso(0.01), X, y, solvers=["native", "SCS"], time_limit=0)
    assert [row.status for row in late] == ["time_limit", "time_limit"]

    def crash(*arguments, **options):
        raise RuntimeError("out of licences")

    monkeypatch.setattr(conic, "run", crash)
    broken = hd.compare(hd.Lasso(0.1), X, y, solvers=["SCS", "native"])
    assert [row.status for row in broken] == ["error", "optimal"]
    assert "SCS: out of licences" in repr(broken)


def test_an_infeasible_problem_is_not_a_solvers_failure():
    with pytest.raises(hd.InfeasibleError):
        hd.compare(hd.BasisPursuit(), *regression(20, 5))
