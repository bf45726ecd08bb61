"""A level that hdcvx chooses is safe with heavy tails, ties and rare columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from hdcvx import graphs
from hdcvx.sklearn import NeighborhoodSelection
from tests.fixtures import real

NULLS = {
    "wide": lambda rng: rng.standard_normal((40, 100)),
    "heavy tails": lambda rng: rng.standard_t(1.5, (100, 40)) * np.logspace(-6, 6, 40),
    "rare": lambda rng: rng.permuted(np.arange(200)[:, None] <= np.arange(60) % 6, axis=0),
    "rare with signs": lambda rng: rng.standard_normal((200, 60)) * (rng.random((200, 60)) < 0.05),
}
Z = np.round(graphs.chain(8).sample(150) ** 3)


@pytest.mark.parametrize("lam", ["ebic", "mb", "stars"])
@pytest.mark.parametrize("kind", NULLS)
def test_independent_columns_are_seldom_joined(kind, lam):
    assert sum(len(hd.graph(NULLS[kind](np.random.default_rng(s)), lam).edges) for s in range(4)) <= 1


def test_no_edges_among_shuffled_returns():
    returns = np.diff(np.log(real("stockdata")["X"]), axis=0)
    shuffled = np.random.default_rng(0).permuted(returns, axis=0)
    assert len(hd.graph(shuffled, "mb").edges) <= 1 < len(hd.graph(shuffled, "mb", transform=None).edges)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, aslinearoperator])
def test_the_scores_are_normal_quantiles_of_mean_ranks(store):
    expected = hd.graph(stats.norm.ppf(stats.rankdata(Z, axis=0) / 151), 0.1)
    given = store(Z.copy())
    assert_allclose(hd.graph(given, 0.1, transform="normal_scores").coefs, expected.coefs, atol=1e-10)
    assert_allclose(hd.graph_path(given, 0.1, transform="normal_scores")[0].coefs, expected.coefs, atol=1e-10)
    assert_array_equal(given @ np.eye(8), Z)


def test_only_a_chosen_level_uses_normal_scores_unasked():
    chosen = hd.graph(Z)
    assert chosen.transform == "normal_scores" and "normal scores" in repr(chosen)
    assert_allclose(hd.graph(np.cbrt(Z[::-1])).coefs, chosen.coefs, atol=1e-10)
    for plain in (
        hd.graph(Z, 0.1),
        hd.graph_path(Z)[3],
        NeighborhoodSelection(transformation=None).fit(Z).graph_,
    ):
        assert plain.transform is None and "normal scores" not in repr(plain)


@pytest.mark.parametrize("lam", ["ebic", "mb"])
def test_rare_columns_are_joined_by_many_shared_rows_but_not_by_one(lam):
    truth, rare = graphs.chain(5), np.zeros((600, 4))
    rare[0, :2], rare[10:25, 2], rare[13:28, 3] = 1, 1, 1
    graph = hd.graph(np.c_[truth.sample(600), rare], lam)
    assert graph.edges.tolist() == [*truth.edges.tolist(), [7, 8]]
    assert graph.coincidences.tolist() == [[5, 6]] and "left out" in repr(graph)
    assert hd.graph(rare, 0.5, transform="normal_scores").edges.tolist() == [[0, 1], [2, 3]]
