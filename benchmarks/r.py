"""Runs a peer in R, which times the call itself so that start-up and the transfer of data are left out."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Skipped, Timed

_MISSING_PACKAGE = 3
_PATIENCE = 60  # seconds
_SCRIPT = """
if (!suppressMessages(require({package}, quietly = TRUE))) quit(status = {missing})
{inputs}
timed <- function() {{
    start <- Sys.time()
    result <<- {call}
    as.numeric(Sys.time() - start, units = "secs")
}}
times <- timed()
while (length(times) < 5 && sum(times) < 0.5) times <- c(times, timed())
answer <- as.array({answer})
writeBin(as.double(c(min(times), length(dim(answer)), dim(answer), answer)), "answer")
"""


def _load(name: str, value: np.ndarray) -> str:
    numbers = f'readBin("{name}.bin", "double", {value.size})'
    return f"{name} <- matrix({numbers}, {len(value)})" if value.ndim == 2 else f"{name} <- {numbers}"


def run_r(package: str, call: str, answer: str, **inputs) -> Timed:
    """Time the R expression `call`, and fetch the numeric array `answer`, an expression in `result`.

    Each of `inputs` (a number, a vector or a dense matrix) becomes an R variable of that name.
    A short call is repeated, as R's first one also loads the package's code.
    """
    if shutil.which("Rscript") is None:
        raise Skipped("R is not installed")
    arrays = {name: np.asarray(value, dtype=float) for name, value in inputs.items()}
    loads = "\n".join(_load(name, value) for name, value in arrays.items())
    script = _SCRIPT.format(package=package, missing=_MISSING_PACKAGE, inputs=loads, call=call, answer=answer)
    with tempfile.TemporaryDirectory() as folder:
        for name, value in arrays.items():
            value.ravel(order="F").tofile(Path(folder, f"{name}.bin"))
        Path(folder, "peer.R").write_text(script, encoding="utf-8")
        try:
            done = subprocess.run(
                ["Rscript", "peer.R"], cwd=folder, capture_output=True, text=True, timeout=_PATIENCE
            )
        except subprocess.TimeoutExpired:
            raise Skipped(f"not finished after {_PATIENCE} s") from None
        if done.returncode == _MISSING_PACKAGE:
            raise Skipped(f"the R package {package} is not installed")
        if done.returncode:
            raise RuntimeError(f"R failed: {done.stderr}")
        output = np.fromfile(Path(folder, "answer"))
    start = 2 + int(output[1])
    return Timed(output[start:].reshape(output[2:start].astype(int), order="F"), float(output[0]))
