"""Run benchmark suites, print one line a cell, and write tables and figures."""

import argparse
import importlib
import json
import pkgutil
import re
from dataclasses import asdict
from pathlib import Path

import scipy.linalg  # noqa: F401 (loaded first, so that its BLAS is limited too)
from threadpoolctl import threadpool_limits

from benchmarks import figures, report, suites
from benchmarks.harness import Row, measure

BUDGETS = {"smoke": 0.0, "quick": 0.2, "full": 0.5}


def run_suite(name: str, options: argparse.Namespace) -> list[list[Row]]:
    measured = []
    for cell in importlib.import_module(f"benchmarks.suites.{name}").cells(options.mode):
        if re.search(options.cells, cell.name):
            threadpool_limits(1)  # again, for any thread pool that a peer has loaded since
            measured.append(measure(cell, BUDGETS[options.mode], not options.no_peers))
            print(report.line(measured[-1]), flush=True)
    print(f"{name}: {report.headline(measured)}\n", flush=True)
    return measured


def write_report(folder: Path, mode: str) -> None:
    """From the latest whole run of each suite, so that a long run can be made in parts."""
    stored = {
        file.stem: json.loads(file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.json"))
    }
    measured = {
        name: [[Row(**row) for row in rows] for rows in suite] for name, suite in stored.items() if suite
    }
    (folder / "tables.md").write_text(report.document(measured, mode), encoding="utf-8")
    figures.save(measured, folder)
    print(f"Tables and figures are in {folder}.")


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--mode", choices=BUDGETS, default="quick")
    parser.add_argument(
        "--cells", default="", help="run only the cells that match this pattern; store nothing"
    )
    parser.add_argument("--no-peers", action="store_true", help="time hdcvx alone; store nothing")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    folder, is_whole = options.out / options.mode, not (options.cells or options.no_peers)
    for name in options.suites:
        measured = run_suite(name, options)
        if is_whole:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.json").write_text(
                json.dumps([[asdict(row) for row in rows] for rows in measured]), encoding="utf-8"
            )
    if is_whole:
        write_report(folder, options.mode)


if __name__ == "__main__":
    main()
