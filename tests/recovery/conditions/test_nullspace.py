import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

from hdcvx.base import conic
from hdcvx.recovery.conditions import mutual_incoherence, restricted_nullspace
from tests.fixtures import WORKED, number
from tests.recovery.conditions import brute_force


def assert_evidence_stands(X, check):
    evidence = check.evidence
    assert evidence.proof.bound(X) == pytest.approx(check.upper, rel=1e-8, abs=1e-12)
    if check.lower > 0:
        vector = evidence.null_vector
        assert (np.abs(X @ vector) <= 1e-12 * (np.abs(X) @ np.abs(vector))).all()
        assert np.abs(vector[evidence.support]).sum() >= (check.lower - 1e-15) * np.abs(vector).sum()
    if check.verdict == "fails":
        assert np.abs(evidence.rival).sum() <= np.abs(evidence.signal).sum() + 1e-15
        assert np.array_equal(evidence.signal - evidence.rival, evidence.null_vector)


@pytest.mark.parametrize(
    ("case", "question", "rho"),
    [
        ("rns_holds", {"support": [1, 3]}, 3 / 8),
        ("rns_holds", {"k": 1}, 3 / 8),
        ("rns_fails", {"support": [0, 1]}, 5 / 8),
        ("rns_fails", {"support": [0, 3]}, 1 / 2),
        ("rip_enumeration", {"k": 1}, 1 / 3),
        ("rip_enumeration", {"k": 2}, 1 / 2),
    ],
)
def test_worked_cases(case, question, rho):
    X = number(WORKED[case]["X"])
    check = restricted_nullspace(X, **question)
    assert check.verdict == ("holds" if rho < 0.5 else "fails")
    assert rho - 1e-9 <= check.lower <= rho <= check.upper <= rho + 1e-9
    assert_evidence_stands(X, check)


def test_worked_counter_example():
    case = WORKED["rns_fails"]
    evidence = restricted_nullspace(number(case["X"]), [0, 1]).evidence
    scale = 3 / evidence.signal[0]
    assert evidence.signal * scale == pytest.approx(number(case["expected"]["theta_star"]))
    assert evidence.rival * scale == pytest.approx(number(case["expected"]["basis_pursuit_solution"]))


@pytest.mark.parametrize("seed", range(40))
def test_bounds_meet_at_the_brute_force_value(seed):
    X, support = brute_force.small_design(seed)
    for question in ({"support": support}, {"k": support.size}):
        rho, check = brute_force.rho(X, **question), restricted_nullspace(X, **question, time_limit=None)
        assert rho - 1e-7 <= check.lower <= rho + 1e-14
        assert rho - 1e-14 <= check.upper <= rho + 1e-7
        assert check.verdict == ("holds" if rho < 0.5 - 1e-12 else "fails")
        assert_evidence_stands(X, check)


@pytest.mark.parametrize("seed", range(30))
def test_bounds_hold_in_any_units_of_rows_and_columns(seed):
    X, support = brute_force.small_design(seed)
    rng = np.random.default_rng(seed)
    scales = 2.0 ** rng.integers(-30, 30, X.shape[1])
    scaled = X * scales * 2.0 ** rng.integers(-40, 40, (len(X), 1)) * 2.0 ** rng.choice([-600, 0, 600])
    rho, check = brute_force.rho(X, support, scales=scales), restricted_nullspace(scaled, support)
    assert check.lower - 1e-13 <= rho <= check.upper + 1e-13
    assert check.verdict != ("fails" if rho < 0.5 - 1e-13 else "holds")


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e200])
def test_a_common_unit_and_units_of_rows_change_nothing(unit):
    X = np.random.default_rng(0).standard_normal((8, 12))
    plain = restricted_nullspace(X, [0, 5])
    check = restricted_nullspace(X * unit * np.logspace(-12, 12, 8)[:, None], [0, 5])
    assert (check.lower, check.upper) == pytest.approx((plain.lower, plain.upper), abs=1e-8)


def test_basis_pursuit_gets_the_signal_wrong():
    X = np.random.default_rng(1).standard_normal((15, 60))
    check = restricted_nullspace(X, range(6), tighten=False)
    signal = check.evidence.signal
    assert check.verdict == "fails"
    assert set(np.flatnonzero(signal)) <= set(range(6))
    assert linprog(np.ones(120), A_eq=np.hstack([X, -X]), b_eq=X @ signal).fun < np.abs(signal).sum() - 1e-3


def test_branches_cover_every_signed_support():
    X = np.random.default_rng(2).standard_normal((7, 10))
    proof = restricted_nullspace(X, k=2, time_limit=None).evidence.proof
    assert len(proof.branches) > 1
    for (i, j), sign in itertools.product(itertools.combinations(range(10), 2), (1, -1)):
        signs = tuple(1 if p == i else sign if p == j else 0 for p in range(10))
        assert sum(signs[: len(branch.signs)] == branch.signs for branch in proof.branches) == 1


def test_a_proof_does_not_pass_for_another_design_or_a_wrong_matrix():
    X = np.random.default_rng(3).standard_normal((30, 40))
    proof = restricted_nullspace(X, [0, 1], tighten=False).evidence.proof
    assert proof.bound(X) < 0.5
    assert replace(proof, H=-proof.H).bound(X) >= 0.5
    X[:, 7] = X[:, 0]
    assert proof.bound(X) >= 0.5


@pytest.mark.parametrize("seed", range(8))
def test_a_solver_that_lies_cannot_move_a_bound(seed, monkeypatch):
    rng = np.random.default_rng(seed)

    def lie(problem, solver, **settings):
        for variable in problem.variables():
            variable.value = rng.random(variable.shape)
        problem.constraints[0].save_dual_value(rng.standard_normal(problem.constraints[0].shape))
        return conic.SolverReport("optimal", True, 0.0, 0.0)

    monkeypatch.setattr(conic, "run", lie)
    X = rng.standard_normal((6, 9))
    check = restricted_nullspace(X, [0, 1, 2])
    assert check.lower - 1e-13 <= brute_force.rho(X, [0, 1, 2]) <= check.upper + 1e-13


def test_without_time_the_known_implications_still_decide():
    X = np.random.default_rng(4).standard_normal((150, 300))
    alpha = mutual_incoherence(X, [1, 2, 3]).upper
    assert restricted_nullspace(X, [1, 2, 3], time_limit=0).upper <= alpha / (1 + alpha) + 1e-9 < 0.5


def test_more_time_tightens_both_bounds():
    X = np.random.default_rng(5).standard_normal((25, 50))
    early, late = (restricted_nullspace(X, range(5), time_limit=limit) for limit in (0, None))
    assert early.lower < late.lower <= late.upper < early.upper
    assert late.upper - late.lower < 1e-7


def test_a_nearly_dependent_pair_is_not_a_null_vector():
    X = np.array([[1.0, 1.0], [1.0, 1 + 1e-9], [1.0, 1.0]])
    assert restricted_nullspace(X, [0]).verdict == "holds"


def test_centred_rows_count_as_dependent():
    X = np.random.default_rng(6).standard_normal((7, 9)) + 5
    X -= X.mean(axis=0)
    check = restricted_nullspace(X, [0, 1])
    assert (check.lower, check.upper) == pytest.approx([brute_force.rho(X[1:], [0, 1])] * 2, abs=1e-8)


def test_frames_sparse_matrices_and_names():
    X = number(WORKED["rns_fails"]["X"])
    check = restricted_nullspace(pd.DataFrame(X.astype(int), columns=list("abcd")), ["b", "a"])
    assert check.evidence.features == ("a", "b")
    assert "a, b" in check.reason
    assert restricted_nullspace(sp.csr_matrix(X), [0, 1]).lower == pytest.approx(5 / 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either support"),
        ({"support": [0], "k": 1}, "either support"),
        ({"support": []}, "support is empty"),
        ({"k": 4}, "only 3 features"),
        ({"k": 0}, "k must be at least 1"),
        ({"k": 1, "time_limit": -1}, "time_limit"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        restricted_nullspace(np.eye(3), **arguments)


def test_a_design_too_large_for_the_svd_is_still_decided():
    X = np.random.default_rng(7).standard_normal((400, 1300))
    X -= X.mean(axis=0)
    for size, verdict in ((5, "holds"), (150, "fails")):
        check = restricted_nullspace(X, range(size), tighten=False, time_limit=None)
        assert check.verdict == verdict
        assert_evidence_stands(X, check)
