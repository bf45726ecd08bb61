"""Data frames as arrays with names. No library of frames is imported until one is passed.

Narwhals reads them, except for pandas, whose sparse columns, objects and repeated names it does not take.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Names
from hdcvx.base.display import listing
from hdcvx.base.limits import MOST_DENSE_ENTRIES, require_dense
from hdcvx.data.precision import epsilon_of

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


class Table(NamedTuple):
    """Numbers, with what their source knew about them.

    Attributes:
        epsilon: The machine epsilon of the type that they came in: one for all, or one for each column.
    """

    values: Any
    names: Names
    epsilon: float | Floats


def is_from(value: object, library: str, *kinds: str) -> bool:
    """Whether `value` is one of a library's classes, which it cannot be if the library is not loaded."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, kind, ())) for kind in kinds)


def is_frame(value: object) -> bool:
    """Whether it has columns, as an operator or a Dask Series may too."""
    has_columns = hasattr(type(value), "columns")
    return has_columns and not (hasattr(value, "matvec") or is_from(value, "dask.dataframe", "Series"))


def collected(frame: Any, argument: str) -> Any:
    """A frame in memory: pandas, or one that Narwhals reads."""
    if is_from(frame, "dask.dataframe", "DataFrame"):
        remedy = f"Pass {argument}.to_dask_array(lengths=True), which is read a chunk at a time."
        require_dense((len(frame), len(frame.columns)), f"collecting {argument}", remedy)
        return frame.compute()
    if is_from(frame, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].table(frame)
    return frame


def _wrapped(frame: Any, argument: str) -> Any:
    import narwhals.stable.v2 as nw

    wrapped = nw.from_native(collected(frame, argument))
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy {type(frame).__name__}. Pass {argument}.collect().")
    return wrapped


def column_labels(frame: Any, argument: str = "X") -> list[Any]:
    if is_from(frame, "pandas", "DataFrame") or is_from(frame, "dask.dataframe", "DataFrame"):
        return frame.columns.tolist()
    return _wrapped(frame, argument).columns


def select_columns(frame: Any, positions: list[int]) -> Any:
    return frame.iloc[:, positions] if hasattr(frame, "iloc") else _wrapped(frame, "X")[:, positions]


def read_frame(frame: Any, argument: str) -> Table:
    """A frame's numbers, with NaN for missing ones. Sparse columns stay sparse."""
    frame = collected(frame, argument)
    if is_from(frame, "pandas", "DataFrame"):
        return _read_pandas(frame, argument)
    # Translating the type of every column would take longer than a fit, so Polars' own types group them.
    kinds: list[Any] = list(map(type, frame.dtypes)) if is_from(frame, "polars", "DataFrame") else []
    if len(set(kinds)) == 1 and (kinds[0].is_float() or kinds[0].is_integer()):
        return Table(values := frame.to_numpy(), tuple(frame.columns), epsilon_of(values.dtype))
    import narwhals.stable.v2 as nw

    frame = _wrapped(frame, argument)
    names, kinds = tuple(map(str, frame.columns)), kinds or frame.schema.dtypes()
    columns = {kind: frame[:, kinds.index(kind)] for kind in set(kinds)}
    odd = {kind for kind, one in columns.items() if not (one.dtype.is_integer() or one.dtype.is_float())}
    if odd:
        others = [j for j, kind in enumerate(kinds) if kind in odd]
        refused = {kind for kind in odd if columns[kind].dtype not in (nw.Boolean, nw.Decimal)}
        if text := [j for j in others if kinds[j] in refused and not frame[:, j].is_null().all()]:
            raise _not_numeric(argument, names, text, frame.null_count().row(0))
        frame = frame.with_columns(nw.nth(others).cast(nw.Float64))
    epsilons = {kind: epsilon_of(one.head(0).to_numpy().dtype) for kind, one in columns.items()}
    return Table(frame.to_numpy() if names else np.empty((0, 0)), names, _by_column(epsilons, kinds))


def _read_pandas(frame: Any, argument: str) -> Table:
    from pandas.api.types import infer_dtype

    names, dtypes = tuple(map(str, frame.columns.tolist())), frame.dtypes.tolist()
    if dtypes and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "biufc":  # noqa: SIM102
        if dtypes.count(dtypes[0]) == len(dtypes):
            return Table(frame.to_numpy(), names, epsilon_of(dtypes[0]))
    kinds = set(dtypes)
    if odd := {kind for kind in kinds if kind.kind not in "biuf"}:
        others = [j for j, dtype in enumerate(dtypes) if dtype in odd]
        if text := [j for j in others if infer_dtype(frame.iloc[:, j]) not in _NUMBERS]:
            raise _not_numeric(argument, names, text, frame.isna().sum().tolist())
    epsilon = _by_column({kind: EPS if kind in odd else epsilon_of(_stored(kind)) for kind in kinds}, dtypes)
    if any(is_from(kind, "pandas", "SparseDtype") for kind in kinds):
        return Table(_with_sparse_columns(frame, argument), names, epsilon)
    if odd:
        frame = frame.astype(object).where(frame.notna(), np.nan)
    return Table(frame.to_numpy(dtype=np.float64), names, epsilon)


def _stored(dtype: Any) -> np.dtype:
    """The NumPy type inside one of pandas' nullable, Arrow or sparse types."""
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))


def _by_column(epsilons: dict[Any, float], kinds: list[Any]) -> float | Floats:
    distinct = set(epsilons.values())
    return distinct.pop() if len(distinct) == 1 else np.array([epsilons[kind] for kind in kinds])


def _with_sparse_columns(frame: Any, argument: str) -> Any:
    """A CSC array, unless most entries are stored anyway. pandas can also leave out NaN, or any value."""
    from pandas import isna
    from scipy.sparse import csc_array

    n, columns = len(frame), [column.array for _, column in frame.items()]
    fills = [getattr(column, "fill_value", None) for column in columns]
    lean = [not isna(fill) and fill == 0 for fill in fills]
    remedy = "Give its sparse columns a fill_value of 0."
    filled = sum(fill is not None for fill in fills) - sum(lean)
    require_dense((n, filled), f"filling in the sparse columns of {argument}", remedy)
    rows = [
        one.sp_index.to_int_index().indices if flag else None for one, flag in zip(columns, lean, strict=True)
    ]
    sizes = [n if held is None else held.size for held in rows]

    def floats(column: Any) -> Floats:
        return column.to_numpy(np.float64, na_value=np.nan)

    if not all(lean) and n * len(columns) <= min(2 * sum(sizes), MOST_DENSE_ENTRIES):
        return np.array([floats(column) for column in columns]).T
    every = np.arange(n, dtype=np.int32)
    values = [one.sp_values if flag else floats(one) for one, flag in zip(columns, lean, strict=True)]
    positions = np.concatenate([every if held is None else held for held in rows])
    entries = np.concatenate(values, dtype=np.float64, casting="unsafe"), positions, np.cumsum([0, *sizes])
    return csc_array(entries, shape=frame.shape)


def _not_numeric(argument: str, names: Sequence[str], text: list[int], missing: Sequence[int]) -> ValueError:
    gaps = [f"{name!r} ({count})" for name, count in zip(names, missing, strict=True) if count]
    culprits = listing([repr(names[j]) for j in text], 12)
    return ValueError(
        f"{argument} has text or other non-numeric columns: {culprits}. Drop them or encode them."
        + (f" It also has missing values (NaN) in {listing(gaps)}." if gaps else "")
    )


def require_same_rows(**arguments: object) -> None:
    """Refuse pandas objects whose indexes disagree: pairing them by position would be a guess."""
    indexed = {
        name: value.index  # type: ignore[attr-defined]
        for name, value in arguments.items()
        if is_from(value, "pandas", "DataFrame", "Series")
    }
    for name in list(indexed)[1:]:
        first = next(iter(indexed))
        if not indexed[name].equals(indexed[first]):
            raise ValueError(
                f"the index of {name} disagrees with that of {first}. Align them with "
                f"{name}.loc[{first}.index], or pass {name}.to_numpy() to pair the rows by position."
            )
