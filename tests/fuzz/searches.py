"""Runs searches, and reads what they leave."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = {"TOLSWEEP_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}


def config_of(tool, op, kernel, ops=(), **more):
    config = {"suites": [{"op": op, "kernels": [kernel], **more}]}
    return tool.write("fuzz.yaml", json.dumps(config | ({"ops": ops} if ops else {})))


def search(tool, op, kernel, *flags, status=1, output="found", ranks=None, env=PYTHON, **more):
    """Returns findings.json."""
    config = config_of(tool, op, kernel, **more)
    tool.run("fuzz", config, "-o", output, *flags, status=status, ranks=ranks, env=env)
    return saved(tool, output)


def saved(tool, output="found"):
    return json.loads((tool.folder / output / "findings.json").read_text())


def words_of(case):
    return dict(word.split("=", 1) for word in case.split()[1:])


def replay_status(tool, finding):
    env = {**os.environ, **PYTHON, "PATH": f"{tool.path.parent}:{os.environ['PATH']}"}
    line = finding["replay"]
    return subprocess.run(line, shell=True, cwd=tool.folder, env=env, check=False).returncode


def run_script(tool, finding, python=sys.executable):
    script = tool.folder / "found" / finding["script"]
    return subprocess.run(
        [python, "-B", script], cwd="/", capture_output=True, text=True, timeout=600, check=False
    )
