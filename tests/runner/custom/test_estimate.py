"""The estimated error bound, beside the analytic one on three ops that have both."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path


def test_a_slice_of_the_campaign(tool):
    done = subprocess.run(
        [tool.build / "tests" / "bench_custom_ops", Path(__file__).with_name("again.yaml"), "40"],
        env={**os.environ, "TOLSWEEP_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    suites = [json.loads(line) for line in done.stdout.splitlines()]
    correct, planted, tenth = (
        sum((Counter(suite[kind]) for suite in suites), Counter())
        for kind in ("correct", "planted", "tenth")
    )
    assert correct["bug"] == 0, done.stderr
    assert correct["ok"] > 0.97 * sum(correct.values()) > 3000
    assert tenth == {"bug": 120}
    assert planted["bug"] + planted["suspect"] >= 0.9 * sum(planted.values()) > 400
