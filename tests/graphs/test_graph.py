import pickle
from dataclasses import replace
from statistics import NormalDist

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from hdcvx import graphs
from hdcvx.base.deadline import Deadline
from hdcvx.graphs import levels
from hdcvx.selection import nodewise
from hdcvx.solvers.quadratic.separable.active_set import ActiveSet
from tests.fixtures import answers, real, standardised


@pytest.fixture(params=["gram", "data", "overflow"])
def route(request, monkeypatch):
    if request.param == "data":
        monkeypatch.setattr(nodewise, "MOST_GRAM_COLUMNS", 0)
    if request.param == "overflow":
        monkeypatch.setattr(nodewise, "_MOST_SLOTS", 2)


def node_problem(Z, node):
    Z = standardised(Z)
    return np.delete(Z, node, axis=1), Z[:, node]


@pytest.mark.parametrize("case", range(3))
def test_sachs_edges_are_reproduced(case, route):
    truth, Z = answers()["sachs"]["neighbourhood_selection"]["fits"][case], np.log(real("sachs")["X"])
    for rule in ("and", "or"):
        graph = hd.graph(Z, truth["lam"], rule=rule)
        assert graph.edges.tolist() == truth[f"edges_{rule}"]
    np.testing.assert_allclose(graph.coefs, truth["coef"], atol=1e-9)
    np.testing.assert_allclose(graph.objectives, truth["node_objectives"], rtol=1e-10)


@pytest.mark.parametrize(("n", "d", "lam"), [(60, 12, 0.1), (15, 80, 0.02), (15, 80, 0.4)])
def test_each_node_agrees_with_the_cvxpy_program_and_the_witness(n, d, lam, route):
    Z = graphs.chain(d).sample(n)
    graph = hd.graph(Z, lam)
    assert graph.optimal.all() and not graph.coefs.diagonal().any()
    for node in (0, 5, d - 1):
        X, y = node_problem(Z, node)
        fit = hd.solve(hd.Lasso(lam), X, y, solver="CLARABEL")
        np.testing.assert_allclose(np.delete(graph.coefs[node], node), fit.coef, atol=1e-7)
        assert graph.margins[node] == pytest.approx(hd.witness(fit.model, X, y, fit.support).margin, abs=1e-7)
        assert graph.strict[node]


def test_a_wrong_answer_shows_in_the_gap_and_is_solved_again(monkeypatch):
    Z, follow = graphs.chain(8).sample(50), ActiveSet.follow
    right = hd.graph(Z, 0.1)

    def spoiled(self, gram, terms, levels, x, *rest):
        values = follow(self, gram, terms, levels, x, *rest)
        x *= 0.9
        return values

    monkeypatch.setattr(nodewise, "ActiveSet", type("Spoiled", (ActiveSet,), {"follow": spoiled}))
    np.testing.assert_allclose(hd.graph(Z, 0.1).coefs, right.coefs, atol=1e-10)
    wrong = hd.graph(Z, 0.1, tol=10.0)
    assert (wrong.gaps >= wrong.objectives - right.objectives).all()
    assert (wrong.objectives > right.objectives + 1e-5).all() and not wrong.strict.any()


def test_out_of_time_keeps_true_gaps(route):
    Z = graphs.chain(8).sample(50)
    with pytest.warns(hd.ConvergenceWarning, match="time limit"):
        late = hd.graph(Z, 0.1, time_limit=0)
    assert not late.optimal.any()
    assert (late.gaps >= late.objectives - hd.graph(Z, 0.1).objectives).all()


def test_a_duplicate_column_is_not_strict(route):
    Z = graphs.chain(5).sample(300)
    graph = hd.graph(np.column_stack([Z, -3 * Z[:, 0]]), 0.1)
    assert graph.optimal.all() and not graph.strict[1] and graph.strict[4]


@pytest.mark.parametrize("lam", [None, "mb"])
def test_a_chain_is_recovered_as_n_grows(lam):
    truth = graphs.chain(30)

    def mistakes(n):
        found = (hd.graph(truth.sample(n, seed), lam).edges for seed in range(5))
        return sum(len(set(map(tuple, edges)) ^ set(map(tuple, truth.edges))) for edges in found)

    assert mistakes(30) > mistakes(120) > mistakes(3000) == 0


def test_the_formula_is_meinshausen_and_buhlmanns():
    graph = hd.graph(graphs.chain(10).sample(400), "mb", alpha=0.1)
    assert graph.lam == pytest.approx(NormalDist().inv_cdf(1 - 0.1 / 200) / 20)


def test_extended_bic_by_least_squares(route):
    Z = graphs.grid(3).sample(200)
    graph = hd.graph(Z, gamma=1.0, transform=None)
    total, Z = 0.0, standardised(Z)
    for node, support in enumerate(graph.coefs != 0):
        residual = Z[:, node] - Z[:, support] @ np.linalg.lstsq(Z[:, support], Z[:, node])[0]
        total += 200 * np.log(np.mean(residual**2)) + support.sum() * (np.log(200) + 2 * np.log(9))
    assert graph.choice.scores.min() == pytest.approx(total, abs=1e-2) and total < 0


def test_stars_stops_before_the_graph_becomes_unstable():
    truth = graphs.chain(25)
    graph = hd.graph(truth.sample(500), "stars")
    stable = graph.choice.lams >= graph.lam
    assert graph.choice.scores[stable].max() <= 0.05 < graph.choice.scores[~stable][0]
    assert set(map(tuple, truth.edges)) <= set(map(tuple, graph.edges))


@pytest.mark.parametrize("lam", [0.2, "ebic", "mb", "stars"])
def test_a_constant_column_is_named_and_changes_nothing(lam):
    frame = pd.DataFrame(graphs.chain(6).sample(200), columns=list("abcdef"))
    with pytest.warns(UserWarning, match="constant.*flat"):
        graph = hd.graph(frame.assign(flat=0.1), lam)
    assert graph.constant.tolist() == [6] and graph.named_edges == hd.graph(frame, lam).named_edges
    assert np.isfinite([graph.gaps, graph.margins]).all() and graph.optimal.all()


def test_storage_units_and_workers_change_nothing(route):
    Z = np.round(graphs.hub(140).sample(60)).astype(int)
    expected = hd.graph(Z.astype(float), 0.2345)
    scaled = Z * np.logspace(-8, 8, 140) + 1e3 * np.logspace(-8, 8, 140)
    for same in (Z, np.asfortranarray(Z, np.float32), sparse.csr_array(Z), aslinearoperator(1.0 * Z), scaled):
        np.testing.assert_allclose(hd.graph(same, 0.2345).coefs, expected.coefs, atol=1e-9)
    np.testing.assert_allclose(hd.graph(Z, 0.2345, n_jobs=2).coefs, expected.coefs, atol=1e-12)


def test_a_path_keeps_its_order_and_matches_single_levels(route):
    Z, lams = graphs.grid(4).sample(40), [0.2, 0.9, 0.05, 0.2]
    for lam, graph in zip(lams, hd.graph_path(Z, lams, rule="or"), strict=True):
        np.testing.assert_array_equal(graph.edges, hd.graph(Z, lam, rule="or").edges)
    path = hd.graph_path(Z)
    assert path.lams[0] == pytest.approx(np.abs(np.corrcoef(Z.T) - np.eye(16)).max())
    assert path.sizes[0] == 0 < path.sizes[1] and len(path.to_frame()) == 10


def test_results_go_to_networkx_pandas_and_pickle():
    frame = pd.DataFrame(graphs.chain(4).sample(2000), columns=list("abcd"))
    graph = pickle.loads(pickle.dumps(hd.graph(frame)))
    assert list(nx.from_scipy_sparse_array(graph.adjacency).edges) == [(0, 1), (1, 2), (2, 3)]
    assert list(nx.from_pandas_edgelist(graph.to_frame()).edges) == graph.named_edges
    assert "b - c" in repr(graph) and graph.degrees.tolist() == [1, 2, 2, 1]
    for empty in (hd.graph(frame, 2.0), hd.graph(frame[["a"]])):
        assert empty.edges.shape == (0, 2) and empty.to_frame().empty and "none" in repr(empty)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0},
        {"lam": "cv"},
        {"rule": "xor"},
        {"alpha": 1},
        {"gamma": -1},
        {"instability": 0},
        {"fdr": 2},
        {"transform": "log"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hd.graph(np.eye(5), **options)


def test_a_missing_value_is_placed():
    with pytest.raises(ValueError, match=r"Z has a missing.*row 1, column 'X'"):
        hd.graph(pd.DataFrame({"W": [1.0, 2, 4], "X": [1, np.nan, 3]}))


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (graphs.chain(5), nx.path_graph(5)),
        (graphs.grid(2, 3), nx.convert_node_labels_to_integers(nx.grid_2d_graph(2, 3))),
        (graphs.hub(7, 3), nx.disjoint_union(nx.star_graph(3), nx.star_graph(2))),
    ],
)
def test_generators_have_their_graph_and_their_precision(truth, expected):
    assert list(map(tuple, truth.edges)) == sorted(expected.edges)
    np.testing.assert_allclose(np.linalg.inv(np.cov(truth.sample(50_000).T)), truth.precision, atol=0.03)


def test_generators_refuse_exactly_the_indefinite():
    assert np.linalg.eigvalsh(graphs.hub(5, 4, 0.499).precision).min() > 0
    assert np.linalg.eigvalsh(graphs.grid(2, 2, -0.499).precision).min() > 0
    for make in (lambda: graphs.hub(5, 4, 0.5), lambda: graphs.grid(2, 2, -0.5)):
        with pytest.raises(ValueError, match="positive definite"):
            make()


@pytest.mark.parametrize("d", [2, 3, 5, 8])
def test_stars_passes_the_flicker_of_true_edges(d):
    truth = graphs.chain(d)
    np.testing.assert_array_equal(hd.graph(truth.sample(1000), "stars").edges, truth.edges)


@pytest.mark.parametrize("lam", ["ebic", "stars"])
def test_a_search_cut_short_warns_and_still_solves_its_level(lam, monkeypatch):
    Z, batches = graphs.grid(5).sample(1000), levels._batches

    def expiring(search):
        for batch in batches(search):
            yield batch
            search.settings = replace(search.settings, deadline=Deadline(0))
            yield batch / 2

    monkeypatch.setattr(levels, "_batches", expiring)
    with pytest.warns(hd.ConvergenceWarning, match="cut short"):
        graph = hd.graph(Z, lam, instability=0.4)  # so loose that the first batch cannot end the search
    assert graph.choice.lams.size == 6 and graph.optimal.all() and len(graph.edges)
