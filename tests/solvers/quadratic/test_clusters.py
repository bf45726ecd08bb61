"""The native solver against the CVXPY program, the optimality conditions and closed forms."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import hadamard

import hdcvx as hd
from tests.fixtures import regression
from tests.models.slope_problems import awkward, objective, optimality_error


@pytest.mark.parametrize("seed", range(48))
def test_matches_the_cvxpy_program(seed):
    model, X, y, weights = awkward(seed)
    model = model.with_lam(
        [0.5, 0.1, 0.01, 0.9, 0][seed % 5] * hd.lam_max(model, X, y, sample_weight=weights)
    )
    fit = hd.solve(model, X, y, sample_weight=weights, solver="native")
    optimum = hd.to_cvxpy(model, X, y, sample_weight=weights).problem.solve("CLARABEL")
    assert fit.status == "optimal"
    assert objective(model, X, y, weights, fit.coef) == pytest.approx(optimum, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("decades", [0, 8])
@pytest.mark.parametrize("seed", range(100, 160))
def test_closes_from_lam_max_down_to_zero(seed, decades):
    model, X, y, weights = awkward(seed, decades)
    largest = hd.lam_max(model, X, y, sample_weight=weights)
    models = [model.with_lam(share * largest) for share in (1, 0.999, 0.05, 1e-3, 1e-9, 0)]
    fits = [hd.solve(one, X, y, sample_weight=weights) for one in models]
    for one, fit in zip(models, fits, strict=True):
        values = [objective(one, X, y, weights, other.coef) for other in (fit, *fits)]
        assert fit.status == "optimal"
        assert values[0] == pytest.approx(fit.objective, rel=1e-7, abs=1e-13)
        assert values[0] == pytest.approx(min(values), rel=1e-7, abs=1e-13)
    if fits[0].objective > (1 + 1e-6) * fits[-1].objective + 1e-12:  # the penalised features matter
        assert not fits[0].coef[model.weights > 0].any()
        assert fits[1].coef[model.weights > 0].any()


@pytest.mark.parametrize("seed", range(6))
def test_weights_undo_column_scales(seed):
    X, y = regression(20, 40, seed=seed)
    scales = 10.0 ** np.random.default_rng(seed).uniform(-8, 8, 40)
    plain, scaled = hd.solve(hd.Slope(0.05), X, y), hd.solve(hd.Slope(0.05, weights=scales), X * scales, y)
    np.testing.assert_allclose(scaled.coef * scales, plain.coef, rtol=1e-8)
    assert [one.tolist() for one in scaled.clusters] == [one.tolist() for one in plain.clusters]


def test_a_constant_sequence_is_the_lasso():
    X, y = regression()
    slope, lasso = hd.Slope(0.02, sequence=np.full(50, 2.0)), hd.Lasso(0.04)
    np.testing.assert_allclose(hd.solve(slope, X, y).coef, hd.solve(lasso, X, y).coef, rtol=1e-8)


def scattered(n, d, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, format="csc", rng=rng)
    return X, X[:, :40] @ rng.standard_normal(40) + 0.2 * rng.standard_normal(n)


SHAPES = {
    "wide": lambda: regression(150, 2000, 20, noise=3),
    "tall": lambda: regression(1500, 150, 20, noise=3),
    "sparse": lambda: scattered(1000, 3000, 0.02),
    "sparse and tall": lambda: scattered(5000, 100, 0.1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_paths_are_optimal_and_tie_exactly(shape):
    X, y = SHAPES[shape]()
    X = X @ sparse.diags_array(
        np.resize([1.0, 3.0, 0.4], X.shape[1])
    )  # these scale by different powers of two
    path = hd.path(hd.Slope(sequence="bh"), X, y, n_lams=12, min_ratio=0.02)
    for fit in (path[i] for i in range(1, 12)):
        assert optimality_error(fit.model, X, y, fit) < 1e-7
        assert all(np.ptp(np.abs(fit.coef[cluster])) == 0 for cluster in fit.clusters)
    assert any(len(path[i].clusters) < path[i].support.size for i in range(12))
    np.testing.assert_allclose(hd.solve(fit.model, X, y).coef, fit.coef, atol=1e-6)


def test_a_path_may_repeat_levels_and_end_at_zero():
    X, y = regression(40, 10)
    path = hd.path(hd.Slope(), X, y, lams=[0.5, 0.5, 0.5, 0.1, 0.0, 0.0])
    for lam, coef in zip(path.lams, path.coefs, strict=True):
        np.testing.assert_allclose(coef, hd.solve(hd.Slope(lam), X, y).coef, atol=1e-10)


def test_thousands_of_copies_form_one_cluster():
    column = hadamard(16)[:, [1]]
    model = hd.Slope(0.1)
    fit = hd.solve(model, column * np.resize([1, -1], 6000), 3.0 * column.ravel())
    assert np.unique(np.abs(fit.coef)) == pytest.approx([(3 - 0.1 * model.rank_weights(6000).mean()) / 6000])


def test_any_warm_start_gives_the_same_fit():
    X, y = regression()
    X[:, 7] = 1.0
    cold = hd.solve(hd.Slope(0.05), X, y)
    for start in (cold.coef, -cold.coef, np.ones(50), 1e6 * np.sin(np.arange(50))):
        np.testing.assert_allclose(
            hd.solve(hd.Slope(0.05), X, y, warm_start=start).coef, cold.coef, rtol=1e-7
        )


def test_no_time_gives_a_true_gap():
    X, y = regression(50, 500)
    with pytest.warns(Warning, match="time_limit"):
        fit = hd.solve(hd.Slope(0.01), X, y, time_limit=0)
    assert fit.certificate.lower_bound <= hd.solve(hd.Slope(0.01), X, y).objective < fit.objective


def test_the_certificate_rejects_a_broken_tie():
    X, y = regression()
    fit = hd.solve(hd.Slope(0.05), X, y)
    wrong = fit.coef.copy()
    wrong[max(fit.clusters, key=len)[0]] *= 1.01
    assert hd.certify(fit.model, X, y, fit.coef)
    assert not hd.certify(fit.model, X, y, wrong)


@pytest.mark.parametrize(("q", "k"), [(0.1, 5), (0.2, 32)])
def test_benjamini_hochberg_keeps_its_false_discovery_rate(q, k):
    n = d = 128
    rng, X = np.random.default_rng(0), hadamard(n).astype(float)
    model = hd.Slope(n**-0.5, sequence="bh", q=q, fit_intercept=False)
    signal = X[:, :k].sum(axis=1) * 6 / n**0.5
    supports = [hd.solve(model, X, signal + rng.standard_normal(n)).support for _ in range(600)]
    proportions = np.array([np.mean(support >= k) for support in supports])
    bound, error = q * (d - k) / d, 3 * proportions.std() / len(supports) ** 0.5
    assert 0.8 * bound < proportions.mean() < bound + error  # with strong signals the bound is nearly reached
    assert np.mean([np.sum(support < k) for support in supports]) > 0.99 * k


def test_zeros_are_exact_on_a_knot():
    X = [[0, 0, 1, 1], [-1, -1, 0, 0], [-1, 0, 1, 1], [1, 0, 0, -1]]
    fit = hd.solve(hd.Slope(0.125, sequence=[1, 0], weights=[1, 0, 0, 1]), X, [-1, -1, -2, 2])
    np.testing.assert_allclose(fit.coef, [0, 3, -3.5, 0], rtol=1e-12)
