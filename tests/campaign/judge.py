"""Runs one case, and holds everything that hdcvx claims about it to the oracle."""

import warnings
from dataclasses import replace

import numpy as np

import hdcvx as hd
from hdcvx.base.conic import UnsuitableSolverError
from tests.campaign.cases import make_case
from tests.campaign.oracle import INFEASIBLE, Oracle, rational

TOL = 1e-8
ROUNDING = 2e-12


def judge(seed):
    """The solver asked for and the outcome. A false claim is an AssertionError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        case = make_case(seed)
        return case.solver, _outcome(case, Oracle(case), np.random.default_rng(seed))


def _solve(case):
    return hd.solve(
        case.model, case.stored, case.y, sample_counts=case.sample_counts, solver=case.solver, time_limit=20
    )


def _outcome(case, oracle, rng):
    try:
        fit = _solve(case)
    except UnsuitableSolverError:
        assert case.solver != "auto", "no solver"
        return "unsuitable"
    except hd.InfeasibleError:
        assert oracle.optimum is INFEASIBLE, "false infeasibility"
        return "infeasible"
    if fit.status == "optimal":
        _require_optimal(case, oracle, fit.coef)
        _require_intercept(case, oracle, fit)
    if oracle.optimum is INFEASIBLE:  # by no more than the tolerance, if it was called optimal
        return "infeasible"
    optimum = float(oracle.optimum)
    assert fit.certificate.lower_bound <= optimum + _allowance(case, oracle, optimum, TOL / 10), (
        "invalid bound"
    )
    if fit.status == "optimal":
        value = _value_to_report(case, oracle, fit.coef)
        assert abs(fit.objective - value) <= _allowance(case, oracle, value), "wrong objective"
        rng.choice([_check_certify, _check_witness, _check_uniqueness, _check_invariance])(
            case, oracle, fit, rng
        )
    return fit.status


def _value_to_report(case, oracle, coef):
    """The optimum, unless the point does better by missing an exact fit only in each row's last bits."""
    theta, optimum = [rational(value) for value in coef], float(oracle.optimum)
    if case.name != "BasisPursuit" or oracle.radius2:
        return optimum
    counted = slice(None) if case.sample_counts is None else case.sample_counts > 0
    X, y, intercept = case.X[counted], case.y[counted], oracle.intercept(theta)
    misses = [
        float(rational(value) - intercept - sum(rational(a) * b for a, b in zip(row, theta, strict=True)))
        for row, value in zip(X, y, strict=True)
    ]
    sizes = np.abs(y) + np.abs(X) @ np.abs(coef)
    if case.options["fit_intercept"]:  # which spreads each row's rounding over all
        sizes = sizes.max()
    is_exact = (np.abs(misses) <= 8 * np.finfo(float).eps * sizes).all()
    return min(optimum, float(oracle.objective(theta))) if is_exact else optimum


def _allowance(case, oracle, value, tol=2 * TOL, coef=None):
    """The tolerance, and what a relative change of `ROUNDING` in the residual does to the objective."""
    size = ROUNDING * float(oracle.mean_square([0] * oracle.d)) ** 0.5
    if coef is not None:  # a flat y has no size to be relative to
        size += ROUNDING * np.abs(coef) @ _spreads(oracle)
    # No floats come nearer than this to a solution whose coefficients cancel each other.
    size += (
        4 * np.finfo(float).eps * min((np.abs(one) @ _spreads(oracle) for one in oracle.solutions), default=0)
    )
    if case.total or case.budget or case.options.get("lower"):  # these can force a fit larger than y
        size += ROUNDING * max(np.abs(solution) @ _spreads(oracle) for solution in oracle.solutions)
    floor = {"SqrtLasso": size, "BasisPursuit": 0.0}.get(case.name, size * (size + (2 * value) ** 0.5))
    return tol * value + floor


def _spreads(oracle):
    return np.sqrt([float(oracle.moments[j, j]) for j in range(oracle.d + 1)])[:-1]


def _require_optimal(case, oracle, coef, exact_bounds=True):
    theta, spread = [rational(value) for value in coef], float(oracle.mean_square([0] * oracle.d)) ** 0.5
    assert not exact_bounds or oracle.obeys_bounds_and_size(theta), "false optimal: bounds or size"
    typical = np.abs(coef).sum() + (spread or 1.0) / np.where(_spreads(oracle), _spreads(oracle), 1.0).min()
    excess = abs(coef.sum() - case.total) if case.total is not None else -np.inf
    excess = coef.sum() - case.budget if case.budget is not None else excess
    assert excess <= 4 * TOL * typical, "false optimal: constraint"
    if case.name == "BasisPursuit":
        misfit = float(oracle.mean_square(theta)) ** 0.5 - float(oracle.radius2) ** 0.5
        assert misfit <= 2 * TOL * (spread or np.abs(coef) @ _spreads(oracle)), "false optimal: misfit"
    if oracle.optimum is not INFEASIBLE:
        optimum = float(oracle.optimum)
        allowance = _allowance(case, oracle, optimum, coef=None if spread else coef)
        assert float(oracle.objective(theta)) <= optimum + allowance, "false optimal"


def _require_intercept(case, oracle, fit):
    best = float(oracle.intercept([rational(value) for value in fit.coef]))
    size = np.abs(case.y).max() + (np.abs(case.X) @ np.abs(fit.coef)).max()
    assert abs(fit.intercept - best) <= ROUNDING * size, "wrong intercept"


def _check_certify(case, oracle, fit, rng):
    claim = fit.coef * (1 + rng.choice([0, 1e-6, 1e-3, -1]) * (rng.random(oracle.d) < 0.6))
    optimum = float(oracle.optimum)
    for dual in (None, _forged(case, fit.dual, rng)):
        certificate = hd.certify(
            case.model, case.stored, case.y, claim, dual=dual, sample_counts=case.sample_counts
        )
        highest = optimum + _allowance(case, oracle, optimum, TOL / 10)
        assert certificate.lower_bound <= highest, "invalid bound"
        if certificate:
            _require_optimal(case, oracle, claim, exact_bounds=False)
        assert certificate.verdict != "fails" or not np.array_equal(claim, fit.coef), "false fails"


def _forged(case, dual, rng):
    """A dual point stretched along the direction that the data feel least."""
    unfelt = np.linalg.svd(np.column_stack([case.X, case.y]))[0][:, -1]
    return dual + 10.0 ** rng.integers(0, 17) * np.linalg.norm(dual) * unfelt


def _is_single(oracle):
    """To within rounding: a lam that misses a knot by its last bit has solutions that far apart."""
    sizes, rounding = _spreads(oracle), ROUNDING * float(oracle.mean_square([0] * oracle.d)) ** 0.5
    steps = [np.abs(solution - oracle.solutions[0]) for solution in oracle.solutions]
    return all(step @ sizes <= rounding and not step[sizes == 0].any() for step in steps)


def _check_witness(case, oracle, fit, rng):
    if case.name == "BestSubset" or case.options.get("lam") == 0:
        return
    support = fit.support if rng.random() < 0.6 else np.flatnonzero(rng.random(oracle.d) < 0.5)
    witness = hd.witness(case.model, case.stored, case.y, support, sample_counts=case.sample_counts)
    inside = [not np.delete(solution, witness.support).any() for solution in oracle.solutions]
    assert witness.verdict != "holds" or (all(inside) and _is_single(oracle)), "false holds: witness"
    assert witness.verdict != "fails" or not any(inside), "false fails: witness"


def _check_uniqueness(case, oracle, fit, rng):
    check = hd.unique(case.model, case.stored, case.y, fit.coef, sample_counts=case.sample_counts)
    assert check.verdict != "holds" or _is_single(oracle), "false holds: unique"
    if check.verdict == "fails":
        assert not np.array_equal(check.evidence, fit.coef), "false fails: unique"
        _require_optimal(case, oracle, check.evidence)


def _check_invariance(case, oracle, fit, rng):
    """Repeat rows in place of weighting them, shuffle rows and columns, and change the units of y."""
    n, d = case.X.shape
    rows = rng.permutation(
        np.repeat(np.arange(n), 1 if case.sample_counts is None else case.sample_counts.astype(int))
    )
    columns, options, factor = rng.permutation(d), dict(case.options), 1024.0
    if "weights" in options:
        options["weights"] = options["weights"][columns]
    if options.get("include"):
        options["include"] = np.flatnonzero(np.isin(columns, options["include"]))
    for name in options.keys() & {"noise", "lower", "upper", *["lam"] * (case.name != "SqrtLasso")}:
        options[name] = factor * options[name]
    limits = {
        name: factor * value for name in ("total", "budget") if (value := getattr(case, name)) is not None
    }
    twin = replace(
        case,
        X=case.X[rows][:, columns],
        rounding=None if case.rounding is None else case.rounding[rows][:, columns],
        y=factor * case.y[rows],
        sample_counts=None,
        options=options,
        **limits,
    )
    if (other := _solve(twin)).status == "optimal":
        _require_optimal(case, oracle, other.coef[np.argsort(columns)] / factor)
