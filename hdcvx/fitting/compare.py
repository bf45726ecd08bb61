"""`hd.compare`: every solver on one problem, each judged by the same certificate."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from hdcvx.base import conic
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.base.errors import InfeasibleError
from hdcvx.base.progress import progress
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model
from hdcvx.solvers.solution import Settings

_WORTH_REPEATING = 10.0  # seconds: a native run this short may have been mostly compilation


@dataclass(frozen=True)
class Trial:
    """One solver's row. What a failure left undefined is NaN or None.

    Attributes:
        solver: Its name, followed by "(full)" if it was given the whole program.
        setup_seconds: The time outside a CVXPY solver: compiling, pricing, polishing and certifying.
        solve_seconds: The time inside it, or all of the native solver's.
        reported: The status that a CVXPY solver gave, unverified.
        status: Ours, as for `Fit`, or `"error"`.
        verdict: That of our certificate.
        gap: The certificate's gap.
        relative_gap: The gap over the objective.
        nonzeros_before: The non-zeros in a CVXPY solver's last answer, as it gave them.
        nonzeros: The non-zeros after polishing.
        agreement: The features shared with the support of the best fit, over those in either.
        margin: The witness margin of its own dual point, off its own support.
        message: Why it failed.
        fit: Its fit.
    """

    solver: str
    setup_seconds: float
    solve_seconds: float
    reported: str | None = None
    status: str = "error"
    verdict: Verdict = Verdict.UNKNOWN
    gap: float = math.nan
    relative_gap: float = math.nan
    nonzeros_before: int | None = None
    nonzeros: int | None = None
    agreement: float = math.nan
    margin: float = math.nan
    message: str = ""
    fit: Fit | None = field(default=None, repr=False)

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.solve_seconds


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """One `Trial` for each solver. `comparison["SCS"]` is that solver's, and `to_frame()` the table."""

    model: Model
    rows: tuple[Trial, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, solver: str | int) -> Trial:
        if isinstance(solver, str):
            return {row.solver.lower(): row for row in self.rows}[solver.lower()]
        return self.rows[solver]

    def _table(self) -> Table:
        names = [column.name for column in fields(Trial) if column.repr]
        return {name: [getattr(row, name) for row in self.rows] for name in names}

    def _summary(self) -> Summary:
        def column(name: str, digits: int) -> list[str | None]:
            return [None if math.isnan(value) else f"{value:.{digits}g}" for value in table[name]]

        table = self._table()
        rows = {
            "solver": table["solver"],
            "set-up s": column("setup_seconds", 2),
            "solve s": column("solve_seconds", 2),
            "reported": table["reported"],
            "verified": table["status"],
            "gap": column("gap", 2),
            "raw": table["nonzeros_before"],
            "polished": table["nonzeros"],
            "agreement": column("agreement", 3),
            "margin": column("margin", 3),
        }
        notes = [
            '"raw" and "polished" count non-zeros. Only "verified" and the gap were checked from the data.'
        ]
        if any(row.fit and row.fit.certificate.bound_source != "dual" for row in self.rows):
            notes = ['"raw" and "polished" count non-zeros. The gap rests on each tree search\'s own bound.']
        notes += [f"{row.solver}: {row.message}" for row in self.rows if row.message]
        return Summary(f"Solvers on {self.model}", {}, notes, rows)


def compare(
    model: Model,
    X: Any,
    y: Any,
    *,
    solvers: Iterable[str] | None = None,
    full: bool = False,
    sample_weight: Any = None,
    sample_counts: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = 60.0,
) -> Comparison:
    """Run several solvers on one problem. One that fails or runs out of time is a row, not an exception.

    Args:
        model: Any model.
        X: The design.
        y: The response.
        solvers: By default, `"native"` and each installed CVXPY solver that can take the program.
        full: Whether each CVXPY solver also gets the plain program on all columns, as a second row.
        sample_weight: As for `solve`.
        sample_counts: As for `solve`.
        tol: As for `solve`.
        time_limit: Seconds for each row.

    Raises:
        InfeasibleError: If the problem itself is proved infeasible.
    """
    read_settings(model, "auto", tol, time_limit)
    task = Task.of(model, X, y, PerRow(sample_weight, sample_counts))
    chosen = ["native", *conic.installed_solvers()] if solvers is None else solvers
    names = [conic.solver_name(name) for name in ([chosen] if isinstance(chosen, str) else chosen)]
    runs = [(name, False) for name in names] + [(name, True) for name in names if full and name.isupper()]
    rows = []
    with progress("solvers", len(runs), "solver") as bar:
        for name, is_full in runs:
            for _ in range(2):
                settings = replace(read_settings(model, name, tol, time_limit), full=is_full)
                row, applies = _trial(task, settings)
                if not (settings.is_native and row.verdict and row.seconds < _WORTH_REPEATING):
                    break
            rows += [row] if applies or solvers is not None else []
            bar.update()
    return Comparison(task.model, _with_agreement(rows))


def _trial(task: Task, settings: Settings) -> tuple[Trial, bool]:
    """A row, and whether the solver can take this kind of program at all."""
    label, started = settings.solver + " (full)" * settings.full, time.perf_counter()
    try:
        solution = task.solve(settings)
    except InfeasibleError:
        raise
    except Exception as error:  # any solver's failure is a finding here
        row = Trial(label, time.perf_counter() - started, 0.0, message=str(error))
        return row, not isinstance(error, conic.UnsuitableSolverError)
    fit = task.fit(solution, settings)
    seconds, report = time.perf_counter() - started, fit.report
    inside = seconds if report is None else report.solve_seconds
    return Trial(
        solver=label,
        setup_seconds=max(seconds - inside, 0.0),
        solve_seconds=inside,
        reported=report and report.status,  # type: ignore[arg-type]
        status=fit.status,
        verdict=fit.certificate.verdict,
        gap=fit.certificate.gap,
        relative_gap=fit.certificate.relative_gap,
        nonzeros_before=report and report.nonzeros,  # type: ignore[arg-type]
        nonzeros=fit.support.size,
        margin=task.program.penalty.margin_at(solution.pair.x, solution.pair.correlation),
        fit=fit,
    ), True


def _with_agreement(rows: list[Trial]) -> tuple[Trial, ...]:
    fits = [row.fit for row in rows if row.fit is not None]
    if not fits:
        return tuple(rows)
    best = min(fits, key=lambda fit: 0.0 if fit.certificate else fit.certificate.relative_gap).support

    def agreement(fit: Fit | None) -> float:
        if fit is None:
            return math.nan
        either = np.union1d(fit.support, best).size
        return np.intersect1d(fit.support, best).size / either if either else 1.0

    return tuple(replace(row, agreement=agreement(row.fit)) for row in rows)
