import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

from hdcvx.base import conic
from hdcvx.base.deadline import Deadline
from hdcvx.recovery.conditions import compatibility, cone, mutual_incoherence, restricted_eigenvalue
from hdcvx.recovery.conditions.cone_proofs import by_sdp
from tests.fixtures import standardised
from tests.recovery.conditions import brute_force


def test_cone_membership_is_exact():
    assert cone([1, -1, -2], [0]).verdict == "holds"
    assert cone([1, -1, -2, 1e-30], [0]).verdict == "fails"
    assert cone([1, -1, -2], [0], c=1).evidence == (3, 1)
    assert cone([0, 0], [0]) and not cone([0, 1], [0])
    assert cone(np.full(4, 1e308), [0]).upper == 3
    assert cone(pd.Series({"a": 1.0, "b": 4.0}), ["b"]).upper == pytest.approx(0.25)


@pytest.mark.parametrize("seed", range(12))
def test_bounds_meet_at_the_brute_force_values(seed):
    rng = np.random.default_rng(seed)
    X, support, c = (
        rng.standard_normal((rng.choice([3, 4, 9]), 4)),
        [0, 2][: 1 + seed % 2],
        [3, 1, 0.5][seed % 3],
    )
    for function, euclidean in ((restricted_eigenvalue, True), (compatibility, False)):
        value = brute_force.cone_constant(X, support, euclidean, c)
        early, late = (function(X, support, c=c, time_limit=limit) for limit in (0, None))
        assert early.lower - 1e-8 <= value <= early.upper + 1e-8
        assert (late.lower, late.upper) == pytest.approx((value, value), abs=1e-6)
        vector = late.evidence.vector
        size = vector @ vector if euclidean else np.abs(vector[support]).sum() ** 2 / len(support)
        assert cone(vector, support, c=c)
        assert np.mean((X @ vector) ** 2) / size == pytest.approx(late.upper, abs=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_verdict_is_whether_the_cone_meets_the_null_space(seed):
    X, support = brute_force.small_design(seed)
    for question in ({"support": support}, {"k": 1}):
        check = restricted_eigenvalue(X, **question, time_limit=None)
        assert check.verdict == ("holds" if brute_force.rho(X, **question) < 0.25 - 1e-12 else "fails")
        assert check.lower <= check.upper
        if not check:
            assert X @ check.evidence.vector == pytest.approx(0, abs=1e-12)
            assert cone(check.evidence.vector, check.evidence.support, c=3 + 1e-12)


def test_repeated_eigenvalues():
    """G has eigenvalue 1 - r on all vectors that sum to zero, and the cone holds some of them."""
    X = np.linalg.cholesky(0.4 * np.eye(6) + 0.6).T * 6**0.5
    check = restricted_eigenvalue(X, [0])
    assert (check.lower, check.upper) == pytest.approx((0.4, 0.4), abs=1e-6)


def test_incoherence_gives_a_half_with_more_columns_than_rows():
    X = np.hstack([32 * np.eye(1024), hadamard(1024)[:, :200]])
    check = restricted_eigenvalue(X, k=1, time_limit=2)
    assert 0.5 <= check.lower <= check.upper


def test_mutual_incoherence_below_a_third_proves_compatibility_without_a_search():
    X = standardised(np.random.default_rng(0).standard_normal((250, 300)))
    alpha, check = mutual_incoherence(X, [0]).upper, compatibility(X, [0], time_limit=0)
    assert check.upper >= check.lower >= (1 - 3 * alpha) ** 2 - 1e-9 > 0
    assert check.evidence.proof.bound(X) < 0.25


def test_the_semidefinite_bound_beats_the_spectrum_and_coherence():
    """30 unit vectors that sum to zero: G has eigenvalue 0 once and 30/29 otherwise."""
    X = standardised(np.eye(30))
    assert by_sdp(X, 16, Deadline()).value == pytest.approx(14 / 29, abs=1e-4)
    X = standardised(np.eye(30) + 0.02 * np.random.default_rng(0).standard_normal((30, 30)))
    mu = np.abs(X.T @ X / 30 - np.eye(30)).max()
    assert 1 - 15 * mu < 0 < by_sdp(X, 16, Deadline()).value <= restricted_eigenvalue(X, [0]).upper


@pytest.mark.parametrize("unit", [1e-120, 1e-7, 1e120])
def test_constants_scale_with_the_square_of_the_unit(unit):
    X = np.random.default_rng(1).standard_normal((14, 15))
    plain, scaled = compatibility(X, [3]), compatibility(X * unit, [3])
    assert plain
    assert (scaled.lower / unit**2, scaled.upper / unit**2) == pytest.approx(
        (plain.lower, plain.upper), rel=1e-5
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_solver_that_lies_cannot_move_a_bound(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((22, 20))
    truth = compatibility(X, [0], time_limit=None)

    def lie(problem, solver, **settings):
        for variable in problem.variables():
            variable.project_and_assign(0.01 * rng.standard_normal(variable.shape))
        problem.constraints[0].save_dual_value(rng.standard_normal(problem.constraints[0].shape))
        return conic.SolverReport("optimal", True, 0.0, 0.0)

    monkeypatch.setattr(conic, "run", lie)
    check = compatibility(X, [0])
    assert check.lower <= truth.upper and check.upper >= truth.lower


def test_the_dual_points_prove_the_compatibility_bound_by_themselves():
    X = 1e5 * np.random.default_rng(2).standard_normal((40, 45))
    check = compatibility(X, [0, 1, 2], time_limit=None)
    assert len(check.evidence.proof) == 4
    margins = [
        ((signs * (u @ X[:, :3])).min() - 3 * np.abs(u @ X[:, 3:]).max()) / np.linalg.norm(u)
        for signs, u in check.evidence.proof.items()
    ]
    assert min(margins) > 0
    assert 3 * min(margins) ** 2 / 40 == pytest.approx(check.lower) == check.upper
