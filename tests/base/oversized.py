"""Asks for work that cannot fit, under a cap on memory, and prints what came of each request."""

import json
import resource
import time

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

import hdcvx as hd

CAP = 2 << 30
D = 40_000


def full_row(model, X, y):
    raise hd.TooLargeError(hd.compare(model, X, y, solvers="CLARABEL", full=True)["CLARABEL (full)"].message)


def requests():
    rng = np.random.default_rng(0)
    wide, short = rng.standard_normal((20, D)), rng.standard_normal(20)
    X, y = sparse.eye_array(D, format="csc") + sparse.eye_array(D, k=1), rng.standard_normal(D)
    operator = LinearOperator(
        (D, D), matvec=np.cumsum, rmatvec=lambda r: np.cumsum(r[::-1])[::-1], dtype=float
    )
    everything, ball = np.ones(D), hd.Lasso(10, constraints=lambda t: [cp.norm(t, 2) <= 1e3])
    return {
        "SLOPE LP": lambda: hd.to_cvxpy(hd.Slope(0.1), wide, short),
        "SLOPE LP in a comparison": lambda: full_row(hd.Slope(10), wide, short),
        "operator as a program": lambda: hd.to_cvxpy(hd.Lasso(0.1), operator, y),
        "bytes as a program": lambda: hd.to_cvxpy(hd.Lasso(0.1), np.broadcast_to(np.int8(1), (D, D)), y),
        "full program": lambda: full_row(hd.Lasso(10), X, y),
        "full constrained program": lambda: full_row(ball, X, y),
        "CVXPY working set": lambda: hd.solve(hd.Lasso(10), X, y, solver="SCS", warm_start=everything),
        "constrained working set": lambda: hd.solve(ball, X, y, solver="SCS", warm_start=everything),
        "Gram matrix": lambda: hd.solve(hd.Lasso(0.01), wide, short, warm_start=everything),
        "MIQP": lambda: hd.solve(hd.BestSubset(3), wide, short, solver="SCIP"),
        "operator's norms": lambda: hd.solve(hd.Lasso(0.1, standardize=True), operator, y),
        "condition on an operator": lambda: hd.conditions.restricted_isometry(operator, 3),
        "condition on a sparse matrix": lambda: hd.conditions.restricted_nullspace(X, k=3),
        "condition on a support": lambda: hd.conditions.mutual_incoherence(X, np.arange(D // 2)),
        "witness": lambda: hd.witness(hd.Lasso(0.1), X, y, np.arange(D // 2)),
        "rigorous certificate": lambda: hd.certify(hd.Lasso(10), X, y, 0 * y, rigorous=True),
    }


def outcome(request):
    started, result = time.process_time(), "not refused"
    try:
        request()
    except (hd.TooLargeError, MemoryError) as error:
        result = f"{type(error).__name__}: {error}"
    return result, time.process_time() - started


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    print(json.dumps({name: outcome(request) for name, request in requests().items()}, indent=1))
