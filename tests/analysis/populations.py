"""Checks promises against fresh cases, with numpy's own reading of run.h5.

The tests run these campaigns small, and tests/bench/promise.py runs them in full.
"""

import h5py
import numpy as np

TINY_BACKWARD = {
    "op": "batch_norm_backward",
    "shape": {"n": 2, "c": 1},
    "inputs": {"x": "uniform(-9,9)", "weight": "uniform(-9,9)"},
}

# Each is a rule, and a suite of one kernel and one dtype.
SCENARIOS = {
    "smooth": (
        "allclose",
        {"op": "softmax", "kernels": ["fused"], "shape": {"rows": "1..2", "cols": "2..32"}},
    ),
    "heavy-tailed": ("allclose", {**TINY_BACKWARD, "kernels": ["fused"]}),
    "quantised": (
        "allclose",
        {
            "op": "sum",
            "kernels": ["planted:narrow-accumulator"],
            "against": "rounded",
            "dtype": "bf16",
            "shape": {"rows": 1, "cols": "2..16"},
        },
    ),
    "quantised and heavy-tailed": (
        "decomp",
        {**TINY_BACKWARD, "kernels": ["unfused"], "against": "fused", "dtype": "bf16"},
    ),
    "cancelling": (
        "allclose",
        {"op": "layer_norm", "kernels": ["fused"], "shape": {"rows": 1, "cols": "2..16"}},
    ),
}


class Population:
    """What each case of a run with one kernel needs."""

    def __init__(self, path):
        with h5py.File(path, "r") as run:
            results = run["results"]
            self.case = results["case"][:]
            self.count = len(run["cases/index"])
            self.excess = results["max_abs_err"][:] - results["base_max_err"][:]
            self.lost = results["unmatched"][:] > 0
            self.vertex_case = np.repeat(self.case, results["hull_size"][:])
            self.ref, self.err = run["hulls/ref"][:], run["hulls/err"][:]
        self.known = {}

    def by_case(self, cases, values):
        needs = np.zeros(self.count)
        starts = np.flatnonzero(np.diff(cases, prepend=-1))
        needs[cases[starts]] = np.maximum(0, np.maximum.reduceat(values, starts))
        needs[self.case[self.lost]] = np.inf
        return needs

    def needs(self, rule, rtol=0.0):
        """The least atol of each case, in order of index."""
        if rule == "decomp":
            return self.by_case(self.case, self.excess)
        return self.by_case(self.vertex_case, self.err - rtol * self.ref)

    def flake_rates(self, advice):
        """The share of cases that fail, and the same with the ties just under atol counted too."""
        key = advice["rule"], advice["rtol"]
        if key not in self.known:
            self.known[key] = np.sort(self.needs(*key))
        needs = self.known[key]
        passing = np.searchsorted(needs, advice["atol"], side="right")
        untied = np.searchsorted(needs, needs[max(passing, 1) - 1], side="left")
        return 1 - passing / self.count, 1 - untied / self.count


def fresh_cases(tool, scenario, count):
    suite = {**SCENARIOS[scenario][1], "name": "fresh", "cases": count}
    path = tool.sweep({"seed": 999, "suites": [suite]}, output="fresh.h5")
    population = Population(path)
    path.unlink()
    return population


def calibrate(tool, scenario, calibrations, cases, rate):
    """Suites with other names draw other cases, so each is an independent calibration."""
    rule, suite = SCENARIOS[scenario]
    suites = [{**suite, "name": f"{cases}-{i}", "cases": cases} for i in range(calibrations)]
    path = tool.sweep({"seed": 1, "suites": suites}, output="calibrations.h5")
    answer = tool.json(
        "recommend", path, "--rule", rule, "--rate", rate, "--power", 0, status=(0, 1)
    )
    path.unlink()
    assert len(answer["recommendations"]) == calibrations
    return answer["recommendations"]
