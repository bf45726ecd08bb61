import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def in_a_fresh_process(code):
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_public_name_loads():
    code = """
import hdcvx as hd
print(hd.conditions.report.__name__, len([getattr(hd, name) for name in hd.__all__]) > 30)
"""
    assert in_a_fresh_process(code) == "report True\n"


def test_a_lasso_fit_is_quiet_and_imports_nothing_heavy():
    code = """
import sys, hdcvx as hd
hd.solve(hd.Lasso(0.1), [[1, 2], [3, 1], [0, 5]], [1, 2, 4])
heavy = {"cvxpy", "sklearn", "pandas", "narwhals", "matplotlib", "joblib", "tqdm", "scipy.stats"}
print(sys.modules.keys() & heavy)
"""
    assert in_a_fresh_process(code) == "set()\n"
