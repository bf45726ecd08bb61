"""Rigorous mode for `witness`. The floating-point witness supplies guesses, and its verdict is dropped."""

import math
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Indices
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rigorous.arithmetic import Arithmetic, Undecided, escalate
from hdcvx.certificates.rigorous.lasso import OraclePattern
from hdcvx.certificates.rigorous.margin import ProvedMargin
from hdcvx.certificates.rigorous.problem import RawProblem
from hdcvx.certificates.rigorous.pursuit import MarginProgram, exact_signs
from hdcvx.certificates.verdict import Verdict
from hdcvx.fitting.task import Task
from hdcvx.models.basis_pursuit import BasisPursuit
from hdcvx.recovery.margin_program import widest_dual
from hdcvx.recovery.witness_result import DEPENDENT, NOT_ALONE, STRICT, VIOLATED, Witness

EXACT_TIE = (
    "An exact tie: the margin is zero. `coef` is a solution, and hd.unique decides if there are others."
)
ONLY_NEARLY = (
    "y, as given, is not exactly in the span of its columns, though it is to within rounding, as happens "
    "when y is computed as X @ theta. Leave rigorous out to overlook that."
)


def made_rigorous(found: Witness, task: Task, problem: RawProblem, deadline: Deadline) -> Witness:
    try:
        if isinstance(task.model, BasisPursuit):
            proved, arithmetic = _pursuit(task, problem, found.support, deadline)
        elif found.margin == -math.inf:  # a bound excludes zero, which takes no arithmetic to see
            return replace(found, rigorous=True)
        else:
            pattern = OraclePattern(problem, found.support, found.coef)
            proved, arithmetic = escalate(pattern.prove, problem.y.size, found.support.size, deadline)
    except Undecided as error:
        statement = f"Nothing is proved: {error}."
        return replace(
            found, verdict=Verdict.UNKNOWN, violators=NO_INDICES, statement=statement, rigorous=True
        )
    note = (
        f"The verdict is a theorem about the inputs as given, by {arithmetic.name}. The vectors are rounded."
    )
    found = replace(found, rigorous=True, notes=(*found.notes, note))
    if proved is None:
        statement = found.statement if found.margin == -math.inf else f"{VIOLATED} {ONLY_NEARLY}"
        return replace(found, verdict=Verdict.FAILS, margin=-math.inf, rounding=0.0, statement=statement)
    verdict, statement = {
        -1: (Verdict.FAILS, VIOLATED),
        0: (Verdict.UNKNOWN, EXACT_TIE),
        1: (Verdict.HOLDS, STRICT) if proved.is_alone else (Verdict.UNKNOWN, NOT_ALONE.format(DEPENDENT)),
    }[proved.sign]
    least = proved.least if math.isfinite(proved.least) else proved.most
    margin, rounding = float(least + proved.most) / 2, float(proved.most - least) / 2
    violators = found.violators if proved.sign < 0 and not proved.violators.size else proved.violators
    return replace(
        found, verdict=verdict, margin=margin, rounding=rounding, violators=violators, statement=statement
    )


def _pursuit(
    task: Task, problem: RawProblem, support: Indices, deadline: Deadline
) -> tuple[ProvedMargin | None, Arithmetic]:
    """The margin, or None if no coefficients on the support fit y."""
    n, d, features = problem.y.size, problem.X.shape[1], np.concatenate([support, problem.intercept])
    if features.size > n:
        raise Undecided(DEPENDENT)
    on_support, arithmetic = escalate(lambda a: exact_signs(problem, a, features), n, features.size, deadline)
    if on_support is None:
        return None, arithmetic
    signs = np.zeros(problem.weights.size)
    signs[features] = on_support
    dual = widest_dual(task.program, signs[:d], deadline)
    sizes = task.program.penalty.sizes(dual.correlation)
    ranking = np.lexsort((-sizes, ~np.isin(np.arange(d), dual.binding)))
    ranking = ranking[(signs[ranking] == 0) & problem.penalised[ranking]]
    program = MarginProgram(problem, signs, task.user_dual(dual.u)[problem.rows], ranking)
    return escalate(program.prove, n, min(n, d), deadline)
