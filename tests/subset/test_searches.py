"""Each exact search alone, with no heuristic to help it, against brute force."""

import math
from functools import cache

import numpy as np
import pytest

from hdcvx.data.dataset import read_dataset
from hdcvx.data.per_row import PerRow
from hdcvx.subset import factor_tree, gram, perspective_tree
from hdcvx.subset.incumbents import improve_from
from hdcvx.subset.last_level import enumerate_by_rows
from hdcvx.subset.problem import Problem
from hdcvx.subset.ranking import Ranking
from tests.subset.problems import KINDS, all_rss, awkward, random_box

SEEDS = range(12)


@cache
def solved(kind, seed, ridge, boxed):
    X, y, k = awkward(kind, seed)
    data, d = read_dataset(X, y, PerRow(), True), X.shape[1]
    ridges = np.full(d, ridge * 10.0 ** (seed % 4 - 3))
    lower, upper = random_box(d, seed) if boxed else (np.full(d, -np.inf), np.full(d, np.inf))
    usable = np.flatnonzero(data.design.norms)
    forced, candidates = np.split(usable, [seed % 3])
    arguments = data.design, data.target, ridges, lower, upper, forced, candidates
    truth = all_rss(data.design.columns(np.arange(d)), data.target, k, ridges, lower, upper, tuple(forced))
    return arguments, k, truth


def scaled(kind, seed, ridge, boxed):
    """A ranking to fill, and the RSS of every subset."""
    arguments, k, truth = solved(kind, seed, ridge, boxed)
    return Ranking(Problem(*arguments), k, 1e-10), truth


def assert_finds_the_best_two(steps, ranking, truth):
    def close(value):
        return pytest.approx(value, rel=1e-6, abs=1e-15)

    for bound in steps:
        proved = min(bound, ranking.best.rss)
        assert proved <= truth[0] or proved == close(truth[0])
    assert bound == math.inf
    assert ranking.best.rss == close(truth[0])
    if len(truth) > 1 and truth[1] != close(truth[0]):  # a search may skip a tie that dependence causes
        assert ranking.runner_up.rss == close(truth[1])


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize("few_subsets", [0, 10**6])
@pytest.mark.parametrize("kind", KINDS)
def test_factor_tree(kind, few_subsets, ridge, boxed, monkeypatch):
    monkeypatch.setattr(factor_tree, "_FEW_SUBSETS", few_subsets)
    monkeypatch.setattr(factor_tree, "_OPERATIONS_PER_STEP", 1)  # so that a bound is reported at every node
    for seed in SEEDS:
        ranking, truth = scaled(kind, seed, ridge, boxed)
        assert_finds_the_best_two(factor_tree.search(ranking, lambda r=ranking: r.cutoff), ranking, truth)


@pytest.mark.parametrize(("ridge", "boxed"), [(1, False), (1, True), (0, True)])
@pytest.mark.parametrize("node_bytes", [3000, 2**28])
@pytest.mark.parametrize("kind", KINDS)
def test_perspective_tree(kind, node_bytes, ridge, boxed, monkeypatch):
    monkeypatch.setattr(perspective_tree, "MOST_NODE_BYTES", node_bytes)
    monkeypatch.setattr(gram, "_MOST_CACHED", node_bytes // 100)
    for seed in SEEDS if ridge else SEEDS[1::2]:
        ranking, truth = scaled(kind, seed, ridge, boxed)
        assert perspective_tree.applies(ranking.problem)
        problem = ranking.problem
        ranking.offer(np.concatenate([problem.forced, problem.candidates[: ranking.size]]))
        assert_finds_the_best_two(perspective_tree.search(ranking), ranking, truth)


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("kind", ["plain", "correlated", "quiet", "ties"])
def test_perspective_tree_with_a_borrowed_ridge(kind, boxed):
    for seed in SEEDS:
        ranking, truth = scaled(kind, seed, seed % 3 == 0, boxed)
        improve_from(ranking)
        assert_finds_the_best_two(perspective_tree.search_borrowing(ranking), ranking, truth)


def test_a_singular_gram_matrix_lends_nothing():
    ranking, _ = scaled("dummies", 0, 0, False)
    assert set(perspective_tree.search_borrowing(ranking)) == {0.0}


@pytest.mark.parametrize("kind", KINDS)
def test_enumeration_by_rows(kind):
    for seed in SEEDS:
        ranking, truth = scaled(kind, seed, seed % 2, seed % 4 > 1)
        assert_finds_the_best_two(enumerate_by_rows(ranking), ranking, truth)
