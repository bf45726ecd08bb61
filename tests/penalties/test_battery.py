"""The identities that every penalty obeys, with and without bounds and an unpenalised feature."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hdcvx.fitting.task import Task
from tests.parts import MODELS, D, sample

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((4, 2, D))
OPTIONS = {
    "plain": {},
    "weights": {"weights": np.arange(D) % 5, "standardize": True},
    "box": {"lower": np.resize([-0.1, 0, -np.inf, 0.05], D), "upper": np.resize([0.2, np.inf, 0.1], D)},
}


@pytest.fixture(params=[(name, options) for name in MODELS for options in OPTIONS], ids=str)
def penalty(request):
    name, options = request.param
    return Task.of(MODELS[name](0.3, **OPTIONS[options]), *sample("squared")).program.penalty


def minimum(objective, penalty, x):
    value, named = penalty.cvxpy(x)
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-9)
    return cp.Problem(cp.Minimize(objective + value), list(named.values())).solve("CLARABEL", **tight)


def test_the_proximal_step_is_cvxpys(penalty):
    for start, correlation in POINTS[:2]:
        x = cp.Variable(D)
        objective = cp.sum_squares(cp.multiply(penalty.metric**0.5, x - start)) / 4 - correlation @ x
        best = minimum(objective, penalty, x)
        x.value = penalty.proximal_step(start, correlation, 2.0)
        assert objective.value + penalty.value(x.value) == pytest.approx(best, abs=1e-7)
        assert (penalty.project(x.value) == x.value).all()


def test_fenchel_young_holds_and_is_tight_at_a_subgradient(penalty):
    for start, correlation in POINTS:
        x = penalty.proximal_step(start, correlation, 0.5)
        subgradient = correlation - (x - start) * penalty.metric / 0.5
        scale, conjugate = penalty.conjugate(x, subgradient, 1e-13, 1.0)
        assert scale == pytest.approx(1)
        assert penalty.value(x) + conjugate == pytest.approx(subgradient @ x, abs=1e-10)
        wrong = correlation * (penalty.weights > 0)
        scale, conjugate = penalty.conjugate(x, wrong, 0.0, 1.0)
        variable = cp.Variable(D)
        assert -minimum(-0.999999 * scale * wrong @ variable, penalty, variable) <= conjugate + 1e-5


def test_a_face_has_the_penaltys_derivatives(penalty):
    for start, correlation in POINTS if penalty.has_faces else ():
        x = penalty.proximal_step(start, correlation, 0.5)
        face = penalty.face(x)
        way = np.cos(np.arange(face.slope.size)) * 1e-4 * np.abs(face.values(x)).min(initial=1)
        ahead, behind = (penalty.value(face.place(face.values(x) + side * way, x)) for side in (1, -1))
        assert -face.stationarity(x, 0 * x) @ way == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-14)
        bend = 0.0 if face.curvature is None else np.sum((face.curvature @ way) ** 2)
        assert bend == pytest.approx(ahead + behind - 2 * penalty.value(x), rel=1e-3, abs=1e-14)


def test_zeros_violate_exactly_where_a_step_moves_them(penalty):
    zero = penalty.project(np.zeros(D))
    for _, correlation in POINTS * (penalty.weights > 0) if not zero.any() else ():
        level = penalty.dual_norm(correlation)
        assert penalty.at(0.999 * level).violations(zero, correlation).max() > 0
        assert penalty.at(1.001 * level).violations(zero, correlation).max() <= 0
        assert penalty.at(0.999 * level).proximal_step(zero, correlation, 1.0).any()
        assert not penalty.at(1.001 * level).proximal_step(zero, correlation, 1.0).any()


def test_restricting_and_rescaling_keep_the_value(penalty):
    features, sizes = np.array([7, 0, 3, 2, 10]), np.exp(POINTS[0, 1])
    x = POINTS[0, 0] * np.isin(np.arange(D), features)
    assert penalty.restrict(features).value(x[features]) == pytest.approx(penalty.value(x))
    assert penalty.rescaled(sizes).value(x / sizes) == pytest.approx(penalty.value(x))
    assert_allclose(penalty.rescaled(sizes).project(x / sizes) * sizes, penalty.project(x))
