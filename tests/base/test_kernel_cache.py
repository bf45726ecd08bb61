"""A cached kernel runs today's code, and is compiled again only when that code has changed."""

import os
import pickle
import shutil

from hdcvx.solvers.quadratic.triangular import solve_upper
from tests.base.processes import ROOT, run_python

FILES = {
    "constants": """
import enum, numpy as np
SCALE, TABLE, UNUSED = 2, np.arange(5000), 1
class Kind(enum.IntEnum):
    FIRST = 10_000
""",
    "inner": """
from hdcvx.base.compiled import exact_kernel
from hdcvx.constants import SCALE
@exact_kernel
def scaled(x, shift=0):
    return SCALE * x + shift
""",
    "overloaded": """
from numba.extending import overload
def extra(): ...
overload(extra)(lambda: lambda: 100_000)
""",
    "middle": """
from hdcvx import inner
from hdcvx.base.compiled import kernel
@kernel
def middle(x):
    return sum([inner.scaled(x) + 10 for _ in range(1)])
""",
    "outer": """
from hdcvx.base.compiled import kernel
from hdcvx.constants import TABLE, Kind
from hdcvx.middle import middle
from hdcvx.overloaded import extra
@kernel
def outer(x):
    return later(x) + TABLE[1000] + Kind.FIRST.value + extra()
@kernel
def later(x):
    return middle(x)
""",
}
# Each edit, the answer after it, and the kernels that it reaches.
EDITS = [
    ("constants", "2, np.arange(5000), 1", "2, np.arange(5000), 7", 111_012, ""),
    ("middle", "+ 10", "+ 20", 111_022, "later middle outer"),
    ("constants", "= 2,", "= 3,", 111_023, "later middle outer scaled"),
    ("inner", "shift=0", "shift=100", 111_123, "later middle outer scaled"),
    ("constants", "np.arange(5000)", "np.r_[:1000, 2000, 1001:5000]", 112_123, "outer"),
    ("constants", "10_000", "20_000", 122_123, "outer"),
    ("overloaded", "100_000", "200_000", 222_123, "outer"),
]
_CALL = """
from numba.core import event
from hdcvx.outer import outer
with event.install_recorder("numba:compile") as recorder:
    answer = outer(1)
compiled = {entry.data["dispatcher"].__name__ for _, entry in recorder.buffer}
print(answer, *sorted(compiled & {"outer", "later", "middle", "scaled"}))
"""


def test_an_edit_reaches_its_callers_in_other_files_and_nothing_else(tmp_path):
    package = tmp_path / "hdcvx"
    shutil.copytree(ROOT / "hdcvx/base", package / "base", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in {"__init__": "", **FILES}.items():
        (package / f"{name}.py").write_text(source, encoding="utf-8")

    def call():
        return run_python("-B", "-c", _CALL, cwd=tmp_path)[0].split()

    assert call() == ["111012", "later", "middle", "outer", "scaled"]
    for name, old, new, answer, reached in EDITS:
        file = package / f"{name}.py"
        file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        assert call() == [str(answer), *reached.split()], new


_CACHE_NAMES = """
import importlib, pkgutil, hdcvx
from hdcvx.base.compiled import kernel
for module in pkgutil.walk_packages(hdcvx.__path__, "hdcvx."):
    for value in vars(importlib.import_module(module.name)).values():
        if isinstance(value, type(kernel(lambda: 0))):
            print(value.dispatcher().__qualname__)
"""


def test_every_process_looks_for_the_same_cache_files():
    first, second = (
        run_python("-c", _CACHE_NAMES, env=os.environ | {"PYTHONHASHSEED": seed})[0] for seed in "12"
    )
    assert first and first == second


def test_a_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(solve_upper)) is solve_upper
