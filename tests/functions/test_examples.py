"""The suites of examples/any-function pass, and a defect in each of their kernels is a bug."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from providers.outcomes import python_with, rows

# Where each defect of seeded_examples.py must show. The other outputs must stay ok.
SPOILED = {
    "grouped_product": {"out", "grad_x", "grad_weights", "grad_gates"},
    "paged_attention": {"out"},
    "gated_scan": {"grad_x", "grad_g", "grad_h0"},
    "linear_cross_entropy": {"grad_weight"},
    "adamw": {"new_p"},
}
CASES = 6


@pytest.fixture(scope="module")
def env():
    return python_with("torch") | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def checked(shared_tool, env):
    """PyTorch is slow to import, so one process makes every check."""
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], Path(__file__).with_name("seeded_examples.py")],
        cwd=shared_tool.folder,
        env={**os.environ, **env, "PYTHONPATH": str(shared_tool.build / "lib/tolsweep/python")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("example", SPOILED)
def test_a_defect_is_a_bug_where_it_acts(checked, example):
    assert checked[example]
    for verdicts in checked[example]:
        assert set(verdicts["original"].values()) == {"ok"}
        wrong = {name: verdict for name, verdict in verdicts["seeded"].items() if verdict != "ok"}
        assert wrong == dict.fromkeys(SPOILED[example], "bug")


def test_every_suite_passes(tool, env):
    config = tool.root / "examples" / "any-function" / "sweep.yaml"
    tool.run("sweep", config, "-o", "run.h5", "--cases", CASES, "--jobs", 1, env=env)
    results = rows(tool.folder / "run.h5")
    assert {row.verdict for row in results} == {"ok"}
    assert len({(row.case.suite, row.case.index) for row in results}) == CASES * len(SPOILED)
