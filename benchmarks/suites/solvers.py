"""Every estimator: the native solver against each CVXPY solver, on a working set."""

from collections.abc import Iterator

import hdcvx as hd
from benchmarks.estimators import NAMES, instance
from benchmarks.harness import Cell, Peer, Skipped
from hdcvx.base.conic import UnsuitableSolverError, installed_solvers

SOLVERS = ("CLARABEL", "SCS", "ECOS", "HIGHS", "SCIP")
SHAPES = {"smoke": [(30, 40)], "quick": [(50, 200)], "full": [(50, 200), (200, 5000)]}


def solver_cell(name: str, n: int, d: int) -> Cell:
    n, d = (max(n, 100), min(d // 10 + 10, 40)) if name == "best subset" else (n, d)
    model, X, y, error = instance(name, n, d)

    def peer(solver: str) -> Peer:
        def run(_):
            if solver not in installed_solvers():
                raise Skipped("not installed")
            try:
                return hd.solve(model, X, y, solver=solver, time_limit=10)
            except UnsuitableSolverError:
                raise Skipped("cannot take this program") from None

        return Peer(run, (None,))

    return Cell(f"{name} {n}x{d}", lambda: hd.solve(model, X, y), {one: peer(one) for one in SOLVERS}, error)


def cells(mode: str) -> Iterator[Cell]:
    for n, d in SHAPES[mode]:
        yield from (solver_cell(name, n, d) for name in NAMES)
