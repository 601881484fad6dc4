"""How often the promise of `tolsweep pytest` breaks, over many calibrations of one suite.

Each calibration has its own --seed and no headroom. The true failure rate of its patched
assertions comes from numpy, on fresh draws that tolsweep never sees.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

COPIES = 4  # of each kind of error, since a suite's many assertions are what break a naive promise
FRESH = 50_000

SUITE = """
import numpy as np
from pytest_promise import KINDS
"""
TEST = """
def test_{kind}_{copy}():
    out, ref = KINDS["{kind}"](np.random.default_rng(), 1)
    np.testing.assert_allclose(out[0], ref[0], atol=0.1, rtol=0.1)
"""


def f32_sum(rng, count):
    x = rng.normal(size=(count, 1, 32)).astype("f4")
    return x.cumsum(-1)[..., -1].astype("f8"), x.sum(-1, dtype="f8")


def f16_softmax(rng, count):
    e = np.exp(2 * rng.normal(size=(count, 8)))
    ref = e / e.sum(-1, keepdims=True)
    return ref.astype("f2").astype("f8"), ref


def wandering_scale(rng, count):
    ref = rng.normal(size=(count, 4))
    return ref + 1e-5 * rng.lognormal(0, 0.5, (count, 1)) * rng.normal(size=(count, 4)), ref


def rare_spike(rng, count):
    """Most calibrations see the spike in some of the copies, and not in the others."""
    ref = rng.uniform(1, 2, (count, 4))
    spike = 1e-2 * (rng.uniform(size=(count, 1)) < 0.008)
    return ref + 1e-6 * rng.normal(size=(count, 4)) + spike, ref


KINDS = {kind.__name__: kind for kind in (f32_sum, f16_softmax, wandering_scale, rare_spike)}


def true_rate(rows, fresh):
    """The tests draw independently, so the suite passes with the product of their chances."""
    passing = 1.0
    for row in rows:
        if advice := row["recommended"]:
            out, ref = fresh[row["test"].split("::test_")[1].rpartition("_")[0]]
            passing *= (abs(out - ref) <= advice["atol"] + advice["rtol"] * abs(ref)).all(-1).mean()
    return 1 - passing


def calibrate(args, folder, seed):
    env = {**os.environ, "TOLSWEEP_PYTHON": sys.executable, "PYTHONPATH": Path(__file__).parent}
    sweep = ["pytest", "-o", "run.h5", "-j1", f"--trials={args.trials}", f"--seed={seed}"]
    for words in (
        [*sweep, "--replace-stale"],
        ["recommend", "run.h5", "--headroom=1", *args.flags],
    ):
        command = [args.tolsweep, *words, "--json"]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tolsweep", type=os.path.abspath, default="build/bin/tolsweep")
    parser.add_argument("--calibrations", type=int, default=200)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--without", nargs="*", default=[], choices=KINDS)
    parser.add_argument("flags", nargs="*", help="for `tolsweep recommend`, after --")
    args = parser.parse_args()
    kinds = [kind for kind in KINDS if kind not in args.without]
    fresh = {kind: KINDS[kind](np.random.default_rng(0), FRESH) for kind in kinds}
    tests = [TEST.format(kind=kind, copy=copy) for kind in kinds for copy in range(COPIES)]
    promised, true = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_suite.py").write_text(SUITE + "".join(tests))
        for seed in range(args.calibrations):
            answer = calibrate(args, folder, seed)
            if answer.get("promise"):
                promised.append(answer["promise"]["rate"])
                true.append(true_rate(answer["assertions"], fresh))
    broken = sum(rate > promise for rate, promise in zip(true, promised, strict=True))
    print(f"{len(tests)} assertions, {args.trials} trials, {args.calibrations} calibrations")
    print(f"{len(promised)} made a promise, and {broken} broke it")
    print(f"median promise {np.median(promised):.2%}, median true rate {np.median(true):.2%}")


if __name__ == "__main__":
    main()
