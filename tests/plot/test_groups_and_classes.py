"""What is shown for a block norm or a classifier, and how their labels are read."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdcvx as hd
from hdcvx import plot

plt.switch_backend("Agg")
RNG = np.random.default_rng(0)
X = RNG.standard_normal((200, 12))
Y = 2 * X[:, 0] + 0.15 * X[:, 4:8].sum(axis=1) + 0.2 * X[:, 11] + 0.3 * RNG.standard_normal(200)
GROUPED = hd.GroupLasso(0.1, np.repeat(["<b>", r"$\bad{$", "c"], 4))
LOGISTIC = hd.Lasso(0.03, loss="logistic")


class Euclidean(hd.penalties.Norm):
    def value(self, v):
        return np.linalg.norm(v)

    dual = value

    def prox(self, v, threshold):
        return v * max(1 - threshold / (np.linalg.norm(v) or 1), 0)

    def cvxpy(self, v):
        import cvxpy as cp

        return cp.norm2(v)


class Whole(hd.NormModel):
    def norm(self, d):
        return Euclidean()


def heights(ax):
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    return np.sort(
        np.concatenate([points.get_offsets()[:, 1] for points in ax.collections if len(points.get_sizes())])
    )


def test_groups_are_shown_by_their_dual_norms():
    found = hd.witness(GROUPED, X, Y, [0])
    norms = np.linalg.norm(found.z.reshape(3, 4), axis=1)
    assert norms[1] > 1 > np.abs(found.z).max() and np.abs(found.z[4:]).argmax() == 7
    assert_allclose(heights(plot.dual(found)), np.sort(norms))
    assert_allclose(heights(plot.witness(found)), np.sort(norms[1:]))
    assert set(found.closest[:4]) == {4, 5, 6, 7}
    assert r"group(s): $\bad{$" in repr(found) and f"{norms[1]:.6g}" in repr(found)


@pytest.mark.parametrize(
    "options", [{"l1_ratio": 0.5}, {"lower": 0}, {"group_weights": {2: 0}}], ids=",".join
)
def test_a_selected_group_is_on_the_edge(options):
    fit = hd.solve(hd.GroupLasso(0.3, np.arange(12) // 4, standardize=True, **options), X, Y)
    *others, top = heights(plot.dual(fit))
    assert top == pytest.approx(1) and max(others) < 0.9


def test_a_norm_without_blocks_has_no_band():
    with pytest.raises(TypeError, match="no band"):
        plot.dual(hd.solve(Whole(0.1), X, Y))


def test_a_fit_names_its_groups_and_its_class():
    fit = hd.solve(hd.GroupLasso(0.1, GROUPED.groups, loss="logistic"), X, np.where(Y > 0, "up", "<i>"))
    assert "1 of 3: <b>" in repr(fit) and "the probability of up, against <i>" in repr(fit)
    assert "<b>" not in fit._repr_html_() and "<i>" not in fit._repr_html_()
    listed = hd.solve(hd.GroupLasso(0.1, [[0, 1, 2], [4, 3]]), X[:, :6], Y)
    assert listed.to_frame().group.tolist() == [0, 0, 0, 1, 1, "feature 5"]


def test_cross_validation_names_the_deviance():
    ax = plot.cross_validation(hd.cross_validate(LOGISTIC, X, Y > 0, cv=2, lams=[0.1, 0.03]))
    plt.close(ax.figure)
    assert ax.get_ylabel() == "mean deviance, 2 folds"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_ordered_classes_keep_their_order(library):
    module, order = pytest.importorskip(library), ["control", "unused", "case"]
    kind = pd.CategoricalDtype(order, ordered=True) if library == "pandas" else module.Enum(order)
    y = module.Series(np.where(Y > 0, "case", "control").tolist(), dtype=kind)
    for given in (y, y.to_frame()):
        fit = hd.solve(LOGISTIC, X, given)
        assert fit.classes.tolist() == ["control", "case"] and fit.coef[0] > 0


def test_nan_among_strings_is_missing():
    with pytest.raises(ValueError, match="missing"):
        hd.solve(LOGISTIC, X, ["a" if value > 0 else np.nan for value in Y])


def test_certify_takes_a_classifier_of_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    theirs = LogisticRegression(C=0.1, tol=1e-12).fit(X, Y > 0)
    model = hd.Lasso(0, ridge=1 / (200 * 0.1), loss="logistic")
    assert hd.certify(model, X, Y > 0, theirs.coef_, intercept=theirs.intercept_)
