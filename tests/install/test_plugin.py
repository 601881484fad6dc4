"""After `cmake --install`, plain pytest replays a trial. pip.sh checks the same after pip."""

import os
import subprocess
import sys

FLAKY = """
import numpy as np

def test_draw():
    np.testing.assert_allclose(np.random.default_rng(0).random(), 0.6, atol=0.4)
"""


def test_a_trial_replays_from_an_install_that_was_moved(tool):
    install = ["cmake", "--install", tool.build, "--prefix", tool.folder / "first"]
    subprocess.run(install, check=True, capture_output=True)
    prefix = (tool.folder / "first").rename(tool.folder / "moved here")
    tool.path = prefix / "bin" / "tolsweep"
    tool.write("test_flaky.py", FLAKY)
    env = {"TOLSWEEP_PYTHON": sys.executable, "PYTHONPATH": ""}
    said = tool.run("pytest", "-o", "run.h5", "--trials", 40, "test_flaky.py", status=1, env=env)
    (replay,) = [line for line in said.stdout.splitlines() if "--tolsweep-trial" in line]
    assert f"{prefix}/lib/tolsweep/python" in replay

    def outcome(command):
        options = {"cwd": tool.folder, "env": os.environ | env, "capture_output": True}
        return subprocess.run(command, shell=True, text=True, check=False, **options).stdout

    assert "1 failed" in outcome(replay)
    assert "1 passed" in outcome(replay.partition("--tolsweep-trial")[0] + "test_flaky.py")
