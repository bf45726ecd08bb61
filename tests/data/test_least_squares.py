"""Restricted least squares, at every conditioning."""

import numpy as np
import pytest

from hdcvx.data.least_squares import ColumnSpace


@pytest.mark.parametrize("decades", [0, 3, 4.4, 5.8, 7, 11])
def test_accuracy_is_that_of_an_orthogonal_factorisation(decades):
    rng = np.random.default_rng(0)
    left, right = (
        np.linalg.qr(rng.standard_normal((40, 12)))[0],
        np.linalg.qr(rng.standard_normal((12, 12)))[0],
    )
    columns, coef = left * np.logspace(0, -decades, 12) @ right, rng.standard_normal(12)
    space = ColumnSpace(columns)
    assert space.rank == 12
    assert space.solve(columns @ coef) == pytest.approx(coef, abs=1e-14 * 10**decades)
    assert space.lift(coef) @ columns == pytest.approx(coef, abs=1e-14 * 10**decades)
    assert space.project_out(rng.standard_normal(40)) @ columns == pytest.approx(0, abs=1e-14)


def test_dependent_columns_get_the_answer_of_least_norm():
    space = ColumnSpace(np.array([[1.0, 1.0], [2.0, 2.0], [0.0, 0.0]]))
    assert space.rank == 1
    assert space.solve(np.array([2.0, 4.0, 5.0])) == pytest.approx([1, 1])


@pytest.mark.parametrize(("blur", "rank"), [(0.0, 200), (1e-8, 230)])
def test_many_columns_with_a_few_dependent_ones(blur, rank):
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((300, 200))
    copies = columns[:, :30] - columns[:, 5:35] + blur * rng.standard_normal((300, 30))
    columns, target, slope = np.hstack([copies, columns]), rng.standard_normal(300), rng.standard_normal(230)
    space, inverse = ColumnSpace(columns), np.linalg.pinv(columns, rtol=1e-13)
    assert space.rank == rank
    assert space.solve(target) == pytest.approx(inverse @ target, abs=1e-12 + 1e7 * blur)
    assert space.lift(slope) == pytest.approx(slope @ inverse, abs=1e-12 + 1e8 * blur)
    assert space.project_out(target) == pytest.approx(
        target - columns @ inverse @ target, abs=1e-12 + 100 * blur
    )
