import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


def run_python(*arguments, cwd=ROOT, env=os.environ):
    """What a fresh process wrote to its output and its error stream. It must succeed."""
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=cwd, env={**env, **ONE_THREAD}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr
