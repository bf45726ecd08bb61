"""Hands a compiled CVXPY problem to SCIP, with what CVXPY's own interface cannot say.

Indicator constraints tie each coefficient to its binary exactly, with no big-M to guess or to leak through.
A sum of squares goes in as a convex quadratic, which SCIP meets to far more digits than CVXPY's cone.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from hdcvx.base.deadline import Deadline

_PARAMETERS = {
    # Left on, this asks the LP solver for tolerances that it cannot give, and it prints complaints.
    "constraints/nonlinear/tightenlpfeastol": False,
    "limits/absgap": 3e-6,  # or it would branch for ever on the last digits
}
_STATUSES = {"optimal": "optimal", "gaplimit": "optimal", "infeasible": "infeasible"}


class ScipBackEnd:
    """A `back_end` for `conic.run`, in which `values` is zero wherever the binary `used` is.

    Attributes:
        bound: SCIP's lower bound on the objective without its constant term, once it has run.
    """

    def __init__(self, values: Any, used: Any, deadline: Deadline) -> None:
        self._values, self._used, self._deadline = values, used, deadline
        self.bound = -math.inf

    def __call__(self, data: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        from pyscipopt import Model

        model = Model()
        model.hideOutput()
        variables = _add_variables(model, data)
        if self._add_rows(model, variables, data):
            self._add_indicators(model, variables, data)
            options = {**_PARAMETERS, **options, **options.get("scip_params", {})}
            model.setParams({name: value for name, value in options.items() if name != "scip_params"})
            model.setParam("limits/time", min(self._deadline.remaining, model.getParam("limits/time")))
            # PySCIPOpt raises the bare class when SCIP fails. The status then says so.
            with suppress(Exception):
                model.optimize()  # which keeps the GIL: without it, an error message would crash Python
                self.bound = model.getDualbound()
        said, found = model.getStatus(), model.getNSols() > 0
        raw: dict[str, Any] = {"scip_status": said, "solve_time": model.getSolvingTime(), "num_iters": None}
        raw["status"] = _STATUSES.get(said, "user_limit" if found else "solver_error")
        if found:
            raw |= {"value": model.getObjVal(), "primal": np.array([model.getVal(one) for one in variables])}
        return raw

    def _add_rows(self, model: Any, variables: list[Any], data: dict[str, Any]) -> bool:
        """b − Ax lies in the zero cone, the orthant, then second-order cones. False if time ran out."""
        from pyscipopt import quicksum

        matrix, constants, cones = data["A"].tocsr(), data["b"], data["dims"]
        slacks, first_cone, integers = [], cones.zero + cones.nonneg, data["bool_vars_idx"]
        values = _columns(self._values, data)
        for i, constant in enumerate(constants):
            if self._deadline.expired:
                return False
            entries = slice(matrix.indptr[i], matrix.indptr[i + 1])
            weights, is_linear = matrix.data[entries], i < first_cone
            # SCIP's tolerances are absolute, so a row in tiny or huge units must not keep them.
            size = (np.abs(weights).max(initial=0.0) or abs(constant) or 1.0) if is_linear else 1.0
            terms = zip(matrix.indices[entries].tolist(), (weights / size).tolist(), strict=True)
            slack = constant / size - quicksum(weight * variables[j] for j, weight in terms)
            if is_linear:
                model.addCons(slack == 0 if i < cones.zero else slack >= 0)
            else:
                slacks.append(slack)
        for end, size in zip(np.cumsum(cones.soc), cones.soc, strict=True):
            rows = matrix[end - size + first_cone : end + first_cone]
            # For the same reason, magnify a cone on the values alone until they have weights near 1.
            weights = np.abs(rows.data[(rows.indices >= values.start) & (rows.indices < values.stop)])
            factor = (
                1.0
                if integers.intersection(rows.indices)
                else max(1 / (weights.max(initial=0.0) or 1.0), 1.0)
            )
            _add_cone(model, [float(factor) * slack for slack in slacks[end - size : end]])
        return not self._deadline.expired

    def _add_indicators(self, model: Any, variables: list[Any], data: dict[str, Any]) -> None:
        values, used = variables[_columns(self._values, data)], variables[_columns(self._used, data)]
        for j in range(self._used.size):
            for sign in (1, -1):
                model.addConsIndicator(sign * values[j] <= 0, used[j], activeone=False)
        if self._used.value is not None:
            start = model.createPartialSol()
            for variable, value in zip(used, self._used.value, strict=True):
                model.setSolVal(start, variable, value)
            model.addSol(start)
            model.setParam("heuristics/completesol/maxunknownrate", 1.0)


def _columns(variable: Any, data: dict[str, Any]) -> slice:
    start = data["param_prob"].var_id_to_col[variable.id]
    return slice(start, start + variable.size)


def _add_variables(model: Any, data: dict[str, Any]) -> list[Any]:
    count = len(data["c"])
    lower = np.full(count, -np.inf) if data["lower_bounds"] is None else data["lower_bounds"]
    upper = np.full(count, np.inf) if data["upper_bounds"] is None else data["upper_bounds"]
    kinds = dict.fromkeys(data["int_vars_idx"], "I") | dict.fromkeys(data["bool_vars_idx"], "B")
    return [
        model.addVar(vtype="B", obj=cost)
        if kinds.get(j) == "B"
        else model.addVar(vtype=kinds.get(j, "C"), obj=cost, lb=lower[j], ub=upper[j])
        for j, cost in enumerate(data["c"])
    ]


def _add_cone(model: Any, slacks: list[Any]) -> None:
    """‖slacks[1:]‖ ≤ slacks[0]."""
    from pyscipopt import quicksum

    def named(expression: Any, least: float | None = None) -> Any:
        variable = model.addVar(lb=least)
        model.addCons(variable == expression)
        return variable

    # CVXPY writes a sum of squares as a cone whose first two entries add up to a positive constant.
    terms = (slacks[0] + slacks[1]).terms if len(slacks) > 2 else {}
    total = sum(weight for term, weight in terms.items() if not len(term))
    if total > 0 and not any(weight for term, weight in terms.items() if len(term)):
        model.addCons(quicksum(named(one) ** 2 for one in slacks[2:]) <= total * (slacks[0] - slacks[1]))
    else:
        model.addCons(quicksum(named(one) ** 2 for one in slacks[1:]) <= named(slacks[0], 0.0) ** 2)
