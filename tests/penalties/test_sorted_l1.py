"""The sorted-ℓ1 norm against its definitions."""

from itertools import combinations, permutations

import cvxpy as cp
import numpy as np
import pytest

import hdcvx as hd
from hdcvx.penalties.scaled_norm import ScaledNorm
from hdcvx.penalties.sorted_l1 import SortedL1
from tests.fixtures import regression
from tests.models.slope_problems import sequence

KINDS = ["constant", "repeats", "trailing zeros", "largest only"]
WEIGHTS = np.array([1, 0, 3, 0.5, 1, 2])
PENALISED = np.flatnonzero(WEIGHTS)


@pytest.fixture(params=KINDS)
def penalty(request):
    return ScaledNorm(SortedL1(sequence(request.param, 5).astype(float)), 0.7, WEIGHTS)


def points():
    rng = np.random.default_rng(0)
    return [*rng.standard_normal((4, 6)), *(rng.integers(-2, 3, (4, 6)) / np.maximum(WEIGHTS, 0.5))]


def test_value_is_the_best_assignment_and_the_lp_optimum(penalty):
    for x in points():
        magnitudes = np.abs(WEIGHTS * x)[PENALISED]
        best = 0.7 * max(magnitudes @ np.array(ranks) for ranks in permutations(penalty.sequence))
        cost, constraints = penalty.cvxpy(cp.Constant(x))
        assert penalty.value(x) == pytest.approx(best)
        assert cp.Problem(cp.Minimize(cost), list(constraints.values())).solve("HIGHS") == pytest.approx(best)


def test_dual_norm_is_the_best_ratio_over_subsets(penalty):
    for correlation in points():
        ratios = np.abs(correlation[PENALISED]) / WEIGHTS[PENALISED]
        subsets = (subset for size in range(1, 6) for subset in combinations(ratios, size))
        best = max(sum(subset) / penalty.sequence[: len(subset)].sum() for subset in subsets)
        assert penalty.dual_norm(correlation) == pytest.approx(best)


def test_zero_has_violations_exactly_below_the_dual_norm(penalty):
    for correlation in np.array(points()) * (WEIGHTS > 0):
        level = penalty.dual_norm(correlation)
        assert penalty.at(0.999 * level).violations(np.zeros(6), correlation).max() > 0
        assert penalty.at(1.001 * level).violations(np.zeros(6), correlation).max() <= 0


def test_proximal_step_meets_its_optimality_conditions(penalty):
    for x, correlation in zip(points(), points()[::-1], strict=True):
        moved = penalty.proximal_step(x, correlation, 2.0)
        left = correlation - (moved - x) * (WEIGHTS / 0.5) ** 2 / 2.0
        assert penalty.dual_norm(left) <= 0.7 + 1e-12
        assert left[PENALISED] @ moved[PENALISED] == pytest.approx(penalty.value(moved), abs=1e-12)


def test_penalty_is_linear_on_a_face(penalty):
    for x in points():
        face = penalty.face(x)
        values = face.merge(x[face.features]) / face.merge(face.loadings)
        np.testing.assert_allclose(face.place(values, np.zeros(6)), x)
        nearby = values * (1 + 1e-4 * np.sin(np.arange(values.size)))
        assert penalty.value(face.place(nearby, x)) == pytest.approx(face.slope @ nearby)


def test_named_sequences():
    np.testing.assert_allclose(hd.Slope().rank_weights(2), np.sqrt(np.log([4, 2])))
    np.testing.assert_allclose(
        hd.Slope(sequence="bh", q=0.1).rank_weights(2), [1.959964, 1.644854], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence": "linear"}, "sequence must be 'log'"),
        ({"sequence": [1, 0, -1]}, "sequence"),
        ({"sequence": [np.nan, 1, 1]}, "sequence"),
        ({"sequence": [0, 0, 0]}, "positive weight"),
        ({"sequence": [2, 1]}, "length 2, but 3 features"),
        ({"sequence": [3, 2, 1], "weights": [1, 0, 1]}, "length 3, but 2 features"),
        ({"sequence": "bh", "q": 1.0}, "q is a false discovery rate"),
        ({"weights": [1, -1, 1]}, "weights"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        hd.solve(hd.Slope(0.1, **options), *regression(10, 3, 2))


def test_a_large_lp_is_refused_before_any_is_compiled(monkeypatch):
    monkeypatch.setattr(cp.Problem, "get_problem_data", lambda *_, **__: pytest.fail("an LP was compiled"))
    X, y = regression(10, 1500)
    with pytest.raises(hd.TooLargeError, match="solver='native'"):
        hd.to_cvxpy(hd.Slope(0.1), X, y)
    with pytest.raises(hd.TooLargeError, match="solver='native'"):
        hd.solve(hd.Slope(0.1), np.tile(X[:, :5], 300), y, solver="CLARABEL")


def test_few_distinct_rank_weights_keep_the_lp_small():
    X, y = regression(10, 1500)
    model = hd.Slope(0.3, sequence=np.repeat([2.0, 1.0], [5, 1495]))
    assert hd.to_cvxpy(model, X, y).problem.solve("CLARABEL") == pytest.approx(
        hd.solve(model, X, y).objective
    )
