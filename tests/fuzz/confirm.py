"""Runs the script of every finding in some folders, and says which show what the search saw.

usage: PYTHON confirm.py FOLDER...

They run in forks of one process, since importing PyTorch takes seconds and a script may crash.
"""

import importlib
import json
import math
import os
import runpy
import sys
from pathlib import Path


def shows_the_same(finding, script):
    try:
        runpy.run_path(str(script))
    except AssertionError as error:
        if finding["verdict"] == "error":
            return True
        if finding["reason"] in ("wrote-outside", "changed-input"):
            return str(error).startswith("it ")
        got = float(str(error).removeprefix("got ").split(",")[0])
        seen = float(finding["worst"]["actual"])
        return got == seen if math.isfinite(seen) else not math.isfinite(got)
    except Exception:
        if finding["verdict"] != "error":
            raise
        return True
    return False


def confirm(finding, script):
    if "cannot be called from here" in script.read_text():
        return "no call"
    if finding["kernel"].startswith("torch"):
        importlib.import_module("torch")
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = 0 if shows_the_same(finding, script) else 1
        except Exception as error:
            print(f"{script}: {error!r}", file=sys.stderr, flush=True)
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return "confirmed" if (status < 0 if finding["verdict"] == "crash" else status == 0) else "NOT"


def main():
    for folder in map(Path, sys.argv[1:]):
        for finding in json.loads((folder / "findings.json").read_text())["findings"]:
            script = folder / finding["script"]
            print(f"{confirm(finding, script)}: {script}: {finding['suite']}: {finding['text']}")


if __name__ == "__main__":
    main()
