"""A run with a column from a later release is read, and is never rewritten without it."""

import numpy as np
from analysis.forgery import forged, manifest_of

CONFIG = {"suites": [{"op": "sum", "kernels": ["fused"], "cases": 20}]}


def test_a_later_column_is_passed_over_and_never_lost(tool):
    later = tool.folder / "later.h5"
    with forged(tool.sweep(CONFIG), later) as run, manifest_of(run) as manifest:
        manifest["added_metrics"] = [*manifest.get("added_metrics", []), "novel"]
        run["results/novel"] = np.arange(len(run["results/case"]))
    before = later.read_bytes()
    assert tool.run("export", "later.h5").stdout == tool.run("export", "run.h5").stdout
    for command in (
        ("sweep", "run.h5.yaml", "--cases", 30, "-o", "later.h5"),
        ("sweep", "run.h5.yaml", "--cases", 30, "-o", "later.h5", "--replace-stale"),
        ("merge", "run.h5", "-o", "later.h5"),
        ("merge", "run.h5", "later.h5", "-o", "both.h5"),
    ):
        assert 'would lose its column "novel"; upgrade' in tool.run(*command, status=2).stderr
    assert later.read_bytes() == before
    assert not list(tool.folder.glob("*.journal"))
