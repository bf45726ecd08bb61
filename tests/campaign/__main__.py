"""The long differential campaign: `python -m tests.campaign`. It exits with 1 on any fault."""

import argparse
import faulthandler
import sys
import traceback
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from tests.campaign.cases import MODELS
from tests.campaign.judge import judge

LEAST_SOLVED = 0.995


def attempt(seed):
    faulthandler.dump_traceback_later(120, exit=True)  # a hang ends the run, with its stack
    try:
        return judge(seed)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return (
            "FAULT",
            f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {str(error)[:60]}",
        )
    finally:
        faulthandler.cancel_dump_traceback_later()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--models", nargs="+", default=MODELS, help="keep only the cases of these models")
    options = parser.parse_args()
    seeds, found = range(options.first_seed, options.first_seed + options.cases), defaultdict(list)
    seeds = [seed for seed in seeds if np.random.default_rng(seed).choice(MODELS) in options.models]
    for seed, outcome in zip(seeds, Parallel(options.jobs)(map(delayed(attempt), seeds)), strict=True):
        found[outcome].append(seed)
    for (solver, outcome), members in sorted(found.items()):
        examples = "" if outcome in ("optimal", "infeasible", "unsuitable") else f"seeds {members[:12]}"
        print(f"{len(members):6}  {solver:9} {outcome}  {examples}")
    auto = Counter(
        {outcome: len(members) for (solver, outcome), members in found.items() if solver == "auto"}
    )
    solved = auto["optimal"] / feasible if (feasible := auto.total() - auto["infeasible"]) else 1.0
    faults = sum(len(members) for (solver, _), members in found.items() if solver == "FAULT")
    print(f"{len(seeds)} cases, {faults} faults; 'auto' proved {solved:.2%} of the feasible ones optimal")
    sys.exit(bool(faults or solved < LEAST_SOLVED))


if __name__ == "__main__":
    main()
