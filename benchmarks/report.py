"""Turns measured rows into Markdown tables, with the versions and hardware that produced them."""

import importlib.metadata
import math
import os
import platform
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.harness import Row, ratio

Suite = Sequence[Sequence[Row]]
_PACKAGES = (
    "numpy scipy numba cvxpy clarabel scs ecos highspy pyscipopt scikit-learn celer skglm sortedl1 spgl1"
)


def environment() -> str:
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES.split() if name in installed)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text(encoding="utf-8")) if info.exists() else None
    kernels = {
        f"{pool['internal_api']} ({pool.get('architecture')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    machine = f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {platform.system()}"
    return f"{machine}; one thread of {', '.join(kernels)}; Python {platform.python_version()}, {versions}."


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def line(rows: Sequence[Row]) -> str:
    """One cell, for the terminal."""
    times = "  ".join(f"{row.solver} {row.note or duration(row.seconds)}" for row in rows)
    peak = f"  peak {rows[0].peak_bytes / 1e6:.3g} MB" if rows[0].peak_bytes else ""
    return f"{rows[0].cell:42} {ratio(rows):7.2f}x  {times}{peak}"


def headline(suite: Suite) -> str:
    ratios = {rows[0].cell: ratio(rows) for rows in suite if not math.isnan(ratio(rows))}
    if not ratios:
        return "no peer to compare with"
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values()) if ratios[worst] else 0.0
    return f"geometric mean {mean:.2f}x over {len(ratios)} cells; worst {ratios[worst]:.2f}x ({worst})"


def table(suite: Suite) -> str:
    solvers = list(dict.fromkeys(row.solver for rows in suite for row in rows))
    lines = [["cell", *solvers, "ratio", "our peak MB"], ["---"] * (len(solvers) + 3)]
    for rows in suite:
        times = {row.solver: row.note or duration(row.seconds) for row in rows}
        ends = (
            "" if math.isnan(ratio(rows)) else f"{ratio(rows):.2f}",
            f"{rows[0].peak_bytes / 1e6:.3g}" * bool(rows[0].peak_bytes),
        )
        lines.append([rows[0].cell, *(times.get(solver, "") for solver in solvers), *ends])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def document(suites: dict[str, Suite], mode: str) -> str:
    sections = [f"## {name}\n\n{headline(suite)}\n\n{table(suite)}" for name, suite in suites.items()]
    return "\n\n".join([f"# Benchmarks, {mode} mode", environment(), *sections]) + "\n"
