"""Rigorous mode for `certify`: the same question, asked again of the user's own floats."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, largest
from hdcvx.base.deadline import Deadline
from hdcvx.base.limits import require_dense
from hdcvx.certificates.certificate import Certificate
from hdcvx.certificates.rigorous import bounds
from hdcvx.certificates.rigorous.arithmetic import Arithmetic, Undecided, escalate
from hdcvx.certificates.rigorous.problem import RawProblem
from hdcvx.certificates.rigorous.pursuit import exact_fit
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.dataset import read_arrays, read_dataset
from hdcvx.data.frames import collected, is_frame, select_columns
from hdcvx.data.inputs import is_operator, is_sparse
from hdcvx.data.per_row import PerRow
from hdcvx.data.units import Units
from hdcvx.fitting.task import Task
from hdcvx.models.basis_pursuit import BasisPursuit
from hdcvx.models.lasso import Lasso


def raw_problem(task: Task, X: Any, y: Any, per_row: PerRow) -> RawProblem:
    """The task on its unscaled data. What rigorous mode does not cover is refused here, by name."""
    model, units = task.model, task.data.units
    model.require_least_squares("rigorous=True")
    inputs = {"X": X, "y": y, **per_row.given}
    matrix, _, response, per_row = read_arrays(X, y, per_row)
    if not isinstance(model, Lasso | BasisPursuit):
        raise _not_covered(type(model).__name__)
    if model.constraints is not None:
        raise _not_covered("constraints")
    if getattr(model, "noise", 0):
        raise _not_covered("noise > 0")
    if per_row.sample_weight is not None and per_row.sample_counts is not None:
        raise _not_covered("sample_weight times sample_counts, which float64 would round")
    if is_operator(matrix):
        raise _not_covered("X as an operator, whose entries are not known exactly")
    require_dense(matrix.shape, "X for rigorous=True", "Leave rigorous out.")
    for argument, values in inputs.items():
        _require_exact_as_float(values, argument)
    weights = np.ones(response.size) if per_row.weights is None else per_row.weights
    rows = np.flatnonzero(weights)

    def per_feature(argument: str, default: float, intercept: float) -> Floats:
        values = units.per_feature(getattr(model, argument, None), default, argument)
        return np.append(values, [intercept] * model.fit_intercept)

    return RawProblem(
        X=matrix.tocsc() if is_sparse(matrix) else np.asarray(matrix),
        rows=rows,
        y=response[rows],
        sample_weight=weights[rows],
        level=getattr(model, "lam", 1.0),
        weights=per_feature("weights", 1.0, 0.0),
        ridge=getattr(model, "ridge", 0.0),
        lower=per_feature("lower", -math.inf, -math.inf),
        upper=per_feature("upper", math.inf, math.inf),
        standardize=model.standardize,
    )


def _not_covered(what: str) -> ValueError:
    return ValueError(
        f"rigorous=True does not cover {what}. It takes a Lasso, or BasisPursuit without noise, on a "
        "stored matrix. Leave rigorous out for the floating-point verdict."
    )


def _require_exact_as_float(values: Any, argument: str) -> None:
    """Look at an input as it was given: a common type for its columns or entries may already round them."""
    if is_frame(values):
        frame = collected(values, argument)
        for j in range(frame.shape[1]):
            _require_exact_as_float(select_columns(frame, [j]).to_numpy(), argument)
        return
    if not is_sparse(values):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    kind, width = values.dtype.kind, values.dtype.itemsize
    if kind == "O":  # Python compares its own numbers with floats exactly, which NumPy does not
        for value in values.flat:
            if (value.item() if isinstance(value, np.generic) else value) != float(value):
                raise _not_covered(f"{argument} with values such as {value}, which float64 would round")
    if kind == "f" and width > 8:
        raise _not_covered(f"{argument} of dtype {values.dtype}, which float64 would round")
    if kind in "iu" and width == 8 and max(int(values.max()), -int(values.min())) > 2**53:
        raise _not_covered(f"{argument} with integers beyond 2**53, which float64 would round")


def rigorous_certificate(
    task: Task,
    X: Any,
    y: Any,
    per_row: PerRow,
    coef: Floats,
    intercept: Any,
    certificate: Certificate,
    deadline: Deadline,
) -> Certificate:
    """The floating-point certificate supplies a dual point and any better coefficients, as guesses only."""
    problem = raw_problem(task, X, y, per_row)
    given = None if intercept is None else float(np.ravel(intercept)[0])
    judge: Callable[..., Certificate] = _judge_lasso
    columns = int(np.count_nonzero(coef))
    if isinstance(task.model, BasisPursuit):  # the task's own units may be those of evened rows
        units = read_dataset(X, y, per_row, task.model.fit_intercept).units
        judge, columns = partial(_judge_pursuit, units), min(problem.X.shape)
    unproved: dict[str, Any] = {
        "lower_bound": 0.0,
        "verified_bound": 0.0,
        "gap": math.inf,
        "relative_gap": math.inf,
    }
    latest = replace(certificate, verdict=Verdict.UNKNOWN, evidence=None, rigorous=True, **unproved)

    def proof(a: Arithmetic) -> None:
        nonlocal latest
        latest = judge(task, problem, a, coef, given, certificate)
        # More digits cannot mend a gap that was open before rounding was counted.
        if latest.verdict is Verdict.UNKNOWN and certificate.verdict is not Verdict.UNKNOWN:
            raise Undecided

    try:
        arithmetic = escalate(proof, problem.y.size, columns, deadline)[1]
        note = f"These bounds are a theorem about the inputs as given, by {arithmetic.name}."
    except Undecided:
        note = "With no allowance for rounding, the bounds that can be proved do not decide at this tol."
        if isinstance(task.model, BasisPursuit):
            note += " That needs y, as given, to be exactly in the range of X."
    if given is None and task.model.fit_intercept:
        note += " The intercept is the exact best one for these coefficients."
    return replace(latest, notes=(*latest.notes, note))


def _judge_lasso(
    task: Task, problem: RawProblem, a: Arithmetic, coef: Floats, intercept: float | None, guess: Certificate
) -> Certificate:
    lower, upper = problem.lower[: coef.size], problem.upper[: coef.size]
    least, most = bounds.lasso_objective(problem, a, coef, intercept)
    better = None if guess.evidence is None else guess.evidence.clip(lower, upper)
    floor = bounds.lower_bound(
        problem, a, guess.dual[problem.rows], coef if better is None else better, False
    )
    if outside := float(np.abs(coef - coef.clip(lower, upper)).max()):
        return _certificate(guess, Verdict.FAILS, most, floor, outside)
    if _within(most, floor, guess.tol):
        return _certificate(guess, Verdict.HOLDS, most, floor, 0.0)
    if better is not None and _beaten(least, bounds.lasso_objective(problem, a, better, None)[1], guess.tol):
        return _certificate(guess, Verdict.FAILS, most, floor, 0.0, better)
    return _certificate(guess, Verdict.UNKNOWN, most, floor, 0.0)


def _judge_pursuit(
    units: Units,
    task: Task,
    problem: RawProblem,
    a: Arithmetic,
    coef: Floats,
    intercept: float | None,
    guess: Certificate,
) -> Certificate:
    """Floats seldom fit y exactly: the misfit may be tol, so the optimum is pinned from both sides."""
    features, tol = np.flatnonzero(coef), guess.tol
    least, most = bounds.penalty(problem, a, features, a.of(coef[features]))
    floor = bounds.lower_bound(problem, a, guess.dual[problem.rows], coef, True)
    squares, allowed = bounds.mean_square(problem, a, coef, intercept), Fraction(tol * units.response) ** 2
    misfit = math.sqrt(squares[1] * units.sample_size)
    if squares[0] > allowed:
        return _certificate(guess, Verdict.FAILS, most, floor, misfit)
    if squares[1] <= allowed and _within(most, floor, tol):
        ceiling = most if squares[1] == 0 else _feasible_value(task, problem, a, coef, guess)
        if _within(ceiling, least, tol):
            return _certificate(guess, Verdict.HOLDS, most, floor, misfit)
    if guess.evidence is not None and _beaten(
        least, _feasible_value(task, problem, a, guess.evidence, guess), tol
    ):
        return _certificate(guess, Verdict.FAILS, most, floor, misfit, guess.evidence)
    return _certificate(guess, Verdict.UNKNOWN, most, floor, misfit)


def _feasible_value(
    task: Task, problem: RawProblem, a: Arithmetic, coef: Floats, guess: Certificate
) -> float:
    """At least the objective of a point near coef that fits y exactly, or infinity if none is found."""
    n, size = problem.y.size, np.abs(task.data.units.from_user(coef))
    sizes = np.abs(task.program.design.correlate(task.scaled_dual(guess.dual)))
    order = np.concatenate([np.argsort(-size)[: np.count_nonzero(size)], largest(sizes * (size == 0), 3 * n)])
    features = problem.independent(order)
    with suppress(Undecided):
        if (theta := exact_fit(problem, a, features)) is not None:
            return bounds.penalty(problem, a, features, theta)[1]
    return math.inf


def _within(most: float, least: float, tol: float) -> bool:
    return math.isfinite(most) and Fraction(most) * (1 - Fraction(tol)) <= Fraction(least)


def _beaten(least: float, rival: float, tol: float) -> bool:
    return math.isfinite(rival) and Fraction(rival) < Fraction(least) * (1 - Fraction(tol))


def _certificate(
    guess: Certificate, verdict: Verdict, most: float, floor: float, infeasibility: float, better: Any = None
) -> Certificate:
    gap = math.nextafter(most - floor, math.inf) if most > floor else 0.0
    return replace(
        guess,
        verdict=verdict,
        objective=most,
        lower_bound=floor,
        verified_bound=floor,
        gap=gap,
        relative_gap=gap / (most or 1.0),
        infeasibility=infeasibility,
        evidence=better,
        rigorous=True,
    )
