"""Every snippet of the manual, every example and a slice of the benchmarks runs."""

import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

from benchmarks import suites
from benchmarks.harness import ACCURACY, measure

matplotlib.use("Agg")
ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", [name for name, snippets in PAGES.items() if snippets])
def test_snippets(page):
    namespace = {"__name__": "__main__"}
    for snippet in PAGES[page]:
        exec(compile(snippet, page, "exec"), namespace)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(example):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg", "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-W", "error::UserWarning:__main__", example]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="ascii")
    assert done.returncode == 0, done.stderr
    assert done.stdout or list(Path().iterdir())


@pytest.mark.parametrize("suite", [module.name for module in pkgutil.iter_modules(suites.__path__)])
def test_benchmark_answers(suite):
    cells = list(importlib.import_module(f"benchmarks.suites.{suite}").cells("smoke"))
    assert cells
    for cell in cells:
        assert measure(cell, budget=0.0, with_peers=False)[0].error <= ACCURACY, cell.name
