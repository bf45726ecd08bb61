"""Memory maps and Dask arrays give the fit that the same array in memory does."""

import numpy as np
import pytest
import scipy.sparse as sp

import hdcvx as hd
from hdcvx.data import chunked, chunked_tiles
from hdcvx.data.dataset import read_dataset
from hdcvx.data.per_row import PerRow
from tests.fixtures import regression

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

CHUNKINGS = {
    "one chunk": (-1, -1),
    "rows": (9, -1),
    "columns": (-1, 23),
    "tiles": (17, 31),
    "ragged": ((1, 0, 38, 1), (0, 1, 89)),
}


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(chunked_tiles, "_TILE_BYTES", 1)


@pytest.fixture(params=["C", "F", "strided", *CHUNKINGS])
def store(request, tmp_path):
    """A function that turns a 40 × 90 array into one of the kinds that stay on disk."""

    def stored(X):
        if request.param in CHUNKINGS:
            return da.from_array(X, CHUNKINGS[request.param])
        strided = request.param == "strided"
        np.save(tmp_path / "X.npy", X.repeat(2, axis=1) if strided else np.asarray(X, order=request.param))
        return np.load(tmp_path / "X.npy", mmap_mode="r")[:, :: 1 + strided]

    return stored


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("room", [3, 90])
def test_the_design_is_the_dense_one(store, intercept, room, monkeypatch):
    monkeypatch.setattr(chunked, "_HELD_ENTRIES", 40 * room)
    X, y = regression(40, 90)
    X[:, 5], X[:, 6], X[:, 7] = 0, 0.1, X[:, 7] + 1e12
    rng = np.random.default_rng(1)
    weights = np.where(np.arange(40) < 20, 0, rng.random(40))
    X[:20, 8] = 1e100  # rows without weight fill whole tiles, and must leave no trace
    ours, dense = (read_dataset(form, y, PerRow(weights), intercept) for form in (store(X), X))
    A, x, r = dense.design.columns(np.arange(90)), rng.standard_normal(90), rng.standard_normal((3, 40))
    for features in ([7, 2], [88, 2, 2, 40], [], [2, 7, 50], range(90)):
        features = np.array(features, dtype=np.intp)
        np.testing.assert_allclose(ours.design.columns(features), A[:, features], atol=1e-14)
    np.testing.assert_allclose(ours.correlation, dense.correlation, atol=1e-14)
    np.testing.assert_allclose(ours.design.product(x), A @ x, atol=1e-13)
    np.testing.assert_allclose(ours.design.correlate(r), r @ A, atol=1e-13)
    np.testing.assert_allclose(ours.design.correlate(r[0]), r[0] @ A, atol=1e-13)


@pytest.mark.parametrize("model", [hd.Lasso(0.1, standardize=True), hd.Slope(0.05), hd.SqrtLasso(0.2)])
def test_fits_certificates_and_predictions(store, model):
    X, y = regression(40, 90)
    stored, truth = store(X), hd.solve(model, X, y)
    fit = hd.solve(model, stored, y)
    assert fit.status == "optimal"
    np.testing.assert_array_equal(fit.support, truth.support)
    np.testing.assert_allclose(fit.coef, truth.coef, atol=1e-10)
    np.testing.assert_allclose(fit.predict(stored), truth.predict(X), atol=1e-9)
    assert hd.certify(model, stored, y, truth.coef).verdict == "holds"
    assert hd.certify(model, stored, y, truth.coef + 1e-3).verdict == "fails"


def test_a_path(store):
    X, y = regression(40, 90)
    ours, truth = (hd.path(hd.Lasso(), form, y, n_lams=20) for form in (store(X), X))
    assert set(ours.statuses) == {"optimal"}
    np.testing.assert_allclose(ours.coefs, truth.coefs, atol=1e-9)
    np.testing.assert_allclose(ours.predict(store(X)), truth.predict(X), atol=1e-8)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.float32, ">f4", np.longdouble])
def test_every_dtype(dtype, tmp_path):
    X, y = regression(500, 450)
    X = np.maximum(10 * X, 0).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    truth = hd.solve(hd.Lasso(0.2), X.astype(float), y)
    for stored in (np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X, (200, 200))):
        np.testing.assert_allclose(hd.solve(hd.Lasso(0.2), stored, y).coef, truth.coef, atol=1e-11)


@pytest.mark.parametrize("kind", [sp.csr_matrix, np.ma.masked_invalid])
def test_chunks_of_other_kinds(kind):
    X, y = regression(40, 90)
    stored = da.from_array(X, (17, 31)).map_blocks(kind, dtype=float)
    np.testing.assert_allclose(hd.solve(hd.Lasso(0.1), stored, y).coef, hd.solve(hd.Lasso(0.1), X, y).coef)


@pytest.mark.parametrize(("value", "row"), [(np.nan, 33), (np.inf, 0), (-np.inf, 18)])
def test_a_bad_entry_is_located(store, value, row):
    X, y = regression(40, 90)
    X[row, 70] = value
    with pytest.raises(ValueError, match=f"row {row}, column 70"):
        hd.solve(hd.Lasso(0.1), store(X), y)


@pytest.mark.parametrize("chunks", [(25, -1), (-1, 50), (50, 1000)])
@pytest.mark.parametrize("model", [hd.Lasso(0.5), hd.Slope(0.2)])
def test_passes_are_few_and_are_the_reads_that_happened(chunks, model):
    X, y = regression(100, 4000)
    reads = []

    def counted(chunk):
        reads.append(chunk.size)
        return chunk

    with dask.config.set(scheduler="synchronous"):
        fit = hd.solve(model, da.from_array(X, chunks).map_blocks(counted, meta=X[:0, :0]), y)
    assert fit.passes == np.ceil(sum(reads) / X.size) <= 6
