"""A quick slice of the campaign, and proof that its oracle and its judge can tell right from wrong."""

from dataclasses import replace

import numpy as np
import pytest

from tests.campaign import judge as judging
from tests.campaign.cases import Case
from tests.campaign.oracle import Oracle
from tests.fixtures import HARD

NAMES = {"lasso": "Lasso", "slope": "Slope", "basis_pursuit": "BasisPursuit", "best_subset": "BestSubset"}
ONCE_FAILED = [72, 402, 414, 2847, 3754, 6798, 6844, 16465, 30768, 37275, 44044, 50239, 58850, 61938, 65982]
ONCE_FAILED += [19571, 312702, 415131, 501654]
ONCE_FAILED += [88920, 114944, 122163, 170259, 178762, 222395, 227189, 253542, 255033, 258877, 258915]


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_no_false_claim(first):
    outcomes = [judging.judge(seed) for seed in range(first, first + 100)]
    assert (
        sum(solver == "auto" and outcome not in ("optimal", "infeasible") for solver, outcome in outcomes)
        <= 1
    )


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_cases_that_once_failed(seed):
    assert judging.judge(seed)[1] != "unsuitable"  # so that it ran, and the judge found no false claim


@pytest.mark.parametrize("name", [name for name, case in HARD.items() if "objective" in case["expect"]])
def test_the_oracle_reproduces_the_exact_cases(name):
    case = HARD[name]
    options = {key: value for key, value in case["params"].items() if key not in ("dtype", "sparse")}
    oracle = Oracle(
        Case(
            NAMES[case["model"]],
            np.array(case["X"]),
            np.array(case["y"]),
            None,
            [],
            options | {"standardize": False},
        )
    )
    assert float(oracle.optimum) == pytest.approx(case["expect"]["objective"], rel=1e-14)
    assert (len(oracle.solutions) == 1) == case["expect"]["unique"]


def test_the_judge_rejects_a_wrong_answer(monkeypatch):
    solve = judging._solve
    monkeypatch.setattr(judging, "_solve", lambda case: replace(fit := solve(case), coef=fit.coef * 1.01))
    with pytest.raises(AssertionError, match="false optimal"):
        for seed in range(20):
            judging.judge(seed)


def test_the_judge_excuses_no_row_for_being_small():
    options = {"fit_intercept": False, "standardize": False}
    X = np.array([[1, 2, 0], [0, 2.0**-54, -(2.0**-61)]])
    case = Case("BasisPursuit", X, np.array([1.0, 0]), None, [], options)
    assert judging._value_to_report(case, Oracle(case), np.array([0, 0.5, 0])) == 1
