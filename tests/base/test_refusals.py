import json
import re
import sys

import numpy as np
import pytest
from scipy import sparse

import hdcvx as hd
from tests.base.processes import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_work_that_cannot_fit_is_refused_with_the_limit_and_a_remedy():
    outcomes = json.loads(run_python("-m", "tests.base.oversized")[0])
    refusal = re.compile(r"TooLargeError: .*limits? .*\d,\d{3}.*\. (Use|Pass|Leave) ")
    assert len(outcomes) > 10
    assert {name: text for name, (text, _) in outcomes.items() if not refusal.match(text)} == {}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_a_program_with_a_long_parameter_compiles_in_little_memory():
    code = """
import resource, cvxpy as cp, numpy as np
from hdcvx.base import conic
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
x, gains = cp.Variable(40_000, nonneg=True), cp.Parameter(40_000, value=np.arange(40_000.0))
conic.run(cp.Problem(cp.Minimize(-gains @ x), [cp.sum(x) <= 1]), "HIGHS", options={"presolve": "off"})
print(x.value.argmax())
"""
    assert run_python("-c", code)[0] == "39999\n"


def test_a_sparse_program_counts_only_its_nonzeros():
    program = hd.to_cvxpy(hd.Lasso(0.1), sparse.eye_array(40_000), np.arange(40_000.0))
    assert program.coef.shape == (40_000,)
