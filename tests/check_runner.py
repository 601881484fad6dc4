"""Runs the `check_*` functions of a folder's checks_*.py in one process, since torch starts slowly.

usage: check_runner.py FIRST_IMPORT MODULE.FUNCTION ...   Prints each traceback, or null, as JSON.
"""

import importlib
import json
import os
import re
import subprocess
import sys
import traceback


def checks_in(folder):
    return [
        f"{path.stem}.{name}"
        for path in sorted(folder.glob("checks_*.py"))
        for name in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)
    ]


def run_checks(folder, tool, env, first_import="torch"):
    """Returns the finished process. `env` names an interpreter that has torch."""
    search_path = os.pathsep.join(map(str, [folder, tool.build / "lib" / "tolsweep" / "python"]))
    return subprocess.run(
        [env["TOLSWEEP_PYTHON"], __file__, first_import, *checks_in(folder)],
        cwd=tool.folder,
        env={**os.environ, **env, "PYTHONPATH": search_path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )


def failures_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def _failure_of(check):
    module, name = check.split(".")
    sys.modules["torch"].default_generator.manual_seed(0)
    try:
        getattr(importlib.import_module(module), name)()
    except Exception:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    importlib.import_module(sys.argv[1])
    print(json.dumps({check: _failure_of(check) for check in sys.argv[2:]}))
